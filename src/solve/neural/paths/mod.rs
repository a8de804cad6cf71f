//! Paths under a network's control. They measure its error, and supply the points on which it is trained.

mod basins;
mod crowd;
mod dynamics;
mod measure;
mod pool;
mod stride;

pub use basins::Basins;
pub use crowd::{BINS, Crowd, Leg, Role, Step};
pub use dynamics::{Dynamics, Forces};
pub use measure::Measure;
pub use pool::{Draw, Pool};
