//! What the formulas tell about the shape of the value function: what it depends on, and which parts interact.

mod classes;
mod coupling;
mod features;
mod plan;
mod scan;

pub use features::gram;
pub use plan::{Cluster, Plan, Product};

use crate::model::Problem;
use crate::symbolic::{Expr, Func, Graph, Node};
use coupling::Coupling;
use features::Features;

pub struct Structure {
    features: Features,
    coupling: Coupling,
}

impl Structure {
    /// `costs` are the scalar formulas that count beside the drift.
    pub fn new(problem: &Problem, costs: &[Node]) -> Self {
        let features = Features::new(problem, costs);
        Self { coupling: Coupling::new(problem, costs, &features), features }
    }

    /// The problem's graph, with the features added.
    pub fn graph(&self) -> &Graph {
        &self.features.graph
    }

    /// The functions of the state that units may see.
    pub fn features(&self) -> &[Node] {
        &self.features.nodes
    }

    /// The features that the value function can depend on.
    pub fn relevant(&self) -> Vec<usize> {
        self.features.closed_core().map_or_else(|| (0..self.features.nodes.len()).collect(), <[usize]>::to_vec)
    }

    /// Whether a formula is worth a term of its own: smooth, and not already in the quadratic form.
    pub fn is_useful_term(&self, node: Node) -> bool {
        is_smooth(self.graph(), node) && self.graph().degrees(&[node])[&node] > 2
    }
}

/// Whether the symbolic Laplacian of a formula is its true one. A kink hides a delta.
pub fn is_smooth(graph: &Graph, node: Node) -> bool {
    let kinked = |node: Node| matches!(graph.expr(node), Expr::Select { .. } | Expr::Call(Func::Abs | Func::Floor, _));
    let root = |node: Node| match graph.expr(node) {
        Expr::Product(factors) => factors.iter().any(|(base, power)| !power.is_int() && may_vanish(graph, *base)),
        _ => false,
    };
    !graph.reachable(&[node]).into_iter().any(|node| graph.value(node).is_none() && (kinked(node) || root(node)))
}

/// False for a sum such as `1 + x^2`, whose root is smooth.
fn may_vanish(graph: &Graph, node: Node) -> bool {
    let positive = |number| crate::symbolic::rational::to_f64(number) > 0.0;
    match graph.expr(node) {
        Expr::Sum { constant, terms } => !(positive(constant) && terms.iter().all(|(_, weight)| positive(weight))),
        Expr::Call(Func::Exp | Func::Cosh | Func::Softplus, _) => false,
        _ => graph.value(node).is_none(),
    }
}
