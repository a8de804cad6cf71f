//! Formulas in mathematical notation. The rules are written once, over the few marks that LaTeX and MathML each spell.

use super::{Formula, Loop};

/// The Greek letters that are typeset as such, whether they are written by name or as themselves.
const GREEK: &str = "αalpha βbeta γgamma δdelta εepsilon ζzeta ηeta θtheta ιiota κkappa λlambda μmu νnu ξxi πpi ρrho \
    σsigma τtau υupsilon φphi χchi ψpsi ωomega ΓGamma ΔDelta ΘTheta ΛLambda ΞXi ΠPi ΣSigma ΦPhi ΨPsi ΩOmega";

pub enum Mark {
    Plus,
    Minus,
    Times,
    /// The thin space between two factors.
    Beside,
    Comma,
    Equals,
    Above,
    Dots,
    Potential,
}

pub trait Notation {
    fn number(digits: &str) -> String;
    fn name(name: &str) -> String;
    fn greek(letter: char, name: &str) -> String;
    fn function(name: &str) -> String;
    fn mark(mark: Mark) -> String;
    /// Several things as one.
    fn row(parts: String) -> String;
    fn fenced(open: char, inner: String, close: char) -> String;
    fn subscript(base: String, below: String) -> String;
    fn superscript(base: String, above: String) -> String;
    fn fraction(above: String, below: String) -> String;
    fn root(inner: String) -> String;
    fn sum(from: String, to: String) -> String;
    fn cases(positive: String, condition: String, otherwise: String) -> String;
}

impl Formula {
    /// The left side of an equation with the usual symbols: b for the drift, and a script V for the potential.
    pub fn as_symbol(&self) -> Formula {
        match self {
            Formula::Name(name) if name == "potential" => Formula::Name("𝒱".into()),
            Formula::Call(name, element) if name == "drift" => {
                Formula::Index(Formula::Name("b".into()).into(), element.clone())
            }
            other => other.clone(),
        }
    }

    pub fn typeset<N: Notation>(&self) -> String {
        let list = |items: &[Formula]| {
            N::row(items.iter().map(Formula::typeset::<N>).collect::<Vec<_>>().join(&N::mark(Mark::Comma)))
        };
        match self {
            Formula::Number(digits) => match digits.split_once('e') {
                Some((mantissa, exponent)) => {
                    let sign = if exponent.starts_with('-') { N::mark(Mark::Minus) } else { String::new() };
                    let power =
                        N::superscript(N::number("10"), N::row(sign + &N::number(exponent.trim_start_matches('-'))));
                    if mantissa == "1" { power } else { N::row(N::number(mantissa) + &N::mark(Mark::Times) + &power) }
                }
                None => N::number(digits),
            },
            Formula::Name(name) => symbol::<N>(name),
            Formula::Index(base, indices) => N::subscript(base.typeset::<N>(), list(indices)),
            Formula::Sum(terms) => {
                let term = |(place, (minus, term)): (usize, &(bool, Formula))| {
                    let sign = if *minus {
                        N::mark(Mark::Minus)
                    } else if place > 0 {
                        N::mark(Mark::Plus)
                    } else {
                        String::new()
                    };
                    sign + &term.grouped::<N>(matches!(term, Formula::Sum(_)))
                };
                N::row(terms.iter().enumerate().map(term).collect())
            }
            Formula::Product(factors) => {
                let factor = |(place, factor): (usize, &Formula)| {
                    let joint = match factor {
                        _ if place == 0 => String::new(),
                        Formula::Power(base, _) if matches!(**base, Formula::Number(_)) => N::mark(Mark::Times),
                        _ => N::mark(Mark::Beside),
                    };
                    let runs_on = matches!(factor, Formula::Over { .. }) && place + 1 < factors.len();
                    joint + &factor.grouped::<N>(factor.is_loose() || runs_on)
                };
                N::row(factors.iter().enumerate().map(factor).collect())
            }
            Formula::Quotient(above, below) => N::fraction(above.typeset::<N>(), below.typeset::<N>()),
            Formula::Power(base, exponent) => {
                let is_bare = base.is_atom() && !matches!(**base, Formula::Over { .. });
                N::superscript(base.grouped::<N>(!is_bare), exponent.typeset::<N>())
            }
            Formula::Call(name, arguments) => match name.as_str() {
                "sqrt" => N::root(list(arguments)),
                "abs" => N::fenced('|', list(arguments), '|'),
                "floor" => N::fenced('⌊', list(arguments), '⌋'),
                _ => N::row(N::function(name) + &N::fenced('(', list(arguments), ')')),
            },
            Formula::Cases(parts) => {
                let [test, positive, otherwise] = parts.each_ref().map(Formula::typeset::<N>);
                N::cases(positive, N::row(test + &N::mark(Mark::Above) + &N::number("0")), otherwise)
            }
            Formula::Over { body, loops, .. } => {
                let sign = |each: &Loop| {
                    let from = symbol::<N>(&each.variable) + &N::mark(Mark::Equals) + &each.first.typeset::<N>();
                    N::sum(N::row(from), each.last.typeset::<N>())
                };
                N::row(loops.iter().map(sign).collect::<String>() + &body.grouped::<N>(body.is_loose()))
            }
            Formula::Omitted => N::mark(Mark::Dots),
        }
    }

