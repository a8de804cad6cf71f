//! The Riccati equation of a regulator, solved by joining Gaussian kernels.
//!
//! Over any span of time the kernel of the problem is a Gaussian. Two spans join in closed form, so a span of length
//! T / 2ᵏ comes from a short one by doubling, and the work grows with log T. There is no time step and no stiffness.

use std::ops::Range;

use faer::linalg::solvers::{DenseSolveCore, PartialPivLu};
use faer::{Mat, Side};
use rustc_hash::FxHashMap;

use super::quadratic::{Quadratic, entries};
use super::regulator::{Regulator, hamiltonian};
use crate::policy::{Axis, Builder, Table, Value};
use crate::solve::Monitor;

/// How many nodes in time enter each interpolated value.
const ORDER: usize = 12;
/// The horizon is 2 to this power ticks long.
const LEVELS: u32 = 62;
const MOST_NODES: usize = 20_000;
/// The most numbers in one table.
const MOST_NUMBERS: usize = 40_000_000;
const MOST_JOINS: usize = 300_000;
/// Up to this dimension a solve is too short to be worth stopping.
const PATIENT_DIM: usize = 100;
/// A span that stretches the state more than this would cost digits, so it is taken in halves.
const MOST_STRETCH: f64 = 1e3;

/// Why a horizon cannot be reached.
pub(super) enum Breakdown {
    /// The cost is −∞ once the time to go passes about this.
    Runaway(f64),
    /// The table would be too large, its numbers overflow, or the time is up.
    TooLong,
}

/// From x̃ the span costs `value`, and under its best control some linear forms of the state end up normal with mean
/// `flow · x̃` and covariance `spread / β`.
#[derive(Clone)]
pub(super) struct Span {
    pub value: Quadratic,
    pub flow: Mat<f64>,
    pub spread: Mat<f64>,
}

impl Span {
    /// The span of no length that charges `cost`, and watches the rows of `forms`.
    pub fn terminal(cost: Quadratic, forms: Mat<f64>) -> Self {
        Self { value: cost, spread: Mat::zeros(forms.nrows(), forms.nrows()), flow: forms }
    }

    /// This span and then `later`, or `None` if the cost of both is −∞.
    fn then(&self, later: &Span, beta: f64) -> Option<Span> {
        let dim = self.value.dim();
        let coupling = Mat::<f64>::identity(dim + 1, dim + 1) + &self.spread * &later.value.0;
        (coupling.get(..dim, ..) * self.spread.get(.., ..dim)).llt(Side::Lower).ok()?;
        let factors = coupling.partial_piv_lu();
        let damping = factors.inverse();
        let flow = &damping * &self.flow;
        let value = &self.value.0 + self.flow.transpose() * (&later.value.0 * &flow);
        let mut value = (&value + value.transpose()) * 0.5;
        value[(dim, dim)] += log_determinant(&factors) / beta;
        let spread = &later.spread + (&later.flow * damping) * (&self.spread * later.flow.transpose());
        Some(Span { value: Quadratic(value), flow: &later.flow * flow, spread })
    }

    /// The numbers of the value, with its constant apart, since that alone grows with the time.
    fn value_sections(&self) -> [Vec<f64>; 2] {
        let mut shape = entries(self.value.0.as_ref());
        let constant = shape.split_off(shape.len() - 1);
        [shape, constant]
    }
}

fn log_determinant(factors: &PartialPivLu<f64>) -> f64 {
    factors.U().diagonal().column_vector().iter().map(|pivot| pivot.abs().ln()).sum()
}

/// Numbers that vary with the time to go, in sections that are each of one scale.
pub(super) type Sections = Vec<Vec<f64>>;

/// A table over the time to go: the entries of the value, and then any further sections.
pub(super) struct Course {
    pub times: Vec<f64>,
    pub rows: Vec<Vec<f64>>,
    /// The span of the whole horizon.
    pub whole: Span,
    /// The largest relative error that was found between the nodes.
    pub error: f64,
    /// The rounding in the value's constant, which sums logarithms that may all but cancel.
    pub noise: f64,
}

impl Course {
    /// Some of the numbers of all sections, joined, at the builder's time.
    pub fn read(&self, builder: &mut Builder, channels: Range<usize>) -> Value {
        let horizon = builder.scalar(self.times[self.times.len() - 1]);
        let to_go = builder.sub(horizon, builder.time());
        let values = channels.clone().flat_map(|channel| self.rows.iter().map(move |row| row[channel])).collect();
        builder.table(Table::new(vec![Axis::uneven(self.times.clone(), ORDER)], channels.len(), values), &[to_go])
    }

