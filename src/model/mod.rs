//! From names and shapes to one [`Problem`], which is also the one home of the conventions on β.

mod noise;
mod problem;
mod start;

pub use noise::{Rows, Sigma};
pub use problem::{Angle, Named, Origin, Problem, Setting, Term};
pub use start::Start;
