//! H by central differences of order 14, and polynomials in it.

use super::Grid;
use crate::diagnostic::Error;
use crate::solve::grid::effort::Effort;
use crate::solve::grid::formulas::{Formulas, least, peak};
use crate::solve::grid::lattice::{Line, Padded};
use pulp::{Simd, WithSimd};
use rayon::prelude::*;
use std::array::from_fn;

/// An odd radius makes differences overstate a steep tail's curvature, so that no false well appears there.
const RADIUS: usize = 7;
/// The widest vector. Arrays are longer by this much, so that a last vector can be read whole.
const SLACK: usize = 8;
/// Nodes that make it worth waking another thread.
const NODES_PER_TASK: usize = 40_000;

/// Nodes side by side along the last axis.
#[derive(Clone, Copy)]
struct Run {
    node: usize,
    slot: usize,
    len: usize,
}

/// The weights of the nodes 1 to `RADIUS` steps away along one axis.
struct Stencil {
    stride: usize,
    curvature: [f64; RADIUS],
    slope: [f64; RADIUS],
}

pub struct Operator<'a> {
    pub grid: &'a Grid,
    effort: &'a Effort<'a>,
    layout: Padded,
    tasks: Vec<Vec<Run>>,
    stencils: Vec<Stencil>,
    diagonal: Vec<f64>,
    /// 2βb along each axis; empty if H is symmetric.
    velocity: Vec<Vec<f64>>,
    /// Bounds on the real parts of the eigenvalues.
    pub bottom: f64,
    pub top: f64,
    /// The highest potential at a trusted node.
    pub rim: f64,
    /// The largest |2βb|², where H is not symmetric.
    pub speed_squared: f64,
}

/// The weights of a central first difference. Those of the second are 2/k times these.
fn slope_weights() -> [f64; RADIUS] {
    let mut ratio = -1.0;
    from_fn(|index| {
        ratio *= -((RADIUS - index) as f64) / (RADIUS + index + 1) as f64;
        ratio / (index + 1) as f64
    })
}

impl<'a> Operator<'a> {
    pub fn new(formulas: &Formulas, grid: &'a Grid, effort: &'a Effort<'a>) -> Self {
        let (layout, weights) = (Padded::new(&grid.lattice, grid.nodes.iter().copied(), RADIUS), slope_weights());
        let stencil = |(line, &stride): (&Line, &usize)| Stencil {
            stride,
            curvature: from_fn(|k| 2.0 * weights[k] / ((k + 1) as f64 * line.step * line.step)),
            slope: weights.map(|weight| weight / line.step),
        };
        let stencils: Vec<Stencil> = grid.lattice.lines.iter().zip(&layout.strides).map(stencil).collect();
        let centre: f64 = stencils.iter().flat_map(|stencil| stencil.curvature).map(|weight| 2.0 * weight).sum();
        let kinetic =
            centre + stencils.iter().flat_map(|stencil| stencil.curvature).map(|w| 2.0 * w.abs()).sum::<f64>();

        let (mut potential, loss) = (formulas.potential(&grid.points), formulas.loss_rate(&grid.points));
        let mut velocity = Vec::new();
        if formulas.is_symmetric() {
            balance(formulas, grid, &layout, &stencils, &loss, &mut potential);
        } else {
            let (drift, factor) = (formulas.drift(&grid.points), 2.0 * formulas.problem.beta);
            let scaled = |b: &f64| if b.is_finite() { factor * b } else { 0.0 };
            let along = |axis| drift.coordinate(axis).iter().map(scaled).chain([0.0; SLACK]).collect();
            velocity = (0..drift.width()).map(along).collect::<Vec<Vec<f64>>>();
        }
        let bottom = least(potential.iter().copied()).max(least(loss));
        // Where the potential is higher than this, χ falls too steeply for the grid anyway.
        potential.iter_mut().for_each(|potential| *potential = potential.min(bottom + kinetic));
        let highest = |cut: f64| {
            let above = potential.iter().zip(&grid.depth).filter(|(_, depth)| **depth < cut);
            above.fold(bottom, |highest, (potential, _)| potential.max(highest))
        };
        let speeds: Vec<f64> = (0..grid.size()).map(|node| velocity.iter().map(|v| v[node] * v[node]).sum()).collect();
        Self {
            tasks: tasks(&layout.slots),
            diagonal: potential.iter().map(|potential| potential + centre).chain([0.0; SLACK]).collect(),
            top: highest(f64::INFINITY) + kinetic,
            rim: highest(grid.trusted),
            speed_squared: peak(&speeds),
            grid,
            effort,
            layout,
            stencils,
            velocity,
            bottom,
        }
    }