    /// The value at x̃.
    pub fn value(&self, builder: &mut Builder, x: Value) -> Value {
        let matrix = self.read(builder, 0..builder.width(x).pow(2));
        let image = builder.mat_vec(matrix, x);
        let square = builder.dot(x, image);
        builder.scale(square, 0.5)
    }
}

struct Knot {
    tick: u64,
    span: Span,
    sections: Sections,
    /// The error that was found in the cell after this knot, or in the cell that it was cut from.
    error: f64,
    settled: bool,
}

pub(super) struct Riccati<'a> {
    regulator: &'a Regulator,
    horizon: f64,
    monitor: &'a Monitor,
    /// The fastest rate of the free problem.
    rate: f64,
    /// The spans of 2ᵏ ticks; `None` where one must be taken in halves.
    rungs: FxHashMap<u32, Option<Span>>,
    joins: usize,
}

impl<'a> Riccati<'a> {
    pub fn new(regulator: &'a Regulator, horizon: f64, monitor: &'a Monitor) -> Self {
        let rate = row_norm(regulator.jacobian()) + row_norm(regulator.cost.hessian()).sqrt();
        Self { regulator, horizon, monitor, rate, rungs: FxHashMap::default(), joins: 0 }
    }

    fn time(&self, ticks: u64) -> f64 {
        self.horizon * (ticks as f64 / (1u64 << LEVELS) as f64)
    }

    /// A span short enough for the Taylor series of the Hamiltonian flow.
    fn short(&self, length: f64) -> Span {
        let Regulator { drift, cost, beta } = self.regulator;
        let (dim, size) = (cost.dim(), cost.dim() + 1);
        let generator = hamiltonian(drift.as_ref(), cost.0.as_ref(), dim) * length;
        let mut term = Mat::<f64>::identity(2 * size, 2 * size);
        let (mut exponential, mut bound) = (term.clone(), 1.0);
        for power in (1..).map(f64::from) {
            term = term * &generator / power;
            exponential += &term;
            // The terms of the constant coordinate lag four powers behind.
            bound *= if power > 4.0 { self.rate * length / power } else { 1.0 };
            if bound < 1e-18 {
                break;
            }
        }
        let (upper, lower) = exponential.split_at_row(size);
        let factors = lower.get(.., size..).partial_piv_lu();
        let inverse = factors.inverse();
        let mut value = -(&inverse * lower.get(.., ..size));
        value[(dim, dim)] += (log_determinant(&factors) + length * drift.diagonal().column_vector().sum()) / beta;
        let spread = -(upper.get(.., size..) * &inverse);
        Span { value: Quadratic(value), flow: inverse.transpose().to_owned(), spread }
    }

    fn rung(&mut self, level: u32) -> Option<&Span> {
        if !self.rungs.contains_key(&level) {
            let (length, dim, beta) = (self.time(1 << level), self.regulator.dim(), self.regulator.beta);
            let span = if length * self.rate <= 0.5 {
                Some(self.short(length))
            } else {
                let doubled =
                    level.checked_sub(1).and_then(|half| self.rung(half)).and_then(|half| half.then(half, beta));
                doubled.filter(|span| span.flow.get(..dim, ..dim).norm_max() <= MOST_STRETCH)
            };
            self.rungs.insert(level, span);
        }
        self.rungs[&level].as_ref()
    }

    /// `later`, which is `tick` ticks long, with 2^`level` more before it.
    fn extend(&mut self, later: &Span, tick: u64, level: u32) -> Result<Span, Breakdown> {
        let beta = self.regulator.beta;
        self.joins += 1;
        if self.joins > MOST_JOINS || (self.regulator.dim() > PATIENT_DIM && self.monitor.should_stop()) {
            return Err(Breakdown::TooLong);
        }
        match self.rung(level).map(|rung| rung.then(later, beta)) {
            Some(Some(span)) if span.value.0.is_all_finite() => Ok(span),
            Some(Some(_)) => Err(Breakdown::TooLong),
            // Halving a span that fails finds the time at which it does.
            Some(None) if level == 0 || (1 << level) < tick >> 20 => Err(Breakdown::Runaway(self.time(tick))),
            _ => {
                let half = level.checked_sub(1).ok_or(Breakdown::TooLong)?;
                let middle = self.extend(later, tick, half)?;
                self.extend(&middle, tick + (1 << half), half)
            }
        }
    }

    /// The span of the horizon over 2^`halvings` that ends in `terminal`, in as few joins as can be.
    pub fn leap(&mut self, terminal: &Span, halvings: u32) -> Result<Span, Breakdown> {
        self.extend(terminal, 0, LEVELS - halvings)
    }

