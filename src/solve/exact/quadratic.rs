//! Recognises formulas of degree at most two, however they are written.

use faer::{Col, Mat, MatRef, Side};
use rustc_hash::FxHashMap;

use crate::kernel::Kernel;
use crate::model::Start;
use crate::numeric::Batch;
use crate::policy::{Builder, Value};
use crate::solve::blocks::terms;
use crate::symbolic::polynomial::Polynomial;
use crate::symbolic::{Graph, Node};

/// Products of two terms that are worth spending to see whether higher powers cancel.
const EXPANSION_BUDGET: usize = 20_000;

/// Slopes are read this far from the origin, where a large constant term costs no digits.
const FAR: f64 = (1u64 << 30) as f64;

/// `½ x̃ᵀ P x̃`, where x̃ is the state with a 1 after it.
#[derive(Clone, Debug)]
pub(super) struct Quadratic(pub Mat<f64>);

impl Quadratic {
    pub(super) fn of(graph: &mut Graph, node: Node, dim: usize) -> Option<Self> {
        let node = of_degree(graph, &[node], 2)?[0];
        let mut gradient = vec![Node::ZERO; dim];
        graph.gradient(node).into_iter().for_each(|(index, slope)| gradient[index] = slope);
        let rows = affine(graph, &gradient, dim)?;
        let entry = |i: usize, j: usize| match (i.min(j), i.max(j)) {
            (low, high) if high < dim => 0.5 * (rows[(low, high)] + rows[(high, low)]),
            (low, _) if low < dim => rows[(low, dim)],
            _ => 2.0 * graph.evaluate(node, &vec![0.0; dim]),
        };
        Some(Self(Mat::from_fn(dim + 1, dim + 1, entry)))
    }

    pub fn dim(&self) -> usize {
        self.0.nrows() - 1
    }

    pub fn hessian(&self) -> MatRef<'_, f64> {
        self.0.get(..self.dim(), ..self.dim())
    }

    pub fn is_convex(&self) -> bool {
        let floor = -1e-12 * self.hessian().norm_max();
        self.hessian().self_adjoint_eigenvalues(Side::Lower).is_ok_and(|values| values[0] >= floor)
    }

    /// The gradient at the origin.
    pub fn slope(&self) -> Col<f64> {
        self.0.get(..self.dim(), self.dim()).to_owned()
    }

    /// The mean over `start`, and the sum of the sizes of its terms, which bounds the rounding.
    pub(super) fn mean(&self, start: &Start) -> (f64, f64) {
        let point: Vec<(usize, f64)> = start.mean.iter().copied().chain([1.0]).enumerate().collect();
        let mut draws: FxHashMap<usize, Vec<(usize, f64)>> = FxHashMap::default();
        for (index, row) in start.spread().0.into_iter().enumerate() {
            row.into_iter().for_each(|(draw, entry)| draws.entry(draw).or_default().push((index, entry)));
        }
        let (mut mean, mut size) = (0.0, 0.0);
        for vector in draws.values().chain([&point]) {
            for (&(i, a), &(j, b)) in vector.iter().flat_map(|a| vector.iter().map(move |b| (a, b))) {
                let term = 0.5 * a * b * self.0[(i, j)];
                (mean, size) = (mean + term, size + term.abs());
            }
        }
        (mean, size)
    }

    /// The same function as a formula of `variables`.
    pub(super) fn to_node(&self, graph: &mut Graph, variables: &[Node]) -> Node {
        let augmented = [variables, &[Node::ONE]].concat();
        let row = |i: usize| {
            let weight = |j: usize| if i == j { 0.5 * self.0[(i, j)] } else { self.0[(i, j)] };
            let pairs: Vec<_> = (i..augmented.len()).map(|j| (graph.number(weight(j)), augmented[j])).collect();
            (augmented[i], graph.dot(pairs))
        };
        let rows: Vec<_> = (0..augmented.len()).map(row).collect();
        graph.dot(rows)
    }
}

/// The sum of the terms of degree at most two, and the other terms.
pub(super) fn quadratic_and_rest(graph: &mut Graph, root: Node) -> (Node, Vec<Node>) {
    let summands = terms(graph, root);
    let written = graph.degrees(&summands);
    let (low, high): (Vec<Node>, Vec<Node>) = summands.into_iter().partition(|term| written[term] <= 2);
    (graph.sum(low), high)
}

/// x̃, the state with a 1 after it.
pub(super) fn augmented(builder: &mut Builder) -> Value {
    let one = builder.scalar(1.0);
    builder.concat(&[builder.state(), one])
}

/// The entries row by row.
pub(super) fn entries(matrix: MatRef<'_, f64>) -> Vec<f64> {
    matrix.row_iter().flat_map(|row| row.iter().copied()).collect()
}

/// The matrix for which `nodes = matrix · x̃`, if there is one.
pub(super) fn affine(graph: &mut Graph, nodes: &[Node], dim: usize) -> Option<Mat<f64>> {
    let nodes = of_degree(graph, nodes, 1)?;
    let points = Batch::from_fn(dim, dim + 1, |coordinate, point| if coordinate == point { FAR } else { 0.0 });
    let values = Kernel::interpreted(graph, &nodes, dim).eval(&points);
    let at = |node: usize, point: usize| values.coordinate(node)[point];
    let entry = |node, column| if column < dim { (at(node, column) - at(node, dim)) / FAR } else { at(node, dim) };
    Some(Mat::from_fn(nodes.len(), dim + 1, entry)).filter(|matrix| matrix.is_all_finite())
}

/// The same functions, written so that none has a degree above `most`.
fn of_degree(graph: &mut Graph, nodes: &[Node], most: u32) -> Option<Vec<Node>> {
    let written = graph.degrees(nodes);
    let reduce = |&node: &Node| {
        if written[&node] <= most {
            return Some(node);
        }
        let expanded = Polynomial::expand(graph, node, EXPANSION_BUDGET)?.to_node(graph);
        (graph.degrees(&[expanded])[&expanded] <= most).then_some(expanded)
    };
    nodes.iter().map(reduce).collect()
}
