//! Syntax errors in plain words, with the fix for what people bring from papers and other languages.

use pest::error::{ErrorVariant, InputLocation};

use super::lines::{first_word, is_word};
use super::{Passage, Rule, too_deep};
use crate::diagnostic::{Error, closest};

const KEYWORDS: [&str; 5] = ["state", "param", "let", "fn", "use"];
const RESERVED: [&str; 8] = ["if", "then", "else", "for", "in", "and", "or", "not"];

/// What the text at the fault may begin with, and the fix.
const SYMBOLS: &[(&[&str], &str)] = &[
    (&["\u{FFFD}"], "the file is not UTF-8 text; save it as UTF-8"),
    (&["␛"], "this is a control character; delete it"),
    (&["&"], "join conditions with `and`"),
    (&["‖", "∥"], "write `norm(x)` for the length of a vector"),
    (&["||"], "write `or` to join conditions, and `norm(x)` for the length of a vector"),
    (&["|"], "write `abs(x)` for a number, and `norm(x)` for a vector"),
    (&["%"], "write `mod(a, b)` for a remainder; a comment starts with `#`"),
    (&["!"], "write `not` before a condition, and `prod(1..n)` for a factorial"),
    (&["?"], "write `if c then a else b`"),
    (&[":="], "write `=`"),
    (&[":"], "a range is written `1..n`, and a column of a matrix `A[1..n, j]`"),
    (&[";"], "a declaration ends with its line, and a matrix is written `[[1, 0], [0, 1]]`"),
    (&["{", "}"], "group with round brackets, as in `x^(2 * n)`"),
    (&["\\"], "this is not LaTeX: write `a / b`, `sqrt(x)`, `beta`; a line goes on by itself after an operator"),
    (&["'", "’", "′"], "write `transpose(A)` for a transpose, and a file's name in double quotes"),
    (&["\"", "“"], "close the quotation on the same line"),
    (&[".*", "./", ".^"], "operators act on each element already; drop the dot"),
    (&["."], "functions have no prefix: write `exp(x)` and `transpose(A)`"),
    (&["∑", "∏"], "write `sum(x[i] for i in 1..n)`, or `prod` likewise"),
    (&["∇", "∂"], "give the potential as `E = …`; its derivatives are taken for you"),
    (&["∞"], "every number is finite; for an endless problem, leave `T` out"),
    (&["~"], "write `!=` for unequal, and `start = normal(mean, deviation)` for a random start"),
];

impl Passage<'_> {
    pub(super) fn explain(&self, error: &pest::error::Error<Rule>) -> Error {
        let (InputLocation::Pos(at) | InputLocation::Span((at, _))) = error.location;
        let ErrorVariant::ParsingError { positives: wanted, .. } = &error.variant else {
            return too_deep(self.place(at, at));
        };
        let (before, rest) = (self.text[..at].trim_end(), &self.text[at..]);
        let found = token(rest);
        let span = match before.chars().next_back() {
            Some(last) if found.is_empty() => self.place(before.len() - last.len_utf8(), before.len()),
            _ => self.place(at, at + found.len()),
        };
        let after_value = wanted.contains(&Rule::times);
        let starts_value = rest.starts_with(|letter| is_word(letter) || "(√".contains(letter));
        if after_value && starts_value && !RESERVED.contains(&found) && !lacks_keyword(wanted) {
            return Error::at(span, format!("an operator is missing before `{found}`"), "expected an operator")
                .with_help(missing_operator(before, found));
        }
        let shown = match found {
            "" => "the end of the line".into(),
            _ if found.contains(char::is_control) => "a control character".into(),
            _ => format!("`{found}`"),
        };
        let expected = match before {
            "" => "a declaration",
            _ if KEYWORDS.contains(&before) => "a name",
            _ => expected(wanted),
        };
        let error = Error::at(span, format!("expected {expected}, found {shown}"), format!("expected {expected}"));
        match self.fix(before, rest, wanted) {
            Some(help) => error.with_help(help),
            None => error,
        }
    }

    fn fix(&self, before: &str, rest: &str, wanted: &[Rule]) -> Option<String> {
        let (found, (opening, _)) = (token(rest), first_word(self.text));
        let fixed = |help: &str| Some(help.to_string());
        if lacks_keyword(wanted) && found != "=" && !rest.starts_with(['&', '|']) {
            return fixed("a choice is written `if c then a else b`, with both branches");
        }
        if rest.starts_with("//") || (before.ends_with('/') && rest.starts_with(['/', '*'])) {
            return fixed("a comment starts with `#`");
        }
        if let Some((_, help)) = SYMBOLS.iter().find(|(starts, _)| starts.iter().any(|start| rest.starts_with(start))) {
            return fixed(help);
        }
        if before.is_empty() && rest.starts_with(['+', '-', '−', '*', '/']) {
            return fixed("to go on from the line above, put the operator at the end of that line");
        }
        if before == opening && !KEYWORDS.contains(&opening) {
            return Some(misplaced_opening(opening, found));
        }
        match (opening, found) {
            (_, word) if RESERVED.contains(&word) && wanted.contains(&Rule::name) => {
                Some(format!("`{word}` is a word of the language, so it cannot be a name"))
            }
            ("state", ",") => fixed("declare one state a line, or a vector: `state x[2]`"),
            ("state", "=") => fixed("a state has no value; say where it begins with `start = …`"),
            ("state", _) => fixed("write `state x`, `state x[d]` or `state a period 2 * pi`"),
            ("let" | "param", "(") => fixed("a function is declared with `fn`: `fn well(s) = …`"),
            ("let" | "param", "[") => fixed("give the whole vector at once: `let a = [i^2 for i in 1..n]`"),
            ("fn", _) if !before.contains('=') => fixed("a function is written `fn well(s, k) = …`"),
            (_, "=") if wanted.contains(&Rule::in_word) => fixed("a loop is written `for i in 1..n`"),
            (_, "=") => fixed("compare with `==`; each declaration has a line of its own"),
            (_, "for") => fixed("a loop stands inside a list or a call: `sum(x[i] for i in 1..n)`"),
            (_, "if") => fixed("a choice is written `if c then a else b`"),
            (_, ",") => fixed("a vector stands in square brackets, `[1, 2]`, and a decimal has a point, `0.5`"),
            (_, "") if wanted.contains(&Rule::number) => fixed("finish the expression, or drop the last operator"),
            _ => None,
        }
    }
}

