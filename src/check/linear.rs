//! Linear algebra whose answers are certain: definiteness in spite of rounding, and exact elimination.

use crate::kernel::Interval;
use crate::symbolic::Rational;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// The most multiplications for one test of definiteness.
const MOST_FACTORING: usize = 1_000_000_000;
/// The most products of two entries that a test of rank forms.
const MOST_PAIRS: usize = 5_000_000;

/// The coefficient of each product `x[i] * x[j]`, with i ≥ j.
#[derive(Default)]
pub struct Quadratic(FxHashMap<(usize, usize), Interval>);

impl Quadratic {
    pub fn add(&mut self, i: usize, j: usize, coefficient: Interval) {
        let entry = self.0.entry((i.max(j), i.min(j))).or_insert(Interval::ZERO);
        *entry = *entry + coefficient;
    }

    /// True only if the form is positive definite in the variables that it names, for all coefficients in the intervals.
    ///
    /// A Cholesky factorisation in floats is exact for a nearby matrix. So if it succeeds with the diagonal lowered by
    /// more than that distance, the matrix itself is definite.
    pub fn is_definite(&self) -> bool {
        let mut variables: Vec<usize> = self.0.keys().flat_map(|&(i, j)| [i, j]).collect();
        variables.sort_unstable();
        variables.dedup();
        let place = |variable| variables.partition_point(|&other| other < variable);
        let scales: Vec<f64> =
            variables.iter().map(|&i| self.0.get(&(i, i)).map_or(0.0, |it| it.low).powf(-0.5)).collect();
        let mut widths = vec![1; variables.len()];
        self.0.keys().for_each(|&(i, j)| widths[place(i)] = widths[place(i)].max(place(i) - place(j) + 1));
        let work: usize = (0..widths.len())
            .map(|i| widths[i + 1 - widths[i]..=i].iter().map(|&w| w.min(widths[i])).sum::<usize>())
            .sum();
        if work > MOST_FACTORING || scales.iter().any(|scale| !scale.is_normal()) {
            return false;
        }
        // Row i holds its entries from the first that is not zero to the diagonal.
        let mut rows: Vec<Vec<f64>> = widths.iter().map(|&width| vec![0.0; width]).collect();
        let mut doubts = vec![0.0; rows.len()];
        for (&(i, j), &coefficient) in &self.0 {
            let (i, j) = (place(i), place(j));
            let half = Interval::point(if i == j { 1.0 } else { 0.5 });
            let entry = coefficient * half * Interval::point(scales[i]) * Interval::point(scales[j]);
            rows[i][widths[i] - 1 - (i - j)] = entry.low;
            doubts[i] += entry.high - entry.low;
            doubts[j] += entry.high - entry.low;
        }
        let trace: f64 = rows.iter().filter_map(|row| row.last()).sum();
        let longest = widths.iter().max().map_or(0.0, |&width| width as f64);
        let shift = 2.0 * (longest + 2.0) * f64::EPSILON * trace + 2.0 * doubts.into_iter().fold(0.0, f64::max);
        has_cholesky(&mut rows, shift)
    }
}

fn has_cholesky(rows: &mut [Vec<f64>], shift: f64) -> bool {
    let dot = |a: &[f64], b: &[f64]| a.iter().rev().zip(b.iter().rev()).map(|(a, b)| a * b).sum::<f64>();
    for i in 0..rows.len() {
        let (done, rest) = rows.split_at_mut(i);
        let (row, last) = (&mut rest[0], done.len());
        let width = row.len() - 1;
        for (column, above) in done[last - width..].iter().enumerate() {
            let end = above.len() - 1;
            row[column] = (row[column] - dot(&row[..column], &above[..end])) / above[end];
        }
        row[width] = (row[width] - shift - dot(&row[..width], &row[..width])).sqrt();
        if !row[width].is_normal() {
            return false;
        }
    }
    true
}

/// True only if these linear forms together determine every variable that they name.
pub fn have_full_rank(forms: &[Vec<(usize, Interval)>]) -> bool {
    if forms.iter().map(|form| form.len().pow(2) / 2).sum::<usize>() > MOST_PAIRS {
        return false;
    }
    let mut squares = Quadratic::default();
    for form in forms {
        let scale = Interval::point(1.0 / form.iter().map(|(_, weight)| weight.abs().high).fold(1e-300, f64::max));
        for (count, &(i, a)) in form.iter().enumerate() {
            let a = a * scale * scale;
            squares.add(i, i, a * form[count].1);
            form[..count].iter().for_each(|&(j, b)| squares.add(i, j, (a + a) * b));
        }
    }
    squares.is_definite()
}

/// Sets of indices that can be joined.
pub struct Groups(Vec<usize>);

impl Groups {
    pub fn new(count: usize) -> Self {
        Self((0..count).collect())
    }

    /// The least member of the group.
    pub fn find(&mut self, mut member: usize) -> usize {
        while self.0[member] != member {
            self.0[member] = self.0[self.0[member]];
            member = self.0[member];
        }
        member
    }

    pub fn join(&mut self, a: usize, b: usize) -> usize {
        let (a, b) = (self.find(a), self.find(b));
        self.0[a.max(b)] = a.min(b);
        a.min(b)
    }
}

pub type Row = BTreeMap<usize, Rational>;

/// Exact sparse rows in echelon form, each by its last column.
pub struct Echelon {
    rows: BTreeMap<usize, Row>,
    /// Products of two entries that may still be formed.
    budget: usize,
}

impl Echelon {
    pub fn new(budget: usize) -> Self {
        Self { rows: BTreeMap::new(), budget }
    }

    pub fn rank(&self) -> usize {
        self.rows.len()
    }

    /// Subtracts known rows until the last column is a new one. `None` once the budget is spent.
    pub fn reduce(&mut self, mut row: Row) -> Option<Row> {
        while let Some((pivot, factor)) =
            row.last_key_value().and_then(|(last, by)| Some((self.rows.get(last)?, by.clone())))
        {
            self.budget = self.budget.checked_sub(pivot.len())?;
            for (&column, entry) in pivot {
                let rest = row.remove(&column).unwrap_or_default() - entry * &factor;
                row.extend((!rest.is_zero()).then_some((column, rest)));
            }
        }
        Some(row)
    }

    pub fn insert(&mut self, row: Row) -> Option<()> {
        let row = self.reduce(row)?;
        if let Some((&last, pivot)) = row.last_key_value() {
            self.rows.insert(last, row.iter().map(|(&column, entry)| (column, entry / pivot)).collect());
        }
        Some(())
    }

    /// The vector that every row sends to zero and that is 1 in the first of `columns` that is no row's last.
    pub fn null_vector(&self, columns: &[usize]) -> Option<Row> {
        let mut vector = Row::from([(*columns.iter().find(|column| !self.rows.contains_key(column))?, Rational::ONE)]);
        for (&last, row) in &self.rows {
            let products = row.iter().filter_map(|(column, entry)| Some(entry * vector.get(column)?));
            let rest = products.fold(Rational::ZERO, |total, product| total - product);
            vector.extend((!rest.is_zero()).then_some((last, rest)));
        }
        Some(vector)
    }
}
