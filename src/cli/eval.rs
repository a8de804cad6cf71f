//! `socc eval`: the value and the control at given points.

use super::Status;
use super::output::Output;
use socc::store::csv::control_names;
use socc::{Batch, Error, Solution, Time, table};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// A file that `socc solve` saved
    solution: PathBuf,
    /// A CSV or .npy file, or - for standard input. Each row is t and then the state
    #[arg(long, value_name = "POINTS")]
    at: PathBuf,
    /// Use the control far from the horizon. Each row is then the state alone
    #[arg(long)]
    long_run: bool,
}

pub fn run(args: Args, output: Output) -> Result<Status, Error> {
    let solution = Solution::load(&args.solution)?;
    let (names, dim) = (&solution.problem.names, solution.problem.dim());
    let found = if args.long_run {
        solution.policy.stationary()?;
        solution.eval_long_run(&table::points(&args.at, names)?)?
    } else {
        let rows = table::points(&args.at, &[&["t".to_owned()], &names[..]].concat())?;
        let (times, states) = rows.data().split_at(rows.len());
        solution.eval(Time::Each(times), &Batch::new(dim, rows.len(), states.to_vec()))?
    };
    let flags: Vec<f64> = found.extrapolated.iter().map(|&flag| u8::from(flag).into()).collect();
    let header: Vec<_> =
        ["value".into()].into_iter().chain(control_names(dim)).chain(["extrapolated".into()]).collect();
    let controls = (0..dim).map(|index| found.control.coordinate(index));
    let columns: Vec<_> = [&found.value[..]].into_iter().chain(controls).chain([&flags[..]]).collect();
    output.table(&header, &columns)?;
    super::summary::warn_if_short(&solution, output);
    Ok(Status::Done)
}
