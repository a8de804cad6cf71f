//! The inner loop: differences of order 14 on tiles of eight nodes, each tile one cache line.

use super::Grid;
use crate::solve::grid::lattice::Padded;
use pulp::{Simd, WithSimd};
use rayon::prelude::*;
use std::array::from_fn;

/// An odd radius makes differences overstate a steep tail's curvature, so that no false well appears there.
pub const RADIUS: usize = 7;
const TILE: usize = 8;
/// Tiles that make it worth waking another thread.
const TILES_PER_TASK: usize = 600;

type Tile = [f64; TILE];

/// The weights of the nodes 1 to `RADIUS` steps away along one axis, in a second difference and in a first.
#[derive(Clone, Copy)]
pub struct Stencil {
    pub curvature: [f64; RADIUS],
    pub slope: [f64; RADIUS],
    /// Times the speed, what makes the first difference lean upwind. It damps the wiggles that a fast drift excites.
    pub damping: [f64; RADIUS],
}

impl Stencil {
    pub fn new(step: f64) -> Self {
        let mut ratio = -1.0;
        let slope: [f64; RADIUS] = from_fn(|index| {
            ratio *= -((RADIUS - index) as f64) / (RADIUS + index + 1) as f64;
            ratio / ((index + 1) as f64 * step)
        });
        let curvature = from_fn(|index| 2.0 * slope[index] / ((index + 1) as f64 * step));
        Self { curvature, slope, damping: from_fn(|index| slope[index] * (index + 1) as f64 / RADIUS as f64) }
    }
}

/// Numbers that begin at a cache line.
pub struct Aligned {
    storage: Vec<f64>,
    skip: usize,
}

impl Aligned {
    fn new(len: usize, entries: impl Iterator<Item = (usize, f64)>) -> Self {
        let mut storage = vec![0.0; len + TILE];
        let skip = storage.as_ptr().align_offset(size_of::<Tile>()).min(TILE);
        entries.for_each(|(index, value)| storage[skip + index] = value);
        Self { storage, skip }
    }

    fn tiles(&self) -> &[Tile] {
        self.storage[self.skip..].as_chunks().0
    }

    fn numbers(&mut self) -> &mut [f64] {
        &mut self.storage[self.skip..]
    }
}

/// `output ← scale · (H − shift) input − output + coefficient · source`, where `source` is packed.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    pub source: &'a Aligned,
    pub shift: f64,
    pub scale: f64,
    pub coefficient: f64,
}

/// The tiles of the padded box that hold a node of the grid. A *packed* array has only these.
pub struct Tiles {
    layout: Padded,
    /// Which tile of the box each is.
    places: Vec<usize>,
    /// Where each node is in a packed array.
    packed: Vec<usize>,
    stencils: Vec<Stencil>,
    /// Packed: 1 at a node of the grid, H's diagonal, and 2βb along each axis unless H is symmetric.
    inside: Aligned,
    diagonal: Aligned,
    velocity: Vec<Aligned>,
}

impl Tiles {
    pub fn new(grid: &Grid, stencils: Vec<Stencil>, diagonal: &[f64], velocity: &[Vec<f64>]) -> Self {
        let layout = Padded::new(&grid.lattice, grid.nodes.iter().copied(), TILE, TILE);
        let (mut places, mut packed) = (Vec::new(), Vec::new());
        for slots in layout.slots.chunk_by(|a, b| a / TILE == b / TILE) {
            packed.extend(slots.iter().map(|slot| places.len() * TILE + slot % TILE));
            places.push(slots[0] / TILE);
        }
        let pack =
            |values: &[f64]| Aligned::new(places.len() * TILE, packed.iter().copied().zip(values.iter().copied()));
        let (inside, diagonal) = (pack(&vec![1.0; grid.size()]), pack(diagonal));
        Self {
            velocity: velocity.iter().map(|along| pack(along)).collect(),
            layout,
            places,
            packed,
            stencils,
            inside,
            diagonal,
        }
    }

    /// The effort of one sweep. On a small grid, the cost of a call counts.
    pub fn work(&self) -> usize {
        self.places.len() * TILE * self.stencils.len() + 100
    }

    pub fn pack(&self, values: &[f64]) -> Aligned {
        Aligned::new(self.places.len() * TILE, self.packed.iter().copied().zip(values.iter().copied()))
    }

    pub fn lay_out(&self, values: impl Iterator<Item = f64>) -> Aligned {
        Aligned::new(self.layout.size, self.layout.slots.iter().copied().zip(values))
    }

    pub fn blank(&self) -> Aligned {
        self.lay_out(std::iter::empty())
    }

    pub fn read(&self, padded: &Aligned) -> Vec<f64> {
        let numbers = padded.tiles().as_flattened();
        self.layout.slots.iter().map(|&slot| numbers[slot]).collect()
    }

