//! The lowest eigenpairs of a symmetric H, by subspace iteration with a Chebyshev filter.
//!
//! A block method finds a level as often as its multiplicity, and is not slowed by a tiny gap inside the block.

use super::flow::dot;
use super::{Grid, Operator, Profile};
use crate::diagnostic::Error;
use crate::numeric::random::{normal, stream};
use crate::solve::grid::effort::beyond_grids;
use faer::{Mat, Side};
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
        let matrix =
            |columns: &[Vec<f64>]| Mat::from_fn(columns[0].len(), columns.len(), |row, column| columns[column][row]);
        let basis = matrix(block).qr().compute_thin_Q();
        let images = (0..block.len()).into_par_iter().map(|column| operator.apply(basis.col_as_slice(column)));
        let images = matrix(&images.collect::<Result<Vec<_>, _>>()?);
        let pairs = (basis.transpose() * &images).self_adjoint_eigen(Side::Lower);
        let pairs = pairs.map_err(|_| beyond_grids("its eigenvalues are not finite"))?;
        let (vectors, images) = (basis * pairs.U(), images * pairs.U());
        let levels: Vec<f64> = pairs.S().column_vector().iter().copied().collect();
        let residual = |(column, &level): (usize, &f64)| (images.col(column) - level * vectors.col(column)).norm_l2();
        let residuals = levels.iter().enumerate().map(residual).collect();
        let vectors = (0..block.len()).map(|column| vectors.col_as_slice(column).to_vec()).collect();
        Ok((Self { levels, vectors, settled: 0 }, residuals))
    }

    /// These modes, which belong to `own`, as guesses on another grid.
    pub fn carried(&self, own: &Grid, other: &Grid) -> Result<Vec<Vec<f64>>, Error> {
        let carry =
            |vector: &Vec<f64>| own.lattice.interpolate(own.spread(vector.iter().copied(), 0.0), 8, &other.points, 0.0);
        self.vectors.iter().map(carry).collect()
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
