//! Turns χ into tables of V, and those into programs that are defined everywhere.

mod extend;
mod flag;

pub use flag::flagged;

use super::clock::Clock;
use super::formulas::Formulas;
use super::lattice::Lattice;
use super::probes::Probes;
use super::scheme::{Grid, Ground, Profile};
use crate::diagnostic::Error;
use crate::model::Problem;
use crate::numeric::Batch;
use crate::policy::{Axis, Builder, Program, Value};
use crate::symbolic::{Func, Node};
use extend::Extender;
use rayon::prelude::*;

/// The nodes along each axis that enter a value.
const ORDER: usize = 8;

/// A value function from a grid.
pub struct Tabled {
    pub program: Program,
    /// For each tick that is tabulated, which nodes of the box have V from χ.
    resolved: Vec<Vec<bool>>,
    /// None for the long-run value.
    pub timing: Option<Timing>,
}

pub struct Timing {
    pub clock: Clock,
    /// Before this time the control is the long-run one.
    pub cut: f64,
    /// The control's mean squared error from interpolating in time, after each tick.
    pub errors: Vec<f64>,
}

pub struct Tables<'a> {
    problem: &'a Problem,
    grid: &'a Grid,
    extender: Extender<'a>,
    /// Outside the box, what V gains to bring paths back.
    guard: Option<(Problem, Node)>,
}

impl<'a> Tables<'a> {
    /// Only a problem that has a ground state needs its paths `held`.
    pub fn new(formulas: &Formulas<'a>, grid: &'a Grid, held: bool) -> Self {
        let guard = held.then(|| guard(formulas, &grid.lattice)).flatten();
        Self { problem: formulas.problem, grid, extender: Extender::new(formulas, grid, held), guard }
    }

    /// V₀ is zero where χ₀ is largest. This is the profile that it stands for.
    fn steady_profile(&self, ground: &Ground) -> Profile {
        let top = ground.values.iter().position(|&value| value == 1.0).unwrap_or(0);
        Profile { values: ground.values.clone(), log_scale: -self.grid.gauge[top] }
    }

    pub fn long_run(&self, ground: &Ground) -> Result<Tabled, Error> {
        let (mut builder, (values, resolved)) =
            (Builder::new(self.problem.dim()), self.extender.values(&self.steady_profile(ground))?);
        let value = self.grid.lattice.look_up(&mut builder, None, values, ORDER);
        Ok(Tabled { program: self.finish(builder, value), resolved: vec![resolved], timing: None })
    }

    pub fn finite(
        &self,
        probes: &Probes,
        clock: Clock,
        profiles: &[Profile],
        ground: Option<&Ground>,
    ) -> Result<Tabled, Error> {
        let horizon = self.problem.horizon.unwrap_or(0.0);
        let (problem, lattice, last) = (self.problem, &self.grid.lattice, profiles.len() - 1);
        let (beta, level) = (problem.beta, ground.map_or(0.0, |ground| ground.level));
        // The tables leave out the cost that grows in proportion to the time.
        let steady = |tick: usize| profiles[tick].log_scale + level * clock.time(tick);
        let with_rate = |mut builder: Builder, value: Value| {
            let left = time_left(&mut builder, horizon);
            let spent = builder.scale(left, problem.cost_rate(level));
            let value = builder.add(value, spent);
            self.finish(builder, value)
        };
        let (mut phases, mut cut) = (Vec::new(), 0.0);
        if let Some(ground) = ground.filter(|_| profiles.len() < clock.ticks()) {
            let mut builder = Builder::new(problem.dim());
            let profile = self.steady_profile(ground);
            let shape = lattice.look_up(&mut builder, None, self.extender.values(&profile)?.0, ORDER);
            let value = builder.shift(shape, (profile.log_scale - steady(last)) / beta);
            phases.push((0.0, with_rate(builder, value)));
            cut = horizon - 2.0 * beta * clock.time(last);
        }
        let mut values = vec![0.0; profiles.len() * lattice.size()];
        let write = |(tick, layer): (usize, &mut [f64])| {
            let (values, resolved) =
                self.extender.values(&Profile { values: profiles[tick].values.clone(), log_scale: steady(tick) })?;
            layer.copy_from_slice(&values);
            Ok(resolved)
        };
        let resolved: Vec<_> =
            values.par_chunks_mut(lattice.size()).enumerate().map(write).collect::<Result<_, Error>>()?;
        let (mut builder, errors) = (Builder::new(problem.dim()), self.time_errors(probes, &clock, &values, &resolved));
        let axis = Axis::uneven(clock.readings[..=last].to_vec(), Clock::ORDER);
        let reading = read_clock(&mut builder, problem, &clock);
        let value = lattice.look_up(&mut builder, Some((axis, reading)), values, ORDER);
        phases.push((cut, with_rate(builder, value)));

        let mut builder = Builder::new(problem.dim());
        let terminal = builder.formula(&problem.graph, &[problem.terminal_cost], builder.state());
        phases.push((horizon, builder.finish(terminal, None)));
        Ok(Tabled { program: Program::phases(phases), resolved, timing: Some(Timing { clock, cut, errors }) })
    }

