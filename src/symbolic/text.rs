//! Formulas spelt in the language itself, so that what is printed can be pasted back.

use super::{Formula, Loop};

impl Loop {
    pub fn text(&self) -> String {
        format!(" for {} in {}..{}", self.variable, self.first.text(), self.last.text())
    }
}

impl Formula {
    pub fn text(&self) -> String {
        let list = |items: &[Formula]| items.iter().map(Formula::text).collect::<Vec<_>>().join(", ");
        match self {
            Formula::Number(text) | Formula::Name(text) => text.clone(),
            Formula::Index(base, indices) => format!("{}[{}]", base.text(), list(indices)),
            Formula::Sum(terms) => {
                let term = |(place, (minus, term)): (usize, &(bool, Formula))| {
                    let sign = [["", "-"], [" + ", " - "]][usize::from(place > 0)][usize::from(*minus)];
                    format!("{sign}{}", term.bracketed(term.is_loose()))
                };
                terms.iter().enumerate().map(term).collect()
            }
            Formula::Product(factors) => {
                factors.iter().map(|factor| factor.bracketed(factor.is_loose())).collect::<Vec<_>>().join(" * ")
            }
            Formula::Quotient(above, below) => {
                let tight = below.is_atom() || matches!(**below, Formula::Power(..));
                format!("{} / {}", above.bracketed(above.is_loose()), below.bracketed(!tight))
            }
            Formula::Power(base, exponent) => {
                format!("{}^{}", base.bracketed(!base.is_atom()), exponent.bracketed(!exponent.is_atom()))
            }
            Formula::Call(name, arguments) => format!("{name}({})", list(arguments)),
            Formula::Cases(parts) => {
                let [test, positive, otherwise] = &**parts;
                let test = test.bracketed(matches!(test, Formula::Cases(_)));
                format!("if {test} > 0 then {} else {}", positive.text(), otherwise.text())
            }
            Formula::Over { short: Some(body), .. } => format!("sum({})", body.text()),
            Formula::Over { body, loops, .. } => {
                format!("sum({}{})", body.text(), loops.iter().map(Loop::text).collect::<String>())
            }
            Formula::Omitted => "…".into(),
        }
    }

    fn bracketed(&self, needed: bool) -> String {
        if needed { format!("({})", self.text()) } else { self.text() }
    }
}
