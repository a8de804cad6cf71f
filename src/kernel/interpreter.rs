//! Runs a schedule on one tile of points, a whole row at a time, and hands over to machine code where there is some.

use super::elementary::apply_in_place;
use super::jit::{Loops, prefetch};
use super::schedule::{Schedule, Step};
use super::tape::{Op, Operand};
use pulp::{Arch, Simd, WithSimd};

pub const LANES: usize = 64;
/// The width in which the last few points of a batch are taken.
const NARROW: usize = 8;
const BLOCK: usize = 8;

/// One value at every point of a tile.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct Row([f64; LANES]);

impl Row {
    pub const ZERO: Self = Self([0.0; LANES]);
}

/// `count` points from `first` on, in coordinates that lie `stride` apart.
pub struct Tile<'a> {
    pub inputs: &'a [f64],
    pub stride: usize,
    pub first: usize,
    pub count: usize,
}

/// Receives an output's index, the position of a tile, and the values there.
pub type Emit<'a> = &'a mut dyn FnMut(usize, usize, &[f64]);

/// One evaluation at all the points of `tile`, which it cuts to size.
pub struct Run<'a> {
    pub schedule: &'a Schedule,
    pub loops: &'a Loops,
    pub tile: Tile<'a>,
    pub rows: &'a mut [Row],
    pub emit: Emit<'a>,
}

impl WithSimd for Run<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let end = self.tile.first + self.tile.count;
        while let remaining @ 1.. = end - self.tile.first {
            self.tile.count = remaining.min(if remaining > 2 * NARROW { LANES } else { NARROW });
            for (index, stage) in self.schedule.stages.iter().enumerate() {
                if self.loops.run(index, self.rows, self.tile.count) {
                    continue;
                }
                for step in &self.schedule.steps[stage.steps.clone()] {
                    if self.tile.count > NARROW {
                        self.execute::<S, LANES>(simd, step);
                    } else {
                        self.execute::<S, NARROW>(simd, step);
                    }
                }
            }
            self.tile.first += self.tile.count;
        }
    }
}

impl Run<'_> {
    pub fn finish(self) {
        Arch::new().dispatch(self);
    }

    #[inline(always)]
    fn execute<S: Simd, const N: usize>(&mut self, simd: S, step: &Step) {
        let (tile, operands) = (&self.tile, &step.instruction.operands);
        match step.instruction.op {
            Op::Input(coordinate) => {
                let (given, row) =
                    (&tile.inputs[coordinate * tile.stride + tile.first..], &mut self.rows[step.row].0[..N]);
                if tile.count == N {
                    row.copy_from_slice(&given[..N]);
                    prefetch(given.get(N..2 * N).unwrap_or_default());
                } else {
                    // Spare lanes repeat a point: stale numbers there might be slow to compute with.
                    row.fill(given[0]);
                    row[..tile.count].copy_from_slice(&given[..tile.count]);
                }
            }
            Op::Output(output) => match operands[0] {
                Operand::Value(row) => (self.emit)(output, tile.first, &self.rows[row].0[..tile.count]),
                Operand::Const(number) => (self.emit)(output, tile.first, &[number; N][..tile.count]),
            },
            _ => {
                let vectors = N / S::F64_LANES;
                for first in (0..vectors).step_by(BLOCK) {
                    let block = Block { simd, rows: self.rows, first, len: vectors.min(BLOCK) };
                    let (result, len) = (block.compute(&step.instruction.op, operands), block.len);
                    let target = &mut S::as_mut_simd_f64s(&mut self.rows[step.row].0).0[first..][..len];
                    for (target, value) in target.iter_mut().zip(result) {
                        *target = value;
                    }
                }
                if let Op::Call(func) = step.instruction.op {
                    apply_in_place(func, &mut self.rows[step.row].0[..N]);
                }
            }
        }
    }
}

/// The same few vectors of every row: as many as the registers hold.
struct Block<'a, S> {
    simd: S,
    rows: &'a [Row],
    first: usize,
    len: usize,
}

impl<S: Simd> Block<'_, S> {
    #[inline(always)]
    fn read(&self, operand: Operand) -> [S::f64s; BLOCK] {
        match operand {
            Operand::Const(number) => [self.simd.splat_f64s(number); BLOCK],
            Operand::Value(row) => {
                let (source, mut vectors) =
                    (&S::as_simd_f64s(&self.rows[row].0).0[self.first..], [self.simd.splat_f64s(0.0); BLOCK]);
                vectors[..self.len].copy_from_slice(&source[..self.len]);
                vectors
            }
        }
    }

    #[inline(always)]
    fn compute(&self, op: &Op, operands: &[Operand]) -> [S::f64s; BLOCK] {
        let (simd, mut values) = (self.simd, self.read(operands[0]));
        macro_rules! update {
            ($a:ident $(, $name:ident = $operand:expr)* => $value:expr) => {{
                $(let $name = self.read($operand);)*
                for vector in 0..self.len {
                    let ($a, $($name,)*) = (values[vector], $($name[vector],)*);
                    values[vector] = $value;
                }
            }};
        }
        match op {
            Op::Add => update!(a, b = operands[1] => simd.add_f64s(a, b)),
            Op::Sub => update!(a, b = operands[1] => simd.sub_f64s(a, b)),
            Op::Mul => update!(a, b = operands[1] => simd.mul_f64s(a, b)),
            Op::MulAdd => update!(a, b = operands[1], c = operands[2] => simd.mul_add_e_f64s(a, b, c)),
            Op::NegMulAdd => {
                update!(a, b = operands[1], c = operands[2] => simd.mul_add_e_f64s(simd.neg_f64s(a), b, c))
            }
            Op::Select => update!(a, b = operands[1], c = operands[2] => {
                simd.select_f64s(simd.greater_than_f64s(a, simd.splat_f64s(0.0)), b, c)
            }),
            Op::Reciprocal => update!(a => simd.div_f64s(simd.splat_f64s(1.0), a)),
            Op::Sqrt => update!(a => simd.sqrt_f64s(a)),
            Op::Dot(weights) => {
                for (&weight, &operand) in weights.iter().zip(&operands[1..]) {
                    update!(total, term = operand => simd.mul_add_e_f64s(simd.splat_f64s(weight), term, total));
                }
            }
            Op::Call(_) | Op::Input(_) | Op::Output(_) => {}
        }
        values
    }
}
