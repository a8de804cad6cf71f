//! The lowest eigenpairs of a symmetric H, by subspace iteration with a Chebyshev filter.
//!
//! A block method finds a level as often as its multiplicity, and is not slowed by a tiny gap inside the block.

use super::flow::dot;
use super::{Grid, Operator, Profile};
use crate::diagnostic::Error;
use crate::numeric::par_dense;
use crate::numeric::random::{normal, stream};
use crate::solve::grid::effort::beyond_grids;
use crate::solve::grid::formulas::peak;
use crate::solve::grid::lattice::Lattice;
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par, Side};
use rayon::prelude::*;

/// The block grows by at most this many vectors to get past a cluster of levels.
const MOST_SPARE: usize = 64;
const MOST_ROUNDS: usize = 200;
const MOST_NUMBERS: usize = 40_000_000;

pub struct Modes {
    /// Rising.
    pub levels: Vec<f64>,
    /// Of length 1.
    pub vectors: Vec<Vec<f64>>,
    /// How many of them are eigenpairs. The others only speed the iteration.
    pub settled: usize,
}

impl Modes {
    /// At least `wanted` modes, with residuals of `tolerance` times the width of the spectrum.
    pub fn find(operator: &Operator, wanted: usize, tolerance: f64, mut block: Vec<Vec<f64>>) -> Result<Self, Error> {
        let (grid, width) = (operator.grid, operator.top - operator.bottom);
        let most = (wanted + wanted / 4 + MOST_SPARE).min(grid.size()).min(MOST_NUMBERS / grid.size());
        if most <= wanted {
            return Err(beyond_grids(&format!("{wanted} levels do not fit on {} nodes", grid.size())));
        }
        let mut size = (wanted + wanted / 4 + 3).max(block.len()).min(most);
        // One fresh vector finds any level that the guesses miss.
        block.truncate(size - 1);
        let (mut stream, mut previous) = (stream(0, grid.size() as u64), f64::INFINITY);
        for round in 0..MOST_ROUNDS {
            block.resize_with(size, || {
                grid.depth.iter().map(|depth| normal(&mut stream) * (-0.25 * depth).exp()).collect()
            });
            let (mut modes, residuals) = Self::within(operator, &block)?;
            let (lowest, highest) = (modes.levels[0], modes.levels[size - 1]);
            modes.settled = modes.levels.partition_point(|level| level - lowest < 0.3 * (highest - lowest)).max(wanted);
            let residual =
                residuals[..modes.settled].iter().fold(0.0, |worst, residual| f64::max(worst, residual / width));
            let is_stuck = residual < 1e-12 && residual > 0.5 * previous;
            if round > 0 && (residual < tolerance || is_stuck) {
                return Ok(modes);
            }
            let lead = highest - modes.levels[modes.settled - 1];
            if round > 1 && (lead < 0.15 * (highest - lowest) || lead < 2e-6 * width) {
                size = (size + size / 2).min(most);
            }
            // The filter damps all above the block. It may not raise the lowest mode so far that others are lost.
            let cut = highest.min(lowest + 0.9 * (operator.top - lowest));
            let gain = |level: f64| (1.0 + 2.0 * (cut - level).max(0.0) / (operator.top - cut)).acosh();
            let needed = ((residual / tolerance).ln() + 1.5).max(4.0) / gain(modes.levels[modes.settled - 1]);
            let floor = if round == 0 && residual > 1e-3 { operator.bottom.min(lowest) } else { lowest };
            let mut filter = vec![0.0; needed.min(14.0 / gain(floor)).clamp(2.0, 4000.0) as usize];
            filter.push(1.0);
            let filtered = |vector: &Vec<f64>| Ok(Profile::new(operator.chebyshev(vector, cut, &filter)?, 0.0)?.values);
            (block, previous) = (modes.vectors.par_iter().map(filtered).collect::<Result<_, Error>>()?, residual);
        }
        Err(beyond_grids("its lowest levels lie too close together"))
    }