    pub fn is_symmetric(&self) -> bool {
        self.velocity.is_empty()
    }

    pub fn apply(&self, values: &[f64]) -> Result<Vec<f64>, Error> {
        self.series(values, (0.0, 1.0), &[0.0, 1.0])
    }

    /// `Σ cₖ Tₖ(y) values`, where y runs from 1 to −1 as H runs from `low` to the top of its spectrum.
    pub fn chebyshev(&self, values: &[f64], low: f64, coefficients: &[f64]) -> Result<Vec<f64>, Error> {
        self.series(values, ((self.top + low) / 2.0, -2.0 / (self.top - low)), coefficients)
    }

    /// Clenshaw's recurrence, for y = scale · (H − shift).
    fn series(&self, values: &[f64], (shift, scale): (f64, f64), coefficients: &[f64]) -> Result<Vec<f64>, Error> {
        let source: Vec<f64> = values.iter().copied().chain([0.0; SLACK]).collect();
        let (mut newer, mut older) = (vec![0.0; self.layout.size + SLACK], vec![0.0; self.layout.size + SLACK]);
        let last = coefficients.len() - 1;
        self.layout.slots.iter().zip(values).for_each(|(&slot, value)| newer[slot] = coefficients[last] * value);
        for (degree, &coefficient) in coefficients[..last].iter().enumerate().rev() {
            if degree % 32 == 0 {
                // On a small grid, the cost of a call counts.
                self.effort.spend((last - degree).min(32) * (values.len() * self.stencils.len() + 200))?;
            }
            self.layout.wrap(&mut newer);
            let scale = if degree == 0 { scale } else { 2.0 * scale };
            self.sweep(&Terms { input: &newer, source: &source, shift, scale, coefficient }, &mut older);
            std::mem::swap(&mut newer, &mut older);
        }
        Ok(self.layout.slots.iter().map(|&slot| newer[slot]).collect())
    }

    fn sweep(&self, terms: &Terms, mut output: &mut [f64]) {
        let run = |(runs, first, output): (&[Run], usize, &mut [f64])| {
            let (arch, operator) = (pulp::Arch::new(), self);
            match self.is_symmetric() {
                true => arch.dispatch(Sweep::<false> { operator, terms, runs, first, output }),
                false => arch.dispatch(Sweep::<true> { operator, terms, runs, first, output }),
            }
        };
        if let [runs] = &self.tasks[..] {
            return run((runs, 0, output));
        }
        let mut pieces = Vec::new();
        for runs in self.tasks.iter().rev() {
            let (rest, piece) = output.split_at_mut(runs[0].slot);
            pieces.push((&runs[..], runs[0].slot, piece));
            output = rest;
        }
        pieces.into_par_iter().for_each(run);
    }
}

