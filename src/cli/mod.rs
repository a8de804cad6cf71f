//! The command line. Each command is a module with its `Args` and a `run`; nothing else in the crate prints.

mod check;
mod completions;
mod derive;
mod eval;
mod export;
mod input;
mod new;
mod output;
mod parse;
mod progress;
mod report;
mod simulate;
mod solve;
mod spectrum;
mod summary;

use clap::{Parser, Subcommand};
use output::Output;
use socc::diagnostic::Error;
use std::num::NonZeroUsize;
use std::process::ExitCode;

/// A language and compiler for stochastic optimal control.
#[derive(Parser)]
#[command(name = "socc", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print results and errors as JSON, with every digit
    #[arg(long, global = true)]
    json: bool,
    /// How many threads to use [default: all cores]
    #[arg(long, global = true, value_name = "N", value_parser = parse::threads)]
    threads: Option<NonZeroUsize>,
}

#[derive(Subcommand)]
enum Command {
    /// Start a commented problem file from an example
    New(new::Args),
    /// Prove or refute the method's assumptions
    Check(check::Args),
    /// Print the drift and the effective potential
    Derive(derive::Args),
    /// Solve a problem, print a summary, and save the solution
    Solve(solve::Args),
    /// Print a solution's value and control at given points
    Eval(eval::Args),
    /// Print the lowest eigenvalues, or the eigenfunctions at given points
    Spectrum(spectrum::Args),
    /// Run the controlled process: its cost, and rare events of the free process by importance sampling
    Simulate(simulate::Args),
    /// Write a page of plots for a solution
    Report(report::Args),
    /// Print a solution as Python or C
    Export(export::Args),
    /// Print a script that completes commands in a shell
    Completions(completions::Args),
}

/// How a command that gave its result ended. The discriminant is the exit status.
#[derive(Clone, Copy)]
enum Status {
    Done = 0,
    /// An assumption is violated.
    Violated = 3,
    /// An assumption is undecided, or the tolerance was not reached.
    Unsettled = 4,
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let output = Output { json: cli.json };
    match run(cli, output) {
        Ok(status) => ExitCode::from(status as u8),
        Err(error) => {
            output.error(&error);
            ExitCode::from(error.exit_code())
        }
    }
}

fn run(cli: Cli, output: Output) -> Result<Status, Error> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(cli.threads.map_or(0, NonZeroUsize::get));
    pool.build_global().map_err(|cause| Error::usage(format!("cannot start the threads: {cause}")))?;
    match cli.command {
        Command::New(args) => new::run(args, output),
        Command::Check(args) => check::run(args, output),
        Command::Derive(args) => derive::run(args, output),
        Command::Solve(args) => solve::run(args, output),
        Command::Eval(args) => eval::run(args, output),
        Command::Spectrum(args) => spectrum::run(args, output),
        Command::Simulate(args) => simulate::run(args, output),
        Command::Report(args) => report::run(args, output),
        Command::Export(args) => export::run(args, output),
        Command::Completions(args) => completions::run(args, output),
    }
}
