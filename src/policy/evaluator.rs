//! Runs a program on chunks of points that stay in the cache.
//!
//! Buffers are planned once and reused, so a run allocates nothing after its first chunk. When the points share
//! their time, whatever does not depend on the state is computed for one point, and only when the time changes.

use super::elementwise::{self, Operand};
use super::lookup::{Query, Reader};
use super::matrix::dense_product;
use super::program::{Op, Output, Phase, Program, Value};
use super::table::MAX_AXES;
use crate::diagnostic::Error;
use crate::kernel::Kernel;
use crate::numeric::Batch;
use rayon::prelude::*;
use std::array::from_fn;

/// The points that one task of a parallel evaluation takes.
const TASK: usize = 2048;

#[derive(Clone, Copy)]
pub enum Time<'a> {
    Shared(f64),
    /// One time for each point.
    Each(&'a [f64]),
}

/// A policy at a batch of points.
#[derive(Clone, Debug)]
pub struct Evaluation {
    pub value: Vec<f64>,
    pub control: Batch,
    /// Whether the point lies outside the region in which the solver worked.
    pub extrapolated: Vec<bool>,
}

/// Computes one output alone, on the calling thread. Clone it for each thread.
#[derive(Clone)]
pub struct Gauge<'a>(Evaluator<'a>, Output);

impl Gauge<'_> {
    /// Points and results are laid out by coordinate.
    pub fn read(&mut self, time: f64, points: &[f64], out: &mut [f64]) {
        let (len, mut outputs) = (points.len() / self.0.program.dim(), <[&mut [f64]; 3]>::default());
        outputs[self.1 as usize] = out;
        self.0.run(Time::Shared(time), points, len, len, &mut outputs);
    }
}

impl Program {
    pub fn gauge(&self, output: Output) -> Result<Gauge<'_>, Error> {
        Ok(Gauge(Evaluator::new(self, output.alone(), true)?, output))
    }

    /// Evaluates on all cores.
    pub fn eval(&self, time: Time, points: &Batch) -> Result<Evaluation, Error> {
        assert_eq!(points.width(), self.dim(), "the points have the program's dimension");
        let evaluator = Evaluator::new(self, [true; 3], matches!(time, Time::Shared(_)))?;
        let (dim, len) = (self.dim(), points.len());
        let (mut value, mut outside, mut control) = (vec![0.0; len], vec![0.0; len], Batch::zeros(dim, len));
        let task = len.div_ceil(16).next_multiple_of(32).clamp(32, TASK);
        let tasks = value.par_chunks_mut(task).zip(outside.par_chunks_mut(task)).enumerate();
        let controls = tasks.map_with(evaluator, |evaluator, (index, (value, outside))| {
            let (from, len) = (index * task, value.len());
            let rows: Vec<_> = (0..dim).map(|row| &points.coordinate(row)[from..][..len]).collect();
            let mut control = vec![0.0; dim * len];
            evaluator.run(time.part(from, len), &rows.concat(), len, len, &mut [value, &mut control, outside]);
            control
        });
        for (index, data) in controls.collect::<Vec<_>>().iter().enumerate() {
            let part = Operand { data, width: dim, len: data.len() / dim };
            part.copy_to(&mut control.data_mut()[index * task..], len, part.len);
        }
        let extrapolated = outside.iter().zip(&value).map(|(&out, value)| out > 0.0 || !value.is_finite()).collect();
        Ok(Evaluation { value, control, extrapolated })
    }
}

impl Time<'_> {
    fn part(self, from: usize, len: usize) -> Self {
        match self {
            Time::Shared(_) => self,
            Time::Each(times) => Time::Each(&times[from..][..len]),
        }
    }
}

/// Where a value lives.
#[derive(Clone, Copy)]
struct Place {
    buffer: usize,
    width: usize,
    /// Whether all points share it.
    single: bool,
}

#[derive(Clone)]
struct Step<'a> {
    op: &'a Op,
    operands: Vec<Place>,
    /// `None` for a result that nothing needs.
    results: Vec<Option<Place>>,
    single: bool,
    on_time: bool,
    kernel: Option<&'a Kernel>,
    /// One for each phase of a call.
    callees: Vec<Evaluator<'a>>,
    /// The times of a call's copies.
    times: Vec<f64>,
    reader: Reader,
}

#[derive(Clone)]
struct Evaluator<'a> {
    program: &'a Program,
    steps: Vec<Step<'a>>,
    outputs: [Option<Place>; 3],
    buffers: Vec<Vec<f64>>,
    chunk: usize,
    /// The time for which the single values were computed.
    settled: Option<f64>,
}

