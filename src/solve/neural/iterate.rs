//! A step of policy iteration: the value of an earlier network's control, which is linear in the outer weights.

use super::fit::{Anchor, Marquardt, Sample, Squares, solve_linear};
use super::network::Network;
use super::paths::{Dynamics, Pool};
use super::training::batch_size;

/// A fit whose residual is below this share of the squared control is good enough to warm up with.
const ROUGH: f64 = 0.03;
const TRAINING_STEPS: usize = 4;

#[derive(Clone)]
pub struct Iterate {
    pub network: Network,
    pub level: usize,
    pub loss: f64,
    /// The control's mean square.
    effort: f64,
    /// The squared change of the control, over its square.
    pub change: f64,
}

impl Iterate {
    pub fn first(network: &Network) -> Self {
        Iterate { network: network.clone(), level: 0, loss: 0.0, effort: 0.0, change: 1.0 }
    }

    pub fn is_first(&self) -> bool {
        self.effort == 0.0
    }

    /// Fits the linear weights. Every candidate that is given the same pool is judged on the same points.
    pub fn fitted(dynamics: &Dynamics, network: &Network, level: usize, anchor: Anchor, pool: &Pool) -> Self {
        let (mut pool, counts) = (pool.clone(), [batch_size(0), batch_size(network.design.linear_size())]);
        let [judge, train] = counts.map(|count| Sample::new(dynamics, network, Some(anchor), pool.draw(count)));
        Self::judged(solve_linear(network, &train, &judge), level, &judge)
    }

    /// Trains every weight for a few steps.
    pub fn trained(dynamics: &Dynamics, network: Network, level: usize, anchor: Anchor, pool: &mut Pool) -> Self {
        let count = batch_size(network.design.size());
        let samples = [count; 2].map(|count| Sample::new(dynamics, &network, Some(anchor), pool.draw(count)));
        Self::judged(Marquardt::alternate(network, &samples, TRAINING_STEPS), level, &samples[1])
    }

    fn judged(network: Network, level: usize, judge: &Sample) -> Self {
        let (loss, (apart, effort)) = (judge.loss(&network, judge.parts()), judge.controls(&network));
        Iterate { network, level, loss, effort, change: apart / effort }
    }

    /// Whether the residual matters, both beside the control and on paths of this duration.
    pub fn is_rough(&self, beta: f64, duration: f64) -> bool {
        self.loss.sqrt() >= ROUGH * (self.effort + 3.0 / (beta * duration))
    }

    /// Whether the change of the control hardly alters paths of this duration.
    pub fn is_slight(&self, beta: f64, duration: f64) -> bool {
        beta * duration * self.change * self.effort < 0.02
    }
}
