//! A sum of squares, and the normal equations for a step that lowers it.

use std::borrow::Cow;
use std::sync::OnceLock;

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt;
use faer::{Col, Mat, MatRef, Par};
use rayon::prelude::*;

use super::gram_matrix;
use crate::solve::neural::network::{LANES, Network, Row};

/// The most of J that is kept for bending a step; the rest is computed again.
const KEPT_BYTES: usize = 200 << 20;
/// The damping of the units' inner weights against that of the others.
const INNER_DAMPING: f64 = 0.2;
/// A unit bends elsewhere once an inner weight has moved by 1, so that move must gain this share of the loss.
const TRUST: f64 = 0.003;

/// A sum of squares, in parts of [`LANES`] residuals.
pub trait Squares: Sync {
    fn parts(&self) -> usize;

    fn residuals(&self, network: &Network, part: usize) -> Row;

    /// The residuals, and their derivatives by each weight.
    fn linearised(&self, network: &Network, part: usize) -> (Row, Vec<Row>);

    /// The mean square over the first `parts`; infinite if it is not a number.
    fn loss(&self, network: &Network, parts: usize) -> f64 {
        let parts = parts.min(self.parts());
        let sum = |part| self.residuals(network, part).iter().map(|residual| residual * residual).sum::<f64>();
        let total: f64 = (0..parts).into_par_iter().map(sum).collect::<Vec<_>>().iter().sum();
        if total.is_nan() { f64::INFINITY } else { total / (parts * LANES) as f64 }
    }
}

/// The least-squares problem for a step in the first weights.
pub struct Normal {
    /// JᵀJ, and Jᵀr in one more row.
    pub gram: Mat<f64>,
    /// What is added to the diagonal in any case, and what a damping of 1 adds.
    diagonal: Vec<(f64, f64)>,
    jacobian: Vec<OnceLock<Vec<Row>>>,
}

/// A solution of the damped equations.
pub struct Step {
    pub damping: f64,
    change: Col<f64>,
    /// The Cholesky factor.
    factor: Mat<f64>,
}

impl Normal {
    pub fn new(squares: &impl Squares, network: &Network, width: usize) -> Self {
        let linear = network.design.linear_size();
        let kept = if width == network.design.size() { KEPT_BYTES / (width * size_of::<Row>()) } else { 0 };
        let jacobian = vec![OnceLock::new(); kept.min(squares.parts())];
        let gram = gram_matrix(width + 1, squares.parts(), |part| {
            let (residuals, mut columns) = squares.linearised(network, part);
            columns.truncate(width);
            jacobian.get(part).map(|kept| kept.set(columns.clone()));
            columns.push(residuals);
            columns
        });
        let mut diagonal = Vec::with_capacity(width);
        for group in network.design.groups().into_iter().filter(|group| group.end <= width) {
            let mean = group.clone().map(|index| gram[(index, index)]).sum::<f64>() / group.len() as f64;
            let (floor, factor) =
                if group.start < linear { (0.0, 1.0) } else { (TRUST * gram[(width, width)], INNER_DAMPING) };
            diagonal.extend(group.map(|index| (floor, factor * (gram[(index, index)] + 1e-3 * mean + 1e-200))));
        }
        Normal { gram, diagonal, jacobian }
    }

    fn added(&self, damping: f64) -> impl Iterator<Item = f64> {
        self.diagonal.iter().map(move |(floor, scale)| floor + damping * scale)
    }

    /// The step, unless rounding has made the matrix indefinite.
    pub fn solve(&self, damping: f64) -> Option<Step> {
        let width = self.diagonal.len();
        let mut factor = self.gram.submatrix(0, 0, width, width).to_owned();
        self.added(damping).enumerate().for_each(|(index, added)| factor[(index, index)] += added);
        let mut memory =
            MemBuffer::new(llt::factor::cholesky_in_place_scratch::<f64>(width, Par::Seq, Default::default()));
        let stack = MemStack::new(&mut memory);
        llt::factor::cholesky_in_place(factor.as_mut(), Default::default(), Par::Seq, stack, Default::default())
            .ok()?;
        let mut step = Step { damping, change: Col::zeros(width), factor };
        step.descend(Col::from_fn(width, |index| self.gram[(width, index)]));
        Some(step)
    }

    /// Solves again with the residuals after each step and the old Jacobian. That bends the step along the curved
    /// valley in which a network's loss lies, at a small share of the cost of a new Jacobian.
    pub fn bend(&self, steps: &mut [Step], squares: &impl Squares, network: &Network) {
        let (width, straight) = (self.diagonal.len(), steps.iter().map(|step| step.taken(network)).collect::<Vec<_>>());
        let of_part = |part: usize| {
            let kept = self.jacobian.get(part).and_then(OnceLock::get);
            let columns = kept.map_or_else(|| Cow::Owned(squares.linearised(network, part).1), Cow::Borrowed);
            let residuals: Vec<Row> = straight.iter().map(|stepped| squares.residuals(stepped, part)).collect();
            let [columns, residuals] = [&columns[..], &residuals]
                .map(|rows| MatRef::from_column_major_slice(rows.as_flattened(), LANES, rows.len()));
            let mut product = Mat::zeros(width, straight.len());
            faer::linalg::matmul::matmul(
                &mut product,
                faer::Accum::Replace,
                columns.transpose(),
                residuals,
                1.0,
                Par::Seq,
            );
            product
        };
        let parts: Vec<Mat<f64>> = (0..squares.parts()).into_par_iter().map(of_part).collect();
        let gradients = parts.into_iter().fold(Mat::zeros(width, steps.len()), |sum, part| sum + part);
        for (step, gradient) in steps.iter_mut().zip(gradients.col_iter()) {
            let pulls = self.added(step.damping).zip(step.change.iter()).map(|(added, change)| added * change);
            step.descend(pulls.zip(gradient.iter()).map(|(pull, slope)| pull + slope).collect());
        }
    }
}

impl Step {
    fn descend(&mut self, mut gradient: Col<f64>) {
        llt::solve::solve_in_place(self.factor.as_ref(), gradient.as_mat_mut(), Par::Seq, MemStack::new(&mut []));
        self.change -= gradient;
    }

    pub fn taken(&self, network: &Network) -> Network {
        network.stepped(&self.change.iter().copied().collect::<Vec<_>>())
    }
}
