//! Columns of numbers as CSV, with the shortest digits that read back exactly.

use rayon::prelude::*;
use std::io::{self, Write};

/// The numbers that one thread formats at a time.
const PIECE: usize = 1 << 14;
const PIECES_AT_ONCE: usize = 32;

pub fn write(out: &mut dyn Write, names: &[String], columns: &[&[f64]]) -> io::Result<()> {
    let mut header = csv::Writer::from_writer(Vec::new());
    header.write_record(names)?;
    header.flush()?;
    out.write_all(header.get_ref())?;
    write_rows(out, columns)
}

/// The lines below the header.
pub fn write_rows(out: &mut dyn Write, columns: &[&[f64]]) -> io::Result<()> {
    let Some(rows) = columns.first().map(|column| column.len()) else { return Ok(()) };
    let piece = PIECE.div_ceil(columns.len());
    let mut texts = vec![Vec::new(); PIECES_AT_ONCE];
    for first in (0..rows).step_by(piece * PIECES_AT_ONCE) {
        texts.par_iter_mut().enumerate().for_each(|(index, text)| {
            let from = first + index * piece;
            let mut digits = zmij::Buffer::new();
            text.clear();
            for row in from..rows.min(from + piece) {
                for column in columns {
                    // Adding zero turns −0 into 0.
                    let number = digits.format(column[row] + 0.0);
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
