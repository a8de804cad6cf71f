//! Compiles what a network needs of the formulas: its terms and features, with their gradients and Laplacians.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::design::{Design, Family, Term};
use crate::diagnostic::Error;
use crate::kernel::Kernel;
use crate::model::Problem;
use crate::solve::neural::structure::{Structure, gram};
use crate::symbolic::{Graph, Node};

/// The formulas from which networks for one stage of a solve are made.
#[derive(Clone)]
pub struct Blueprint {
    pub structure: Arc<Structure>,
    pub dim: usize,
    /// The part of the value that has no weight.
    pub fixed: Node,

    running_cost: Node,
    terminal_cost: Node,
}

impl Blueprint {
    /// `costs` are the formulas beside the drift that shape the value.
    pub fn new(problem: &Problem, costs: &[Node], fixed: Node) -> Self {
        let Problem { running_cost, terminal_cost, .. } = *problem;
        Blueprint {
            structure: Arc::new(Structure::new(problem, costs)),
            dim: problem.dim(),
            fixed,

            running_cost,
            terminal_cost,
        }
    }

    /// The running cost, if it is worth a weight.
    pub fn cost_term(&self) -> Option<Term> {
        self.structure.is_useful_term(self.running_cost).then_some(Term::RunningCost)
    }

    pub fn without_fixed(&self) -> Arc<Self> {
        Arc::new(Blueprint { fixed: Node::ZERO, ..self.clone() })
    }

    /// `graph` extends the structure's. The base is no formula.
    pub(super) fn formula(&self, graph: &mut Graph, term: &Term) -> Option<Node> {
        let features = self.structure.features();
        match term {
            Term::Sum(products) => {
                let products: Vec<Node> =
                    products.iter().map(|factors| graph.product(factors.iter().map(|&i| features[i]))).collect();
                Some(graph.sum(products))
            }

            Term::RunningCost => Some(self.running_cost),
            Term::TerminalCost => Some(self.terminal_cost),
            Term::Base => None,
        }
    }
}

/// The rows of the kernel's output that hold one function of the state.
#[derive(Default)]
pub struct Function {
    pub value: usize,
    pub laplacian: Option<usize>,
    /// A coordinate, a factor and a row.
    pub gradient: Vec<(usize, f64, usize)>,
}

/// Where a family finds its inputs.
pub struct Ports {
    /// For each cluster, the index in [`Wiring::features`] of each input.
    pub features: Vec<Vec<usize>>,
    /// The pairs of inputs whose gradients are not orthogonal.
    pub pairs: Vec<(usize, usize)>,
    /// For each cluster, the row of each pair's product of gradients.
    pub grams: Vec<Vec<usize>>,
}

pub struct Wiring {
    pub kernel: Kernel,
    pub fixed: Function,
    pub terms: Vec<Function>,
    pub features: Vec<Function>,
    pub ports: Vec<Ports>,
}

struct Outputs {
    graph: Graph,
    nodes: Vec<Node>,
    rows: FxHashMap<Node, usize>,
}

impl Outputs {
    fn row(&mut self, node: Node) -> usize {
        *self.rows.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            self.nodes.len() - 1
        })
    }

    fn function(&mut self, node: Node) -> Function {
        let (gradient, laplacian) = (self.graph.gradient(node), self.graph.laplacian(node));
        let entry = |(index, slope)| match self.graph.value(slope) {
            Some(constant) => (index, constant, self.row(Node::ONE)),
            None => (index, 1.0, self.row(slope)),
        };
        let gradient = gradient.into_iter().map(entry).collect();
        Function { value: self.row(node), laplacian: (laplacian != Node::ZERO).then(|| self.row(laplacian)), gradient }
    }

    fn ports(&mut self, family: &Family, nodes: &[Node], used: &BTreeMap<usize, usize>) -> Ports {
        let (mut pairs, mut grams) = (Vec::new(), vec![Vec::new(); family.clusters.len()]);
        for (a, b) in (0..family.scales.len()).flat_map(|a| (0..=a).map(move |b| (a, b))) {
            let of = |inputs: &[(usize, f64)]| gram(&mut self.graph, nodes[inputs[a].0], nodes[inputs[b].0]);
            let products: Vec<Node> = family.clusters.iter().map(|cluster| &cluster.inputs[..]).map(of).collect();
            if a == b || products.iter().any(|&node| self.graph.value(node).is_none_or(|value| value.abs() > 1e-14)) {
                pairs.push((a, b));
                grams.iter_mut().zip(products).for_each(|(rows, node)| rows.push(self.row(node)));
            }
        }
        let features = family.clusters.iter().map(|cluster| cluster.inputs.iter().map(|(i, _)| used[i]).collect());
        Ports { features: features.collect(), pairs, grams }
    }
}

impl Wiring {
    pub fn new(blueprint: &Blueprint, design: &Design) -> Result<Self, Error> {
        let (graph, nodes) = (blueprint.structure.graph().clone(), blueprint.structure.features());
        let mut outputs = Outputs { graph, nodes: Vec::new(), rows: FxHashMap::default() };
        let (mut used, mut features) = (BTreeMap::new(), Vec::new());
        for &(feature, _) in
            design.families.iter().flat_map(|family| family.clusters.iter()).flat_map(|cluster| &cluster.inputs)
        {
            used.entry(feature).or_insert_with(|| {
                features.push(outputs.function(nodes[feature]));
                features.len() - 1
            });
        }
        let ports = design.families.iter().map(|family| outputs.ports(family, nodes, &used)).collect();
        let fixed = outputs.function(blueprint.fixed);
        let term = |term| blueprint.formula(&mut outputs.graph, term).map(|node| outputs.function(node));
        let terms: Vec<Option<Function>> = design.terms.iter().map(term).collect();
        // The base's jet is appended to the kernel's output.
        let first = outputs.nodes.len();
        let gradient = || (0..blueprint.dim).map(|index| (index, 1.0, first + 3 + index)).collect();
        let base = || Function { value: first, laplacian: Some(first + 2), gradient: gradient() };
        let terms = terms.into_iter().map(|term| term.unwrap_or_else(base)).collect();
        Ok(Wiring {
            kernel: Kernel::compile(&outputs.graph, &outputs.nodes, blueprint.dim)?,
            fixed,
            terms,
            features,
            ports,
        })
    }
}
