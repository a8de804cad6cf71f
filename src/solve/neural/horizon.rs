//! The correction: the value function over the last stretch of time, in which it is not yet the long-run one.

use std::sync::Arc;

use super::fit::Anchor;
use super::ground::GroundState;
use super::iterate::Iterate;
use super::network::{Blueprint, Clock, Design, LANES, Network, Points, Row, Term, ZERO, row};
use super::paths::{BINS, Crowd, Measure, Pool, Role};
use super::refine::{SAFETY, Stage, Survey};
use super::structure::is_smooth;
use super::training::{Size, Training, batch_size};
use crate::diagnostic::Error;
use crate::model::Problem;
use crate::numeric::Estimate;
use crate::symbolic::Node;

pub struct Horizon<'a> {
    pub horizon: f64,
    /// The ground state, and the time after which paths under it have settled.
    pub ground: Option<(&'a GroundState, f64)>,
    /// The window's length, unless it is left to the measured error.
    pub window: Option<f64>,
    pub tol: f64,
    /// While warming up, the crowds that last ran up to the window, and for how long. They serve again for a like time.
    pub approach: Option<(f64, Vec<Crowd>)>,
}

#[derive(Clone, Default)]
pub struct Details {
    /// The length of the window.
    pub window: f64,
    /// The least cost from the start.
    pub cost: Estimate,
    /// The mean of the correction's value minus the ground state's, where the window opens.
    pub offset: f64,
    /// The excess cost that comes of the jump between the two.
    jump: f64,
    /// Whether that jump differs between regions that the paths hardly ever connect.
    slow_mode: bool,
    pub error_over_time: Vec<(f64, f64)>,
}

/// The terminal cost, with weights of zero. A cost with a kink is fitted instead, as its Laplacian hides a delta.
pub fn blank(problem: &Problem, ground: Option<&Network>, length: f64) -> Result<Network, Error> {
    let (running, terminal) = (problem.running_cost, problem.terminal_cost);
    let pinned = is_smooth(&problem.graph, terminal);
    let blueprint = Blueprint::new(problem, &[running, terminal], if pinned { terminal } else { Node::ZERO });
    let base = ground.filter(|ground| !ground.design.families.is_empty() || ground.blueprint.fixed != Node::ZERO);
    let terms = [(Term::TerminalCost, pinned && problem.graph.value(terminal).is_none()), (Term::Base, base.is_some())];
    let terms =
        terms.into_iter().filter(|(_, useful)| *useful).map(|(term, _)| term).chain(blueprint.cost_term()).collect();
    let design = Design::new(Clock::Window { length, layer: length / 3.0, degree: 1, pinned }, terms);
    Network::new(Arc::new(blueprint), base.cloned().map(Arc::new), design)
}

fn value(network: &Network, state: &[Row], left: f64) -> Row {
    *network.at(&Points { state: state.to_vec(), left: [left; LANES] }).value()
}

