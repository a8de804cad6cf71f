//! Chooses the functions of the state that units see.
//!
//! A *site* is one coordinate of a basis in which the formulas couple sparsely. A *collective* is a sum over many
//! sites that the formulas share, such as a squared radius.

use faer::Mat;
use faer::linalg::solvers::DenseSolveCore;

use super::is_smooth;
use super::scan::Scan;
use crate::kernel::Kernel;
use crate::model::{Problem, Rows};
use crate::numeric::Batch;
use crate::numeric::random::{normal, stream};
use crate::symbolic::{Func, Graph, Node};

/// Up to this many features that explain every formula are worth a cluster of their own.
const LARGEST_CORE: usize = 4;
const MOST_COLLECTIVES: usize = 48;
const PROBES: usize = 2 * MOST_COLLECTIVES;

pub struct Features {
    pub graph: Graph,
    pub nodes: Vec<Node>,
    /// The polynomial degree of each feature; 1 for the cosine and sine of an angle.
    pub degrees: Vec<u32>,
    /// The features of each site: its coordinate, or the cosine and sine of its angle.
    pub sites: Vec<Vec<usize>>,
    /// Site coordinates from the state, and back.
    pub basis: Rows,
    pub inverse: Rows,
    /// Each collective's feature, and the sites that it depends on.
    pub collectives: Vec<(usize, Vec<usize>)>,
    /// A few features through which alone the formulas depend on the state.
    pub core: Vec<usize>,
    closed: bool,
    /// Whether the drift is linear and the costs quadratic.
    pub quadratic: bool,
}

impl Features {
    pub fn new(problem: &Problem, costs: &[Node]) -> Self {
        let (dim, mut graph) = (problem.dim(), problem.graph.clone());
        let scalars: Vec<Node> = problem.energy.iter().chain(costs).copied().collect();
        let drift = if problem.energy.is_some() { &[][..] } else { &problem.drift };
        let scan = Scan::new(&mut graph, &scalars, drift);
        let basis = choose_basis(problem, &mut graph, &scan);
        let mut features = Features {
            inverse: invert(&basis),
            quadratic: scan.leaves.is_empty() && problem.angles.is_empty(),
            graph,
            basis,
            nodes: Vec::new(),
            degrees: Vec::new(),
            sites: Vec::new(),
            collectives: Vec::new(),
            core: Vec::new(),
            closed: false,
        };
        for site in 0..dim {
            features.add_site(site, problem.angles.get(site).map(|angle| angle.period));
        }
        let mut random = stream(0, 0);
        let probes = Batch::from_fn(dim, PROBES, |i, _| problem.start.mean[i] + 0.7 * normal(&mut random));
        features.add_collectives(problem, &scan, &probes);
        if problem.angles.is_empty() && drift.iter().all(|&component| component == Node::ZERO) {
            features.find_core(&scan, &probes);
        }
        features
    }

    /// The core, if the process seen through it is a Markov process, so that the value depends on nothing else.
    pub fn closed_core(&self) -> Option<&[usize]> {
        self.closed.then_some(&self.core)
    }

    pub fn evaluate(&self, nodes: &[Node], points: &Batch) -> Batch {
        Kernel::interpreted(&self.graph, nodes, points.width()).eval(points)
    }

    fn add(&mut self, node: Node, degree: u32) -> usize {
        self.nodes.iter().position(|&known| known == node).unwrap_or_else(|| {
            self.nodes.push(node);
            self.degrees.push(degree);
            self.nodes.len() - 1
        })
    }

    fn add_site(&mut self, site: usize, period: Option<f64>) {
        let factor = period.map_or(1.0, |period| std::f64::consts::TAU / period);
        let form = linear_node(&mut self.graph, self.basis.0[site].iter().map(|&(i, weight)| (i, factor * weight)));
        let nodes = match period {
            Some(_) => vec![self.graph.call(Func::Cos, form), self.graph.call(Func::Sin, form)],
            None => vec![form],
        };
        let own = nodes.into_iter().map(|node| self.add(node, 1)).collect();
        self.sites.push(own);
    }

