//! Reads a table fast: the weights of a point's nodes are the lanes of one vector.

use super::elementwise::Operand;
use super::table::{Axis, MAX_AXES, MAX_ORDER, Table};
use crate::numeric::simd::vectorized;
use std::array::from_fn;

/// The Lagrange polynomials of an axis, in the fraction of the way across a cell.
#[derive(Debug)]
pub(super) struct Basis {
    axis: Axis,
    /// Cells in a unit of length, if the nodes are even. Then cells with the same place among their nodes share polynomials.
    density: Option<f64>,
    /// For each kind of cell and each power from the highest, one coefficient for each node.
    powers: Vec<[f64; MAX_ORDER]>,
}

/// The weights that give a value and a slope from the nodes from `first` on.
struct Stencil<const W: usize> {
    first: usize,
    order: usize,
    value: [f64; W],
    slope: [f64; W],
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

    pub fn polynomials(&self) -> (Vec<f64>, bool) {
        (self.powers.iter().flat_map(|power| &power[..self.axis.order()]).copied().collect(), self.density.is_some())
    }

    #[inline(always)]
    fn stencil<const W: usize>(&self, x: f64) -> Stencil<W> {
        let (nodes, order) = (self.axis.nodes(), self.axis.order());
        let last = nodes.len() - 2;
        let cell = match self.density {
            Some(density) => {
                // Slopes jump a little at a node, so rounding may not decide the side.
                let guess = ((((x - nodes[0]) * density) as u32) as usize).min(last);
                (guess + usize::from(x >= nodes[guess + 1])).saturating_sub(usize::from(x < nodes[guess])).min(last)
            }
            None => nodes[1..=last].partition_point(|&node| node <= x),
        };
        let first = self.axis.first_node(cell);
        let (kind, density) = match self.density {
            Some(density) => (cell - first, density),
            None => (cell, 1.0 / (nodes[cell + 1] - nodes[cell])),
        };
        let across = (x - nodes[cell]) * density;
        let inside = across.clamp(0.0, 1.0);
        let (mut value, mut slope) = ([0.0; W], [0.0; W]);
        for power in &self.powers[kind * order..][..order] {
            slope = from_fn(|lane| inside.mul_add(slope[lane], value[lane]));
            value = from_fn(|lane| inside.mul_add(value[lane], power[lane]));
        }
        let value = from_fn(|lane| slope[lane].mul_add(across - inside, value[lane]));
        Stencil { first, order, value, slope: from_fn(|lane| slope[lane] * density) }
    }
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

/// A table, or a slice of one.
#[derive(Clone, Copy)]
pub(super) struct Lookup<'a> {
    bases: &'a [Basis],
    channels: usize,
    values: &'a [f64],
}

impl<'a> Lookup<'a> {
    pub fn whole(table: &'a Table) -> Self {
        Self { bases: table.bases(), channels: table.channels(), values: table.values() }
    }

    /// The table without its first axis, in `slice` as [`Self::cut`] left it.
    pub fn sliced(self, slice: &'a [f64]) -> Self {
        Self { bases: &self.bases[1..], values: slice, ..self }
    }

    /// Whether `points` points that share their first argument repay a cut.
    pub fn repays_cut(self, points: usize) -> bool {
        let rest = self.bases[1..].iter().map(|basis| &basis.axis);
        let (nodes, read) = rest.fold((1, 1), |(nodes, read), axis| (nodes * axis.nodes().len(), read * axis.order()));
        self.bases.len() > 1 && 4 * points * read > nodes
    }

    /// Fills `slice` with the table at `x` on its first axis.
    pub fn cut(self, x: f64, slice: &mut Vec<f64>) {
        let nodes = self.bases[0].axis.nodes().len();
        let size = self.values.len() / self.channels / nodes;
        slice.clear();
        slice.resize(self.channels * size, 0.0);
        vectorized(
            #[inline(always)]
            || {
                let stencil = self.bases[0].stencil::<MAX_ORDER>(x);
                for (out, channel) in slice.chunks_mut(size).zip(self.values.chunks(nodes * size)) {
                    let layers = channel[stencil.first * size..].chunks(size);
                    for (layer, &weight) in layers.zip(&stencil.value[..stencil.order]) {
                        out.iter_mut().zip(layer).for_each(|(out, value)| *out = value.mul_add(weight, *out));
                    }
                }
            },
        );
    }

