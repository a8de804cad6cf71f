//! `socc simulate`: run the controlled process.

use super::output::Output;
use super::progress::Bar;
use super::summary::{Rows, rounded, warn_if_short};
use super::{Status, parse};
use socc::simulate::{Control, Distance, Options, Scheme, Simulation};
use socc::{Error, Solution, store};
use std::path::PathBuf;

/// The rows of the table of distances.
const SHOWN_TIMES: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// A file that `socc solve` saved
    solution: PathBuf,
    /// How many paths to run
    #[arg(long, value_name = "N", default_value_t = Options::default().paths)]
    paths: usize,
    /// The step [default: from the stiffness and the measured bias]
    #[arg(long, value_parser = parse::positive, allow_negative_numbers = true)]
    dt: Option<f64>,
    #[arg(long, value_enum, default_value = "continuous")]
    scheme: Scheme,
    #[arg(long, value_enum, default_value = "optimal")]
    control: Control,
    /// Start here: the coordinates with commas between them, or one number for all
    #[arg(long, value_name = "X", value_parser = parse::vector, allow_hyphen_values = true)]
    start: Option<std::vec::Vec<f64>>,
    /// How long to run an endless problem [default: from its stiffness]
    #[arg(long, value_parser = parse::positive, allow_negative_numbers = true)]
    time: Option<f64>,
    /// The same seed gives the same result, on any number of threads
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Measure the L² distance to another solution's control, along these paths
    #[arg(long, value_name = "SOLUTION")]
    against: Option<PathBuf>,
    /// Save paths as .npy or .csv: t, the state, the control, and the logarithm of the weight
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Save only the first N paths [default: all]
    #[arg(long, value_name = "N", requires = "save")]
    keep: Option<std::num::NonZeroUsize>,
    /// Record saved paths and distances at the ends of N even intervals
    #[arg(long, value_name = "N", default_value_t = Options::default().frames)]
    frames: usize,
}

pub fn run(args: Args, output: Output) -> Result<Status, Error> {
    let Args { paths, dt, scheme, control, start, time: duration, seed, frames, .. } = args;
    if let Some(file) = &args.save {
        store::PathsFormat::of(file)?;
        store::ensure_writable(file)?;
    }
    let solution = Solution::load(&args.solution)?;
    let other = args.against.as_ref().map(Solution::load).transpose()?;
    let against = other.as_ref().map(|other| other.control_over(solution.problem.horizon)).transpose()?;
    let keep = if args.save.is_some() { args.keep.map_or(paths, usize::from) } else { 0 };
    let options = Options { paths, seed, control, scheme, dt, start, duration, keep, frames, against };
    let bar = Bar::new("simulating");
    let found = solution.simulate_with_progress(&options, &|share| bar.set(share))?;
    drop(bar);
    if let Some(file) = &args.save {
        store::save_paths(file, &found.kept, &solution.problem.names)?;
        output.note(format!(
            "Saved {} paths at {} times in {}.",
            found.kept.len(),
            found.kept.times().len(),
            file.display()
        ));
    }
    output.result(&found, || text(&found, &solution, &options))?;
    warn_if_short(&solution, output);
    Ok(Status::Done)
}

fn text(found: &Simulation, solution: &Solution, options: &Options) -> String {
    let (Solution { problem, summary, .. }, mut rows) = (solution, Rows::default());
    let control = ["the solution's control", "the long-run control", "no control"][options.control as usize];
    rows.add("Paths", format!("{} under {control}, up to t = {}", found.paths, rounded(found.duration)));
    let scheme = if options.scheme == Scheme::Euler { "of the Euler chain" } else { "for continuous time" };
    rows.add("Steps", format!("{} {scheme}\n", found.steps));

    let least = match &options.start {
        Some(start) => solution.value(&start.iter().copied().cycle().take(problem.dim()).collect::<Vec<_>>(), 0.0).ok(),
        None => summary.cost.map(|cost| cost.estimate),
    };
    let remark = |name: &str, number: Option<f64>| number.map_or(String::new(), |x| format!("{name} {}", rounded(x)));
    rows.number("Cost", found.cost, remark("the solve gives a least cost of", least));
    let least_rate = summary.lambda0.map(|lambda0| problem.cost_rate(lambda0.estimate));
    rows.number("Cost rate", found.cost_rate, remark("the solve gives a least rate of", least_rate));
    // From a random start the mean cost and the log expectation are different averages.
    let is_fixed = options.start.is_some() || !problem.start.is_random();
    let predicted = least.filter(|_| is_fixed).map(|least| -problem.beta * least);
    rows.number("Log expectation", found.log_expectation, remark("the solve gives", predicted));
    if let Some(effective) = found.effective_paths {
        rows.add("Effective paths", format!("{effective:.0}"));
    }
    if let Some(gain) = found.gain {
        let gain = if gain < 1e4 { format!("{gain:.1}") } else { format!("{gain:.1e}") };
        rows.add("Gain", format!("{gain:<28} free paths for each of these, at equal error"));
    }
    found.distance.iter().for_each(|distance| add_distance(&mut rows, distance));
    rows.with_notes(&found.notes)
}

fn add_distance(rows: &mut Rows, Distance { squared, relative, times, over_time }: &Distance) {
    let share = relative.map_or(String::new(), |share| format!(", which is {share:.1e} of E∫|u|² dt"));
    rows.number("Distance", Some(*squared), format!("E∫|u − v|² dt{share}"));
    let mut shown: Vec<_> = (0..=SHOWN_TIMES).map(|row| row * (times.len() - 1) / SHOWN_TIMES).collect();
    shown.dedup();
    for frame in shown {
        rows.number(&format!("  t = {}", rounded(times[frame])), Some(over_time[frame]), "");
    }
}
