//! Columns of numbers as CSV, with the shortest digits that read back exactly.

use rayon::prelude::*;
use std::io::{self, Write};

/// The numbers that one thread formats at a time.
const PIECE: usize = 1 << 14;
const PIECES_AT_ONCE: usize = 32;

pub fn write(out: &mut dyn Write, names: &[String], columns: &[&[f64]]) -> io::Result<()> {
    write_with(out, names, columns.first().map_or(0, |column| column.len()), |row, column| columns[column][row])
}

/// `entry` gives the number in a row and a column.
pub(super) fn write_with(
    out: &mut dyn Write,
    names: &[String],
    rows: usize,
    entry: impl Fn(usize, usize) -> f64 + Sync,
) -> io::Result<()> {
    let mut header = csv::Writer::from_writer(Vec::new());
    header.write_record(names)?;
    header.flush()?;
    out.write_all(header.get_ref())?;
    let piece = PIECE.div_ceil(names.len().max(1));
    let mut texts = vec![Vec::new(); PIECES_AT_ONCE];
    for first in (0..rows).step_by(piece * PIECES_AT_ONCE) {
        texts.par_iter_mut().enumerate().for_each(|(index, text)| {
            let from = first + index * piece;
            let mut digits = zmij::Buffer::new();
            text.clear();
            for row in from..rows.min(from + piece) {
                for column in 0..names.len() {
                    // Adding zero turns −0 into 0.
                    let number = digits.format(entry(row, column) + 0.0);
                    text.extend_from_slice(number.strip_suffix(".0").unwrap_or(number).as_bytes());
                    text.push(b',');
                }
                text.pop();
                text.push(b'\n');
            }
        });
        texts.iter().try_for_each(|text| out.write_all(text))?;
    }
    Ok(())
}

/// `u1` to `ud`.
pub fn control_names(dim: usize) -> impl Iterator<Item = String> {
    (1..=dim).map(|index| format!("u{index}"))
}