    pub fn sweep(&self, input: &mut Aligned, terms: Terms, output: &mut Aligned) {
        self.layout.wrap(input.numbers());
        let (input, mut output) = (input.tiles(), output.numbers().as_chunks_mut().0);
        let run = |part: Part| match (self.stencils.len(), self.velocity.is_empty()) {
            (1, true) => Sweep::<1, false>(part).run(),
            (2, true) => Sweep::<2, false>(part).run(),
            (_, true) => Sweep::<3, false>(part).run(),
            (1, false) => Sweep::<1, true>(part).run(),
            (2, false) => Sweep::<2, true>(part).run(),
            (_, false) => Sweep::<3, true>(part).run(),
        };
        let tasks = (self.places.len() / TILES_PER_TASK).clamp(1, 4 * rayon::current_num_threads());
        let (share, mut parts) = (self.places.len().div_ceil(tasks), Vec::new());
        for (task, places) in self.places.chunks(share).enumerate().rev() {
            let (rest, own) = output.split_at_mut(places[0]);
            let part = Part { tiles: self, terms, input, first: task * share, places, output: own };
            if tasks == 1 {
                return run(part);
            }
            parts.push(part);
            output = rest;
        }
        parts.into_par_iter().for_each(run);
    }
}

/// The tiles from number `first` on. `output` begins at the first of their `places`.
struct Part<'a> {
    tiles: &'a Tiles,
    terms: Terms<'a>,
    input: &'a [Tile],
    first: usize,
    places: &'a [usize],
    output: &'a mut [Tile],
}

struct Sweep<'a, const DIM: usize, const DRIFTS: bool>(Part<'a>);

impl<const DIM: usize, const DRIFTS: bool> Sweep<'_, DIM, DRIFTS> {
    fn run(self) {
        pulp::Arch::new().dispatch(self);
    }
}

impl<'a, const DIM: usize, const DRIFTS: bool> WithSimd for Sweep<'a, DIM, DRIFTS> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Part { tiles, terms, input, first, places, output } = self.0;
        let own = |packed: &'a Aligned| &packed.tiles()[first..][..places.len()];
        let (inside, diagonal, source) = (own(&tiles.inside), own(&tiles.diagonal), own(terms.source));
        let velocity: [&[Tile]; DIM] = from_fn(|axis| tiles.velocity.get(axis).map_or(inside, own));
        let stencils: [Stencil; DIM] = from_fn(|axis| tiles.stencils[axis]);
        let strides: [usize; DIM] = from_fn(|axis| tiles.layout.strides[axis] / TILE);
        let [shift, scale, coefficient] = [terms.shift, terms.scale, terms.coefficient].map(|x| simd.splat_f64s(x));
        for (tile, &place) in places.iter().enumerate() {
            let row = input[place - 1..][..3].as_flattened();
            for (vector, output) in S::as_mut_simd_f64s(&mut output[place - places[0]]).0.iter_mut().enumerate() {
                let load = |tile: &[f64]| S::as_simd_f64s(&tile[..TILE]).0[vector];
                let mut image = simd.mul_f64s(simd.sub_f64s(load(&diagonal[tile]), shift), load(&row[TILE..]));
                for axis in 0..DIM {
                    let [mut curvature, mut slope, mut damping] = [simd.splat_f64s(0.0); 3];
                    let (middle, stride) = (RADIUS * strides[axis], strides[axis]);
                    let column = &input[place - middle..][..2 * middle + 1];
                    for k in (0..RADIUS).rev() {
                        let reach = (k + 1) * stride;
                        let (before, after) = match axis == DIM - 1 {
                            true => (load(&row[TILE - k - 1..]), load(&row[TILE + k + 1..])),
                            false => (load(&column[middle - reach]), load(&column[middle + reach])),
                        };
                        let weight = simd.splat_f64s(stencils[axis].curvature[k]);
                        curvature = simd.mul_add_e_f64s(weight, simd.add_f64s(after, before), curvature);
                        if DRIFTS {
                            let weight = simd.splat_f64s(stencils[axis].slope[k]);
                            slope = simd.mul_add_e_f64s(weight, simd.sub_f64s(after, before), slope);
                            let weight = simd.splat_f64s(stencils[axis].damping[k]);
                            damping = simd.mul_add_e_f64s(weight, simd.add_f64s(after, before), damping);
                        }
                    }
                    if DRIFTS {
                        let velocity = load(&velocity[axis][tile]);
                        curvature = simd.mul_add_e_f64s(velocity, slope, curvature);
                        curvature = simd.mul_add_e_f64s(simd.abs_f64s(velocity), damping, curvature);
                    }
                    image = simd.sub_f64s(image, curvature);
                }
                let rest = simd.sub_f64s(simd.mul_f64s(coefficient, load(&source[tile])), *output);
                *output = simd.mul_f64s(simd.mul_add_e_f64s(scale, image, rest), load(&inside[tile]));
            }
        }
    }
}
