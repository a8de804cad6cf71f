//! Arnoldi's method on the flow over a fixed step. It finds the slow part of the flow where H has no modes to give.

use super::flow::dot;
use super::{Flow, Profile};
use crate::diagnostic::Error;
use crate::solve::grid::effort::beyond_grids;
use faer::{Mat, MatRef};

const SIZE: usize = 20;

struct Krylov<'a> {
    flow: Flow<'a>,
    step: f64,
    /// In the norm with these weights, errors count relative to χ, and by how often paths meet them.
    weights: Vec<f64>,
    /// Weighted, and orthonormal. The last has not been through the flow.
    basis: Vec<Vec<f64>>,
    hessenberg: Mat<f64>,
    /// The norm of the first vector, and the logarithm of the growth that `hessenberg` leaves out.
    norm: f64,
    log_growth: Option<f64>,
}

impl<'a> Krylov<'a> {
    fn new(flow: Flow<'a>, step: f64, start: &[f64]) -> Self {
        let weight = |(value, depth): (&f64, &f64)| (-0.5 * depth).exp() / value.abs().max(1e-280);
        let weights: Vec<f64> = start.iter().zip(&flow.operator.grid.depth).map(weight).collect();
        let first: Vec<f64> = start.iter().zip(&weights).map(|(value, weight)| value * weight).collect();
        let norm = dot(&first, &first).sqrt();
        let basis = vec![first.iter().map(|entry| entry / norm).collect()];
        Self { flow, step, weights, basis, hessenberg: Mat::zeros(SIZE + 1, SIZE), norm, log_growth: None }
    }

    /// Adds a vector. Gives the flow within the space so far, and how much of the newest image lies outside it.
    fn grow(&mut self) -> Result<(MatRef<'_, f64>, f64), Error> {
        let column = self.basis.len() - 1;
        let values = self.basis[column].iter().zip(&self.weights).map(|(entry, weight)| entry / weight).collect();
        let image = self.flow.advance(Profile::new(values, 0.0)?, self.step)?;
        let mut next: Vec<f64> = image.values.iter().zip(&self.weights).map(|(value, weight)| value * weight).collect();
        let log_growth = *self.log_growth.get_or_insert(image.log_scale + 0.5 * dot(&next, &next).ln());
        next.iter_mut().for_each(|entry| *entry *= (image.log_scale - log_growth).exp());
        // Twice is enough.
        for (row, vector) in self.basis.iter().enumerate().chain(self.basis.iter().enumerate()) {
            let overlap = dot(vector, &next);
            self.hessenberg[(row, column)] += overlap;
            next.iter_mut().zip(vector).for_each(|(entry, own)| *entry -= overlap * own);
        }
        let leak = dot(&next, &next).sqrt();
        self.hessenberg[(column + 1, column)] = leak;
        self.basis.push(next.iter().map(|entry| entry / leak).collect());
        Ok((self.hessenberg.submatrix(0, 0, column + 1, column + 1), leak))
    }

    fn combine(&self, shares: &[f64], log_scale: f64) -> Result<Profile, Error> {
        let entry = |node: usize| self.basis.iter().zip(shares).map(|(own, share)| own[node] * share).sum::<f64>();
        Profile::new(
            self.weights.iter().enumerate().map(|(node, weight)| self.norm * entry(node) / weight).collect(),
            log_scale,
        )
    }
}

impl Flow<'_> {
    /// A step over which the flow forgets the finest detail.
    pub fn stride(&self) -> f64 {
        let spans = self.operator.grid.lattice.spans();
        let settling = (spans.iter().map(|span| span.width()).fold(f64::INFINITY, f64::min) / 40.0).powi(2);
        // The flow of a symmetric H costs only the root of its time, so long steps are cheap.
        if self.operator.bulge == 0.0 { 100.0 * settling } else { settling }
    }

    /// The dominant Ritz vector of the flow over `step`, its eigenvalue of H, and its relative residual.
    pub fn dominant(self, start: &[f64], step: f64) -> Result<(Profile, f64, f64), Error> {
        let mut krylov = Krylov::new(self, step, start);
        loop {
            let (within, leak) = krylov.grow()?;
            let (pairs, size) = (within.eigen().map_err(|_| beyond_grids("its flow is not finite"))?, within.nrows());
            let best = (0..size).max_by(|&a, &b| pairs.S()[a].re.total_cmp(&pairs.S()[b].re)).unwrap_or(0);
            let (shares, growth) = (pairs.U().col(best), pairs.S()[best].re);
            let residual = leak * shares[size - 1].norm() / shares.norm_l2() / growth.abs();
            if residual < 1e-14 || size == SIZE {
                let shares: Vec<f64> = shares.iter().map(|share| (share / shares[0]).re).collect();
                let level = -(growth.ln() + krylov.log_growth.unwrap_or(0.0)) / step;
                return Ok((krylov.combine(&shares, 0.0)?, level, residual));
            }
        }
    }

    /// The profile after `time`, if the first few steps of about `step` show all that it will do.
    pub fn extrapolate(self, profile: &Profile, time: f64, step: f64) -> Result<Option<Profile>, Error> {
        let doublings = (time / step).log2().round();
        let count = doublings.exp2();
        let mut krylov = Krylov::new(self, time / count, &profile.values);
        for size in 1..=SIZE {
            let (within, leak) = krylov.grow()?;
            let (mut power, mut log_scale, mut error) = (within.to_owned(), 0.0, 0.0);
            for doubling in 0..doublings as i32 {
                error += 2_f64.powi(doubling) * leak * power[(size - 1, 0)].abs() / power.col(0).norm_l2();
                let top = power.norm_max();
                (power, log_scale) = (&power * &power / (top * top), 2.0 * (log_scale + top.ln()));
            }
            let shares = power.col_as_slice(0);
            error += count * leak * shares[size - 1].abs() / power.col(0).norm_l2();
            if error < 1e-11 + count * 1e-14 {
                let log_scale = profile.log_scale + log_scale + count * krylov.log_growth.unwrap_or(0.0);
                return krylov.combine(shares, log_scale).map(Some);
            }
        }
        Ok(None)
    }
}
