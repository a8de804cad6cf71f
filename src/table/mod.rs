//! Tables of numbers, from delimited text or `.npy`.

mod layout;
mod npy;
mod text;

use std::io::Read;
use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::diagnostic::{Error, counted};
use crate::numeric::Batch;

/// The most bytes that a table of points may have.
const LARGEST_POINTS: u64 = 8 << 30;

#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    /// `[]`, `[n]` or `[rows, columns]`. Text with one row or one column is a vector.
    pub shape: Vec<usize>,
    /// Row by row; all are finite.
    pub values: Vec<f64>,
}

/// Reads a constant of at most `largest` bytes.
pub fn read(path: &Path, largest: u64) -> Result<Table, Error> {
    let (name, bytes) = (path.display().to_string(), read_bytes(path, largest)?);
    if bytes.starts_with(npy::MAGIC) {
        return npy::read(&name, &bytes);
    }
    let content = String::from_utf8_lossy(&bytes);
    let text = text::Text::new(&name, &content)?;
    let width = text.layout.width;
    let values = text.values(&vec![true; width])?;
    let shape = [values.len() / width, width].into_iter().filter(|&size| size != 1).collect();
    Ok(Table { shape, values })
}

/// Reads one point a row from a file, or from standard input for `-`. A header that names all the `columns` picks
/// them out, in any order; otherwise they are taken as they come.
pub fn points(path: &Path, columns: &[String]) -> Result<Batch, Error> {
    let (name, bytes) = match path.to_str() {
        Some("-") => ("standard input".into(), take("standard input", Ok(std::io::stdin()), LARGEST_POINTS)?),
        _ => (path.display().to_string(), read_bytes(path, LARGEST_POINTS)?),
    };
    let width = columns.len();
    let mismatch = |found: usize| format!("{name} has {}, but a point has {width}", counted(found, "column"));
    let wanted = match columns {
        [first, second, _, _, .., last] => format!("each row is {first}, {second}, …, {last}"),
        _ => format!("each row is {}", columns.join(", ")),
    };
    let mut order: Vec<usize> = (0..width).collect();
    let values = if bytes.starts_with(npy::MAGIC) {
        let Table { shape, values } = npy::read(&name, &bytes)?;
        let found = if width == 1 && shape.len() < 2 { 1 } else { shape.last().copied().unwrap_or(1) };
        if found != width {
            return Err(Error::file(mismatch(found)).with_help(wanted));
        }
        values
    } else {
        let content = String::from_utf8_lossy(&bytes);
        let text = text::Text::new(&name, &content)?;
        let mut kept = vec![false; text.layout.width];
        let picked = match pick(&text.layout.header, columns) {
            Some(picked) => picked,
            None if kept.len() == width => match misplaced(&text.layout.header, columns) {
                Some(heading) => {
                    let fault = text.fault((heading, format!("the column `{heading}` is out of its place")));
                    return Err(
                        fault.with_help(format!("{wanted}; for another order, head every column with its name"))
                    );
                }
                None => order.clone(),
            },
            None if kept.len() == width + 1 => {
                let help = format!("{wanted}; if the first column is an index, drop it or head it `index`");
                return Err(text.fault_in_first_row(mismatch(kept.len())).with_help(help));
            }
            None => return Err(text.fault_in_first_row(mismatch(kept.len())).with_help(wanted)),
        };
        picked.iter().for_each(|&column| kept[column] = true);
        let mut sorted = picked.clone();
        sorted.sort_unstable();
        order = picked.iter().map(|column| sorted.partition_point(|other| other < column)).collect();
        text.values(&kept)?
    };
    drop(bytes);
    Ok(by_coordinate(&values, &order))
}

/// Transposes in tiles that stay in the cache.
fn by_coordinate(rows: &[f64], order: &[usize]) -> Batch {
    const TILE: usize = 512;
    let width = order.len();
    let mut batch = Batch::zeros(width, rows.len() / width);
    for (tile, rows) in rows.chunks(TILE * width).enumerate() {
        for (coordinate, &column) in order.iter().enumerate() {
            let targets = &mut batch.coordinate_mut(coordinate)[tile * TILE..];
            targets.iter_mut().zip(rows.chunks(width)).for_each(|(target, row)| *target = row[column]);
        }
    }
    batch
}

/// `x[1]`, `x_1` and `x1` are one name.
fn key(name: &str) -> String {
    let parts: Vec<&str> = name.split(|letter: char| !letter.is_alphanumeric()).collect();
    let rest: Vec<&str> = parts[1..].iter().copied().filter(|part| !part.is_empty()).collect();
    format!("{}{}", parts[0], rest.join(" "))
}

/// A heading that names another of `columns` than the one in its place. Names that count from 0 are no such mistake.
fn misplaced<'a>(header: &[&'a str], columns: &[String]) -> Option<&'a str> {
    let is_zeroth = |heading: &&str| key(heading).trim_start_matches(char::is_alphabetic).starts_with('0');
    let known: FxHashSet<String> = columns.iter().map(|column| key(column)).collect();
    let is_wrong = |(heading, column): &(&&str, &String)| key(heading) != key(column) && known.contains(&key(heading));
    header.iter().zip(columns).find(is_wrong).map(|(heading, _)| *heading).filter(|_| !header.iter().any(is_zeroth))
}

/// Where each of `columns` stands in the header.
fn pick(header: &[&str], columns: &[String]) -> Option<Vec<usize>> {
    let mut places: FxHashMap<String, Option<usize>> = FxHashMap::default();
    for (place, name) in header.iter().enumerate() {
        places.entry(key(name)).and_modify(|repeated| *repeated = None).or_insert(Some(place));
    }
    columns.iter().map(|column| places.remove(&key(column))?).collect()
}

/// The whole of a file of at most `largest` bytes.
pub(crate) fn read_bytes(path: &Path, largest: u64) -> Result<Vec<u8>, Error> {
    take(&path.display().to_string(), std::fs::File::open(path), largest)
}

fn take(name: &str, input: std::io::Result<impl Read>, largest: u64) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    match input.and_then(|input| input.take(largest + 1).read_to_end(&mut bytes)) {
        Err(cause) => Err(Error::file(format!("cannot read {name}: {cause}"))),
        Ok(size) if size as u64 > largest => {
            Err(Error::file(format!("{name} is above the limit of {} MB", largest >> 20)))
        }
        Ok(_) => Ok(bytes),
    }
}
