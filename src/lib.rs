//! A language and compiler for stochastic optimal control.

pub mod numeric;
