//! Recognises a terminal cost for which `exp(−βg)` is a sum of Gaussians, `Σ exp(−βgₖ)` with each gₖ quadratic.

use super::quadratic::{Quadratic, degrees};
use crate::solve::blocks::terms;
use crate::symbolic::{Expr, Func, Graph, Node, Rational};

const MOST_COMPONENTS: usize = 256;
/// The most entries that the components may have together.
const MOST_ENTRIES: usize = 20_000_000;

/// The gₖ.
pub(super) fn components(graph: &mut Graph, cost: Node, beta: f64, dim: usize) -> Option<Vec<Quadratic>> {
    if let Some(only) = Quadratic::of(graph, cost, dim) {
        return Some(vec![only]);
    }
    let most = MOST_COMPONENTS.min(MOST_ENTRIES / (dim * dim));
    let (mut open, mut found) = (vec![cost], Vec::new());
    for _ in 0..64 * most {
        let Some(cost) = open.pop() else {
            return found.into_iter().map(|cost| Quadratic::of(graph, cost, dim)).collect();
        };
        let summands = terms(graph, cost);
        let degrees = degrees(graph, &summands);
        let others = summands.into_iter().filter(|term| degrees[term] > 2).map(|term| weighted(graph, term));
        // The latest node is the outermost. Opening it cancels those that a nested logsumexp subtracts.
        match others.collect::<Option<Vec<_>>>()?.into_iter().max_by_key(|(_, logarithm)| *logarithm) {
            None => found.push(cost),
            Some((weight, logarithm)) => {
                let power = -beta * graph.value(weight)?;
                (power > 0.5 && (power - power.round()).abs() < 1e-14 * power).then_some(())?;
                let unit = graph.scale(weight, &(Rational::ONE / Rational::from(power.round() as u64)));
                for exponent in exponents(graph, logarithm)? {
                    let change = graph.sub(exponent, logarithm);
                    let change = graph.mul(unit, change);
                    let next = graph.add(cost, change);
                    open.push(next);
                }
            }
        }
        (open.len() + found.len() <= most).then_some(())?;
    }
    None
}

/// A term as a constant times one varying node.
fn weighted(graph: &mut Graph, term: Node) -> Option<(Node, Node)> {
    let (weight, factors) = factors(graph, term);
    matches!(factors.as_slice(), [(_, power)] if power.is_one()).then(|| (weight, factors[0].0))
}

/// A term as a constant times powers of varying nodes.
pub(super) fn factors(graph: &mut Graph, term: Node) -> (Node, Vec<(Node, Rational)>) {
    match &*graph.shared(term) {
        _ if graph.value(term).is_some() => (term, Vec::new()),
        Expr::Sum { constant, terms } if constant.is_zero() && terms.len() == 1 => {
            let (weight, varying) = factors(graph, terms[0].0);
            (graph.scale(weight, &terms[0].1), varying)
        }
        Expr::Product(all) => {
            let (fixed, varying): (Vec<_>, _) = all.iter().cloned().partition(|(base, _)| graph.value(*base).is_some());
            (graph.monomial(fixed), varying)
        }
        _ => (Node::ONE, vec![(term, Rational::ONE)]),
    }
}

/// The eₖ for which `logarithm` is `log Σ exp(eₖ)`.
fn exponents(graph: &mut Graph, logarithm: Node) -> Option<Vec<Node>> {
    let sum = match *graph.expr(logarithm) {
        Expr::Call(Func::Softplus, exponent) => return Some(vec![Node::ZERO, exponent]),
        Expr::Call(Func::Log, sum) => sum,
        _ => return None,
    };
    let mut found = Vec::new();
    for term in terms(graph, sum).into_iter().filter(|&term| term != Node::ZERO) {
        let (weight, powers) = factors(graph, term);
        (graph.value(weight)? > 0.0).then_some(())?;
        if let [(base, power)] = powers.as_slice()
            && let Expr::Call(Func::Cosh, argument) = *graph.expr(*base)
            && power.is_one()
        {
            let half = graph.scale(weight, &(Rational::ONE / Rational::from(2_u8)));
            let level = graph.call(Func::Log, half);
            found.extend([graph.add(level, argument), graph.sub(level, argument)]);
            continue;
        }
        let mut parts = vec![(graph.call(Func::Log, weight), Rational::ONE)];
        for (base, power) in powers {
            let Expr::Call(Func::Exp, exponent) = *graph.expr(base) else { return None };
            parts.push((exponent, power));
        }
        found.push(graph.combine(parts));
    }
    Some(found)
}
