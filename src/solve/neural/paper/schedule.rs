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
    fn launch(&self, training: &mut Training, network: &Network, roles: &[Role]) -> Batch;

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
    pub goal: Goal,
}

impl Trainer {
    /// Returns the best network.
    pub fn train<C: Course>(
        mut self,
        training: &mut Training,
        course: &mut C,
        mut network: Network,
        mut level: usize,
    ) -> Result<Trained<C::Details>, Error> {
        // An error that is not a number counts as infinite.
        let bound = |trained: &Trained<C::Details>| {
            (trained.survey.error.estimate + trained.survey.error.error).min(f64::INFINITY)
        };
        let (mut best, mut pool, mut stalls) = (None::<Trained<C::Details>>, Pool::default(), 0);
        for round in 0..MOST_ROUNDS {
            network = shape::levelled(training, &network, &mut pool);
            let survey = course.survey(training, &network, Size::new(batch_size(0), 6), &pool);
            let mut now = Trained { network, level, survey };
            if self.goal.is_met(&now) && !training.monitor.should_stop() {
                confirm(training, course, &mut now, self.goal);
            }
            training.report(C::NAME, Some(now.survey.error.estimate));
            if crate::solve::neural::knob("DEBUG", 0.0) > 0.0 {
                eprintln!(
                    "{:6.2}s paper {} r{round} L{level} P={} err {} steps {} stalls {stalls} {:?}",
                    training.monitor.seconds(),
                    C::NAME,
                    now.network.design.size(),
                    now.survey.error,
                    now.survey.steps,
                    now.network.design.clock
                );
            } // DEBUG
            // An untrained network is never the result: the loss that was named would have had no part in it.
            if round > 0 && self.goal.is_met(&now) {
                return Ok(now);
            }
            let leading = best.as_ref().map_or(f64::INFINITY, bound);
            stalls = if bound(&now) < 0.8 * leading { 0 } else { stalls + 1 };
            if round <= 1 || bound(&now) < leading {
                best = Some(now.clone());
            } else if let Some(best) = best.as_ref().filter(|_| bound(&now) > 10.0 * leading) {
                now = best.clone();
            }
            if training.monitor.should_stop() || stalls == PATIENCE || now.survey.pool.count(Role::Measured) == 0 {
                break;
            }
            let lengthened = if round > 0 { course.lengthen(training, &now.network, &now.survey)? } else { None };
            let steps = now.survey.steps as f64 / self.fineness();
            (network, level, pool) = (now.network, now.level, now.survey.pool);
            if let Some(lengthened) = lengthened {
                (network, pool) = (lengthened, Pool::default());
            } else if stalls % 2 == 1 {
                self.descent.slow_down();
            } else if stalls > 0
                && let Some(grown) = shape::grown(training, &network, level + 1, &mut pool)?
            {
                (network, level) = (grown, level + 1);
            }
            if steps * (training.dynamics.dim + 10) as f64 > LONGEST_TRAIL {
                return Err(Error::unsolvable(format!(
                    "this loss keeps every step of its paths, and {steps:.0} steps are too many"
                ))
                .with_help("shorten the paths with a later --t-cut, or use the default losses"));
            }
            network = self.descend(training, course, network);
        }
        let mut best = best.expect("the first round leaves a best network");
        if !training.monitor.should_stop() {
            confirm(training, course, &mut best, self.goal);
        }
        Ok(best)
    }

    /// The factor on the paths' steps. The control's bias is of first order in it.
    fn fineness(&self) -> f64 {
        if self.objective.needs_short_steps() {
            (crate::solve::neural::knob("FINE", 12.0) * self.goal.error.sqrt()).clamp(0.1, 0.5)
        } else {
            1.0
        }
    }

    fn descend(&mut self, training: &mut Training, course: &impl Course, mut network: Network) -> Network {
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
