//! How a text table is laid out: its separator, its header, its index column, and where its numbers begin.

const INDEX_HEADINGS: [&str; 7] = ["", "index", "idx", "id", "row", "#", "unnamed: 0"];

#[derive(Default)]
pub(super) struct Layout<'a> {
    /// `None` for runs of spaces.
    pub separator: Option<u8>,
    /// The names of the columns, less the index. Empty if there are none.
    pub header: Vec<&'a str>,
    /// Empty columns at the left, and the index if there is one.
    pub skipped: usize,
    pub width: usize,
    /// The line that `header` comes from, or an empty one.
    pub header_line: &'a str,
    /// From the first row of numbers to the end.
    pub body: &'a str,
}

pub(super) fn lines(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.lines().flat_map(|line| line.split('\r')).filter(|line| !line.chars().all(|letter| " \t,;\"".contains(letter)))
}

/// A spreadsheet's `#DIV/0!`, `#N/A` or `####` in the first column is a faulty row, not a comment.
pub(super) fn is_comment(line: &str) -> bool {
    line.trim_start().strip_prefix('#').is_some_and(|rest| {
        let first = rest.split([',', ';', '\t']).next().unwrap_or_default();
        let is_fault = first.starts_with(char::is_uppercase)
            && !first.contains(|letter: char| letter.is_lowercase() || letter == ' ');
        let is_overflow = first.starts_with("##") && first.len() < rest.len() && first.trim_matches('#').is_empty();
        !is_fault && !is_overflow
    })
}

/// Whether a cell was meant as a number, even if it is a faulty one.
fn looks_numeric(cell: &str) -> bool {
    cell.trim_start_matches(['+', '-', '−', '.', ',']).starts_with(|letter: char| letter.is_ascii_digit())
        || cell.parse::<f64>().is_ok()
}

/// Whether the cells are `0, 1, 2, …`, the column names that pandas makes up.
pub(super) fn counts_from_zero(cells: &[&str]) -> bool {
    cells.iter().enumerate().all(|(place, cell)| *cell == place.to_string())
}

impl<'a> Layout<'a> {
    /// `None` if the text has no row of numbers.
    pub fn of(text: &'a str) -> Option<Layout<'a>> {
        let rows = || lines(text).filter(|line| !is_comment(line));
        // The last line with a digit sets the form, since no title reaches it.
        let last = rows().rfind(|line| line.contains(|letter: char| letter.is_ascii_digit()))?;
        let mut layout = Layout { separator: separator(last.trim()), ..Layout::default() };
        let last = layout.cells(last);
        let margin = last.iter().take_while(|cell| cell.is_empty()).count();
        let is_data = |line: &&str| {
            let cells = layout.cells(line);
            let cells = cells.get(margin..).unwrap_or_default();
            let numbers = cells.iter().filter(|cell| looks_numeric(cell)).count();
            match cells {
                [first, rest @ ..] if is_index(first) && !rest.is_empty() && counts_from_zero(rest) => false,
                [first, ..] if looks_numeric(first) => true,
                _ => {
                    numbers > 0
                        && cells.len() + margin == last.len()
                        && (layout.separator.is_some() || 2 * numbers >= cells.len())
                }
            }
        };
        let first = rows().find(is_data)?;
        let (above, body) = text.split_at(first.as_ptr() as usize - text.as_ptr() as usize);
        let count = layout.cells(first).len().checked_sub(margin).filter(|&count| count > 0)?;
        (layout.body, layout.skipped, layout.width) = (body, margin, count);
        layout.header_line = lines(above).next_back().unwrap_or(&above[..0]);
        let names = layout.cells(layout.header_line.trim_start_matches(['#', ' ']));
        match names.get(margin..) {
            Some([first, rest @ ..]) if is_index(first) && !rest.is_empty() && rest.len() + 1 == count => {
                (layout.skipped, layout.width, layout.header) = (margin + 1, count - 1, rest.to_vec());
            }
            Some(names) if names.len() == count => layout.header = names.to_vec(),
            _ => {}
        }
        Some(layout)
    }

    pub fn cells(&self, line: &'a str) -> Vec<&'a str> {
        let mut cells = Vec::new();
        self.split(line, &mut cells);
        cells
    }

    /// Fills `cells` from one line, without quotes, spaces and the empty cells at its end.
    pub fn split(&self, line: &'a str, cells: &mut Vec<&'a str>) {
        cells.clear();
        let Some(separator) = self.separator else {
            return cells.extend(line.split_ascii_whitespace().map(|cell| cell.trim_matches('"')));
        };
        let bare = |cell: &'a str| cell.trim_matches(|letter: char| letter == '"' || letter.is_whitespace());
        if line.contains('"') {
            let mut quoted = false;
            let ends_cell = |letter: char| {
                quoted ^= letter == '"';
                !quoted && letter == char::from(separator)
            };
            cells.extend(line.split(ends_cell).map(bare));
        } else {
            cells.extend(line.split(char::from(separator)).map(bare));
        }
        cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
    }
}

fn is_index(heading: &str) -> bool {
    INDEX_HEADINGS.contains(&heading.to_lowercase().as_str())
}

fn separator(line: &str) -> Option<u8> {
    let bare_comma = line.contains(", ") || line.contains(",\t") || !line.contains(' ') || line.contains('"');
    let fits = |separator: &u8| match separator {
        b',' => line.contains(',') && (bare_comma || line.contains(" ,") || line.starts_with(char::is_alphabetic)),
        b'\t' => line.contains('\t') && !line.contains(",\t") && !line.contains("\t\t") && !line.contains(' '),
        _ => line.contains(char::from(*separator)),
    };
    [b';', b'|', b'\t', b','].into_iter().find(fits)
}
