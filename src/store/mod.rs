//! The solution file, and how results are written.

mod atomic;
pub mod csv;
mod file;
mod name;
mod paths;
mod solution;

pub use atomic::{ensure_own, ensure_writable, write_atomically};
pub use file::ensure_replaceable;
pub use name::default_name;
pub use paths::{PathsFormat, save_paths};
pub use solution::Solution;
