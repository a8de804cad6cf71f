//! H by central differences of order 14, and polynomials in it.

use super::Grid;
use super::stencil::{RADIUS, Stencil, Terms, Tiles};
use crate::diagnostic::Error;
use crate::solve::grid::effort::Effort;
use crate::solve::grid::formulas::{Formulas, least, peak};
use crate::solve::grid::lattice::Padded;
use rayon::prelude::*;

pub struct Operator<'a> {
    pub grid: &'a Grid,
    effort: &'a Effort<'a>,
    tiles: Tiles,
    /// Bounds on the real parts of the eigenvalues.
    pub bottom: f64,
    pub top: f64,
    /// The highest potential at a trusted node.
    pub rim: f64,
    /// The largest |2βb|², where H is not symmetric.
    pub speed_squared: f64,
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
        let speeds: Vec<f64> = (0..grid.size()).map(|node| velocity.iter().map(|v| v[node] * v[node]).sum()).collect();
        let (top, rim) = (highest(f64::INFINITY) + kinetic, highest(grid.trusted));
        let diagonal: Vec<f64> = potential.iter().map(|potential| potential + centre).collect();
        let tiles = Tiles::new(grid, stencils, &diagonal, &velocity);
        Self { grid, effort, tiles, bottom, top, rim, speed_squared: peak(&speeds) }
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
