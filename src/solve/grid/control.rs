//! The control, the cost and the two lowest levels, on one grid after another.

use super::clock::Clock;
use super::convergence::{Changes, Refined};
use super::effort::{Effort, beyond_grids};
use super::formulas::{Formulas, least};
use super::horizon::sweep;
use super::layout::{Layout, Survey};
use super::probes::{Comparison, Probes};
use super::refine::{Finding, Verdict, refine};
use super::scheme::{Flow, Grid, Ground, Modes, Operator};
use super::tables::{Tabled, Tables, Timing, flagged};
use crate::check::Regime;
use crate::diagnostic::Error;
use crate::numeric::Estimate;
use crate::policy::{Policy, Time};
use crate::solve::{Method, Monitor, Outcome, Progress, Summary};

/// The size of a table over time: at most, and at most once the tolerance is met.
const MOST_NUMBERS: usize = 32_000_000;
const HANDY_NUMBERS: usize = 4_000_000;

/// What all grids of a solve share.
struct Task<'a> {
    formulas: &'a Formulas<'a>,
    regime: Regime,
    tolerance: f64,
    monitor: &'a Monitor,
    /// On the way to the horizon.
    probes: Option<Probes>,
    survey: Survey,
}

/// A program, and how far its control is from a coarser grid's.
struct Control {
    tabled: Tabled,
    /// The root mean square changes of the last refinements.
    changes: Changes,
    /// The control's mean square, with a floor.
    typical: f64,
    over_time: Vec<(f64, f64)>,
}

impl Control {
    fn new(tabled: Tabled) -> Self {
        Self { tabled, changes: Changes::NONE, typical: f64::NAN, over_time: Vec::new() }
    }

    fn follow(&mut self, coarser: &Self, probes: &Probes, floor: f64, is_smooth: bool) -> Result<(), Error> {
        let Comparison { difference, control, over_time } =
            probes.compare(&self.tabled.program, &coarser.tabled.program)?;
        (self.changes, self.typical, self.over_time) =
            (coarser.changes.then(difference.sqrt(), is_smooth), control + floor, over_time);
        Ok(())
    }

    fn squared_error(&self) -> f64 {
        let (steady, erratic) = (self.changes.remaining(), self.changes.envelope().map_or(0.0, |(term, _)| term));
        if erratic > steady { erratic } else { steady }.powi(2)
    }

    fn relative_error(&self) -> f64 {
        self.squared_error() / self.typical
    }
}

struct Solved<'a> {
    task: &'a Task<'a>,
    grid: Grid,
    modes: Option<Modes>,
    ground: Option<Ground>,
    levels: Vec<Refined>,
    long_run: Option<Control>,
    finite: Option<Control>,
    cost: Option<Refined>,
    history: Vec<Progress>,
}

pub fn solve(formulas: &Formulas, regime: Regime, tolerance: f64, monitor: &Monitor) -> Result<Outcome, Error> {
    let (problem, mut effort) = (formulas.problem, Effort::new(monitor));
    monitor.report("finding the region", None);
    let (mut layout, survey) = Layout::for_control(formulas, regime, &effort)?;
    let probes = problem.horizon.map(|horizon| Probes::along(formulas, &survey.from_start, horizon));
    let regime =
        Regime { ground_state: survey.ground_state, smooth: regime.smooth && formulas.are_analytic(), ..regime };
    let task = Task { formulas, regime, tolerance, monitor, survey, probes };
    let on_grid = |number, last: Option<&_>, effort: &Effort| task.on_grid(&mut layout, number, last, effort);
    let [coarser, last] = refine(problem.dim(), &mut effort, on_grid)?;
    last.outcome(&coarser)
}

