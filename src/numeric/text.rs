//! Numbers as people read them.

/// To at most this many digits, with an exponent only if it is very large or small.
pub fn short(number: f64, digits: usize) -> String {
    let rounded = format!("{number:.0$e}", digits - 1).parse().unwrap_or(number) + 0.0;
    if rounded == 0.0 || (1e-3..1e5).contains(&rounded.abs()) { format!("{rounded}") } else { format!("{rounded:e}") }
}

/// The first few numbers in brackets, or one number if all are equal.
pub fn short_vector(numbers: &[f64]) -> String {
    const LONGEST: usize = 8;
    if numbers.iter().all(|number| *number == numbers[0]) {
        return short(numbers[0], 6);
    }
    let shown = numbers.iter().take(LONGEST).map(|number| short(*number, 6));
    format!("[{}]", shown.chain((numbers.len() > LONGEST).then(|| "…".into())).collect::<Vec<_>>().join(", "))
}
