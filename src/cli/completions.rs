//! `socc completions`: a script that lets a shell complete commands and options.

use super::{Cli, Output, Status};
use clap::CommandFactory;
use socc::diagnostic::Error;

#[derive(clap::Args)]
#[command(after_help = "For bash, add this line to ~/.bashrc:\n  source <(socc completions bash)")]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: Args, output: Output) -> Result<Status, Error> {
    // The generator panics on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "socc", &mut script);
    output.write(|out| out.write_all(&script))?;
    Ok(Status::Done)
}
