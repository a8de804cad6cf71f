//! Results go to standard output and messages to standard error. A reader that has gone away is no fault.

use serde::Serialize;
use socc::diagnostic::Error;
use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Write};

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints `data` under `--json`, and otherwise `text`.
    pub fn result<T: Display>(self, data: &impl Serialize, text: impl FnOnce() -> T) -> Result<(), Error> {
        if !self.json {
            return self.text(text());
        }
        self.write(|out| {
            serde_json::to_writer_pretty(&mut *out, data)?;
            writeln!(out)
        })
    }

    /// Prints `text` with one line end after it.
    pub fn text(self, text: impl Display) -> Result<(), Error> {
        self.write(|out| writeln!(out, "{}", text.to_string().trim_end()))
    }

    /// Prints columns of equal length as CSV, or under `--json` as one array for each name.
    pub fn table(self, names: &[String], columns: &[&[f64]]) -> Result<(), Error> {
        if !self.json {
            return self.write(|out| socc::store::csv::write(out, names, columns));
        }
        self.write(|out| {
            serde::Serializer::collect_map(&mut serde_json::Serializer::new(&mut *out), names.iter().zip(columns))?;
            writeln!(out)
        })
    }

    pub fn write(self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Error> {
        let mut out = io::BufWriter::new(io::stdout().lock());
        match write(&mut out).and_then(|()| out.flush()) {
            Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
                Err(Error::file(format!("cannot write to standard output: {cause}")))
            }
            _ => Ok(()),
        }
    }

    /// A line on standard error.
    pub fn note(self, text: impl Display) {
        // There is nowhere left to report a failure to.
        writeln!(io::stderr(), "{text}").ok();
    }

    pub fn error(self, error: &Error) {
        self.note(error.render(has_color(&io::stderr())).trim_end());
        if self.json {
            self.result(&error.to_json(), String::new).ok();
        }
    }
}

pub fn has_color(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}