    /// Tabulates the value and `sections`, cutting each cell in two until the interpolation meets the solution in its middle.
    pub fn course(&mut self, terminal: Span, sections: impl Fn(&Span) -> Sections) -> Result<Course, Breakdown> {
        let tolerance = if self.regulator.dim() <= PATIENT_DIM { 1e-11 } else { 1e-8 };
        let knot = |tick, span: Span, error| {
            let sections = span.value_sections().into_iter().chain(sections(&span)).collect();
            Knot { tick, sections, span, error, settled: false }
        };
        let fastest = self.rate + row_norm(terminal.value.hessian());
        let mut level = (f64::from(LEVELS) - (8.0 * fastest * self.horizon).log2().max(4.0)).max(0.0) as u32;
        let mut knots = vec![knot(0, terminal, f64::INFINITY)];
        let most = MOST_NODES.min(MOST_NUMBERS / knots[0].sections.iter().map(Vec::len).sum::<usize>());
        if 16 + 8 * (LEVELS - 4 - level) as usize > most {
            return Err(Breakdown::TooLong);
        }
        while let Some(Knot { tick, span, .. }) = knots.last().filter(|last| last.tick < 1 << LEVELS) {
            level += u32::from(tick >> level == 16);
            knots.push(knot(tick + (1 << level), self.extend(span, *tick, level)?, f64::INFINITY));
        }
        let largest = |knots: &[Knot], section: usize| {
            knots.iter().flat_map(|knot| &knot.sections[section]).fold(1e-300, |most, entry| entry.abs().max(most))
        };
        let mut floors: Vec<f64> =
            (0..knots[0].sections.len()).map(|section| 1e-3 * largest(&knots, section)).collect();
        let logarithms = self.regulator.dim() as f64 * (8.0 + self.rate * self.horizon);
        let noise = f64::EPSILON * logarithms / self.regulator.beta;
        floors[1] = floors[1].max(10.0 * noise / tolerance);
        let mut worst = f64::EPSILON;
        loop {
            let mut middles = Vec::new();
            for cell in 0..knots.len() - 1 {
                let (tick, width) = (knots[cell].tick, knots[cell + 1].tick - knots[cell].tick);
                if knots[cell].settled || width < 2 {
                    continue;
                }
                let mut middle = knot(tick + width / 2, self.extend(&knots[cell].span, tick, width.ilog2() - 1)?, 0.0);
                let near = &knots[(cell + 1).saturating_sub(ORDER / 2).min(knots.len() - ORDER)..][..ORDER];
                let places: Vec<f64> = near.iter().map(|knot| (knot.tick as i64 - tick as i64) as f64).collect();
                let weights = lagrange_weights(&places, width as f64 / 2.0);
                for (section, floor) in floors.iter().enumerate() {
                    let scale = largest(&knots[cell..cell + 2], section).max(*floor);
                    for (channel, exact) in middle.sections[section].iter().enumerate() {
                        let terms =
                            near.iter().zip(&weights).map(|(knot, weight)| weight * knot.sections[section][channel]);
                        middle.error = middle.error.max((terms.sum::<f64>() - exact).abs() / scale);
                    }
                }
                let is_rounding = middle.error < 1e-7 && middle.error > 0.5 * knots[cell].error;
                knots[cell].error = middle.error;
                knots[cell].settled = middle.error <= tolerance || is_rounding;
                if knots[cell].settled { worst = worst.max(middle.error) } else { middles.push(middle) }
            }
            if middles.is_empty() {
                break;
            }
            knots.extend(middles);
            knots.sort_by_key(|knot| knot.tick);
            if knots.len() > most {
                return Err(Breakdown::TooLong);
            }
        }
        let (whole, times) =
            (knots[knots.len() - 1].span.clone(), knots.iter().map(|knot| self.time(knot.tick)).collect());
        Ok(Course {
            times,
            rows: knots.into_iter().map(|knot| knot.sections.concat()).collect(),
            whole,
            error: worst,
            noise,
        })
    }
}

fn row_norm(matrix: faer::MatRef<'_, f64>) -> f64 {
    matrix.row_iter().map(|row| row.norm_l1()).fold(0.0, f64::max)
}

/// The weight of each of `places` in the value at `x` of the polynomial through them.
fn lagrange_weights(places: &[f64], x: f64) -> Vec<f64> {
    let others = |own: f64| places.iter().filter(move |&&other| other != own);
    places.iter().map(|&own| others(own).map(|other| (x - other) / (own - other)).product()).collect()
}
