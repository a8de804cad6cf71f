//! The array program: a list of operations, each on the results of earlier ones.
//!
//! A value is `width` numbers for each point. In arithmetic, a value of width 1 combines with any width.

use super::{Builder, Formula, Matrix, Table};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Far above any real program, and low enough that sizes cannot overflow.
const MAX_WIDTH: usize = 1 << 26;

/// Result number `part` of operation number `op`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Value {
    pub op: usize,
    pub part: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Arithmetic {
    Add,
    Sub,
    Mul,
    Div,
}

impl Arithmetic {
    pub fn symbol(self) -> char {
        ['+', '-', '*', '/'][self as usize]
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Op {
    State,
    Time,
    Constant(#[serde(with = "super::packed")] Vec<f64>),
    /// `matrix · input + bias`. An empty bias is zero.
    Affine {
        matrix: Arc<Matrix>,
        #[serde(with = "super::packed")]
        bias: Vec<f64>,
        input: Value,
    },
    /// A product with a matrix that is itself computed, row by row.
    MatVec {
        matrix: Value,
        vector: Value,
    },
    Concat(Vec<Value>),
    Arithmetic(Arithmetic, Value, Value),
    Exp(Value),
    Log(Value),
    /// Two results: ln(1 + eˣ), and its slope, the sigmoid.
    Softplus(Value),
    /// The largest entry. Differentiation takes it for a constant.
    Largest(Value),
    /// Input `i` of copy `c` is entry `i * copies + c`, and the outputs lie likewise.
    Formula {
        formula: Arc<Formula>,
        input: Value,
    },
    /// Results: the channels, and then their slopes along each axis.
    Table {
        table: Arc<Table>,
        arguments: Vec<Value>,
    },
    /// Runs the phase that holds at the time, on copies laid out as for a formula. Results: each [`Output`].
    Call {
        phases: Vec<Phase>,
        input: Value,
    },
}

/// A program that holds from a time on. The first phase also holds before its time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Phase {
    pub from: f64,
    pub program: Program,
}

/// What every program gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    Value,
    Control,
    /// Positive outside the region in which the solver worked.
    Outside,
}

impl Output {
    /// As the only one that is wanted.
    pub fn alone(self) -> [bool; 3] {
        std::array::from_fn(|part| part == self as usize)
    }
}

/// The size of a value, and what it depends on.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub width: usize,
    pub on_state: bool,
    pub on_time: bool,
}

impl Op {
    pub fn operands(&self) -> Vec<Value> {
        match self {
            Op::State | Op::Time | Op::Constant(_) => Vec::new(),
            Op::Exp(input) | Op::Log(input) | Op::Softplus(input) | Op::Largest(input) => vec![*input],
            Op::Affine { input, .. } | Op::Formula { input, .. } | Op::Call { input, .. } => vec![*input],
            Op::MatVec { matrix: a, vector: b } | Op::Arithmetic(_, a, b) => vec![*a, *b],
            Op::Concat(values) | Op::Table { arguments: values, .. } => values.clone(),
        }
    }

