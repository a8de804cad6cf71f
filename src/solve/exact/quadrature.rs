//! The value by quadrature of the Gaussian kernel, with each rule refined until optimal paths no longer feel it.
//!
//! The mean μ of a part's forms z is a diffusion by itself, whose clock is the spread that is still to come. So its
//! optimal paths, and the control's error along them, are found in the few dimensions of z alone.

use std::ops::Range;

use faer::{Col, Mat};
use rayon::prelude::*;

use super::closed::quadratic_cost;
use super::directions::{Decomposition, Part, all_forms};
use super::quadratic::{augmented, entries};
use super::regulator::Regulator;
use super::riccati::{Course, Riccati, Span};
use super::rule::{REFINEMENT, Rule};
use super::{Found, outcome};
use crate::diagnostic::{Error, counted};
use crate::model::Problem;
use crate::numeric::random::{normal, stream};
use crate::numeric::{Batch, Estimate};
use crate::policy::{Builder, Program, Time};
use crate::solve::average::{covariance_root, mean_over, root};
use crate::solve::{Monitor, Options};

const PATHS: usize = 48;
/// Visits to nodes that are worth spending on the cost from a random start.
const START_WORK: usize = 30_000_000;
/// Nodes that are worth spending on the cost from a fixed start.
const START_NODES: usize = 30_000;

/// The solution, if g falls apart into integrals of few dimensions.
pub(in crate::solve) fn by_quadrature(
    regulator: &Regulator,
    problem: &Problem,
    horizon: f64,
    options: &Options,
    monitor: &Monitor,
) -> Result<Found, Error> {
    let (dim, beta, mut riccati) = (problem.dim(), problem.beta, Riccati::new(regulator, horizon, monitor));
    let found = Decomposition::of(&mut problem.graph.clone(), problem.terminal_cost, dim, &mut riccati);
    let Some(Decomposition { quadratic, parts }) = found else {
        return Ok(Err("g varies in too many directions for quadrature".into()));
    };
    let rows = ranges(0, parts.iter().map(|part| part.forms.nrows()));
    let watched = parts
        .iter()
        .zip(&rows)
        .flat_map(|(part, rows)| part.spread_entries().into_iter().map(|(i, j)| (rows.start + i, rows.start + j)));
    let (watched, terminal): (Vec<_>, _) = (watched.collect(), Span::terminal(quadratic, all_forms(&parts, dim)));
    let flow = (dim + 1).pow(2)..(dim + 1) * (dim + 1 + terminal.flow.nrows());
    let sections = |span: &Span| {
        let spread = watched.iter().map(|&entry| span.spread[entry]).collect();
        vec![entries(span.flow.as_ref()), spread]
    };
    let (Ok(again), Ok(course)) = (riccati.leap(&terminal, 0), riccati.course(terminal, sections)) else {
        return Ok(Err("the Gaussian kernel could not be tabulated".into()));
    };

    let start: Col<f64> = problem.start.mean.iter().copied().chain([1.0]).collect();
    let scatter = covariance_root(&problem.start.spread());
    let spreads = ranges(flow.end, parts.iter().map(|part| part.spread_entries().len()));
    let fit = |index: usize| {
        let flow = course.whole.flow.get(rows[index].clone(), ..);
        let (mean, scatter) = ((flow * &start).iter().copied().collect(), flow.get(.., ..dim) * &scatter);
        let scatter = root((&scatter * scatter.transpose()).as_ref());
        let (part, spread) = (&parts[index], spreads[index].clone());
        Integral { part, course: &course, spread, mean, scatter, beta, horizon }.fit(options, monitor)
    };
    let fits: Vec<Fit> = (0..parts.len()).into_par_iter().map(fit).collect::<Result<_, _>>()?;

    let mut builder = Builder::new(dim);
    let x = augmented(&mut builder);
    let flow = course.read(&mut builder, flow);
    let (means, mut values, mut outside) = (builder.mat_vec(flow, x), vec![course.value(&mut builder, x)], Vec::new());
    for (index, fit) in fits.iter().enumerate() {
        let mean = builder.gather(means, &rows[index].clone().collect::<Vec<_>>());
        let spread = course.read(&mut builder, spreads[index].clone());
        let (value, beyond) = fit.rule.write(&mut builder, &parts[index], beta, mean, spread);
        values.push(value);
        outside.push(beyond);
    }
    let (values, outside) = (builder.concat(&values), builder.concat(&outside));
    let value = builder.sum(values);

    let (cost, size) = quadratic_cost(&course.whole.value, &again.value, &problem.start);
    let cost = fits.iter().fold(cost.widened(course.noise), |sum, fit| sum + fit.cost);
    let excess: f64 = fits.iter().map(|fit| fit.excess).sum();
    let relative_error = excess / fits.iter().map(|fit| fit.effort).sum::<f64>() + course.error.powi(2);
    if !(relative_error.is_finite() && cost.estimate.is_finite()) {
        return Ok(Err("g overflows at the nodes of a quadrature".into()));
    }
    let excess = excess + course.error.powi(2) * size;
    Ok(Ok(outcome(builder.finish(value, Some(outside)), cost, excess, relative_error, &describe(&parts))))
}

