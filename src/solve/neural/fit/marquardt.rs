//! Levenberg–Marquardt steps, each judged on points that it was not fitted to.

use faer::Mat;
use rayon::prelude::*;

use super::normal::{Normal, Squares};
use crate::solve::neural::network::Network;

/// The share of the earlier steps' JᵀJ that is kept. It holds the fit in places that one batch misses.
const MEMORY: f64 = 0.5;
/// A step may raise the judged loss by this factor, which is about that loss's own noise.
const SLACK: f64 = 1.2;
/// A point's square counts in full only up to this share of the judged loss.
const LARGEST_SHARE: f64 = 0.01;

/// Enough parts to tell a good step from a bad one.
fn judged_parts(judge: &impl Squares) -> usize {
    (judge.parts() / 3).max(32).min(judge.parts())
}

/// Fits the weights in which the network is linear, with as much damping as costs little accuracy:
/// large weights that cancel would slow every later step.
pub fn solve_linear<S: Squares>(network: &Network, train: &S, judge: &S) -> Network {
    let normal = Normal::new(train, network, network.design.linear_size());
    let attempt = |&damping: &f64| Some(normal.solve(damping)?.taken(network));
    let fits: Vec<_> = [1e-3, 1e-5, 1e-7, 1e-10].par_iter().filter_map(attempt).collect();
    let judged = |fit: Network| (judge.loss(&fit, judged_parts(judge)), fit);
    let fits: Vec<_> = [network.clone()].into_iter().chain(fits).map(judged).collect();
    let least = fits.iter().fold(f64::INFINITY, |least, fit| least.min(fit.0));
    fits.into_iter().find(|fit| fit.0 <= 1.5 * least).map_or(network.clone(), |(_, fit)| fit)
}

pub struct Marquardt {
    damping: f64,
    memory: Mat<f64>,
}

impl Default for Marquardt {
    fn default() -> Self {
        Marquardt { damping: 1e-4, memory: Mat::new() }
    }
}

impl Marquardt {
    /// Steps on each of two samples in turn, with the other as the judge.
    pub fn alternate<S: Squares>(network: Network, samples: &[S; 2], steps: usize) -> Network {
        let mut marquardt = Self::default();
        (0..steps).fold(network, |network, step| marquardt.step(&network, &samples[step % 2], &samples[1 - step % 2]).0)
    }

    /// Prepares for a network with new weights, which a high damping would hold at zero.
    pub fn loosen(&mut self) {
        (self.damping, self.memory) = (self.damping.min(1e-5), Mat::new());
    }

    /// One step. Returns the better network, and its loss on `judge` over the old one's.
    pub fn step<S: Squares>(&mut self, network: &Network, train: &S, judge: &S) -> (Network, f64) {
        let width = network.design.size();
        let mut normal = Normal::new(train, network, width);
        let mut curvature = normal.gram.submatrix_mut(0, 0, width, width);
        if self.memory.nrows() == width {
            curvature += &self.memory;
        }
        self.memory = MEMORY * curvature.as_ref();
        let squares = |network: &Network| -> Vec<f64> {
            let parts = (0..judged_parts(judge)).into_par_iter();
            parts.flat_map_iter(|part| judge.residuals(network, part).map(|residual| residual * residual)).collect()
        };
        let old = squares(network);
        let cap = LARGEST_SHARE * old.iter().sum::<f64>() + 1e-300;
        let capped = |squares: &[f64]| squares.iter().map(|square| (square / cap).ln_1p()).sum::<f64>();
        let before = capped(&old);
        for _ in 0..3 {
            let dampings = [self.damping / 4.0, self.damping * 2.0];
            let mut steps: Vec<_> = dampings.par_iter().filter_map(|&damping| normal.solve(damping)).collect();
            normal.bend(&mut steps, train, network);
            let mut best = None::<(f64, f64, Network)>;
            for step in steps {
                let moved = step.taken(network);
                let ratio = capped(&squares(&moved)) / before;
                // More damping must be clearly better, or noise would drive it up.
                if ratio < best.as_ref().map_or(SLACK, |best| best.0 / 1.05) {
                    best = Some((ratio, step.damping, moved));
                }
            }
            if let Some((ratio, damping, moved)) = best {
                self.damping = damping.clamp(1e-14, 0.1);
                return (moved, ratio);
            }
            self.damping = (self.damping * 30.0).min(1e2);
        }
        self.damping = (self.damping / 100.0).min(0.01);
        (network.clone(), 1.0)
    }
}
