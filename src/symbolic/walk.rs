//! Passes over the nodes below some roots. None recurses, and each costs only as much as the nodes it visits.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Expr, Graph, Node};

impl Graph {
    /// The roots and everything below them, children first.
    pub fn reachable(&self, roots: &[Node]) -> Vec<Node> {
        self.reachable_where(roots, |_| true)
    }

    /// As [`Graph::reachable`], but never entering a node that `enter` rejects.
    pub fn reachable_where(&self, roots: &[Node], enter: impl Fn(Node) -> bool) -> Vec<Node> {
        let mut seen = FxHashSet::default();
        let mut found: Vec<Node> = roots.iter().copied().filter(|&root| enter(root) && seen.insert(root)).collect();
        let mut next = 0;
        while let Some(&node) = found.get(next) {
            found.extend(self.expr(node).children().filter(|&child| enter(child) && seen.insert(child)));
            next += 1;
        }
        found.sort_unstable();
        found
    }

    /// The variables that a node depends on, sorted.
    pub fn variables(&self, node: Node) -> Vec<usize> {
        let index = |node| if let Expr::Var(index) = self.expr(node) { Some(*index) } else { None };
        let mut variables: Vec<usize> = self.reachable(&[node]).into_iter().filter_map(index).collect();
        variables.sort_unstable();
        variables
    }

    /// The value at one point. For many points, compile a kernel.
    pub fn evaluate(&self, node: Node, point: &[f64]) -> f64 {
        self.evaluate_below(&[node], point)[&node]
    }

    /// The values of the roots and of everything below them.
    pub fn evaluate_below(&self, roots: &[Node], point: &[f64]) -> FxHashMap<Node, f64> {
        let mut values = FxHashMap::default();
        for node in self.reachable(roots) {
            let value = self.value(node).unwrap_or_else(|| self.expr(node).apply(point, |child| values[&child]));
            values.insert(node, value);
        }
        values
    }

    /// Where a value that is not finite at `point` arises: the operation below `node` whose operands still are.
    pub fn first_undefined(&self, mut node: Node, point: &[f64]) -> Option<Node> {
        let values = self.evaluate_below(&[node], point);
        let undefined = |node: &Node| !values[node].is_finite();
        while undefined(&node) {
            let cause = match *self.expr(node) {
                Expr::Select { test, positive, .. } if values[&test] > 0.0 => Some(positive),
                Expr::Select { otherwise, .. } => Some(otherwise),
                ref expr => expr.children().find(undefined),
            };
            let Some(cause) = cause else { return Some(node) };
            node = cause;
        }
        None
    }

    /// Copies `roots` from another graph, with `variable(i)` (a node of this graph) in place of variable `i`.
    pub fn import(&mut self, from: &Graph, roots: &[Node], variable: impl Fn(usize) -> Node) -> Vec<Node> {
        let mut copies: FxHashMap<Node, Node> = FxHashMap::default();
        for node in from.reachable(roots) {
            let copy = match from.expr(node) {
                Expr::Var(index) => variable(*index),
                _ => self.rebuild(from, node, |child| copies[&child]),
            };
            copies.insert(node, copy);
        }
        roots.iter().map(|root| copies[root]).collect()
    }

    /// The operation at `node` of `from`, applied to other children.
    pub fn rebuild(&mut self, from: &Graph, node: Node, child: impl Fn(Node) -> Node) -> Node {
        match from.expr(node) {
            leaf @ (Expr::Const(_) | Expr::Pi | Expr::Var(_)) => self.intern(leaf.clone()),
            Expr::Sum { constant, terms } => {
                let (mut plain, mut shared) = (vec![(Node::ONE, constant.clone())], Vec::new());
                for (term, weight) in terms {
                    let list = if matches!(from.expr(*term), Expr::Sum { .. }) { &mut shared } else { &mut plain };
                    list.push((child(*term), weight.clone()));
                }
                self.combine_sharing(plain, shared)
            }
            Expr::Product(factors) => self.monomial(factors.iter().map(|(base, power)| (child(*base), power.clone()))),
            Expr::Call(func, argument) => self.call(*func, child(*argument)),
            Expr::Select { test, positive, otherwise } => {
                self.select(child(*test), child(*positive), child(*otherwise))
            }
        }
    }
}
