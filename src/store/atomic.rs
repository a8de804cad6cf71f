//! A file appears whole or not at all, also when several processes write at once.

use crate::diagnostic::Error;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// Writes beside `path` under a unique name, and renames that. A device or a pipe is written to directly.
pub fn write_atomically(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Error> {
    let fill = |file: &File| {
        let mut out = BufWriter::new(file);
        write(&mut out).and_then(|()| out.flush())
    };
    let written = || {
        if is_stream(path) {
            return fill(&File::create(path)?);
        }
        let (draft, target) = draft(path)?;
        fill(draft.as_file())?;
        draft.as_file().sync_data()?;
        draft.persist(target).map(drop).map_err(|failure| failure.error)
    };
    written().map_err(|cause| cannot_write(path, &cause))
}

/// Fails now if writing `path` would fail later, so that no long computation is lost.
pub fn ensure_writable(path: &Path) -> Result<(), Error> {
    if is_stream(path) { Ok(()) } else { draft(path).map(drop).map_err(|cause| cannot_write(path, &cause)) }
}

/// Fails unless `path` is free, empty, or a file of the same `kind`, which `is_own` tells from its first bytes.
pub fn ensure_own(path: &Path, kind: &str, is_own: impl FnOnce(&[u8]) -> bool) -> Result<(), Error> {
    let mut opening = Vec::new();
    if path.is_file() {
        let read = File::open(path).and_then(|file| file.take(256).read_to_end(&mut opening));
        read.map_err(|cause| cannot_write(path, &cause))?;
    }
    if !opening.is_empty() && !is_own(&opening) {
        let text = format!("{} exists and is not {kind}, so it is not replaced", path.display());
        return Err(Error::file(text).with_help("give another name with -o"));
    }
    ensure_writable(path)
}

fn is_stream(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// A new file, and the name that it is to take: a link is followed, not replaced.
fn draft(path: &Path) -> io::Result<(NamedTempFile, PathBuf)> {
    let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    if target.is_dir() || path.as_os_str().to_string_lossy().ends_with(std::path::is_separator) {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    let folder = target.parent().ok_or(io::ErrorKind::NotFound)?;
    let draft = tempfile::Builder::new().prefix(".socc").make_in(folder, |name| File::create_new(name))?;
    if let Ok(old) = fs::metadata(&target) {
        if old.permissions().readonly() {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        draft.as_file().set_permissions(old.permissions())?;
    }
    Ok((draft, target))
}

fn cannot_write(path: &Path, cause: &io::Error) -> Error {
    Error::file(format!("cannot write {}: {cause}", path.display()))
}
