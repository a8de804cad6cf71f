//! The ground state, accurate relative to its own size.
//!
//! An eigenvector is right only to the rounding of its peak. The flow then carries that accuracy out into the tails.

use super::flow::dot;
use super::{Flow, Modes, Operator, Profile};
use crate::diagnostic::Error;
use crate::solve::grid::effort::beyond_grids;

/// The relative change at which a profile counts as steady.
const STEADY: f64 = 1e-10;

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
        let noise = 15.0 * operator.rounding();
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

        let (flow, spread) = (Flow { operator, floor: level }, modes.spread());
        let (mut step, mut mending) = (1.0 / spread.max(1e-6 * (operator.top - level)), 0.0);
        for _ in 0..10 {
            let next = flow.advance(profile.clone(), step)?;
            let change = grid.mismatch(&next.values, profile.values);
            (profile, mending, step) = (next, mending + step, 2.0 * step);
            if change < STEADY {
                return Ok(Self { level, values: profile.values, mending });
            }
        }
        Ok(Self { level, values: profile.values, mending: f64::INFINITY })
    }

    /// For a constant running cost, and a drift that holds the process by itself: doing nothing is best.
    pub fn idle(operator: &Operator) -> Self {
        Self { level: operator.bottom, values: vec![1.0; operator.grid.size()], mending: f64::INFINITY }
    }

    /// For an H that is not symmetric: the flow, hastened by Arnoldi's method on it.
    pub fn by_flow(operator: &Operator) -> Result<Self, Error> {
        let flow = Flow { operator, floor: operator.bottom };
        let (mut profile, mut step) = (Profile::new(vec![1.0; operator.grid.size()], 0.0)?, flow.stride());
        let mut previous = f64::INFINITY;
        for round in 0..40 {
            let start = flow.advance(profile, step * if round == 0 { 10.0 } else { 2.0 })?;
            let (level, residual);
            (profile, level, residual) = flow.dominant(&start.values, step)?;
            if residual < 1e-12 || (residual < 1e-9 && residual > 0.5 * previous) {
                return Ok(Self { level, values: flow.advance(profile, step)?.values, mending: f64::INFINITY });
            }
            step *= if residual > 1e-3 * previous { 2.0 } else { 1.0 };
            previous = residual;
        }
        Err(beyond_grids("its long-run state does not settle"))
    }

    /// λ₁ − λ₀. The difference of two levels loses a tiny gap to rounding; the Dirichlet form of χ₁/χ₀ keeps it.
    pub fn gap(&self, operator: &Operator, modes: &Modes) -> f64 {
        let (difference, rounding) = (modes.levels[1] - modes.levels[0], 4.0 * operator.rounding());
        if difference > 1e10 * rounding {
            return difference;
        }
        let ground = &self.values;
        let variance = |mode: &Vec<f64>| 1.0 - dot(mode, ground).powi(2) / dot(ground, ground);
        let excited = &modes.vectors[usize::from(variance(&modes.vectors[1]) > variance(&modes.vectors[0]))];
        let gap = operator.dirichlet_form(ground, excited) / variance(excited);
        if (gap - difference).abs() <= rounding { gap.max(0.0) } else { difference }
    }
}
