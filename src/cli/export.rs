//! `socc export`: a solution as Python or C.

use super::Status;
use super::output::Output;
use socc::{Error, Solution, export, store};
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Args {
    /// A file that `socc solve` saved
    solution: PathBuf,
    #[arg(long, value_enum)]
    to: Language,
    /// Where to save the code [default: standard output, or on a terminal STEM.py or STEM.c]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// What the C functions' names begin with, so that several controls can be linked together
    #[arg(long, default_value = "socc", value_parser = identifier)]
    prefix: String,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Language {
    /// One module that needs only NumPy, and also takes PyTorch tensors
    Python,
    /// One C99 file
    C,
}

fn identifier(text: &str) -> Result<String, &'static str> {
    export::is_identifier(text).then(|| text.into()).ok_or("it must be a letter, and then letters, digits or _")
}

pub fn run(args: Args, output: Output) -> Result<Status, Error> {
    let solution = Solution::load(&args.solution)?;
    let write = |out: &mut dyn Write| match args.to {
        Language::Python => export::python(&solution, out),
        Language::C => export::c(&solution, &args.prefix, out),
    };
    let default = || (output.json || io::stdout().is_terminal()).then(|| default_name(&args.solution, args.to));
    match args.output.clone().or_else(default).filter(|file| file != Path::new("-")) {
        None => output.write(write)?,
        Some(file) => {
            store::ensure_own(&file, "an export", export::is_export)?;
            store::write_atomically(&file, write)?;
            output.note(format!("Saved {}.", file.display()));
            if output.json {
                output.result(&serde_json::json!({"export": file.to_string_lossy()}), String::new)?;
            }
        }
    }
    super::summary::warn_if_short(&solution, output);
    Ok(Status::Done)
}

/// A name that Python can import.
fn default_name(solution: &Path, language: Language) -> PathBuf {
    let stem = solution.file_stem().unwrap_or_default().to_string_lossy();
    let stem = stem.replace("=-", "=m").replace('.', "p").replace(|letter: char| !letter.is_alphanumeric(), "_");
    format!("{stem}.{}", ["py", "c"][language as usize]).into()
}
