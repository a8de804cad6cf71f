//! Building nodes in canonical form: like terms and like factors are merged, and nothing is multiplied out.

use super::rational::{self, Rational, bounded, is_even, ratio};
use super::{Expr, Func, Graph, Node};

/// Sorts by node, adds the numbers of equal nodes, and drops the zeros.
pub(super) fn merged(mut list: Vec<(Node, Rational)>) -> Vec<(Node, Rational)> {
    list.sort_by_key(|(node, _)| *node);
    list.dedup_by(|next, kept| {
        let same = next.0 == kept.0;
        if same {
            kept.1 = bounded(&kept.1 + &next.1);
        }
        same
    });
    list.retain(|(_, number)| !number.is_zero());
    list
}

pub(super) fn times(a: &Rational, b: &Rational) -> Rational {
    match (a.is_one(), b.is_one()) {
        (true, _) => b.clone(),
        (_, true) => a.clone(),
        _ => bounded(a * b),
    }
}

impl Graph {
    pub fn add(&mut self, a: Node, b: Node) -> Node {
        self.sum([a, b])
    }

    pub fn sub(&mut self, a: Node, b: Node) -> Node {
        self.combine([(a, Rational::ONE), (b, Rational::NEG_ONE)])
    }

    pub fn neg(&mut self, a: Node) -> Node {
        self.scale(a, &Rational::NEG_ONE)
    }

    pub fn mul(&mut self, a: Node, b: Node) -> Node {
        self.product([a, b])
    }

    pub fn div(&mut self, a: Node, b: Node) -> Node {
        self.monomial([(a, Rational::ONE), (b, Rational::NEG_ONE)])
    }

    pub fn scale(&mut self, a: Node, factor: &Rational) -> Node {
        if factor.is_one() { a } else { self.combine([(a, factor.clone())]) }
    }

    pub fn pow(&mut self, base: Node, exponent: Rational) -> Node {
        self.monomial([(base, exponent)])
    }

    pub fn sum(&mut self, terms: impl IntoIterator<Item = Node>) -> Node {
        self.combine(terms.into_iter().map(|term| (term, Rational::ONE)))
    }

    pub fn product(&mut self, factors: impl IntoIterator<Item = Node>) -> Node {
        self.monomial(factors.into_iter().map(|factor| (factor, Rational::ONE)))
    }

    /// `Σ weight * term`.
    pub fn combine(&mut self, terms: impl IntoIterator<Item = (Node, Rational)>) -> Node {
        self.combine_sharing(terms.into_iter().collect(), Vec::new())
    }

    /// `Σ weight * term` over both lists, where the sums among `shared` stay whole instead of being copied in.
    pub fn combine_sharing(&mut self, terms: Vec<(Node, Rational)>, shared: Vec<(Node, Rational)>) -> Node {
        let mut total = Rational::ZERO;
        let mut flat = Vec::with_capacity(terms.len() + shared.len());
        for (list, open) in [(merged(terms), true), (shared, false)] {
            for (term, weight) in list {
                match self.expr(term) {
                    Expr::Const(number) => total = bounded(total + times(number, &weight)),
                    Expr::Sum { constant, terms } if open => {
                        if !constant.is_zero() {
                            total = bounded(total + times(constant, &weight));
                        }
                        flat.extend(terms.iter().map(|(inner, number)| (*inner, times(number, &weight))));
                    }
                    _ => flat.push((term, weight)),
                }
            }
        }
        let terms = merged(flat);
        match terms.as_slice() {
            [] => self.constant(total),
            [(term, weight)] if weight.is_one() && total.is_zero() => *term,
            _ => self.intern(Expr::Sum { constant: total, terms }),
        }
    }

    /// The same sum with no sum among its terms.
    pub fn flatten(&mut self, mut node: Node) -> Node {
        while let Expr::Sum { constant, terms } = &*self.shared(node)
            && terms.iter().any(|(term, _)| matches!(self.expr(*term), Expr::Sum { .. }))
        {
            node = self.combine(terms.iter().cloned().chain([(Node::ONE, constant.clone())]));
        }
        node
    }

    /// The number of terms of a sum, and 1 for anything else.
    pub fn term_count(&self, node: Node) -> usize {
        match self.expr(node) {
            Expr::Sum { terms, .. } => terms.len(),
            _ => 1,
        }
    }

    /// `Π base ^ exponent`.
    pub fn monomial(&mut self, factors: impl IntoIterator<Item = (Node, Rational)>) -> Node {
        let (rest, weight) = self.weighted_monomial(factors.into_iter().collect());
        self.scale(rest, &weight)
    }

