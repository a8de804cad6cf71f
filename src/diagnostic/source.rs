//! Source texts, and places in them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub name: String,
    pub text: Arc<str>,
}

/// Bytes `start..end` of source number `file`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Span {
    pub file: usize,
    pub start: usize,
    pub end: usize,
}

impl Span {
    /// From the start of this span to the end of `other`.
    pub fn to(self, other: Span) -> Span {
        Span { end: other.end, ..self }
    }

    /// The text that the span covers, or nothing if it lies outside `sources`.
    pub fn text(self, sources: &[Source]) -> &str {
        sources.get(self.file).and_then(|source| source.text.get(self.start..self.end)).unwrap_or_default()
    }

    /// The file's name, the line and the column, which count from 1.
    pub fn position(self, sources: &[Source]) -> Option<(&str, usize, usize)> {
        let source = sources.get(self.file).filter(|source| source.text.get(self.start..self.end).is_some())?;
        let before = &source.text[..self.start];
        let column = before.chars().rev().take_while(|&letter| letter != '\n').count();
        Some((&source.name, before.matches('\n').count() + 1, column + 1))
    }
}