    /// The sites that a formula depends on.
    fn sites_of(&mut self, node: Node, probes: &Batch) -> Vec<usize> {
        let (indices, slopes): (Vec<usize>, Vec<Node>) = self.graph.gradient(node).into_iter().unzip();
        let slopes = self.evaluate(&slopes, &probes.select(&[0]));
        let mut along = vec![0.0; self.sites.len()];
        for (&index, slope) in indices.iter().zip(slopes.data()) {
            self.inverse.0[index].iter().for_each(|&(site, weight)| along[site] += weight * slope);
        }
        let largest = along.iter().fold(0.0, |largest: f64, slope| largest.max(slope.abs()));
        (0..along.len()).filter(|&site| along[site].abs() > 1e-6 * largest).collect()
    }

    fn add_collectives(&mut self, problem: &Problem, scan: &Scan, probes: &Batch) {
        let wide_forms = scan.forms.iter().filter(|&&form| self.graph.variables(form).len() > 2);
        let candidates: Vec<Node> = scan.collectives.iter().chain(wide_forms).copied().collect();
        let mut turned = probes.clone();
        for (index, row) in self.inverse.0.iter().enumerate() {
            let turns =
                |&(site, weight): &(usize, f64)| Some(weight * problem.angles.get(site)?.period * (site + 1) as f64);
            let shift: f64 = row.iter().filter_map(turns).sum();
            turned.coordinate_mut(index).iter_mut().for_each(|coordinate| *coordinate += shift);
        }
        let (values, turned) = (self.evaluate(&candidates, probes), self.evaluate(&candidates, &turned));
        let (mut span, mut chosen) = (Span::of_constants(PROBES), Vec::new());
        for (index, &node) in candidates.iter().enumerate() {
            let mut pairs = values.coordinate(index).iter().zip(turned.coordinate(index));
            let periodic = pairs.all(|(a, b)| (a - b).abs() < 1e-8 * (1.0 + a.abs()));
            if periodic && is_smooth(&self.graph, node) {
                let (sites, degree) = (self.sites_of(node, probes), self.graph.degrees(&[node])[&node]);
                if sites.len() > if degree == 1 { 2 } else { 1 } && span.extend(values.coordinate(index), 1e-7) {
                    chosen.push((node, degree, sites));
                }
            }
            // So many sums are local terms, which clusters of sites serve better.
            if chosen.len() > MOST_COLLECTIVES {
                return;
            }
        }
        self.collectives = chosen.into_iter().map(|(node, degree, sites)| (self.add(node, degree), sites)).collect();
    }

    fn find_core(&mut self, scan: &Scan, probes: &Batch) {
        let mut candidates = scan.leaves.clone();
        for &part in &scan.quadratic_parts {
            let slopes = coefficients(&mut self.graph, part, probes.width());
            let linear = linear_node(&mut self.graph, slopes);
            let variables = self.graph.variables(part);
            if variables.len() <= 2 {
                candidates.extend(variables.into_iter().map(|index| self.graph.var(index)));
            } else {
                candidates.extend([linear, self.graph.sub(part, linear)]);
            }
        }
        let values = self.evaluate(&candidates, probes);
        let mut span = Span::of_constants(PROBES);
        let independent = (0..candidates.len()).filter(|&index| span.extend(values.coordinate(index), 1e-7));
        let core: Vec<Node> = independent.take(LARGEST_CORE + 1).map(|index| candidates[index]).collect();
        let sound = values.data().iter().all(|value| value.is_finite())
            && core.iter().all(|&node| is_smooth(&self.graph, node));
        if !sound || core.len() > LARGEST_CORE || core.len() + 2 > probes.width() {
            return;
        }
        let mut derived: Vec<Node> = core.iter().map(|&node| self.graph.laplacian(node)).collect();
        for &a in &core {
            derived.extend(core.iter().map(|&b| gram(&mut self.graph, a, b)));
        }
        let derived = self.evaluate(&derived, probes);
        self.closed = (0..derived.width()).all(|index| !span.extend(derived.coordinate(index), 1e-7));
        let degrees = self.graph.degrees(&core);
        self.core = core.into_iter().map(|node| self.add(node, degrees[&node])).collect();
    }
}

/// `∇a · ∇b`.
pub fn gram(graph: &mut Graph, a: Node, b: Node) -> Node {
    let (left, right) = (graph.gradient(a), graph.gradient(b));
    let matching = |&(index, slope): &(usize, Node)| {
        right.binary_search_by_key(&index, |(other, _)| *other).ok().map(|found| (slope, right[found].1))
    };
    graph.dot(left.iter().filter_map(matching))
}

