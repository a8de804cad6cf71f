//! A solution as code that needs no socc. Both languages print the same array program that `eval` runs.

mod c;
mod formula;
mod header;
mod python;
mod unit;

use crate::policy::{Output, Program};
use crate::store::Solution;
use std::io::{self, Write};

/// Writes one Python module that needs only NumPy, and also takes PyTorch tensors.
pub fn python(solution: &Solution, out: &mut dyn Write) -> io::Result<()> {
    python::write(solution, out)
}

/// Writes one C99 file. Its public names begin with `prefix` and an underscore, and `prefix` must be an identifier.
pub fn c(solution: &Solution, prefix: &str, out: &mut dyn Write) -> io::Result<()> {
    if !is_identifier(prefix) {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "the prefix is not an identifier"));
    }
    c::write(solution, prefix, out)
}

pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

/// Whether a file that begins with these bytes is an export.
pub fn is_export(opening: &[u8]) -> bool {
    String::from_utf8_lossy(opening).lines().next().is_some_and(|line| line.contains(header::MARK))
}

/// One public function of an export.
struct Entry<'a> {
    name: &'static str,
    meaning: &'static str,
    /// `None` where the solution has no long-run control.
    program: Option<&'a Program>,
    output: Output,
    takes_time: bool,
}

fn entries(solution: &Solution) -> [Entry<'_>; 5] {
    let timed = |name, meaning, output| Entry {
        name,
        meaning,
        program: solution.policy.optimal().ok(),
        output,
        takes_time: true,
    };
    let long_run = |name, meaning, output| Entry {
        name,
        meaning,
        program: solution.policy.long_run.as_ref(),
        output,
        takes_time: false,
    };
    [
        timed("control", "The control u(x, t). It adds sigma u to the drift.", Output::Control),
        timed("value", "The least cost from x at time t on.", Output::Value),
        timed("extrapolated", "Whether (x, t) lies outside the region in which the solver worked.", Output::Outside),
        long_run("long_run_control", "The control far from the horizon.", Output::Control),
        long_run("long_run_value", "The long-run value, up to a constant.", Output::Value),
    ]
}
