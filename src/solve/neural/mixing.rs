//! Tests of whether paths have reached the stationary process.

use super::network::{LANES, Network, Row};
use super::paths::{Crowd, Dynamics};
use super::training::feature_values;
use crate::numeric::Estimate;

/// How far two groups of paths ended apart in the mean or spread of any feature. Chance alone seldom exceeds 1.
pub fn ended_apart(network: &Network, groups: [&[Crowd]; 2]) -> f64 {
    let features = network.blueprint.structure.relevant();
    let [a, b] = groups.map(|crowds| feature_values(network, &features, crowds.iter().map(|crowd| &crowd.state)));
    let allowed = 2.4 + 0.4 * (features.len() as f64).ln();
    let apart = |[a, b]: [Estimate; 2]| (a.estimate - b.estimate).abs() / (allowed * a.error.hypot(b.error));
    let of_feature = |feature: usize| {
        let values = [a.coordinate(feature), b.coordinate(feature)];
        let means = values.map(Estimate::mean_of);
        let spread = |values: &[f64]| {
            Estimate::mean_of(&values.iter().map(|x| (x - means[1].estimate).abs()).collect::<Vec<_>>())
        };
        apart(means).max(apart(values.map(spread)))
    };
    (0..features.len()).map(of_feature).fold(0.0, f64::max)
}

/// Whether paths remember where they were, and have spread since, as in a diffusion that has met no bound yet.
pub fn still_spreading(network: &Network, before: &[Vec<Row>], after: &[Crowd]) -> bool {
    let features = network.blueprint.structure.relevant();
    let (before, after) = (
        feature_values(network, &features, before),
        feature_values(network, &features, after.iter().map(|crowd| &crowd.state)),
    );
    (0..features.len()).any(|feature| {
        let [a, b] = [&before, &after].map(|values| {
            let mean = Estimate::mean_of(values.coordinate(feature)).estimate;
            values.coordinate(feature).iter().map(|value| value - mean).collect::<Vec<_>>()
        });
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        dot(&b, &b) > 1.4 * dot(&a, &a) && dot(&a, &b) >= 0.3 * (dot(&a, &a) * dot(&b, &b)).sqrt()
    })
}

/// Whether a tenth of the paths from the start are lost, or thousands of times further from it than noise would
/// have taken them.
pub fn have_escaped(dynamics: &Dynamics, crowds: &[Crowd], duration: f64) -> bool {
    let size = dynamics.start.mean.iter().fold(0.0, |size: f64, x| size.max(x.abs()));
    let reach = 1e4 * (size + (duration / dynamics.beta).sqrt());
    let gone = |crowd: &Crowd| {
        let near = |lane: usize| crowd.state.iter().all(|x| x[lane].abs() < reach);
        (0..LANES).filter(|&lane| crowd.lost[lane] || !near(lane)).count()
    };
    10 * crowds.iter().map(gone).sum::<usize>() > crowds.len() * LANES
}
