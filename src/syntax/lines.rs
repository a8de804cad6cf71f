//! Where each declaration ends: at a line break, unless a bracket is open or an operator waits for its operand.

use super::{DEEPEST_NESTING, too_deep};
use crate::diagnostic::{Error, Span};

pub(super) struct Line {
    pub span: Span,
    /// A fault of its brackets, which is easier to name here than in the grammar.
    pub fault: Option<Error>,
}

/// A declaration whose end is still to come.
struct Open {
    line: Line,
    brackets: Vec<(char, Span)>,
}

pub(super) fn split(text: &str, file: usize) -> Vec<Line> {
    let (mut lines, mut open, mut offset) = (Vec::new(), None::<Open>, 0);
    for row in text.split_inclusive('\n') {
        let code = without_comment(row).trim_end_matches(is_space);
        let start = offset + code.len() - code.trim_start_matches(is_space).len();
        let (span, code) = (Span { file, start, end: offset + code.len() }, code.trim_start_matches(is_space));
        offset += row.len();
        if code.is_empty() {
            continue;
        }
        if !open.as_ref().is_some_and(|open| open.goes_on(text, code)) {
            lines.extend(open.take().map(Open::close));
        }
        open.get_or_insert(Open { line: Line { span, fault: None }, brackets: Vec::new() }).extend(code, span);
    }
    lines.extend(open.map(Open::close));
    lines
}

impl Open {
    fn goes_on(&self, text: &str, next: &str) -> bool {
        let so_far = &text[..self.line.span.end];
        let last_word = so_far.rsplit(|letter| !is_word(letter)).next().unwrap_or_default();
        let waits = so_far.ends_with(|letter| "+-−–*·×⋅∗∙/÷∕^@<>≤≥≠=".contains(letter))
            || so_far.ends_with("..")
            || ["if", "then", "else", "and", "or", "not"].contains(&last_word);
        let resumes = ["then", "else"].contains(&first_word(next).0);
        (waits || resumes || !self.brackets.is_empty()) && !begins_declaration(next)
    }

    fn extend(&mut self, code: &str, span: Span) {
        self.line.span.end = span.end;
        for (offset, letter) in unquoted(code) {
            let here = Span { start: span.start + offset, end: span.start + offset + 1, ..span };
            let fault = match letter {
                '(' | '[' => {
                    self.brackets.push((letter, here));
                    (self.brackets.len() == DEEPEST_NESTING + 1).then(|| too_deep(here))
                }
                ')' | ']' => match self.brackets.pop() {
                    _ if self.line.fault.is_some() => None,
                    None => Some(Error::at(here, format!("this `{letter}` closes nothing"), "no bracket is open here")),
                    Some((opener, _)) if closer(opener) == letter => None,
                    Some((opener, opened)) => Some(
                        Error::at(
                            here,
                            format!("expected `{}`, found `{letter}`", closer(opener)),
                            "the wrong bracket",
                        )
                        .with_label(opened, "to close this"),
                    ),
                },
                _ => continue,
            };
            self.line.fault = self.line.fault.take().or(fault);
        }
    }

    fn close(mut self) -> Line {
        if let (None, Some(&(opener, span))) = (&self.line.fault, self.brackets.last()) {
            let error = Error::at(span, format!("this `{opener}` is never closed"), "opened here");
            self.line.fault = Some(error.with_help(format!("add the missing `{}`", closer(opener))));
        }
        self.line
    }
}

fn closer(opener: char) -> char {
    if opener == '(' { ')' } else { ']' }
}

fn is_space(letter: char) -> bool {
    letter.is_whitespace() || letter == '\u{200B}'
}

pub(super) fn is_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// The word that `code` begins with, and what follows it after any spaces.
pub(super) fn first_word(code: &str) -> (&str, &str) {
    let (word, rest) = code.split_at(code.find(|letter| !is_word(letter)).unwrap_or(code.len()));
    (word, rest.trim_start())
}

/// No expression goes on like this, so an unfinished one above does not swallow the rest of the file.
fn begins_declaration(code: &str) -> bool {
    let (word, rest) = first_word(code);
    let declares = ["state", "param", "let", "fn", "use"].contains(&word)
        && rest.starts_with(|letter| is_word(letter) || letter == '"')
        && !["for", "if", "then", "else", "and", "or"].contains(&first_word(rest).0);
    declares || (!word.is_empty() && rest.starts_with('=') && !rest.starts_with("=="))
}

fn unquoted(row: &str) -> impl Iterator<Item = (usize, char)> {
    let mut quoted = false;
    row.char_indices().filter(move |(_, letter)| {
        quoted ^= matches!(letter, '"' | '“' | '”');
        !quoted
    })
}

fn without_comment(row: &str) -> &str {
    unquoted(row).find(|(_, letter)| *letter == '#').map_or(row, |(offset, _)| &row[..offset])
}