impl Horizon<'_> {
    pub fn longest(&self) -> f64 {
        self.window.filter(|_| self.ground.is_some()).unwrap_or(self.horizon)
    }

    /// The next length of the window, if it is too short.
    pub fn longer(&self, survey: &Survey<Details>, beta: f64) -> Option<f64> {
        let Details { window, jump, slow_mode, .. } = survey.details;
        let allowed = 0.1 * self.tol * survey.measure.effort_scale(beta);
        let forced = self.ground.is_none() || self.window.is_some() || slow_mode;
        // A poor fit also leaves a jump, which more time would not mend.
        let matters = jump > allowed && jump > 0.35 * survey.measure.excess.estimate;
        let good_enough = self.approach.is_none() && survey.bound() <= SAFETY * self.tol;
        let wanted = forced || (matters && !good_enough);
        let longer = window * if forced || jump > 30.0 * allowed { 2.0 } else { 1.4 };
        (wanted && window < self.longest())
            .then(|| if 1.25 * longer > self.longest() { self.longest() } else { longer })
    }

    /// Lengthens the window step by step from the horizon, so that each control starts from a sound one.
    pub fn warm_up(&mut self, training: &mut Training, blank: &Network) -> Result<(Iterate, Pool), Error> {
        let Clock::Window { mut length, pinned, .. } = blank.design.clock else {
            unreachable!("a correction is timed")
        };
        let mut iterate = Iterate::first(blank);
        self.approach = Some((f64::INFINITY, Vec::new()));
        let mut pool = self.ground.map(|(ground, _)| ground.survey.pool.clone()).unwrap_or_default();
        while !training.monitor.should_stop() {
            let size = Size::new(2 * batch_size(iterate.network.design.size()), 3);
            pool = self.paths(training, &iterate.network, length, size, &pool).pool;
            let Clock::Window { layer, degree, .. } = iterate.network.design.clock else {
                unreachable!("a correction is timed")
            };
            if pool.count(Role::Measured) == 0 {
                break;
            }
            // The layer may grow with the window, if nothing happens faster.
            let degree = (2.0 + 1.2 * (length / layer).ln_1p()).round().max(degree as f64) as usize;
            let clocks = [layer, 2.0 * layer].map(|layer| Clock::Window { length, layer, degree, pinned });
            iterate = training.warm(&iterate, blank, &clocks, f64::INFINITY, &mut pool)?;
            let survey =
                self.paths(training, &iterate.network, length, Size { crowds: [2, 0, 0, 0], points: 0.0 }, &pool);
            let Some(longer) = self.longer(&survey, training.dynamics.beta) else { break };
            let hurried = (4.0 * length).min(self.longest());
            length = if longer >= 2.0 * length && iterate.is_slight(training.dynamics.beta, length) {
                hurried
            } else {
                longer
            };
        }
        self.approach = None;
        Ok((iterate, pool))
    }

    /// Paths from the start under the ground state, and then under `network` for a time `window`.
    pub fn paths(
        &mut self,
        training: &mut Training,
        network: &Network,
        window: f64,
        size: Size,
        earlier: &Pool,
    ) -> Survey<Details> {
        let (dynamics, measured, head) = (training.dynamics, size.crowds[0], self.horizon - window);
        let roles = [vec![Role::Measured; measured], vec![Role::Wide; size.crowds[1]]].concat();
        let mut crowds: Vec<Crowd> = roles.into_iter().map(|role| training.starting(role)).collect();
        let mut details = Details { window, ..Details::default() };
        let (mut spans, mut skipped) = (Vec::new(), Measure::default());
        let ground = self.ground.filter(|_| head > 0.0);
        if let Some((ground, settling)) = ground {
            // Once the paths have settled, each further unit of time adds the same, so it need not be simulated.
            let simulated = head.min(settling);
            let mut scouts = training.resuming(Role::Measured, &ground.survey.pool, &[Role::Hot, Role::Scorching]);
            training.basins.seed(&mut scouts.state, LANES / 2);
            crowds.push(scouts);
            match &self.approach {
                Some((time, earlier)) if (time - simulated).abs() < 0.2 * simulated => {
                    let scout = crowds.len() - 1;
                    for (index, crowd) in crowds.iter_mut().enumerate() {
                        let (last, rest) = earlier.split_last().expect("a scout goes with every approach");
                        let alike: Vec<&Crowd> = rest.iter().filter(|other| other.role == crowd.role).collect();
                        *crowd =
                            if index == scout { last } else { alike[index % alike.len()] }.reseeded(training.stream());
                    }
                }
                _ => {
                    training.advance(&mut crowds, &ground.network, simulated, None);
                    self.approach.iter_mut().for_each(|approach| *approach = (simulated, crowds.clone()));
                }
            }
            let jump = |crowd: &Crowd| {
                let (after, before) = (value(network, &crowd.state, window), value(&ground.network, &crowd.state, 0.0));
                row(|lane| after[lane] - before[lane])
            };
            let jumps: Vec<Row> = crowds.iter().map(jump).collect();
            let at_cut = Measure::of_quantity(&crowds[..measured], dynamics.beta, |crowd, lane| jumps[crowd][lane]);
            (details.offset, details.jump) = (at_cut.correction.estimate, at_cut.excess.estimate);
            let far_off = jumps[crowds.len() - 1].iter().filter(|&&jump| dynamics.beta * (details.offset - jump) > 1.0);
            details.slow_mode = far_off.count() > 2;
            crowds.pop();
            crowds.iter_mut().zip(&jumps).for_each(|(crowd, jump)| crowd.jump(jump));
            skipped = ground.survey.measure.scaled(head - simulated);
            details.cost = Estimate::new(ground.network.design.offset[0] * head, 0.0);
            spans.push((0.0, simulated));
        }
        crowds.extend(training.explorers(size, earlier));
        if window > 0.0 {
            training.advance(&mut crowds, network, window, (size.points > 0.0).then_some(size));
            spans.push((head, window));
        }
        for crowd in &mut crowds[..measured] {
            let (cost, last) = (dynamics.terminal_cost(&crowd.state), value(network, &crowd.state, 0.0));
            crowd.jump(&row(|lane| cost[lane] - last[lane]));
        }
        let simulated = Measure::of(&crowds[..measured], dynamics.beta);
        let measure = simulated.then(skipped);
        let first = ground.map_or(network, |(ground, _)| &ground.network);
        details.cost =
            details.cost + measure.correction + starting_value(training, first, window, size.crowds[0], measure);
        details.error_over_time = error_over_time(&crowds[..measured], &spans, simulated.excess.estimate);
        let imprecision = details.cost.error / details.cost.estimate.abs().max(1.0);
        let (pool, error) = (Pool::new(&crowds, &mut training.stream()), measure.relative(dynamics.beta));
        Survey { pool, measure, error, imprecision, steps: crowds[0].steps, details }
    }
}

