//! Draws new units at random, so that they bend where paths go.

use std::sync::Arc;

use rand::Rng;

use super::Family;
use crate::numeric::Batch;
use crate::numeric::random::{Stream, normal};

use crate::solve::neural::structure::Cluster;

/// The features at some points of the paths.
pub struct Samples {
    pub values: Batch,
    /// The typical length of each feature's gradient.
    pub slopes: Vec<f64>,
}

impl Samples {
    /// The centre and the reciprocal spread of each input. From quantiles, because a few samples may have strayed far.
    fn scales(&self, clusters: &[Cluster]) -> Vec<(f64, f64)> {
        let scale = |slot: usize| {
            let value = |point: usize| {
                let (feature, sign) = clusters[point % clusters.len()].inputs[slot];
                sign * self.values.coordinate(feature)[point]
            };
            let mut values: Vec<f64> = (0..self.values.len()).map(value).collect();
            values.sort_by(f64::total_cmp);
            let (low, high) = (values[values.len() / 20], values[values.len() - 1 - values.len() / 20]);
            (0.5 * (low + high), 3.0 / (high - low).max(1e-9))
        };
        (0..clusters[0].inputs.len()).map(scale).collect()
    }
}

impl Family {
    pub(super) fn new(clusters: &[Cluster], samples: &Samples) -> Self {
        let scales = samples.scales(clusters);
        Family { clusters: Arc::new(clusters.to_vec()), scales, inner: Vec::new(), outer: Vec::new() }
    }

    /// Adds units until there are `count`.
    pub(super) fn fill(&mut self, count: usize, timed: bool, samples: &Samples, sharpest: f64, random: &mut Stream) {
        let gains: Vec<f64> = samples.scales(&self.clusters).into_iter().map(|(_, gain)| gain).collect();
        let inputs = self.clusters[0].inputs.iter().zip(&gains);
        let widths: Vec<f64> =
            inputs.map(|(&(feature, _), gain)| 1.0 / (gain * samples.slopes[feature] + 1e-100)).collect();
        while self.inner.len() < count {
            let sharpness = sharpest.powf(random.gen_range(0.0..1.0));
            let scaled = direction(&widths, random).into_iter().zip(&gains).zip(&self.scales);
            let mut weights: Vec<f64> =
                scaled.map(|((entry, now), (_, then))| sharpness * entry * now / then).collect();
            let cluster = &self.clusters[random.gen_range(0..self.clusters.len())];
            let point = random.gen_range(0..samples.values.len());
            let seen = |(&(feature, sign), (centre, gain)): (&(usize, f64), &(f64, f64))| {
                (sign * samples.values.coordinate(feature)[point] - centre) * gain
            };
            let bend: f64 = cluster.inputs.iter().zip(&self.scales).map(seen).zip(&weights).map(|(a, b)| a * b).sum();
            weights.extend((0..cluster.traits.len() + usize::from(timed)).map(|_| 0.3 * normal(random)));
            weights.push(-bend);
            self.inner.push(weights);
            self.outer.push(Vec::new());
        }
    }
}

/// A unit vector among inputs over which the paths spread by `widths`. It leans to the wide ones, since the value is
/// nearly quadratic across a stiff direction, and to a few inputs at a time.
fn direction(widths: &[f64], random: &mut Stream) -> Vec<f64> {
    let widest = widths.iter().fold(0.0, |widest: f64, &width| widest.max(width));
    let (lean, sparsity) = (random.gen_range(0.0..2.0), random.gen_range(0.0..3.0));
    let entry = |width: &f64| (width / widest).powf(lean) * normal(random) * normal(random).abs().powf(sparsity);
    let entries: Vec<f64> = widths.iter().map(entry).collect();
    let length = entries.iter().map(|entry| entry * entry).sum::<f64>().sqrt();
    entries.into_iter().map(|entry| entry / length).collect()
}
