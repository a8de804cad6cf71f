//! Regulators: a linear drift and a quadratic running cost, with any terminal cost.
//!
//! Their kernel over any span of time is a Gaussian ([`riccati`]), so the value is one Gaussian integral of
//! `exp(−βg)`. That has a closed form for a [`mixture`] of Gaussians, of which a quadratic g is the simplest. Where
//! g varies in few [`directions`] it is a [`quadrature`].

mod closed;
mod directions;
mod mixture;
mod quadratic;
mod quadrature;
mod regulator;
mod riccati;
mod rule;
mod runaway;

pub(super) use closed::closed_form;
pub(super) use quadrature::by_quadrature;
pub(super) use regulator::{Ground, Regulator};

use super::{Method, Outcome, Summary};
use crate::numeric::Estimate;
use crate::policy::{Policy, Program};

/// A result, or a clause that says why the method does not apply.
pub(super) type Found = Result<Outcome, String>;

/// The result for a horizon. `form` says what g is.
fn outcome(program: Program, cost: Estimate, excess: f64, relative_error: f64, form: &str) -> Outcome {
    let summary = Summary {
        method: Method::Exact,
        why: format!("the drift is linear, f is quadratic, and {form}"),
        cost: Some(cost),
        excess_cost: Estimate::new(excess, excess),
        relative_error,
        ..Summary::default()
    };
    Outcome { policy: Policy { finite: Some(program), long_run: None }, summary, resume: None }
}
