//! Sends out crowds, and keeps of each only what an optimiser needs.

use faer::Col;
use rand::Rng;
use rayon::prelude::*;

use super::objective::{Gradient, Objective};
use super::trail::{Site, Trail, plus, times};
use crate::numeric::random::Stream;
use crate::solve::neural::network::{Jet, LANES, Network, Row, dot_rows};
use crate::solve::neural::paths::Crowd;
use crate::solve::neural::training::Training;

/// Points at which a loss's curvature is sampled.
pub struct Probe {
    pub site: Site,
    /// Their share of the mean integral over time.
    pub weights: Row,
    /// [`Objective::stiffness`], times the weights' roots.
    pub pull: Jet,
}

/// What one crowd says of the loss.
pub struct Reading {
    pub gradient: Col<f64>,
    pub probes: Vec<Probe>,
    /// The paths' mean squared displacement, over that of the noise alone.
    pub speed: f64,
}

/// Crowds that are about to run for `duration`.
pub struct Batch {
    pub crowds: Vec<Crowd>,
    pub duration: f64,
}

impl Batch {
    /// The readings of the crowds whose gradients are finite, with about `probes` probes in all.
    pub fn read(
        mut self,
        training: &mut Training,
        network: &Network,
        objective: &mut dyn Objective,
        probes: usize,
    ) -> Vec<Reading> {
        let (spare, thinned) = (self.crowds.pop(), objective.is_pointwise());
        let streams: Vec<Stream> = self.crowds.iter().map(|_| training.stream()).collect();
        let (training, each) = (&*training, probes as f64 / self.crowds.len() as f64);
        let follow = |crowd| {
            if training.monitor.should_stop() {
                None
            } else {
                Trail::follow(training, crowd, network, self.duration, thinned)
            }
        };
        objective.learn(&mut spare.into_iter().filter_map(follow));
        let objective = &*objective;
        let read = |(crowd, mut random): (Crowd, Stream)| {
            let trail = follow(crowd)?;
            let gradient = Gradient::of(objective, &trail);
            let travel = plus(&trail.end.state, &[-1.0; LANES], &trail.start.state);
            let speed = trail.mean(&dot_rows(&travel, &travel)) * training.dynamics.beta
                / (travel.len() as f64 * self.duration);
            gradient.is_all_finite().then(|| Reading {
                gradient,
                speed,
                probes: probe(objective, trail, each, &mut random),
            })
        };
        self.crowds.into_par_iter().zip(streams).with_max_len(1).filter_map(read).collect()
    }
}

/// About `count` of the trail's steps, evenly spaced from a random one.
fn probe(objective: &dyn Objective, mut trail: Trail, count: f64, random: &mut Stream) -> Vec<Probe> {
    let (chance, phase) = ((count / trail.steps.len() as f64).min(1.0), random.gen_range(0.0..1.0));
    let chosen = |(index, _): &(usize, Site)| (phase + chance * *index as f64).fract() < chance;
    let sites = std::mem::take(&mut trail.sites).into_iter().enumerate().filter(chosen);
    let probe = |(index, site): (usize, Site)| {
        let step = &trail.steps[index];
        let weights = trail.share(step).map(|share| share / chance);
        let (mut pull, roots) = (objective.stiffness(&trail, step, &site, random), weights.map(f64::sqrt));
        pull.0.iter_mut().for_each(|pull| *pull = times(&roots, pull));
        Probe { site, weights, pull }
    };
    sites.map(probe).collect()
}
