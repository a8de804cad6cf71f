//! Batches of points, numbers with errors, random streams and vectorised functions.

mod batch;
mod estimate;
pub mod random;
pub mod simd;
mod text;

pub use batch::Batch;
pub use estimate::Estimate;
pub use text::{short, short_vector};

/// The parallelism for one large dense product or factorisation: every thread of the pool.
pub fn par_dense() -> faer::Par {
    faer::Par::rayon(0)
}
