//! Finds the subexpressions through which formulas depend on the state.

use rustc_hash::FxHashSet;

use crate::symbolic::{Expr, Graph, Node};

#[derive(Default)]
pub struct Scan {
    /// Linear forms inside terms that are not quadratic.
    pub forms: Vec<Node>,
    /// Linear forms inside quadratic terms.
    pub quadratic_forms: Vec<Node>,
    /// Nonlinear sums of several coordinates inside terms that are not quadratic, such as a squared distance.
    pub collectives: Vec<Node>,
    /// The outermost forms and collectives. The terms that are not quadratic are functions of these alone.
    pub leaves: Vec<Node>,
    /// For each scalar formula, the sum of its terms of degree two at most.
    pub quadratic_parts: Vec<Node>,
}

impl Scan {
    pub fn new(graph: &mut Graph, scalars: &[Node], drift: &[Node]) -> Self {
        let degrees = graph.degrees(&[scalars, drift].concat());
        let mut scan = Scan::default();
        let mut pending = Vec::new();
        for (&root, limit) in scalars.iter().map(|root| (root, 2)).chain(drift.iter().map(|root| (root, 1))) {
            let (tame, wild): (Vec<_>, Vec<_>) =
                weighted_terms(graph, root).into_iter().partition(|(term, _)| degrees[term] <= limit);
            let factors = tame.iter().flat_map(|(term, _)| graph.children(*term));
            scan.quadratic_forms.extend(factors.filter(|factor| degrees[factor] == 1));
            if limit == 2 {
                let weighted: Vec<_> = tame.into_iter().map(|(term, weight)| (term, graph.number(weight))).collect();
                scan.quadratic_parts.push(graph.dot(weighted));
            }
            pending.extend(wild.into_iter().flat_map(|(term, _)| graph.children(term)).map(|child| (child, true)));
        }
        let (mut seen, mut next) = (FxHashSet::default(), 0);
        while let Some(&(node, outermost)) = pending.get(next) {
            next += 1;
            let degree = degrees[&node];
            if degree == 0 || !seen.insert((node, outermost)) {
                continue;
            }
            let is_collective = degree > 1 && graph.children(node).len() > 1 && is_wide_sum(graph, node);
            if degree == 1 {
                scan.forms.push(node);
            } else if is_collective {
                scan.collectives.push(node);
            }
            if outermost && (degree == 1 || is_collective) {
                scan.leaves.push(node);
            }
            if degree > 2 || (degree == 2 && !is_collective) {
                pending.extend(graph.children(node).into_iter().map(|child| (child, outermost && !is_collective)));
            }
        }
        scan
    }
}

fn is_wide_sum(graph: &Graph, node: Node) -> bool {
    matches!(graph.expr(node), Expr::Sum { .. }) && graph.variables(node).len() > 1
}

/// The terms of a formula, looking through nested sums and constant factors.
fn weighted_terms(graph: &Graph, root: Node) -> Vec<(Node, f64)> {
    use crate::symbolic::rational::to_f64;
    let (mut pending, mut terms) = (vec![(root, 1.0)], Vec::new());
    while let Some((node, weight)) = pending.pop() {
        let varying = |node: Node| graph.value(node).is_none();
        match graph.expr(node) {
            _ if !varying(node) => {}
            Expr::Sum { terms, .. } => pending.extend(terms.iter().map(|(term, own)| (*term, weight * to_f64(own)))),
            Expr::Product(factors) => match factors.iter().filter(|(base, _)| varying(*base)).collect::<Vec<_>>()[..] {
                [(base, power)] if power.is_one() => {
                    let constants =
                        factors.iter().filter_map(|(base, power)| Some(graph.value(*base)?.powf(to_f64(power))));
                    pending.push((*base, weight * constants.product::<f64>()));
                }
                _ => terms.push((node, weight)),
            },
            _ => terms.push((node, weight)),
        }
    }
    terms
}
