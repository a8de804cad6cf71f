//! H by central differences of order 14, and polynomials in it.

use super::Grid;
use super::stencil::{RADIUS, Stencil, Terms, Tiles};
use crate::diagnostic::Error;
use crate::solve::grid::effort::Effort;
use crate::solve::grid::formulas::{Formulas, least};
use crate::solve::grid::lattice::Padded;
use rayon::prelude::*;

/// Paths are often above this depth.
const OFTEN: f64 = 12.0;

pub struct Operator<'a> {
    pub grid: &'a Grid,
    pub effort: &'a Effort<'a>,
    tiles: Tiles,
    pub potential: Vec<f64>,
    /// Bounds on the real parts of the eigenvalues.
    pub bottom: f64,
    pub top: f64,
    /// The highest potential at a trusted node.
    pub rim: f64,
    /// The highest potential where paths often are.
    pub ridge: f64,
    /// Complex eigenvalues lie in an ellipse with the foci `bottom` and `top`, that reaches this far past them.
    pub bulge: f64,
}

impl<'a> Operator<'a> {
    pub fn new(formulas: &Formulas, grid: &'a Grid, effort: &'a Effort<'a>) -> Self {
        let stencils: Vec<Stencil> = grid.lattice.lines.iter().map(|line| Stencil::new(line.step)).collect();
        let centre: f64 = stencils.iter().flat_map(|stencil| stencil.curvature).map(|weight| 2.0 * weight).sum();
        let kinetic =
            centre + stencils.iter().flat_map(|stencil| stencil.curvature).map(|w| 2.0 * w.abs()).sum::<f64>();

        let (mut potential, loss) = (formulas.potential(&grid.points), formulas.loss_rate(&grid.points));
        let mut velocity = Vec::new();
        if formulas.is_symmetric() {
            balance(formulas, grid, &stencils, &loss, &mut potential);
        } else {
            let (drift, factor) = (formulas.drift(&grid.points), 2.0 * formulas.problem.beta);
            let scaled = |b: &f64| if b.is_finite() { factor * b } else { 0.0 };
            let along = |axis| drift.coordinate(axis).iter().map(scaled).collect();
            velocity = (0..drift.width()).map(along).collect::<Vec<Vec<f64>>>();
        }
        let bottom = least(potential.iter().copied()).max(least(loss));
        // Where the potential is higher than this, χ falls too steeply for the grid anyway.
        potential.iter_mut().for_each(|potential| *potential = potential.min(bottom + kinetic));
        let highest = |cut: f64| {
            let above = potential.iter().zip(&grid.depth).filter(|(_, depth)| **depth < cut);
            above.fold(bottom, |highest, (potential, _)| potential.max(highest))
        };
        let mut diagonal: Vec<f64> = potential.iter().map(|potential| potential + centre).collect();
        let damping = if velocity.is_empty() { 0.0 } else { transport(grid, &stencils, &velocity, &mut diagonal) };
        let (top, rim) = (highest(f64::INFINITY) + kinetic + damping, highest(grid.trusted));
        let bulge = bulge(&stencils, &velocity, top - bottom);
        let tiles = Tiles::new(grid, stencils, &diagonal, &velocity);
        Self { ridge: highest(OFTEN), grid, effort, tiles, potential, bottom, top, rim, bulge }
    }

    /// What rounding does to an eigenvalue.
    pub fn rounding(&self) -> f64 {
        2.0 * f64::EPSILON * (self.top - self.bottom)
    }

    /// ⟨mode, (H − λ₀) mode⟩ as a sum of squared differences of mode/ground, which has no cancellation.
    pub fn dirichlet_form(&self, ground: &[f64], mode: &[f64]) -> f64 {
        let (grid, mut sum) = (self.grid, 0.0);
        let [ground, mode] = [ground, mode].map(|values| grid.spread(values.iter().copied(), 0.0));
        for (axis, line) in grid.lattice.lines.iter().enumerate() {
            for (k, weight) in Stencil::new(line.step).curvature.into_iter().enumerate() {
                let pairs = grid
                    .nodes
                    .iter()
                    .filter_map(|&node| Some((node, grid.lattice.shifted(node, axis, k as isize + 1)?)));
                let terms =
                    pairs.map(|(a, b)| ground[a] * ground[b] * (mode[a] / ground[a] - mode[b] / ground[b]).powi(2));
                sum += weight * terms.filter(|term| term.is_finite()).sum::<f64>();
            }
        }
        sum
    }

    pub fn apply(&self, values: &[f64]) -> Result<Vec<f64>, Error> {
        self.series(values, (0.0, 1.0), &[0.0, 1.0])
    }

