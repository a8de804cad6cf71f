//! The arguments that name a problem, and those that say how hard to work on it.

use super::parse;
use socc::diagnostic::Error;
use socc::model::{self, Override, Problem};
use socc::{Method, Options};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct ProblemArgs {
    /// The problem, a .soc file
    #[arg(value_hint = clap::ValueHint::FilePath)]
    pub file: PathBuf,
    /// Replace a param, beta, T or start; may be repeated
    #[arg(long = "set", value_name = "NAME=VALUE")]
    pub overrides: Vec<Override>,
}

impl ProblemArgs {
    pub fn load(&self) -> Result<Problem, Error> {
        model::load(&self.file, &self.overrides)
    }
}

#[derive(clap::Args)]
pub struct EffortArgs {
    #[arg(long, value_enum, default_value_t)]
    method: Method,
    /// The control's mean squared error over its mean square
    #[arg(long, default_value = "1e-4", value_parser = parse::positive, allow_negative_numbers = true)]
    tol: f64,
    /// Stop after this long, with the best result so far
    #[arg(long, value_name = "SECONDS", value_parser = parse::positive, allow_negative_numbers = true)]
    pub max_time: Option<f64>,
    /// The same seed gives the same result
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

impl EffortArgs {
    pub fn options(&self) -> Options {
        Options { method: self.method, tol: self.tol, seed: self.seed, ..Options::default() }
    }
}