impl<'a> Task<'a> {
    fn on_grid(
        &'a self,
        layout: &mut Layout,
        number: usize,
        last: Option<&Solved>,
        effort: &Effort,
    ) -> Result<Solved<'a>, Error> {
        let (formulas, grid) = (self.formulas, layout.grid(number)?);
        let operator = Operator::new(formulas, &grid, effort);
        let (mut modes, mut ground, mut levels) = (None, None, Vec::new());
        if self.regime.ground_state && formulas.is_symmetric() {
            let coarser = last.and_then(|last| Some((last.modes.as_ref()?, &last.grid)));
            let found = layout.modes(&operator, (2, 2e-15), coarser)?;
            layout.connect(&[0, 1].map(|mode| found.summit(&grid, mode)), effort)?;
            let state = Ground::from_modes(&operator, &found)?;
            let both = [state.level, state.level + state.gap(&operator, &found)];
            levels.extend(both.map(|level| Refined::new(level, found.spread(), operator.rounding())));
            levels.truncate(if layout.holds_excited_modes() { 2 } else { 1 });
            (modes, ground) = (Some(found), Some(state));
        } else if self.regime.ground_state {
            let state = if self.survey.is_idle { Ground::idle(&operator) } else { Ground::by_flow(&operator)? };
            let scale = grid.lattice.spans().iter().map(|span| (10.0 / span.width()).powi(2)).sum();
            levels.push(Refined::new(state.level, scale, 2.0 * operator.rounding()));
            ground = Some(state);
        }
        let tables = Tables::new(formulas, &grid, self.regime.ground_state && !self.survey.is_idle);
        let long_run = ground.as_ref().map(|ground| tables.long_run(ground).map(Control::new)).transpose()?;
        let (mut finite, mut cost) = (None, None);
        if let Some((probes, duration)) = self.probes.as_ref().zip(formulas.duration()) {
            let clock = next_clock(&grid, duration, number, last.and_then(|last| last.finite.as_ref()))?;
            let flow =
                Flow { operator: &operator, floor: modes.as_ref().map_or(operator.bottom, |modes| modes.levels[0]) };
            let limit = ground.as_ref().filter(|_| self.regime.hybrid);
            let profiles = sweep(formulas, flow, &clock, modes.as_ref().zip(ground.as_ref()), limit)?;
            let tabled = tables.finite(probes, clock, &profiles, ground.as_ref())?;
            let (beta, (starts, shares)) = (formulas.problem.beta, formulas.start(20_000 + 10_000 * number));
            let values = tabled.program.eval(Time::Shared(0.0), &starts)?.value;
            let mean = values.iter().zip(shares).map(|(value, share)| value * share).sum();
            cost = Some(Refined::new(mean, 1.0 / beta, (operator.rounding() * duration + 1e-13) / beta).interpolated());
            let typical = probes.compare(&tabled.program, &tabled.program)?.control + floor(beta, &grid);
            finite = Some(Control { typical, ..Control::new(tabled) });
        }
        Ok(Solved { task: self, grid, modes, ground, levels, long_run, finite, cost, history: Vec::new() })
    }
}

/// The error in time is made to fall a little faster, from grid to grid, than that of a table in space.
fn next_clock(grid: &Grid, duration: f64, number: usize, last: Option<&Control>) -> Result<Clock, Error> {
    let target = (1e-5 / 40_f64.powi(number as i32)).max(1e-19);
    let clock = match last.and_then(|control| Some((control.tabled.timing.as_ref()?, control.typical))) {
        Some((timing, typical)) => timing.clock.refined(&timing.errors, typical * target),
        None => Clock::first(duration, least(grid.lattice.lines.iter().map(|line| line.step)).powi(2)),
    };
    match clock.ticks() * grid.lattice.size() <= MOST_NUMBERS {
        true => Ok(clock),
        false => Err(beyond_grids("its table over time would be too large")),
    }
}

/// A floor under the control's mean square: a thousandth, squared, of the control that holds the noise in the box.
fn floor(beta: f64, grid: &Grid) -> f64 {
    grid.lattice.spans().iter().map(|span| (1e-2 / (beta * span.width())).powi(2)).sum()
}

