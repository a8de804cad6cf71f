//! A table with one even axis, as a polynomial for each cell. Many points then cost a few products each.

use super::basis::{Basis, even_cell, mul_add};
use crate::numeric::simd::vectorized;
use pulp::{Simd, WithSimd};
use std::array::from_fn;

const TERMS: usize = 8;
const TILE: usize = 64;

/// Coefficients from the highest power, in the fraction of the way across a cell. They fill one cache line.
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
            let order = basis.axis.order();
            let share = |powers: &[[f64; _]], node: usize| {
                Cell(from_fn(|term| (term + order).checked_sub(TERMS).map_or(0.0, |power| powers[power][node])))
            };
            *self = Self {
                start: basis.axis.nodes()[0],
                density: basis.density.unwrap_or(f64::NAN),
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
                let (mut value, mut slope) = ([0.0; TILE], [0.0; TILE]);
                for (tile, points) in points.chunks(TILE).enumerate() {
                    for (point, x) in points.iter().enumerate() {
                        let (cell, across) = even_cell((x - self.start) * self.density, last as f64);
                        // Adding 2⁵² leaves a whole number in the low bits.
                        cells[point] = (cell + (1_u64 << 52) as f64).to_bits() as u32;
                        inside[point] = across.clamp(0.0, 1.0);
                        beyond[point] = across - inside[point];
                    }
                    for point in 0..points.len().min(TILE) {
                        (value[point], slope[point]) = self.cells[last.min(cells[point] as usize)].at(inside[point]);
                    }
                    for (point, out) in rest(values, tile).iter_mut().take(TILE).enumerate() {
                        *out = slope[point].mul_add(beyond[point], value[point]);
                    }
                    for (out, slope) in rest(slopes, tile).iter_mut().zip(&slope) {
                        *out = slope * self.density;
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
    /// The value and the slope.
    #[inline(always)]
    fn at(&self, x: f64) -> (f64, f64) {
        let (mut value, mut slope) = (self.0[0].mul_add(x, self.0[1]), self.0[0]);
        for &term in &self.0[2..] {
            (value, slope) = (value.mul_add(x, term), slope.mul_add(x, value));
        }
        (value, slope)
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
            for (share, &value) in shares[index - first].iter().zip(&values[first..][..axis.order()]) {
                sum = mul_add(simd, &share.0, value, &sum);
            }
            cell.0 = sum;
        }
    }
}
