//! Chooses a method from the problem's structure, and runs it.
//!
//! The problem is whitened and split into independent [`blocks`]. Each kind of block gets the [`choice`] of a method,
//! and the results are joined by [`combine`].

mod average;
mod blocks;
mod choice;
mod combine;
mod exact;
mod grid;
mod levels;
mod monitor;
pub mod neural;
mod options;
mod outcome;
mod spectrum;

pub use monitor::{Monitor, Progress};
pub use options::{Correction, Loss, Method, Optimizer, Options};
pub use outcome::{Eigenfunctions, Outcome, Spectrum, Summary};
pub use spectrum::spectrum;

use rayon::prelude::*;

use crate::check::Regime;
use crate::diagnostic::Error;
use crate::model::Problem;
use crate::policy::Matrix;
use blocks::Split;
use choice::Attempt;

/// Solves a problem that has been checked.
pub fn solve(problem: &Problem, regime: Regime, options: &Options, monitor: &Monitor) -> Result<Outcome, Error> {
    let white = problem.whitened();
    let mut outcome = match (options.method, options.implies_neural()) {
        (Method::Exact | Method::Grid, true) => {
            let text = format!(
                "--loss, --correction and --t-cut belong to the neural method, not to --method {}",
                options.method
            );
            return Err(Error::usage(text));
        }
        (Method::Neural, _) | (_, true) => {
            let mut outcome = neural::solve(&white, regime, options, monitor)?;
            outcome.summary.why = choice::ASKED.into();
            outcome
        }
        _ => by_blocks(&white, regime, options, monitor)?,
    };
    if let Some(sigma) = &problem.sigma {
        outcome.policy = outcome.policy.unwhitened(Matrix::from_rows(problem.dim(), &sigma.inverse.0));
    }
    Ok(outcome)
}

fn by_blocks(problem: &Problem, regime: Regime, options: &Options, monitor: &Monitor) -> Result<Outcome, Error> {
    let mut split = Split::of(problem);
    let is_whole = split.copies() == 1;
    let attempt = |block: &mut blocks::Block| {
        let regime = if is_whole { regime } else { block.own_regime(regime)? };
        Attempt::direct(block, regime, options, monitor)
    };
    let attempts: Vec<_> = split.blocks.par_iter_mut().map(attempt).collect();
    let attempts: Vec<Attempt> = attempts.into_iter().collect::<Result<_, _>>()?;
    // Training uses every core by itself, so these blocks take turns, and share what time is left.
    let mut waiting = attempts.iter().filter(|attempt| attempt.needs_training()).count();
    let mut outcomes = Vec::new();
    for (attempt, block) in attempts.into_iter().zip(&split.blocks) {
        let share = monitor.part(1.0 / waiting.max(1) as f64);
        waiting -= usize::from(attempt.needs_training());
        outcomes.push(attempt.finish(block, options, &share)?);
    }
    if is_whole { Ok(outcomes.remove(0)) } else { combine::join(problem, &split, outcomes) }
}
