//! The value in closed form: quadratic for a quadratic g, and a logsumexp of quadratics for a mixture of Gaussians.

use faer::{Mat, MatRef};
use rayon::prelude::*;

use super::quadratic::{Quadratic, augmented, entries};
use super::regulator::{Ground, Regulator};
use super::riccati::{Breakdown, Course, Riccati, Span};
use super::{Found, mixture, outcome, runaway};
use crate::diagnostic::Error;
use crate::model::{Problem, Start};
use crate::numeric::Estimate;
use crate::policy::{Builder, Matrix, Program, Value};
use crate::solve::Monitor;
use crate::solve::average::{BUDGET, mean_value};

/// Above this dimension, a table for each normal mode is cheaper than one for the whole matrix.
const DENSE_DIM: usize = 32;
/// The most entries that the different Hessians of a mixture may have together.
const MOST_ENTRIES: usize = 200_000;
/// The most components that share one Riccati equation, whose work grows with their square.
const LARGEST_FAMILY: usize = 64;

/// The solution, with its cost from `start`, if the problem is endless or its g has a closed form.
pub(in crate::solve) fn closed_form(
    regulator: &Regulator,
    ground: Option<&Ground>,
    problem: &Problem,
    start: &Start,
    monitor: &Monitor,
) -> Result<Found, Error> {
    let Some(horizon) = problem.horizon else {
        let text =
            "the endless problem escapes, or is within rounding of it: no control that holds the process is the best";
        let error = Error::unsolvable(text).with_help("give a horizon with `T = …`, or let f grow in every direction");
        return ground.map(|ground| Ok(ground.outcome())).ok_or(error);
    };
    let (dim, beta) = (problem.dim(), problem.beta);
    let Some(costs) = mixture::components(&mut problem.graph.clone(), problem.terminal_cost, beta, dim) else {
        runaway::refuse(regulator, problem, horizon, monitor)?;
        return Ok(Err("g is neither quadratic nor a mixture of Gaussians".into()));
    };
    let groups = alike(&costs);
    if groups.len() > 1 && groups.len() * dim * dim > MOST_ENTRIES {
        return Ok(Err("g mixes too many shapes of Gaussian to tabulate".into()));
    }
    let modes = (dim > DENSE_DIM && costs.len() == 1).then(|| regulator.normal_modes(&costs[0])).flatten();
    let families: Vec<Result<Family, Breakdown>> = match &modes {
        Some((_, lines)) => lines.par_iter().map(|(line, cost)| Family::new(line, &[cost], horizon, monitor)).collect(),
        None => groups.par_iter().map(|costs| Family::new(regulator, costs, horizon, monitor)).collect(),
    };
    let runaways = families.iter().filter_map(|family| match family {
        Err(Breakdown::Runaway(time)) => Some(*time),
        _ => None,
    });
    if let Some(time) = runaways.reduce(f64::min) {
        return Err(runaway::error(problem, time));
    }
    let Ok(families) = families.into_iter().collect::<Result<Vec<Family>, _>>() else {
        let cause = if monitor.should_stop() { "was stopped" } else { "is too large to tabulate" };
        return Ok(Err(format!("the solution of the Riccati equation {cause}")));
    };
    let (program, cost, size) = match &modes {
        Some((axes, _)) => {
            let whole = |pick: fn(&Family) -> &Quadratic| from_modes(axes.as_ref(), families.iter().map(pick));
            let (cost, size) =
                quadratic_cost(&whole(|line| &line.course.whole.value), &whole(|line| &line.again), start);
            (sum_of_modes(axes.as_ref(), &families), cost, size)
        }
        None => {
            let (mut cost, size) = quadratic_cost(&families[0].course.whole.value, &families[0].again, start);
            if costs.len() > 1 {
                let rest = mean_value(&blend(&families, dim, beta, true), start, BUDGET / costs.len().div_ceil(16))?;
                cost = cost + rest.widened(1e-11 * rest.estimate.abs().max(1.0 / beta));
            }
            (blend(&families, dim, beta, false), cost, size)
        }
    };
    let cost = cost.widened(families.iter().map(|family| family.course.noise).sum());
    let relative_error = families.iter().map(|family| family.course.error).fold(0.0, f64::max).powi(2);
    let form = match costs.len() {
        1 => "so is g".into(),
        count => format!("exp(−βg) is a mixture of {count} Gaussians"),
    };
    Ok(Ok(outcome(program, cost, relative_error * size, relative_error, &form)))
}

/// The mean of `value` over `start` and the size of its terms. `again` is the same value by other arithmetic.
pub(super) fn quadratic_cost(value: &Quadratic, again: &Quadratic, start: &Start) -> (Estimate, f64) {
    let ((mean, size), (other, _)) = (value.mean(start), again.mean(start));
    (Estimate::new(mean, (mean - other).abs() + 64.0 * f64::EPSILON * size), size)
}

