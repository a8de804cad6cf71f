//! A formula laid out for people to read: a tree with signs and fractions in place, which each notation then spells.

use std::cell::Cell;

use super::rational::{Rational, is_negative, magnitude, ratio, to_f64};
use super::{Expr, Graph, Node};

/// The most operations that [`Graph::formula`] spells out; a shared graph can be exponentially long as a tree.
const MOST_SHOWN: usize = 600;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Formula {
    /// Digits, with no sign.
    Number(String),
    Name(String),
    Index(Box<Formula>, Vec<Formula>),
    /// Terms, each with whether it is subtracted.
    Sum(Vec<(bool, Formula)>),
    Product(Vec<Formula>),
    Quotient(Box<Formula>, Box<Formula>),
    Power(Box<Formula>, Box<Formula>),
    Call(String, Vec<Formula>),
    /// A test, the value where it is positive, and the value elsewhere.
    Cases(Box<[Formula; 3]>),
    /// The sum of `body` over the loops. `short` is the body as whole arrays, where the indices can be left out.
    Over {
        body: Box<Formula>,
        loops: Vec<Loop>,
        short: Option<Box<Formula>>,
    },
    /// What was left out for length.
    Omitted,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Loop {
    pub variable: String,
    pub first: Formula,
    pub last: Formula,
}

impl Formula {
    pub fn number(number: &Rational) -> Formula {
        Formula::sum([(number.clone(), Vec::new())])
    }

    /// `Σ weight * Π base ^ exponent`, in the order given.
    pub fn sum(terms: impl IntoIterator<Item = (Rational, Vec<(Formula, Rational)>)>) -> Formula {
        let signed = |(weight, factors)| (is_negative(&weight), Formula::term(&magnitude(&weight), factors));
        let mut terms: Vec<(bool, Formula)> = terms.into_iter().map(signed).collect();
        match terms.as_slice() {
            [] => Formula::Number("0".into()),
            [(false, _)] => terms.remove(0).1,
            _ => Formula::Sum(terms),
        }
    }

    fn term(weight: &Rational, factors: Vec<(Formula, Rational)>) -> Formula {
        let (numerator, denominator) = digits(weight);
        let side = |digits: String| if digits == "1" { Vec::new() } else { vec![Formula::Number(digits)] };
        let (mut above, mut below) = (side(numerator), side(denominator));
        for (base, exponent) in factors {
            let side = if is_negative(&exponent) { &mut below } else { &mut above };
            side.push(match magnitude(&exponent) {
                one if one.is_one() => base,
                half if half == ratio(1, 2) => Formula::Call("sqrt".into(), vec![base]),
                exponent => Formula::Power(base.into(), Formula::number(&exponent).into()),
            });
        }
        let product = |mut factors: Vec<Formula>| match factors.len() {
            0 => Formula::Number("1".into()),
            1 => factors.remove(0),
            _ => Formula::Product(factors),
        };
        if below.is_empty() { product(above) } else { Formula::Quotient(product(above).into(), product(below).into()) }
    }

    /// Whether this needs brackets to be a factor of a product.
    pub fn is_loose(&self) -> bool {
        matches!(self, Formula::Sum(_) | Formula::Cases(_))
    }

    /// Whether this needs no brackets to be the base of a power.
    pub fn is_atom(&self) -> bool {
        match self {
            Formula::Number(digits) => !digits.contains('e'),
            Formula::Name(_) | Formula::Index(..) | Formula::Call(..) | Formula::Over { .. } | Formula::Omitted => true,
            _ => false,
        }
    }
}

/// A number above zero as a numerator and a denominator: a short decimal, a small fraction, or a float's digits.
fn digits(number: &Rational) -> (String, String) {
    let value = to_f64(number);
    let is_decimal = (number * ratio(1_000_000, 1)).is_int();
    if !is_decimal && value < 1e6 && u16::try_from(number.denominator()).is_ok() {
        return (number.numerator().to_string(), number.denominator().to_string());
    }
    let plain = value == 0.0 || (1e-4..1e15).contains(&value);
    (if plain { format!("{value}") } else { format!("{value:e}") }, "1".into())
}

impl Graph {
    /// The node as text in the language, cut short if it is very long.
    pub fn show(&self, node: Node, names: &[String]) -> String {
        self.formula(node, names).text()
    }

    pub fn formula(&self, node: Node, names: &[String]) -> Formula {
        Layout { graph: self, names, left: Cell::new(MOST_SHOWN) }.formula(node)
    }
}

struct Layout<'a> {
    graph: &'a Graph,
    names: &'a [String],
    left: Cell<usize>,
}

impl Layout<'_> {
    fn formula(&self, node: Node) -> Formula {
        let Some(left) = self.left.get().checked_sub(1) else { return Formula::Omitted };
        self.left.set(left);
        match self.graph.expr(node) {
            Expr::Const(number) => Formula::number(number),
            Expr::Pi => Formula::Name("pi".into()),
            Expr::Var(index) => Formula::Name(self.names.get(*index).cloned().unwrap_or(format!("x[{}]", index + 1))),
            Expr::Sum { constant, terms } => {
                let shown = terms.iter().take_while(|_| self.left.get() > 0);
                let mut list: Vec<_> = shown.map(|(term, weight)| (weight.clone(), self.factors(*term))).collect();
                if list.len() < terms.len() {
                    list.push((Rational::ONE, vec![(Formula::Omitted, Rational::ONE)]));
                }
                Formula::sum(list.into_iter().chain((!constant.is_zero()).then(|| (constant.clone(), Vec::new()))))
            }
            Expr::Product(_) => Formula::sum([(Rational::ONE, self.factors(node))]),
            Expr::Call(func, argument) => Formula::Call(func.name().into(), vec![self.formula(*argument)]),
            &Expr::Select { test, positive, otherwise } => {
                Formula::Cases([test, positive, otherwise].map(|part| self.formula(part)).into())
            }
        }
    }

    fn factors(&self, node: Node) -> Vec<(Formula, Rational)> {
        match self.graph.expr(node) {
            Expr::Product(factors) => {
                factors.iter().map(|(base, power)| (self.formula(*base), power.clone())).collect()
            }
            _ => vec![(self.formula(node), Rational::ONE)],
        }
    }
}