    fn grouped<N: Notation>(&self, needed: bool) -> String {
        if needed { N::fenced('(', self.typeset::<N>(), ')') } else { self.typeset::<N>() }
    }

    pub fn latex(&self) -> String {
        self.typeset::<Latex>()
    }
}

fn symbol<N: Notation>(name: &str) -> String {
    let mut letters = GREEK.split_whitespace().map(|entry| entry.split_at(2));
    match letters.find(|(letter, word)| name == *letter || name == *word) {
        Some((letter, word)) => N::greek(letter.chars().next().unwrap_or_default(), word),
        None if name == "𝒱" => N::mark(Mark::Potential),
        None => N::name(name),
    }
}

struct Latex;

impl Notation for Latex {
    fn number(digits: &str) -> String {
        digits.into()
    }

    fn name(name: &str) -> String {
        let safe: String = name.chars().filter(|letter| letter.is_alphanumeric() || *letter == '_').collect();
        if safe.chars().count() == 1 && safe != "_" {
            safe
        } else {
            format!("\\mathrm{{{}}}", safe.replace('_', "\\_"))
        }
    }

    fn greek(_: char, name: &str) -> String {
        format!("\\{name}")
    }

    fn function(name: &str) -> String {
        match name {
            "exp" | "log" | "sin" | "cos" | "tan" | "sinh" | "cosh" | "tanh" => format!("\\{name}"),
            "atan" => "\\arctan".into(),
            _ => format!("\\operatorname{{{name}}}"),
        }
    }

    fn mark(mark: Mark) -> String {
        [" + ", " - ", " \\cdot ", " \\, ", ",", "=", " > ", "\\cdots", "\\mathcal{V}"][mark as usize].into()
    }

    fn row(parts: String) -> String {
        parts.trim_start().into()
    }

    fn fenced(open: char, inner: String, close: char) -> String {
        match open {
            '⌊' => format!("\\left\\lfloor {inner} \\right\\rfloor"),
            _ => format!("\\left{open}{inner}\\right{close}"),
        }
    }

    fn subscript(base: String, below: String) -> String {
        format!("{base}_{{{below}}}")
    }

    fn superscript(base: String, above: String) -> String {
        format!("{base}^{{{above}}}")
    }

    fn fraction(above: String, below: String) -> String {
        format!("\\frac{{{above}}}{{{below}}}")
    }

    fn root(inner: String) -> String {
        format!("\\sqrt{{{inner}}}")
    }

    fn sum(from: String, to: String) -> String {
        format!("\\sum_{{{from}}}^{{{to}}} ")
    }

    fn cases(positive: String, condition: String, otherwise: String) -> String {
        format!("\\begin{{cases}} {positive} & {condition} \\\\ {otherwise} & \\text{{otherwise}} \\end{{cases}}")
    }
}
