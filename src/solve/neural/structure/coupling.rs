//! Probes the formulas for which sites interact, which are alike, and which sign changes leave them the same.
//!
//! Probing sees through how a formula is written. What it finds only shapes the model, so a coincidence at the
//! probes can cost accuracy, which is measured, but cannot give a wrong result.

use std::collections::BTreeMap;

use super::features::Features;
use crate::kernel::Kernel;
use crate::model::{Problem, Rows};
use crate::numeric::Batch;
use crate::numeric::random::{normal, stream};
use crate::symbolic::Node;

/// Every site is held at one of these while a single one moves through [`MOVES`], so that alike sites answer alike.
const RESTS: [f64; 2] = [0.37, -0.81];
const MOVES: [f64; 4] = [-1.3, -0.45, 0.4, 1.25];
const RANDOM_PROBES: usize = 4;

pub struct Coupling {
    /// For each site, the others that it interacts with, and how strongly against the sites' own curvature.
    pub neighbours: Vec<BTreeMap<usize, f64>>,
    /// How the forces on a site answer when it moves. Alike sites have the same print.
    pub site_prints: Vec<Vec<f64>>,
    /// The same without what quadratic terms contribute.
    pub coarse_prints: Vec<Vec<f64>>,
    /// How the forces on the first site answer when the second moves.
    pub link_prints: BTreeMap<(usize, usize), Vec<f64>>,
    /// For each symmetry, the factor that it gives each feature: 1, −1, or 0 if it changes it otherwise.
    pub flips: Vec<Vec<i8>>,
}

/// The gradients of the formulas, the drift and the noise's covariance, as vector fields in site coordinates.
struct Forces<'a> {
    kernel: Kernel,
    features: &'a Features,
    /// Whether each field is a gradient, which changes basis unlike a velocity.
    gradients: Vec<bool>,
}

impl<'a> Forces<'a> {
    fn new(problem: &Problem, costs: &[Node], features: &'a Features) -> Self {
        let (dim, mut graph) = (problem.dim(), features.graph.clone());
        let (mut outputs, mut gradients) = (Vec::new(), Vec::new());
        for &scalar in problem.energy.iter().chain(costs) {
            let mut dense = vec![Node::ZERO; dim];
            graph.gradient(scalar).into_iter().for_each(|(index, slope)| dense[index] = slope);
            outputs.extend(dense);
            gradients.push(true);
        }
        if problem.energy.is_none() {
            outputs.extend(&problem.drift);
            gradients.push(false);
        }
        Self { kernel: Kernel::interpreted(&graph, &outputs, dim), features, gradients }
    }

    fn at(&self, sites: &Batch) -> Vec<Batch> {
        let Features { basis, inverse, .. } = self.features;
        let (size, values) = (sites.data().len(), self.kernel.eval(&mapped(inverse, sites, false)));
        let fields = values.data().chunks(size).map(|field| Batch::new(sites.width(), sites.len(), field.to_vec()));
        let in_sites =
            |(field, &gradient): (Batch, &bool)| mapped(if gradient { inverse } else { basis }, &field, gradient);
        let covariance = mapped(basis, &mapped(basis, sites, true), false);
        fields.zip(&self.gradients).map(in_sites).chain([covariance]).collect()
    }
}

fn mapped(matrix: &Rows, points: &Batch, transposed: bool) -> Batch {
    let mut image = Batch::zeros(points.width(), points.len());
    for (row, entries) in matrix.0.iter().enumerate() {
        for &(column, weight) in entries {
            let (to, from) = if transposed { (column, row) } else { (row, column) };
            image.coordinate_mut(to).iter_mut().zip(points.coordinate(from)).for_each(|(sum, x)| *sum += weight * x);
        }
    }
    image
}

impl Coupling {
    pub fn new(problem: &Problem, costs: &[Node], features: &Features) -> Self {
        let (dim, forces) = (problem.dim(), Forces::new(problem, costs, features));
        let probes_within = |spread: f64| {
            let mut random = stream(0, 1);
            let near_start =
                Batch::from_fn(dim, RANDOM_PROBES, |i, _| problem.start.mean[i] + spread * normal(&mut random));
            mapped(&features.basis, &near_start, false)
        };
        // A probe that came near a pole would drown every other link.
        let largest = |spread: f64| {
            forces
                .at(&probes_within(spread))
                .iter()
                .flat_map(Batch::data)
                .fold(1.0, |top: f64, force| top.max(force.abs()))
        };
        let spread =
            [0.5, 0.2, 0.08].into_iter().find(|&spread| largest(spread) < 100.0 * largest(0.03)).unwrap_or(0.03);
        let probes = probes_within(spread);
        let mut coupling = Coupling {
            neighbours: neighbours(&forces, &probes, 0.6 * spread),
            site_prints: vec![Vec::new(); dim],
            coarse_prints: vec![Vec::new(); dim],
            link_prints: BTreeMap::new(),
            flips: Vec::new(),
        };
        RESTS.into_iter().for_each(|rest| coupling.take_prints(&forces, rest));
        let components = coupling.components(0.0);
        let singles = components.iter().filter(|sites| sites.len() > 1).flatten().map(|&site| vec![site]);
        let candidates: Vec<Vec<usize>> = components.iter().cloned().chain(singles).collect();
        coupling.flips = flips(&forces, &probes, &candidates);
        coupling
    }

