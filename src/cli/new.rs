//! `socc new`: a commented file to start from.

use super::{Output, Status};
use clap::builder::{PossibleValue, PossibleValuesParser};
use socc::diagnostic::Error;
use socc::model::stdlib::EXAMPLES;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

const PREAMBLE: &str = "\
# socc chooses the feedback u(x, t) that minimises
#     E[ ∫ (|u|²/2 + f(X)) dt + g(X at T) ],   for   dX = (-∇E(X) + u) dt + dW / √beta,   X(0) = start.
# Edit this file, then run `socc check`, `socc derive` and `socc solve` on it.

";

#[derive(clap::Args)]
pub struct Args {
    /// The file to write; .soc is added if it is missing
    name: PathBuf,
    /// The example to copy [default: the one called NAME, or else starter]
    #[arg(long, short, value_name = "EXAMPLE", value_parser = examples())]
    example: Option<String>,
}

fn examples() -> PossibleValuesParser {
    let about = |text: &'static str| text.lines().next().unwrap_or_default().trim_start_matches("# ");
    PossibleValuesParser::new(EXAMPLES.iter().map(|(name, text)| PossibleValue::new(name).help(about(text))))
}

pub fn run(Args { name: mut path, example }: Args, output: Output) -> Result<Status, Error> {
    if path.extension().is_none_or(|extension| extension != "soc") {
        path.add_extension("soc");
    }
    let wanted = example.as_deref().or(path.file_stem().and_then(|stem| stem.to_str()));
    let (example, text) = EXAMPLES.iter().find(|(name, _)| Some(*name) == wanted).unwrap_or(&EXAMPLES[0]);
    let shown = path.display();
    let written = std::fs::File::create_new(&path).and_then(|mut file| write!(file, "{PREAMBLE}{text}"));
    written.map_err(|cause| match cause.kind() {
        ErrorKind::AlreadyExists => Error::file(format!("{shown} exists already")).with_help("choose another name"),
        _ => Error::file(format!("cannot write {shown}: {cause}")),
    })?;
    let data = serde_json::json!({"file": shown.to_string(), "example": example});
    output.result(&data, || format!("Wrote {shown} from the example {example}. Next: socc solve {shown}"))?;
    Ok(Status::Done)
}