fn linear_node(graph: &mut Graph, weights: impl IntoIterator<Item = (usize, f64)>) -> Node {
    let terms: Vec<_> = weights.into_iter().map(|(index, weight)| (graph.number(weight), graph.var(index))).collect();
    graph.dot(terms)
}

/// The gradient at the origin.
fn coefficients(graph: &mut Graph, node: Node, dim: usize) -> Vec<(usize, f64)> {
    let origin = vec![0.0; dim];
    let slopes = graph.gradient(node).into_iter().map(|(index, slope)| (index, graph.evaluate(slope, &origin)));
    slopes.filter(|(_, slope)| *slope != 0.0).collect()
}

/// Angles come first. Dense forms replace the user's coordinates if the formulas are mostly written in them.
fn choose_basis(problem: &Problem, graph: &mut Graph, scan: &Scan) -> Rows {
    let dim = problem.dim();
    let mut unit_forms = |nodes: &[Node]| -> Vec<Vec<(usize, f64)>> {
        let forms = nodes.iter().map(|&node| coefficients(graph, node, dim));
        let scaled = |form: Vec<(usize, f64)>| {
            let length = form.iter().map(|(_, weight)| weight * weight).sum::<f64>().sqrt();
            form.into_iter().map(|(index, weight)| (index, weight / length)).collect()
        };
        forms.map(scaled).collect()
    };
    let states: Vec<Node> = problem.origin.states.iter().flat_map(|state| state.nodes.clone()).collect();
    let mut candidates: Vec<_> = problem.angles.iter().map(|angle| angle.form.clone()).collect();
    if problem.angles.is_empty() && dim > 3 {
        let mut forms = unit_forms(&scan.forms);
        forms.sort_by_key(|form| form.len() > 1);
        let chosen = independent(dim, forms, 0.2);
        if 2 * chosen.iter().filter(|form| form.len() > 2).count() >= dim {
            candidates = independent(dim, chosen.into_iter().chain(unit_forms(&scan.quadratic_forms)), 0.2);
        }
    }
    candidates.extend(unit_forms(&states));
    Rows(independent(dim, candidates.into_iter().chain((0..dim).map(|index| vec![(index, 1.0)])), 1e-4))
}

fn independent(dim: usize, forms: impl IntoIterator<Item = Vec<(usize, f64)>>, margin: f64) -> Vec<Vec<(usize, f64)>> {
    let mut span = Span::default();
    let extends = |form: &Vec<(usize, f64)>| {
        let mut dense = vec![0.0; dim];
        form.iter().for_each(|&(index, weight)| dense[index] = weight);
        span.extend(&dense, margin)
    };
    forms.into_iter().filter(extends).take(dim).collect()
}

fn invert(basis: &Rows) -> Rows {
    let dim = basis.0.len();
    let mut dense = Mat::<f64>::zeros(dim, dim);
    for (row, form) in basis.0.iter().enumerate() {
        form.iter().for_each(|&(column, weight)| dense[(row, column)] = weight);
    }
    let inverse = dense.partial_piv_lu().inverse();
    let row =
        |row| (0..dim).map(|column| (column, inverse[(row, column)])).filter(|(_, entry)| *entry != 0.0).collect();
    Rows((0..dim).map(row).collect())
}

/// An orthonormal basis that grows by Gram–Schmidt. Vectors are sparse, since most are coordinates.
#[derive(Default)]
struct Span(Vec<Vec<(usize, f64)>>);

impl Span {
    fn of_constants(len: usize) -> Self {
        let mut span = Span::default();
        span.extend(&vec![1.0; len], 0.0);
        span
    }

    /// Adds `vector` if more than `margin` of its length lies outside the span.
    fn extend(&mut self, vector: &[f64], margin: f64) -> bool {
        let length = |vector: &[f64]| vector.iter().map(|entry| entry * entry).sum::<f64>().sqrt();
        let mut rest = vector.to_vec();
        for known in &self.0 {
            let along: f64 = known.iter().map(|&(index, entry)| entry * rest[index]).sum();
            known.iter().for_each(|&(index, entry)| rest[index] -= along * entry);
        }
        let outside = length(&rest);
        let is_new = outside > margin * length(vector) && outside > 1e-11;
        if is_new {
            let entries = rest.into_iter().enumerate().filter(|(_, entry)| *entry != 0.0);
            self.0.push(entries.map(|(index, entry)| (index, entry / outside)).collect());
        }
        is_new
    }
}
