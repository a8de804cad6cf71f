//! The ground state: the value function of the long-run problem.

use std::sync::Arc;

use super::growth::Iterate;
use super::network::{Blueprint, Clock, Design, Network, Row};
use super::paths::{Crowd, Measure, Pool, Role};
use super::refine::{Stage, Survey, Trained};
use super::training::{Size, Training, batch_size, feature_values};
use crate::diagnostic::Error;
use crate::model::Problem;
use crate::numeric::Estimate;
use crate::symbolic::Node;

const MOST_DOUBLINGS: usize = 14;

/// Where the paths that train and measure a ground state begin, and how long they are.
pub struct Ground {
    /// Long enough to get from the start to where the process stays.
    pub duration: f64,
    /// The ends of the last paths. From them, paths sample the stationary process.
    pub settled: Vec<Vec<Row>>,
    /// Points to which the terminal cost leads, where the long-run control should hold too.
    pub destinations: Pool,
    /// Whether the last paths from the start ended like the settled ones.
    pub mixed: bool,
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
    let design = Design::new(Clock::Still, blueprint.useful_terms());
    Network::new(Arc::new(blueprint), None, design)
}

impl Ground {
    pub fn new(duration: f64) -> Self {
        Ground { duration, settled: Vec::new(), destinations: Pool::default(), mixed: false }
    }

    /// Steps backward in time from a value of zero, ever further, until the control stops changing. This reaches
    /// the control that keeps the process from escaping; a small residual alone does not single it out.
    pub fn warm_up(&mut self, training: &mut Training, blank: &Network) -> Result<(Iterate, Pool), Error> {
        let (mut iterate, mut pool, mut calm, mut mixed) = (Iterate::first(blank), Pool::default(), 0, 0);
        for _ in 0..MOST_DOUBLINGS {
            let size = Size::new(2 * batch_size(iterate.network.design.size()), 4);
            pool = self.survey(training, &iterate.network, size, &pool).pool;
            if pool.count(Role::Measured) == 0 || training.monitor.should_stop() {
                break;
            }
            iterate = training.warm(&iterate, &blank.design, &[Clock::Still], 2.0 / self.duration, &mut pool)?;
            (calm, mixed) = (calm + usize::from(iterate.change < 0.02), if self.mixed { mixed + 1 } else { 0 });
            if super::knob("DEBUG", 0.0) > 0.0 {
                eprintln!("        H={} mixed {}", self.duration, self.mixed);
            }
            if (iterate.change < 0.02 && self.mixed) || calm > 3 || mixed > 3 {
                self.duration /= if mixed > 2 { 2.0 } else { 1.0 };
                break;
            }
            self.duration *= 2.0;
        }
        Ok((iterate, pool))
    }

    /// Finds the duration for a network that needs no training.
    pub fn settle(&mut self, training: &mut Training, network: &Network) -> Pool {
        let mut pool = Pool::default();
        for round in 0..MOST_DOUBLINGS {
            self.duration *= 2.0;
            pool = self.survey(training, network, Size::new(batch_size(0), 4), &pool).pool;
            if round > 1 && self.mixed {
                break;
            }
        }
        pool
    }
}

/// Whether two groups of paths ended with about the same mean and spread in every feature.
fn ended_alike(network: &Network, groups: [&[Crowd]; 2]) -> bool {
    let features = network.blueprint.structure.relevant();
    let [a, b] = groups.map(|crowds| feature_values(network, &features, crowds.iter().map(|crowd| &crowd.state)));
    let allowed = 2.4 + 0.4 * (features.len() as f64).ln();
    let alike = |[a, b]: [Estimate; 2]| (a.estimate - b.estimate).abs() <= allowed * a.error.hypot(b.error);
    (0..features.len()).all(|feature| {
        let values = [a.coordinate(feature), b.coordinate(feature)];
        let means = values.map(Estimate::mean_of);
        let spread = |values: &[f64]| {
            Estimate::mean_of(&values.iter().map(|x| (x - means[1].estimate).abs()).collect::<Vec<_>>())
        };
        alike(means) && alike(values.map(spread))
    })
}

impl Stage for Ground {
    const NAME: &'static str = "ground state";
    type Details = ();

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
        training.advance(&mut crowds, network, self.duration, Some(size));
        let (from_start, rest) = crowds[..measured].split_at(starting);
        let (from_destinations, settled) = rest.split_at(diverted);
        self.mixed = ended_alike(network, [from_start, settled]);
        self.settled =
            settled.iter().filter(|crowd| !crowd.lost.contains(&true)).map(|crowd| crowd.state.clone()).collect();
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
            pool: Pool::new(&crowds, &mut training.stream()),
            measure,
            error,
            imprecision,
            steps: crowds[0].steps,
            details: (),
        }
    }
}
