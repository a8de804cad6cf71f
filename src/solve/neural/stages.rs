//! Runs the two stages of a solve: each is warmed up or resumed, and then refined.

use super::ground::{self, Ground, GroundState};
use super::horizon::{self, Details, Horizon};
use super::iterate::Iterate;
use super::network::Network;
use super::paper;
use super::paths::Pool;
use super::refine::{Goal, Stage, Trained, confirm, refine};
use super::resume::Resume;
use super::training::{MOST_WEIGHTS, Size, Training, batch_size};
use crate::diagnostic::Error;
use crate::model::Problem;
use crate::solve::{Correction, Options};
use crate::symbolic::Node;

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
        let mut revived =
            saved.map(|saved| saved.revive(&blank, 0.0)).transpose()?.flatten().zip(saved.map(|saved| saved.level));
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
        let saved = self.resume.correction.as_ref();
        let (network, level, pool) =
            match saved.map(|saved| saved.revive(&blank, stage.longest())).transpose()?.flatten() {
                Some(network) => (network, saved.map_or(0, |saved| saved.level), Pool::default()),
                None => {
                    let (iterate, pool) = stage.warm_up(training, &blank)?;
                    (iterate.network, iterate.level, pool)
                }
            };
        refine(training, &mut stage, network, level, pool, goal)
    }
}