/// The points of one chunk, within rows that are `stride` long.
#[derive(Clone, Copy)]
struct Chunk<'a> {
    time: Time<'a>,
    points: &'a [f64],
    stride: usize,
    len: usize,
    /// How many points will be evaluated at this time in all.
    crowd: usize,
}

impl<'a> Evaluator<'a> {
    fn new(program: &'a Program, wanted: [bool; 3], shared_time: bool) -> Result<Self, Error> {
        let needed = program.needed(wanted);
        let live = || program.ops().iter().enumerate().filter(|(index, _)| needed[*index].contains(&true));
        let mut last_use = vec![0; needed.len()];
        live().for_each(|(index, op)| op.operands().iter().for_each(|value| last_use[value.op] = index));
        program.outputs().iter().for_each(|value| last_use[value.op] = usize::MAX);

        let mut places: Vec<Vec<Option<Place>>> = vec![Vec::new(); needed.len()];
        let (mut steps, mut free, mut buffers, mut widest) = (Vec::new(), Vec::<Place>::new(), 0, 1);
        for (index, op) in live() {
            let shape = program.shape(Value { op: index, part: 0 });
            let single = !shape.on_state && (shared_time || !shape.on_time);
            let mut place = |part| {
                let width = program.shape(Value { op: index, part }).width;
                widest = widest.max(if single { 1 } else { width });
                let reusable = free.iter().rposition(|place| !single && place.width == width);
                reusable.map(|at| free.remove(at)).unwrap_or_else(|| {
                    buffers += 1;
                    Place { buffer: buffers - 1, width, single }
                })
            };
            places[index] = needed[index].iter().enumerate().map(|(part, need)| need.then(|| place(part))).collect();
            let callee = |phase: &'a Phase| Self::new(&phase.program, from_fn(|part| needed[index][part]), shared_time);
            steps.push(Step {
                op,
                operands: op.operands().iter().filter_map(|value| places[value.op][value.part]).collect(),
                results: places[index].clone(),
                single,
                on_time: shape.on_time,
                kernel: if let Op::Formula { formula, .. } = op { Some(formula.kernel()?) } else { None },
                callees: match op {
                    Op::Call { phases, .. } => phases.iter().map(callee).collect::<Result<_, _>>()?,
                    _ => Vec::new(),
                },
                times: Vec::new(),
                reader: Reader::default(),
            });
            for spent in op.operands().into_iter().filter(|value| last_use[value.op] == index) {
                free.extend(places[spent.op].drain(..).flatten().filter(|place| !place.single));
            }
        }
        let outputs = program.outputs();
        let outputs = from_fn(|at| wanted[at].then(|| places[outputs[at].op][outputs[at].part]).flatten());
        let chunk = ((1 << 14) / widest.next_power_of_two()).clamp(if widest > 1 << 13 { 8 } else { 32 }, 512);
        Ok(Self { program, steps, outputs, buffers: vec![Vec::new(); buffers], chunk, settled: None })
    }

    fn run(&mut self, time: Time, points: &[f64], len: usize, crowd: usize, outputs: &mut [&mut [f64]]) {
        let now = if let Time::Shared(now) = time { now } else { 0.0 };
        for from in (0..len).step_by(self.chunk) {
            let count = self.chunk.min(len - from);
            let chunk = Chunk { time: time.part(from, count), points: &points[from..], stride: len, len: count, crowd };
            for step in &mut self.steps {
                if !step.single {
                    step.run(&mut self.buffers, chunk);
                } else if self.settled.is_none_or(|then| step.on_time && then != now) {
                    step.run(&mut self.buffers, Chunk { len: 1, crowd: 1, ..chunk });
                }
            }
            self.settled = Some(now);
            for (place, out) in self.outputs.iter().zip(outputs.iter_mut()) {
                if let Some(place) = place {
                    place.read(&self.buffers, count).copy_to(&mut out[from..], len, count);
                }
            }
        }
    }
}

impl Place {
    fn read(self, buffers: &[Vec<f64>], len: usize) -> Operand<'_> {
        let len = if self.single { 1 } else { len };
        Operand { data: &buffers[self.buffer][..self.width * len], width: self.width, len }
    }
}