    /// `Σ cₖ Tₖ(y) values`, where y runs from 1 to −1 as H runs from `low` to the top of its spectrum.
    pub fn chebyshev(&self, values: &[f64], low: f64, coefficients: &[f64]) -> Result<Vec<f64>, Error> {
        self.series(values, ((self.top + low) / 2.0, -2.0 / (self.top - low)), coefficients)
    }

    /// Clenshaw's recurrence, for y = scale · (H − shift).
    fn series(&self, values: &[f64], (shift, scale): (f64, f64), coefficients: &[f64]) -> Result<Vec<f64>, Error> {
        let last = coefficients.len() - 1;
        let (source, mut older) = (self.tiles.pack(values), self.tiles.blank());
        let mut newer = self.tiles.lay_out(values.iter().map(|value| coefficients[last] * value));
        for (degree, &coefficient) in coefficients[..last].iter().enumerate().rev() {
            if degree % 32 == 0 {
                self.effort.spend((last - degree).min(32) * self.tiles.work())?;
            }
            let scale = if degree == 0 { scale } else { 2.0 * scale };
            self.tiles.sweep(&mut newer, Terms { source: &source, shift, scale, coefficient }, &mut older);
            std::mem::swap(&mut newer, &mut older);
        }
        Ok(self.tiles.read(&newer))
    }
}

/// Replaces β²|∇E|² − βΔE by what the differences make of Δexp(−βE)/exp(−βE). Doing nothing is then exactly free,
/// and wells keep their relative weights however small the gap between them.
fn balance(formulas: &Formulas, grid: &Grid, stencils: &[Stencil], loss: &[f64], potential: &mut [f64]) {
    let layout = Padded::new(&grid.lattice, grid.nodes.iter().copied(), RADIUS, 1);
    let gauge = formulas.gauge(&grid.lattice.with_margin(RADIUS).points());
    let limit = 0.05 * stencils.iter().map(|stencil| stencil.curvature[0]).sum::<f64>();
    potential.par_iter_mut().zip(&layout.slots).zip(loss).with_min_len(1024).for_each(|((potential, &slot), loss)| {
        let mut balanced = *loss;
        for (Stencil { curvature, .. }, stride) in stencils.iter().zip(&layout.strides) {
            for (k, weight) in curvature.iter().enumerate() {
                let sides = [slot - (k + 1) * stride, slot + (k + 1) * stride];
                balanced += weight * sides.iter().map(|&side| (gauge[slot] - gauge[side]).exp_m1()).sum::<f64>();
            }
        }
        if balanced.is_finite() {
            *potential = balanced.clamp(*potential - limit, *potential + limit);
        }
    });
}

/// Adds a drift's share of the diagonal, and gives the most that its damping adds to an eigenvalue.
///
/// Where the drift leads away from the wall, the wall reflects: an absorbing one would leave a layer too thin to resolve.
fn transport(grid: &Grid, stencils: &[Stencil], velocity: &[Vec<f64>], diagonal: &mut [f64]) -> f64 {
    let layout = Padded::new(&grid.lattice, grid.nodes.iter().copied(), RADIUS, 1);
    let (mut inside, mut most) = (vec![0.0; layout.size], 0.0);
    layout.slots.iter().for_each(|&slot| inside[slot] = 1.0);
    layout.wrap(&mut inside);
    for (node, (diagonal, &slot)) in diagonal.iter_mut().zip(&layout.slots).enumerate() {
        let mut fastest = 0.0;
        for ((stencil, &stride), velocity) in stencils.iter().zip(&layout.strides).zip(velocity) {
            let (speed, back) = (velocity[node].abs(), stride as isize * if velocity[node] > 0.0 { -1 } else { 1 });
            for (k, damping) in stencil.damping.into_iter().enumerate() {
                let is_missing = 1.0 - inside[slot.wrapping_add_signed(back * (k as isize + 1))];
                let weight = stencil.curvature[k] + speed * (damping - stencil.slope[k]);
                *diagonal += 2.0 * speed * damping - is_missing * weight;
                fastest += 2.0 * speed * (damping + damping.abs());
            }
        }
        most = f64::max(most, fastest);
    }
    most
}

/// The eigenvalues of a drift a lie near the parabola k² + iak, as far as the grid has waves k.
fn bulge(stencils: &[Stencil], velocity: &[Vec<f64>], width: f64) -> f64 {
    let at = |node: usize| {
        let squared: f64 = velocity.iter().map(|along| along[node].powi(2)).sum();
        let turning: f64 =
            velocity.iter().zip(stencils).map(|(along, stencil)| 2.5 * stencil.slope[0] * along[node].abs()).sum();
        squared.min((turning + turning.hypot(width) - width) / 2.0)
    };
    (0..velocity.first().map_or(0, Vec::len)).map(at).fold(0.0, f64::max)
}
