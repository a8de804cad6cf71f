//! Errors as annotated source text, by miette, and as JSON.

use miette::{GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic, NamedSource, Report};
use miette::{MietteError, MietteSpanContents, SourceCode, SourceSpan, SpanContents};
use serde_json::{Value, json};
use std::ops::Range;
use std::sync::Arc;

use super::{Error, Message, Span};

/// Longer passages are named by their position and not quoted.
const LONGEST_QUOTE: usize = 2000;

impl Error {
    pub fn render(&self, color: bool) -> String {
        let theme = if color { GraphicalTheme::unicode() } else { GraphicalTheme::unicode_nocolor() };
        let handler = GraphicalReportHandler::new_themed(theme).with_wrap_lines(false);
        let drawn = self.messages.iter().map(|message| {
            let mut text = String::new();
            match handler.render_report(&mut text, self.report(message).as_ref()) {
                Ok(()) => text,
                Err(_) => format!("{}\n", message.text),
            }
        });
        drawn.collect::<Vec<_>>().join("\n")
    }

    /// Quotes the labels in the first label's file, and lists the others by position.
    fn report(&self, message: &Message) -> Report {
        let file = message.labels.first().map(|(span, _)| span.file);
        let (mut text, mut quoted) = (message.text.clone(), Vec::new());
        for (span, label) in &message.labels {
            let Some((name, line, column)) = span.position(&self.sources) else { continue };
            if Some(span.file) == file
                && lines_of(&self.sources[span.file].text, span.start..span.end).len() <= LONGEST_QUOTE
            {
                let new =
                    if quoted.is_empty() { LabeledSpan::new_primary_with_span } else { LabeledSpan::new_with_span };
                quoted.push(new(Some(label.clone()).filter(|label| !label.is_empty()), span.start..span.end));
            } else {
                text += &format!("\n{name}:{line}:{column}: {label}");
            }
        }
        let mut diagnostic = MietteDiagnostic::new(text).with_labels(quoted);
        diagnostic.help.clone_from(&message.help);
        match file.and_then(|file| self.sources.get(file)) {
            Some(source) => Report::new(diagnostic)
                .with_source_code(NamedSource::new(&source.name, WholeLines(source.text.clone()))),
            None => Report::new(diagnostic),
        }
    }

    /// `{"errors": [{"message", "help", "labels": [{"file", "line", "column", "text", "label"}]}]}`.
    pub fn to_json(&self) -> Value {
        let label = |(span, label): &(Span, String)| {
            let (file, line, column) = span.position(&self.sources)?;
            Some(
                json!({"file": file, "line": line, "column": column, "text": span.text(&self.sources), "label": label}),
            )
        };
        let message = |message: &Message| {
            let labels: Vec<Value> = message.labels.iter().filter_map(label).collect();
            json!({"message": message.text, "help": message.help, "labels": labels})
        };
        json!({"errors": self.messages.iter().map(message).collect::<Vec<_>>()})
    }
}

fn lines_of(text: &str, part: Range<usize>) -> Range<usize> {
    let start = text[..part.start].rfind('\n').map_or(0, |before| before + 1);
    start..text[part.end..].find('\n').map_or(text.len(), |length| part.end + length)
}

/// A text whose context for a span is the span's own lines. miette offers either their neighbours too, or the bare span.
struct WholeLines(Arc<str>);

impl SourceCode for WholeLines {
    fn read_span<'a>(
        &'a self,
        span: &SourceSpan,
        context: usize,
        _: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        let part = span.offset()..span.offset() + span.len();
        let lines = lines_of(&self.0, part.clone());
        let shown = if context == 0 { part } else { lines.clone() };
        // miette would count the column in bytes.
        let column = self.0[lines.start..shown.start].chars().count();
        let found = self.0.read_span(&shown.into(), 0, 0)?;
        Ok(Box::new(MietteSpanContents::new(found.data(), *found.span(), found.line(), column, found.line_count())))
    }
}
