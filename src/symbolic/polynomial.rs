//! Exact sparse expansion: a formula as a sum of monomials in atoms.
//!
//! An atom is a node that is not multiplied out: a variable, a call, π, the base of a negative or fractional power, or
//! any node that the caller wants kept. Expansion can explode, so it draws on a budget and gives up when that is spent.

use super::{Expr, Graph, Node, Rational};
use rustc_hash::FxHashMap;
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

/// Atoms with their exponents, in the order of the atoms. No exponent is zero.
pub type Monomial = Vec<(Node, Rational)>;

/// Variables with their powers, in the order of the variables.
pub type Powers = Vec<(usize, u32)>;

/// Monomials with their coefficients. No coefficient is zero.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Polynomial(BTreeMap<Monomial, Rational>);

pub fn multiply_monomials(left: &[(Node, Rational)], right: &[(Node, Rational)]) -> Monomial {
    let (mut product, mut i, mut j) = (Vec::with_capacity(left.len() + right.len()), 0, 0);
    while i < left.len() && j < right.len() {
        let order = left[i].0.cmp(&right[j].0);
        let factor = match order {
            Ordering::Less => left[i].clone(),
            Ordering::Greater => right[j].clone(),
            Ordering::Equal => (left[i].0, &left[i].1 + &right[j].1),
        };
        product.extend((!factor.1.is_zero()).then_some(factor));
        i += usize::from(order.is_le());
        j += usize::from(order.is_ge());
    }
    product.extend(left[i..].iter().chain(&right[j..]).cloned());
    product
}

/// The exponent as a whole number above zero, if it is one.
pub fn natural(exponent: &Rational) -> Option<u32> {
    u32::try_from(exponent.numerator()).ok().filter(|_| exponent.is_int())
}

impl Polynomial {
    /// Multiplies out `node` in at most `budget` products of two terms.
    pub fn expand(graph: &Graph, node: Node, budget: usize) -> Option<Self> {
        Expander::new(budget).expand(graph, node, &|_| false)
    }

    pub fn term(monomial: Monomial, coefficient: Rational) -> Self {
        let mut term = Self::default();
        term.add_term(monomial, coefficient);
        term
    }

    pub fn constant(number: Rational) -> Self {
        Self::term(Vec::new(), number)
    }

    pub fn terms(&self) -> impl Iterator<Item = (&Monomial, &Rational)> {
        self.0.iter()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether this is the zero polynomial.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add_term(&mut self, monomial: Monomial, coefficient: Rational) {
        match self.0.entry(monomial) {
            _ if coefficient.is_zero() => {}
            Entry::Vacant(entry) => drop(entry.insert(coefficient)),
            Entry::Occupied(mut entry) => {
                *entry.get_mut() += coefficient;
                if entry.get().is_zero() {
                    entry.remove();
                }
            }
        }
    }

    pub fn add_scaled(&mut self, other: &Self, factor: &Rational) {
        other.terms().for_each(|(monomial, coefficient)| self.add_term(monomial.clone(), coefficient * factor));
    }

    pub fn times(&self, other: &Self) -> Self {
        let mut product = Self::default();
        for (left, a) in self.terms() {
            other.terms().for_each(|(right, b)| product.add_term(multiply_monomials(left, right), a * b));
        }
        product
    }

    /// The sum of the terms, as a node.
    pub fn to_node(&self, graph: &mut Graph) -> Node {
        let term = |(monomial, coefficient): (&Monomial, &Rational)| {
            (graph.monomial(monomial.iter().cloned()), coefficient.clone())
        };
        let terms: Vec<_> = self.terms().map(term).collect();
        graph.combine(terms)
    }
}

/// Expands several nodes of one graph, sharing the work and one budget.
pub struct Expander {
    /// Products of two terms that may still be formed.
    pub budget: usize,
    known: FxHashMap<Node, Polynomial>,
}

impl Expander {
    pub fn new(budget: usize) -> Self {
        Self { budget, known: FxHashMap::default() }
    }

