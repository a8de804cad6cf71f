//! Where a grid is needed, and how fine a first one should be.
//!
//! The *depth* of a point is minus the logarithm of the largest density, relative to its peak, that an optimal path
//! or a low eigenfunction ever has there. Cutting the domain at a depth D changes the answer by about exp(−D).

mod chain;
mod tunnel;

pub use chain::{End, Visits, follow};
pub use tunnel::Wells;

use super::effort::beyond_grids;
use super::formulas::Formulas;
use super::lattice::{Lattice, Span};
use crate::diagnostic::Error;

/// The depth of whatever is never reached.
const BOTTOMLESS: f64 = 300.0;

/// The depths at which the first grid and the last are cut off.
pub fn cuts(dim: usize) -> (f64, f64) {
    [(60.0, 90.0), (36.0, 52.0), (26.0, 36.0)][dim - 1]
}

#[derive(Clone)]
pub struct Depth {
    lattice: Lattice,
    values: Vec<f64>,
}

impl Depth {
    fn new(lattice: &Lattice, values: impl Iterator<Item = f64>) -> Self {
        Self { lattice: lattice.clone(), values: values.map(|depth| depth.min(BOTTOMLESS)).collect() }
    }

    pub fn at(&self, point: &[f64]) -> f64 {
        let is_inside = self.lattice.spans().iter().zip(point).all(|(span, x)| (span.low..=span.high).contains(x));
        if is_inside { self.values[self.lattice.nearest(point)] } else { BOTTOMLESS }
    }

    /// The cells that hold every node above `cut`, and whether they reach each end of each axis.
    fn bounds(&self, cut: f64) -> Vec<(Span, [bool; 2])> {
        let along = |axis: usize| {
            let line = self.lattice.lines[axis];
            let above = (0..self.values.len()).filter(|&node| self.values[node] < cut);
            let places = above.map(|node| self.lattice.place(node, axis));
            match places.clone().min().zip(places.max()) {
                Some((first, last)) if !line.span.periodic => {
                    let (low, high) = (line.node(first) - line.step, line.node(last) + line.step);
                    (Span { low, high, ..line.span }, [first == 0, last + 1 == line.len])
                }
                _ => (line.span, [false; 2]),
            }
        };
        (0..self.lattice.dim()).map(along).collect()
    }

    /// Whether paths really go outside the box. A coarse lattice has tails that are too fat to say more.
    fn is_shallow_outside(&self, spans: &[Span]) -> bool {
        let is_outside = |node: usize, axis: usize| {
            !(spans[axis].low..=spans[axis].high).contains(&self.lattice.coordinate(node, axis))
        };
        (0..self.values.len())
            .any(|node| self.values[node] < 15.0 && (0..spans.len()).any(|axis| is_outside(node, axis)))
    }

    /// The typical slope of log χ along each axis.
    fn steepness(&self, formulas: &Formulas) -> Vec<f64> {
        let drift = formulas.drift(&self.lattice.points());
        let along = |axis: usize| {
            let (mut total, mut of_drift, mut of_depth) = (0.0, 0.0, 0.0);
            for (node, &depth) in self.values.iter().enumerate() {
                let pull = formulas.problem.beta * drift.coordinate(axis)[node];
                let next = self.lattice.shifted(node, axis, 1).map_or(depth, |next| self.values[next]);
                if depth.max(next) < BOTTOMLESS && pull.is_finite() {
                    let weight = (-0.25 * (depth + next)).exp();
                    total += weight;
                    of_drift += weight * pull * pull;
                    of_depth += weight * ((next - depth) / (2.0 * self.lattice.lines[axis].step)).powi(2);
                }
            }
            (f64::max(of_drift, of_depth) / total).sqrt()
        };
        (0..self.lattice.dim()).map(along).collect()
    }
}

/// Moves the sides of a box until what `survey` finds on `len` nodes an axis lies inside it, and fills much of it.
fn frame<T>(
    mut spans: Vec<Span>,
    len: usize,
    mut survey: impl FnMut(&Lattice) -> Result<(Depth, T), Error>,
) -> Result<(Depth, T), Error> {
    const PASSES: usize = 40;
    let cut = cuts(spans.len()).1;
    for pass in 0..PASSES {
        let (depth, found) = survey(&Lattice::filling(&spans, len))?;
        let mut is_framed = true;
        for (span, (needed, reached)) in spans.iter_mut().zip(depth.bounds(cut)) {
            if reached.contains(&true) {
                let [below, above] = reached.map(|reached| if reached { 0.5 } else { 0.1 });
                (*span, is_framed) = (needed.widened(below, above), false);
            } else if needed.width() < 0.6 * span.width() && pass < PASSES / 2 {
                (*span, is_framed) = (needed.widened(0.15, 0.15), false);
            }
        }
        if is_framed {
            return Ok((depth, found));
        }
    }
    Err(beyond_grids("no bounded region holds its paths"))
}

/// The union of what several surveys found.
pub struct Region<'a>(pub Vec<&'a Depth>);

impl Region<'_> {
    pub fn spans(&self, cut: f64) -> Vec<Span> {
        let each = self.0.iter().map(|depth| depth.bounds(cut).into_iter().map(|(span, _)| span).collect::<Vec<_>>());
        each.reduce(|a, b| a.into_iter().zip(b).map(|(a, b)| a.join(b)).collect()).unwrap_or_default()
    }

    pub fn depth(&self, onto: &Lattice) -> Vec<f64> {
        let mut least = vec![BOTTOMLESS; onto.size()];
        for Depth { lattice, values } in &self.0 {
            let found = lattice.resample(values.clone(), 2, onto, BOTTOMLESS);
            least.iter_mut().zip(found).for_each(|(least, depth)| *least = least.min(depth));
        }
        least
    }

    /// Steps that barely resolve χ, and are no longer than `longest`.
    pub fn first_steps(&self, formulas: &Formulas, longest: f64) -> Vec<f64> {
        let spans = self.spans(cuts(formulas.problem.dim()).0);
        let mut steps: Vec<f64> = spans.iter().map(|span| longest.min(span.width() / 16.0)).collect();
        for depth in &self.0 {
            steps.iter_mut().zip(depth.steepness(formulas)).for_each(|(step, slope)| *step = step.min(0.8 / slope));
        }
        steps
    }
}
