//! Runs the two stages of a solve: each is warmed up or resumed, and then refined.

use rand::Rng;

use super::ground::{self, Ground, GroundState};
use super::horizon::{self, Details, Horizon};
use super::iterate::Iterate;
use super::network::{Clock, Network};
use super::paper;
use super::paths::{Basins, Dynamics, Pool};
use super::refine::{Goal, Stage, Trained, confirm, refine};
use super::resume::{Resume, resumed};
use super::training::{MOST_WEIGHTS, Size, Training, batch_size};
use crate::diagnostic::Error;
use crate::model::Problem;
use crate::solve::{Correction, Options};
use crate::symbolic::Node;

/// Barriers that paths cross at this factor on the noise are no obstacle to training.
const EASY_NOISE: f64 = 2.5;
/// The largest factor on β between two solves, of which the second starts from the first.
const COOLING: f64 = 1.5;
/// Enough to tell which of two routes is cheaper.
const ROUGH: Goal = Goal { error: 0.01, acceptable: 0.1, precision: 1.0, most_weights: MOST_WEIGHTS / 4 };

pub struct Stages<'a> {
    pub problem: &'a Problem,
    pub options: &'a Options,
    pub resume: Resume,
}

pub type Corrected = Trained<Details>;

impl Stages<'_> {
    fn first_window(&self, training: &Training, horizon: f64) -> f64 {
        let window = horizon - self.options.t_cut.unwrap_or(0.0);
        window.min(4.0 * training.dynamics.time_scale(true))
    }

    fn horizon<'a>(&self, horizon: f64, ground: Option<(&'a GroundState, f64)>) -> Horizon<'a> {
        Horizon {
            horizon,
            ground,
            window: self.options.t_cut.map(|cut| horizon - cut),
            tol: self.options.tol,
            approach: None,
        }
    }

    /// Learns the ground state, or only measures it if it is `known`. `leads` says that a correction will follow;
    /// it then gives up if the process is far from settled at the horizon and following it further is costly.
    /// It also gives up if the process escapes under every control tried.
    pub fn ground(
        &self,
        training: &mut Training,
        known: Option<Node>,
        leads: bool,
    ) -> Result<Option<(Ground, GroundState)>, Error> {
        let tol = self.options.tol;
        // A ground state that resists must leave time for the correction.
        let most_weights = if leads { MOST_WEIGHTS / 2 } else { MOST_WEIGHTS };
        let goal = Goal { error: tol / 10.0, acceptable: tol / 3.0, precision: tol / 4.0, most_weights };
        let blank = ground::blank(self.problem, known.unwrap_or(Node::ZERO))?;
        let time_scale = training.dynamics.time_scale(false);
        if known.is_none() && paper::trains_ground(self.options) {
            return paper::ground(self, training, Ground::new(4.0 * time_scale), &blank, goal).map(Some);
        }
        let saved = self.resume.ground.as_ref().filter(|_| known.is_none() && self.resume.settling > 0.0);
        let mut revived = resumed(saved, &blank, 0.0)?;
        let optional = self.problem.horizon.filter(|_| leads && self.options.t_cut.is_none());
        for attempt in 0.. {
            let mut stage = Ground::new(4.0 * time_scale);
            stage.worthwhile = optional.map_or(f64::INFINITY, |horizon| 1.5 * horizon);
            let (network, level, pool) = match revived.take() {
                Some((network, level)) => {
                    stage.duration = self.resume.settling;
                    let pool = stage.survey(training, &network, Size::new(batch_size(0), 4), &Pool::default()).pool;
                    (network, level, pool)
                }
                None if known.is_some() && attempt == 0 => (blank.clone(), 0, stage.settle(training, &blank)),
                None => {
                    let Some(first) = ground::first_guess(self.problem, attempt, 1.0 / time_scale) else { break };
                    let (iterate, pool) = stage.warm_up(training, &blank, &first?)?;
                    if stage.escaped {
                        continue;
                    } else if stage.is_out_of_reach(&iterate.network) {
                        break;
                    } else if leads {
                        stage.destinations = self.destinations(training, &mut stage, &iterate, &pool)?;
                    }
                    (iterate.network, iterate.level, pool)
                }
            };
            let trained = refine(training, &mut stage, network, level, pool, goal)?;
            if !stage.escaped {
                return Ok(Some((stage, trained)));
            }
        }
        Ok(None)
    }

    /// Points to which the terminal cost leads, from a rough correction on the ground state so far.
    fn destinations(
        &self,
        training: &mut Training,
        stage: &mut Ground,
        iterate: &Iterate,
        pool: &Pool,
    ) -> Result<Pool, Error> {
        let varies = |cost: Node| self.problem.graph.value(cost).is_none();
        let both_vary = varies(self.problem.running_cost) && varies(self.problem.terminal_cost);
        let Some(horizon) = self.problem.horizon.filter(|_| both_vary) else { return Ok(Pool::default()) };
        let survey = stage.survey(training, &iterate.network, Size::new(batch_size(0), 4), pool);
        let rough = Trained { network: iterate.network.clone(), level: iterate.level, survey };
        let blank = horizon::blank(self.problem, Some(&rough.network), self.first_window(training, horizon))?;
        let mut correction = Horizon { tol: 1e-2, ..self.horizon(horizon, Some((&rough, stage.duration))) };
        Ok(correction.warm_up(training, &blank)?.1)
    }

    /// Learns the value over the last stretch of time, or over the whole horizon if there is no `ground`.
    pub fn correction(
        &self,
        training: &mut Training,
        horizon: f64,
        ground: Option<(&GroundState, f64)>,
    ) -> Result<Corrected, Error> {
        let tol = self.options.tol;
        let goal = Goal { error: tol, acceptable: tol, precision: tol / 6.0, most_weights: MOST_WEIGHTS };
        let (mut stage, window) = (self.horizon(horizon, ground), self.first_window(training, horizon));
        let base: Option<&Network> = ground.map(|(ground, _)| &ground.network);
        let uncorrected = self.options.correction == Some(Correction::None) || window <= 0.0;
        let blank = horizon::blank(self.problem, base, if uncorrected { horizon } else { window })?;
        if uncorrected {
            stage.window = Some(0.0);
            let survey = stage.survey(training, &blank, Size::new(batch_size(0), 4), &Pool::default());
            let mut trained = Trained { network: blank, level: 0, survey };
            confirm(training, &mut stage, &mut trained, goal);
            return Ok(trained);
        }
        if paper::trains_correction(self.options) {
            return paper::correction(self, training, stage, &blank, goal);
        }
        if let Some((network, level)) = resumed(self.resume.correction.as_ref(), &blank, stage.longest())? {
            return refine(training, &mut stage, network, level, Pool::default(), goal);
        }
        let (Iterate { network, level, .. }, pool) = stage.warm_up(training, &blank)?;
        let whole = matches!(network.design.clock, Clock::Window { length, .. } if length >= horizon);
        if !whole || training.basins.noise <= EASY_NOISE {
            return refine(training, &mut stage, network, level, pool, goal);
        }
        let direct = refine(training, &mut stage, network, level, pool, ROUGH)?;
        let hot = self.tempered(training, horizon, &blank)?;
        let cooled = refine(training, &mut stage, hot.network, hot.level, hot.survey.pool, ROUGH)?;
        // The estimate of the least cost errs upward, so a lower one shows a better route even if its control is poor.
        let [known, rival] = [&direct, &cooled].map(|rough| rough.survey.details.cost);
        let margin = 2.0 * known.error + 0.1 / self.problem.beta;
        let better = if rival.estimate + margin < known.estimate { cooled } else { direct };
        refine(training, &mut stage, better.network, better.level, better.survey.pool, goal)
    }

    /// A rough correction at so much noise that paths cross the barriers, cooled step by step. Training can tell when
    /// doing less is better, since some paths drop the control, but not when a crossing that no path makes would be.
    fn tempered(&self, training: &mut Training, horizon: f64, blank: &Network) -> Result<Corrected, Error> {
        let ratio = (training.basins.noise / EASY_NOISE).powi(2) * COOLING;
        let rungs = ratio.log(COOLING).ceil() as i32;
        let (mut stage, monitor, mut last) =
            (self.horizon(horizon, None), training.monitor.part(0.4), None::<Corrected>);
        for rung in (1..=rungs).rev() {
            let heat = ratio.powf(f64::from(rung) / f64::from(rungs));
            let dynamics = Dynamics::new(&Problem { beta: self.problem.beta / heat, ..self.problem.clone() })?;
            let mut hot = Training::new(&dynamics, training.stream().r#gen(), &monitor);
            hot.basins = Basins { states: training.basins.states.clone(), noise: training.basins.noise / heat.sqrt() };
            let (network, level, pool) = match last {
                Some(last) => (last.network, last.level, last.survey.pool),
                None => stage.warm_up(&mut hot, blank).map(|(iterate, pool)| (iterate.network, iterate.level, pool))?,
            };
            last = Some(refine(&mut hot, &mut stage, network, level, pool, ROUGH)?);
        }
        Ok(last.expect("there is at least one rung"))
    }
}
