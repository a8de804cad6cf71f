//! Symbolic expressions as one step of a program, compiled when they are first run.

use crate::diagnostic::Error;
use crate::kernel::Kernel;
use crate::symbolic::{Expr, Graph, Node};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::sync::OnceLock;

#[derive(Serialize, Deserialize)]
pub struct Formula {
    graph: Graph,
    inputs: usize,
    outputs: Vec<Node>,
    #[serde(skip)]
    kernel: OnceLock<Kernel>,
}

impl Formula {
    /// Keeps only what the outputs of `write` reach. It is given a graph and the inputs.
    pub(super) fn new(inputs: usize, write: impl FnOnce(&mut Graph, &[Node]) -> Vec<Node>) -> Self {
        let with_variables = || {
            let mut graph = Graph::default();
            let variables: Vec<_> = (0..inputs).map(|input| graph.var(input)).collect();
            (graph, variables)
        };
        let (mut draft, variables) = with_variables();
        let outputs = write(&mut draft, &variables);
        let (mut graph, variables) = with_variables();
        let outputs = graph.import(&draft, &outputs, |input| variables[input]);
        Self { graph, inputs, outputs, kernel: OnceLock::new() }
    }

    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    pub fn inputs(&self) -> usize {
        self.inputs
    }

    pub fn outputs(&self) -> &[Node] {
        &self.outputs
    }

    /// The formula from the inputs, and then a weight for each output, to the gradient of the weighted sum.
    pub(super) fn pullback(&self) -> Self {
        Self::new(self.inputs + self.outputs.len(), |graph, variables| {
            let outputs = graph.import(&self.graph, &self.outputs, |input| variables[input]);
            let mut terms = vec![Vec::new(); self.inputs];
            for (&output, &weight) in outputs.iter().zip(&variables[self.inputs..]) {
                for (input, slope) in graph.gradient(output) {
                    terms[input].push(graph.mul(weight, slope));
                }
            }
            terms.into_iter().map(|terms| graph.sum(terms)).collect()
        })
    }

    pub(super) fn kernel(&self) -> Result<&Kernel, Error> {
        if let Some(kernel) = self.kernel.get() {
            return Ok(kernel);
        }
        let kernel = Kernel::compile(&self.graph, &self.outputs, self.inputs)?;
        Ok(self.kernel.get_or_init(|| kernel))
    }

    pub(super) fn is_sound(&self) -> bool {
        let is_known = |node: &Node| !matches!(self.graph.expr(*node), Expr::Var(input) if *input >= self.inputs);
        self.inputs > 0
            && self.outputs.iter().all(|node| node.index() < self.graph.node_count())
            && self.graph.reachable(&self.outputs).iter().all(is_known)
    }
}

impl fmt::Debug for Formula {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Formula({} to {})", self.inputs, self.outputs.len())
    }
}
