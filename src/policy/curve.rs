//! A table with one even axis, as a polynomial for each cell. Many points then cost a few products each.

use super::basis::{Basis, even_cell};
use crate::numeric::simd::vectorized;

const TERMS: usize = 8;
const TILE: usize = 64;

#[derive(Clone, Default)]
pub(super) struct Curve {
    start: f64,
    density: f64,
    /// For each cell, the coefficients of its slope from the highest power, and then the value at its first node.
    cells: Vec<[f64; TERMS]>,
}

impl Curve {
    /// Whether this many points repay turning such a table into a curve.
    pub fn repays(basis: &Basis, points: usize) -> bool {
        basis.density.is_some() && basis.axis.order() <= TERMS && 2 * points > basis.len()
    }

    pub fn fit(&mut self, basis: &Basis, values: &[f64]) {
        let (order, cells) = (basis.axis.order(), basis.len() - 1);
        (self.start, self.density) = (basis.axis.nodes()[0], basis.density.unwrap_or(f64::NAN));
        self.cells.resize(cells, [0.0; TERMS]);
        let mut from = 0;
        while from < cells {
            // The inner cells share their polynomials, so a tile of them is a few long products.
            let (first, powers) = basis.polynomials(from);
            let is_inner = from + 1 >= order / 2;
            let count = if is_inner { (values.len() - order - first + 1).min(TILE) } else { 1 };
            for (power, weights) in powers.iter().rev().enumerate() {
                let factor = if power == 0 { 1.0 } else { power as f64 * self.density };
                let mut sums = [0.0; TILE];
                vectorized(
                    #[inline(always)]
                    || {
                        for (node, weight) in weights[..order].iter().enumerate() {
                            let pairs = sums.iter_mut().zip(&values[first + node..][..count]);
                            pairs.for_each(|(sum, value)| *sum = value.mul_add(*weight, *sum));
                        }
                    },
                );
                let term = TERMS - 1 - power;
                self.cells[from..][..count].iter_mut().zip(sums).for_each(|(cell, sum)| cell[term] = factor * sum);
            }
            from += count;
        }
    }

    /// Writes to those outputs that are not empty.
    pub fn read(&self, points: &[f64], values: &mut [f64], slopes: &mut [f64]) {
        let last = self.cells.len() - 1;
        vectorized(
            #[inline(always)]
            || {
                for (tile, points) in points.chunks(TILE).enumerate() {
                    let (mut cells, mut inside, mut beyond) = ([0; TILE], [0.0; TILE], [0.0; TILE]);
                    for (point, x) in points.iter().enumerate() {
                        let (cell, across) = even_cell((x - self.start) * self.density, last as f64);
                        // Adding 2⁵² leaves a whole number in the low bits.
                        cells[point] = (cell + (1_u64 << 52) as f64).to_bits() as u32;
                        inside[point] = across.clamp(0.0, 1.0);
                        beyond[point] = across - inside[point];
                    }
                    let terms = |point: usize| &self.cells[last.min(cells[point] as usize)];
                    let slope = |point: usize| horner(&terms(point)[..TERMS - 1], inside[point], |_| 1.0);
                    let of_tile = |out: &mut [f64]| out.len().min(tile * TILE);
                    let (first_value, first_slope) = (of_tile(values), of_tile(slopes));
                    for (point, out) in slopes[first_slope..].iter_mut().take(TILE).enumerate() {
                        *out = slope(point);
                    }
                    for (point, out) in values[first_value..].iter_mut().take(TILE).enumerate() {
                        let (terms, way) = (terms(point), inside[point]);
                        let mean_slope = horner(&terms[..TERMS - 1], way, |term| 1.0 / (TERMS - 1 - term) as f64);
                        *out = terms[TERMS - 1] + (mean_slope * way + slope(point) * beyond[point]) / self.density;
                    }
                }
            },
        );
    }
}

#[inline(always)]
fn horner(terms: &[f64], x: f64, weight: impl Fn(usize) -> f64) -> f64 {
    let mut sum = terms[0] * weight(0);
    for (index, term) in terms.iter().enumerate().skip(1) {
        sum = sum.mul_add(x, term * weight(index));
    }
    sum
}
