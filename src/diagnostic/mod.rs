//! The one error type of the crate: messages that point into source files, as text or as JSON.

mod render;
mod source;

pub use source::{Source, Span};

/// What went wrong, which decides the exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A file is wrong or cannot be read.
    File,
    /// The command line is wrong.
    Usage,
    /// The problem has no solution, or none by the method asked for.
    Unsolvable,
}

/// One complaint. Its first label is the main place.
#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    pub text: String,
    pub labels: Vec<(Span, String)>,
    pub help: Option<String>,
}

/// One or more messages. The `with_` methods add to the last of them.
#[derive(Clone, Debug)]
pub struct Error {
    kind: Kind,
    messages: Vec<Message>,
    sources: Vec<Source>,
}

impl Error {
    fn new(kind: Kind, text: String) -> Self {
        Error { kind, messages: vec![Message { text, labels: Vec::new(), help: None }], sources: Vec::new() }
    }

    pub fn file(text: impl Into<String>) -> Self {
        Self::new(Kind::File, text.into())
    }

    pub fn usage(text: impl Into<String>) -> Self {
        Self::new(Kind::Usage, text.into())
    }

    pub fn unsolvable(text: impl Into<String>) -> Self {
        Self::new(Kind::Unsolvable, text.into())
    }

    /// A fault in a file, at a place.
    pub fn at(span: Span, text: impl Into<String>, label: impl Into<String>) -> Self {
        Self::file(text).with_label(span, label)
    }

    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.last().help = Some(help.into());
        self
    }

    /// Points at a place. It is shown once [`Error::with_sources`] has supplied the text.
    pub fn with_label(mut self, span: Span, label: impl Into<String>) -> Self {
        self.last().labels.push((span, label.into()));
        self
    }

    /// Adds the call that led to the fault. It becomes the main place if the fault lies in another file.
    pub fn with_caller(mut self, span: Span) -> Self {
        let labels = &mut self.last().labels;
        if labels.first().is_some_and(|(main, _)| main.file != span.file) {
            labels.insert(0, (span, "in this call".into()));
        } else if labels.len() < 4 {
            labels.push((span, "in this call".into()));
        }
        self
    }

    /// Moves an error in another file to the place that led there. Its own position goes into the text.
    pub fn reached_from(self, span: Span, label: &str) -> Self {
        let Message { text, labels, help } = self.messages[0].clone();
        let position = labels.first().and_then(|(place, _)| place.position(&self.sources));
        let prefix = position.map(|(name, line, column)| format!("{name}:{line}:{column}: ")).unwrap_or_default();
        let message = Message { text: prefix + &text, labels: vec![(span, label.into())], help };
        Error { messages: vec![message], sources: Vec::new(), ..self }
    }

    pub fn with_kind(self, kind: Kind) -> Self {
        Error { kind, ..self }
    }

    pub fn with_sources(mut self, sources: &[Source]) -> Self {
        self.sources = sources.to_vec();
        self
    }

    /// This error's messages, then those of `other`.
    pub fn and(mut self, other: Error) -> Self {
        self.messages.extend(other.messages);
        self
    }

    fn last(&mut self) -> &mut Message {
        self.messages.last_mut().expect("an error has a message")
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    pub fn exit_code(&self) -> u8 {
        match self.kind {
            Kind::File => 1,
            Kind::Usage => 2,
            Kind::Unsolvable => 3,
        }
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(self.render(false).trim_end())
    }
}

impl std::error::Error for Error {}

/// The candidate that `word` is most likely a slip for.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let lower = word.to_lowercase();
    let length = word.chars().count();
    let scored = candidates.into_iter().filter(|candidate| *candidate != word && length <= 100);
    let scored = scored.map(|candidate| (strsim::osa_distance(&lower, &candidate.to_lowercase()), candidate));
    scored.filter(|(distance, _)| *distance <= length / 3).min().map(|(_, candidate)| candidate)
}

/// `1 row`, `2 rows`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
