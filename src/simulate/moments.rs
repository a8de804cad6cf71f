//! The means and covariances of a few numbers a path, in a form that adds up over blocks of paths.

use crate::numeric::Estimate;
use std::array::from_fn;

#[derive(Clone)]
pub(super) struct Moments<const N: usize> {
    pub count: f64,
    pub mean: [f64; N],
    /// Sums of products of deviations from the mean.
    products: [[f64; N]; N],
}

impl<const N: usize> Default for Moments<N> {
    fn default() -> Self {
        Self { count: 0.0, mean: [0.0; N], products: [[0.0; N]; N] }
    }
}

impl<const N: usize> Moments<N> {
    pub fn of(samples: impl IntoIterator<Item = [f64; N]>) -> Self {
        let mut moments = Self::default();
        samples.into_iter().for_each(|mean| moments.merge(&Self { count: 1.0, mean, ..Self::default() }));
        moments
    }

    pub fn merge(&mut self, other: &Self) {
        let share = other.count / (self.count + other.count).max(1.0);
        let gap: [f64; N] = from_fn(|i| other.mean[i] - self.mean[i]);
        let between = |i: usize, j: usize| self.count * share * gap[i] * gap[j];
        self.products = from_fn(|i| from_fn(|j| self.products[i][j] + other.products[i][j] + between(i, j)));
        self.mean = from_fn(|i| self.mean[i] + share * gap[i]);
        self.count += other.count;
    }

    pub fn covariance(&self, i: usize, j: usize) -> f64 {
        self.products[i][j] / (self.count - 1.0).max(1.0)
    }

    /// The mean of a weighted sum of the numbers, with its standard error.
    pub fn estimate(&self, terms: &[(usize, f64)]) -> Estimate {
        let pairs = terms.iter().flat_map(|&(i, a)| terms.iter().map(move |&(j, b)| a * b * self.covariance(i, j)));
        let mean = terms.iter().map(|&(i, weight)| weight * self.mean[i]).sum();
        Estimate::new(mean, (pairs.sum::<f64>().max(0.0) / self.count).sqrt())
    }

    fn scaled(&self, factors: [f64; N]) -> Self {
        let products = from_fn(|i| from_fn(|j| self.products[i][j] * factors[i] * factors[j]));
        Self { count: self.count, mean: from_fn(|i| self.mean[i] * factors[i]), products }
    }
}

/// The moments of numbers that only their logarithms can hold, each in units of the largest seen.
#[derive(Clone)]
pub(super) struct LogMoments<const N: usize> {
    pub relative: Moments<N>,
    log_unit: [f64; N],
}

impl<const N: usize> Default for LogMoments<N> {
    fn default() -> Self {
        Self { relative: Moments::default(), log_unit: [f64::MIN; N] }
    }
}

impl<const N: usize> LogMoments<N> {
    pub fn of(logs: &[[f64; N]]) -> Self {
        let log_unit: [f64; N] = from_fn(|i| logs.iter().map(|log| log[i]).fold(f64::MIN, f64::max));
        Self { relative: Moments::of(logs.iter().map(|log| from_fn(|i| (log[i] - log_unit[i]).exp()))), log_unit }
    }

    pub fn merge(&mut self, other: &Self) {
        let log_unit: [f64; N] = from_fn(|i| self.log_unit[i].max(other.log_unit[i]));
        let rescaled = |part: &Self| part.relative.scaled(from_fn(|i| (part.log_unit[i] - log_unit[i]).exp()));
        let mut relative = rescaled(self);
        relative.merge(&rescaled(other));
        *self = Self { relative, log_unit };
    }

    /// A weighted sum of the logarithms of the means, with its standard error.
    pub fn log_estimate(&self, terms: &[(usize, f64)]) -> Estimate {
        let slopes: Vec<_> = terms.iter().map(|&(i, weight)| (i, weight / self.relative.mean[i])).collect();
        let logs = terms.iter().map(|&(i, weight)| weight * (self.relative.mean[i].ln() + self.log_unit[i]));
        Estimate::new(logs.sum(), self.relative.estimate(&slopes).error)
    }

    /// The variance over the square of the mean.
    pub fn relative_variance(&self, i: usize) -> f64 {
        self.relative.covariance(i, i) / self.relative.mean[i].powi(2)
    }
}
