//! A solved problem: everything that evaluating, simulating, reporting and exporting need.

use crate::diagnostic::Error;
use crate::model::Problem;
use crate::numeric::{Batch, Estimate};
use crate::policy::{Evaluation, Policy, Program, Time};
use crate::simulate::{self, Scheme, Simulation};
use crate::solve::Summary;
use serde::{Deserialize, Serialize};

const DISAGREEMENT: &str = "The log expectation is more than five errors from the solve's. \
    Either these paths missed the rare ones that carry it, or the solve is wrong.";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Solution {
    pub summary: Summary,
    /// What the solve was asked to reach.
    pub tolerance: f64,
    pub problem: Problem,
    pub policy: Policy,
    /// What the neural method needs to go on from here.
    pub resume: Option<Vec<u8>>,
}

impl Solution {
    /// The share of T by which rounding may carry a time outside the horizon.
    const TIME_SLACK: f64 = 1e-9;

    /// The value and the control at many points, on all cores. An endless problem ignores the time.
    pub fn eval(&self, time: Time, points: &Batch) -> Result<Evaluation, Error> {
        let Some(horizon) = self.problem.horizon else { return self.eval_long_run(points) };
        let within = |(row, &time): (usize, &f64)| match time.clamp(0.0, horizon) {
            near if (near - time).abs() <= Self::TIME_SLACK * horizon => Ok(near),
            _ => Err(Error::file(format!("point {} has t = {time}, outside the horizon from 0 to {horizon}", row + 1))),
        };
        let program = self.policy.optimal()?;
        match time {
            Time::Shared(time) => self.run(program, Time::Shared(within((0, &time))?), points),
            Time::Each(times) if times.len() != points.len() => {
                Err(Error::usage(format!("there are {} times for {} points", times.len(), points.len())))
            }
            Time::Each(times) => {
                let times: Vec<_> = times.iter().enumerate().map(within).collect::<Result<_, _>>()?;
                let is_shared = !times.is_empty() && times.iter().all(|&time| time == times[0]);
                self.run(program, if is_shared { Time::Shared(times[0]) } else { Time::Each(&times) }, points)
            }
        }
    }

    /// V₀ and the long-run control at many points, on all cores.
    pub fn eval_long_run(&self, points: &Batch) -> Result<Evaluation, Error> {
        self.run(self.policy.stationary()?, Time::Shared(0.0), points)
    }

    /// u(x, t). For many points, [`Self::eval`] is far faster.
    pub fn control(&self, state: &[f64], time: f64) -> Result<Vec<f64>, Error> {
        Ok(self.eval(Time::Shared(time), &single(state))?.control.point(0))
    }

    /// V(x, t), the least cost from here on.
    pub fn value(&self, state: &[f64], time: f64) -> Result<f64, Error> {
        Ok(self.eval(Time::Shared(time), &single(state))?.value[0])
    }

    /// The control far from the horizon.
    pub fn long_run_control(&self, state: &[f64]) -> Result<Vec<f64>, Error> {
        Ok(self.eval_long_run(&single(state))?.control.point(0))
    }

    /// The long-run cost of a unit of time, `λ₀ / 2β²`.
    pub fn cost_rate(&self) -> Option<Estimate> {
        Some(self.summary.lambda0?.scaled(self.problem.cost_rate(1.0)))
    }

    /// The rate at which the control tends to the long-run one, `(λ₁ − λ₀) / 2β`.
    pub fn decay_rate(&self) -> Option<Estimate> {
        Some((self.summary.lambda1? + self.summary.lambda0?.scaled(-1.0)).scaled(self.problem.decay_rate(1.0)))
    }

    /// Runs the controlled process.
    pub fn simulate(&self, options: &simulate::Options) -> Result<Simulation, Error> {
        self.simulate_with_progress(options, &|_| {})
    }

    /// As [`Self::simulate`], and tells `progress` now and then which share of the work is done.
    pub fn simulate_with_progress(
        &self,
        options: &simulate::Options,
        progress: &(dyn Fn(f64) + Sync),
    ) -> Result<Simulation, Error> {
        let mut found = simulate::run(&self.problem, &self.policy, options, progress)?;
        // Paths that never meet a rare event have even weights, so only the solve's figure can show the miss.
        let is_comparable =
            options.scheme == Scheme::Continuous && options.start.is_none() && !self.problem.start.is_random();
        if let Some((sampled, cost)) = found.log_expectation.zip(self.summary.cost).filter(|_| is_comparable) {
            let gap = sampled + cost.scaled(self.problem.beta);
            if gap.estimate.abs() > 5.0 * gap.error + 1e-9 * sampled.estimate.abs().max(1.0) {
                found.notes.push(DISAGREEMENT.into());
            }
        }
        Ok(found)
    }

    /// What [`Options::warm_start`](crate::Options::warm_start) takes to solve `problem` from here.
    /// Only the neural method leaves anything: the others are fast from nothing.
    pub fn warm_start_for(&self, problem: &Problem) -> Result<Option<Vec<u8>>, Error> {
        match (self.problem.dim(), problem.dim()) {
            (old, new) if old == new => Ok(self.resume.clone()),
            (old, new) => {
                Err(Error::file(format!("the earlier solution has {old} coordinates, and this problem {new}")))
            }
        }
    }

    /// The control, if it is meant for this horizon. An endless problem's serves any.
    pub fn control_over(&self, horizon: Option<f64>) -> Result<&Program, Error> {
        match (self.problem.horizon, horizon) {
            (Some(own), Some(other)) if own != other => {
                Err(Error::usage(format!("the two controls have different horizons, {other} and {own}")))
            }
            (Some(_), None) => self.policy.stationary(),
            _ => self.policy.optimal(),
        }
    }

    fn run(&self, program: &Program, time: Time, points: &Batch) -> Result<Evaluation, Error> {
        let (given, dim) = (points.width(), program.dim());
        if given != dim {
            return Err(Error::usage(format!("a point has {given} coordinates, and the problem has {dim}")));
        }
        program.eval(time, points)
    }

    pub(super) fn is_consistent(&mut self) -> bool {
        let Policy { finite, long_run } = &self.policy;
        self.problem.is_consistent()
            && finite.iter().chain(long_run).all(|program| program.dim() == self.problem.dim())
            && finite.is_some() == self.problem.horizon.is_some()
            && self.policy.optimal().is_ok()
    }
}

fn single(state: &[f64]) -> Batch {
    Batch::new(state.len(), 1, state.to_vec())
}
