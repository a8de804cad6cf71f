//! What a caller may ask of a solve.

use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug)]
pub struct Options {
    pub method: Method,
    /// The control's mean squared error over its mean square.
    pub tol: f64,
    pub seed: u64,
    pub loss: Option<Loss>,
    pub correction: Option<Correction>,
    pub optimizer: Option<Optimizer>,
    /// The time from which the learned correction holds. `None` leaves it to the measured error.
    pub t_cut: Option<f64>,
    /// The [`Outcome::resume`](super::Outcome::resume) of an earlier solve.
    pub warm_start: Option<Vec<u8>>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            method: Method::Auto,
            tol: 1e-4,
            seed: 0,
            loss: None,
            correction: None,
            optimizer: None,
            t_cut: None,
            warm_start: None,
        }
    }
}

impl Options {
    /// Whether a setting is given that only the neural method has.
    pub fn implies_neural(&self) -> bool {
        self.loss.is_some() || self.correction.is_some() || self.optimizer.is_some() || self.t_cut.is_some()
    }
}

/// Ordered from the most exact to the least.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    /// The best method for the problem's structure.
    #[default]
    Auto,
    /// Closed forms, for a linear drift and a quadratic running cost.
    Exact,
    /// High-order differences, for blocks of up to three coordinates.
    Grid,
    /// A learned value function.
    Neural,
}

/// What the neural method minimises to find the ground state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Loss {
    #[default]
    Relative,
    Ritz,
    Variational,
    Pinn,
}

/// How the neural method learns the part of the control that depends on time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Correction {
    #[default]
    Residual,
    RelativeEntropy,
    LogVariance,
    AdjointMatching,
    Socm,
    Fbsde,
    None,
}

/// How the neural method minimises its losses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Optimizer {
    #[default]
    GaussNewton,
    Adam,
}

/// Each is shown as the command line spells it.
macro_rules! display_as_flag {
    ($($choice:ty),*) => {$(
        impl fmt::Display for $choice {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.to_possible_value().map_or(Ok(()), |value| out.pad(value.get_name()))
            }
        }
    )*};
}

display_as_flag!(Method, Loss, Correction);
