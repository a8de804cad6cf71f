//! `socc spectrum`: the lowest eigenvalues, or the eigenfunctions at given points.

use super::Status;
use super::input::{EffortArgs, ProblemArgs};
use super::output::Output;
use super::progress::Bar;
use super::summary::Rows;
use serde_json::json;
use socc::{Error, Estimate, Spectrum, table};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    problem: ProblemArgs,
    /// How many levels, each counted as often as its multiplicity
    #[arg(short = 'k', long = "levels", value_name = "N", default_value_t = 2)]
    count: usize,
    /// Print the eigenfunctions at these points: a CSV or .npy file, or - for standard input
    #[arg(long, value_name = "POINTS")]
    at: Option<PathBuf>,
    #[command(flatten)]
    effort: EffortArgs,
}

pub fn run(args: Args, output: Output) -> Result<Status, Error> {
    let problem = args.problem.load()?;
    let points = args.at.map(|file| table::points(&file, &problem.names)).transpose()?;
    let bar = Bar::new("checking");
    let options = args.effort.options();
    let found = socc::spectrum(&problem, args.count, &options, &bar.monitor(options.tol, args.effort.max_time))?;
    drop(bar);
    let Spectrum { method, why, converged, eigenvalues, eigenfunctions } = &found;
    let values = points.map(|points| eigenfunctions(&points)).transpose()?;
    let columns: Option<Vec<&[f64]>> =
        values.as_ref().map(|values| (0..values.width()).map(|level| values.coordinate(level)).collect());
    match columns {
        Some(columns) if !output.json => {
            output.table(&(0..columns.len()).map(|level| format!("phi{level}")).collect::<Vec<_>>(), &columns)?;
        }
        columns => {
            let multiplicities = multiplicities(eigenvalues);
            let data = json!({
                "method": method, "why": why, "converged": converged, "eigenvalues": eigenvalues,
                "multiplicities": multiplicities, "eigenfunctions": columns,
            });
            output.result(&data, || text(&found, &multiplicities))?;
        }
    }
    if values.is_some_and(|values| !values.data().iter().all(|value| value.is_finite())) {
        output.note("Some points lie too far out for an eigenfunction to be known there, and have no number for it.");
    }
    if *converged {
        return Ok(Status::Done);
    }
    output.note("The levels did not all converge. These are the best that were found.");
    Ok(Status::Unsettled)
}

/// For each level, how many of those given agree with it within their errors.
fn multiplicities(levels: &[Estimate]) -> Vec<usize> {
    let agree = |a: &Estimate, b: &Estimate| (b.estimate - a.estimate).abs() <= 2.0 * (a.error + b.error);
    levels.chunk_by(agree).flat_map(|same| vec![same.len(); same.len()]).collect()
}

fn text(found: &Spectrum, multiplicities: &[usize]) -> String {
    let mut rows = Rows::default();
    rows.add("Method", format!("{}: {}\n", found.method, found.why));
    for (index, (level, count)) in found.eigenvalues.iter().zip(multiplicities).enumerate() {
        let digits = index.to_string();
        let subscript = digits.bytes().filter_map(|digit| "₀₁₂₃₄₅₆₇₈₉".chars().nth(usize::from(digit - b'0')));
        let more = if multiplicities.last().is_some_and(|last| index + last >= multiplicities.len()) {
            " or more"
        } else {
            ""
        };
        let remark =
            if *count > 1 { format!("one of {count}{more} that agree within their errors") } else { String::new() };
        rows.number(&format!("λ{}", String::from_iter(subscript)), Some(*level), remark);
    }
    rows.with_notes(&[])
}