    /// Lets `node` expand to `polynomial`, which must equal it.
    pub fn define(&mut self, node: Node, polynomial: Polynomial) {
        self.known.insert(node, polynomial);
    }

    /// Multiplies out `root`, except the nodes that `keep` picks. Give the same `keep` on every call.
    pub fn expand(&mut self, graph: &Graph, root: Node, keep: &dyn Fn(Node) -> bool) -> Option<Polynomial> {
        let mut stack = vec![root];
        while let Some(&node) = stack.last() {
            let mut missing: Vec<Node> = match graph.expr(node) {
                _ if self.known.contains_key(&node) || keep(node) => Vec::new(),
                Expr::Sum { terms, .. } => terms.iter().map(|term| term.0).collect(),
                Expr::Product(factors) => factors.iter().filter_map(|(base, n)| natural(n).map(|_| *base)).collect(),
                _ => Vec::new(),
            };
            missing.retain(|child| !self.known.contains_key(child));
            if !missing.is_empty() {
                stack.extend(missing);
                continue;
            }
            if !self.known.contains_key(&node) {
                let expanded = self.combine(graph, node, keep)?;
                self.known.insert(node, expanded);
            }
            stack.pop();
        }
        Some(self.known[&root].clone())
    }

    fn spend(budget: &mut usize, products: usize) -> Option<()> {
        budget.checked_sub(products).map(|left| *budget = left)
    }

    /// Expands a node whose children are known.
    fn combine(&mut self, graph: &Graph, node: Node, keep: &dyn Fn(Node) -> bool) -> Option<Polynomial> {
        let power = |atom, exponent: &Rational| Polynomial::term(vec![(atom, exponent.clone())], Rational::ONE);
        match graph.expr(node) {
            Expr::Const(number) => Some(Polynomial::constant(number.clone())),
            Expr::Sum { constant, terms } if !keep(node) => {
                let mut sum = Polynomial::constant(constant.clone());
                for (term, weight) in terms {
                    Self::spend(&mut self.budget, self.known[term].len())?;
                    sum.add_scaled(&self.known[term], weight);
                }
                Some(sum)
            }
            Expr::Product(factors) if !keep(node) => {
                let mut product = Polynomial::constant(Rational::ONE);
                for (base, exponent) in factors {
                    let atom = power(*base, exponent);
                    let (factor, repeats) = match natural(exponent) {
                        Some(repeats) if self.known[base] != power(*base, &Rational::ONE) => {
                            (&self.known[base], repeats)
                        }
                        _ => (&atom, 1),
                    };
                    for _ in 0..repeats {
                        Self::spend(&mut self.budget, (product.len() * factor.len()).max(1))?;
                        product = product.times(factor);
                    }
                }
                self.settle(graph, product, keep)
            }
            _ => Some(power(node, &Rational::ONE)),
        }
    }

    /// Multiplies out the bases whose fractional powers have met in a whole one, as in √s · √s.
    fn settle(&mut self, graph: &Graph, product: Polynomial, keep: &dyn Fn(Node) -> bool) -> Option<Polynomial> {
        let is_whole = |(atom, exponent): &(Node, Rational)| {
            let is_compound = matches!(graph.expr(*atom), Expr::Const(_) | Expr::Sum { .. } | Expr::Product(_));
            is_compound && natural(exponent).is_some() && !keep(*atom)
        };
        if !product.terms().any(|(monomial, _)| monomial.iter().any(is_whole)) {
            return Some(product);
        }
        let mut settled = Polynomial::default();
        for (monomial, coefficient) in product.0 {
            let (whole, rest): (Monomial, Monomial) = monomial.into_iter().partition(is_whole);
            let mut term = Polynomial::term(rest, coefficient);
            for (base, exponent) in whole {
                let factor = self.expand(graph, base, keep)?;
                for _ in 0..natural(&exponent)? {
                    Self::spend(&mut self.budget, (term.len() * factor.len()).max(1))?;
                    term = term.times(&factor);
                }
            }
            settled.add_scaled(&term, &Rational::ONE);
        }
        Some(settled)
    }
}
