//! What the stages of one solve share.

use rayon::prelude::*;

use super::network::{LANES, Network, Row};
use super::paths::{Basins, Crowd, Dynamics, Leg, Pool, Role};

use crate::kernel::Kernel;
use crate::numeric::Batch;
use crate::numeric::random::{Stream, stream};
use crate::solve::{Monitor, Progress};

/// A step's memory grows with the square of this, and its time with the cube.
pub const MOST_WEIGHTS: usize = 4000;
/// Paths of more steps than this take a good share of the time.
pub const LONG_PATH: usize = 500;
/// Points a step for each weight. With fewer, a step fits the noise of its batch.
const POINTS_PER_WEIGHT: usize = 6;
const FEWEST_POINTS: usize = 3072;
/// More points of one path would be near copies of each other.
const POINTS_PER_PATH: usize = 40;

pub struct Training<'a> {
    pub dynamics: &'a Dynamics,
    pub monitor: Monitor,
    pub history: Vec<Progress>,
    /// A factor on the paths' steps.
    pub fineness: f64,
    pub basins: Basins,
    seed: u64,
    streams: u64,
}

/// How many crowds of each role to send out, and how many points to keep of each path.
#[derive(Clone, Copy)]
pub struct Size {
    pub crowds: [usize; Role::ALL.len()],
    pub points: f64,
}

impl Size {
    /// At least `measured` crowds to measure, and enough for a pool of `points`.
    pub fn new(points: usize, measured: usize) -> Self {
        let mut crowds =
            Role::ALL.map(|role| (role.share() * (points / (LANES * POINTS_PER_PATH)) as f64).ceil().max(1.0) as usize);
        crowds[0] = crowds[0].max(measured);
        Size { crowds, points: points as f64 / LANES as f64 }
    }

    pub fn with_measured(mut self, crowds: usize) -> Self {
        self.crowds[Role::Measured as usize] = crowds;
        self
    }

    /// The points to keep of each path of a role.
    pub fn points_of(&self, role: Role) -> f64 {
        role.share() * self.points / self.crowds[role as usize] as f64
    }
}

pub fn batch_size(weights: usize) -> usize {
    (POINTS_PER_WEIGHT * weights).max(FEWEST_POINTS)
}

/// The values of some of a network's features at states.
pub fn feature_values<'a>(
    network: &Network,
    features: &[usize],
    states: impl IntoIterator<Item = &'a Vec<Row>>,
) -> Batch {
    let (structure, dim) = (&network.blueprint.structure, network.blueprint.dim);
    let states: Vec<_> = states.into_iter().collect();
    let points = Batch::from_fn(dim, states.len() * LANES, |index, point| states[point / LANES][index][point % LANES]);
    let nodes: Vec<_> = features.iter().map(|&feature| structure.features()[feature]).collect();
    Kernel::interpreted(structure.graph(), &nodes, dim).eval(&points)
}

impl<'a> Training<'a> {
    pub fn new(dynamics: &'a Dynamics, seed: u64, monitor: &Monitor) -> Self {
        Training {
            dynamics,
            monitor: monitor.clone(),
            history: Vec::new(),
            fineness: 1.0,
            basins: Basins::default(),
            seed,
            streams: 0,
        }
    }

    /// A stream that nothing else uses.
    pub fn stream(&mut self) -> Stream {
        self.streams += 1;
        stream(self.seed, self.streams)
    }

    pub fn report(&mut self, stage: &str, error: Option<f64>) {
        self.history.push(self.monitor.report(stage, error));
    }

    /// A crowd at the problem's start.
    pub fn starting(&mut self, role: Role) -> Crowd {
        Crowd::new(role, self.dynamics.starts(&mut self.stream()), self.stream())
    }

    /// A crowd at points of `pool` that had one of `roles`, or else at the start.
    pub fn resuming(&mut self, role: Role, pool: &Pool, roles: &[Role]) -> Crowd {
        match pool.states(roles, &mut self.stream()) {
            Some(state) => Crowd::new(role, state, self.stream()),
            None => self.starting(role),
        }
    }

    /// The hot crowds of a survey. Half their paths go on from where earlier ones got to, so exploring adds up.
    pub fn explorers(&mut self, size: Size, pool: &Pool) -> Vec<Crowd> {
        let roles = [Role::Hot, Role::Scorching].into_iter().flat_map(|role| vec![role; size.crowds[role as usize]]);
        let explorer = |role: Role| {
            let mut crowd = self.resuming(role, pool, &[Role::Measured, role]);
            self.basins.seed(&mut crowd.state, LANES / 8);
            if role == Role::Scorching { crowd.heated(self.basins.noise) } else { crowd }
        };
        roles.map(explorer).collect()
    }

    /// Runs the crowds under `network`. With a `size`, they keep points.
    pub fn advance(&self, crowds: &mut [Crowd], network: &Network, duration: f64, size: Option<Size>) {
        let (dynamics, fineness) = (self.dynamics, self.fineness);
        crowds.par_iter_mut().with_max_len(1).for_each(|crowd| {
            crowd.advance(&Leg {
                dynamics,
                fineness,
                network,
                duration,
                points: size.map_or(0.0, |size| size.points_of(crowd.role)),
            });
        });
    }
}
