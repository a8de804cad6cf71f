//! `socc solve`: check, solve, save, and say what was found.

use super::input::{EffortArgs, ProblemArgs};
use super::output::Output;
use super::progress::Bar;
use super::{Status, parse, summary};
use socc::solve::{Correction, Loss, Optimizer};
use socc::{Error, Options, Solution, store};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    problem: ProblemArgs,
    /// Where to save the solution [default: the file's stem, any --set values, and .sol]
    #[arg(short, long, value_name = "SOLUTION")]
    output: Option<PathBuf>,
    #[command(flatten)]
    effort: EffortArgs,
    /// Go on from an earlier solution, of this problem or a neighbouring one
    #[arg(long, value_name = "SOLUTION")]
    from: Option<PathBuf>,
    /// What fits the ground state [default: relative]
    #[arg(long, value_enum, help_heading = NEURAL)]
    loss: Option<Loss>,
    /// What fits the part of the control that depends on time [default: residual]
    #[arg(long, value_enum, help_heading = NEURAL)]
    correction: Option<Correction>,
    /// What minimises the losses [default: gauss-newton]
    #[arg(long, value_enum, help_heading = NEURAL)]
    optimizer: Option<Optimizer>,
    /// The time from which the correction holds [default: from the measured error]
    #[arg(long, value_name = "TIME", value_parser = parse::non_negative, allow_negative_numbers = true)]
    #[arg(help_heading = NEURAL)]
    t_cut: Option<f64>,
}

const NEURAL: &str = "Options that imply the neural method";

pub fn run(args: Args, output: Output) -> Result<Status, Error> {
    let Args { loss, correction, optimizer, t_cut, .. } = args;
    let problem = args.problem.load()?;
    let file = args.output.unwrap_or_else(|| store::default_name(&args.problem.file, &problem.origin.overrides));
    store::ensure_replaceable(&file)?;
    let mut warm_start = None;
    if let Some(from) = &args.from {
        let earlier = Solution::load(from)?;
        warm_start = earlier.warm_start_for(&problem)?;
        if warm_start.is_none() {
            output.note(format!("{} holds no network to go on from, so this solve starts afresh.", from.display()));
        }
    }
    let options = Options { loss, correction, optimizer, t_cut, warm_start, ..args.effort.options() };
    let bar = Bar::new("checking");
    let monitor = bar.monitor(options.tol, args.effort.max_time);
    let solution = socc::solve_monitored(&problem, &options, &monitor)?;
    let was_stopped = monitor.should_stop();
    let saved = solution.save(&file);
    drop(bar);
    // The numbers are worth having even if the disk is full.
    if saved.is_ok() || !output.json {
        output.result(&summary::json(&solution, &file), || summary::text(&solution))?;
    }
    saved?;
    output.note(format!("Saved {} after {:.2} s.", file.display(), monitor.seconds()));
    if solution.summary.converged {
        return Ok(Status::Done);
    }
    let (cause, remedy) = match (was_stopped, solution.resume.is_some()) {
        (true, true) => ("The solve was stopped before it reached its tolerance", " Go on from it with --from."),
        (true, false) => ("The solve was stopped before it reached its tolerance", ""),
        (false, _) => ("The solve could not reach its tolerance", ""),
    };
    output.note(format!("{cause}. The file holds the best result, and is marked so.{remedy}"));
    Ok(Status::Unsettled)
}
