//! The ground state, accurate relative to its own size.
//!
//! An eigenvector is right only to the rounding of its peak. The flow then carries that accuracy out into the tails.

use super::flow::dot;
use super::{Flow, Modes, Operator, Profile};
use crate::diagnostic::Error;
use crate::solve::grid::effort::beyond_grids;
use faer::Mat;

/// The relative change at which a profile counts as steady.
const STEADY: f64 = 1e-10;
const KRYLOV_SIZE: usize = 20;

pub struct Ground {
    pub level: f64,
    /// With a peak of 1.
    pub values: Vec<f64>,
    /// How long the flow takes to mend the tails of a sum of modes.
    pub mending: f64,
}

impl Ground {
    pub fn from_modes(operator: &Operator, modes: &Modes) -> Result<Self, Error> {
        let (grid, level) = (operator.grid, modes.levels[0]);
        // Across a tiny gap, rounding mixes the modes. Of the mixtures that it cannot tell apart, take the one that
        // doing nothing tends to: it has every symmetry of the problem.
        let idle = modes.project(&Profile::decaying(&grid.gauge)?.values);
        let noise = 30.0 * f64::EPSILON * (operator.top - operator.bottom);
        let share = |(&share, other): (&f64, &f64)| {
            let gap = other - level;
            if gap <= noise || (gap < 1e7 * noise && share.abs() * gap <= noise * idle[0].abs()) { share } else { 0.0 }
        };
        let mut shares: Vec<f64> = idle.iter().zip(&modes.levels).map(share).collect();
        if shares.iter().all(|share| share.abs() < 1e-200) {
            shares[0] = 1.0;
        }
        let mut profile = Profile::new(modes.combine(&shares), 0.0)?;
        let sign = profile.values.iter().sum::<f64>().signum();
        profile.values.iter_mut().for_each(|value| *value *= sign);

        let (flow, spread) = (Flow { operator, floor: level }, modes.levels[modes.levels.len() - 1] - level);
        let (mut step, mut mending) = (1.0 / spread.max(1e-6 * (operator.top - level)), 0.0);
        for _ in 0..8 {
            let next = flow.advance(profile.clone(), step)?;
            let change = grid.mismatch(&next.values, profile.values);
            (profile, mending, step) = (next, mending + step, 2.0 * step);
            if change < STEADY {
                break;
            }
        }
        Ok(Self { level, values: profile.values, mending })
    }

    /// For an H that is not symmetric: the flow, hastened by Arnoldi's method on it.
    pub fn by_flow(operator: &Operator, guess: Vec<f64>) -> Result<Self, Error> {
        let (grid, flow) = (operator.grid, Flow { operator, floor: operator.bottom });
        let narrowest = grid.lattice.lines.iter().map(|line| line.span.width()).fold(f64::INFINITY, f64::min);
        let (mut profile, mut step) = (Profile::new(guess, 0.0)?, (narrowest / 40.0).powi(2));
        let mut previous = f64::INFINITY;
        for round in 0..40 {
            profile = flow.advance(profile, step * if round == 0 { 10.0 } else { 2.0 })?;
            // In this norm, errors count relative to χ, and by how often paths meet them.
            let weight = |(value, depth): (&f64, &f64)| (-0.5 * depth).exp() / value.abs().max(1e-290);
            let weights: Vec<f64> = profile.values.iter().zip(&grid.depth).map(weight).collect();
            let (values, level, residual) = arnoldi(flow, step, &profile.values, &weights)?;
            profile = Profile::new(values, 0.0)?;
            if residual < 1e-13 || (residual < 1e-9 && residual > 0.5 * previous) {
                return Ok(Self { level, values: flow.advance(profile, step)?.values, mending: f64::INFINITY });
            }
            step *= if residual > 1e-3 * previous { 1.5 } else { 1.0 };
            previous = residual;
        }
        Err(beyond_grids("its long-run state does not settle"))
    }
}

/// The dominant Ritz vector of the flow over `step`, its eigenvalue of H, and its relative residual.
fn arnoldi(flow: Flow, step: f64, start: &[f64], weights: &[f64]) -> Result<(Vec<f64>, f64, f64), Error> {
    let weighted =
        |values: &[f64]| values.iter().zip(weights).map(|(value, weight)| value * weight).collect::<Vec<_>>();
    let plain = |values: &[f64]| values.iter().zip(weights).map(|(value, weight)| value / weight).collect::<Vec<_>>();
    let (mut basis, mut next) = (Vec::<Vec<f64>>::new(), weighted(start));
    let (mut hessenberg, mut norm) = (Mat::<f64>::zeros(KRYLOV_SIZE + 1, KRYLOV_SIZE), dot(&next, &next).sqrt());
    let mut log_scale = None;
    loop {
        let column = basis.len();
        basis.push(next.iter().map(|entry| entry / norm).collect());
        let image = flow.advance(Profile { values: plain(&basis[column]), log_scale: 0.0 }, step)?;
        next = weighted(&image.values);
        let log_scale = *log_scale.get_or_insert(image.log_scale + 0.5 * dot(&next, &next).ln());
        next.iter_mut().for_each(|entry| *entry *= (image.log_scale - log_scale).exp());
        for (row, vector) in basis.iter().enumerate().chain(basis.iter().enumerate()) {
            let overlap = dot(vector, &next);
            hessenberg[(row, column)] += overlap;
            next.iter_mut().zip(vector).for_each(|(entry, own)| *entry -= overlap * own);
        }
        norm = dot(&next, &next).sqrt();
        hessenberg[(column + 1, column)] = norm;
        let pairs = hessenberg
            .submatrix(0, 0, column + 1, column + 1)
            .eigen()
            .map_err(|_| beyond_grids("its flow is not finite"))?;
        let best = (0..=column).max_by(|&a, &b| pairs.S()[a].re.total_cmp(&pairs.S()[b].re)).unwrap_or(0);
        let (shares, growth) = (pairs.U().col(best), pairs.S()[best].re);
        let residual = norm * shares[column].norm() / shares.norm_l2() / growth.abs();
        if residual < 1e-14 || basis.len() == KRYLOV_SIZE {
            let entry = |node: usize| {
                basis.iter().zip(shares.iter()).map(|(own, share)| own[node] * (share / shares[0]).re).sum()
            };
            let vector: Vec<f64> = (0..start.len()).map(entry).collect();
            return Ok((plain(&vector), -(growth.ln() + log_scale) / step, residual));
        }
    }
}
