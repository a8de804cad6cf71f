//! Chooses the steps, from the stiffness that a few paths meet. They are the same for every seed.

use super::Scheme;
use super::chain::{Chain, Feedback, squared_distances};
use super::dynamics::{Dynamics, Stepper};
use super::mesh::{MOST_STEPS, Mesh, Stretch};
use crate::diagnostic::Error;
use crate::numeric::random::{Stream, fill_normal, normal, stream};
use crate::policy::{Output, Program};

const PATHS: usize = 32;
/// The step times the fastest rate.
const STEP_TIMES_RATE: f64 = 0.1;
/// The variance that holding the control over each step may add to the logarithm of a weight.
const WEIGHT_VARIANCE: f64 = 0.5;
/// The most by which a step is shortened to keep to that.
const MOST_FOR_WEIGHTS: f64 = 4.0;
/// With four steps in each, 200 even times are all times of steps.
const STRETCHES: usize = 50;
/// The first and the last stretch are halved this often, for a start far from rest and a sharp terminal cost.
const HALVINGS: (i32, i32) = (5, 10);
/// How many steps an endless problem runs by default, and for how long if nothing is stiff.
const ENDLESS: (f64, f64) = (4000.0, 1e4);

pub(super) fn mesh(dynamics: &Dynamics, program: Option<&Program>, duration: f64) -> Result<Mesh, Error> {
    let length = duration / STRETCHES as f64;
    let opening = (1..=HALVINGS.0).rev().map(|halvings| length * 0.5_f64.powi(halvings));
    let middle = (1..STRETCHES).map(|stretch| stretch as f64 * length);
    let closing = (1..=HALVINGS.1).map(|halvings| duration - length * 0.5_f64.powi(halvings));
    let (mut pilot, mut stretches) = (Pilot::new(dynamics, program, duration)?, Vec::new());
    for to in opening.chain(middle).chain(closing).chain([duration]) {
        let (from, before) = (pilot.time, pilot.steps);
        while pilot.time < to {
            pilot.step(to)?;
            let is_slow = pilot.steps * duration > MOST_STEPS * pilot.time || pilot.last_step < 1e-14 * duration;
            if pilot.steps > ENDLESS.0 && is_slow {
                let text = format!("the process is too stiff to follow for this long: over {MOST_STEPS:e} steps");
                return Err(Error::unsolvable(text).with_help("choose the step with --dt, or a shorter time"));
            }
        }
        stretches.push(Stretch::grouped(from, to, pilot.steps - before));
    }
    Ok(Mesh(stretches))
}

/// How long to run an endless problem, to one digit.
pub(super) fn duration(dynamics: &Dynamics, program: Option<&Program>) -> Result<f64, Error> {
    let mut pilot = Pilot::new(dynamics, program, ENDLESS.1)?;
    while pilot.steps < ENDLESS.0 && pilot.time < ENDLESS.1 {
        pilot.step(ENDLESS.1)?;
    }
    Ok(format!("{:.0e}", pilot.time).parse().unwrap_or(pilot.time))
}

struct Pilot<'a> {
    dynamics: &'a Dynamics,
    feedback: Feedback<'a>,
    stepper: Stepper<'a>,
    stream: Stream,
    chain: Chain,
    /// For the drift and for the control, each path's guess at the direction of fastest change.
    directions: [Vec<f64>; 2],
    duration: f64,
    time: f64,
    last_step: f64,
    /// How many steps a simulation should have taken so far.
    steps: f64,
}

impl<'a> Pilot<'a> {
    fn new(dynamics: &'a Dynamics, program: Option<&'a Program>, duration: f64) -> Result<Self, Error> {
        let (stepper, mut stream) = (Stepper::new(dynamics, stream(u64::MAX, 0)), stream(u64::MAX, 1));
        let chain = Chain::at_start(dynamics, PATHS, &mut stream);
        let (feedback, directions) =
            (Feedback::new(dynamics, program, Output::Control)?, [(); 2].map(|()| chain.control.clone()));
        let last_step = duration * 1e-6;
        let mut pilot =
            Self { dynamics, feedback, stepper, stream, chain, directions, duration, time: 0.0, last_step, steps: 0.0 };
        pilot.chain.steer(&mut pilot.feedback, 0.0);
        (0..4).for_each(|_| _ = pilot.fastest_rate());
        Ok(pilot)
    }