/// The mean value at the start. For a random start the least cost is known only to within the excess.
fn starting_value(training: &mut Training, network: &Network, left: f64, crowds: usize, measure: Measure) -> Estimate {
    use rayon::prelude::*;
    let dynamics = training.dynamics;
    if !dynamics.start.is_random() {
        return Estimate::new(value(network, &dynamics.starts(&mut training.stream()), left)[0], 0.0);
    }
    let streams: Vec<_> = (0..crowds * crowds.min(64)).map(|_| training.stream()).collect();
    let mirrored_pair = |mut random| {
        let state = dynamics.starts(&mut random);
        let mirror: Vec<Row> =
            state.iter().zip(&dynamics.start.mean).map(|(x, mean)| row(|lane| 2.0 * mean - x[lane])).collect();
        let (a, b) = (value(network, &state, left), value(network, &mirror, left));
        row(|lane| 0.5 * (a[lane] + b[lane]))
    };
    let values: Vec<Row> = streams.into_par_iter().map(mirrored_pair).collect();
    Estimate::mean_of(values.as_flattened()).widened(measure.excess.estimate)
}

/// Shares the excess cost out among the bins of `spans` by the variance that each adds to the integral.
fn error_over_time(crowds: &[Crowd], spans: &[(f64, f64)], excess: f64) -> Vec<(f64, f64)> {
    let variance = |bin: usize| {
        let values: Vec<f64> = crowds.iter().flat_map(|crowd| crowd.bins.get(bin).copied().unwrap_or(ZERO)).collect();
        Estimate::mean_of(&values).error.powi(2)
    };
    let variances: Vec<f64> = (0..spans.len() * BINS).map(variance).collect();
    let total = variances.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    let point = |(bin, variance): (usize, &f64)| {
        let (from, width) = (spans[bin / BINS].0, spans[bin / BINS].1 / BINS as f64);
        (from + ((bin % BINS) as f64 + 0.5) * width, 2.0 * excess * variance / total / width)
    };
    variances.iter().enumerate().map(point).filter(|point| point.1.is_finite()).collect()
}

impl Stage for Horizon<'_> {
    const NAME: &'static str = "correction";
    type Details = Details;

    fn survey(&mut self, training: &mut Training, network: &Network, size: Size, earlier: &Pool) -> Survey<Details> {
        let Clock::Window { length, .. } = network.design.clock else { unreachable!("a correction is timed") };
        let window = if self.ground.is_some() { length.min(self.longest()) } else { self.horizon };
        self.paths(training, network, window, size, earlier)
    }

    fn revise(
        &mut self,
        training: &mut Training,
        network: &Network,
        survey: &mut Survey<Details>,
    ) -> Result<Option<Network>, Error> {
        let longer = self.longer(survey, training.dynamics.beta).filter(|_| !training.monitor.should_stop());
        let Some(length) = longer else { return Ok(None) };
        let size = Size::new(3 * batch_size(network.design.size()), 3);
        survey.pool = self.paths(training, network, length, size, &survey.pool).pool;
        let (stretched, anchor) =
            (network.with_clock(network.design.clock.stretched(length)), Anchor { network, inertia: 0.0 });
        let fitted = Iterate::fitted(training.dynamics, &stretched, 0, anchor, &survey.pool).network;
        Ok(Some(fitted))
    }
}
