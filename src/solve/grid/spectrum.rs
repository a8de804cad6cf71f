//! The lowest levels and their eigenfunctions, on one grid after another.

use super::effort::Effort;
use super::formulas::{Formulas, least};
use super::layout::Layout;
use super::refine::{Finding, Refined, Verdict, refine};
use super::scheme::{Grid, Modes, Operator};
use crate::diagnostic::Error;
use crate::kernel::Kernel;
use crate::numeric::Batch;
use crate::solve::{Eigenfunctions, Method, Monitor, Spectrum};
use crate::symbolic::Node;

/// The relative error at which the levels count as converged.
const TOLERANCE: f64 = 1e-6;
/// χ is right to about 1e-8 of its peak. Where exp(βE) would raise that error by more than exp of this, φ is unknown.
const MOST_GAIN: f64 = 14.0;

struct Levels<'a> {
    monitor: &'a Monitor,
    grid: Grid,
    modes: Modes,
    levels: Vec<Refined>,
}

impl Levels<'_> {
    fn are_within(&self, share: f64) -> bool {
        self.levels.iter().all(|level| level.is_within(share))
    }
}

impl Finding for Levels<'_> {
    fn judge(&mut self, coarser: &Self) -> Result<Verdict, Error> {
        self.levels.iter_mut().zip(&coarser.levels).for_each(|(level, coarser)| level.follow(coarser));
        self.monitor.report(&format!("grid of {} nodes", self.grid.size()), None);
        Ok(match (self.are_within(TOLERANCE), self.are_within([1e-11, 1e-10, 1e-8][self.grid.lattice.dim() - 1])) {
            (false, _) => Verdict::Rough,
            (true, false) => Verdict::Good,
            (true, true) => Verdict::Final,
        })
    }
}

pub fn spectrum(formulas: &Formulas, count: usize, monitor: &Monitor) -> Result<Spectrum, Error> {
    let mut layout = Layout::for_modes(formulas, count)?;
    let on_grid = |number: usize, last: Option<&Levels>, effort: &Effort| {
        let grid = layout.grid(number)?;
        let operator = Operator::new(formulas, &grid, effort);
        let modes = layout.modes(&operator, (count, 1e-9), last.map(|last| (&last.modes, &last.grid)))?;
        let levels = modes.levels[..count]
            .iter()
            .map(|&level| Refined::new(level, modes.spread(), operator.rounding()))
            .collect();
        Ok(Levels { monitor, grid, modes, levels })
    };
    let [_, last] = refine(formulas.problem.dim(), &mut Effort::new(monitor), on_grid)?;
    Ok(Spectrum {
        method: Method::Grid,
        why: format!("a grid of {} nodes holds the eigenfunctions", last.grid.size()),
        converged: last.are_within(TOLERANCE),
        eigenvalues: last.levels.iter().map(Refined::estimate).collect(),
        eigenfunctions: eigenfunctions(formulas, last.grid, last.modes.vectors.into_iter().take(count).collect()),
    })
}

/// φ = exp(βE) χ.
fn eigenfunctions(formulas: &Formulas, grid: Grid, vectors: Vec<Vec<f64>>) -> Eigenfunctions {
    let (problem, lowest) = (formulas.problem, least(grid.gauge.iter().copied()));
    let energy = Kernel::interpreted(&problem.graph, &[problem.energy.unwrap_or(Node::ZERO)], problem.dim());
    let beta = problem.beta;
    Box::new(move |points| {
        let (energy, mut columns) = (energy.eval(points), Vec::new());
        for vector in &vectors {
            // The last lobe is the positive one.
            let sign = vector
                .iter()
                .rfind(|entry| entry.powi(2) * vector.len() as f64 > 0.1)
                .map_or(1.0, |entry| entry.signum());
            let scaled = vector.iter().map(|entry| sign * entry / grid.lattice.cell_volume().sqrt());
            let found = grid.lattice.interpolate(grid.spread(scaled, 0.0), 16, points, 0.0)?;
            let raise = |(chi, energy): (f64, &f64)| match beta * energy {
                gauge if gauge - lowest > MOST_GAIN && chi.abs() < (-MOST_GAIN).exp() => f64::NAN,
                gauge => chi * gauge.exp(),
            };
            columns.extend(found.into_iter().zip(energy.data()).map(raise));
        }
        Ok(Batch::new(vectors.len(), points.len(), columns))
    })
}
