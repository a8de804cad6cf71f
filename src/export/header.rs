//! The comment that opens an export. It is the only place where a user's text appears.

use crate::store::Solution;

pub(super) const MARK: &str = "Written by `socc export`.";
const MOST_LINES: usize = 200;
const LONGEST_LINE: usize = 200;

/// Every line begins with `opener`, which starts a comment that runs to the end of the line.
pub(super) fn comment(solution: &Solution, opener: &str) -> String {
    let Solution { problem, summary, .. } = solution;
    let status = if summary.converged { "met" } else { "MISSED" };
    let mut lines = vec![
        format!("{MARK} To change it, solve and export again."),
        String::new(),
        format!("Method: {}. It {status} its tolerance of {:e}.", summary.method, solution.tolerance),
        format!("Mean squared error of the control, over its mean square: {:.1e}.", summary.relative_error),
        format!("State, in order: {}", problem.names[..problem.dim().min(LONGEST_LINE)].join(", ")),
    ];
    lines.extend(problem.origin.overrides.iter().map(|(name, value)| format!("Solved with --set {name}={value}")));
    if let Some(source) = problem.origin.sources.first() {
        lines.extend([String::new(), format!("From {}:", source.name)]);
        lines.extend(source.text.lines().take(MOST_LINES).map(|line| format!("| {line}")));
    }
    lines.iter().map(|line| format!("{opener} {}", harmless(line)).trim_end().to_owned() + "\n").collect()
}

/// Nothing is left that ends a line, joins it to the next (a backslash, or C's `??/`), or reorders it on a screen.
fn harmless(line: &str) -> String {
    let keeps = |letter: char| letter.is_ascii_graphic() || letter.is_alphanumeric() || "−·×".contains(letter);
    let letters = line.chars().take(LONGEST_LINE).map(|letter| if keeps(letter) { letter } else { ' ' });
    let end = if line.chars().nth(LONGEST_LINE).is_some() { " ..." } else { "" };
    letters.collect::<String>().replace('\\', "∖").replace("?/", "? /") + end
}
