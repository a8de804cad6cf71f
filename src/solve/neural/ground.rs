//! The ground state: the value function of the long-run problem.

use std::sync::Arc;

use super::iterate::Iterate;
use super::mixing::{ended_apart, have_escaped, still_spreading};
use super::network::{Blueprint, Clock, Design, Network, Row};
use super::paths::{Crowd, Measure, Pool, Role};
use super::refine::{Stage, Survey, Trained};
use super::training::{LONG_PATH, Size, Training, batch_size};
use crate::diagnostic::Error;
use crate::model::Problem;
use crate::numeric::Estimate;
use crate::symbolic::Node;

const MOST_DOUBLINGS: usize = 14;
/// In multiplications.
const COSTLY_PATH: f64 = 5e7;

/// Where the paths that train and measure a ground state begin, and how long they are.
pub struct Ground {
    /// Long enough to get from the start to where the process stays.
    pub duration: f64,
    /// The ends of the last paths. From them, paths sample the stationary process.
    pub settled: Vec<Vec<Row>>,
    /// Points to which the terminal cost leads, where the long-run control should hold too.
    pub destinations: Pool,
    /// How far the last paths from the start ended from the settled ones, against what chance allows.
    apart: f64,
    /// The steps that they took.
    steps: usize,
    /// A process that takes longer than this to settle gains nothing from a ground state.
    pub worthwhile: f64,
    /// Whether the last paths ran away, so that their control is not the ground state's, whatever its residual.
    pub escaped: bool,
}

/// The ground state's measure is that of a unit of time in the stationary process.
pub type GroundState = Trained<()>;

impl GroundState {
    /// The long-run cost rate.
    pub fn rate(&self) -> Estimate {
        self.survey.measure.correction + Estimate::new(self.network.design.offset[0], 0.0)
    }
}

/// A network that is `known` plus weights of zero.
pub fn blank(problem: &Problem, known: Node) -> Result<Network, Error> {
    let blueprint = Blueprint::new(problem, &[problem.running_cost], known);
    let design = Design::new(Clock::Still, blueprint.cost_term().into_iter().collect());
    Network::new(Arc::new(blueprint), None, design)
}

/// Values whose controls may keep the process from escaping, in the order in which to try them: none, a spring
/// to the start, and the same with the drift cancelled.
pub fn first_guess(problem: &Problem, attempt: usize, stiffness: f64) -> Option<Result<Network, Error>> {
    let mut problem = problem.clone();
    let is_free = |index: &usize| problem.angles.iter().flat_map(|angle| &angle.form).all(|entry| entry.0 != *index);
    let (free, graph): (Vec<usize>, _) = ((0..problem.dim()).filter(is_free).collect(), &mut problem.graph);
    let mut terms = Vec::new();
    for index in free {
        let (coordinate, start) = (graph.var(index), graph.number(problem.start.mean[index]));
        let apart = graph.sub(coordinate, start);
        terms.push((graph.number(0.5 * stiffness), graph.product([apart, apart])));
    }
    let spring = graph.dot(terms);
    let value = match (attempt, problem.energy) {
        (0, _) => Node::ZERO,
        (1, _) => spring,
        (2, Some(energy)) => graph.sub(spring, energy),
        _ => return None,
    };
    Some(blank(&problem, value))
}

impl Ground {
    pub fn new(duration: f64) -> Self {
        Ground {
            duration,
            settled: Vec::new(),
            destinations: Pool::default(),
            apart: f64::INFINITY,
            steps: 0,
            worthwhile: f64::INFINITY,
            escaped: false,
        }
    }

    /// Whether the last paths from the start ended like the settled ones.
    pub fn mixed(&self) -> bool {
        self.apart <= 1.0
    }

    /// Steps backward in time from the value `first`, ever further, until the control stops changing. If `first` keeps
    /// the process from escaping, so does every later control; a small residual alone does not single that one out.
    pub fn warm_up(
        &mut self,
        training: &mut Training,
        blank: &Network,
        first: &Network,
    ) -> Result<(Iterate, Pool), Error> {
        let (mut iterate, mut pool, mut step) = (Iterate::first(first), Pool::default(), self.duration / 2.0);
        let (mut calm, mut mixed) = (0, 0);
        for _ in 0..MOST_DOUBLINGS {
            let size = Size::new(
                2 * batch_size(iterate.network.design.size()),
                if self.steps < LONG_PATH / 2 { 6 } else { 4 },
            );
            pool = self.survey(training, &iterate.network, size, &pool).pool;
            if pool.count(Role::Measured) == 0
                || training.monitor.should_stop()
                || self.is_out_of_reach(&iterate.network)
            {
                break;
            }
            iterate = training.warm(&iterate, blank, &[Clock::Still], step, &mut pool)?;
            calm += usize::from(iterate.change < 0.02);
            mixed = if self.mixed() && iterate.change < 0.1 { mixed + 1 } else { 0 };
            if (iterate.change < 0.02 && self.mixed()) || calm > 3 || mixed > 1 {
                break;
            }
            let factor =
                if iterate.change > 0.05 && iterate.is_slight(training.dynamics.beta, 2.0 * step) { 4.0 } else { 2.0 };
            step *= factor;
            self.duration *= if self.mixed() && self.steps > LONG_PATH { 1.0 } else { factor };
        }
        // Doubling overshoots, and every later survey would pay for it.
        while self.mixed() && self.steps > LONG_PATH && !training.monitor.should_stop() {
            let (earlier, size) = (self.duration, Size { crowds: [6, 0, 0, 0], points: 0.0 });
            self.duration *= 0.6;
            self.survey(training, &iterate.network, size, &pool);
            self.duration = if self.mixed() { self.duration } else { earlier };
        }
        Ok((iterate, pool))
    }

