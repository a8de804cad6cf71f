//! A language and compiler for stochastic optimal control.

pub mod diagnostic;
pub mod model;
pub mod numeric;
pub mod symbolic;
