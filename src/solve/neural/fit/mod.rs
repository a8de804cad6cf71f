//! Least squares on the residual, by damped Gauss–Newton steps.

mod marquardt;
mod normal;
mod sample;
mod selection;

pub use marquardt::{Marquardt, Squares, solve_linear};
pub use normal::gram_matrix;
pub use sample::{Anchor, Sample};
pub use selection::select_units;
