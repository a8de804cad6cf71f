//! Gradients by one reverse sweep, so that they are about as large as the formula itself.
//!
//! The sweep gives each node its adjoint, the derivative of the root by that node. The gradient is the adjoints of the
//! variables. The sweep stops at a `Select`, whose branches are differentiated apart: multiplying the branch not taken
//! by zero would keep its NaN.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::arithmetic::{merged, times};
use super::rational::{Rational, ratio};
use super::{Expr, Func, Graph, Node};

/// The entries of a vector that are not zero, sorted by index.
pub type Sparse = Vec<(usize, Node)>;

pub(super) type Weighted = (Node, Rational);

/// An adjoint stays one shared term when copying it to every term of a sum would add more operands than this.
const MOST_COPIES: usize = 24;

/// The parts of an adjoint: those to copy in, and those to keep whole.
#[derive(Default)]
struct Parts {
    plain: Vec<Weighted>,
    shared: Vec<Weighted>,
}

impl Graph {
    pub fn gradient(&mut self, node: Node) -> Sparse {
        self.shared_gradient(node).to_vec()
    }

    pub fn derivative(&mut self, node: Node, variable: usize) -> Node {
        entry(&self.shared_gradient(node), variable)
    }

    /// `Mᵀ v`, given the rows of M.
    pub fn transposed_product(&mut self, rows: &[Sparse], vector: &[(usize, Node)]) -> Sparse {
        let mut columns: BTreeMap<usize, Vec<Weighted>> = BTreeMap::new();
        for &(row, value) in vector {
            for &(column, factor) in &rows[row] {
                columns.entry(column).or_default().push(self.weighted_product(factor, value));
            }
        }
        let sums = columns.into_iter().map(|(column, terms)| (column, self.combine_sparing(terms)));
        sums.filter(|(_, sum)| *sum != Node::ZERO).collect()
    }

    /// `Σ aᵢ bᵢ`.
    pub fn dot(&mut self, pairs: impl IntoIterator<Item = (Node, Node)>) -> Node {
        let terms: Vec<Weighted> = pairs.into_iter().map(|(a, b)| self.weighted_product(a, b)).collect();
        self.combine_sparing(terms)
    }

    /// Many long sums stay shared: opening them in every row of `A (B x)` would take a product of the two matrices.
    pub fn combine_sparing(&mut self, mut terms: Vec<Weighted>) -> Node {
        let is_long = |(term, _): &Weighted| self.term_count(*term) > MOST_COPIES;
        let is_dense = terms.iter().filter(|term| is_long(term)).count() > MOST_COPIES;
        let shared = terms.extract_if(.., |term| is_dense && is_long(term)).collect();
        self.combine_sharing(terms, shared)
    }

    fn weighted_product(&mut self, a: Node, b: Node) -> Weighted {
        match (self.rational(a), self.rational(b)) {
            (Some(number), _) => (b, number.clone()),
            (_, Some(number)) => (a, number.clone()),
            _ => self.weighted_monomial(vec![(a, Rational::ONE), (b, Rational::ONE)]),
        }
    }

    pub(super) fn weighted_times(&mut self, a: &Weighted, b: &Weighted) -> Weighted {
        let (node, weight) = self.weighted_product(a.0, b.0);
        (node, times(&weight, &times(&a.1, &b.1)))
    }

    pub(super) fn shared_gradient(&mut self, root: Node) -> Arc<Sparse> {
        let pending = |node| self.value(node).is_none() && !self.gradients.contains_key(&node);
        for node in self.reachable_where(&[root], pending) {
            if let Expr::Select { test, positive, otherwise } = *self.expr(node) {
                let (positive, otherwise) = (self.swept_gradient(positive), self.swept_gradient(otherwise));
                let mut variables: Vec<usize> = positive.iter().chain(&*otherwise).map(|(index, _)| *index).collect();
                variables.sort_unstable();
                variables.dedup();
                let joined = |index| (index, self.select(test, entry(&positive, index), entry(&otherwise, index)));
                let gradient = variables.into_iter().map(joined).collect();
                self.gradients.insert(node, Arc::new(gradient));
            }
        }
        self.swept_gradient(root)
    }

    /// The gradient of a node, once those of the selects below it are known.
    fn swept_gradient(&mut self, root: Node) -> Arc<Sparse> {
        if let Some(known) = self.gradients.get(&root) {
            return known.clone();
        }
        let mut entries: BTreeMap<usize, Vec<Weighted>> = BTreeMap::new();
        for (node, adjoint) in self.adjoints(root) {
            match *self.expr(node) {
                Expr::Var(index) => entries.entry(index).or_default().push(adjoint),
                Expr::Select { .. } => {
                    for &(index, slope) in &*self.shared_gradient(node) {
                        entries.entry(index).or_default().push(self.weighted_times(&adjoint, &(slope, Rational::ONE)));
                    }
                }
                _ => {}
            }
        }
        let sums = entries.into_iter().map(|(index, terms)| {
            let whole = if let [only] = &terms[..] { Some(only.clone()) } else { None };
            let is_long = whole.as_ref().is_some_and(|(term, _)| self.term_count(*term) > MOST_COPIES);
            let sum = if is_long { self.combine_sharing(Vec::new(), terms) } else { self.combine_sparing(terms) };
            if let Some(whole) = whole.filter(|(term, weight)| self.term_count(*term) > 1 && !weight.is_one()) {
                self.multiples.entry(sum).or_insert(whole);
            }
            (index, sum)
        });
        let gradient: Arc<Sparse> = Arc::new(sums.filter(|(_, sum)| *sum != Node::ZERO).collect());
        self.gradients.insert(root, gradient.clone());
        gradient
    }

