//! The polynomial degree of a formula, without expanding it.

use rustc_hash::FxHashMap;

use super::{Expr, Graph, Node, rational};

impl Graph {
    /// The degree as written of each node below `roots`; `u32::MAX` for what is no polynomial.
    pub fn degrees(&self, roots: &[Node]) -> FxHashMap<Node, u32> {
        let mut degrees: FxHashMap<Node, u32> = FxHashMap::default();
        for node in self.reachable(roots) {
            let degree = match self.expr(node) {
                _ if self.value(node).is_some() => 0,
                Expr::Var(_) => 1,
                Expr::Sum { terms, .. } => terms.iter().map(|(term, _)| degrees[term]).max().unwrap_or(0),
                Expr::Product(factors) => factors.iter().fold(0, |sum: u32, (base, power)| {
                    let power = rational::to_integer(power).and_then(|power| u32::try_from(power).ok());
                    sum.saturating_add(degrees[base].saturating_mul(power.unwrap_or(u32::MAX)))
                }),
                _ => u32::MAX,
            };
            degrees.insert(node, degree);
        }
        degrees
    }
}
