//! Two ways to collect the terms of a formula: multiplied out, or with the squares of longer sums left standing.

use rustc_hash::FxHashMap;

use crate::symbolic::polynomial::{Expander, Monomial, Polynomial, multiply_monomials};
use crate::symbolic::{Expr, Graph, Node, Rational};

/// A term in one variable is multiplied out if that gives at most this many terms.
const LONGEST_LOCAL: usize = 8;

/// Products of two terms that an expansion may form: a floor, and so many for each term of the formula.
const BUDGET: (usize, usize) = (4000, 6);
const LARGEST_BUDGET: usize = 300_000;

/// The sums that a sketch keeps whole.
#[derive(Default)]
pub struct Kept {
    /// For each number among them, a power of its variable and the sum that this is: `r^2` for `let r = sqrt(sum)`.
    pub scalars: Vec<((Node, Rational), Node)>,
    /// The meanings of those that have no name.
    pub unnamed: FxHashMap<Node, Node>,
}

impl Kept {
    /// A sum with no name is opened where it is only added.
    pub fn opened(&self, graph: &mut Graph, mut node: Node) -> Node {
        loop {
            let terms = terms(graph, node);
            if !terms.iter().any(|(term, _)| self.unnamed.contains_key(term)) {
                return node;
            }
            let (unnamed, others): (Vec<_>, Vec<_>) =
                terms.into_iter().partition(|(term, _)| self.unnamed.contains_key(term));
            node = graph.combine_sharing(
                unnamed.into_iter().map(|(term, weight)| (self.unnamed[&term], weight)).collect(),
                others,
            );
        }
    }

    /// With `fold_all`, a sum with no name is put together again even where it is only added.
    pub fn expanded(&self, graph: &mut Graph, nodes: &[Node], fold_all: bool) -> Option<Vec<Node>> {
        let nodes: Vec<Node> = nodes.iter().map(|&node| self.opened(graph, node)).collect();
        let below = graph.reachable(&nodes);
        let size: usize = below.iter().map(|&node| graph.term_count(node)).sum();
        let mut expander = Expander::new((BUDGET.0 + BUDGET.1 * size).min(LARGEST_BUDGET));
        let polynomials: Vec<Polynomial> =
            nodes.iter().map(|&node| expander.expand(graph, node, &|_| false)).collect::<Option<_>>()?;
        let is_wanted = |variable: &Node| !self.unnamed.contains_key(variable) || below.binary_search(variable).is_ok();
        let wanted = self.scalars.iter().filter(|((variable, _), _)| is_wanted(variable));
        let meanings: Vec<_> = wanted
            .filter_map(|(power, meaning)| Some((power, expander.expand(graph, *meaning, &|_| false)?)))
            .collect();
        let fold_each = |polynomial: Polynomial| {
            let mut fitting = meanings.iter().filter(|(_, meaning)| meaning.len() <= polynomial.len() + 1).peekable();
            if fitting.peek().is_none() {
                return polynomial.to_node(graph);
            }
            let mut terms = polynomial.terms().map(|(monomial, weight)| (monomial.clone(), weight.clone())).collect();
            fitting.for_each(|(power, meaning)| {
                fold(&mut terms, power, meaning, fold_all || !self.unnamed.contains_key(&power.0))
            });
            let mut folded = Polynomial::default();
            terms.into_iter().for_each(|(monomial, coefficient)| folded.add_term(monomial, coefficient));
            folded.to_node(graph)
        };
        Some(polynomials.into_iter().map(fold_each).collect())
    }

