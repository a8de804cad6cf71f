//! The command line. Each command is a module with its `Args` and a `run`; nothing else in the crate prints.

mod derive;
mod input;
mod output;
mod parse;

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
    /// Print the drift and the effective potential
    Derive(derive::Args),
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
        Command::Derive(args) => derive::run(args, output),
    }
}
