//! Points of the stationary process under the long-run control, with its generator ℒ at them.

use std::sync::Arc;

use rayon::prelude::*;

use crate::kernel::Kernel;
use crate::solve::neural::fit::Squares;
use crate::solve::neural::ground::{Ground, GroundState};
use crate::solve::neural::network::{Inputs, Jet, LANES, Network, Row, ZERO, dot_rows, fused, row};
use crate::solve::neural::paths::{Crowd, Draw, Pool, Role};
use crate::solve::neural::training::{Size, Training};

pub const CROWDS: usize = 10;

/// A slow mode often lives in a well that the process seldom visits. So the paths run this much hotter, and their
/// points are weighted back. In more dimensions the weights would degenerate.
fn heat(dim: usize) -> f64 {
    1.0 + 1.7 / (dim as f64).sqrt()
}

/// Two independent pools. Some paths have cooled into other wells.
pub fn pools(training: &mut Training, stage: &Ground, ground: &GroundState, points: usize, duration: f64) -> [Pool; 2] {
    let noise = heat(training.dynamics.dim).sqrt();
    let crowd = |index: usize| match stage.settled.get(index / 2 % stage.settled.len().max(1)).filter(|_| index >= 2) {
        Some(state) => Crowd::new(Role::Measured, state.clone(), training.stream()),
        None => training.resuming(Role::Measured, &ground.survey.pool, &[Role::Hot, Role::Scorching]),
    };
    let mut crowds: Vec<Crowd> =
        (0..CROWDS).map(crowd).map(|crowd| crowd.without_detours().with_noise([noise; LANES])).collect();
    training.advance(&mut crowds[..2], &ground.network, stage.duration, None);
    training.advance(&mut crowds[2..], &ground.network, stage.sampling(), None);
    let size = Size::new(4 * points, CROWDS).with_measured(CROWDS);
    training.advance(&mut crowds, &ground.network, duration, Some(size));
    [0, 1].map(|half| {
        Pool::new(&crowds.iter().skip(half).step_by(2).cloned().collect::<Vec<_>>(), &mut training.stream())
    })
}

pub struct Part {
    pub inputs: Arc<Inputs>,
    /// The square roots of the points' weights.
    pub roots: Row,
    /// Its inner product with a function's jet is `−ℒ` of the function.
    pub generator: Jet,
}

impl Part {
    /// `basis` says what networks read at these points.
    pub fn drawn(
        training: &Training,
        energy: &Kernel,
        ground: &Network,
        basis: &Network,
        pool: &mut Pool,
        points: usize,
    ) -> Vec<Part> {
        let (draws, dynamics): (Vec<Draw>, _) =
            ((0..points / LANES).map(|_| pool.next(Role::Measured)).collect(), training.dynamics);
        let height = |state: &[Row], jet: &Jet| {
            let mut heights = ZERO;
            energy.eval_into(state.as_flattened(), &mut heights, LANES);
            row(|lane| dynamics.beta * (1.0 - 1.0 / heat(dynamics.dim)) * (heights[lane] + jet.value()[lane]))
        };
        let level =
            height(&draws[0].points.state, &ground.at(&draws[0].points)).into_iter().fold(f64::INFINITY, f64::min);
        let part = |Draw { points, weights, .. }| {
            let (forces, jet) = (dynamics.forces(&points.state), ground.at(&points));
            let against = forces.drift().iter().zip(jet.gradient()).map(|(b, slope)| row(|lane| slope[lane] - b[lane]));
            let generator = Jet([ZERO, ZERO, [-dynamics.diffusion(); LANES]].into_iter().chain(against).collect());
            let heights = height(&points.state, &jet);
            let roots = row(|lane| weights[lane].sqrt() * (level - heights[lane]).exp());
            Part { inputs: Arc::new(basis.inputs(&points)), roots, generator }
        };
        draws.into_par_iter().map(part).collect()
    }

    /// The weighted inner product of the network's jet with `pull`, and its derivatives by the weights.
    pub fn pulled(&self, network: &Network, pull: &Jet) -> (Row, Vec<Row>) {
        let pull = Jet(pull.0.iter().map(|pull| row(|lane| pull[lane] * self.roots[lane])).collect());
        let found = network.differentiate(&self.inputs, |jet| fused(jet, |jet| (dot_rows(&jet.0, &pull.0), pull)));
        (found.values[0], found.rows)
    }
}

/// A step of inverse iteration as least squares: `−ℒh` is to be a given function.
pub struct Inversion<'a> {
    pub parts: &'a [Part],
    /// With the points' weights.
    pub targets: Vec<Row>,
}

impl Squares for Inversion<'_> {
    fn parts(&self) -> usize {
        self.parts.len()
    }

    fn residuals(&self, network: &Network, part: usize) -> Row {
        let Part { inputs, roots, generator } = &self.parts[part];
        let image = dot_rows(&network.jet(inputs).0, &generator.0);
        row(|lane| roots[lane] * image[lane] - self.targets[part][lane])
    }

    fn linearised(&self, network: &Network, part: usize) -> (Row, Vec<Row>) {
        let (image, rows) = self.parts[part].pulled(network, &self.parts[part].generator);
        (row(|lane| image[lane] - self.targets[part][lane]), rows)
    }
}
