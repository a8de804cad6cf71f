//! One part of the terminal cost, averaged over the kernel by a fixed rule that is written into the policy.
//!
//! With z normal of mean μ and covariance `spread / β`, the part adds `W = −log E[exp(−β cost(z))] / β` to the value.

use super::directions::Part;
use crate::policy::{Builder, Matrix, Value};
use crate::solve::average::lattice;
use crate::symbolic::rational::ratio;
use crate::symbolic::{Expr, Func, Graph, Node};

/// The ratio of one rule's step to that of the next.
pub(super) const REFINEMENT: f64 = 1.5;
/// A point counts as extrapolated once the outermost nodes carry this share of the integral.
const RIM_SHARE: f64 = 1e-3;
/// Keeps the roots of a variance and of a squared distance differentiable at zero.
const TINY: f64 = 1e-30;
/// Fixed nodes give the control as a difference over one deviation, which must stay well above rounding.
const LEAST_ANCHORED_VARIANCE: f64 = 1e-14;

/// A lattice in a ball, in units of the deviation.
#[derive(Clone, Copy)]
pub(super) struct Rule {
    pub step: f64,
    pub radius: f64,
}

/// One node, and minus twice the logarithm of its weight.
type Point = (Vec<f64>, f64);

impl Part {
    /// The entries of the spread that its rule reads.
    pub fn spread_entries(&self) -> Vec<(usize, usize)> {
        let size = if self.is_radial { 1 } else { self.forms.nrows() };
        (0..size).flat_map(|i| (0..=i).map(move |j| (i, j))).collect()
    }

    fn is_smooth(&self) -> bool {
        let is_rough = |&node: &Node| {
            matches!(self.graph.expr(node), Expr::Select { .. } | Expr::Call(Func::Abs | Func::Floor, _))
        };
        !self.graph.reachable(&[self.cost]).iter().any(is_rough)
    }

    /// The dimension of its integral.
    pub fn rank(&self) -> usize {
        if self.is_radial { 2 } else { self.forms.nrows() }
    }
}

impl Rule {
    pub fn finer(self) -> Self {
        Self { step: self.step / REFINEMENT, ..self }
    }

    pub fn wider(self) -> Self {
        Self { radius: self.radius * 1.35, ..self }
    }

    /// For a radial part a node is the noise along μ, and the squared length of the noise across it.
    pub fn nodes(self, part: &Part) -> Vec<Point> {
        let square = |node: &[f64]| node.iter().map(|z| z * z).sum::<f64>();
        if !part.is_radial {
            return lattice(part.rank(), self.step, self.radius)
                .into_iter()
                .map(|node| (node.clone(), square(&node)))
                .collect();
        }
        // The logarithm of a χ² variable has a smooth density, which the lattice suits.
        let freedom = (part.forms.nrows() - 1) as f64;
        let (unit, most) = ((2.0 / freedom).sqrt(), self.radius * self.radius);
        let mut nodes = Vec::new();
        for across in lattice(1, self.step, (most / freedom + 1.0) / unit + self.radius) {
            let log = unit * across[0];
            let depth = freedom * (log.exp_m1() - log);
            let line = if depth <= most { lattice(1, self.step, (most - depth).sqrt()) } else { Vec::new() };
            nodes.extend(line.iter().map(|along| (vec![along[0], freedom * log.exp()], depth + square(along))));
        }
        nodes
    }

    /// W, and a number that is positive where the rule does not reach far enough.
    pub fn write(self, builder: &mut Builder, part: &Part, beta: f64, mean: Value, spread: Value) -> (Value, Value) {
        let nodes = self.nodes(part);
        let variance = builder.scale(spread, 1.0 / beta);
        let logs = builder.constant(&nodes.iter().map(|(_, depth)| -0.5 * depth).collect::<Vec<_>>());
        let (arguments, logs) = if part.is_radial {
            (vec![squared_distances(builder, &nodes, mean, variance)], logs)
        } else if part.is_smooth() {
            let factor = cholesky(builder, builder.width(mean), variance, TINY);
            (positions(builder, &nodes, mean, factor), logs)
        } else {
            let factor = cholesky(builder, builder.width(mean), variance, LEAST_ANCHORED_VARIANCE);
            let (anchor, offset) = self.anchor(builder, mean, factor);
            let tilts = builder.linear(Matrix::from_fn(nodes.len(), part.rank(), |node, j| nodes[node].0[j]), offset);
            (positions(builder, &nodes, anchor, factor), builder.add(logs, tilts))
        };
        let costs = builder.elementwise(&arguments, |graph, z| graph.import(&part.graph, &[part.cost], |i| z[i])[0]);
        let (exponents, total) = (builder.scale(costs, -beta), builder.logsumexp(logs));
        let exponents = builder.add(exponents, logs);
        let whole = builder.logsumexp(exponents);
        let inner = (self.radius - self.step.max(0.5)).powi(2);
        let rim =
            builder.gather(exponents, &(0..nodes.len()).filter(|&node| nodes[node].1 >= inner).collect::<Vec<_>>());
        let rim = builder.logsumexp(rim);
        let share = builder.sub(rim, whole);
        let log_mean = builder.sub(whole, total);
        (builder.scale(log_mean, -1.0 / beta), builder.shift(share, -RIM_SHARE.ln()))
    }