    /// One step that ends by `until`. It is twice as long as a simulation's.
    fn step(&mut self, until: f64) -> Result<(), Error> {
        let held = self.chain.control.clone();
        self.chain.steer(&mut self.feedback, self.time);
        let mut wanted = (STEP_TIMES_RATE / self.fastest_rate()).min(self.duration / (4 * STRETCHES) as f64);
        if self.dynamics.white.horizon.is_some() {
            let change = self.chain.squared_gaps(&held).iter().sum::<f64>() / PATHS as f64;
            let variance = self.dynamics.white.beta * change / 2.0 * self.duration;
            wanted = (self.last_step * WEIGHT_VARIANCE / variance).max(wanted / MOST_FOR_WEIGHTS).min(wanted);
        }
        let left = until - self.time;
        let step = left / (left / (2.0 * wanted)).ceil();
        let mut normals = held;
        fill_normal(&mut self.stream, &mut normals);
        self.chain.shake(&normals, self.dynamics.spread(step), true);
        self.chain.advance(&mut self.stepper, Scheme::Continuous, step, 0.8)?;
        self.time = if step < left { self.time + step } else { until };
        (self.last_step, self.steps) = (step, self.steps + step / wanted);
        Ok(())
    }

    /// The steepest slope of the drift plus that of the control, by one more step of the power method.
    /// The differences span the noise of a step, so that kinks show too.
    fn fastest_rate(&mut self) -> f64 {
        let Self { dynamics, feedback, stream, chain, directions: [for_drift, for_control], time, .. } = self;
        let reach = dynamics.spread(self.last_step);
        let (mut drift, mut nearby) = (Vec::new(), Vec::new());
        dynamics.field(&chain.points, &mut drift);
        drift.truncate(chain.points.len());
        dynamics.field(&displaced(&chain.points, for_drift, reach, stream), &mut nearby);
        let of_drift = turn(for_drift, &drift, &nearby);
        nearby = vec![0.0; chain.points.len()];
        feedback.read(*time, &displaced(&chain.points, for_control, reach, stream), &mut nearby);
        (of_drift + turn(for_control, &chain.control, &nearby)) / reach
    }
}

/// The points, each moved by `reach` along its direction, which is shaken a little so that it cannot get stuck.
fn displaced(points: &[f64], directions: &mut [f64], reach: f64, stream: &mut Stream) -> Vec<f64> {
    let shake = 0.1 * (PATHS as f64 / points.len() as f64).sqrt();
    directions.iter_mut().for_each(|entry| *entry += shake * normal(stream));
    let squares = squared_distances(directions, &vec![0.0; points.len()], PATHS);
    let moves = directions.iter().zip(squares.iter().cycle()).map(|(entry, square)| reach * entry / square.sqrt());
    points.iter().zip(moves).map(|(x, by)| x + by).collect()
}

/// Points each direction along the change from `here` to `there`, and returns the upper quartile of its size.
/// Paths beyond that quartile are served by cutting their steps.
fn turn(directions: &mut [f64], here: &[f64], there: &[f64]) -> f64 {
    let usable = |size: f64| if size.is_finite() { size } else { 0.0 };
    let mut sizes: Vec<_> = squared_distances(here, there, PATHS).iter().map(|square| usable(square.sqrt())).collect();
    for (((entry, here), there), size) in directions.iter_mut().zip(here).zip(there).zip(sizes.iter().cycle()) {
        *entry = usable((there - here) / size);
    }
    *sizes.select_nth_unstable_by(3 * PATHS / 4, f64::total_cmp).1
}
