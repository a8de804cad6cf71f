//! The sizes past which a file is refused. The language's manual lists them.

use crate::diagnostic::{Error, Span};

pub const LARGEST_SOURCE: u64 = 8 << 20;
pub const LARGEST_TABLE: u64 = 256 << 20;
pub const MOST_COORDINATES: usize = 100_000;
pub const LARGEST_EXPONENT: f64 = 1e6;

/// Operations that unrolling may take. Eight bytes of stored formula count as one, so this bounds memory too.
pub const MOST_OPERATIONS: usize = 60_000_000;

/// Levels of nesting, with those of the functions that are called.
pub const DEEPEST_EVALUATION: usize = 4000;

pub fn too_large(span: Span) -> Error {
    let text = format!("this unrolls past the limit of {} million operations", MOST_OPERATIONS / 1_000_000);
    Error::at(span, text, "too large").with_help("check the sizes and ranges that it uses")
}
