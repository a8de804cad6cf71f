//! The Laplacian, from the adjoints of the gradient's sweep: `Σ adjoint(n) Σ ∂²n/∂a∂b ∇a·∇b`, over the nodes n and
//! their operands a and b. No Hessian is formed.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::arithmetic::times;
use super::calculus::{Weighted, entry};
use super::rational::{Rational, ratio};
use super::{Expr, Graph, Node, Sparse};

impl Graph {
    pub fn laplacian(&mut self, node: Node) -> Node {
        self.laplacian_along(node, None)
    }

    /// The trace of `σᵀ H σ` for the Hessian H, given the rows of a constant σ. `None` is the identity.
    pub fn laplacian_along(&mut self, root: Node, sigma: Option<&[Sparse]>) -> Node {
        let mut pass = Laplacian { graph: self, sigma, selects: FxHashMap::default(), dots: FxHashMap::default() };
        for node in pass.graph.reachable(&[root]) {
            if let Expr::Select { test, positive, otherwise } = *pass.graph.expr(node) {
                let (positive, otherwise) = (pass.of(positive), pass.of(otherwise));
                let joined = pass.graph.select(test, positive, otherwise);
                pass.selects.insert(node, joined);
            }
        }
        pass.of(root)
    }

    /// `node` as a multiple of `of` where it is one, so that `|∇r²|² / r` cancels and is finite at zero.
    fn as_multiple(&self, node: Node, of: Node) -> Weighted {
        if let (Expr::Sum { constant: a, terms: these }, Expr::Sum { constant: b, terms: those }) =
            (self.expr(node), self.expr(of))
            && these.len() == those.len()
        {
            let factor = &these[0].1 / &those[0].1;
            if *a == b * &factor && these.iter().zip(those).all(|(x, y)| x.0 == y.0 && x.1 == &y.1 * &factor) {
                return (of, factor);
            }
        }
        (node, Rational::ONE)
    }
}

struct Laplacian<'a> {
    graph: &'a mut Graph,
    sigma: Option<&'a [Sparse]>,
    selects: FxHashMap<Node, Node>,
    dots: FxHashMap<(Node, Node), Node>,
}

impl Laplacian<'_> {
    fn of(&mut self, root: Node) -> Node {
        let mut terms = Vec::new();
        for (node, adjoint) in self.graph.adjoints(root) {
            if let Some(&inner) = self.selects.get(&node) {
                terms.push(self.graph.weighted_times(&adjoint, &(inner, Rational::ONE)));
            }
            let operands = self.graph.curved_operands(node);
            for (count, &(i, a)) in operands.iter().enumerate() {
                for &(j, b) in &operands[..=count] {
                    let straight = |factors: &[Weighted]| i == j && factors[i].1.is_one();
                    if matches!(self.graph.expr(node), Expr::Product(factors) if straight(factors)) {
                        continue;
                    }
                    let dot = self.gradient_dot(a, b);
                    if dot != Node::ZERO {
                        let (bend, dot) = (self.graph.partial(node, &[i, j]), self.graph.as_multiple(dot, a));
                        let curvature = self.graph.weighted_times(&bend, &dot);
                        let (term, weight) = self.graph.weighted_times(&adjoint, &curvature);
                        terms.push((term, if i == j { weight } else { weight * ratio(2, 1) }));
                    }
                }
            }
        }
        self.graph.combine(terms)
    }

    /// `∇a · ∇b`. A short sum over a shared one is taken term by term, so that the shared one is handled once.
    fn gradient_dot(&mut self, a: Node, b: Node) -> Node {
        let (these, those) = (self.split(a), self.split(b));
        let mut terms = Vec::new();
        for (a, first) in &these {
            terms.extend(those.iter().map(|(b, second)| (self.whole_dot(*a, *b), times(first, second))));
        }
        self.graph.combine(terms)
    }

    fn split(&self, node: Node) -> Vec<Weighted> {
        let is_sum = |(term, _): &Weighted| matches!(self.graph.expr(*term), Expr::Sum { .. });
        match self.graph.expr(node) {
            Expr::Sum { terms, .. } if terms.len() <= 4 && terms.iter().any(is_sum) => terms.clone(),
            _ => vec![(node, Rational::ONE)],
        }
    }

    fn whole_dot(&mut self, a: Node, b: Node) -> Node {
        let key = (a.min(b), a.max(b));
        if let Some(&known) = self.dots.get(&key) {
            return known;
        }
        let (a, b) = (self.direction(a), self.direction(b));
        let (short, long) = if a.len() <= b.len() { (a, b) } else { (b, a) };
        let pairs = short.iter().map(|&(index, slope)| (slope, entry(&long, index)));
        let product = |(a, b): (Node, Node)| {
            let [a, b] =
                [a, b].map(|slope| self.graph.multiples.get(&slope).cloned().unwrap_or((slope, Rational::ONE)));
            self.graph.weighted_times(&a, &b)
        };
        let terms: Vec<Weighted> = pairs.filter(|(_, other)| *other != Node::ZERO).map(product).collect();
        let dot = self.graph.combine(terms);
        if short.len() > 1 {
            self.dots.insert(key, dot);
        }
        dot
    }

    fn direction(&mut self, node: Node) -> Arc<Sparse> {
        let gradient = self.graph.shared_gradient(node);
        self.sigma.map_or(gradient.clone(), |rows| Arc::new(self.graph.transposed_product(rows, &gradient)))
    }
}
