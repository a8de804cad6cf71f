//! The tape put in running order, cut into stages, with a row of memory for each value.
//!
//! Within a window of the tape, arithmetic is gathered into as few runs as its dependencies allow. Windows are short,
//! so a loop compiles quickly, spills little, and reads rows that are still in the first cache.

use super::tape::{Instruction, Op, Operand};
use std::ops::Range;

const WINDOW: usize = 192;

pub struct Step {
    /// Its operands name rows.
    pub instruction: Instruction,
    pub row: usize,
    /// The last step that reads the result.
    pub last_read: usize,
}

pub struct Stage {
    pub steps: Range<usize>,
    pub arithmetic: bool,
}

pub struct Schedule {
    pub steps: Vec<Step>,
    pub stages: Vec<Stage>,
    pub slots: usize,
}

fn is_arithmetic(op: &Op) -> bool {
    matches!(op, Op::Add | Op::Sub | Op::Mul | Op::MulAdd | Op::NegMulAdd | Op::Reciprocal | Op::Sqrt)
}

/// The instructions that an output depends on.
fn needed(tape: &[Instruction]) -> Vec<usize> {
    let mut needed: Vec<bool> = tape.iter().map(|instruction| matches!(instruction.op, Op::Output(_))).collect();
    for (index, instruction) in tape.iter().enumerate().rev() {
        if needed[index] {
            instruction.values().for_each(|value| needed[value] = true);
        }
    }
    (0..tape.len()).filter(|&index| needed[index]).collect()
}

/// Reorders each window by level, where arithmetic has the odd levels, and returns the runs of one level.
fn gather(tape: &[Instruction], order: &mut [usize]) -> Vec<Stage> {
    let (mut levels, mut stages, mut done) = (vec![0_usize; tape.len()], Vec::new(), 0);
    let window_len = order.len().div_ceil(order.len().div_ceil(WINDOW).max(1)).max(1);
    for window in order.chunks_mut(window_len) {
        for &index in window.iter() {
            let earliest = tape[index].values().map(|value| levels[value]).max().unwrap_or(0);
            levels[index] = earliest + usize::from((earliest % 2 == 1) != is_arithmetic(&tape[index].op));
        }
        window.sort_by_key(|&index| levels[index]);
        for run in window.chunk_by(|&a, &b| levels[a] == levels[b]) {
            stages.push(Stage { steps: done..done + run.len(), arithmetic: levels[run[0]] % 2 == 1 });
            done += run.len();
        }
        window.iter().for_each(|&index| levels[index] = 0);
    }
    stages
}

impl Schedule {
    pub fn new(mut tape: Vec<Instruction>) -> Self {
        let mut order = needed(&tape);
        let stages = gather(&tape, &mut order);
        let mut last_read = vec![0; tape.len()];
        for (position, &index) in order.iter().enumerate() {
            tape[index].values().for_each(|value| last_read[value] = position);
        }
        let (mut rows, mut free, mut slots) = (vec![0; tape.len()], Vec::new(), 0);
        let mut steps = Vec::with_capacity(order.len());
        for (position, &index) in order.iter().enumerate() {
            let mut operands = std::mem::take(&mut tape[index].operands);
            for operand in &mut operands {
                if let Operand::Value(value) = *operand {
                    *operand = Operand::Value(rows[value]);
                    if last_read[value] == position {
                        // An instruction may read a value twice, which must not free its row twice.
                        last_read[value] = usize::MAX;
                        free.push(rows[value]);
                    }
                }
            }
            let op = std::mem::replace(&mut tape[index].op, Op::Add);
            if !matches!(op, Op::Output(_)) {
                rows[index] = free.pop().unwrap_or(slots);
                slots = slots.max(rows[index] + 1);
            }
            steps.push(Step {
                instruction: Instruction { op, operands },
                row: rows[index],
                last_read: last_read[index],
            });
        }
        Self { steps, stages, slots }
    }
}
