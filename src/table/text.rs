//! The numbers of a text table, read on all cores.

use rayon::prelude::*;

use super::layout::{Layout, counts_from_zero, is_comment, lines};
use crate::diagnostic::{Error, Source, Span, counted};

/// Bytes that one thread reads at a time.
const CHUNK: usize = 1 << 18;

pub(super) struct Text<'a> {
    name: &'a str,
    content: &'a str,
    pub layout: Layout<'a>,
}

/// What a stretch of rows holds.
#[derive(Default)]
struct Part<'a> {
    values: Vec<f64>,
    /// A cell with a decimal comma, and one whose comma cannot be one of thousands.
    comma: Option<&'a str>,
    certain_comma: Option<&'a str>,
}

/// The cell or line at fault, and what is wrong with it.
type Fault<'a> = (&'a str, String);

impl<'a> Text<'a> {
    pub fn new(name: &'a str, content: &'a str) -> Result<Self, Error> {
        let content = content.trim_start_matches('\u{FEFF}');
        if content.contains('\0') {
            return Err(
                Error::file(format!("{name} is neither UTF-8 text nor .npy")).with_help("save it as CSV in UTF-8")
            );
        }
        let layout = Layout::of(content).ok_or_else(|| Error::file(format!("{name} has no row of numbers")))?;
        let text = Text { name, content, layout };
        if text.may_begin_with_made_up_names() {
            return Err(text.fault_in_first_row("this line may be a row of numbers, or the header that pandas makes up").with_help(
                "if it is a header, delete it or save with `header=False`; if it is a row, write its first number as 0.0",
            ));
        }
        Ok(text)
    }

    /// `0,1,2` above rows in which every number has a point or an exponent.
    fn may_begin_with_made_up_names(&self) -> bool {
        let layout = &self.layout;
        let mut rows = lines(layout.body).map(|line| layout.cells(line)).peekable();
        layout.header.is_empty()
            && layout.width > 1
            && rows.next().is_some_and(|first| counts_from_zero(&first))
            && rows.peek().is_some()
            && rows.take(100).flatten().all(|cell| cell.contains(['.', ',', 'e']))
    }

    pub fn fault_in_first_row(&self, text: impl Into<String>) -> Error {
        self.fault((lines(self.layout.body).next().unwrap_or(self.layout.body), text.into()))
    }

    pub fn fault(&self, (piece, text): Fault) -> Error {
        let start = piece.as_ptr() as usize - self.content.as_ptr() as usize;
        let source = Source { name: self.name.into(), text: self.content.into() };
        Error::at(Span { file: 0, start, end: start + piece.len() }, text, "").with_sources(&[source])
    }

    /// The numbers in the `kept` columns, row by row.
    pub fn values(&self, kept: &[bool]) -> Result<Vec<f64>, Error> {
        let (mut chunks, mut rest) = (Vec::new(), self.layout.body);
        while !rest.is_empty() {
            let least = rest.ceil_char_boundary(CHUNK);
            let (chunk, after) = rest.split_at(rest[least..].find('\n').map_or(rest.len(), |end| least + end + 1));
            chunks.push(chunk);
            rest = after;
        }
        let parts: Vec<Result<Part, Fault>> = match chunks.as_slice() {
            [only] => vec![self.part(only, kept)],
            _ => chunks.par_iter().map(|chunk| self.part(chunk, kept)).collect(),
        };
        let parts: Vec<Part> = parts.into_iter().collect::<Result<_, _>>().map_err(|fault| self.fault(fault))?;
        if let Some(cell) = parts.iter().find_map(|part| part.comma) {
            let settled = self.layout.separator == Some(b';') || parts.iter().any(|part| part.certain_comma.is_some());
            if !settled || self.layout.body.contains('.') {
                let error = self.fault((cell, format!("the comma in `{cell}` may mark decimals or thousands")));
                return Err(error.with_help("save the numbers with decimal points and no separator of thousands"));
            }
        }
        let mut values = Vec::with_capacity(parts.iter().map(|part| part.values.len()).sum());
        parts.into_iter().for_each(|part| values.extend(part.values));
        Ok(values)
    }

    fn part(&self, chunk: &'a str, kept: &[bool]) -> Result<Part<'a>, Fault<'a>> {
        let layout = &self.layout;
        let (mut part, mut cells) = (Part::default(), Vec::new());
        // Files that were joined repeat their header.
        for line in lines(chunk).filter(|line| !is_comment(line) && *line != layout.header_line) {
            layout.split(line, &mut cells);
            let found = cells.len().saturating_sub(layout.skipped);
            if found != layout.width {
                return Err((
                    line,
                    format!("this row has {}, but the first has {}", counted(found, "value"), layout.width),
                ));
            }
            for (cell, _) in cells[layout.skipped..].iter().zip(kept).filter(|(_, kept)| **kept) {
                let value = cell.parse().ok().or_else(|| part.unusual(cell));
                let shown = || &cell[..cell.floor_char_boundary(40)];
                match value {
                    Some(value) if f64::is_finite(value) => part.values.push(value),
                    Some(_) => return Err((cell, format!("`{}` is not a finite number", shown()))),
                    None if cell.is_empty() => return Err((line, "this row has an empty cell".into())),
                    None => return Err((cell, format!("`{}` is not a number", shown()))),
                }
            }
        }
        Ok(part)
    }
}

impl<'a> Part<'a> {
    /// A number with a decimal comma, a typeset minus or Fortran's exponent.
    fn unusual(&mut self, cell: &'a str) -> Option<f64> {
        let value = cell.replace('−', "-").replace(['D', 'd'], "e").replace(',', ".").parse().ok()?;
        if let Some((whole, decimals)) = cell.trim_start_matches(['-', '−', '+']).split_once(',') {
            self.comma.get_or_insert(cell);
            if decimals.len() != 3 || whole.len() > 3 || whole.starts_with('0') {
                self.certain_comma = Some(cell);
            }
        }
        Some(value)
    }
}