    /// The time after which paths from the start have settled; infinite if they clearly had not.
    pub fn settling(&self) -> f64 {
        if self.apart > 2.0 { f64::INFINITY } else { self.duration }
    }

    /// Whether settling takes so long, and costs so much, that a problem with a short horizon does better without it.
    pub fn is_out_of_reach(&self, network: &Network) -> bool {
        !self.mixed() && self.duration > self.worthwhile && self.steps as f64 * network.work() > COSTLY_PATH
    }

    /// How long settled paths run to give fresh points.
    pub fn sampling(&self) -> f64 {
        self.duration * (0.5 * LONG_PATH as f64 / self.steps as f64).clamp(0.25, 1.0)
    }

    /// Finds the duration for a network that needs no training.
    pub fn settle(&mut self, training: &mut Training, network: &Network) -> Pool {
        let mut pool = Pool::default();
        for round in 0..MOST_DOUBLINGS {
            self.duration *= 2.0;
            pool = self.survey(training, network, Size::new(batch_size(0), 4), &pool).pool;
            if round > 1 && self.mixed() {
                break;
            }
        }
        pool
    }
}

impl Stage for Ground {
    const NAME: &'static str = "ground state";
    type Details = ();

    /// On too short paths the equation has a solution for every cost rate, so a small residual would prove nothing.
    fn revise(
        &mut self,
        _: &mut Training,
        network: &Network,
        survey: &mut Survey<()>,
    ) -> Result<Option<Network>, Error> {
        let needless = survey.error.estimate == 0.0 && self.duration > self.worthwhile;
        let unsettled = self.settling().is_infinite() && self.steps < 5 * LONG_PATH && !needless;
        self.duration *= if unsettled { 2.0 } else { 1.0 };
        Ok(unsettled.then(|| network.clone()))
    }

    fn survey(&mut self, training: &mut Training, network: &Network, size: Size, earlier: &Pool) -> Survey<()> {
        let (beta, measured) = (training.dynamics.beta, size.crowds[0]);
        let starting = (measured / 3).clamp(2, 8);
        let diverted = if self.destinations.count(Role::Measured) > 0 { starting / 2 } else { 0 };
        let mut crowds: Vec<Crowd> = (0..starting).map(|_| training.starting(Role::Measured)).collect();
        crowds.extend((0..diverted).map(|_| training.resuming(Role::Measured, &self.destinations, &[Role::Measured])));
        for index in starting + diverted..measured {
            crowds.push(match self.settled.len() {
                0 => training.starting(Role::Measured),
                count => Crowd::new(Role::Measured, self.settled[index % count].clone(), training.stream()),
            });
        }
        crowds.extend((0..size.crowds[1]).map(|_| training.resuming(Role::Wide, earlier, &[Role::Measured])));
        let fresh = training.dynamics.starts(&mut training.stream());
        for crowd in &mut crowds[measured..] {
            crowd
                .state
                .iter_mut()
                .zip(&fresh)
                .for_each(|(state, start)| state[..start.len() / 2].copy_from_slice(&start[..start.len() / 2]));
        }
        crowds.extend(training.explorers(size, earlier));
        let before: Vec<_> = crowds[starting + diverted..measured].iter().map(|crowd| crowd.state.clone()).collect();
        training.advance(&mut crowds, network, self.duration, Some(size));
        let (from_start, rest) = crowds[..measured].split_at(starting);
        let (from_destinations, settled) = rest.split_at(diverted);
        (self.apart, self.steps) = (ended_apart(network, [from_start, settled]), crowds[0].steps);
        if still_spreading(network, &before, settled) {
            self.apart = f64::INFINITY;
        }
        self.settled =
            settled.iter().filter(|crowd| !crowd.lost.contains(&true)).map(|crowd| crowd.state.clone()).collect();
        self.escaped = have_escaped(training.dynamics, from_start, self.duration);
        let measure = Measure::of(settled, beta);
        let others = [(from_start, 1.0), (from_destinations, 0.3)].into_iter().filter(|(crowds, _)| !crowds.is_empty());
        let errors = others.map(|(crowds, share)| Measure::of(crowds, beta).relative(beta).scaled(share));
        let error = errors.fold(measure.relative(beta), |worst, error| {
            if error.estimate + error.error > worst.estimate + worst.error { error } else { worst }
        });
        let measure = measure.scaled(1.0 / self.duration);
        let rate = measure.correction.estimate + network.design.offset[0];
        let imprecision = measure.correction.error / rate.abs().max(0.5 / (beta * beta));
        Survey {
            pool: if self.escaped { Pool::default() } else { Pool::new(&crowds, &mut training.stream()) },
            measure,
            error: if self.escaped { Estimate::new(f64::MAX, 0.0) } else { error },
            imprecision,
            steps: crowds[0].steps,
            details: (),
        }
    }
}
