//! Splits the potential into parts that share no coordinate, so that each is proved or refuted by itself.

use super::linear::Groups;
use super::proof::Claim;
use super::study::Study;
use crate::symbolic::rational::ratio;
use crate::symbolic::{Expr, Node, Sparse};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

pub struct Block {
    pub variables: Vec<usize>,
    /// Its part of ∇E, or of what stands for that if the drift is no gradient.
    pub slopes: Sparse,
    pub running_cost: Node,
    pub claim: Claim,
}

#[derive(Default)]
struct Parts {
    variables: Vec<usize>,
    slopes: Sparse,
    energy: Vec<(Node, Node)>,
    cost: Vec<(Node, Node)>,
}

impl Study {
    pub fn blocks(&mut self) -> Vec<Block> {
        let (energy, cost) =
            (self.terms(self.problem.energy.unwrap_or(Node::ZERO)), self.terms(self.problem.running_cost));
        let slopes = if self.problem.energy.is_some() { Sparse::new() } else { self.slopes_of_energy() };
        let mut roots: Vec<Node> = energy.iter().chain(&cost).map(|(term, _)| *term).collect();
        roots.extend(slopes.iter().map(|(_, slope)| slope));
        let (mut groups, mut member) = (Groups::new(self.dim()), FxHashMap::default());
        for node in self.problem.graph.reachable(&roots) {
            let below = self
                .expr(node)
                .children()
                .filter_map(|child| member.get(&child).copied())
                .reduce(|a, b| groups.join(a, b));
            member.extend(
                if let Expr::Var(index) = *self.expr(node) { Some(index) } else { below }.map(|index| (node, index)),
            );
        }
        for (index, slope) in &slopes {
            groups.join(*index, *member.get(slope).unwrap_or(index));
        }
        for (index, row) in self.problem.sigma.iter().flat_map(|sigma| sigma.exact.iter().enumerate()) {
            row.iter().for_each(|(column, _)| _ = groups.join(index, *column));
        }
        let mut parts: BTreeMap<usize, Parts> = BTreeMap::new();
        (0..self.dim()).for_each(|index| parts.entry(groups.find(index)).or_default().variables.push(index));
        slopes.into_iter().for_each(|slope| parts.entry(groups.find(slope.0)).or_default().slopes.push(slope));
        energy.into_iter().for_each(|term| parts.entry(groups.find(member[&term.0])).or_default().energy.push(term));
        cost.into_iter().for_each(|term| parts.entry(groups.find(member[&term.0])).or_default().cost.push(term));
        let block = |Parts { variables, slopes, energy, cost }| {
            let (energy, running_cost) =
                (self.problem.energy.map(|_| self.graph().dot(energy)), self.graph().dot(cost));
            let slopes = energy.map_or(slopes, |energy| self.graph().gradient(energy));
            Block { claim: self.potential(&variables, &slopes, energy, running_cost), variables, slopes, running_cost }
        };
        parts.into_values().map(block).collect()
    }

    /// `|σᵀv|²`.
    pub fn noise_square(&mut self, vector: &[(usize, Node)]) -> Node {
        let graph = &mut self.problem.graph;
        let white =
            self.problem.sigma.as_ref().map_or(vector.to_vec(), |sigma| graph.transposed_product(&sigma.exact, vector));
        graph.dot(white.into_iter().map(|(_, component)| (component, component)))
    }

    /// The effective potential of some slopes and a running cost. With no E, −div b stands for its Laplacian.
    pub fn potential(
        &mut self,
        variables: &[usize],
        slopes: &Sparse,
        energy: Option<Node>,
        running_cost: Node,
    ) -> Claim {
        let (beta, square) = (self.problem.beta_node(), self.noise_square(slopes));
        let (graph, sigma) = (&mut self.problem.graph, self.problem.sigma.as_ref());
        let divergence = match energy {
            Some(energy) => {
                let laplacian = graph.laplacian_along(energy, sigma.map(|sigma| sigma.exact.as_slice()));
                graph.neg(laplacian)
            }
            None => {
                let terms: Vec<Node> =
                    variables.iter().map(|&index| graph.derivative(self.problem.drift[index], index)).collect();
                graph.sum(terms)
            }
        };
        let (beta_squared, cost) = (graph.mul(beta, beta), graph.scale(running_cost, &ratio(2, 1)));
        let rest = graph.dot([(beta, divergence), (beta_squared, cost)]);
        let sum = graph.dot([(beta_squared, square), (Node::ONE, rest)]);
        Claim { sum, rest, forces: slopes.iter().map(|(_, slope)| *slope).collect(), energy, signs: Vec::new() }
    }
}
