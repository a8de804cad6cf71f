//! From what each path gathered to estimates whose errors count the step's bias.

use super::chain::Chain;
use super::moments::{LogMoments, Moments};
use crate::numeric::Estimate;

/// Of the chains with steps h, 2h and 4h: the sum that cancels biases of orders h and h².
const EXTRAPOLATED: [f64; 3] = [8.0 / 3.0, -2.0, 1.0 / 3.0];
/// What cancelling the second order added to that, which bounds what is left.
const BIAS: [f64; 3] = [2.0 / 3.0, -1.0, 1.0 / 3.0];
/// A bias below this share of the result is not worth a shorter step.
const NEGLIGIBLE: f64 = 1e-4;
/// With fewer effective paths, the spread of the weights no longer shows their error.
const FEWEST_EFFECTIVE: f64 = 100.0;

/// Places among [`Tally::sums`]. The number after each of the first three is its bias.
const COST: usize = 0;
const MARTINGALE: usize = 2;
const DISTANCE: usize = 4;
const EFFORT: usize = 6;
const LOG_WEIGHT: usize = 7;

/// Places among [`Tally::weights`]. The last has the mean of the square of what plain sampling would average.
const FINE: usize = 0;
const COARSE: usize = 1;
const PLAIN_SQUARE: usize = 2;

#[derive(Default)]
pub(super) struct Tally {
    sums: Moments<8>,
    weights: LogMoments<3>,
    /// Whether a weight means anything: the problem has a horizon.
    is_weighted: bool,
    pub strayed: usize,
    /// |u − v|² at each frame.
    pub gaps: Vec<Moments<1>>,
    /// The kept paths, one after another.
    pub kept: Vec<f64>,
}

impl Tally {
    /// From one chain, or from three. Their `running` costs already hold the terminal one.
    pub fn of(chains: &[Chain], beta: f64, is_weighted: bool) -> Self {
        let mixed = |of: &dyn Fn(&Chain) -> f64| match chains {
            [only] => [of(only), 0.0],
            _ => [EXTRAPOLATED, BIAS].map(|mix| chains.iter().zip(mix).map(|(chain, share)| share * of(chain)).sum()),
        };
        let (mut sums, mut logs) = (Vec::new(), Vec::new());
        for path in 0..chains[0].len() {
            let log_weight = |chain: &Chain| chain.log_ratio(beta, path) - beta * chain.running[path];
            let (fine, coarse) = (log_weight(&chains[0]), log_weight(chains.get(1).unwrap_or(&chains[0])));
            let [cost, cost_bias] = mixed(&|chain| chain.running[path] + chain.effort[path]);
            let [noise, noise_bias] = mixed(&|chain| chain.martingale[path]);
            let [distance, distance_bias] = mixed(&|chain| chain.distance[path]);
            sums.push([cost, cost_bias, noise, noise_bias, distance, distance_bias, chains[0].effort[path], fine]);
            logs.push([fine, coarse, fine - beta * chains[0].running[path]]);
        }
        Self { sums: Moments::of(sums), weights: LogMoments::of(&logs), is_weighted, ..Self::default() }
    }

    pub fn merge(&mut self, other: Self) {
        self.sums.merge(&other.sums);
        self.weights.merge(&other.weights);
        self.is_weighted |= other.is_weighted;
        self.strayed += other.strayed;
        self.gaps.resize(self.gaps.len().max(other.gaps.len()), Moments::default());
        self.gaps.iter_mut().zip(&other.gaps).for_each(|(own, other)| own.merge(other));
        self.kept.extend(other.kept);
    }

    /// The cost and its bias, less the multiple of the martingale that takes away most variance.
    fn cost_and_bias(&self) -> [Estimate; 2] {
        let slope = self.sums.covariance(COST, MARTINGALE) / self.sums.covariance(MARTINGALE, MARTINGALE);
        // A slope fitted to a few paths would hide their spread.
        let share = if slope.is_finite() && self.sums.count >= 30.0 { -slope } else { 1.0 };
        [0, 1].map(|next| self.sums.estimate(&[(COST + next, 1.0), (MARTINGALE + next, share)]))
    }

    /// The weights are exact for each chain, so only the drift's second-order bias is left to cancel.
    fn log_expectation_and_bias(&self) -> [Estimate; 2] {
        [4.0, 1.0].map(|fine| self.weights.log_estimate(&[(FINE, fine / 3.0), (COARSE, -1.0 / 3.0)]))
    }

    pub fn cost(&self) -> Estimate {
        with_bias(self.cost_and_bias())
    }

    pub fn log_expectation(&self) -> Estimate {
        let found = with_bias(self.log_expectation_and_bias());
        let if_lognormal = self.sums.mean[LOG_WEIGHT] + self.sums.covariance(LOG_WEIGHT, LOG_WEIGHT) / 2.0;
        if self.is_degenerate() { found.widened(found.estimate - if_lognormal) } else { found }
    }

    pub fn effective_paths(&self) -> f64 {
        let count = self.sums.count;
        count / (1.0 + self.weights.relative_variance(FINE) * (count - 1.0) / count)
    }

    /// Whether a few paths carry nearly all the weight.
    pub fn is_degenerate(&self) -> bool {
        self.effective_paths() < FEWEST_EFFECTIVE.min(self.sums.count / 4.0)
    }

    /// The variance of plain sampling over that of these weights.
    pub fn gain(&self) -> Option<f64> {
        let plain = self.weights.log_estimate(&[(PLAIN_SQUARE, 1.0), (FINE, -2.0)]).estimate.exp_m1();
        Some(plain / self.weights.relative_variance(FINE)).filter(|gain| *gain > 0.0 && gain.is_finite())
    }

    /// E∫|u − v|² dt, and E∫|u|² dt.
    pub fn distance(&self) -> (Estimate, f64) {
        let found = with_bias([0, 1].map(|next| self.sums.estimate(&[(DISTANCE + next, 1.0)])));
        (Estimate::new(found.estimate.max(0.0), found.error), 2.0 * self.sums.mean[EFFORT])
    }

    /// Whether a bias is clearly above the standard error that `paths` paths will have.
    pub fn bias_stands_out(&self, paths: usize) -> bool {
        let stands_out = |[found, bias]: [Estimate; 2]| {
            let final_error = found.error * (self.sums.count / paths as f64).sqrt();
            bias.estimate.abs() - 2.0 * bias.error > final_error.max(NEGLIGIBLE * found.estimate.abs())
        };
        stands_out(self.cost_and_bias())
            || (self.is_weighted && !self.is_degenerate() && stands_out(self.log_expectation_and_bias()))
    }
}

fn with_bias([found, bias]: [Estimate; 2]) -> Estimate {
    found.widened(bias.estimate)
}