fn lacks_keyword(wanted: &[Rule]) -> bool {
    wanted.contains(&Rule::then_word) || wanted.contains(&Rule::else_word)
}

/// The word, number or symbol that `rest` begins with.
fn token(rest: &str) -> &str {
    let inside = |letter: char| letter.is_alphabetic() || letter.is_ascii_digit() || letter == '_';
    let is_number = rest.starts_with(|letter: char| letter.is_ascii_digit());
    let length = rest.find(|letter| !(inside(letter) || (is_number && letter == '.'))).unwrap_or(rest.len());
    &rest[..rest.ceil_char_boundary(length.clamp(1, 40))]
}

fn expected(wanted: &[Rule]) -> &'static str {
    let phrases = [
        (Rule::then_word, "`then`"),
        (Rule::else_word, "`else`"),
        (Rule::in_word, "`in`"),
        (Rule::equals, "`=`"),
        (Rule::times, "an operator"),
        (Rule::number, "a value"),
        (Rule::expression, "a value"),
        (Rule::name, "a name"),
    ];
    phrases.iter().find(|(rule, _)| wanted.contains(rule)).map_or("the end of the line", |(_, phrase)| phrase)
}

fn missing_operator(before: &str, found: &str) -> String {
    let last = before.rsplit(|letter| !is_word(letter) && letter != '.').next().unwrap_or_default();
    let inside_list = before.rfind('[') > before.rfind([']', '(']);
    match last {
        "exp" | "log" | "sqrt" | "sin" | "cos" | "tan" | "tanh" | "abs" => {
            format!("a function's argument stands in brackets: `{last}({found})`")
        }
        _ if inside_list => "write `*` to multiply, or a comma between the items of a list".into(),
        _ if last.ends_with('ᵀ') => "write `@` for a matrix product: `xᵀ @ A @ x`".into(),
        _ if last.is_empty() || last.len() > 40 || found == "(" => "write `*` to multiply".into(),
        _ => format!("write `*` to multiply: `{last} * {found}`"),
    }
}

/// The fix for a line whose first word is followed by something other than `=`.
fn misplaced_opening(opening: &str, found: &str) -> String {
    let foreign = match opening {
        "def" | "function" | "func" => Some("fn"),
        "const" | "constant" | "parameter" => Some("param"),
        "var" | "variable" => Some("state"),
        "import" | "include" | "using" | "from" => Some("use"),
        _ => closest(opening, KEYWORDS),
    };
    match (foreign, opening, found) {
        (_, "E" | "f" | "g" | "drift", "(") => format!("a setting takes no arguments: write `{opening} = …`"),
        (_, _, "(") => format!("a function is declared with `fn`: `fn {opening}(s) = …`"),
        (_, _, "[") => format!("give the whole vector at once: `{opening} = [1, 2]`"),
        (Some(keyword), ..) => format!("did you mean `{keyword}` for `{opening}`?"),
        _ => "a line starts with `state`, `param`, `let`, `fn` or `use`, or is a setting such as `E = …`".into(),
    }
}
