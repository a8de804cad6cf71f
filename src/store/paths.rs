//! Sample paths as a file.

use super::{csv, write_atomically};
use crate::diagnostic::Error;
use crate::simulate::Paths;
use npyz::WriterBuilder;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PathsFormat {
    /// One array: by path, frame and column.
    Npy,
    /// A row for each frame of each path, with the path's number in front.
    Csv,
}

impl PathsFormat {
    pub fn of(file: &Path) -> Result<Self, Error> {
        match file.extension().map(|extension| extension.to_ascii_lowercase()) {
            Some(extension) if extension == "npy" => Ok(Self::Npy),
            Some(extension) if extension == "csv" => Ok(Self::Csv),
            _ => Err(Error::usage(format!("paths are saved as .npy or .csv, and {} is neither", file.display()))),
        }
    }
}

/// The columns are t, the coordinates `names`, the control, and the logarithm of the weight.
pub fn save_paths(file: &Path, paths: &Paths, names: &[String]) -> Result<(), Error> {
    let (frames, columns, data) = (paths.times().len(), paths.columns(), paths.data());
    match PathsFormat::of(file)? {
        PathsFormat::Npy => write_atomically(file, |out| {
            let shape = [paths.len(), frames, columns].map(|size| size as u64);
            let mut writer = npyz::WriteOptions::new().default_dtype().shape(&shape).writer(out).begin_nd()?;
            writer.extend(data.iter().copied())?;
            writer.finish()
        }),
        PathsFormat::Csv => write_atomically(file, |out| {
            let header = ["path".into(), "t".into()].into_iter().chain(names.iter().cloned());
            let header: Vec<_> = header.chain(csv::control_names(names.len())).chain(["log_weight".into()]).collect();
            csv::write_with(out, &header, paths.len() * frames, |row, column| match column {
                0 => (row / frames + 1) as f64,
                _ => data[row * columns + column - 1],
            })
        }),
    }
}