    pub(super) fn adjoints(&mut self, root: Node) -> Vec<(Node, Weighted)> {
        let mut pending: BTreeMap<Node, Parts> = BTreeMap::new();
        pending.entry(root).or_default().plain.push((Node::ONE, Rational::ONE));
        let mut found = Vec::new();
        while let Some((node, Parts { plain, shared })) = pending.pop_last() {
            if self.value(node).is_some() {
                continue;
            }
            let (plain, shared) = (merged(plain), merged(shared));
            let adjoint = match (plain.as_slice(), shared.as_slice()) {
                ([], []) => continue,
                ([only], []) | ([], [only]) => only.clone(),
                _ => (self.combine_sharing(plain, shared), Rational::ONE),
            };
            if let Expr::Sum { terms, .. } = self.expr(node) {
                let share = (self.term_count(adjoint.0) - 1) * (terms.len() - 1) > MOST_COPIES;
                for (term, weight) in terms {
                    let parts = pending.entry(*term).or_default();
                    let list = if share { &mut parts.shared } else { &mut parts.plain };
                    list.push((adjoint.0, times(&adjoint.1, weight)));
                }
            }
            for (place, operand) in self.curved_operands(node) {
                let partial = self.partial(node, &[place]);
                pending.entry(operand).or_default().plain.push(self.weighted_times(&adjoint, &partial));
            }
            found.push((node, adjoint));
        }
        found
    }

    /// The operands of a product or a call that vary, each with its place.
    pub(super) fn curved_operands(&self, node: Node) -> Vec<(usize, Node)> {
        match self.expr(node) {
            expr @ (Expr::Product(_) | Expr::Call(..)) => {
                expr.children().enumerate().filter(|(_, child)| self.value(*child).is_none()).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The first or second derivative of a product or a call by its operands at `places`.
    pub(super) fn partial(&mut self, node: Node, places: &[usize]) -> Weighted {
        match &*self.shared(node) {
            Expr::Product(factors) => {
                let (mut factors, mut weight) = (factors.clone(), Rational::ONE);
                for &place in places {
                    weight = times(&weight, &factors[place].1);
                    factors[place].1 -= Rational::ONE;
                }
                if weight.is_zero() {
                    return (Node::ONE, weight);
                }
                let (rest, more) = self.weighted_monomial(factors);
                (rest, times(&weight, &more))
            }
            &Expr::Call(func, argument) if places.len() == 1 => (self.slope(func, argument, node), Rational::ONE),
            &Expr::Call(func, argument) => self.bend(func, argument, node),
            _ => (Node::ONE, Rational::ZERO),
        }
    }

    /// `func′(x)`, where `y = func(x)`.
    pub fn slope(&mut self, func: Func, x: Node, y: Node) -> Node {
        let mut plus_square = |a: Node, b: Node, sign: i64| {
            let square = self.mul(b, b);
            self.combine([(a, Rational::ONE), (square, sign.into())])
        };
        match func {
            Func::Exp => y,
            Func::Tan => plus_square(Node::ONE, y, 1),
            Func::Tanh => plus_square(Node::ONE, y, -1),
            Func::Sigmoid => plus_square(y, y, -1),
            Func::Atan => {
                let below = plus_square(Node::ONE, x, 1);
                self.div(Node::ONE, below)
            }
            Func::Erf => {
                let exponent = plus_square(Node::ZERO, x, -1);
                let factors = [self.integer(2), self.call(Func::Exp, exponent)].map(|node| (node, Rational::ONE));
                let pi = self.pi();
                self.monomial(factors.into_iter().chain([(pi, ratio(-1, 2))]))
            }
            Func::Log => self.div(Node::ONE, x),
            Func::Sin => self.call(Func::Cos, x),
            Func::Cos => {
                let sine = self.call(Func::Sin, x);
                self.neg(sine)
            }
            Func::Sinh => self.call(Func::Cosh, x),
            Func::Cosh => self.call(Func::Sinh, x),
            Func::Softplus => self.call(Func::Sigmoid, x),
            Func::Abs => {
                let negative = self.integer(-1);
                self.select(x, Node::ONE, negative)
            }
            Func::Floor => Node::ZERO,
        }
    }

    /// `func″(x)`, where `y = func(x)`, away from kinks.
    fn bend(&mut self, func: Func, x: Node, y: Node) -> Weighted {
        let slope = self.slope(func, x, y);
        let (node, weight) = match func {
            Func::Exp | Func::Sinh | Func::Cosh => (y, 1),
            Func::Sin | Func::Cos => (y, -1),
            Func::Log => (self.mul(slope, slope), -1),
            Func::Tan => (self.mul(y, slope), 2),
            Func::Tanh => (self.mul(y, slope), -2),
            Func::Atan => (self.product([x, slope, slope]), -2),
            Func::Erf => (self.mul(x, slope), -2),
            Func::Softplus => (self.slope(Func::Sigmoid, x, slope), 1),
            Func::Sigmoid => {
                let lean = self.combine([(Node::ONE, Rational::ONE), (y, ratio(-2, 1))]);
                (self.mul(lean, slope), 1)
            }
            Func::Abs | Func::Floor => (Node::ONE, 0),
        };
        (node, weight.into())
    }
}

pub(super) fn entry(vector: &[(usize, Node)], index: usize) -> Node {
    vector.binary_search_by_key(&index, |(index, _)| *index).map_or(Node::ZERO, |place| vector[place].1)
}
