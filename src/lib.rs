//! A language and compiler for stochastic optimal control.

pub mod check;
pub mod diagnostic;
pub mod kernel;
pub mod model;
pub mod numeric;
pub mod policy;
pub mod solve;
pub mod store;
pub mod symbolic;
pub mod syntax;
pub mod table;
