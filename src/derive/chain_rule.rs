//! The drift and the effective potential of a sketch, whose further variables depend on the state.

use crate::model::{Problem, Sketch};
use crate::symbolic::{Graph, Node, Sparse};

pub struct Derived {
    pub drift: Vec<Node>,
    pub potential: Node,
}

/// `σᵀ∇` and `tr(σσᵀ∇²)` of each variable.
struct Chain {
    gradients: Vec<Sparse>,
    laplacians: Vec<Node>,
}

impl Chain {
    fn of(&self, graph: &mut Graph, node: Node) -> (Sparse, Node) {
        let partials = graph.gradient(node);
        let direct = graph.laplacian_along(node, Some(&self.gradients));
        let through = partials.iter().map(|&(variable, partial)| (partial, self.laplacians[variable]));
        (graph.transposed_product(&self.gradients, &partials), graph.dot(through.chain([(Node::ONE, direct)])))
    }
}

pub fn derive(problem: &Problem, sketch: &mut Sketch, energy: Node) -> Derived {
    let (graph, dim) = (&mut sketch.graph, problem.dim());
    let constant = |graph: &mut Graph, node: Node| graph.import(&problem.graph, &[node], |_| Node::ZERO)[0];
    let mut row = |index: usize| match &problem.sigma {
        Some(sigma) => sigma.exact[index].iter().map(|&(column, entry)| (column, constant(graph, entry))).collect(),
        None => vec![(index, Node::ONE)],
    };
    let mut chain = Chain { gradients: (0..dim).map(&mut row).collect(), laplacians: vec![Node::ZERO; dim] };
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
    let drift = chain.gradients[..dim].iter().map(component).collect();
    let beta = match problem.written_beta() {
        Some(beta) => constant(graph, beta),
        None => graph.number(problem.beta),
    };
    Derived { drift, potential: Problem::potential_of(graph, beta, &gradient, laplacian, sketch.running_cost) }
}
