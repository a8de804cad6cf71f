//! The name that a solution gets by default. Runs with different settings never share it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// File systems allow 255 bytes in a name.
const LONGEST_SETTINGS: usize = 100;

/// `ring.soc` with R = 4 gives `ring_R=4.sol`. Settings that a name cannot spell out add their checksum.
pub fn default_name(problem_file: &Path, settings: &[(String, String)]) -> PathBuf {
    let last: BTreeMap<_, _> = settings.iter().map(|(name, value)| (name, value.trim())).collect();
    let exact: String = last.iter().map(|(name, value)| format!("_{name}={value}")).collect();
    let is_plain = |letter: char| letter.is_alphanumeric() || "_=.,+-".contains(letter);
    let mut plain: String = exact.chars().filter(|&letter| is_plain(letter)).collect();
    plain.truncate(plain.floor_char_boundary(LONGEST_SETTINGS));
    if plain != exact {
        plain += &format!("_{:08x}", crc32fast::hash(exact.as_bytes()));
    }
    let mut name = problem_file.file_stem().unwrap_or_default().to_owned();
    name.push(plain + ".sol");
    name.into()
}
