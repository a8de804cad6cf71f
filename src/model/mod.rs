//! From names and shapes to one [`Problem`], which is also the one home of the conventions on β.

mod load;
mod noise;
mod problem;
mod start;
pub mod stdlib;

pub use load::{Override, Sketch, load, parse};
pub use noise::{Rows, Sigma};
pub use problem::{Angle, Named, Origin, Problem, Setting, Term};
pub use start::Start;
