//! Runs a control on the process: its cost, and the free process's expectation by importance sampling.
//!
//! The control is held over each step, where it only shifts the noise, so the weights of the paths are exact.
//! In continuous time the drift is integrated to second order, and three chains with steps h, 2h and 4h share one
//! noise: their differences remove the step's bias and measure what is left. The noise's share of the value
//! function, ∫u·dW, has mean zero and is subtracted from the cost, which takes most of the variance with it.

mod block;
mod chain;
mod dynamics;
mod mesh;
mod moments;
mod noise;
mod paths;
mod pilot;
mod tally;

pub use paths::Paths;

use crate::diagnostic::Error;
use crate::model::{Problem, Start};
use crate::numeric::Estimate;
use crate::policy::{Policy, Program};
use block::Plan;
use clap::ValueEnum;
use dynamics::Dynamics;
use mesh::Mesh;
use serde::Serialize;

/// How often an automatic step is halved while its bias stands out.
const MOST_HALVINGS: usize = 3;

#[derive(Clone, Debug)]
pub struct Options<'a> {
    pub paths: usize,
    pub seed: u64,
    pub control: Control,
    pub scheme: Scheme,
    /// The step. `None` leaves it to the stiffness and the measured bias.
    pub dt: Option<f64>,
    /// Replaces the problem's start. One number stands for every coordinate.
    pub start: Option<Vec<f64>>,
    /// How long an endless problem runs. `None` is some hundreds of its fastest relaxation times.
    pub duration: Option<f64>,
    /// How many of the paths to return.
    pub keep: usize,
    /// The horizon is cut into this many intervals for kept paths, and for the distance over time.
    pub frames: usize,
    /// A second control, to be compared with the first along its paths.
    pub against: Option<&'a Program>,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self {
            paths: 4096,
            seed: 0,
            control: Control::Optimal,
            scheme: Scheme::Continuous,
            dt: None,
            start: None,
            duration: None,
            keep: 0,
            frames: 200,
            against: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Control {
    /// The solution's control
    Optimal,
    /// Its long-run control, up to the horizon
    LongRun,
    /// The free process
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Scheme {
    /// Continuous time: the step's bias is removed, and what is left counts in the error
    Continuous,
    /// The Euler chain itself, with costs at the left end of each step
    Euler,
}

/// What the paths showed. A number that does not exist for the problem is `None`.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Simulation {
    /// The cost of this control.
    pub cost: Option<Estimate>,
    /// For an endless problem, the cost in a unit of time, after the first quarter of the run.
    pub cost_rate: Option<Estimate>,
    /// log E[exp(−β(∫f dt + g))] of the free process.
    pub log_expectation: Option<Estimate>,
    /// (Σw)² / Σw², for the weights w.
    pub effective_paths: Option<f64>,
    /// How many free paths one of these is worth, at equal error.
    pub gain: Option<f64>,
    pub distance: Option<Distance>,
    /// The share of the paths that were seen outside the region in which the solver worked.
    pub extrapolated: f64,
    pub paths: usize,
    pub steps: usize,
    pub duration: f64,
    /// Sentences for the user, such as why a number is not to be trusted.
    pub notes: Vec<String>,
    #[serde(skip)]
    pub kept: Paths,
}

/// How far the control u is from a second one, v, along the paths of u.
#[derive(Clone, Debug, Serialize)]
pub struct Distance {
    /// E∫|u − v|² dt.
    pub squared: Estimate,
    /// That over E∫|u|² dt, unless u is zero.
    pub relative: Option<f64>,
    pub times: Vec<f64>,
    /// E|u − v|² at each of the times.
    pub over_time: Vec<Estimate>,
}

/// Simulates on all cores. The result depends on the options alone, and not on the number of threads.
/// Now and then `progress` is told which share of the work is done.
pub fn run(
    problem: &Problem,
    policy: &Policy,
    options: &Options,
    progress: &(dyn Fn(f64) + Sync),
) -> Result<Simulation, Error> {
    options.validate(problem)?;
    let program = match options.control {
        Control::Optimal => Some(policy.optimal()?),
        Control::LongRun => Some(policy.stationary()?),
        Control::None => None,
    };
    let mut problem = problem.clone();
    if let Some(start) = &options.start {
        problem.start = Start::fixed(start.iter().copied().cycle().take(problem.dim()).collect());
    }
    let dynamics = Dynamics::new(&problem)?;
    let duration = match problem.horizon.or(options.duration) {
        Some(duration) => duration,
        None => pilot::duration(&dynamics, program)?,
    };
    let mut mesh = match (options.dt, options.scheme) {
        (Some(dt), Scheme::Euler) => Mesh::euler(duration, dt)?,
        (Some(dt), Scheme::Continuous) => Mesh::even(duration, dt)?,
        (None, _) => pilot::mesh(&dynamics, program, duration)?,
    };
    let mut halvings = if options.dt.is_some() { 0 } else { MOST_HALVINGS };
    loop {
        let plan = Plan::new(&dynamics, program, &mesh, options, progress)?;
        let trial = if halvings == 0 { plan.blocks() } else { plan.blocks().min(4.max(plan.blocks() / 16)) };
        let mut tally = plan.run(0..trial)?;
        if halvings == 0 || !tally.bias_stands_out(options.paths) {
            tally.merge(plan.run(trial..plan.blocks())?);
            return Ok(plan.summarize(tally));
        }
        (mesh, halvings) = (mesh.halved(), halvings - 1);
    }
}

impl Options<'_> {
    fn validate(&self, problem: &Problem) -> Result<(), Error> {
        let dim = problem.dim();
        let is_positive = |number: Option<f64>| number.is_none_or(|number| number > 0.0 && number.is_finite());
        let complaint = match &self.start {
            Some(start) if ![1, dim].contains(&start.len()) => {
                format!("the start has {} numbers, and the problem has {dim} coordinates", start.len())
            }
            Some(start) if !start.iter().all(|x| x.is_finite()) => "the start must be finite".into(),
            _ if !(2..=block::MOST_PATHS).contains(&self.paths) => {
                format!("the number of paths must be from 2 to {}", block::MOST_PATHS)
            }
            _ if self.frames == 0 => "there must be at least one frame".into(),
            _ if !is_positive(self.dt) || !is_positive(self.duration) => "a length of time must be above 0".into(),
            _ if self.scheme == Scheme::Euler && self.dt.is_none() => "the Euler chain needs its step, --dt".into(),
            _ if self.duration.is_some() && problem.horizon.is_some() => {
                "--time is for endless problems, and this one runs to its horizon T".into()
            }
            _ => match self.against.map(Program::dim).filter(|&other| other != dim) {
                Some(other) => format!("the two controls have {dim} and {other} coordinates"),
                None => return Ok(()),
            },
        };
        Err(Error::usage(complaint))
    }
}
