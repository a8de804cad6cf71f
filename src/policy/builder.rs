//! Writes a value function as a program. Operands that do not fit are a bug in the caller, and panic.

use super::program::{Arithmetic, Listing, Op, Output, Phase, Program, Shape, Value};
use super::{Formula, Matrix, Table};
use crate::symbolic::{Func, Graph, Node};
use std::sync::Arc;

pub struct Builder {
    dim: usize,
    pub(super) ops: Vec<Op>,
    shapes: Vec<Vec<Shape>>,
}

/// The results of a call, with one entry for each copy.
#[derive(Clone, Copy)]
pub struct Called {
    pub value: Value,
    pub outside: Value,
}

impl Builder {
    pub fn new(dim: usize) -> Self {
        let mut builder = Self { dim, ops: Vec::new(), shapes: Vec::new() };
        builder.push(Op::State);
        builder.push(Op::Time);
        builder
    }

    pub(super) fn push(&mut self, op: Op) -> Value {
        self.shapes.push(op.shapes(self.dim, &self.shapes).expect("the operands fit the operation"));
        self.ops.push(op);
        Value { op: self.ops.len() - 1, part: 0 }
    }

    pub(super) fn shape(&self, value: Value) -> Shape {
        self.shapes[value.op][value.part]
    }

    pub fn width(&self, value: Value) -> usize {
        self.shape(value).width
    }

    pub fn state(&self) -> Value {
        Value { op: 0, part: 0 }
    }

    pub fn time(&self) -> Value {
        Value { op: 1, part: 0 }
    }

    pub fn constant(&mut self, numbers: &[f64]) -> Value {
        self.push(Op::Constant(numbers.to_vec()))
    }

    pub fn scalar(&mut self, number: f64) -> Value {
        self.constant(&[number])
    }

    pub fn linear(&mut self, matrix: Matrix, input: Value) -> Value {
        self.affine(matrix, &[], input)
    }

    pub fn affine(&mut self, matrix: Matrix, bias: &[f64], input: Value) -> Value {
        self.push(Op::Affine { matrix: Arc::new(matrix), bias: bias.to_vec(), input })
    }

    /// `matrix` holds its entries row by row, and may depend on the time but not on the state.
    pub fn mat_vec(&mut self, matrix: Value, vector: Value) -> Value {
        assert!(!self.shape(matrix).on_state, "the matrix does not depend on the state");
        self.push(Op::MatVec { matrix, vector })
    }

    pub fn gather(&mut self, input: Value, entries: &[usize]) -> Value {
        if entries.iter().copied().eq(0..self.width(input)) {
            return input;
        }
        let ones = entries.iter().enumerate().map(|(row, &column)| (row, column, 1.0));
        self.linear(Matrix::sparse(entries.len(), self.width(input), ones), input)
    }

    pub fn concat(&mut self, values: &[Value]) -> Value {
        if let [only] = values { *only } else { self.push(Op::Concat(values.to_vec())) }
    }

    pub fn sum(&mut self, input: Value) -> Value {
        match self.width(input) {
            1 => input,
            width => self.linear(Matrix::from_fn(1, width, |_, _| 1.0), input),
        }
    }

    pub fn dot(&mut self, a: Value, b: Value) -> Value {
        let products = self.mul(a, b);
        self.sum(products)
    }

    pub fn logsumexp(&mut self, input: Value) -> Value {
        let largest = self.push(Op::Largest(input));
        let lowered = self.sub(input, largest);
        let terms = self.apply(Func::Exp, lowered);
        let total = self.sum(terms);
        let log = self.apply(Func::Log, total);
        self.add(log, largest)
    }

    pub fn add(&mut self, a: Value, b: Value) -> Value {
        self.push(Op::Arithmetic(Arithmetic::Add, a, b))
    }

    pub fn sub(&mut self, a: Value, b: Value) -> Value {
        self.push(Op::Arithmetic(Arithmetic::Sub, a, b))
    }

    pub fn mul(&mut self, a: Value, b: Value) -> Value {
        self.push(Op::Arithmetic(Arithmetic::Mul, a, b))
    }

    pub fn div(&mut self, a: Value, b: Value) -> Value {
        self.push(Op::Arithmetic(Arithmetic::Div, a, b))
    }

    pub fn scale(&mut self, input: Value, factor: f64) -> Value {
        let factor = self.scalar(factor);
        self.mul(input, factor)
    }

    pub fn shift(&mut self, input: Value, offset: f64) -> Value {
        let offset = self.scalar(offset);
        self.add(input, offset)
    }

