//! Exact proofs that a formula is zero: expansion, with the symmetries and identities of the built-in functions.

use super::study::Study;
use crate::symbolic::polynomial::Polynomial;
use crate::symbolic::rational::{is_negative, magnitude, to_f64, to_integer};
use crate::symbolic::{Expr, Func, Node, Rational};
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;

/// The most angles into which the argument of a sine or cosine is split.
const MOST_ANGLES: u64 = 8;

impl Study {
    /// The formula multiplied out, over atoms that are written in one way only.
    pub fn normal_form(&mut self, root: Node, cores: &FxHashSet<Node>) -> Option<Polynomial> {
        let root = self.rewrite(&[root], |study, _, node| study.normal_atom(node))[0];
        let mut merged = Polynomial::default();
        for (monomial, coefficient) in self.expand_keeping(root, cores)?.terms() {
            let (exponentials, mut rest): (Vec<_>, Vec<_>) =
                monomial.iter().cloned().partition(|(atom, _)| matches!(self.expr(*atom), Expr::Call(Func::Exp, _)));
            let exponents: Vec<_> =
                exponentials.into_iter().map(|(atom, power)| (self.problem.graph.children(atom)[0], power)).collect();
            let exponent = self.graph().combine(exponents);
            rest.extend((exponent != Node::ZERO).then(|| (self.graph().call(Func::Exp, exponent), Rational::ONE)));
            rest.sort_by_key(|(atom, _)| *atom);
            merged.add_term(rest, coefficient.clone());
        }
        Some(merged)
    }

    fn normal_atom(&mut self, node: Node) -> Node {
        match &*self.problem.graph.shared(node) {
            _ if self.is_constant(node) => node,
            &Expr::Call(func, argument) => {
                let argument = if func == Func::Log { self.normal_base(argument) } else { self.expanded(argument) };
                let is_odd = matches!(func, Func::Sin | Func::Tan | Func::Sinh | Func::Tanh | Func::Atan | Func::Erf);
                if !(is_odd || matches!(func, Func::Cos | Func::Cosh | Func::Abs))
                    || !is_negative(&self.core(argument).1)
                {
                    return self.graph().call(func, argument);
                }
                let mirrored = self.graph().neg(argument);
                let call = self.graph().call(func, mirrored);
                if is_odd { self.graph().neg(call) } else { call }
            }
            Expr::Product(factors) => {
                let factor = |(base, power): &(Node, Rational)| {
                    if power.is_int() && !is_negative(power) {
                        return vec![(*base, power.clone())];
                    }
                    let base = self.normal_base(*base);
                    let scale = self.core(base).1;
                    let scale = if power.is_int() { scale } else { magnitude(&scale) };
                    let unit = self.graph().scale(base, &(Rational::ONE / &scale));
                    vec![(unit, power.clone()), (self.graph().constant(scale), power.clone())]
                };
                let mut factors: Vec<_> = factors.iter().flat_map(factor).collect();
                // The slope of log cosh must read as tanh.
                for (base, power) in factors.clone().into_iter().filter(|(_, power)| is_negative(power)) {
                    let Expr::Call(Func::Cosh, argument) = *self.expr(base) else { continue };
                    let [sinh, tanh] = [Func::Sinh, Func::Tanh].map(|func| self.graph().call(func, argument));
                    if factors.contains(&(sinh, -&power)) {
                        factors.extend([(base, -&power), (tanh, -&power), (sinh, power)]);
                    }
                }
                self.graph().monomial(factors)
            }
            _ => node,
        }
    }

    /// A sum of squares keeps its form, which shows its sign; only the sign within each square is fixed.
    fn normal_base(&mut self, base: Node) -> Node {
        let fix = |study: &mut Self, _, node| match &*study.problem.graph.shared(node) {
            Expr::Product(factors)
                if factors.len() == 1
                    && to_f64(&factors[0].1) % 2.0 == 0.0
                    && is_negative(&study.core(factors[0].0).1) =>
            {
                let mirrored = study.graph().neg(factors[0].0);
                study.graph().pow(mirrored, factors[0].1.clone())
            }
            _ => node,
        };
        self.rewrite(&[base], fix)[0]
    }

