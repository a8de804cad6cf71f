//! The lowest levels and their eigenfunctions, on one grid after another.

use super::convergence::Refined;
use super::effort::Effort;
use super::formulas::{Formulas, least};
use super::layout::Layout;
use super::refine::{Finding, Verdict, refine};
use super::scheme::{Grid, Modes, Operator};
use crate::check::Regime;
use crate::diagnostic::Error;
use crate::model::Problem;
use crate::numeric::Batch;
use crate::solve::{Eigenfunctions, Method, Monitor, Spectrum};

/// The relative error at which the levels count as converged.
const TOLERANCE: f64 = 1e-6;
/// Where χ is lost in its error, φ is unknown if exp(βE) would raise that error by more than this.
const MOST_GAIN: f64 = 1e3;

struct Levels<'a> {
    monitor: &'a Monitor,
    is_smooth: bool,
    number: usize,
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
        self.levels.iter_mut().zip(&coarser.levels).for_each(|(level, coarser)| level.follow(coarser, self.is_smooth));
        self.monitor.report(&format!("grid of {} nodes", self.grid.size()), None);
        Ok(match (self.are_within(TOLERANCE), self.are_within([1e-11, 1e-10, 1e-8][self.grid.lattice.dim() - 1])) {
            (false, _) => Verdict::Rough,
            (true, false) => Verdict::Good,
            (true, true) => Verdict::Final,
        })
    }
}

pub fn spectrum(formulas: &Formulas, regime: Regime, count: usize, monitor: &Monitor) -> Result<Spectrum, Error> {
    let mut layout = Layout::for_modes(formulas, count)?;
    let is_smooth = regime.smooth && formulas.are_analytic();
    let on_grid = |number: usize, last: Option<&Levels>, effort: &Effort| {
        let grid = layout.grid(number)?;
        let operator = Operator::new(formulas, &grid, effort);
        let modes = layout.modes(&operator, (count, 1e-9), last.map(|last| (&last.modes, &last.grid)))?;
        let levels = modes.levels[..count]
            .iter()
            .map(|&level| Refined::new(level, modes.spread(), operator.rounding()))
            .collect();
        Ok(Levels { monitor, is_smooth, number, grid, modes, levels })
    };
    let [_, last] = refine(formulas.problem.dim(), &mut Effort::new(monitor), on_grid)?;
    let finer = layout.grid(last.number + [4, 1, 0][formulas.problem.dim() - 1]).ok();
    Ok(Spectrum {
        method: Method::Grid,
        why: format!("a grid of {} nodes holds the eigenfunctions", last.grid.size()),
        converged: last.are_within(TOLERANCE),
        eigenvalues: last.levels.iter().map(Refined::estimate).collect(),
        eigenfunctions: eigenfunctions(formulas.problem.clone(), count, last.grid, last.modes, finer),
    })
}

/// φ = exp(βE) χ needs χ far out in its tails, so it comes from a `finer` grid, which is solved only on demand.
fn eigenfunctions(
    problem: Problem,
    count: usize,
    coarser: Grid,
    guesses: Modes,
    finer: Option<Grid>,
) -> Eigenfunctions {
    Box::new(move |points| {
        let (formulas, monitor, grid) = (Formulas::new(&problem)?, Monitor::new(), finer.as_ref().unwrap_or(&coarser));
        let effort = Effort::new(&monitor);
        let modes =
            Modes::find(&Operator::new(&formulas, grid, &effort), count, 1e-14, guesses.carried(&coarser, grid))?;
        let (gauge, lowest) = (formulas.gauge(points), least(grid.gauge.iter().copied()));
        let (lattice, mut columns) = (&grid.lattice, Vec::new());
        let depth = lattice.interpolate(grid.spread(grid.depth.iter().copied(), 1e3), 2, points, 1e3)?;
        for vector in &modes.vectors[..count] {
            // The last lobe is the positive one.
            let lobe = vector.iter().rfind(|entry| entry.powi(2) * vector.len() as f64 > 0.1);
            let factor = lobe.map_or(1.0, |entry| entry.signum()) / lattice.cell_volume().sqrt();
            let found = lattice.interpolate(grid.spread(vector.iter().copied(), 0.0), 16, points, 0.0)?;
            let raise = |(point, chi): (usize, f64)| {
                let (gain, is_noise) =
                    ((gauge[point] - lowest).exp(), chi.abs() < 1e-11 || depth[point] > grid.trusted);
                if is_noise && gain > MOST_GAIN { f64::NAN } else { factor * chi * gauge[point].exp() }
            };
            columns.extend(found.into_iter().enumerate().map(raise));
        }
        Ok(Batch::new(count, points.len(), columns))
    })
}
