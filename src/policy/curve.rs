//! A table with one even axis, as a polynomial for each cell. Many points then cost a few products each.

use super::basis::{Basis, even_cell, mul_add, window};
use crate::numeric::simd::vectorized;
use pulp::{Simd, WithSimd};
use std::array::from_fn;

const TERMS: usize = 8;
const TILE: usize = 64;

/// The slope's coefficients from the highest power of the way across a cell, and then the value at its first node.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Cell([f64; TERMS]);

#[derive(Clone, Default)]
pub(super) struct Curve {
    start: f64,
    density: f64,
    cells: Vec<Cell>,
    /// For each place of a cell among its nodes, the polynomial of each node.
    shares: Vec<[Cell; TERMS]>,
}

impl Curve {
    /// Whether this many points repay turning such a table into a curve.
    pub fn repays(basis: &Basis, points: usize) -> bool {
        basis.density.is_some() && basis.axis.order() <= TERMS && 8 * points > basis.len()
    }

    /// Every call must give the same `basis`.
    pub fn fit(&mut self, basis: &Basis, values: &[f64]) {
        if self.cells.is_empty() {
            let (order, density) = (basis.axis.order(), basis.density.unwrap_or(f64::NAN));
            let factor = |term: usize| if term == TERMS - 1 { 1.0 } else { (TERMS - 1 - term) as f64 * density };
            let share = |powers: &[[f64; _]], node: usize| {
                Cell(from_fn(|term| {
                    (term + order).checked_sub(TERMS).map_or(0.0, |row| factor(term) * powers[row][node])
                }))
            };
            *self = Self {
                start: basis.axis.nodes()[0],
                density,
                cells: vec![Cell::default(); basis.len() - 1],
                shares: basis.powers.chunks(order).map(|powers| from_fn(|node| share(powers, node))).collect(),
            };
        }
        pulp::Arch::new().dispatch(Fitting(self, basis, values));
    }

    /// Writes to those outputs that are not empty.
    pub fn read(&self, points: &[f64], values: &mut [f64], slopes: &mut [f64]) {
        let last = self.cells.len() - 1;
        vectorized(
            #[inline(always)]
            || {
                let (mut cells, mut inside, mut beyond) = ([0; TILE], [0.0; TILE], [0.0; TILE]);
                for (tile, points) in points.chunks(TILE).enumerate() {
                    for (point, x) in points.iter().enumerate() {
                        let (cell, across) = even_cell((x - self.start) * self.density, last as f64);
                        // Adding 2⁵² leaves a whole number in the low bits.
                        cells[point] = (cell + (1_u64 << 52) as f64).to_bits() as u32;
                        inside[point] = across.clamp(0.0, 1.0);
                        beyond[point] = across - inside[point];
                    }
                    let cell = |point: usize| &self.cells[last.min(cells[point] as usize)];
                    let slope = |point: usize| cell(point).horner(inside[point], |_| 1.0);
                    for (point, out) in rest(slopes, tile).iter_mut().take(TILE).enumerate() {
                        *out = slope(point);
                    }
                    for (point, out) in rest(values, tile).iter_mut().take(TILE).enumerate() {
                        let mean_slope = cell(point).horner(inside[point], |term| 1.0 / (TERMS - 1 - term) as f64);
                        let rise = mean_slope * inside[point] + slope(point) * beyond[point];
                        *out = cell(point).0[TERMS - 1] + rise / self.density;
                    }
                }
            },
        );
    }
}

/// An output from a tile on.
#[inline(always)]
fn rest(out: &mut [f64], tile: usize) -> &mut [f64] {
    out.get_mut(tile * TILE..).unwrap_or_default()
}

impl Cell {
    /// The slope's polynomial, with a weight on each term.
    #[inline(always)]
    fn horner(&self, x: f64, weight: impl Fn(usize) -> f64) -> f64 {
        let mut sum = self.0[0] * weight(0);
        for term in 1..TERMS - 1 {
            sum = sum.mul_add(x, self.0[term] * weight(term));
        }
        sum
    }
}

struct Fitting<'a>(&'a mut Curve, &'a Basis, &'a [f64]);

impl WithSimd for Fitting<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(Curve { cells, shares, .. }, Basis { axis, .. }, values) = self;
        for (index, cell) in cells.iter_mut().enumerate() {
            let (first, mut sum) = (axis.first_node(index), [0.0; TERMS]);
            for (share, &value) in shares[index - first].iter().zip(&window::<TERMS>(values, first)) {
                sum = mul_add(simd, &share.0, value, &sum);
            }
            cell.0 = sum;
        }
    }
}
