//! Runs a schedule on one tile of points, a whole row at a time, and hands over to machine code where there is some.

use super::elementary::apply_in_place;
use super::jit::Loops;
use super::schedule::{Schedule, Step};
use super::tape::{Op, Operand};
use crate::numeric::simd::vectorized;

pub const LANES: usize = 64;
/// The width in which the last few points of a batch are taken.
const NARROW: usize = 8;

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

impl Tile<'_> {
    /// How many of the remaining points the next tile takes.
    pub fn count(remaining: usize) -> usize {
        remaining.min(if remaining > 2 * NARROW { LANES } else { NARROW })
    }
}

/// Gives each output to `emit`, with its index and the position of the tile.
pub fn run(
    schedule: &Schedule,
    loops: &Loops,
    tile: &Tile,
    rows: &mut [Row],
    emit: &mut dyn FnMut(usize, usize, &[f64]),
) {
    vectorized(
        #[inline(always)]
        || {
            for (index, stage) in schedule.stages.iter().enumerate() {
                if loops.run(index, rows, tile.count) {
                    continue;
                }
                for step in &schedule.steps[stage.steps.clone()] {
                    if tile.count > NARROW {
                        execute::<LANES>(step, tile, rows, emit);
                    } else {
                        execute::<NARROW>(step, tile, rows, emit);
                    }
                }
            }
        },
    );
}

#[inline(always)]
fn read<const N: usize>(rows: &[Row], operand: Operand) -> [f64; N] {
    let mut lanes = [0.0; N];
    match operand {
        Operand::Value(row) => lanes.copy_from_slice(&rows[row].0[..N]),
        Operand::Const(number) => lanes.fill(number),
    }
    lanes
}

#[inline(always)]
fn combine<const N: usize>(rows: &mut [Row], step: &Step, op: impl Fn(f64, f64, f64) -> f64) {
    let operands = &step.instruction.operands;
    let last = operands.len() - 1;
    let (a, b, c) =
        (read::<N>(rows, operands[0]), read::<N>(rows, operands[last.min(1)]), read::<N>(rows, operands[last]));
    for (lane, result) in rows[step.row].0[..N].iter_mut().enumerate() {
        *result = op(a[lane], b[lane], c[lane]);
    }
}

#[inline(always)]
fn execute<const N: usize>(step: &Step, tile: &Tile, rows: &mut [Row], emit: &mut dyn FnMut(usize, usize, &[f64])) {
    let operands = &step.instruction.operands;
    match &step.instruction.op {
        Op::Input(coordinate) => {
            let (given, row) = (&tile.inputs[coordinate * tile.stride + tile.first..], &mut rows[step.row].0[..N]);
            if tile.count == N {
                row.copy_from_slice(&given[..N]);
            } else {
                // Spare lanes repeat a point: stale numbers there might be slow to compute with.
                row.fill(given[0]);
                row[..tile.count].copy_from_slice(&given[..tile.count]);
            }
        }
        Op::Output(output) => match operands[0] {
            Operand::Value(row) => emit(*output, tile.first, &rows[row].0[..tile.count]),
            Operand::Const(number) => emit(*output, tile.first, &[number; N][..tile.count]),
        },
        Op::Add => combine::<N>(rows, step, |a, b, _| a + b),
        Op::Sub => combine::<N>(rows, step, |a, b, _| a - b),
        Op::Mul => combine::<N>(rows, step, |a, b, _| a * b),
        Op::MulAdd => combine::<N>(rows, step, |a, b, c| a.mul_add(b, c)),
        Op::NegMulAdd => combine::<N>(rows, step, |a, b, c| (-a).mul_add(b, c)),
        Op::Select => combine::<N>(rows, step, |a, b, c| if a > 0.0 { b } else { c }),
        Op::Reciprocal => combine::<N>(rows, step, |a, _, _| 1.0 / a),
        Op::Sqrt => combine::<N>(rows, step, |a, _, _| a.sqrt()),
        Op::Call(func) => {
            combine::<N>(rows, step, |a, _, _| a);
            apply_in_place(*func, &mut rows[step.row].0[..N]);
        }
        Op::Dot(weights) => {
            let mut total = read::<N>(rows, operands[0]);
            for (&weight, operand) in weights.iter().zip(&operands[1..]) {
                if let Operand::Value(row) = *operand {
                    for (total, term) in total.iter_mut().zip(&rows[row].0[..N]) {
                        *total = weight.mul_add(*term, *total);
                    }
                }
            }
            rows[step.row].0[..N].copy_from_slice(&total);
        }
    }
}
