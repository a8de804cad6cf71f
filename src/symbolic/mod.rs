//! Formulas as one deduplicated graph with exact constants, their derivatives, and how they are printed.

mod arithmetic;
mod calculus;
mod degree;
mod formula;
mod func;
mod graph;
mod laplacian;
pub mod polynomial;
pub mod rational;
mod stored;
mod text;
pub mod typeset;
mod walk;

pub use calculus::Sparse;
pub use formula::{Formula, Loop};
pub use func::Func;
pub use graph::{Expr, Graph, Node};
pub use rational::Rational;
