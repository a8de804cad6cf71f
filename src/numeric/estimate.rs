//! A computed number with its error.

use serde::{Deserialize, Serialize};
use std::fmt;

/// `error` is one standard error, with any bias from discretisation counted in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    pub estimate: f64,
    pub error: f64,
}

impl Estimate {
    pub fn new(estimate: f64, error: f64) -> Self {
        Self { estimate, error }
    }

    /// The mean of independent samples.
    pub fn mean_of(samples: &[f64]) -> Self {
        let count = samples.len() as f64;
        let mean = samples.iter().sum::<f64>() / count;
        let spread = samples.iter().map(|sample| (sample - mean).powi(2)).sum::<f64>();
        Self::new(mean, (spread / (count - 1.0).max(1.0) / count).sqrt())
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self::new(self.estimate * factor, self.error * factor.abs())
    }

    /// Counts in a further, independent error.
    pub fn widened(self, error: f64) -> Self {
        Self::new(self.estimate, self.error.hypot(error))
    }
}

/// The errors add in full, since those of two computed numbers may be biases of one sign.
impl std::ops::Add for Estimate {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(self.estimate + other.estimate, self.error + other.error)
    }
}

/// Shows the digits that the error leaves meaningful.
impl fmt::Display for Estimate {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { estimate, error } = *self;
        if !(error > 0.0 && error.is_finite()) {
            return write!(out, "{estimate} ± {error}");
        }
        let last_digit = error.log10().floor() as i32 - 1;
        let size = estimate.abs().max(error);
        if (1e-3..1e9).contains(&size) {
            let decimals = (-last_digit).clamp(0, 15) as usize;
            write!(out, "{estimate:.decimals$} ± {error:.1e}")
        } else {
            let decimals = (size.log10().floor() as i32 - last_digit).clamp(0, 15) as usize;
            write!(out, "{estimate:.decimals$e} ± {error:.1e}")
        }
    }
}