/// The components in groups that have one Hessian.
fn alike(costs: &[Quadratic]) -> Vec<Vec<&Quadratic>> {
    let mut groups: Vec<Vec<&Quadratic>> = Vec::new();
    for cost in costs {
        let agrees =
            |other: &Quadratic| (cost.hessian() - other.hessian()).norm_max() <= 1e-14 * cost.hessian().norm_max();
        match groups.iter_mut().find(|group| group.len() < LARGEST_FAMILY && agrees(group[0])) {
            Some(group) => group.push(cost),
            None => groups.push(vec![cost]),
        }
    }
    groups
}

/// Components that differ only by linear forms, and so share one Riccati equation.
struct Family {
    /// The value of the first, and then the linear form that each of the others adds to it.
    course: Course,
    /// The value of the first at time 0, by other joins.
    again: Quadratic,
}

impl Family {
    fn new(regulator: &Regulator, costs: &[&Quadratic], horizon: f64, monitor: &Monitor) -> Result<Self, Breakdown> {
        let dim = regulator.dim();
        let lead =
            |k: usize, j: usize| (costs[k + 1].0[(dim, j)] - costs[0].0[(dim, j)]) * if j < dim { 1.0 } else { 0.5 };
        let terminal = Span::terminal(costs[0].clone(), Mat::from_fn(costs.len() - 1, dim + 1, lead));
        let mut riccati = Riccati::new(regulator, horizon, monitor);
        let again = riccati.leap(&terminal, 0)?.value;
        let course = riccati.course(terminal, |span| {
            // For a normal z, −log E[exp(−βz)] / β is the mean less β/2 times the variance.
            let mut leads = span.flow.clone();
            (0..leads.nrows()).for_each(|k| leads[(k, dim)] -= 0.5 * span.spread[(k, k)]);
            vec![entries(leads.as_ref())]
        })?;
        Ok(Self { course, again })
    }

    /// The value of each component at x̃, the first also by itself.
    fn values(&self, builder: &mut Builder, x: Value) -> (Value, Value) {
        let (first, channels) = (self.course.value(builder, x), builder.width(x).pow(2)..self.course.rows[0].len());
        if channels.is_empty() {
            return (first, first);
        }
        let forms = self.course.read(builder, channels);
        let leads = builder.mat_vec(forms, x);
        let others = builder.add(first, leads);
        (builder.concat(&[first, others]), first)
    }
}

/// The value of a mixture, or what it has `beyond_first` of its components.
fn blend(families: &[Family], dim: usize, beta: f64, beyond_first: bool) -> Program {
    let mut builder = Builder::new(dim);
    let x = augmented(&mut builder);
    let (values, firsts): (Vec<Value>, Vec<Value>) =
        families.iter().map(|family| family.values(&mut builder, x)).unzip();
    let mut value = builder.concat(&values);
    if builder.width(value) > 1 {
        let exponents = builder.scale(value, -beta);
        let total = builder.logsumexp(exponents);
        value = builder.scale(total, -1.0 / beta);
    }
    let value = if beyond_first { builder.sub(value, firsts[0]) } else { value };
    builder.finish(value, None)
}

/// The sum of one quadratic for each of the columns of `axes`.
fn sum_of_modes(axes: MatRef<'_, f64>, lines: &[Family]) -> Program {
    let mut builder = Builder::new(axes.nrows());
    let modes = builder.linear(Matrix::from_fn(axes.ncols(), axes.nrows(), |i, j| axes[(j, i)]), builder.state());
    let matrices: Vec<Value> = lines.iter().map(|line| line.course.read(&mut builder, 0..4)).collect();
    let matrices = builder.concat(&matrices);
    let [curvature, slope, constant] = [0, 1, 3]
        .map(|entry| builder.gather(matrices, &(0..lines.len()).map(|line| 4 * line + entry).collect::<Vec<_>>()));
    let (half, constant) = (builder.scale(curvature, 0.5), builder.sum(constant));
    let mean_slope = builder.mul(half, modes);
    let mean_slope = builder.add(mean_slope, slope);
    let (varying, constant) = (builder.dot(mean_slope, modes), builder.scale(constant, 0.5));
    let value = builder.add(varying, constant);
    builder.finish(value, None)
}

/// As [`sum_of_modes`], at one time.
fn from_modes<'a>(axes: MatRef<'_, f64>, lines: impl Iterator<Item = &'a Quadratic>) -> Quadratic {
    let (dim, lines) = (axes.nrows(), lines.collect::<Vec<_>>());
    let mut whole = Mat::<f64>::zeros(dim + 1, dim + 1);
    let scaled = Mat::from_fn(dim, dim, |i, mode| axes[(i, mode)] * lines[mode].0[(0, 0)]);
    whole.get_mut(..dim, ..dim).copy_from(scaled * axes.transpose());
    for (mode, Quadratic(line)) in lines.into_iter().enumerate() {
        whole[(dim, dim)] += line[(1, 1)];
        for i in 0..dim {
            whole[(i, dim)] += axes[(i, mode)] * line[(0, 1)];
            whole[(dim, i)] = whole[(i, dim)];
        }
    }
    Quadratic(whole)
}
