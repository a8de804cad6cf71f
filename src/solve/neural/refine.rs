//! The loop that both stages run: measure, grow if progress has slowed, and take some steps.

use super::fit::{Marquardt, Sample};
use super::network::{LANES, Network};
use super::paths::{Measure, Pool, Role};
use super::training::{LONG_PATH, Size, Training, batch_size};
use crate::diagnostic::Error;
use crate::numeric::Estimate;

const FEWEST_STEPS: usize = 5;
const FEWEST_POOLED: usize = 12_000;
const MOST_ROUNDS: usize = 60;
/// The multiplications that a final measurement may spend on precision beyond the least.
const MEASURING_WORK: f64 = 3e10;

/// What paths under a network showed.
#[derive(Clone)]
pub struct Survey<Details> {
    pub pool: Pool,
    pub measure: Measure,
    /// The control's mean squared error over its mean square.
    pub error: Estimate,
    /// The standard error of the stage's main number, the cost or the eigenvalue, over its size.
    pub imprecision: f64,
    /// The steps that a measured crowd took.
    pub steps: usize,
    pub details: Details,
}

impl<Details> Survey<Details> {
    fn with_pool_of(self, other: &mut Self) -> Self {
        Survey { pool: std::mem::take(&mut other.pool), ..self }
    }

    /// The error, with its own standard error on top.
    pub fn bound(&self) -> f64 {
        self.error.estimate + self.error.error
    }
}

pub trait Stage {
    const NAME: &'static str;
    type Details: Clone;

    /// `earlier` is the last survey's pool.
    fn survey(
        &mut self,
        training: &mut Training,
        network: &Network,
        size: Size,
        earlier: &Pool,
    ) -> Survey<Self::Details>;

    /// Another network to go on with, if the survey shows that more steps cannot help this one.
    fn revise(
        &mut self,
        _: &mut Training,
        _: &Network,
        _: &mut Survey<Self::Details>,
    ) -> Result<Option<Network>, Error> {
        Ok(None)
    }
}

#[derive(Clone, Copy)]
pub struct Goal {
    pub error: f64,
    /// An error that will do once the model has become large.
    pub acceptable: f64,
    /// The wanted [`Survey::imprecision`].
    pub precision: f64,
    pub most_weights: usize,
}

#[derive(Clone)]
pub struct Trained<Details> {
    pub network: Network,
    pub level: usize,
    pub survey: Survey<Details>,
}

/// The share of the goal that the error's upper estimate must come under.
pub const SAFETY: f64 = 0.7;

impl Goal {
    pub fn is_met<Details>(&self, trained: &Trained<Details>) -> bool {
        let large = trained.network.design.size() > 1000;
        trained.survey.bound() <= SAFETY * if large { self.acceptable } else { self.error }
    }
}

/// Measures with as many paths as the goal's precision needs and the work allows.
pub fn confirm<S: Stage>(training: &mut Training, stage: &mut S, trained: &mut Trained<S::Details>, goal: Goal) {
    let Trained { network, survey, .. } = trained;
    let needed = (survey.measure.paths / LANES) as f64 * (survey.imprecision / goal.precision).powi(2).min(1e9);
    let affordable = MEASURING_WORK / (network.work() * (survey.steps * LANES) as f64);
    let crowds = needed.max(0.1 * affordable).min(affordable).clamp(8.0, needed.clamp(24.0, 256.0));
    training.fineness = (4.0 * crowds / affordable).clamp(0.4, 1.0);
    *survey =
        stage.survey(training, network, Size::new(batch_size(0), crowds as usize), &survey.pool).with_pool_of(survey);
    training.fineness = 1.0;
}

/// Decides from the rounds so far whether to go on as before, to grow, or to give up.
#[derive(Default)]
struct Pace {
    /// The factor by which the loss fell in the last round, unless the model has changed since.
    fall: Option<f64>,
    /// The best error before each growth.
    marks: Vec<f64>,
}

impl Pace {
    /// Whether three more rounds like the last would not cover the `distance` to the goal.
    fn is_slow(&self, distance: f64) -> bool {
        self.fall.is_some_and(|fall| fall < 3.0 && fall.powi(3) < distance.max(1.5))
    }

