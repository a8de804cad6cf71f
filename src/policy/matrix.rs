//! A constant matrix, stored by rows. One that has every entry is multiplied as a dense matrix.

use crate::numeric::simd::vectorized;
use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use serde::{Deserialize, Serialize};

/// The share of non-zero entries past which a dense product is the faster.
const DENSE_SHARE: f64 = 0.3;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Matrix {
    columns: usize,
    /// Row `r` holds entries `starts[r]..starts[r + 1]`.
    starts: Vec<u32>,
    indices: Vec<u32>,
    #[serde(with = "super::packed")]
    weights: Vec<f64>,
}

impl Matrix {
    /// Stored as sparse if most entries are zero.
    pub fn from_fn(rows: usize, columns: usize, mut entry: impl FnMut(usize, usize) -> f64) -> Self {
        let places = (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column)));
        let mut entries: Vec<_> = places.map(|(row, column)| (row, column, entry(row, column))).collect();
        if (entries.iter().filter(|entry| entry.2 != 0.0).count() as f64) < DENSE_SHARE * entries.len() as f64 {
            entries.retain(|entry| entry.2 != 0.0);
        }
        Self::sparse(rows, columns, entries)
    }

    /// From the (column, weight) pairs of each row.
    pub fn from_rows(columns: usize, rows: &[Vec<(usize, f64)>]) -> Self {
        let numbered = rows.iter().enumerate();
        let entries =
            numbered.flat_map(|(row, pairs)| pairs.iter().map(move |&(column, weight)| (row, column, weight)));
        Self::sparse(rows.len(), columns, entries)
    }

    /// From (row, column, weight) in any order. Repeated places add up.
    pub fn sparse(rows: usize, columns: usize, entries: impl IntoIterator<Item = (usize, usize, f64)>) -> Self {
        let mut entries: Vec<_> = entries.into_iter().collect();
        entries.sort_by_key(|&(row, column, _)| (row, column));
        let mut matrix = Self { columns, starts: vec![0; rows + 1], indices: Vec::new(), weights: Vec::new() };
        for same in entries.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            matrix.starts[same[0].0 + 1] += 1;
            matrix.indices.push(same[0].1 as u32);
            matrix.weights.push(same.iter().map(|entry| entry.2).sum());
        }
        for row in 0..rows {
            matrix.starts[row + 1] += matrix.starts[row];
        }
        matrix
    }

    pub fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    /// Whether `weights` holds every entry, row by row.
    pub fn is_dense(&self) -> bool {
        self.rows().checked_mul(self.columns) == Some(self.weights.len())
    }

    pub fn starts(&self) -> &[u32] {
        &self.starts
    }

    pub fn indices(&self) -> &[u32] {
        &self.indices
    }

    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    pub fn entries(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        (0..self.rows()).flat_map(|row| self.row(row).map(move |(column, weight)| (row, column, weight)))
    }

    pub fn transposed(&self) -> Self {
        Self::sparse(self.columns, self.rows(), self.entries().map(|(row, column, weight)| (column, row, weight)))
    }

    pub(super) fn is_sound(&self) -> bool {
        self.starts.first() == Some(&0)
            && self.starts.is_sorted()
            && self.starts.last().is_some_and(|&end| end as usize == self.weights.len())
            && self.indices.len() == self.weights.len()
            && self.indices.iter().all(|&column| (column as usize) < self.columns)
    }

    #[inline(always)]
    fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let span = self.starts[row] as usize..self.starts[row + 1] as usize;
        self.indices[span.clone()].iter().zip(&self.weights[span]).map(|(&column, &weight)| (column as usize, weight))
    }

    /// `out = self · input + bias` for `len` points laid out by coordinate. An empty `bias` is zero.
    pub fn apply(&self, bias: &[f64], input: &[f64], out: &mut [f64], len: usize) {
        if self.is_dense() && self.rows().min(self.columns) > 4 {
            out.chunks_mut(len).zip(bias).for_each(|(row, &bias)| row.fill(bias));
            let accumulate = if bias.is_empty() { Accum::Replace } else { Accum::Add };
            return dense_product(&self.weights, input, out, len, accumulate);
        }
        vectorized(
            #[inline(always)]
            || {
                let done = self.apply_from::<32>(0, bias, input, out, len);
                let done = self.apply_from::<8>(done, bias, input, out, len);
                self.apply_from::<1>(done, bias, input, out, len);
            },
        );
    }

    /// Does `N` points at a time, with their sums in registers, and returns the first point that is left over.
    #[inline(always)]
    fn apply_from<const N: usize>(&self, from: usize, bias: &[f64], x: &[f64], out: &mut [f64], len: usize) -> usize {
        let end = len - (len - from) % N;
        for point in (from..end).step_by(N) {
            for row in 0..self.rows() {
                let mut sums = [bias.get(row).copied().unwrap_or(0.0); N];
                for (column, weight) in self.row(row) {
                    for (sum, x) in sums.iter_mut().zip(&x[column * len + point..][..N]) {
                        *sum = x.mul_add(weight, *sum);
                    }
                }
                out[row * len + point..][..N].copy_from_slice(&sums);
            }
        }
        end
    }
}

/// Multiplies each of `len` points by `weights`, a matrix given row by row.
pub(super) fn dense_product(weights: &[f64], input: &[f64], out: &mut [f64], len: usize, accumulate: Accum) {
    let (rows, columns) = (out.len() / len, input.len() / len);
    matmul(
        MatMut::from_column_major_slice_mut(out, len, rows),
        accumulate,
        MatRef::from_column_major_slice(input, len, columns),
        MatRef::from_column_major_slice(weights, columns, rows),
        1.0,
        Par::Seq,
    );
}
