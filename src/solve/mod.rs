//! Chooses a method from the problem's structure, and runs it.

mod monitor;
pub mod neural;
mod options;
mod outcome;

pub use monitor::{Monitor, Progress};
pub use options::{Correction, Loss, Method, Options};
pub use outcome::{Eigenfunctions, Outcome, Spectrum, Summary};

use crate::check::Regime;
use crate::diagnostic::Error;
use crate::model::{Problem, Rows};
use crate::policy::Matrix;

/// Solves a problem that has been checked.
pub fn solve(problem: &Problem, regime: Regime, options: &Options, monitor: &Monitor) -> Result<Outcome, Error> {
    let mut outcome = neural::solve(&problem.whitened(), regime, options, monitor)?;
    if let Some(sigma) = &problem.sigma {
        outcome.policy = outcome.policy.unwhitened(matrix(&sigma.inverse));
    }
    Ok(outcome)
}

fn matrix(Rows(rows): &Rows) -> Matrix {
    let entries = rows.iter().enumerate().flat_map(|(i, row)| row.iter().map(move |&(j, entry)| (i, j, entry)));
    Matrix::sparse(rows.len(), rows.len(), entries)
}
