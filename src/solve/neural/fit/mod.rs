//! Least squares on the residual, by damped Gauss–Newton steps.

mod gram;
mod marquardt;
mod normal;
mod sample;
mod selection;

pub use gram::gram_matrix;
pub use marquardt::{Marquardt, solve_linear};
pub use normal::Squares;
pub use sample::{Anchor, Sample};
pub use selection::select_units;
