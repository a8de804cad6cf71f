//! `socc derive`: the drift and the effective potential, as formulas or at points.

use super::input::ProblemArgs;
use super::{Output, Status};
use serde_json::json;
use socc::diagnostic::Error;
use socc::kernel::Kernel;
use socc::model::Problem;
use socc::{check, derive, table};
use std::path::{Path, PathBuf};

const NO_POTENTIAL: &str = "there is no effective potential, since the drift was not shown to be a gradient";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    problem: ProblemArgs,
    /// How to write the formulas
    #[arg(long, value_enum, default_value = "text", conflicts_with = "at")]
    format: Format,
    /// Print the potential at these points: CSV, .npy, or - for standard input
    #[arg(long, value_name = "POINTS")]
    at: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Latex,
}

pub fn run(args: Args, output: Output) -> Result<Status, Error> {
    let problem = args.problem.load()?;
    let problem = if problem.energy.is_some() { problem } else { check::with_energy(&problem) };
    match &args.at {
        Some(points) => print_values(problem, points, output)?,
        None => print_formulas(&problem, args.format, output)?,
    }
    Ok(Status::Done)
}

fn print_formulas(problem: &Problem, format: Format, output: Output) -> Result<(), Error> {
    let equations = derive::derivation(problem);
    if equations.is_empty() {
        return Err(Error::file("the formulas are too large to write out")
            .with_help("make the problem smaller with --set, or ask for values with --at"));
    }
    let sides = equations.iter().map(|equation| equation.sides());
    let list: Vec<_> = sides.map(|(name, formula)| json!({"name": name, "formula": formula})).collect();
    output.result(&json!({"equations": list, "latex": derive::latex(&equations)}), || match format {
        Format::Text => derive::text(&equations),
        Format::Latex => derive::latex(&equations),
    })?;
    if problem.energy.is_none() {
        output.note(format!("{NO_POTENTIAL}; `socc check` says why"));
    }
    Ok(())
}

fn print_values(mut problem: Problem, points: &Path, output: Output) -> Result<(), Error> {
    let missing = || Error::unsolvable(NO_POTENTIAL).with_help("`socc check` says why");
    let potential = problem.effective_potential().ok_or_else(missing)?;
    let points = table::points(points, &problem.names)?;
    let values = Kernel::compile(&problem.graph, &[potential], problem.dim())?.eval(&points);
    if let Some(row) = values.data().iter().position(|value| !value.is_finite()) {
        let what = format!("the potential of point {}", row + 1);
        let traced = problem.undefined_at(&what, potential, &points.point(row));
        return Err(traced.unwrap_or_else(|| Error::file(format!("{what} is not finite"))));
    }
    output.table(&["potential".into()], &[values.data()])
}