    fn time_errors(&self, probes: &Probes, clock: &Clock, values: &[f64], resolved: &[Vec<bool>]) -> Vec<f64> {
        let (lattice, problem) = (&self.grid.lattice, self.problem);
        let layers: Vec<&[f64]> = values.chunks(lattice.size()).collect();
        let after = |tick: usize| {
            let (first, weights) = clock.error_weights(tick, layers.len());
            let time = problem.horizon.unwrap_or(0.0) - problem.beta * (clock.time(tick) + clock.time(tick + 1));
            let of_slope = |node: usize, axis: usize| {
                let next = lattice.shifted(node, axis, 1).unwrap_or(node);
                // Where V is only continued, it is not smooth in time, and more ticks would not help.
                if !resolved[first..][..weights.len()].iter().all(|resolved| resolved[node] && resolved[next]) {
                    return 0.0;
                }
                let terms =
                    layers[first..].iter().zip(weights).map(|(layer, weight)| weight * (layer[next] - layer[node]));
                (terms.sum::<f64>() / lattice.lines[axis].step).powi(2)
            };
            let nodes = probes.around(time).map(|(point, weight)| (lattice.nearest(&point), weight));
            nodes.map(|(node, weight)| weight * (0..lattice.dim()).map(|axis| of_slope(node, axis)).sum::<f64>()).sum()
        };
        (0..layers.len() - 1).map(after).collect()
    }

    fn finish(&self, mut builder: Builder, mut value: Value) -> Program {
        if let Some((problem, guard)) = &self.guard {
            let guard = builder.formula(&problem.graph, &[*guard], builder.state());
            value = builder.add(value, guard);
        }
        builder.finish(value, None)
    }
}

fn time_left(builder: &mut Builder, horizon: f64) -> Value {
    let horizon = builder.scalar(horizon);
    builder.sub(horizon, builder.time())
}

/// Writes the z of the clock.
fn read_clock(builder: &mut Builder, problem: &Problem, clock: &Clock) -> Value {
    let left = time_left(builder, problem.horizon.unwrap_or(0.0));
    let units = builder.scale(left, 1.0 / (2.0 * problem.beta * clock.unit));
    let units = builder.shift(units, 1.0);
    builder.apply(Func::Log, units)
}

/// A spring outside the box, and the work of any drift that grows outwards there.
fn guard(formulas: &Formulas, lattice: &Lattice) -> Option<(Problem, Node)> {
    let (original, mut problem) = (formulas.problem, formulas.problem.clone());
    let graph = &mut problem.graph;
    let (mut nearest, mut excess, mut springs) = (Vec::new(), Vec::new(), Vec::new());
    for (axis, line) in lattice.lines.iter().enumerate() {
        let x = graph.var(axis);
        let mut inside = x;
        if !line.span.periodic {
            let (low, high) = (graph.number(line.span.low), graph.number(line.span.high));
            let (below, above) = (graph.sub(low, x), graph.sub(x, high));
            inside = graph.select(above, high, x);
            inside = graph.select(below, low, inside);
            let stiffness = graph.number(32.0 / (original.beta * line.span.width().powi(2)));
            let beyond = graph.sub(x, inside);
            springs.push(graph.product([stiffness, beyond, beyond]));
        }
        nearest.push(inside);
        excess.push(graph.sub(x, inside));
    }
    if springs.is_empty() {
        return None;
    }
    if pushes_outwards(formulas, lattice) {
        let at_rim = graph.import(&original.graph, &original.drift, |axis| nearest[axis]);
        let growth: Vec<Node> = original.drift.iter().zip(at_rim).map(|(&b, rim)| graph.sub(b, rim)).collect();
        let work = graph.dot(growth.into_iter().zip(excess));
        springs.push(graph.select(work, work, Node::ZERO));
    }
    let guard = graph.sum(springs);
    Some((problem, guard))
}

fn pushes_outwards(formulas: &Formulas, lattice: &Lattice) -> bool {
    let spans = lattice.spans();
    [0.5, 3.0, 20.0].into_iter().any(|margin| {
        let wider: Vec<_> = spans.iter().map(|span| span.widened(margin, margin)).collect();
        let points: Batch = Lattice::filling(&wider, 8).points();
        let drift = formulas.drift(&points);
        let outwards = |point: usize, axis: usize| {
            let x = points.coordinate(axis)[point];
            (x - x.clamp(spans[axis].low, spans[axis].high)) * drift.coordinate(axis)[point]
        };
        (0..points.len()).any(|point| (0..spans.len()).map(|axis| outwards(point, axis)).sum::<f64>() > 0.0)
    })
}
