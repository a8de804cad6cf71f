//! Readers for the values of flags.

use std::num::NonZeroUsize;

const MOST_THREADS: usize = 4096;

pub fn threads(text: &str) -> Result<NonZeroUsize, String> {
    let count = text.parse().ok().filter(|count: &NonZeroUsize| count.get() <= MOST_THREADS);
    count.ok_or_else(|| format!("it must be a whole number from 1 to {MOST_THREADS}"))
}

pub fn positive(text: &str) -> Result<f64, String> {
    non_negative(text).ok().filter(|&number| number > 0.0).ok_or_else(|| "it must be a number above 0".into())
}

pub fn non_negative(text: &str) -> Result<f64, String> {
    let number = text.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0);
    number.ok_or_else(|| "it must be a number, 0 or more".into())
}

/// Numbers with commas or spaces between them, in brackets or not.
pub fn vector(text: &str) -> Result<Vec<f64>, String> {
    let words = text.trim().trim_start_matches('[').trim_end_matches(']').split([',', ' ']);
    let number = |word: &str| word.replace('−', "-").parse().map_err(|_| format!("`{word}` is not a number"));
    words.filter(|word| !word.is_empty()).map(number).collect()
}