    /// Writes the values, and the slopes along each axis, to those outputs that are not empty.
    pub fn read(self, arguments: &[Operand], value: &mut [f64], slopes: &mut [&mut [f64]], len: usize) {
        let read = match (self.bases.len(), self.bases.iter().all(|basis| basis.axis.order() <= 8)) {
            (1, true) => Self::read_as::<1, 8>,
            (2, true) => Self::read_as::<2, 8>,
            (3, true) => Self::read_as::<3, 8>,
            (_, true) => Self::read_as::<4, 8>,
            (1, false) => Self::read_as::<1, MAX_ORDER>,
            (2, false) => Self::read_as::<2, MAX_ORDER>,
            (3, false) => Self::read_as::<3, MAX_ORDER>,
            (_, false) => Self::read_as::<4, MAX_ORDER>,
        };
        read(self, arguments, value, slopes, len);
    }

    fn read_as<const A: usize, const W: usize>(
        self,
        arguments: &[Operand],
        value: &mut [f64],
        slopes: &mut [&mut [f64]],
        len: usize,
    ) {
        let strides: [usize; A] = from_fn(|a| self.bases[a + 1..].iter().map(|b| b.axis.nodes().len()).product());
        let size = self.values.len() / self.channels;
        vectorized(
            #[inline(always)]
            || {
                for point in 0..len {
                    let mut stencils = [const { Stencil { first: 0, order: 0, value: [0.0; W], slope: [0.0; W] } }; A];
                    let mut corner = 0;
                    for a in 0..A {
                        stencils[a] = self.bases[a].stencil(arguments[a].at(0, point));
                        corner += stencils[a].first * strides[a];
                    }
                    for channel in 0..self.channels {
                        let rows = contract(self.values, channel * size + corner, &stencils, &strides);
                        let (last, at) = (&stencils[A - 1], channel * len + point);
                        if let Some(out) = value.get_mut(at) {
                            *out = dot(&rows[0], &last.value);
                        }
                        for a in 0..A {
                            if let Some(out) = slopes[a].get_mut(at) {
                                *out = dot(&rows[A - 1 - a], if a == A - 1 { &last.slope } else { &last.value });
                            }
                        }
                    }
                }
            },
        );
    }
}

/// Values along the last axis, and then their slopes along the other axes from the back.
type Rows<const W: usize> = [[f64; W]; MAX_AXES];

/// Interpolates along every axis but the last.
#[inline(always)]
fn contract<const A: usize, const W: usize>(
    values: &[f64],
    corner: usize,
    stencils: &[Stencil<W>; A],
    strides: &[usize; A],
) -> Rows<W> {
    // Axis `depth` from the back, if there is one, over what `$inner` gives for each of its nodes.
    macro_rules! along {
        ($depth:literal, $from:expr, |$at:ident| $inner:expr) => {{
            let mut sums = [[0.0; W]; MAX_AXES];
            if A > $depth {
                let (stencil, stride) = (&stencils[A - 1 - $depth], strides[A - 1 - $depth]);
                for node in 0..stencil.order.min(W) {
                    let $at = $from + node * stride;
                    let rows: Rows<W> = $inner;
                    for k in 0..$depth {
                        sums[k] = from_fn(|lane| rows[k][lane].mul_add(stencil.value[node], sums[k][lane]));
                    }
                    sums[$depth] = from_fn(|lane| rows[0][lane].mul_add(stencil.slope[node], sums[$depth][lane]));
                }
            }
            sums
        }};
    }
    match A {
        1 => line(values, corner),
        2 => along!(1, corner, |a| line(values, a)),
        3 => along!(2, corner, |a| along!(1, a, |b| line(values, b))),
        _ => along!(3, corner, |a| along!(2, a, |b| along!(1, b, |c| line(values, c)))),
    }
}

#[inline(always)]
fn line<const W: usize>(values: &[f64], from: usize) -> Rows<W> {
    let mut rows = [[0.0; W]; MAX_AXES];
    rows[0] = values[from..].first_chunk().copied().unwrap_or_else(|| padded(&values[from..]));
    rows
}

#[cold]
fn padded<const W: usize>(end: &[f64]) -> [f64; W] {
    from_fn(|lane| end.get(lane).copied().unwrap_or(0.0))
}

#[inline(always)]
fn dot<const W: usize>(a: &[f64; W], b: &[f64; W]) -> f64 {
    let mut sums = [0.0; 4];
    for from in (0..W).step_by(4) {
        sums = from_fn(|lane| a[from + lane].mul_add(b[from + lane], sums[lane]));
    }
    (sums[0] + sums[2]) + (sums[1] + sums[3])
}