impl Finding for Solved<'_> {
    fn judge(&mut self, coarser: &Self) -> Result<Verdict, Error> {
        let (task, grid, is_smooth) = (self.task, &self.grid, self.task.regime.smooth);
        let floor = floor(task.formulas.problem.beta, grid);
        self.levels.iter_mut().zip(&coarser.levels).for_each(|(level, coarser)| level.follow(coarser, is_smooth));
        self.cost.iter_mut().zip(&coarser.cost).for_each(|(cost, coarser)| cost.follow(coarser, is_smooth));
        if let (Some(own), Some(other), Some(probes)) = (&mut self.finite, &coarser.finite, &task.probes) {
            own.follow(other, probes, floor, is_smooth)?;
        }
        if let (Some(own), Some(other), Some(ground)) = (&mut self.long_run, &coarser.long_run, &self.ground) {
            let Survey { from_start, settled, .. } = &task.survey;
            let (lattice, density) = match settled {
                Some(visits) => (&visits.lattice, visits.overall()),
                None => (&grid.lattice, grid.spread(ground.values.iter().map(|chi| chi * chi), 0.0)),
            };
            let probes =
                Probes::stationary(task.formulas, &[(lattice, &density), (&from_start.lattice, &from_start.overall())]);
            own.follow(other, &probes, floor, is_smooth)?;
        }
        let error = self.optimal().map_or(f64::NAN, Control::relative_error);
        self.history = coarser.history.clone();
        self.history.push(task.monitor.report(&format!("grid of {}", self.shape()), Some(error)));

        let numbers_within = |share: f64| self.levels.iter().chain(&self.cost).all(|number| number.is_within(share));
        // The more dimensions, the more each further digit costs in time and in the size of the table.
        let (enough, enough_digits) = [(1e-14, 1e-10), (1e-10, 1e-8), (1e-8, 1e-6)][grid.lattice.dim() - 1];
        // The tolerance is on the control, but a smooth problem's numbers can follow it at little cost.
        let needed = task.tolerance.max(1e-8).powf(if is_smooth { 1.0 } else { 0.5 });
        let is_bulky =
            self.timing().is_some_and(|timing| 2 * timing.clock.ticks() * grid.lattice.size() > HANDY_NUMBERS);
        Ok(if !(error <= task.tolerance / 10.0 && numbers_within(needed)) {
            Verdict::Rough
        } else if is_bulky || (error < enough && numbers_within(enough_digits)) {
            Verdict::Final
        } else {
            Verdict::Good
        })
    }
}

impl Solved<'_> {
    fn optimal(&self) -> Option<&Control> {
        self.finite.as_ref().or(self.long_run.as_ref())
    }

    fn timing(&self) -> Option<&Timing> {
        self.finite.as_ref()?.tabled.timing.as_ref()
    }

    fn shape(&self) -> String {
        self.grid.lattice.lines.iter().map(|line| line.len.to_string()).collect::<Vec<_>>().join(" × ") + " nodes"
    }

    fn outcome(&self, coarser: &Self) -> Result<Outcome, Error> {
        let (problem, tolerance) = (self.task.formulas.problem, self.task.tolerance);
        let optimal = self.optimal().filter(|control| control.relative_error().is_finite());
        let optimal = optimal.ok_or_else(|| beyond_grids("its control is not finite on the paths"))?;
        let flag = |(own, other): (&Control, &Control)| {
            flagged(problem, &self.grid, &own.tabled, &other.tabled.program, own.typical.max(optimal.typical))
        };
        let policy = Policy {
            finite: self.finite.as_ref().zip(coarser.finite.as_ref()).map(flag).transpose()?,
            long_run: self.long_run.as_ref().zip(coarser.long_run.as_ref()).map(flag).transpose()?,
        };
        let excess = optimal.squared_error() * problem.horizon.unwrap_or(1.0) / 2.0;
        let level = |index: usize| self.levels.get(index).map(Refined::estimate);
        let mut notes = Vec::new();
        if let Some((lowest, next)) = level(0).zip(level(1))
            && next.estimate - lowest.estimate < lowest.error + next.error
        {
            notes.push(
                "the gap λ₁ − λ₀ is below the levels' errors, so the long-run control is uncertain between the wells"
                    .into(),
            );
        } else if let Some(control) = self.long_run.as_ref().filter(|_| self.finite.is_some()) {
            let error = control.squared_error() / control.typical.max(optimal.typical);
            notes.extend(
                (error > tolerance).then(|| format!("the long-run control's error may be as large as {error:.1e}")),
            );
        }
        let summary = Summary {
            method: Method::Grid,
            why: format!("a grid of {} holds its paths", self.shape()),
            converged: optimal.relative_error() <= tolerance,
            lambda0: level(0),
            lambda1: level(1),
            cost: self.cost.as_ref().map(Refined::estimate),
            excess_cost: Estimate::new(excess, excess),
            relative_error: optimal.relative_error(),
            t_cut: self.timing().filter(|_| self.ground.is_some() && self.task.regime.hybrid).map(|timing| timing.cut),
            notes,
            history: self.history.clone(),
            error_over_time: if self.finite.is_some() { optimal.over_time.clone() } else { Vec::new() },
            ..Summary::default()
        };
        Ok(Outcome { policy, summary, resume: None })
    }
}
