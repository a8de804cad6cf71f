//! `socc derive`: the drift and the effective potential, as formulas or at points.

use super::input::ProblemArgs;
use super::{Output, Status};
use socc::diagnostic::Error;
use socc::kernel::Kernel;
use socc::model::Problem;
use socc::symbolic::Node;
use socc::table;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    problem: ProblemArgs,
    /// Print the potential at these points: CSV, .npy, or - for standard input
    #[arg(long, value_name = "POINTS")]
    at: Option<PathBuf>,
}

pub fn run(args: Args, output: Output) -> Result<Status, Error> {
    let mut problem = args.problem.load()?;
    let potential = problem.effective_potential().ok_or_else(|| Error::unsolvable("the drift is no gradient"))?;
    match &args.at {
        Some(points) => print_at(&problem, potential, points, output)?,
        None => output.text(problem.show(potential))?,
    }
    Ok(Status::Done)
}

fn print_at(problem: &Problem, potential: Node, points: &Path, output: Output) -> Result<(), Error> {
    let points = table::points(points, &problem.names)?;
    let values = Kernel::compile(&problem.graph, &[potential], problem.dim())?.eval(&points);
    output.table(&["potential".into()], &[values.data()])
}
