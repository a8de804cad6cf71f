//! What someone who wrote an unknown name most likely meant.

use super::builtins::Builtin;
use super::program::Program;
use crate::diagnostic::{Error, Span, closest};
use crate::model::{Setting, stdlib};
use crate::syntax::{Form, Name, Tree};

pub const NO_EXIT_TIMES: &str = "exit times are not supported: the horizon `T` is a fixed number; a cost in `f` or `g` can stand in for a target set";

/// Functions of other languages, and how they are written here.
const FOREIGN: &[(&[&str], &str)] = &[
    (&["ln"], "write `log`, which is the natural logarithm"),
    (&["log10", "log2"], "write `log(x) / log(10)`, or `log(x) / log(2)`"),
    (&["pow", "power", "square", "sqr"], "write a power with `^`, as in `x^2`"),
    (&["arctan"], "did you mean `atan`?"),
    (&["fabs"], "did you mean `abs`?"),
    (&["length", "size"], "did you mean `len`?"),
    (&["maximum"], "did you mean `max`?"),
    (&["minimum"], "did you mean `min`?"),
    (&["relu"], "write `max(x, 0)`, or the smooth `softplus(x)`"),
    (&["range"], "a range is written `1..n`, and includes both ends"),
    (&["where", "ifelse", "sign", "heaviside", "step"], "write `if x > 0 then a else b`"),
    (&["matmul"], "the matrix product is `A @ B`"),
    (&["identity"], "did you mean `eye`?"),
    (&["Σ"], "write `sum(x[i] for i in 1..n)`"),
    (&["grad", "gradient", "diff"], "give the potential as `E = …`; its derivatives are taken for you"),
    (&["normal", "randn", "rand"], "only the start is random, as the whole of `start = normal(mean, deviation)`"),
];

/// `x₁₂` as `x` and 12.
pub fn subscripted(name: &str) -> Option<(&str, i64)> {
    let base = name.trim_end_matches(|letter| ('₀'..='₉').contains(&letter));
    let digits: String =
        name[base.len()..].chars().filter_map(|digit| char::from_digit(digit as u32 - '₀' as u32, 10)).collect();
    Some((base, digits.parse().ok()?))
}

/// The arguments of `normal(mean, deviation)`.
pub fn normal_arguments(tree: &Tree) -> Option<&[Tree]> {
    match &tree.form {
        Form::Call(name, arguments) if name.text == "normal" && arguments.len() == 2 => Some(arguments),
        _ => None,
    }
}

pub fn unknown_module(name: &str, span: Span) -> Error {
    let names = stdlib::MODULES.map(|(name, _)| name);
    Error::at(span, format!("there is no standard module `{name}`"), "unknown module").with_help(
        match closest(name, names) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!("there are {}; for a file of your own, write `use \"{name}.soc\"`", names.join(", ")),
        },
    )
}

pub fn unknown_setting(name: &str, span: Span) -> Error {
    let names = Setting::ALL.map(Setting::name);
    let meant = match name {
        "V" | "U" | "potential" | "energy" => Some("E"),
        "b" | "force" => Some("drift"),
        "cost" | "running_cost" => Some("f"),
        "terminal" | "terminal_cost" => Some("g"),
        "horizon" | "time" => Some("T"),
        "x0" | "x_0" | "x₀" | "X0" | "init" | "initial" => Some("start"),
        _ => closest(name, names),
    };
    let own = format!("for a name of your own, write `let {name} = …` or `param {name} = …`");
    let help = match (meant, name) {
        (Some(meant), _) => format!("did you mean `{meant}`? Or, {own}"),
        (_, "exit" | "exit_time" | "stop" | "until" | "domain" | "boundary") => NO_EXIT_TIMES.into(),
        (_, "kT" | "temperature") => "the temperature is set through `beta = 1 / (2 * kT)`".into(),
        _ => format!("the settings are {}; {own}", names.join(", ")),
    };
    Error::at(span, format!("`{name}` is not a setting"), "unknown setting").with_help(help)
}

pub fn unknown_value(program: &Program, name: &str, span: Span, locals: &[&str]) -> Error {
    let scope = &program.file(span).scope;
    let is_value = |name: &str| scope.values.contains_key(name) || locals.contains(&name) || name == "pi";
    let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let splits = name.char_indices().skip(1).take(40).map(|(place, _)| name.split_at(place));
    let product = splits.into_iter().find(|(first, second)| is_value(first) && is_value(second));
    let candidates = scope.values.keys().map(String::as_str).chain(locals.iter().copied()).chain(["pi"]);
    if matches!(name, "t" | "time") {
        return Error::at(
            span,
            format!("unknown name `{name}`: time-dependent costs and drifts are not supported"),
            "time cannot appear here",
        )
        .with_help("E, drift, f and g depend on the state alone; g is the cost at the final time");
    }
    let help = match name {
        "u" => "the control's cost, ½|u|², is built in; f and g depend on the state alone".into(),
        "e" => "write `exp(x)` for a power of e".into(),
        "inf" | "Inf" | "infinity" => "every number is finite; for an endless problem, leave `T` out".into(),
        _ if Setting::ALL.map(Setting::name).contains(&name) => format!("this file does not set it; add `{name} = …`"),
        _ if scope.functions.contains_key(name) || Builtin::named(name).is_some() => {
            format!("`{name}` is a function; call it as `{name}(…)`")
        }
        _ if stem != name && is_value(stem.trim_end_matches('_')) => {
            format!("an element is written `{}[{}]`", stem.trim_end_matches('_'), &name[stem.len()..])
        }
        _ => match (closest(name, candidates), product) {
            (Some(meant), _) => format!("did you mean `{meant}`?"),
            (None, Some((first, second))) => format!("to multiply, write `{first} * {second}`"),
            (None, None) => format!("declare it with `state {name}`, `param {name} = …` or `let {name} = …`"),
        },
    };
    Error::at(span, format!("unknown name `{name}`"), "not declared").with_help(help)
}

pub fn unknown_function(program: &Program, Name { text: name, span }: &Name, locals: &[&str]) -> Error {
    let scope = &program.file(*span).scope;
    if scope.values.contains_key(name) || locals.contains(&&**name) || name == "pi" {
        return Error::at(*span, format!("`{name}` is a value, not a function"), "cannot be called")
            .with_help(format!("write `{name} * (…)` to multiply, or `{name}[…]` for an element"));
    }
    let declared = format!("\nfn {name}(");
    let module = stdlib::MODULES.iter().find(|(_, text)| text.contains(&declared));
    let foreign = FOREIGN.iter().find(|(names, _)| names.contains(&&**name));
    let candidates = scope.functions.keys().map(String::as_str).chain(Builtin::all().map(|(name, _)| name));
    let help = match (module, foreign, closest(name, candidates)) {
        (Some((module, _)), ..) => format!("it is in the standard library; add the line `use {module}`"),
        (_, Some((_, help)), _) => help.to_string(),
        (.., Some(meant)) => format!("did you mean `{meant}`?"),
        _ => format!("declare it with `fn {name}(s) = …`"),
    };
    Error::at(*span, format!("unknown function `{name}`"), "not declared").with_help(help)
}