impl Step<'_> {
    fn run(&mut self, buffers: &mut [Vec<f64>], chunk: Chunk) {
        let mut results: [Vec<f64>; MAX_AXES + 1] = Default::default();
        for (result, place) in results.iter_mut().zip(&self.results) {
            if let Some(place) = place {
                std::mem::swap(result, &mut buffers[place.buffer]);
                result.resize(place.width * chunk.len, 0.0);
            }
        }
        self.compute(buffers, chunk, results.each_mut().map(Vec::as_mut_slice));
        for (result, place) in results.iter_mut().zip(&self.results) {
            if let Some(place) = place {
                std::mem::swap(result, &mut buffers[place.buffer]);
            }
        }
    }

    fn compute(&mut self, buffers: &[Vec<f64>], chunk: Chunk, mut results: [&mut [f64]; MAX_AXES + 1]) {
        let len = chunk.len;
        let operand = |index: usize| self.operands[index].read(buffers, len);
        let [out, rest @ ..] = &mut results;
        match self.op {
            Op::State => {
                for (row, out) in out.chunks_exact_mut(len).enumerate() {
                    out.copy_from_slice(&chunk.points[row * chunk.stride..][..len]);
                }
            }
            Op::Time => match chunk.time {
                Time::Shared(now) => out.fill(now),
                Time::Each(times) => out.copy_from_slice(times),
            },
            Op::Constant(numbers) => out.copy_from_slice(numbers),
            Op::Affine { matrix, bias, .. } => matrix.apply(bias, operand(0).data, out, len),
            Op::MatVec { .. } if self.operands[0].single => {
                dense_product(operand(0).data, operand(1).data, out, len, faer::Accum::Replace);
            }
            Op::MatVec { .. } => elementwise::mat_vec(operand(0), operand(1), out, len),
            Op::Concat(pieces) => {
                let mut from = 0;
                for piece in (0..pieces.len()).map(operand) {
                    piece.copy_to(&mut out[from..], len, len);
                    from += piece.width * len;
                }
            }
            Op::Arithmetic(kind, ..) => elementwise::arithmetic(*kind, operand(0), operand(1), out, len),
            Op::Exp(_) => elementwise::exp(operand(0).data, out),
            Op::Log(_) => elementwise::log(operand(0).data, out),
            Op::Softplus(_) => elementwise::softplus(operand(0).data, out, rest[0]),
            Op::Largest(_) => elementwise::largest(operand(0), out),
            Op::Formula { formula, .. } => {
                let (kernel, input) = (self.kernel.expect("a formula's step has its kernel"), operand(0).data);
                kernel.eval_into(input, out, input.len() / formula.inputs());
            }
            Op::Table { table, arguments } => {
                let at: [_; MAX_AXES] = from_fn(|axis| operand(axis.min(arguments.len() - 1)));
                let query = Query { arguments: &at, value: out, slopes: rest, len };
                self.reader.read(table, query, self.operands[0].single && !self.single, chunk.crowd);
            }
            Op::Call { phases, .. } => self.call(phases, operand(0).data, chunk, &mut results[..3]),
        }
    }

    fn call(&mut self, phases: &[Phase], input: &[f64], chunk: Chunk, results: &mut [&mut [f64]]) {
        let len = input.len() / phases[0].program.dim();
        let crowd = chunk.crowd * (len / chunk.len);
        let phase_at = |time: f64| phases[1..].iter().take_while(|phase| phase.from <= time).count();
        let times = match chunk.time {
            Time::Shared(now) => return self.callees[phase_at(now)].run(chunk.time, input, len, crowd, results),
            Time::Each(times) => times,
        };
        self.times.clear();
        self.times.extend(times.iter().cycle().take(len));
        let first = phase_at(times[0]);
        if times.iter().all(|&time| phase_at(time) == first) {
            return self.callees[first].run(Time::Each(&self.times), input, len, crowd, results);
        }
        // Mixed times arise only when a table of points is evaluated, where a few allocations do no harm.
        for (phase, callee) in self.callees.iter_mut().enumerate() {
            let members: Vec<_> = (0..len).filter(|&point| phase_at(self.times[point]) == phase).collect();
            let pick = |rows: &[f64]| -> Vec<f64> {
                rows.chunks(len).flat_map(|row| members.iter().map(|&point| row[point])).collect()
            };
            let mut found: [_; 3] = from_fn(|part| pick(results[part]));
            let mut outputs = found.each_mut().map(Vec::as_mut_slice);
            callee.run(Time::Each(&pick(&self.times)), &pick(input), members.len(), crowd, &mut outputs);
            for (result, found) in results.iter_mut().zip(&found).filter(|_| !members.is_empty()) {
                for (row, found) in result.chunks_mut(len).zip(found.chunks(members.len())) {
                    members.iter().zip(found).for_each(|(&point, &number)| row[point] = number);
                }
            }
        }
    }
}
