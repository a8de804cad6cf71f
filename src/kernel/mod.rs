//! Formulas compiled to run on batches of points.
//!
//! A graph is lowered to a tape of instructions on rows of 64 points. Each run of plain arithmetic becomes one
//! Cranelift loop that keeps its values in registers, widened to the processor's vectors where that can be done.
//! Elementary functions, branches and long dot products stay with the interpreter, whose loops are as wide.

mod elementary;
mod interpreter;
mod interval;
mod jit;
mod schedule;
mod tape;
mod widen;

pub use elementary::apply_in_place;
pub use interval::Interval;

use crate::diagnostic::Error;
use crate::numeric::Batch;
use crate::symbolic::{Graph, Node};
use interpreter::{Emit, LANES, Row, Run, Tile};
use jit::Loops;
use rayon::prelude::*;
use schedule::Schedule;
use std::cell::RefCell;

/// Instructions times points that make it worth waking another thread.
const WORK_PER_TASK: usize = 1 << 19;

thread_local! {
    static ROWS: RefCell<Vec<Row>> = const { RefCell::new(Vec::new()) };
}

/// A function from `inputs` coordinates to `outputs` numbers.
pub struct Kernel {
    schedule: Schedule,
    loops: Loops,
    inputs: usize,
    outputs: usize,
}

impl Kernel {
    /// Compiles `outputs`, which may use the variables below `inputs`.
    pub fn compile(graph: &Graph, outputs: &[Node], inputs: usize) -> Result<Self, Error> {
        Self::compile_within(graph, outputs, inputs, usize::MAX)
    }

    /// As [`Kernel::compile`], for vectors of at most `bytes` bytes, as on a processor that has no wider ones.
    pub fn compile_within(graph: &Graph, outputs: &[Node], inputs: usize, bytes: usize) -> Result<Self, Error> {
        let mut kernel = Self::interpreted(graph, outputs, inputs);
        kernel.loops = Loops::compile(&kernel.schedule, bytes).map_err(|cause| {
            Error::unsolvable(format!("the formulas cannot be compiled for this processor: {cause}"))
        })?;
        Ok(kernel)
    }

    /// The same function with no machine code: ready sooner, and so the better choice for a few points.
    pub fn interpreted(graph: &Graph, outputs: &[Node], inputs: usize) -> Self {
        let schedule = Schedule::new(tape::lower(graph, outputs));
        Self { schedule, loops: Loops::default(), inputs, outputs: outputs.len() }
    }

    /// The bytes in a vector of the narrowest loop of machine code, if there is one.
    pub fn vector_bytes(&self) -> Option<usize> {
        self.loops.narrowest
    }

    pub fn inputs(&self) -> usize {
        self.inputs
    }

    pub fn outputs(&self) -> usize {
        self.outputs
    }

    /// Evaluates on all cores.
    pub fn eval(&self, points: &Batch) -> Batch {
        let mut values = Batch::zeros(self.outputs, points.len());
        self.eval_over(points, &mut values);
        values
    }

    /// Evaluates on all cores, into a batch of the right shape.
    pub fn eval_over(&self, points: &Batch, values: &mut Batch) {
        let len = points.len();
        assert!(points.width() >= self.inputs && (values.width(), values.len()) == (self.outputs, len));
        let share = (WORK_PER_TASK / self.schedule.steps.len().max(1) + 1).next_multiple_of(LANES);
        if len <= share {
            return self.eval_into(points.data(), values.data_mut(), len);
        }
        let mut tasks: Vec<Vec<&mut [f64]>> = (0..len.div_ceil(share)).map(|_| Vec::new()).collect();
        for output in values.data_mut().chunks_mut(len) {
            tasks.iter_mut().zip(output.chunks_mut(share)).for_each(|(task, piece)| task.push(piece));
        }
        tasks.into_par_iter().enumerate().for_each(|(task, mut pieces)| {
            let first = task * share;
            self.run(&points.data()[first..], len, share.min(len - first), &mut |output, at, row| {
                pieces[output][at..][..row.len()].copy_from_slice(row);
            });
        });
    }

    /// Evaluates on this thread. Coordinate `i` of point `p` is `inputs[i * len + p]`, and likewise for `outputs`.
    pub fn eval_into(&self, inputs: &[f64], outputs: &mut [f64], len: usize) {
        assert!(inputs.len() >= self.inputs * len && outputs.len() >= self.outputs * len);
        self.run(inputs, len, len, &mut |output, at, row| {
            outputs[output * len + at..][..row.len()].copy_from_slice(row);
        });
    }

    fn run(&self, inputs: &[f64], stride: usize, len: usize, emit: Emit) {
        ROWS.with_borrow_mut(|rows| {
            let needed = self.schedule.slots.max(self.loops.slots);
            if rows.len() < needed {
                rows.resize(needed, Row::ZERO);
            }
            let tile = Tile { inputs, stride, first: 0, count: len };
            Run { schedule: &self.schedule, loops: &self.loops, tile, rows, emit }.finish();
        });
    }
}
