//! The drift and the effective potential of a sketch, whose further variables depend on the state.

use rustc_hash::FxHashMap;

use super::algebra::Kept;
use crate::model::{Problem, Sketch};
use crate::symbolic::rational::ratio;
use crate::symbolic::{Expr, Graph, Node, Rational, Sparse};

pub struct Derived {
    pub drift: Vec<Node>,
    pub potential: Node,
}

/// `σᵀ∇` and `tr(σσᵀ∇²)` of each variable.
struct Chain<'a> {
    kept: &'a Kept,
    gradients: Vec<Sparse>,
    laplacians: Vec<Node>,
}

impl Chain<'_> {
    fn of(&self, graph: &mut Graph, node: Node) -> (Sparse, Node) {
        let mut partials = graph.gradient(node);
        // The derivative by a sum goes into that of each of its terms, so it pays to have it short.
        for (variable, partial) in &mut partials {
            if self.kept.scalars.iter().any(|((scalar, _), _)| *graph.expr(*scalar) == Expr::Var(*variable))
                && graph.term_count(*partial) > 2
            {
                let folded = self.kept.expanded(graph, &[*partial], true).map(|nodes| nodes[0]);
                *partial =
                    folded.filter(|&folded| graph.term_count(folded) < graph.term_count(*partial)).unwrap_or(*partial);
            }
        }
        let direct = graph.laplacian_along(node, Some(&self.gradients));
        let through = partials.iter().map(|&(variable, partial)| (partial, self.laplacians[variable]));
        (graph.transposed_product(&self.gradients, &partials), graph.dot(through.chain([(Node::ONE, direct)])))
    }
}

pub fn derive(problem: &Problem, sketch: &mut Sketch, kept: &Kept, energy: Node) -> Derived {
    let (graph, dim) = (&mut sketch.graph, problem.dim());
    let constant = |graph: &mut Graph, node: Node| graph.import(&problem.graph, &[node], |_| Node::ZERO)[0];
    let mut row = |index: usize| match &problem.sigma {
        Some(sigma) => sigma.exact[index].iter().map(|&(column, entry)| (column, constant(graph, entry))).collect(),
        None => vec![(index, Node::ONE)],
    };
    let mut chain = Chain { kept, gradients: (0..dim).map(&mut row).collect(), laplacians: vec![Node::ZERO; dim] };
    let mut is_needed = vec![false; dim + sketch.meanings.len()];
    let mark = |node: Node, is_needed: &mut [bool]| {
        graph.variables(node).into_iter().for_each(|index| is_needed[index] = true)
    };
    mark(energy, &mut is_needed);
    for (place, meaning) in sketch.meanings.iter().enumerate().rev() {
        if let (Some(meaning), true) = (meaning, is_needed[dim + place]) {
            mark(*meaning, &mut is_needed);
        }
    }
    for (meaning, &is_needed) in sketch.meanings.iter().zip(&is_needed[dim..]) {
        let (gradient, laplacian) =
            meaning.filter(|_| is_needed).map_or((Vec::new(), Node::ZERO), |node| chain.of(graph, node));
        chain.gradients.push(gradient);
        chain.laplacians.push(laplacian);
    }
    let (gradient, laplacian) = chain.of(graph, energy);
    let mut force = vec![Node::ZERO; dim];
    gradient.iter().for_each(|&(index, slope)| force[index] = graph.neg(slope));
    let component = |row: &Sparse| graph.dot(row.iter().map(|&(column, entry)| (entry, force[column])));
    let mut drift: Vec<Node> = chain.gradients[..dim].iter().map(component).collect();
    let beta = match problem.written_beta() {
        Some(beta) => constant(graph, beta),
        None => graph.number(problem.beta),
    };
    let mut potential = Problem::potential_of(graph, beta, &gradient, laplacian, sketch.running_cost);
    restore_names(sketch, dim, drift.iter_mut().chain([&mut potential]).collect());
    Derived { drift, potential }
}

/// The derivative of `let w = exp(s)` holds `exp(s)`, and that of `let r = sqrt(s)` holds `1 / sqrt(s)`: `w` and `1 / r`.
fn restore_names(sketch: &mut Sketch, dim: usize, roots: Vec<&mut Node>) {
    let (graph, mut known, mut square_roots) = (&mut sketch.graph, FxHashMap::default(), FxHashMap::default());
    for (place, meaning) in sketch.meanings.iter().enumerate() {
        let (variable, Some(meaning)) = (graph.var(dim + place), *meaning) else { continue };
        match graph.expr(meaning) {
            Expr::Call(..) => known.insert(meaning, variable),
            Expr::Product(factors) if factors.len() == 1 && factors[0].1 == ratio(1, 2) => {
                square_roots.insert(factors[0].0, variable)
            }
            _ => None,
        };
    }
    if known.is_empty() && square_roots.is_empty() {
        return;
    }
    let old = graph.clone();
    for node in old.reachable(&roots.iter().map(|root| **root).collect::<Vec<_>>()) {
        let factor = |(base, power): &(Node, Rational)| match square_roots.get(base) {
            Some(&root) => (root, power * ratio(2, 1)),
            None => (known[base], power.clone()),
        };
        let renamed = match old.expr(node) {
            _ if known.contains_key(&node) => continue,
            Expr::Product(factors) => graph.monomial(factors.iter().map(factor)),
            _ => graph.rebuild(&old, node, |child| known[&child]),
        };
        known.insert(node, renamed);
    }
    roots.into_iter().for_each(|root| *root = known[root]);
}