    /// Both branches are computed and differentiated, so both must be finite. See also [`Program::phases`].
    pub fn select(&mut self, test: Value, positive: Value, otherwise: Value) -> Value {
        self.elementwise(&[test, positive, otherwise], |graph, x| graph.select(x[0], x[1], x[2]))
    }

    pub fn max(&mut self, a: Value, b: Value) -> Value {
        let lead = self.sub(a, b);
        self.select(lead, a, b)
    }

    pub fn min(&mut self, a: Value, b: Value) -> Value {
        let lead = self.sub(a, b);
        self.select(lead, b, a)
    }

    pub fn apply(&mut self, func: Func, input: Value) -> Value {
        match func {
            Func::Exp => self.push(Op::Exp(input)),
            Func::Log => self.push(Op::Log(input)),
            Func::Softplus => self.push(Op::Softplus(input)),
            Func::Sigmoid => Value { part: 1, ..self.push(Op::Softplus(input)) },
            _ => self.elementwise(&[input], |graph, x| graph.call(func, x[0])),
        }
    }

    /// Any function of one entry from each input. `write` is given a graph and a variable for each input.
    pub fn elementwise(&mut self, inputs: &[Value], write: impl FnOnce(&mut Graph, &[Node]) -> Node) -> Value {
        let width = inputs.iter().map(|&input| self.width(input)).find(|&width| width != 1).unwrap_or(1);
        let spread: Vec<_> = inputs.iter().map(|&input| self.spread(input, width)).collect();
        let input = self.concat(&spread);
        let formula = Formula::new(inputs.len(), |graph, variables| vec![write(graph, variables)]);
        self.push(Op::Formula { formula: Arc::new(formula), input })
    }

    fn spread(&mut self, input: Value, width: usize) -> Value {
        if self.width(input) == width {
            return input;
        }
        assert_eq!(self.width(input), 1, "only a value of width 1 combines with another width");
        self.gather(input, &vec![0; width])
    }

    /// One entry for each of `outputs`, in which variable `i` is entry `i` of `input`.
    pub fn formula(&mut self, graph: &Graph, outputs: &[Node], input: Value) -> Value {
        let formula = Formula::new(self.width(input), |own, variables| own.import(graph, outputs, |i| variables[i]));
        self.push(Op::Formula { formula: Arc::new(formula), input })
    }

    /// The channels of `table`, at one argument of width 1 for each axis.
    pub fn table(&mut self, table: impl Into<Arc<Table>>, arguments: &[Value]) -> Value {
        let table = table.into();
        let mut arguments = arguments.to_vec();
        for (argument, axis) in arguments.iter_mut().zip(table.axes()) {
            let Some(circle) = axis.circle() else { continue };
            *argument = self.elementwise(&[*argument], |graph, x| {
                let (start, period) = (graph.number(circle.start), graph.number(circle.period));
                let along = graph.sub(x[0], start);
                let turns = graph.div(along, period);
                let whole_turns = graph.call(Func::Floor, turns);
                let unwound = graph.mul(whole_turns, period);
                graph.sub(x[0], unwound)
            });
        }
        self.push(Op::Table { table, arguments })
    }

    /// Runs `program` at the same time on one or more copies. Coordinate `i` of copy `c` is entry `i * copies + c`.
    pub fn call(&mut self, program: &Program, input: Value) -> Called {
        let value = self.push(Op::Call { phases: vec![Phase { from: 0.0, program: program.clone() }], input });
        Called { value, outside: Value { part: Output::Outside as usize, ..value } }
    }

    /// Adds the control −∇`value`. A point counts as extrapolated where any entry of `outside` is positive.
    pub fn finish(mut self, value: Value, outside: Option<Value>) -> Program {
        let control = self.descent(value);
        let outside = match outside {
            Some(outside) => self.push(Op::Largest(outside)),
            None => self.scalar(0.0),
        };
        self.with_outputs([value, control, outside])
    }

    /// The program whose outputs are those of `phases` at `input`.
    pub(super) fn delegate(mut self, phases: Vec<Phase>, input: Value) -> Program {
        let op = self.push(Op::Call { phases, input }).op;
        self.with_outputs([0, 1, 2].map(|part| Value { op, part }))
    }

    fn with_outputs(self, outputs: [Value; 3]) -> Program {
        Program::try_from(Listing { dim: self.dim, ops: self.ops, outputs }).expect("the value has width 1")
    }
}