    /// Multiplies out the terms in one variable, here and in the sums that are factors of the other terms.
    pub fn tidied(&self, graph: &mut Graph, node: Node, depth: usize) -> Node {
        let node = if depth > 0 { self.opened(graph, node) } else { node };
        let list = terms(graph, node);
        let tidy = |(term, weight): (Node, Rational)| {
            let expr = graph.shared(term);
            let Expr::Product(factors) = &*expr else { return (term, weight) };
            let is_sum = |(base, _): &(Node, Rational)| matches!(graph.expr(*base), Expr::Sum { .. });
            let is_local = factors.iter().any(is_sum) && is_in_one_variable(graph, term);
            match is_local.then(|| Polynomial::expand(graph, term, 200)).flatten() {
                Some(polynomial) if polynomial.len() <= LONGEST_LOCAL => (polynomial.to_node(graph), weight),
                _ if depth == 0 => (term, weight),
                _ => {
                    let factor = |(base, power): &(Node, Rational)| {
                        let is_square = power.is_int() && *power > Rational::ONE && graph.term_count(*base) > 1;
                        (if is_square { self.tidied(graph, *base, depth - 1) } else { *base }, power.clone())
                    };
                    let factors: Vec<_> = factors.iter().map(factor).collect();
                    (graph.monomial(factors), weight)
                }
            }
        };
        let list: Vec<_> = list.into_iter().map(tidy).collect();
        graph.combine_sparing(list)
    }
}

/// The terms of a sum with their weights, where the constant is a multiple of [`Node::ONE`].
pub fn terms(graph: &Graph, node: Node) -> Vec<(Node, Rational)> {
    match graph.expr(node) {
        Expr::Sum { constant, terms } => {
            terms.iter().cloned().chain((!constant.is_zero()).then(|| (Node::ONE, constant.clone()))).collect()
        }
        _ => vec![(node, Rational::ONE)],
    }
}

fn is_in_one_variable(graph: &Graph, node: Node) -> bool {
    let (mut pending, mut variable) = (vec![node], None);
    for _ in 0..100 {
        let Some(node) = pending.pop() else { return true };
        match graph.expr(node) {
            Expr::Var(_) if *variable.get_or_insert(node) != node => return false,
            expr => pending.extend(expr.children().take(100)),
        }
    }
    false
}

/// Writes `power` for its `meaning` wherever a multiple of that stands among the terms: `x[1]^2 + x[2]^2` is `r2`.
fn fold(terms: &mut FxHashMap<Monomial, Rational>, power: &(Node, Rational), meaning: &Polynomial, even_alone: bool) {
    let varying: Vec<(&Monomial, &Rational)> = meaning.terms().filter(|(monomial, _)| !monomial.is_empty()).collect();
    let [(lead, _), _, ..] = varying[..] else { return };
    let mut cofactors: Vec<Monomial> = terms.keys().filter_map(|monomial| quotient(monomial, lead)).collect();
    cofactors.sort();
    for cofactor in cofactors.into_iter().filter(|cofactor| even_alone || !cofactor.is_empty()) {
        let times = |monomial: &[(Node, Rational)]| multiply_monomials(&cofactor, monomial);
        let ratio =
            |(monomial, coefficient): &(&Monomial, &Rational)| Some(terms.get(&times(monomial))? / *coefficient);
        let Some(mut ratios) = varying.iter().map(ratio).collect::<Option<Vec<Rational>>>() else { continue };
        ratios.sort();
        let usual = ratios[ratios.len() / 2].clone();
        if usual.is_zero() || 2 * ratios.iter().filter(|ratio| **ratio == usual).count() <= ratios.len() {
            continue;
        }
        meaning
            .terms()
            .for_each(|(monomial, coefficient)| *terms.entry(times(monomial)).or_default() -= coefficient * &usual);
        *terms.entry(times(std::slice::from_ref(power))).or_default() += usual;
    }
}

fn quotient(monomial: &Monomial, divisor: &Monomial) -> Option<Monomial> {
    let divides = |(atom, power): &(Node, Rational)| monomial.iter().any(|(other, has)| other == atom && has >= power);
    let inverse = || divisor.iter().map(|(atom, power)| (*atom, -power)).collect::<Monomial>();
    divisor.iter().all(divides).then(|| multiply_monomials(monomial, &inverse()))
}
