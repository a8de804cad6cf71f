//! Interpolation along one axis of a table. The weights of a point's nodes are the lanes of one vector.

use super::table::{Axis, MAX_ORDER};
use pulp::Simd;

/// Slopes jump a little at a node. A point this near one, in cells, takes the cell after it whatever the rounding.
const NODE_SLACK: f64 = 1e-9;

/// The Lagrange polynomials of an axis, in the fraction of the way across a cell.
#[derive(Debug)]
pub(super) struct Basis {
    pub axis: Axis,
    /// Cells in a unit of length, if the nodes are even. Then cells with the same place among their nodes share polynomials.
    pub density: Option<f64>,
    /// For each kind of cell and each power from the highest, one coefficient for each node.
    pub powers: Vec<[f64; MAX_ORDER]>,
}

/// The weights that give a value and a slope from the nodes from `first` on.
#[derive(Clone, Copy)]
pub(super) struct Stencil<const W: usize> {
    pub first: usize,
    pub order: usize,
    pub value: [f64; W],
    pub slope: [f64; W],
}

impl Basis {
    pub fn new(axis: &Axis) -> Self {
        let (nodes, order) = (axis.nodes(), axis.order());
        let cells = nodes.len() - 1;
        let step = (nodes[cells] - nodes[0]) / cells as f64;
        let rounding = 8.0 * f64::EPSILON * nodes[0].abs().max(nodes[cells].abs());
        let even = nodes.iter().enumerate().all(|(i, node)| (nodes[0] + i as f64 * step - node).abs() <= rounding);
        let mut powers = Vec::new();
        for kind in 0..if even { order - 1 } else { cells } {
            let place = |node: usize| match even {
                true => node as f64 - kind as f64,
                false => (nodes[axis.first_node(kind) + node] - nodes[kind]) / (nodes[kind + 1] - nodes[kind]),
            };
            powers.extend(lagrange(&(0..order).map(place).collect::<Vec<_>>()));
        }
        Self { axis: axis.clone(), density: even.then_some(1.0 / step), powers }
    }

    pub fn len(&self) -> usize {
        self.axis.nodes().len()
    }

    /// The first node that serves a cell, and the cell's polynomials.
    #[inline(always)]
    pub fn polynomials(&self, cell: usize) -> (usize, &[[f64; MAX_ORDER]]) {
        let (first, order) = (self.axis.first_node(cell), self.axis.order());
        (first, &self.powers[if self.density.is_some() { cell - first } else { cell } * order..][..order])
    }

    #[inline(always)]
    pub fn stencil<S: Simd, const W: usize>(&self, simd: S, x: f64) -> Stencil<W> {
        let (nodes, last) = (self.axis.nodes(), self.len() - 2);
        let (cell, across, density) = match self.density {
            Some(density) => {
                let (cell, across) = even_cell((x - nodes[0]) * density, last as f64);
                (cell as u32 as usize, across, density)
            }
            None => {
                let cell = nodes[1..=last].partition_point(|&node| node <= x);
                let density = 1.0 / (nodes[cell + 1] - nodes[cell]);
                (cell, (x - nodes[cell]) * density, density)
            }
        };
        let ((first, powers), inside) = (self.polynomials(cell), across.clamp(0.0, 1.0));
        let (mut value, mut slope) = ([0.0; W], [0.0; W]);
        for power in powers {
            slope = mul_add(simd, &slope, inside, &value);
            value = mul_add(simd, &value, inside, power.first_chunk().unwrap_or(&[0.0; W]));
        }
        let value = mul_add(simd, &slope, across - inside, &value);
        Stencil { first, order: powers.len(), value, slope: mul_add(simd, &slope, density, &[0.0; W]) }
    }
}

/// The cell, up to `last`, of a point that is `place` cells from the first node, and the way across that cell.
#[inline(always)]
pub(super) fn even_cell(place: f64, last: f64) -> (f64, f64) {
    let cell = (place + NODE_SLACK).floor();
    let cell = if cell > 0.0 { cell } else { 0.0 };
    let cell = if cell < last { cell } else { last };
    (cell, place - cell)
}

fn lagrange(places: &[f64]) -> Vec<[f64; MAX_ORDER]> {
    let mut powers = vec![[0.0; MAX_ORDER]; places.len()];
    for (node, own) in places.iter().enumerate() {
        powers[0][node] = 1.0;
        for (_, other) in places.iter().enumerate().filter(|&(other, _)| other != node) {
            let mut higher = 0.0;
            for power in &mut powers {
                (power[node], higher) = ((power[node] - other * higher) / (own - other), power[node]);
            }
        }
    }
    powers
}

/// `a * factor + b`. Left to itself, the compiler takes narrow vectors for these short arrays.
#[inline(always)]
pub(super) fn mul_add<S: Simd, const W: usize>(simd: S, a: &[f64; W], factor: f64, b: &[f64; W]) -> [f64; W] {
    let (mut sums, factor) = (*b, simd.splat_f64s(factor));
    for (sum, &a) in S::as_mut_simd_f64s(&mut sums).0.iter_mut().zip(S::as_simd_f64s(a).0) {
        *sum = simd.mul_add_e_f64s(a, factor, *sum);
    }
    sums
}

#[inline(always)]
pub(super) fn dot<S: Simd, const W: usize>(simd: S, a: &[f64; W], b: &[f64; W]) -> f64 {
    let mut sum = simd.splat_f64s(0.0);
    for (&a, &b) in S::as_simd_f64s(a).0.iter().zip(S::as_simd_f64s(b).0) {
        sum = simd.mul_add_e_f64s(a, b, sum);
    }
    simd.reduce_sum_f64s(sum)
}

/// `W` values from `from` on, and zeros past their end.
#[inline(always)]
pub(super) fn window<const W: usize>(values: &[f64], from: usize) -> [f64; W] {
    values[from..].first_chunk().copied().unwrap_or_else(|| padded(&values[from..]))
}

#[cold]
fn padded<const W: usize>(end: &[f64]) -> [f64; W] {
    std::array::from_fn(|lane| end.get(lane).copied().unwrap_or(0.0))
}
