//! The solution file, and how results are written.

mod atomic;
pub mod csv;

pub use atomic::{ensure_writable, write_atomically};
