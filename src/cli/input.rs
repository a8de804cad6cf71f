//! The arguments that name a problem.

use socc::diagnostic::Error;
use socc::model::{self, Override, Problem};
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