    /// The Ritz pairs in the span of `block`, and their residuals.
    fn within(operator: &Operator, block: &[Vec<f64>]) -> Result<(Self, Vec<f64>), Error> {
        let rows = block[0].len();
        operator.effort.spend(rows * block.len() * (40 + block.len()))?;
        let matrix = |columns: &[Vec<f64>]| {
            let mut matrix = Mat::zeros(rows, columns.len());
            columns
                .iter()
                .enumerate()
                .for_each(|(index, column)| matrix.col_as_slice_mut(index).copy_from_slice(column));
            matrix
        };
        let mut basis = matrix(block);
        let mut whitening = Mat::new();
        for pass in 0..3 {
            if pass > 0 {
                basis = product(basis.as_ref(), whitening.as_ref());
            }
            let condition;
            (whitening, condition) = whiten(basis.as_ref())?;
            if condition < 10.0 {
                break;
            }
        }
        let images = (0..block.len()).into_par_iter().map(|column| operator.apply(basis.col_as_slice(column)));
        let images = matrix(&images.collect::<Result<Vec<_>, _>>()?);
        let (levels, turn) =
            eigenpairs(whitening.transpose() * product(basis.transpose(), images.as_ref()) * &whitening)?;
        let turn = whitening * turn;
        let [vectors, images] = [basis, images].map(|columns| product(columns.as_ref(), turn.as_ref()));
        let residual = |(column, &level): (usize, &f64)| {
            let pairs = images.col_as_slice(column).iter().zip(vectors.col_as_slice(column));
            pairs.map(|(image, entry)| (image - level * entry).powi(2)).sum::<f64>().sqrt()
        };
        let residuals = levels.iter().enumerate().map(residual).collect();
        let vectors = (0..block.len()).map(|column| vectors.col_as_slice(column).to_vec()).collect();
        Ok((Self { levels, vectors, settled: 0 }, residuals))
    }

    /// These modes, which belong to `own`, as guesses on another grid.
    pub fn carried(&self, own: &Grid, other: &Grid) -> Vec<Vec<f64>> {
        let carry = |vector: &Vec<f64>| {
            let all = own.lattice.resample(own.spread(vector.iter().copied(), 0.0), 14, &other.lattice, 0.0);
            other.nodes.iter().map(|&node| all[node]).collect()
        };
        self.vectors.par_iter().map(carry).collect()
    }

    /// Minus the logarithm of the settled modes' density, relative to their peaks, on another lattice.
    pub fn depth(&self, own: &Grid, onto: &Lattice) -> Vec<f64> {
        let mut density = vec![f64::MIN_POSITIVE; own.size()];
        for vector in &self.vectors[..self.settled] {
            let top = peak(vector);
            density.iter_mut().zip(vector).for_each(|(density, entry)| *density += (entry / top).powi(2));
        }
        let depth = own.spread(density.iter().map(|density| -density.ln()), f64::MAX.ln());
        own.lattice.resample(depth, 2, onto, f64::MAX.ln())
    }

    /// Where a mode is largest.
    pub fn summit(&self, own: &Grid, mode: usize) -> Vec<f64> {
        let (vector, top) = (&self.vectors[mode], peak(&self.vectors[mode]));
        own.points.point(vector.iter().position(|entry| entry.abs() == top).unwrap_or(0))
    }

    /// The distance from the lowest level to the highest in the block: the scale of the spectrum.
    pub fn spread(&self) -> f64 {
        self.levels[self.levels.len() - 1] - self.levels[0]
    }

    /// The coefficients of the settled modes in `values`.
    pub fn project(&self, values: &[f64]) -> Vec<f64> {
        self.vectors[..self.settled].iter().map(|vector| dot(vector, values)).collect()
    }

    pub fn combine(&self, coefficients: &[f64]) -> Vec<f64> {
        let mut sum = vec![0.0; self.vectors[0].len()];
        for (vector, coefficient) in self.vectors.iter().zip(coefficients) {
            sum.iter_mut().zip(vector).for_each(|(sum, entry)| *sum += coefficient * entry);
        }
        sum
    }
}

fn product(left: MatRef<f64>, right: MatRef<f64>) -> Mat<f64> {
    let mut product = Mat::zeros(left.nrows(), right.ncols());
    let threads = if left.nrows() * left.ncols() * right.ncols() > 1 << 26 { par_dense() } else { Par::Seq };
    matmul(&mut product, Accum::Replace, left, right, 1.0, threads);
    product
}

fn eigenpairs(symmetric: Mat<f64>) -> Result<(Vec<f64>, Mat<f64>), Error> {
    let pairs =
        symmetric.self_adjoint_eigen(Side::Lower).map_err(|_| beyond_grids("its eigenvalues are not finite"))?;
    Ok((pairs.S().column_vector().iter().copied().collect(), pairs.U().to_owned()))
}

/// What makes the columns of `basis` orthonormal, and the factor by which that enlarges rounding.
fn whiten(basis: MatRef<f64>) -> Result<(Mat<f64>, f64), Error> {
    let (gram, size) = (product(basis.transpose(), basis), basis.ncols());
    let length = |column: usize| gram[(column, column)].sqrt();
    let (squares, axes) = eigenpairs(Mat::from_fn(size, size, |i, j| gram[(i, j)] / (length(i) * length(j))))?;
    let square = |axis: usize| squares[axis].max(1e-15 * squares[size - 1]);
    Ok((Mat::from_fn(size, size, |i, j| axes[(i, j)] / (length(i) * square(j).sqrt())), square(size - 1) / square(0)))
}
