//! The method for one block: the first of closed form, grid, quadrature and network that applies and is accurate.

use super::blocks::Block;
use super::exact::{self, Found, Ground, Regulator};
use super::{Method, Monitor, Options, Outcome, grid, neural};
use crate::check::Regime;
use crate::diagnostic::{Error, Kind};
use crate::model::Problem;

pub(super) const ASKED: &str = "it was asked for";

/// Training does not get below this error, so it is not tried where another method has.
const BEYOND_TRAINING: f64 = 1e-6;

/// The share of a time limit that a grid may take, so that another method has some left if it fails.
const GRID_SHARE: f64 = 0.7;

/// How far a block has got without training.
pub(super) struct Attempt {
    regime: Regime,
    /// The exact ground state, if the block is a regulator and has one.
    ground: Option<Ground>,
    best: Option<Outcome>,
    /// Why each method that was considered did not settle it, as clauses.
    obstacles: Vec<String>,
    is_settled: bool,
}

impl Attempt {
    /// Tries every method that `options` allows, except the neural one.
    pub fn direct(block: &Block, regime: Regime, options: &Options, monitor: &Monitor) -> Result<Self, Error> {
        let mut attempt = Attempt { regime, ground: None, best: None, obstacles: Vec::new(), is_settled: false };
        let (problem, method) = (&block.problem, options.method);
        let regulator = (method != Method::Grid).then(|| Regulator::recognise(problem));
        match &regulator {
            Some(Ok(regulator)) => {
                attempt.ground = regime.ground_state.then(|| regulator.ground()).flatten();
                let found = exact::closed_form(regulator, attempt.ground.as_ref(), problem, &block.starts[0], monitor)?;
                attempt.offer(found, options);
            }
            Some(Err(obstacle)) => attempt.obstacles.push(obstacle.to_string()),
            None => {}
        }
        let mut others = [Method::Grid, Method::Exact];
        // A table is far cheaper to read than a quadrature, but in three dimensions it is slow to make.
        others.rotate_left(usize::from(problem.dim() > 2));
        for other in others.into_iter().filter(|&other| method == Method::Auto || method == other) {
            match (other, &regulator, problem.horizon) {
                _ if attempt.is_settled => {}
                (Method::Grid, ..) => {
                    let monitor = monitor.part(if method == Method::Auto { GRID_SHARE } else { 1.0 });
                    attempt.offer(by_grid(problem, regime, options, &monitor)?, options);
                }
                (_, Some(Ok(regulator)), Some(horizon)) => {
                    attempt.offer(exact::by_quadrature(regulator, problem, horizon, options, monitor)?, options);
                }
                _ => {}
            }
        }
        if method != Method::Auto && attempt.best.is_none() {
            return Err(refusal(method, block, &attempt.obstacles));
        }
        let is_close = |best: &Outcome| best.summary.relative_error < BEYOND_TRAINING || monitor.should_stop();
        attempt.is_settled |= method != Method::Auto || attempt.best.as_ref().is_some_and(is_close);
        Ok(attempt)
    }

    /// Keeps a result if it is the best so far, or the reason why a method did not apply.
    fn offer(&mut self, found: Found, options: &Options) {
        let mut outcome = match found {
            Ok(outcome) => outcome,
            Err(obstacle) => return self.obstacles.push(obstacle),
        };
        let summary = &mut outcome.summary;
        summary.converged |= summary.method == Method::Exact && summary.relative_error <= options.tol;
        self.is_settled = summary.converged;
        if !summary.converged {
            self.obstacles.push(format!("the {} method got only to {:.1e}", summary.method, summary.relative_error));
        }
        let is_better = |best: &Outcome| best.summary.relative_error.total_cmp(&summary.relative_error).is_gt();
        if self.is_settled || self.best.as_ref().is_none_or(is_better) {
            self.best = Some(outcome);
        }
    }

    pub fn needs_training(&self) -> bool {
        !self.is_settled
    }

    /// The best result, after training if nothing else has served.
    pub fn finish(mut self, block: &Block, options: &Options, monitor: &Monitor) -> Result<Outcome, Error> {
        if self.needs_training() {
            let mut problem = block.problem.clone();
            let known = self.ground.as_ref().map(|ground| ground.formula(&mut problem.graph));
            match neural::solve_above(&problem, self.regime, known, options, monitor) {
                Ok(mut outcome) => {
                    let above = known.map(|_| "so a correction is learned on the exact ground state".to_owned());
                    outcome.summary.why = self.obstacles.iter().cloned().chain(above).collect::<Vec<_>>().join("; ");
                    self.offer(Ok(outcome), options);
                }
                Err(error) if self.best.is_none() => return Err(error),
                Err(_) => {}
            }
        }
        let mut outcome = self.best.expect("a block is settled only by a result");
        self.ground.iter().for_each(|ground| ground.lend(&mut outcome));
        Ok(outcome)
    }
}

fn by_grid(problem: &Problem, regime: Regime, options: &Options, monitor: &Monitor) -> Result<Found, Error> {
    grid::suits(problem, regime)
        .map_or_else(|obstacle| Ok(Err(obstacle)), |()| declinable(grid::solve(problem, regime, options, monitor)))
}

/// Takes the grid's refusal for a reason to try another method.
pub(super) fn declinable<T>(result: Result<T, Error>) -> Result<Result<T, String>, Error> {
    match result {
        Err(error) if error.kind() == Kind::Unsolvable => Ok(Err(error.messages()[0].text.clone())),
        other => other.map(Ok),
    }
}

/// The error for a method that was asked for and does not apply.
pub(super) fn refusal(method: Method, block: &Block, obstacles: &[String]) -> Error {
    let text = format!("the {method} method does not apply to {}: {}", block.name(), obstacles.join("; "));
    Error::unsolvable(text).with_help("leave out --method, and the best one for the problem is chosen")
}
