//! Horizons past which a regulator's least cost is −∞.

use faer::Mat;

use super::quadratic::{Quadratic, quadratic_and_rest};
use super::regulator::Regulator;
use super::riccati::{Breakdown, Riccati, Span};
use crate::diagnostic::Error;
use crate::model::{Problem, Setting};
use crate::numeric::random::{normal, stream};
use crate::solve::Monitor;

/// At this distance, whatever grows more slowly than a square is negligible beside one.
const FAR: f64 = 1e12;

/// Refuses a horizon that the terms of g that are not quadratic cannot save, so that no other method guesses at it.
pub(super) fn refuse(regulator: &Regulator, problem: &Problem, horizon: f64, monitor: &Monitor) -> Result<(), Error> {
    let (dim, mut graph, mut draws) = (problem.dim(), problem.graph.clone(), stream(0, 0));
    let (low, rest) = quadratic_and_rest(&mut graph, problem.terminal_cost);
    let may_run = |quadratic: &Quadratic| !(quadratic.is_convex() && regulator.cost.is_convex());
    let Some(mut ceiling) = Quadratic::of(&mut graph, low, dim).filter(may_run) else { return Ok(()) };
    let rest = graph.sum(rest);
    let mut far_points = (0..64).map(|_| (0..dim).map(|_| FAR * normal(&mut draws)).collect::<Vec<_>>());
    if !far_points.all(|point| graph.evaluate(rest, &point) < 1e-6 * FAR * FAR) {
        // The most that any terminal cost can do is to pin the end of the path.
        let stiffness = 1e7 * (1.0 / horizon + ceiling.hessian().norm_l2() + regulator.cost.hessian().norm_l2().sqrt());
        (0..dim).for_each(|i| ceiling.0[(i, i)] += stiffness);
    }
    match Riccati::new(regulator, horizon, monitor).leap(&Span::terminal(ceiling, Mat::zeros(0, dim + 1)), 0) {
        Err(Breakdown::Runaway(time)) => Err(error(problem, time)),
        _ => Ok(()),
    }
}

/// The refusal of a problem whose cost is −∞ beyond the horizon `time`.
pub(super) fn error(problem: &Problem, time: f64) -> Error {
    let text = format!(
        "the least cost is -∞: the reward outgrows what it costs to steer after it, for any horizon above {time:.5}"
    );
    let error = Error::unsolvable(text).with_help("shorten T, or weaken the reward in f or g");
    match problem.origin.span(Setting::Horizon) {
        Some(span) => error.with_label(span, "this is too long").with_sources(&problem.origin.sources),
        None => error,
    }
}