    /// The point nearest `mean` of a lattice that is fixed in space, and the way from there to `mean` in deviations.
    ///
    /// Nodes that move with μ take the control from the cost's slopes, which serve a kink badly and miss a jump. Fixed
    /// nodes take it from their weights.
    fn anchor(self, builder: &mut Builder, mean: Value, factor: Value) -> (Value, Value) {
        let (dim, mut graph) = (builder.width(mean), Graph::new());
        let inputs: Vec<Node> = (0..dim + first(dim)).map(|index| graph.var(index)).collect();
        let [step, half] = [self.step, 0.5].map(|number| graph.number(number));
        let (mut white, mut snapped, mut anchors, mut offsets) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for i in 0..dim {
            let row = &inputs[dim + first(i)..][..=i];
            let known = graph.dot(row.iter().copied().zip(white.iter().copied()));
            let rest = graph.sub(inputs[i], known);
            white.push(graph.div(rest, row[i]));
            let steps = graph.div(white[i], step);
            let steps = graph.add(steps, half);
            let steps = graph.call(Func::Floor, steps);
            snapped.push(graph.mul(steps, step));
            anchors.push(graph.dot(row.iter().copied().zip(snapped.iter().copied())));
            offsets.push(graph.sub(white[i], snapped[i]));
        }
        let input = builder.concat(&[mean, factor]);
        (builder.formula(&graph, &anchors, input), builder.formula(&graph, &offsets, input))
    }
}

/// Where a row of a lower triangle starts among its entries.
fn first(row: usize) -> usize {
    row * (row + 1) / 2
}

/// The lower triangle of the Cholesky factor, with `floor` added to the square of each pivot.
fn cholesky(builder: &mut Builder, dim: usize, covariance: Value, floor: f64) -> Value {
    let (mut graph, mut factor) = (Graph::new(), Vec::<Node>::new());
    for (i, j) in (0..dim).flat_map(|i| (0..=i).map(move |j| (i, j))) {
        let known = graph.dot((0..j).map(|k| (factor[first(i) + k], factor[first(j) + k])));
        let entry = graph.var(first(i) + j);
        let rest = graph.sub(entry, known);
        factor.push(if i == j { safe_root(&mut graph, rest, floor) } else { graph.div(rest, factor[first(j) + j]) });
    }
    builder.formula(&graph, &factor, covariance)
}

/// Each coordinate of z at every node.
fn positions(builder: &mut Builder, nodes: &[Point], mean: Value, factor: Value) -> Vec<Value> {
    let dim = builder.width(mean);
    let coordinate = |i: usize| {
        let row = builder.gather(factor, &(first(i)..=first(i) + i).collect::<Vec<_>>());
        let offsets = builder.linear(Matrix::from_fn(nodes.len(), i + 1, |node, j| nodes[node].0[j]), row);
        let centre = builder.gather(mean, &[i]);
        builder.add(centre, offsets)
    };
    (0..dim).map(coordinate).collect()
}

/// |z|² at every node.
fn squared_distances(builder: &mut Builder, nodes: &[Point], mean: Value, variance: Value) -> Value {
    let square = builder.dot(mean, mean);
    let [distance, deviation] =
        [square, variance].map(|value| builder.elementwise(&[value], |graph, x| safe_root(graph, x[0], TINY)));
    let variance = builder.mul(deviation, deviation);
    let [along, across] = [(0, deviation), (1, variance)]
        .map(|(axis, unit)| builder.linear(Matrix::from_fn(nodes.len(), 1, |node, _| nodes[node].0[axis]), unit));
    let along = builder.add(distance, along);
    let along = builder.mul(along, along);
    builder.add(along, across)
}

fn safe_root(graph: &mut Graph, square: Node, floor: f64) -> Node {
    let (size, tiny) = (graph.call(Func::Abs, square), graph.number(floor));
    let raised = graph.add(size, tiny);
    graph.pow(raised, ratio(1, 2))
}