/// Replaces β²|∇E|² − βΔE by what the differences make of Δexp(−βE)/exp(−βE). Doing nothing is then exactly free,
/// and wells keep their relative weights however small the gap between them.
fn balance(
    formulas: &Formulas,
    grid: &Grid,
    layout: &Padded,
    stencils: &[Stencil],
    loss: &[f64],
    potential: &mut [f64],
) {
    let gauge = formulas.gauge(&grid.lattice.with_margin(RADIUS).points());
    let limit = 0.05 * stencils.iter().map(|stencil| stencil.curvature[0]).sum::<f64>();
    potential.par_iter_mut().zip(&layout.slots).zip(loss).with_min_len(1024).for_each(|((potential, &slot), loss)| {
        let mut balanced = *loss;
        for Stencil { stride, curvature, .. } in stencils {
            for (k, weight) in curvature.iter().enumerate() {
                let sides = [slot - (k + 1) * stride, slot + (k + 1) * stride];
                balanced += weight * sides.iter().map(|&side| (gauge[slot] - gauge[side]).exp_m1()).sum::<f64>();
            }
        }
        if balanced.is_finite() {
            *potential = balanced.clamp(*potential - limit, *potential + limit);
        }
    });
}

fn tasks(slots: &[usize]) -> Vec<Vec<Run>> {
    let count = (slots.len() / NODES_PER_TASK).max(1);
    let (mut tasks, mut node) = (vec![Vec::new(); count], 0);
    for run in slots.chunk_by(|a, b| a + 1 == *b) {
        tasks[node * count / slots.len()].push(Run { node, slot: run[0], len: run.len() });
        node += run.len();
    }
    tasks.retain(|runs| !runs.is_empty());
    tasks
}

/// `output ← scale · (H − shift) input − output + coefficient · source`. Only `source` has no margin.
struct Terms<'a> {
    input: &'a [f64],
    source: &'a [f64],
    shift: f64,
    scale: f64,
    coefficient: f64,
}

struct Sweep<'a, const DRIFTS: bool> {
    operator: &'a Operator<'a>,
    terms: &'a Terms<'a>,
    runs: &'a [Run],
    /// The slot at which `output` begins.
    first: usize,
    output: &'a mut [f64],
}

impl<const DRIFTS: bool> WithSimd for Sweep<'_, DRIFTS> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { operator, terms, runs, first, output } = self;
        let lanes = size_of::<S::f64s>() / size_of::<f64>();
        let load = |values: &[f64], at: usize| S::as_simd_f64s(&values[at..at + lanes]).0[0];
        let [shift, scale, coefficient] = [terms.shift, terms.scale, terms.coefficient].map(|x| simd.splat_f64s(x));
        for run in runs {
            let output = &mut output[run.slot - first..][..run.len];
            for (index, output) in output.chunks_mut(lanes).enumerate() {
                let (node, slot) = (run.node + index * lanes, run.slot + index * lanes);
                let own = simd.sub_f64s(load(&operator.diagonal, node), shift);
                let mut image = simd.mul_f64s(own, load(terms.input, slot));
                for (axis, stencil) in operator.stencils.iter().enumerate() {
                    let (mut curvature, mut slope) = (simd.splat_f64s(0.0), simd.splat_f64s(0.0));
                    for k in (0..RADIUS).rev() {
                        let reach = (k + 1) * stencil.stride;
                        let (before, after) = (load(terms.input, slot - reach), load(terms.input, slot + reach));
                        let weight = simd.splat_f64s(stencil.curvature[k]);
                        curvature = simd.mul_add_e_f64s(weight, simd.add_f64s(after, before), curvature);
                        if DRIFTS {
                            let weight = simd.splat_f64s(stencil.slope[k]);
                            slope = simd.mul_add_e_f64s(weight, simd.sub_f64s(after, before), slope);
                        }
                    }
                    if DRIFTS {
                        curvature = simd.mul_add_e_f64s(load(&operator.velocity[axis], node), slope, curvature);
                    }
                    image = simd.sub_f64s(image, curvature);
                }
                let sum = simd.mul_add_e_f64s(scale, image, simd.mul_f64s(coefficient, load(terms.source, node)));
                match S::as_mut_simd_f64s(output) {
                    ([whole], _) => *whole = simd.sub_f64s(sum, *whole),
                    (_, part) => simd.partial_store_f64s(part, simd.sub_f64s(sum, simd.partial_load_f64s(part))),
                }
            }
        }
    }
}