    fn take_prints(&mut self, forces: &Forces, rest: f64) {
        let dim = self.neighbours.len();
        let moved = |to: f64| forces.at(&Batch::from_fn(dim, dim + 1, |i, point| if i == point { to } else { rest }));
        let answers = MOVES.map(moved);
        for field in 0..answers[0].len() {
            for site in 0..dim {
                let own = answers.each_ref().map(|answer| answer[field].coordinate(site)[site]);
                self.site_prints[site].extend(own);
                self.coarse_prints[site].extend(own.windows(3).map(|three| three[0] - 2.0 * three[1] + three[2]));
                for &other in self.neighbours[site].keys() {
                    let felt = answers.iter().map(|answer| answer[field].coordinate(site));
                    self.link_prints.entry((site, other)).or_default().extend(felt.map(|felt| felt[other] - felt[dim]));
                }
            }
        }
    }

    /// The groups of sites that links stronger than `threshold` join.
    pub fn components(&self, threshold: f64) -> Vec<Vec<usize>> {
        let mut seen = vec![false; self.neighbours.len()];
        let mut components = Vec::new();
        for first in 0..seen.len() {
            let mut sites = if std::mem::replace(&mut seen[first], true) { continue } else { vec![first] };
            let mut next = 0;
            while let Some(&site) = sites.get(next) {
                let linked = self.neighbours[site].iter().filter(|(_, strength)| **strength > threshold);
                sites.extend(
                    linked.map(|(other, _)| *other).filter(|&other| !std::mem::replace(&mut seen[other], true)),
                );
                next += 1;
            }
            sites.sort_unstable();
            components.push(sites);
        }
        components
    }
}

fn neighbours(forces: &Forces, probes: &Batch, nudge: f64) -> Vec<BTreeMap<usize, f64>> {
    let dim = probes.width();
    let mut changes: Vec<Vec<f64>> = Vec::new();
    for probe in 0..probes.len() {
        let nudged = |i, point| probes.coordinate(i)[probe] + if i == point { nudge } else { 0.0 };
        let fields = forces.at(&Batch::from_fn(dim, dim + 1, nudged));
        changes.resize(fields.len(), vec![0.0; dim * dim]);
        for (field, changes) in fields.iter().zip(&mut changes) {
            for (index, change) in changes.iter_mut().enumerate() {
                let felt = field.coordinate(index / dim);
                *change += Some((felt[index % dim] - felt[dim]).abs()).filter(|size| size.is_finite()).unwrap_or(0.0);
            }
        }
    }
    let mut neighbours = vec![BTreeMap::new(); dim];
    for changes in changes {
        let largest = changes.iter().fold(1e-9, |largest: f64, &change| largest.max(change));
        for (site, other) in (0..dim).flat_map(|site| (0..dim).map(move |other| (site, other))) {
            let strength = changes[site * dim + other].max(changes[other * dim + site]) / largest;
            if site != other && strength > 1e-7 {
                *neighbours[site].entry(other).or_insert(0.0) += strength;
            }
        }
    }
    neighbours
}

/// The features' parities under those sign changes among `candidates` that are symmetries.
fn flips(forces: &Forces, probes: &Batch, candidates: &[Vec<usize>]) -> Vec<Vec<i8>> {
    let (dim, count, features) = (probes.width(), probes.len(), forces.features);
    let mut signs = vec![vec![1.0; dim]; candidates.len() + 1];
    for (signs, sites) in signs[1..].iter_mut().zip(candidates) {
        sites.iter().for_each(|&site| signs[site] = -1.0);
    }
    let points =
        Batch::from_fn(dim, count * signs.len(), |i, at| signs[at / count][i] * probes.coordinate(i)[at % count]);
    let (fields, values) =
        (forces.at(&points), features.evaluate(&features.nodes, &mapped(&features.inverse, &points, false)));
    let follows = |values: &[f64], flip: usize, sign: f64| {
        let mut pairs = values[..count].iter().zip(&values[flip * count..]);
        pairs.all(|(before, after)| (sign * before - after).abs() <= 1e-9 * (1e-3 + before.abs()))
    };
    let symmetric =
        |&flip: &usize| fields.iter().all(|field| (0..dim).all(|i| follows(field.coordinate(i), flip, signs[flip][i])));
    let parity =
        |flip, feature| [1, -1].into_iter().find(|&sign| follows(values.coordinate(feature), flip, sign.into()));
    let parities = |flip| (0..values.width()).map(|feature| parity(flip, feature).unwrap_or(0)).collect();
    (1..signs.len()).filter(symmetric).map(parities).collect()
}
