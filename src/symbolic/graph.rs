//! The expression graph. Equal expressions are one node, and a node's children come before it.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::rational::{self, Rational, to_f64};
use super::{Func, Sparse};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Node(u32);

impl Node {
    /// The constant 0, in every graph.
    pub const ZERO: Node = Node(0);
    /// The constant 1, in every graph.
    pub const ONE: Node = Node(1);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// One operation, in a canonical form that is never expanded.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    Const(Rational),
    Pi,
    Var(usize),
    /// `constant + Σ weight * term`, sorted by node. A term is itself a sum only where that sum is shared
    /// by many others, as `mean(x)` is in `x - mean(x)`; [`Graph::flatten`] opens those.
    Sum {
        constant: Rational,
        terms: Vec<(Node, Rational)>,
    },
    /// `Π base ^ exponent`, sorted by node, with no rational factor. A fractional power of a negative base is NaN.
    Product(Vec<(Node, Rational)>),
    Call(Func, Node),
    /// `positive` if `test > 0`, else `otherwise`. The branch not taken does no harm.
    Select {
        test: Node,
        positive: Node,
        otherwise: Node,
    },
}

impl Expr {
    pub fn children(&self) -> impl Iterator<Item = Node> + '_ {
        let (list, single): (&[_], _) = match *self {
            Expr::Const(_) | Expr::Pi | Expr::Var(_) => (&[], [None; 3]),
            Expr::Sum { terms: ref list, .. } | Expr::Product(ref list) => (list, [None; 3]),
            Expr::Call(_, argument) => (&[], [Some(argument), None, None]),
            Expr::Select { test, positive, otherwise } => (&[], [test, positive, otherwise].map(Some)),
        };
        list.iter().map(|(node, _)| *node).chain(single.into_iter().flatten())
    }

    /// The value of this operation at `point`, given those of its children.
    pub fn apply(&self, point: &[f64], of: impl Fn(Node) -> f64) -> f64 {
        match self {
            Expr::Const(number) => to_f64(number),
            Expr::Pi => std::f64::consts::PI,
            Expr::Var(index) => point[*index],
            Expr::Sum { constant, terms } => {
                terms.iter().fold(to_f64(constant), |sum, (term, weight)| sum + to_f64(weight) * of(*term))
            }
            Expr::Product(factors) => factors.iter().map(|(base, power)| of(*base).powf(to_f64(power))).product(),
            Expr::Call(func, argument) => func.apply(of(*argument)),
            Expr::Select { test, positive, otherwise } => of(if of(*test) > 0.0 { *positive } else { *otherwise }),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Graph {
    exprs: Vec<Arc<Expr>>,
    /// The value of each node that has no variables.
    values: Vec<Option<f64>>,
    nodes: FxHashMap<Arc<Expr>, Node>,
    work: usize,
    bytes: usize,
    pub(super) gradients: FxHashMap<Node, Arc<Sparse>>,
    /// The entries of gradients that are a multiple of another sum, as `2x - 2y` is in that of `(x - y)²`.
    pub(super) multiples: FxHashMap<Node, (Node, Rational)>,
}

impl Default for Graph {
    fn default() -> Self {
        let mut graph = Graph {
            exprs: Vec::new(),
            values: Vec::new(),
            nodes: FxHashMap::default(),
            work: 0,
            bytes: 0,
            gradients: FxHashMap::default(),
            multiples: FxHashMap::default(),
        };
        graph.intern(Expr::Const(Rational::ZERO));
        graph.intern(Expr::Const(Rational::ONE));
        graph
    }
}

impl Graph {
    pub fn new() -> Self {
        Self::default()
    }

    /// The number of nodes; every [`Node::index`] is below it.
    pub fn node_count(&self) -> usize {
        self.exprs.len()
    }

    /// Operations and operands built so far, repeats included: a measure of time and memory that needs no clock.
    pub fn work(&self) -> usize {
        self.work
    }

    /// About how much memory the nodes take.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn expr(&self, node: Node) -> &Expr {
        &self.exprs[node.index()]
    }

    /// The expression, held apart from the graph so that the graph can grow meanwhile.
    pub fn shared(&self, node: Node) -> Arc<Expr> {
        self.exprs[node.index()].clone()
    }

    pub(super) fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.exprs.iter().map(|expr| &**expr)
    }

    pub fn children(&self, node: Node) -> Vec<Node> {
        self.expr(node).children().collect()
    }

    /// The value of a node with no variables, such as `sqrt(2)`.
    pub fn value(&self, node: Node) -> Option<f64> {
        self.values[node.index()]
    }

    /// The exact value of a rational constant.
    pub fn rational(&self, node: Node) -> Option<&Rational> {
        match self.expr(node) {
            Expr::Const(number) => Some(number),
            _ => None,
        }
    }

    pub fn constant(&mut self, number: Rational) -> Node {
        self.intern(Expr::Const(rational::bounded(number)))
    }

    pub fn integer(&mut self, number: i64) -> Node {
        self.intern(Expr::Const(number.into()))
    }

    /// The shortest decimal that rounds to `value`. A value that is not finite gives a node whose value is NaN.
    pub fn number(&mut self, value: f64) -> Node {
        match rational::from_f64(value) {
            Some(number) => self.constant(number),
            None => {
                let negative = self.integer(-1);
                self.call(Func::Log, negative)
            }
        }
    }

    pub fn pi(&mut self) -> Node {
        self.intern(Expr::Pi)
    }

    pub fn var(&mut self, index: usize) -> Node {
        self.intern(Expr::Var(index))
    }

    /// The node for an expression that is already canonical.
    pub(super) fn intern(&mut self, expr: Expr) -> Node {
        self.work += 1 + expr.children().size_hint().0;
        if let Some(&node) = self.nodes.get(&expr) {
            return node;
        }
        self.bytes += 2 * size_of::<Expr>() + size_of::<(Node, Rational)>() * expr.children().size_hint().0;
        let fixed = !matches!(expr, Expr::Var(_)) && expr.children().all(|child| self.value(child).is_some());
        self.values.push(fixed.then(|| expr.apply(&[], |child| self.value(child).unwrap_or(f64::NAN))));
        let node = Node(self.exprs.len() as u32);
        let expr = Arc::new(expr);
        self.exprs.push(expr.clone());
        self.nodes.insert(expr, node);
        node
    }
}
