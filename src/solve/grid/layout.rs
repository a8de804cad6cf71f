//! The grids of one problem: which surveys make up its region, and how that follows what the grids find.

use super::effort::Effort;
use super::formulas::Formulas;
use super::refine::FINER;
use super::region::{Depth, End, Region, Visits, Wells, cuts, follow};
use super::scheme::{Grid, Modes, Operator};
use crate::check::Regime;
use crate::diagnostic::Error;

/// Paths are taken to reach whatever lies above this depth.
const REACHED: f64 = 10.0;

pub struct Layout<'a> {
    formulas: &'a Formulas<'a>,
    paths: Vec<Depth>,
    wells: Option<Wells>,
    first_steps: Vec<f64>,
    /// How many more grids may lead the paths to a well that the survey had no time to reach.
    connections_left: usize,
    is_narrowed: bool,
}

pub struct Survey {
    pub from_start: Visits,
    /// Under the long-run control, where no eigenfunction gives their density.
    pub settled: Option<Visits>,
    /// Whether there is one, and a bounded region holds it.
    pub ground_state: bool,
    /// Whether the long-run control was seen to be zero.
    pub is_idle: bool,
}

impl<'a> Layout<'a> {
    fn new(formulas: &'a Formulas<'a>, wells: Option<Wells>) -> Self {
        Self { formulas, paths: Vec::new(), wells, first_steps: Vec::new(), connections_left: 0, is_narrowed: false }
    }

    pub fn for_modes(formulas: &'a Formulas<'a>, count: usize) -> Result<Self, Error> {
        Ok(Self::new(formulas, Some(Wells::holding(formulas, count)?)).with_steps())
    }

    pub fn for_control(formulas: &'a Formulas<'a>, regime: Regime, effort: &Effort) -> Result<(Self, Survey), Error> {
        let (problem, is_endless) = (formulas.problem, formulas.problem.horizon.is_none());
        let ground_state = regime.ground_state || is_endless;
        let wells = (ground_state && formulas.is_symmetric()).then(|| Wells::holding(formulas, 2).ok());
        let mut layout = Self::new(formulas, wells.flatten());
        let visits = layout.add([End::Given, if is_endless { End::Distant } else { End::Given }], effort)?;
        layout.connections_left = if visits.is_abridged && regime.hybrid { 3 } else { 0 };
        let mut survey = Survey { from_start: visits, settled: None, ground_state, is_idle: false };
        if survey.ground_state && layout.wells.is_none() {
            match layout.add([End::Distant; 2], effort) {
                // With a constant running cost the survey followed the free process, and found that it stays.
                Ok(_) if !formulas.is_symmetric() && problem.graph.value(problem.running_cost).is_some() => {
                    survey.is_idle = true;
                    layout.paths.truncate(if layout.connections_left > 0 { 2 } else { 1 });
                }
                Ok(visits) => {
                    layout.connect(&[visits.summit()], effort)?;
                    survey.settled = Some(visits);
                }
                Err(error) if is_endless => return Err(error),
                Err(_) => survey.ground_state = false,
            }
        }
        Ok((layout.with_steps(), survey))
    }

    fn with_steps(mut self) -> Self {
        let longest = self.wells.as_ref().map_or(f64::INFINITY, Wells::longest_step);
        self.first_steps = self.region().first_steps(self.formulas, longest);
        self
    }

    fn region(&self) -> Region<'_> {
        Region(self.paths.iter().chain(self.wells.as_ref().map(|wells| &wells.depth)).collect())
    }

    fn add(&mut self, journey: [End; 2], effort: &Effort) -> Result<Visits, Error> {
        let known = self.region().spans(cuts(self.formulas.problem.dim()).1);
        let (depth, visits) = follow(self.formulas, journey, &known, effort)?;
        self.paths.push(depth);
        Ok(visits)
    }

    /// Over a long horizon it can pay to cross any barrier to a cheaper well. This adds the way there and on.
    pub fn connect(&mut self, wells: &[Vec<f64>], effort: &Effort) -> Result<(), Error> {
        let Some(left) = self.connections_left.checked_sub(1) else { return Ok(()) };
        self.connections_left = left;
        for well in wells {
            if self.paths[0].at(well) > REACHED {
                self.add([End::Given, End::At(well)], effort)?;
                if self.formulas.problem.horizon.is_some() {
                    self.add([End::At(well), End::Given], effort)?;
                }
                self.connections_left = 0;
            }
        }
        Ok(())
    }

    pub fn holds_excited_modes(&self) -> bool {
        self.wells.is_some()
    }

    /// Each grid is also cut off deeper than the last, so that their difference shows what the wall does.
    pub fn grid(&self, number: usize) -> Result<Grid, Error> {
        let (first, last) = cuts(self.first_steps.len());
        let steps: Vec<f64> = self.first_steps.iter().map(|step| step / FINER.powi(number as i32)).collect();
        Grid::new(self.formulas, &self.region(), last - (last - first) * 0.8_f64.powi(number as i32), &steps)
    }

    /// The lowest modes. Later grids make room for them if they lie higher than was thought, and leave out the wells
    /// that they do not fill.
    pub fn modes(
        &mut self,
        operator: &Operator,
        (wanted, tolerance): (usize, f64),
        coarser: Option<(&Modes, &Grid)>,
    ) -> Result<Modes, Error> {
        let grid = operator.grid;
        let guesses = coarser.map_or(Vec::new(), |(modes, own)| modes.carried(own, grid));
        let modes = Modes::find(operator, wanted, tolerance, guesses)?;
        let Some(wells) = &mut self.wells else { return Ok(modes) };
        let agrees = |(coarser, _): (&Modes, &Grid)| {
            (0..wanted).all(|mode| (coarser.levels[mode] - modes.levels[mode]).abs() < 0.02 * modes.spread())
        };
        match wells.raised_to(self.formulas, modes.levels[wanted - 1]) {
            Ok(None) if !self.is_narrowed && grid.lattice.dim() > 1 && coarser.is_some_and(agrees) => {
                wells.narrow(self.formulas, |lattice| modes.depth(grid, lattice));
                self.is_narrowed = true;
            }
            Ok(None) => {}
            Ok(raised) => (self.wells, self.is_narrowed) = (raised, false),
            // The level lies in a continuum. The last wells that were found still hold the ground state.
            Err(_) if !self.paths.is_empty() => self.paths.extend(self.wells.take().map(|wells| wells.depth)),
            Err(error) => return Err(error),
        }
        Ok(modes)
    }
}
