//! What every method returns.

use serde::{Deserialize, Serialize};

use super::{Correction, Loss, Method, Progress};
use crate::diagnostic::Error;
use crate::numeric::{Batch, Estimate};
use crate::policy::Policy;

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub policy: Policy,
    pub summary: Summary,
    /// What the neural method needs to go on from here.
    pub resume: Option<Vec<u8>>,
}

/// Everything that a solve found besides the control. A number that does not exist for the problem is `None`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    /// Where blocks differ, the least exact of their methods.
    pub method: Method,
    /// Why that method was taken, as a clause.
    pub why: String,
    pub loss: Option<Loss>,
    pub correction: Option<Correction>,
    /// Whether the tolerance was met.
    pub converged: bool,
    pub lambda0: Option<Estimate>,
    pub lambda1: Option<Estimate>,
    /// The least possible cost from the start.
    pub cost: Option<Estimate>,
    /// What this control costs beyond the least; a rate for an endless problem.
    pub excess_cost: Estimate,
    /// The control's mean squared error over its mean square, which the tolerance bounds.
    pub relative_error: f64,
    /// Before this time the control is the long-run one.
    pub t_cut: Option<f64>,
    /// Sentences for the user, such as which guarantees are gone.
    pub notes: Vec<String>,
    pub history: Vec<Progress>,
    /// Times, each with the control's mean squared error then.
    pub error_over_time: Vec<(f64, f64)>,
}

/// Gives a column for each level and a row for each point.
pub type Eigenfunctions = Box<dyn Fn(&Batch) -> Result<Batch, Error> + Send + Sync>;

/// The lowest levels of `L = −Δ + 2β∇E·∇ + 2β²f`.
pub struct Spectrum {
    pub method: Method,
    pub why: String,
    pub converged: bool,
    /// Rising, and each as often as its multiplicity.
    pub eigenvalues: Vec<Estimate>,
    /// The φᵢ, orthonormal for the weight `exp(−2βE)`, with φ₀ positive.
    pub eigenfunctions: Eigenfunctions,
}