    /// The shapes of the results, or `None` if the operands do not fit.
    pub(super) fn shapes(&self, dim: usize, earlier: &[Vec<Shape>]) -> Option<Vec<Shape>> {
        let operands = self.operands().into_iter().map(|value| earlier.get(value.op)?.get(value.part));
        let operands: Vec<_> = operands.collect::<Option<_>>()?;
        let width = |operand: usize| operands[operand].width;
        let quotient = |whole: usize, part: usize| (whole.checked_rem(part)? == 0).then(|| whole / part);
        let widths = match self {
            Op::State => vec![dim],
            Op::Time | Op::Largest(_) => vec![1],
            Op::Constant(numbers) => vec![numbers.len()],
            Op::Affine { matrix, bias, .. } => {
                let fits = matrix.is_sound() && matrix.columns() == width(0);
                (fits && [0, matrix.rows()].contains(&bias.len())).then(|| vec![matrix.rows()])?
            }
            Op::MatVec { .. } => vec![quotient(width(0), width(1))?],
            Op::Concat(_) => vec![operands.iter().map(|shape| shape.width).sum()],
            Op::Arithmetic(..) if width(0) == 1 => vec![width(1)],
            Op::Arithmetic(..) => [1, width(0)].contains(&width(1)).then(|| vec![width(0)])?,
            Op::Exp(_) | Op::Log(_) => vec![width(0)],
            Op::Softplus(_) => vec![width(0); 2],
            Op::Formula { formula, .. } => {
                let copies = quotient(width(0), formula.inputs())?;
                formula.is_sound().then(|| vec![copies * formula.outputs().len()])?
            }
            Op::Table { table, arguments } => {
                let fits = arguments.len() == table.axes().len() && operands.iter().all(|shape| shape.width == 1);
                (fits && table.is_sound()).then(|| vec![table.channels(); 1 + arguments.len()])?
            }
            Op::Call { phases, .. } => {
                let inner = phases.first()?.program.dim;
                let copies = quotient(width(0), inner)?;
                phases.iter().all(|phase| phase.program.dim == inner).then(|| vec![copies, width(0), copies])?
            }
        };
        let on_state = matches!(self, Op::State) || operands.iter().any(|shape| shape.on_state);
        let on_time = matches!(self, Op::Time) || operands.iter().any(|shape| shape.on_time);
        let is_call = matches!(self, Op::Call { .. });
        let shape = |width| Shape { width, on_state, on_time: on_time || is_call };
        widths.into_iter().map(|width| (width <= MAX_WIDTH).then(|| shape(width))).collect()
    }
}

/// A value function of the state and the time, with its control.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Listing")]
pub struct Program {
    dim: usize,
    ops: Vec<Op>,
    outputs: [Value; 3],
    #[serde(skip_serializing)]
    shapes: Vec<Vec<Shape>>,
}

/// A program that has not been checked.
#[derive(Deserialize)]
pub(super) struct Listing {
    pub dim: usize,
    pub ops: Vec<Op>,
    pub outputs: [Value; 3],
}

impl TryFrom<Listing> for Program {
    type Error = String;

    fn try_from(Listing { dim, ops, outputs }: Listing) -> Result<Self, String> {
        let mut shapes = Vec::with_capacity(ops.len());
        for (index, op) in ops.iter().enumerate() {
            shapes.push(op.shapes(dim, &shapes).ok_or_else(|| format!("operation {index} does not fit its operands"))?);
        }
        let widths = outputs.map(|value| Some(shapes.get(value.op)?.get(value.part)?.width));
        if dim == 0 || widths != [1, dim, 1].map(Some) {
            return Err("the outputs of a program have the wrong sizes".into());
        }
        Ok(Self { dim, ops, outputs, shapes })
    }
}

impl Program {
    /// Switches between programs, each from its time on. Only the one that holds is run.
    pub fn phases(phases: Vec<(f64, Program)>) -> Program {
        let builder = Builder::new(phases[0].1.dim);
        let state = builder.state();
        builder.delegate(phases.into_iter().map(|(from, program)| Phase { from, program }).collect(), state)
    }

    pub fn dim(&self) -> usize {
        self.dim
    }

    pub fn ops(&self) -> &[Op] {
        &self.ops
    }

    /// The value, the control and the sign of being outside, in the order of [`Output`].
    pub fn outputs(&self) -> [Value; 3] {
        self.outputs
    }

    pub fn shape(&self, value: Value) -> Shape {
        self.shapes[value.op][value.part]
    }

    /// For each operation, which of its results the `wanted` outputs need.
    pub fn needed(&self, wanted: [bool; 3]) -> Vec<Vec<bool>> {
        let mut needed: Vec<_> = self.shapes.iter().map(|parts| vec![false; parts.len()]).collect();
        for (value, _) in self.outputs.iter().zip(wanted).filter(|(_, wanted)| *wanted) {
            needed[value.op][value.part] = true;
        }
        for (index, op) in self.ops.iter().enumerate().rev() {
            if needed[index].contains(&true) {
                op.operands().iter().for_each(|value| needed[value.op][value.part] = true);
            }
        }
        needed
    }
}
