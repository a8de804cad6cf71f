//! The bytes of a solution: a line that names the format and its version, MessagePack, and a checksum.

use super::atomic::{ensure_own, write_atomically};
use super::solution::Solution;
use crate::diagnostic::Error;
use serde::Deserialize;
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

const SIGNATURE: &[u8] = b"socc solution ";
const VERSION: u32 = 1;
/// Programs nest six levels at a time. Far deeper would overflow the stack.
const MAX_DEPTH: usize = 200;

impl Solution {
    /// Writes the file whole or not at all, and never over a file that is not a solution.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        ensure_replaceable(path.as_ref())?;
        write_atomically(path.as_ref(), |out| self.write(out))
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut buffered = BufWriter::new(Summed { out, sum: crc32fast::Hasher::new() });
        buffered.write_all(SIGNATURE)?;
        writeln!(buffered, "{VERSION}")?;
        rmp_serde::encode::write_named(&mut buffered, self).map_err(|fault| match fault {
            rmp_serde::encode::Error::InvalidValueWrite(cause) => cause.into(),
            other => io::Error::other(other),
        })?;
        let Summed { out, sum } = buffered.into_inner()?;
        out.write_all(&sum.finalize().to_le_bytes())
    }

    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let read = || {
            let (mut file, mut bytes) = (File::open(path)?, Vec::new());
            (&file).take(SIGNATURE.len() as u64).read_to_end(&mut bytes)?;
            if bytes == SIGNATURE {
                file.read_to_end(&mut bytes)?;
            }
            io::Result::Ok(bytes)
        };
        let bytes = read().map_err(|cause| Error::file(format!("cannot read {}: {cause}", path.display())))?;
        Self::from_bytes(&bytes, &path.display().to_string())
    }

    /// `name` is what messages call the bytes.
    pub fn from_bytes(bytes: &[u8], name: &str) -> Result<Self, Error> {
        let damaged = |how: &str| {
            Error::file(format!("{name} is cut short or corrupt: {how}")).with_help("copy it again, or solve again")
        };
        let Some(rest) = bytes.strip_prefix(SIGNATURE) else {
            if SIGNATURE.starts_with(bytes) {
                return Err(damaged("it ends within its first line"));
            }
            let help = "`socc solve FILE.soc` makes one, and saves it as FILE.sol";
            return Err(Error::file(format!("{name} is not a solution file")).with_help(help));
        };
        let line = rest.split(|&byte| byte == b'\n').next().unwrap_or_default();
        let version = str::from_utf8(line).ok().and_then(|text| text.parse::<u32>().ok());
        let version = version.ok_or_else(|| damaged("its first line gives no version"))?;
        if version != VERSION {
            let text = format!("{name} has format version {version}, and this socc reads version {VERSION}");
            return Err(Error::file(text).with_help("use the socc that wrote it, or solve again"));
        }
        let checked = bytes.split_last_chunk().filter(|(body, sum)| crc32fast::hash(body).to_le_bytes() == **sum);
        let body = checked.and_then(|(body, _)| body.get(SIGNATURE.len() + line.len() + 1..));
        let mut reader = rmp_serde::Deserializer::from_read_ref(body.ok_or_else(|| damaged("its checksum is wrong"))?);
        reader.set_max_depth(MAX_DEPTH);
        let mut solution = Self::deserialize(&mut reader).map_err(|cause| damaged(&cause.to_string()))?;
        solution.is_consistent().then_some(solution).ok_or_else(|| damaged("its parts do not fit together"))
    }
}

/// Fails unless a solution may be saved as `path`.
pub fn ensure_replaceable(path: &Path) -> Result<(), Error> {
    ensure_own(path, "a solution", |opening| opening.starts_with(SIGNATURE))
}

/// Keeps the checksum of what passes through.
struct Summed<'a> {
    out: &'a mut dyn Write,
    sum: crc32fast::Hasher,
}

impl Write for Summed<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.out.write(bytes)?;
        self.sum.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