    /// `Π base ^ exponent` as a node and a rational weight, which spares a long sum from being copied to scale it.
    pub fn weighted_monomial(&mut self, mut factors: Vec<(Node, Rational)>) -> (Node, Rational) {
        let mut weight = Rational::ONE;
        // A pole at zero must not cancel against a zero: 0 / 0 stays undefined.
        if factors.iter().any(|(base, exponent)| *base == Node::ZERO && rational::is_negative(exponent)) {
            return (self.intern(Expr::Product(vec![(Node::ZERO, Rational::NEG_ONE)])), weight);
        }
        let mut opened = true;
        while std::mem::take(&mut opened) {
            for (base, exponent) in merged(std::mem::take(&mut factors)) {
                if self.open_factor(base, &exponent, &mut weight, &mut factors) {
                    opened = true;
                } else {
                    factors.push((base, exponent));
                }
            }
        }
        let rest = match factors.as_slice() {
            _ if weight.is_zero() => Node::ONE,
            [] => Node::ONE,
            [(base, exponent)] if exponent.is_one() => *base,
            _ => self.intern(Expr::Product(factors)),
        };
        (rest, weight)
    }

    /// Moves `base ^ exponent` into `weight` and simpler `factors`, if it is not yet as simple as it can be.
    fn open_factor(
        &mut self,
        base: Node,
        exponent: &Rational,
        weight: &mut Rational,
        factors: &mut Vec<(Node, Rational)>,
    ) -> bool {
        match &*self.shared(base) {
            Expr::Const(number) => {
                let Some(power) = rational::power(number, exponent) else { return false };
                *weight = times(weight, &power);
            }
            Expr::Sum { constant, terms } if constant.is_zero() && terms.len() == 1 => {
                let Some(power) = rational::power(&terms[0].1, exponent) else { return false };
                *weight = times(weight, &power);
                factors.push((terms[0].0, exponent.clone()));
            }
            Expr::Product(inner) if exponent.is_int() => {
                factors.extend(inner.iter().map(|(base, power)| (*base, times(power, exponent))));
            }
            Expr::Product(inner) if inner.len() == 1 => {
                let (base, power) = &inner[0];
                let base = if is_even(power) { self.call(Func::Abs, *base) } else { *base };
                factors.push((base, times(power, exponent)));
            }
            Expr::Call(Func::Abs, inner) if is_even(exponent) => factors.push((*inner, exponent.clone())),
            _ => return false,
        }
        true
    }

    pub fn call(&mut self, func: Func, argument: Node) -> Node {
        self.known_call(func, argument).unwrap_or_else(|| self.intern(Expr::Call(func, argument)))
    }

    fn known_call(&mut self, func: Func, argument: Node) -> Option<Node> {
        match (func, &*self.shared(argument)) {
            (Func::Exp | Func::Cos | Func::Cosh, _) if argument == Node::ZERO => Some(Node::ONE),
            (Func::Sigmoid, _) if argument == Node::ZERO => Some(self.constant(ratio(1, 2))),
            (Func::Log | Func::Softplus, _) if argument == Node::ZERO => None,
            _ if argument == Node::ZERO => Some(Node::ZERO),
            (Func::Log, _) if argument == Node::ONE => Some(Node::ZERO),
            (Func::Log, Expr::Call(Func::Exp, inner)) => Some(*inner),
            (Func::Abs, Expr::Call(Func::Abs | Func::Exp, _)) => Some(argument),
            (Func::Abs, _) => Some(if self.value(argument)? < 0.0 { self.neg(argument) } else { argument }),
            (Func::Floor, Expr::Const(number)) => Some(self.constant(number.floor().into())),
            (Func::Floor, _) => Some(self.number(self.value(argument)?.floor())),
            (Func::Sin | Func::Cos, Expr::Pi) => Some(self.integer(if func == Func::Sin { 0 } else { -1 })),
            (Func::Sin | Func::Cos, Expr::Sum { constant, terms }) if constant.is_zero() && terms.len() == 1 => {
                let (unit, turns) = &terms[0];
                let quarters =
                    rational::to_integer(&(turns * ratio(2, 1))).filter(|_| *self.expr(*unit) == Expr::Pi)?;
                Some(self.integer([0, 1, 0, -1, 0][quarters.rem_euclid(4) as usize + usize::from(func == Func::Cos)]))
            }
            _ => None,
        }
    }

    /// `positive` where `test > 0`, and `otherwise` elsewhere.
    pub fn select(&mut self, test: Node, positive: Node, otherwise: Node) -> Node {
        match self.value(test) {
            Some(value) if value > 0.0 => positive,
            Some(_) => otherwise,
            None if positive == otherwise => positive,
            None => self.intern(Expr::Select { test, positive, otherwise }),
        }
    }
}
