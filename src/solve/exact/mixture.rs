//! Recognises a terminal cost for which `exp(−βg)` is a sum of Gaussians, `Σ exp(−βgₖ)` with each gₖ quadratic.

use faer::Side;

use super::quadratic::{Quadratic, quadratic_and_rest};
use crate::solve::blocks::terms;
use crate::symbolic::{Expr, Func, Graph, Node, Rational};

const MOST_COMPONENTS: usize = 1024;
/// The most entries that the components may have together.
const MOST_ENTRIES: usize = 20_000_000;
/// The logarithm of the share of the mixture below which a component of a series is dropped.
const NEGLIGIBLE: f64 = -32.0;
/// In this many dimensions a grid or a quadrature is cheaper than a series.
const FEW: usize = 3;

/// The gₖ.
pub(super) fn components(graph: &mut Graph, cost: Node, beta: f64, dim: usize) -> Option<Vec<Quadratic>> {
    if let Some(only) = Quadratic::of(graph, cost, dim) {
        return Some(vec![only]);
    }
    let most = MOST_COMPONENTS.min(MOST_ENTRIES / (dim * dim));
    let (mut rest, mut rewards) = (Vec::new(), Vec::new());
    for term in terms(graph, cost) {
        let is_wanted = dim > FEW && rewards.len() <= most.max(1).ilog2() as usize;
        match is_wanted.then(|| Reward::of(graph, term, beta, dim)).flatten() {
            Some(reward) => rewards.push(reward),
            None => rest.push(term),
        }
    }
    let rest = graph.sum(rest);
    let mut found: Vec<_> = opened(graph, rest, beta, dim, most)?.into_iter().map(|cost| (cost, 0.0)).collect();
    for reward in rewards {
        found = found.iter().flat_map(|(cost, share)| reward.series(cost, *share, beta)).take(most + 1).collect();
        (found.len() <= most).then_some(())?;
    }
    Some(found.into_iter().map(|(cost, _)| cost).collect())
}

/// A term of g that is `−exp(q) / β`, for a quadratic q with a maximum. It multiplies `exp(−βg)` by `Σ exp(nq) / n!`.
struct Reward {
    exponent: Quadratic,
    /// The maximum of exp(q).
    height: f64,
}

impl Reward {
    fn of(graph: &mut Graph, term: Node, beta: f64, dim: usize) -> Option<Self> {
        let reward = graph.value(term).is_none().then(|| graph.neg(term))?;
        let exponent = logarithm(graph, reward)?;
        let mut exponent = Quadratic::of(graph, exponent, dim)?;
        exponent.0[(dim, dim)] += 2.0 * beta.ln();
        let eigen = exponent.hessian().self_adjoint_eigen(Side::Lower).ok()?;
        let (curvatures, slopes) = (eigen.S().column_vector(), eigen.U().transpose() * exponent.slope());
        let rise = |(&curvature, &slope): (&f64, &f64)| match curvature / curvatures.norm_max() {
            ..-1e-12 => Some(-0.5 * slope * slope / curvature),
            ..1e-12 => (slope.abs() <= 1e-12 * slopes.norm_max()).then_some(0.0),
            _ => None,
        };
        let top = curvatures.iter().zip(slopes.iter()).map(rise).sum::<Option<f64>>()? + 0.5 * exponent.0[(dim, dim)];
        Some(Self { exponent, height: top.exp() })
    }

    /// The components that `cost` becomes, each with the logarithm of a bound on its share of the mixture anywhere.
    fn series(&self, cost: &Quadratic, share: f64, beta: f64) -> impl Iterator<Item = (Quadratic, f64)> {
        let dim = cost.dim();
        let component = move |power: f64| {
            // The shares are Poisson probabilities, of a mean that is at most the height.
            let (factorial, mean) = (libm::lgamma(power + 1.0), self.height.min(power).max(f64::MIN_POSITIVE));
            let mut matrix = &cost.0 - &self.exponent.0 * (power / beta);
            matrix[(dim, dim)] += 2.0 * factorial / beta;
            (Quadratic(matrix), share + power * mean.ln() - mean - factorial)
        };
        (0..).map(f64::from).map(component).take_while(|(_, share)| *share > NEGLIGIBLE)
    }
}

/// The components of a cost whose other terms are logarithms of sums, with weights that are multiples of −1/β.
fn opened(graph: &mut Graph, cost: Node, beta: f64, dim: usize, most: usize) -> Option<Vec<Quadratic>> {
    let (mut open, mut found) = (vec![cost], Vec::new());
    for _ in 0..16 * most {
        let Some(cost) = open.pop() else {
            return found.into_iter().map(|cost| Quadratic::of(graph, cost, dim)).collect();
        };
        let others = quadratic_and_rest(graph, cost).1.into_iter().map(|term| weighted(graph, term));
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

/// The eₖ for which `node` is `log Σ exp(eₖ)`.
fn exponents(graph: &mut Graph, node: Node) -> Option<Vec<Node>> {
    let sum = match *graph.expr(node) {
        Expr::Call(Func::Softplus, exponent) => return Some(vec![Node::ZERO, exponent]),
        Expr::Call(Func::Log, sum) => sum,
        _ => return None,
    };
    let mut found = Vec::new();
    for term in terms(graph, sum).into_iter().filter(|&term| term != Node::ZERO) {
        let (weight, powers) = factors(graph, term);
        if let [(base, power)] = powers.as_slice()
            && let Expr::Call(Func::Cosh, argument) = *graph.expr(*base)
            && power.is_one()
            && graph.value(weight)? > 0.0
        {
            let half = graph.scale(weight, &(Rational::ONE / Rational::from(2_u8)));
            let level = graph.call(Func::Log, half);
            found.extend([graph.add(level, argument), graph.sub(level, argument)]);
        } else {
            found.push(logarithm(graph, term)?);
        }
    }
    Some(found)
}

/// The logarithm of a positive constant times powers of exponentials.
fn logarithm(graph: &mut Graph, term: Node) -> Option<Node> {
    let (weight, powers) = factors(graph, term);
    (graph.value(weight)? > 0.0).then_some(())?;
    let mut parts = vec![(graph.call(Func::Log, weight), Rational::ONE)];
    for (base, power) in powers {
        let Expr::Call(Func::Exp, exponent) = *graph.expr(base) else { return None };
        parts.push((exponent, power));
    }
    Some(graph.combine(parts))
}
