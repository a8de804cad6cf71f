//! A language and compiler for stochastic optimal control.
//!
//! A problem asks for the feedback u(x, t) that minimises `E[∫ (½|u|² + f) dt + g]` for
//! `dX = (b + σu) dt + β^(-1/2) σ dW`. [`parse`] or [`load`] reads one, and [`solve()`] gives a [`Solution`]:
//!
//! ```
//! let problem = socc::parse("state x \n f = x^2 / 2 \n beta = 2 \n T = 1 \n start = 1", &[])?;
//! let solution = socc::solve(&problem, &socc::Options::default())?;
//! assert!(solution.summary.converged);
//!
//! // This regulator has u = −tanh(T − t) x.
//! let u = solution.control(&[3.0], 0.25)?;
//! assert!((u[0] + 3.0 * 0.75_f64.tanh()).abs() < 1e-9);
//!
//! // Paths under that control cost what the solve predicts.
//! let found = solution.simulate(&socc::simulate::Options::default())?.cost.unwrap();
//! assert!((found.estimate - solution.summary.cost.unwrap().estimate).abs() < 4.0 * found.error);
//! # Ok::<(), socc::Error>(())
//! ```
//!
//! [`Solution::save`] and [`Solution::load`] keep it in one file, and [`export`] prints it as Python or C.
//! [`solve_monitored`] adds progress reports, a limit on the time, and a flag that stops the solve.
//!
//! The derivation prints the same text on every run, so a test can hold your own problem to a snapshot:
//!
//! ```
//! use socc::derive::{Part, equations, text};
//!
//! let source = "param k = 1 \n state x[20] \n E = k * sum(x^2) / 2 \n f = sum(x^2)";
//! let problem = socc::parse(source, &[socc::Override::new("k", "2")])?;
//! let potential = text(&equations(&problem, &[Part::Potential]));
//! insta::assert_snapshot!(potential, @"potential = 6 * sum(x^2) - 40");
//! # Ok::<(), socc::Error>(())
//! ```

pub mod check;
pub mod derive;
pub mod diagnostic;
pub mod export;
pub mod model;
pub mod policy;
pub mod report;
pub mod simulate;
pub mod solve;
pub mod store;

// The compiler's insides, which the command line, the tests and the benchmarks also use.
#[doc(hidden)]
pub mod kernel;
#[doc(hidden)]
pub mod numeric;
#[doc(hidden)]
pub mod symbolic;
#[doc(hidden)]
pub mod syntax;
#[doc(hidden)]
pub mod table;

pub use diagnostic::Error;
pub use model::{Override, Problem, load, parse};
#[doc(inline)]
pub use numeric::{Batch, Estimate};
pub use policy::{Evaluation, Time};
pub use solve::{Method, Monitor, Options, Spectrum, spectrum};
pub use store::Solution;

/// Checks the problem's assumptions, and solves it by the best method for its structure.
///
/// A problem with no solution is an error. A solve that misses its tolerance is not: see `summary.converged`.
///
/// ```
/// let problem = socc::parse("state x \n f = -x^4 \n T = 1", &[])?;
/// let refusal = socc::solve(&problem, &socc::Options::default()).unwrap_err();
/// assert_eq!(refusal.kind(), socc::diagnostic::Kind::Unsolvable);
/// # Ok::<(), socc::Error>(())
/// ```
pub fn solve(problem: &Problem, options: &Options) -> Result<Solution, Error> {
    solve_monitored(problem, options, &Monitor::new())
}

/// As [`solve()`]. If the monitor asks it to stop, it returns the best result so far.
pub fn solve_monitored(problem: &Problem, options: &Options, monitor: &Monitor) -> Result<Solution, Error> {
    let checks = check::check(problem);
    let (notes, check::Checks { mut problem, regime, refusal, .. }) = (checks.notes(), checks);
    refusal.map_or(Ok(()), Err)?;
    let solve::Outcome { policy, mut summary, resume } = solve::solve(&problem, regime, options, monitor)?;
    summary.notes.splice(0..0, notes);
    problem.compact();
    Ok(Solution { summary, tolerance: options.tol, problem, policy, resume })
}
