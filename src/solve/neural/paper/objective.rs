//! The one interface between the losses and the optimisers.

use std::sync::Arc;

use faer::Col;
use rand::Rng;

use super::trail::{Site, Trail, times};
use crate::numeric::random::Stream;
use crate::solve::neural::network::{Inputs, Jet, Network, Row, ZERO, dot_rows, fused, row};
use crate::solve::neural::paths::{Role, Step};

/// A loss on paths under the network's own control. Unless it says otherwise, it is scaled so that near its minimum
/// it rises by `½E∫|u − u*|² dt`.
pub trait Objective: Sync {
    /// Adds the loss's gradient on one crowd's paths.
    fn differentiate(&self, trail: &Trail, gradient: &mut Gradient);

    /// A pull on the jet, the mean square of whose change is the loss's curvature in a unit of time.
    fn stiffness(&self, trail: &Trail, _: &Step, _: &Site, random: &mut Stream) -> Jet {
        random_direction(trail.dynamics.dim, random)
    }

    /// Fits whatever the loss learns beside the network, on paths that no gradient is taken on.
    fn learn(&mut self, _: &mut dyn Iterator<Item = Trail>) {}

    /// The roles that its crowds take in turn.
    fn roles(&self) -> &'static [Role] {
        &[Role::Measured]
    }

    /// Whether it is a mean over points and not over whole paths, so that some of each path's steps will do.
    fn is_pointwise(&self) -> bool {
        false
    }

    /// Whether long steps move its minimum.
    fn needs_short_steps(&self) -> bool {
        false
    }
}

/// A loss's derivatives by the weights.
pub struct Gradient<'a> {
    network: &'a Network,
    sum: Col<f64>,
}

impl Gradient<'_> {
    pub fn of(objective: &dyn Objective, trail: &Trail) -> Col<f64> {
        let mut gradient = Gradient { network: trail.network, sum: Col::zeros(trail.network.design.size()) };
        objective.differentiate(trail, &mut gradient);
        gradient.sum
    }

    /// `pull` holds the loss's derivatives by the jet at `site`.
    pub fn add(&mut self, site: &Site, pull: Jet) {
        let rows = pulled_back(self.network, &site.inputs, pull);
        self.sum.iter_mut().zip(rows).for_each(|(sum, row)| *sum += row.iter().sum::<f64>());
    }
}

/// For each weight and point, the derivative of the jet's inner product with `pull`.
pub fn pulled_back(network: &Network, inputs: &Arc<Inputs>, pull: Jet) -> Vec<Row> {
    network.differentiate(inputs, |jet| fused(jet, |jet| (dot_rows(&jet.0, &pull.0), pull))).rows
}

pub fn on_value(dim: usize, pull: Row) -> Jet {
    let mut jet = Jet::zeros(dim);
    jet.0[Jet::VALUE] = pull;
    jet
}

pub fn on_gradient(factor: &Row, pull: &[Row]) -> Jet {
    Jet([ZERO; Jet::GRADIENT].into_iter().chain(pull.iter().map(|pull| times(factor, pull))).collect())
}

/// Random signs on the gradient. They give the control's square on average, from one row of the Jacobian a point.
pub fn random_direction(dim: usize, random: &mut Stream) -> Jet {
    let mut signs = || {
        let bits: u64 = random.r#gen();
        row(|lane| if bits >> (lane % 64) & 1 == 0 { 1.0 } else { -1.0 })
    };
    Jet((0..Jet::GRADIENT + dim).map(|slot| if slot < Jet::GRADIENT { ZERO } else { signs() }).collect())
}
