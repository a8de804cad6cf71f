//! A learned value function.

use super::{Monitor, Options, Outcome, Spectrum};
use crate::check::Regime;
use crate::diagnostic::Error;
use crate::model::Problem;

pub fn solve(_: &Problem, _: Regime, _: &Options, _: &Monitor) -> Result<Outcome, Error> {
    Err(Error::unsolvable("the neural method is not available"))
}

pub fn spectrum(_: &Problem, _: usize, _: &Options, _: &Monitor) -> Result<Spectrum, Error> {
    Err(Error::unsolvable("the neural method is not available"))
}
