//! High-order differences for up to three coordinates. The problem must be whitened.
//!
//! Rough surveys find the [`region`] that matters. On a grid there, the linear equation for exp(−βV) is solved
//! ([`scheme`], [`horizon`]), and its logarithm goes into [`tables`]. Grids are [`refine`]d until two agree, and their
//! difference is the error that is reported.

mod clock;
mod control;
mod convergence;
mod effort;
mod formulas;
mod horizon;
mod lattice;
mod layout;
mod probes;
mod refine;
mod region;
mod scheme;
mod spectrum;
mod tables;

use super::{Monitor, Options, Outcome, Spectrum};
use crate::check::Regime;
use crate::diagnostic::Error;
use crate::model::Problem;
use formulas::{Formulas, periods};

const MOST_COORDINATES: usize = 3;

/// Whether a grid can be tried, or else why not.
pub fn suits(problem: &Problem, _: Regime) -> Result<(), String> {
    if problem.dim() > MOST_COORDINATES {
        return Err(format!("{} coordinates are coupled, and a grid holds at most {MOST_COORDINATES}", problem.dim()));
    }
    let periods: Vec<(usize, f64)> =
        periods(problem).into_iter().enumerate().filter_map(|(axis, period)| Some((axis, period?))).collect();
    if periods.len() < problem.angles.len() || !periods.into_iter().all(|(axis, period)| repeats(problem, axis, period))
    {
        return Err("sigma mixes an angle with other coordinates, so no axis of a grid goes round its circle".into());
    }
    Ok(())
}

/// Whether a whole turn along `axis` alone leaves the formulas as they were.
fn repeats(problem: &Problem, axis: usize, period: f64) -> bool {
    (1..=4).all(|trial| {
        let point: Vec<f64> =
            problem.start.mean.iter().zip(1..).map(|(x, i)| x + (f64::from(trial * i) + 0.3).sin()).collect();
        let mut turned = point.clone();
        turned[axis] += period;
        problem.drift.iter().chain([&problem.running_cost, &problem.terminal_cost]).all(|&formula| {
            let [here, there] = [&point, &turned].map(|point| problem.graph.evaluate(formula, point));
            !here.is_finite() || (here - there).abs() <= 1e-6 * (1.0 + here.abs())
        })
    })
}

pub fn solve(problem: &Problem, regime: Regime, options: &Options, monitor: &Monitor) -> Result<Outcome, Error> {
    suits(problem, regime).map_err(Error::unsolvable)?;
    // From inside the pool, a sweep of a few microseconds can be shared without waking a thread.
    rayon::scope(|_| control::solve(&Formulas::new(problem)?, regime, options.tol, monitor))
}

pub fn spectrum(problem: &Problem, regime: Regime, count: usize, monitor: &Monitor) -> Result<Spectrum, Error> {
    suits(problem, regime).map_err(Error::unsolvable)?;
    if problem.energy.is_none() {
        return Err(Error::unsolvable("the drift is no gradient, so the levels above λ₀ may be complex"));
    }
    rayon::scope(|_| spectrum::spectrum(&Formulas::new(problem)?, regime, count.max(1), monitor))
}