fn describe(parts: &[Part]) -> String {
    let form = match parts {
        [only] if only.is_radial => "depends on one distance".into(),
        [only] => format!("depends on {}", counted(only.rank(), "direction")),
        _ => format!("is a sum of {} independent parts", parts.len()),
    };
    format!("the rest of g {form}, so its Gaussian integral is a quadrature")
}

/// Ranges of these lengths, end to end.
fn ranges(from: usize, lengths: impl Iterator<Item = usize>) -> Vec<Range<usize>> {
    lengths.scan(from, |end, length| Some(std::mem::replace(end, *end + length)..*end)).collect()
}

/// One part, as a control problem for the mean of its forms.
struct Integral<'a> {
    part: &'a Part,
    course: &'a Course,
    /// The channels of the course that hold its spread.
    spread: Range<usize>,
    /// μ starts at `mean + scatter z`, for a standard normal z.
    mean: Vec<f64>,
    scatter: Mat<f64>,
    beta: f64,
    horizon: f64,
}

struct Fit {
    rule: Rule,
    cost: Estimate,
    /// `½ E ∫ |u|² dt`, of the control's error and of the part's own control.
    excess: f64,
    effort: f64,
}

impl Integral<'_> {
    fn program(&self, rule: Rule) -> Program {
        let mut builder = Builder::new(self.mean.len());
        let (mean, spread) = (builder.state(), self.course.read(&mut builder, self.spread.clone()));
        let (value, _) = rule.write(&mut builder, self.part, self.beta, mean, spread);
        builder.finish(value, None)
    }

    fn fit(&self, options: &Options, monitor: &Monitor) -> Result<Fit, Error> {
        let mut rule = Rule { step: 0.9, radius: self.reach()? };
        loop {
            let programs = [rule, rule.finer(), rule.wider()].map(|rule| self.program(rule));
            let ([effort, coarseness, narrowness], ripple) = self.survey(&programs, options.seed)?;
            // At a kink the finer rule is not much better, so the difference from it counts twice.
            let excess = 2.0 * (coarseness + narrowness);
            let next = if narrowness > coarseness { rule.wider() } else { rule.finer() };
            let nodes = next.nodes(self.part).len();
            // Every evaluation of the policy visits every node, so the more there are, the less is asked of them.
            let goal = match nodes {
                ..400 => 1e-20,
                400..3_000 => 1e-3 * options.tol,
                3_000..12_000 => 0.2 * options.tol,
                _ => f64::INFINITY,
            };
            if excess > goal * effort && !monitor.should_stop() {
                rule = next;
                continue;
            }
            let rounding = (self.course.error + 1e-14) * (effort + 1.0 / self.beta);
            return Ok(Fit { rule, cost: self.cost(rule, ripple)?.widened(rounding), excess, effort });
        }
    }

    /// The mean of W at the start. `ripple` is what refining `rule` changes in a value, and falls at least as the step.
    fn cost(&self, mut rule: Rule, mut ripple: f64) -> Result<Estimate, Error> {
        // A single point can afford a far finer rule than the policy.
        while self.scatter.ncols() == 0 && ripple > 1e-10 && rule.nodes(self.part).len() < START_NODES {
            (rule, ripple) = (rule.finer(), ripple / REFINEMENT);
        }
        let budget = START_WORK / rule.finer().nodes(self.part).len();
        let mean = |rule| mean_over(&self.program(rule), &self.mean, self.scatter.as_ref(), budget);
        let (own, finer, wider) = (mean(rule)?, mean(rule.finer())?, mean(rule.wider())?);
        let [by_step, by_radius] = [finer, wider].map(|other| other.estimate - own.estimate);
        let rounding = (self.course.error + 1e-14) * own.estimate.abs();
        Ok(finer + Estimate::new(by_radius, by_step.abs().max(ripple) + by_radius.abs() + rounding))
    }

    /// The radius that holds the integral from the start. Refinement alone would miss a deep reward far away.
    fn reach(&self) -> Result<f64, Error> {
        let (step, farthest) = [(0.05, 60.0), (0.4, 50.0), (0.9, 24.0)][self.part.rank() - 1];
        let at = Batch::from_points(self.mean.len(), &[&self.mean]);
        let value = |rule| Ok::<_, Error>(self.program(rule).eval(Time::Shared(0.0), &at)?.value[0]);
        let (whole, mut rule) = (value(Rule { step, radius: farthest })?, Rule { step, radius: 6.0 });
        while rule.radius < farthest && self.beta * (value(rule)? - whole).abs() > 1e-6 {
            rule = rule.wider();
        }
        Ok(rule.radius)
    }

    /// Along optimal paths: the effort of the first control, and that of its difference from each of the others.
    /// Also the largest typical difference between the first two values, which may agree by chance at the start.
    fn survey(&self, programs: &[Program; 3], seed: u64) -> Result<([f64; 3], f64), Error> {
        let (dim, mut draws) = (self.mean.len(), stream(seed, 0));
        let mut noise = |width: usize| Mat::from_fn(PATHS, width, |_, _| normal(&mut draws));
        let mut means = Batch::from_fn(dim, PATHS, |i, _| self.mean[i]);
        let mut spread_out = means.matrix_mut();
        spread_out += noise(self.scatter.ncols()) * self.scatter.transpose();
        let (mut efforts, mut knot) = ([1e-12 / self.beta, 0.0, 0.0], self.course.times.len() - 1);
        let mut ripple: f64 = 0.0;
        while knot > 0 {
            let (next, root) = self.stride(knot);
            let time = Time::Shared(self.horizon - self.course.times[knot]);
            let eval = |program: &Program| program.eval(time, &means);
            let found = [eval(&programs[0])?, eval(&programs[1])?, eval(&programs[2])?];
            let differences = found[0].value.iter().zip(&found[1].value).map(|(own, finer)| (own - finer).abs());
            ripple = ripple.max(differences.sum::<f64>() / PATHS as f64);
            let [own, finer, wider] = found.map(|found| found.control.matrix() * &root);
            for (effort, control) in efforts.iter_mut().zip([&own, &(&finer - &own), &(&wider - &own)]) {
                *effort += 0.5 * control.squared_norm_l2() / PATHS as f64;
            }
            let mut moved = means.matrix_mut();
            moved += (finer + noise(root.ncols()) / self.beta.sqrt()) * root.transpose();
            knot = next;
        }
        Ok((efforts, ripple))
    }

    /// The next knot at which a variance has fallen by a quarter, and a root of the spread that is spent on the way.
    /// The curvature of W is at most the inverse of the spread, so Euler steps of this size are stable.
    fn stride(&self, knot: usize) -> (usize, Mat<f64>) {
        let (places, dim) = (self.part.spread_entries(), self.mean.len());
        let spread = |knot: usize| &self.course.rows[knot][self.spread.clone()];
        let has_fallen = |&next: &usize| {
            places.iter().enumerate().any(|(at, (i, j))| i == j && spread(next)[at] < 0.75 * spread(knot)[at])
        };
        let next = (0..knot).rev().find(has_fallen).unwrap_or(0);
        let spent = |at: usize| spread(knot)[at] - spread(next)[at];
        if self.part.is_radial {
            return (next, Mat::<f64>::identity(dim, dim) * spent(0).max(0.0).sqrt());
        }
        let mut matrix = Mat::zeros(dim, dim);
        places.iter().enumerate().for_each(|(at, &entry)| matrix[entry] = spent(at));
        (next, root(matrix.as_ref()))
    }
}