    /// Notes the best error before a growth, and says whether the last three gained too little.
    fn has_stalled(&mut self, error: f64) -> bool {
        self.marks.push(error);
        matches!(self.marks[..], [.., old, _, _, new] if new > 0.6 * old)
    }
}

/// Trains until the goal is met, nothing more is gained, or the monitor says stop. Returns the best network.
pub fn refine<S: Stage>(
    training: &mut Training,
    stage: &mut S,
    mut network: Network,
    mut level: usize,
    mut pool: Pool,
    goal: Goal,
) -> Result<Trained<S::Details>, Error> {
    let (mut marquardt, mut pace, mut best) = (Marquardt::default(), Pace::default(), None::<Trained<S::Details>>);
    let mut path_steps = 0;
    for round in 0.. {
        let points = (3 * batch_size(network.design.size())).max(FEWEST_POOLED);
        let survey =
            stage.survey(training, &network, Size::new(points, if path_steps > LONG_PATH { 4 } else { 6 }), &pool);
        let mut now = Trained { network, level, survey };
        if goal.is_met(&now) && !training.monitor.should_stop() {
            confirm(training, stage, &mut now, goal);
        }
        training.report(S::NAME, Some(now.survey.error.estimate));
        let revised = stage.revise(training, &now.network, &mut now.survey)?;
        if revised.is_none() && goal.is_met(&now) {
            return Ok(now);
        }
        let (bound, earlier) = (now.survey.bound(), best.take());
        let leading = best.insert(earlier.filter(|best| best.survey.bound() <= bound).unwrap_or_else(|| now.clone()));
        (network, pool, path_steps) = (now.network, now.survey.pool, now.survey.steps);
        if training.monitor.should_stop() || round == MOST_ROUNDS || pool.count(Role::Measured) == 0 {
            break;
        }
        if let Some(revised) = revised {
            // What was measured before the revision is not to be trusted.
            (network, pace) = (revised, Pace::default());
            leading.survey.error.error += leading.survey.error.estimate.max(goal.acceptable);
        } else if pace.is_slow(bound / (SAFETY * goal.error)) {
            if pace.has_stalled(leading.survey.bound()) {
                break;
            }
            let (larger, next) = training.enlarged(&network, level, &mut pool)?;
            if larger.design.size() > network.design.size() && larger.design.size() <= goal.most_weights {
                (network, level) = (larger, next);
                marquardt.loosen();
            } else if pace.fall.is_some_and(|fall| fall < 1.3) {
                break;
            }
        }
        let (steps, fall) = (steps_per_round(&network, path_steps), pace.fall.insert(1.0));
        (network, *fall) = descend(training, &mut marquardt, network, &mut pool, steps);
    }
    let mut best = best.expect("every round leaves a best network");
    if !training.monitor.should_stop() {
        confirm(training, stage, &mut best, goal);
    }
    Ok(best)
}

/// Where paths cost more than steps, each survey serves more of them.
fn steps_per_round(network: &Network, path_steps: usize) -> usize {
    let (weights, surveying) = (network.design.size(), network.work() * (10 * LANES * path_steps) as f64);
    let stepping = batch_size(weights) as f64 * ((weights * weights / 8) as f64 + 12.0 * network.work());
    ((surveying / stepping) as usize).clamp(FEWEST_STEPS, 4 * FEWEST_STEPS)
}

/// One round of steps. Returns the factor by which the loss fell, at the pace of the later ones.
fn descend(
    training: &Training,
    marquardt: &mut Marquardt,
    mut network: Network,
    pool: &mut Pool,
    steps: usize,
) -> (Network, f64) {
    let count = batch_size(network.design.size());
    let (mut train, mut ratios) = (Sample::new(training.dynamics, &network, None, pool.draw(count)), Vec::new());
    while ratios.len() < steps && !training.monitor.should_stop() {
        let judge = Sample::new(training.dynamics, &network, None, pool.draw(count));
        let ratio;
        (network, ratio) = marquardt.step(&network, &train, &judge);
        ratios.push(ratio);
        // With no units to move, the steps are Newton's, and one that gains little is the last that gains at all.
        if network.design.families.is_empty() && ratio > 0.7 {
            return (network, 1.0);
        }
        train = judge;
    }
    let later = &ratios[ratios.len() / 3..];
    (network, later.iter().product::<f64>().powf(-(ratios.len() as f64) / later.len().max(1) as f64))
}
