//! The constant noise matrix σ and its inverse, exact where that is cheap, so that proofs survive whitening.

use faer::Mat;
use faer::linalg::solvers::DenseSolveCore;
use serde::{Deserialize, Serialize};

use crate::symbolic::{Graph, Node, Rational, Sparse, rational};

/// Up to this size a full matrix is inverted in exact arithmetic.
const LARGEST_EXACT: usize = 16;

/// A matrix whose condition number is above this counts as singular.
const WORST_CONDITION: f64 = 1e13;

/// A matrix as the entries of each row that are not zero.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rows(pub Vec<Vec<(usize, f64)>>);

impl Rows {
    fn of(graph: &Graph, rows: &[Sparse]) -> Rows {
        let entry = |&(column, node): &(usize, Node)| (column, graph.value(node).unwrap_or(f64::NAN));
        Rows(rows.iter().map(|row| row.iter().map(entry).collect()).collect())
    }

    pub fn apply(&self, vector: &[f64]) -> Vec<f64> {
        self.0.iter().map(|row| row.iter().map(|&(column, entry)| entry * vector[column]).sum()).collect()
    }

    pub fn is_diagonal(&self) -> bool {
        self.0.iter().enumerate().all(|(index, row)| row.iter().all(|(column, _)| *column == index))
    }

    /// One past the last column in use.
    pub fn width(&self) -> usize {
        self.0.iter().flatten().map(|(column, _)| column + 1).max().unwrap_or(0)
    }

    pub fn dense(&self) -> Mat<f64> {
        let mut matrix = Mat::zeros(self.0.len(), self.width().max(self.0.len()));
        for (index, row) in self.0.iter().enumerate() {
            row.iter().for_each(|&(column, entry)| matrix[(index, column)] = entry);
        }
        matrix
    }

    fn norm(&self) -> f64 {
        let sums = self.0.iter().map(|row| row.iter().map(|(_, entry)| entry.abs()).sum::<f64>());
        sums.max_by(f64::total_cmp).unwrap_or(0.0)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sigma {
    pub matrix: Rows,
    pub inverse: Rows,
    /// The rows of σ as constants of the problem's graph.
    pub exact: Vec<Sparse>,
    pub exact_inverse: Vec<Sparse>,
}

impl Sigma {
    /// `None` if the matrix is singular. Irrational entries stay exact only in a diagonal matrix.
    pub fn new(graph: &mut Graph, mut exact: Vec<Sparse>) -> Option<Sigma> {
        let matrix = Rows::of(graph, &exact);
        let exact_inverse: Vec<Sparse> = if matrix.is_diagonal() {
            let invert = |row: &Sparse| row.first().map(|&(index, entry)| vec![(index, graph.div(Node::ONE, entry))]);
            exact.iter().map(invert).collect::<Option<_>>()?
        } else {
            for (_, entry) in exact.iter_mut().flatten() {
                if graph.rational(*entry).is_none() {
                    *entry = graph.number(graph.value(*entry)?);
                }
            }
            let size = exact.len();
            let rows = if size <= LARGEST_EXACT {
                invert_exactly(graph, &exact)?
            } else {
                let inverse = matrix.dense().partial_piv_lu().inverse();
                let row = |row| (0..size).map(|column| rational::from_f64(inverse[(row, column)])).collect();
                (0..size).map(row).collect::<Option<_>>()?
            };
            let sparse = |row: Vec<Rational>| {
                let entries = row.into_iter().enumerate().filter(|(_, entry)| !entry.is_zero());
                entries.map(|(column, entry)| (column, graph.constant(entry))).collect()
            };
            rows.into_iter().map(sparse).collect()
        };
        let inverse = Rows::of(graph, &exact_inverse);
        let condition = matrix.norm() * inverse.norm();
        let sound = condition < if matrix.is_diagonal() { f64::INFINITY } else { WORST_CONDITION };
        sound.then_some(Sigma { matrix, inverse, exact, exact_inverse })
    }
}

/// Gauss–Jordan elimination on the matrix beside the identity.
fn invert_exactly(graph: &Graph, matrix: &[Sparse]) -> Option<Vec<Vec<Rational>>> {
    let size = matrix.len();
    let mut rows = vec![vec![Rational::ZERO; 2 * size]; size];
    for (index, row) in matrix.iter().enumerate() {
        rows[index][size + index] = Rational::ONE;
        for &(column, entry) in row {
            rows[index][column] = graph.rational(entry)?.clone();
        }
    }
    for column in 0..size {
        let found = (column..size).find(|&row| !rows[row][column].is_zero())?;
        rows.swap(column, found);
        let pivot: Vec<Rational> = rows[column].iter().map(|entry| entry / &rows[column][column]).collect();
        for row in &mut rows {
            let factor = row[column].clone();
            row.iter_mut().zip(&pivot).for_each(|(entry, step)| *entry -= step * &factor);
        }
        rows[column] = pivot;
    }
    Some(rows.into_iter().map(|mut row| row.split_off(size)).collect())
}

/// `M v`, given the rows of M.
pub(super) fn product(graph: &mut Graph, rows: &[Sparse], vector: &[Node]) -> Vec<Node> {
    rows.iter().map(|row| graph.dot(row.iter().map(|&(column, entry)| (entry, vector[column])))).collect()
}
