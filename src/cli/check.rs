//! `socc check`: a verdict on each assumption, then each violation with its source and its remedy.

use super::Status;
use super::input::ProblemArgs;
use super::output::{Output, has_color};
use socc::check::{Assumption, Checks, Verdict, check};
use socc::diagnostic::Error;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    problem: ProblemArgs,
}

pub fn run(args: Args, output: Output) -> Result<Status, Error> {
    let checks = check(&args.problem.load()?);
    output.result(&checks.to_json(), || text(&checks))?;
    Ok(match checks.verdict() {
        Verdict::Holds => Status::Done,
        Verdict::Unknown => Status::Unsettled,
        Verdict::Violated => Status::Violated,
    })
}

fn text(checks: &Checks) -> String {
    let (mut table, mut details) = (String::new(), Vec::<Error>::new());
    let mut row = |indent: &str, Assumption { title, finding, parts, .. }: &Assumption| {
        let is_detailed = parts.is_empty() && finding.verdict == Verdict::Violated;
        let reason = if is_detailed || !parts.is_empty() { "" } else { &finding.reason };
        table += format!("{:30}{:10}{reason}", format!("{indent}{title}"), finding.verdict.name()).trim_end();
        table.push('\n');
        if is_detailed && details.iter().all(|earlier| !earlier.messages()[0].text.ends_with(&finding.reason)) {
            details.push(finding.to_error("", &checks.problem.origin.sources));
        }
    };
    for assumption in &checks.assumptions {
        row("", assumption);
        assumption.parts.iter().for_each(|part| row("  ", part));
    }
    if let Some(refusal) = &checks.refusal {
        details.retain(|detail| !refusal.messages()[0].text.ends_with(&detail.messages()[0].text));
        details.push(refusal.clone());
    }
    let details: String =
        details.iter().map(|detail| format!("\n{}", detail.render(has_color(&std::io::stdout())))).collect();
    let outlook = match checks.refusal {
        Some(_) => "\n`socc solve` refuses this problem.",
        None if checks.verdict() == Verdict::Holds => "",
        None => "\n`socc solve` goes on, and names the guarantees that are lost.",
    };
    format!("{table}{details}{outlook}")
}
