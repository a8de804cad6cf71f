//! The loop that trains by any of the losses. The solver's own estimate of the error only decides when the model
//! grows, when to stop, and which network is kept.

use super::batch::{Batch, Reading};
use super::objective::Objective;
use super::shape;
use crate::diagnostic::Error;
use crate::solve::neural::network::Network;
use crate::solve::neural::paths::{Pool, Role};
use crate::solve::neural::refine::{Goal, Stage, Survey, Trained, confirm};
use crate::solve::neural::training::{Size, Training, batch_size};

/// The rounds with no gain after which training ends.
const PATIENCE: usize = 8;
const MOST_ROUNDS: usize = 200;

/// The error at which warming up ends.
const ROUGH: f64 = 0.3;
/// The steps times the coordinates of one crowd that fit in about a gigabyte.
const LONGEST_TRAIL: f64 = 2e5;

/// The size of an optimiser's batches, and its steps between two measurements.
pub struct Wants {
    pub crowds: usize,
    pub probes: usize,
    pub steps: usize,
}

pub trait Descent {
    fn wants(&self, network: &Network) -> Wants;

    /// There are at least two readings.
    fn step(&mut self, network: &Network, readings: &[Reading]) -> Network;

    /// Progress has stalled, so the noise must be averaged over more paths.
    fn slow_down(&mut self);
}

/// What a stage adds so that these losses can train it.
pub trait Course: Stage {
    /// A crowd of each role, at the states where the loss's paths begin.
    fn launch(&mut self, training: &mut Training, network: &Network, roles: &[Role]) -> Batch;

    /// Whether the paths of the survey just taken were long enough for its error to count.
    fn is_conclusive(&self, _: &Survey<Self::Details>) -> bool {
        true
    }

    /// Lengthens the paths if the survey shows that they are too short, and returns the network for them.
    fn lengthen(
        &mut self,
        training: &mut Training,
        network: &Network,
        survey: &Survey<Self::Details>,
    ) -> Result<Option<Network>, Error>;
}

pub struct Trainer {
    pub objective: Box<dyn Objective>,
    pub descent: Box<dyn Descent>,
    /// With none, it only warms up: until the paths settle under a roughly right control.
    pub goal: Option<Goal>,
}

pub fn refuse_long_paths(steps: f64, dim: usize) -> Result<(), Error> {
    if steps * (dim + 10) as f64 <= LONGEST_TRAIL {
        return Ok(());
    }
    Err(Error::unsolvable(format!("this loss keeps every step of its paths, and about {steps:.0} steps are too many"))
        .with_help("shorten the paths with a later --t-cut, or use the default losses"))
}

/// The upper estimate of the error on the paths that the losses see, which for a ground state are the settled ones.
fn seen_error<Details>(training: &Training, survey: &Survey<Details>) -> f64 {
    let error = survey.measure.relative(training.dynamics.beta);
    // `min` turns NaN into infinity.
    (error.estimate + error.error).min(f64::INFINITY)
}

impl Trainer {
    fn is_done<C: Course>(&self, training: &Training, course: &C, trained: &Trained<C::Details>) -> bool {
        let met = self.goal.map_or_else(|| seen_error(training, &trained.survey) < ROUGH, |goal| goal.is_met(trained));
        met && course.is_conclusive(&trained.survey)
    }

    fn confirm<C: Course>(&self, training: &mut Training, course: &mut C, trained: &mut Trained<C::Details>) {
        if let Some(goal) = self.goal.filter(|_| !training.monitor.should_stop()) {
            confirm(training, course, trained, goal);
        }
    }

    /// Returns the best network.
    pub fn train<C: Course>(
        mut self,
        training: &mut Training,
        course: &mut C,
        mut network: Network,
        mut level: usize,
    ) -> Result<Trained<C::Details>, Error> {
        let (mut best, mut pool, mut stalls) = (None::<Trained<C::Details>>, Pool::default(), 0);
        // Errors on paths of different lengths do not compare, and an untrained network is never preferred.
        let (mut leading, mut conclusive) = (f64::INFINITY, false);
        for round in 0..MOST_ROUNDS {
            network = shape::levelled(training, &network, &mut pool);
            let survey = course.survey(training, &network, Size::new(batch_size(0), 6), &pool);
            let mut now = Trained { network, level, survey };
            if round > 0 && self.is_done(training, course, &now) {
                self.confirm(training, course, &mut now);
            }
            training.report(C::NAME, Some(now.survey.error.estimate));
            if round > 0 && self.is_done(training, course, &now) {
                return Ok(now);
            }
            let error = seen_error(training, &now.survey);
            conclusive |= course.is_conclusive(&now.survey);
            stalls = if error < 0.8 * leading { 0 } else { stalls + 1 };
            if error <= leading {
                (best, leading) = (Some(now.clone()), if round > 0 { error } else { f64::INFINITY });
            } else if let Some(best) = best.as_ref().filter(|_| error > 10.0 * leading) {
                now = best.clone();
            }
            if training.monitor.should_stop() || stalls == PATIENCE || now.survey.pool.count(Role::Measured) == 0 {
                break;
            }
            if now.network.design.clock.is_timed() {
                refuse_long_paths(now.survey.steps as f64 / self.fineness(), training.dynamics.dim)?;
            }
            let lengthened = if round > 0 { course.lengthen(training, &now.network, &now.survey)? } else { None };
            (network, level, pool) = (now.network, now.level, now.survey.pool);
            if let Some(lengthened) = lengthened {
                (network, pool, leading) = (lengthened, Pool::default(), f64::INFINITY);
            } else if stalls % 2 == 1 {
                self.descent.slow_down();
            } else if stalls > 0
                && let Some(grown) = shape::grown(training, &network, level + 1, &mut pool)?
            {
                (network, level) = (grown, level + 1);
            }
            conclusive &= round > 0;
            network = self.descend(training, course, network);
        }
        let mut best = best.expect("the first round leaves a best network");
        self.confirm(training, course, &mut best);
        best.survey.error = best.survey.error.widened(if conclusive { 0.0 } else { 1.0 });
        Ok(best)
    }

    /// The factor on the paths' steps. The control's bias is of first order in it.
    fn fineness(&self) -> f64 {
        let goal = self.goal.filter(|_| self.objective.needs_short_steps());
        goal.map_or(1.0, |goal| (12.0 * goal.error.sqrt()).clamp(0.1, 0.5))
    }

    fn descend(&mut self, training: &mut Training, course: &mut impl Course, mut network: Network) -> Network {
        for _ in 0..self.descent.wants(&network).steps {
            let Wants { crowds, probes, .. } = self.descent.wants(&network);
            let roles: Vec<Role> = self.objective.roles().iter().copied().cycle().take(crowds + 1).collect();
            let batch = course.launch(training, &network, &roles);
            training.fineness = self.fineness();
            let readings = batch.read(training, &network, &mut *self.objective, probes);
            training.fineness = 1.0;
            if readings.len() < 2 || training.monitor.should_stop() {
                break;
            }
            network = self.descent.step(&network, &readings);
        }
        network
    }
}