    /// True only if the formula is zero wherever it is defined.
    pub fn is_zero(&mut self, root: Node) -> bool {
        self.cancels(root) || {
            let split = self.rewrite(&[root], |study, _, node| study.split_wave(node).unwrap_or(node))[0];
            split != root && self.cancels(split)
        }
    }

    /// The sine or cosine of a sum or a small multiple, by the addition theorems.
    fn split_wave(&mut self, wave: Node) -> Option<Node> {
        let Expr::Call(func @ (Func::Sin | Func::Cos), argument) = *self.expr(wave) else { return None };
        let (mut angles, polynomial, graph) = (Vec::new(), self.expand(argument)?, self.graph());
        for (monomial, weight) in polynomial.terms() {
            let count = to_integer(weight).map(i64::unsigned_abs).filter(|&count| count <= MOST_ANGLES).unwrap_or(1);
            let unit = graph.monomial(monomial.iter().cloned());
            angles.extend((0..count).map(|_| graph.scale(unit, &(weight / Rational::from(count)))));
        }
        (2..=MOST_ANGLES).contains(&(angles.len() as u64)).then_some(())?;
        let (sine, cosine) = angles.into_iter().fold((Node::ZERO, Node::ONE), |(sine, cosine), angle| {
            let [up, along] = [Func::Sin, Func::Cos].map(|func| graph.call(func, angle));
            let down = graph.neg(up);
            (graph.dot([(sine, along), (cosine, up)]), graph.dot([(cosine, along), (sine, down)]))
        });
        Some(if func == Func::Sin { sine } else { cosine })
    }

    fn cancels(&mut self, root: Node) -> bool {
        let mut rest = root;
        for _ in 0..4 {
            if rest == Node::ZERO {
                return true;
            }
            let Some(polynomial) = self.normal_form(rest, &FxHashSet::default()) else { return false };
            let next = self.apply_identities(&polynomial);
            if next == std::mem::replace(&mut rest, next) {
                break;
            }
        }
        rest == Node::ZERO
    }

    /// A formula that is zero only if this one is: denominators are cleared, and cos² and cosh² are rewritten.
    fn apply_identities(&mut self, polynomial: &Polynomial) -> Node {
        let mut denominators: BTreeMap<Node, Rational> = BTreeMap::new();
        for (atom, power) in
            polynomial.terms().flat_map(|(monomial, _)| monomial).filter(|(_, power)| is_negative(power))
        {
            let most = denominators.entry(*atom).or_default();
            *most = (-power).max(most.clone());
        }
        let mut terms = Vec::new();
        for (monomial, coefficient) in polynomial.terms() {
            let mut factors: Vec<_> = denominators.clone().into_iter().collect();
            for (atom, power) in monomial {
                let (pairs, graph) = (Rational::from((power / Rational::from(2)).floor()), self.graph());
                let (partner, sign, argument) = match *graph.expr(*atom) {
                    Expr::Call(Func::Cos, argument) if pairs >= Rational::ONE => (Func::Sin, -1, argument),
                    Expr::Call(Func::Cosh, argument) if pairs >= Rational::ONE => (Func::Sinh, 1, argument),
                    _ => {
                        factors.push((*atom, power.clone()));
                        continue;
                    }
                };
                let partner = graph.call(partner, argument);
                let square = graph.mul(partner, partner);
                factors.push((*atom, power - &pairs - &pairs));
                factors.push((graph.combine([(Node::ONE, Rational::ONE), (square, sign.into())]), pairs));
            }
            terms.push((self.graph().monomial(factors), coefficient.clone()));
        }
        self.graph().combine(terms)
    }
}
