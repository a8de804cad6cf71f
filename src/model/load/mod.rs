//! From files to a [`Problem`]: read the modules, check every name, then evaluate each definition to graph nodes.

mod builtins;
mod evaluate;
mod hints;
mod limits;
mod loops;
mod operators;
mod periodic;
mod program;
mod resolve;
mod settings;
mod sketch;
mod value;

pub use sketch::Sketch;

use std::path::Path;
use std::str::FromStr;

use super::Problem;
use crate::diagnostic::{Error, Kind};
use program::Program;

/// A run reports at most this many errors.
const MOST_ERRORS: usize = 20;

/// Enough for [`limits::DEEPEST_EVALUATION`] in any build. Only the pages that are touched take memory.
const STACK: usize = 256 << 20;

/// A `--set NAME=VALUE`: an expression in place of that of a `param`, `beta`, `T` or `start`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Override {
    pub name: String,
    pub value: String,
}

impl Override {
    pub fn new(name: &str, value: impl ToString) -> Self {
        Override { name: name.into(), value: value.to_string() }
    }
}

impl FromStr for Override {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('=').map(|(name, value)| (name.trim(), value.trim())) {
            Some((name, value)) if !name.is_empty() && !value.is_empty() => Ok(Override::new(name, value)),
            _ => Err("expected NAME=VALUE, such as beta=2".into()),
        }
    }
}

/// Reads a `.soc` file, with the modules and tables that it names.
pub fn load(path: impl AsRef<Path>, overrides: &[Override]) -> Result<Problem, Error> {
    let path = path.as_ref();
    build(path, &program::read_text(path)?, overrides)
}

/// Reads a problem from text. Files that it names are looked for in the current folder.
pub fn parse(text: &str, overrides: &[Override]) -> Result<Problem, Error> {
    build(Path::new("problem.soc"), text, overrides)
}

fn build(path: &Path, text: &str, overrides: &[Override]) -> Result<Problem, Error> {
    let work = || {
        let mut errors = Vec::new();
        let program = Program::read(path, text, overrides, &[], &mut errors);
        let order = resolve::order(&program, &mut errors);
        let problem = settings::assemble(&program, &order, &mut errors);
        problem.filter(|_| errors.is_empty()).ok_or_else(|| joined(errors, &program))
    };
    on_deep_stack(work)?
}

fn on_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T, Error> {
    std::thread::scope(|scope| match std::thread::Builder::new().stack_size(STACK).spawn_scoped(scope, work) {
        Ok(thread) => Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
        Err(cause) => Err(Error::file(format!("cannot start a thread to read the problem: {cause}"))),
    })
}

/// The errors in the order of the file. If all lie in `--set` values, it is the command line that is wrong.
fn joined(mut errors: Vec<Error>, program: &Program) -> Error {
    let place = |error: &Error| error.messages()[0].labels.first().map(|(span, _)| *span);
    errors.sort_by_key(place);
    errors.dedup_by(|next, kept| next.messages() == kept.messages());
    let is_usage = errors.iter().all(|error| place(error).is_some_and(|span| program.is_override(span)));
    let more = errors.len().saturating_sub(MOST_ERRORS);
    errors.truncate(MOST_ERRORS);
    errors.extend((more > 0).then(|| Error::file(format!("{more} more errors are not shown"))));
    let error = errors.into_iter().reduce(Error::and).expect("a file with no problem has an error");
    error.with_kind(if is_usage { Kind::Usage } else { Kind::File }).with_sources(&program.sources)
}
