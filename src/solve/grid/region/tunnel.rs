//! Finds where the eigenfunctions below a level λ live.
//!
//! Outside the wells, where 𝒱 > λ, they fall at least like exp(−∫√(𝒱 − λ)) along the easiest way there (Agmon).

use super::{BOTTOMLESS, Depth, frame};
use crate::diagnostic::Error;
use crate::solve::grid::effort::beyond_grids;
use crate::solve::grid::formulas::{Formulas, least};
use crate::solve::grid::lattice::{Lattice, Span};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::f64::consts::PI;

/// A depth from a coarse grid's eigenfunctions is taken as this much less.
const DOUBT: f64 = 6.0;

pub struct Wells {
    pub depth: Depth,
    /// The λ that they were found for.
    pub level: f64,
    /// The least of 𝒱.
    pub bottom: f64,
}

impl Wells {
    /// For the `count` lowest levels, as far as Weyl's law can tell where those are.
    pub fn holding(formulas: &Formulas, count: usize) -> Result<Self, Error> {
        Self::find(formulas, formulas.first_box(), |lattice, potential| weyl_level(lattice, potential, count))
    }

    /// The wells for a computed level, with room to spare, if these are too small for it.
    pub fn raised_to(&self, formulas: &Formulas, level: f64) -> Result<Option<Self>, Error> {
        let roomy = level + 0.05 * (level - self.bottom);
        (level > self.level).then(|| Self::find(formulas, self.depth.lattice.spans(), |_, _| roomy)).transpose()
    }

    /// Many wells are nearly empty. `measure` gives the depth of the computed eigenfunctions, which counts in the wells.
    pub fn narrow(&mut self, formulas: &Formulas, measure: impl Fn(&Lattice) -> Vec<f64>) {
        let lattice = &self.depth.lattice;
        let (measured, potential) = (measure(lattice), formulas.potential(&lattice.points()));
        self.depth = tunnel(lattice, &potential, self.level, |node| (measured[node] - DOUBT).clamp(0.0, BOTTOMLESS));
    }

    /// The longest step that resolves the waves at the bottom of the wells.
    pub fn longest_step(&self) -> f64 {
        1.6 / (self.level - self.bottom).sqrt()
    }

    fn find(formulas: &Formulas, spans: Vec<Span>, level: impl Fn(&Lattice, &[f64]) -> f64) -> Result<Self, Error> {
        let len = [1024, 72, 32][spans.len() - 1];
        let survey = |lattice: &Lattice| {
            let potential = formulas.potential(&lattice.points());
            let (level, bottom) = (level(lattice, &potential), least(potential.iter().copied()));
            match level.is_finite() {
                true => Ok((tunnel(lattice, &potential, level.max(bottom), |_| 0.0), (level, bottom))),
                false => Err(beyond_grids("its potential is not finite around the start")),
            }
        };
        let mut found = frame(spans, len, survey)?;
        if let Some(spans) = with_distant_wells(formulas, &found.0.lattice, found.1.0) {
            found = frame(spans, len, survey)?;
        }
        let (depth, (level, bottom)) = found;
        Ok(Self { depth, level, bottom })
    }
}

/// A larger box, if the potential dips below `level` anywhere outside this one.
fn with_distant_wells(formulas: &Formulas, near: &Lattice, level: f64) -> Option<Vec<Span>> {
    let (near, len) = (near.spans(), near.lines[0].len);
    let mut spans = None;
    for margin in [0.5, 1.5, 3.5, 10.0, 30.0] {
        let wider: Vec<Span> = near.iter().map(|span| span.widened(margin, margin)).collect();
        let points = Lattice::filling(&wider, len).points();
        let potential = formulas.potential(&points);
        for point in (0..points.len()).filter(|&node| potential[node] < level).map(|node| points.point(node)) {
            if near.iter().zip(&point).any(|(span, x)| !(span.low..=span.high).contains(x)) {
                let spans = spans.get_or_insert_with(|| near.clone()).iter_mut().zip(point);
                spans.for_each(|(span, x)| *span = span.join(Span { low: x, high: x, ..*span }));
            }
        }
    }
    spans.map(|spans| spans.into_iter().map(|span| span.widened(0.1, 0.1)).collect())
}

/// The level below which phase space has room for a few more than `count` states.
fn weyl_level(lattice: &Lattice, potential: &[f64], count: usize) -> f64 {
    let (dim, bottom) = (lattice.dim(), least(potential.iter().copied()));
    let density = lattice.cell_volume() * [1.0 / PI, 0.25 / PI, 1.0 / (6.0 * PI * PI)][dim - 1];
    let wanted = (count as f64 + 0.5) * dim as f64;
    let states = |level: f64| {
        let rooms = potential.iter().map(|potential| level - potential).filter(|room| room.is_finite() && *room > 0.0);
        density * rooms.map(|room| [room.sqrt(), room, room * room.sqrt()][dim - 1]).sum::<f64>()
    };
    // With this much room, the lowest cell alone has them all.
    let mut room = (wanted / density).powf(2.0 / dim as f64);
    for factor in [16.0, 2.0, 1.1] {
        while room > 0.0 && states(bottom + room / factor) > wanted {
            room /= factor;
        }
    }
    bottom + room
}

/// Twice the Agmon distance from the wells, by fast marching.
fn tunnel(lattice: &Lattice, potential: &[f64], level: f64, in_well: impl Fn(usize) -> f64) -> Depth {
    let mut depth = vec![f64::INFINITY; potential.len()];
    let wells = (0..potential.len()).filter(|&node| potential[node] <= level);
    // The bits of a number that is not negative have its order.
    let mut front: BinaryHeap<_> = wells.map(|node| Reverse((in_well(node).abs().to_bits(), node))).collect();
    while let Some(Reverse((bits, node))) = front.pop() {
        if depth[node].is_finite() {
            continue;
        }
        depth[node] = f64::from_bits(bits);
        for next in lattice.directions().filter_map(|(axis, way)| lattice.shifted(node, axis, way)) {
            if depth[next].is_infinite() && potential[next] > level {
                let slope = (potential[next] - level).sqrt() + (potential[node] - level).max(0.0).sqrt();
                let reached = upwind(lattice, &depth, next, slope).min(BOTTOMLESS);
                front.extend((depth[node] < BOTTOMLESS).then(|| Reverse((reached.to_bits(), next))));
            }
        }
    }
    Depth::new(lattice, depth.into_iter())
}

/// The depth at `node` that gives a gradient of length `slope` against its finished neighbours.
fn upwind(lattice: &Lattice, depth: &[f64], node: usize, slope: f64) -> f64 {
    let mut known = [(f64::INFINITY, 0.0); 3];
    for (axis, line) in lattice.lines.iter().enumerate() {
        let sides = [-1, 1].into_iter().filter_map(|way| lattice.shifted(node, axis, way));
        known[axis] = (least(sides.map(|side| depth[side])), line.step.powi(-2));
    }
    known.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut square, mut linear, mut constant, mut root) = (0.0, 0.0, -slope * slope, f64::INFINITY);
    for (depth, weight) in known {
        if depth < root {
            (square, linear, constant) = (square + weight, linear + weight * depth, constant + weight * depth * depth);
            root = (linear + (linear * linear - square * constant).max(0.0).sqrt()) / square;
        }
    }
    root
}
