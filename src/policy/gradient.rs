//! Reverse-mode differentiation with respect to the state. The gradient is more operations of the same program.

use super::program::{Arithmetic, Op, Output, Value};
use super::{Builder, Matrix};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// What the uses of a value have sent back to it.
#[derive(Default)]
struct Shares {
    whole: Vec<Value>,
    /// To be multiplied by a sparse matrix. Many gathers from one wide value then cost a single pass over it.
    scattered: Vec<(Matrix, Value)>,
}

struct Sweep<'a> {
    builder: &'a mut Builder,
    shares: FxHashMap<Value, Shares>,
}

impl Builder {
    /// Minus the gradient of `value`.
    pub(super) fn descent(&mut self, value: Value) -> Value {
        let (state, seed) = (self.state(), self.scalar(-1.0));
        let mut sweep = Sweep { builder: self, shares: FxHashMap::default() };
        sweep.send(value, |_| seed);
        for op in (state.op + 1..=value.op).rev() {
            for part in 0..=super::table::MAX_AXES {
                if let Some(adjoint) = sweep.collect(Value { op, part }) {
                    sweep.pull_back(Value { op, part }, adjoint);
                }
            }
        }
        sweep.collect(state).unwrap_or_else(|| self.constant(&vec![0.0; self.width(state)]))
    }
}

impl Sweep<'_> {
    /// Adds to the adjoint of `target`, summed if `target` was broadcast.
    fn send(&mut self, target: Value, share: impl FnOnce(&mut Builder) -> Value) {
        if self.builder.shape(target).on_state {
            let share = share(self.builder);
            let share = if self.builder.width(target) == 1 { self.builder.sum(share) } else { share };
            self.shares.entry(target).or_default().whole.push(share);
        }
    }

    fn collect(&mut self, value: Value) -> Option<Value> {
        let Shares { mut whole, scattered } = self.shares.remove(&value)?;
        if !scattered.is_empty() {
            let (mut entries, mut columns) = (Vec::new(), 0);
            for (matrix, _) in &scattered {
                entries.extend(matrix.entries().map(|(row, column, weight)| (row, columns + column, weight)));
                columns += matrix.columns();
            }
            let joined = self.builder.concat(&scattered.iter().map(|share| share.1).collect::<Vec<_>>());
            whole.push(self.builder.linear(Matrix::sparse(self.builder.width(value), columns, entries), joined));
        }
        whole.into_iter().reduce(|a, b| self.builder.add(a, b))
    }

    fn pull_back(&mut self, result: Value, adjoint: Value) {
        let part = |part| Value { part, ..result };
        match self.builder.ops[result.op].clone() {
            Op::State | Op::Time | Op::Constant(_) | Op::Largest(_) => {}
            Op::Affine { matrix, input, .. } if matrix.is_dense() => {
                self.send(input, |b| b.linear(matrix.transposed(), adjoint));
            }
            Op::Affine { matrix, input, .. } => {
                self.shares.entry(input).or_default().scattered.push((matrix.transposed(), adjoint));
            }
            Op::MatVec { matrix, vector } => self.send(vector, |b| {
                let (rows, columns) = (b.width(result), b.width(vector));
                let order: Vec<_> = (0..rows * columns).map(|at| at % rows * columns + at / rows).collect();
                let transposed = b.gather(matrix, &order);
                b.mat_vec(transposed, adjoint)
            }),
            Op::Concat(pieces) => {
                let mut from = 0;
                for piece in pieces {
                    let to = from + self.builder.width(piece);
                    self.send(piece, |b| b.gather(adjoint, &(from..to).collect::<Vec<_>>()));
                    from = to;
                }
            }
            Op::Arithmetic(kind, left, right) => {
                let through = match kind {
                    Arithmetic::Add | Arithmetic::Sub => adjoint,
                    Arithmetic::Mul => self.builder.mul(adjoint, right),
                    Arithmetic::Div => self.builder.div(adjoint, right),
                };
                self.send(left, |_| through);
                self.send(right, |b| match kind {
                    Arithmetic::Add => adjoint,
                    Arithmetic::Sub => b.scale(adjoint, -1.0),
                    Arithmetic::Mul if left == right => through,
                    Arithmetic::Mul => b.mul(adjoint, left),
                    Arithmetic::Div => {
                        let share = b.mul(through, result);
                        b.scale(share, -1.0)
                    }
                });
            }
            Op::Exp(input) => self.send(input, |b| b.mul(adjoint, result)),
            Op::Log(input) => self.send(input, |b| b.div(adjoint, input)),
            Op::Softplus(input) if result.part == 0 => self.send(input, |b| b.mul(adjoint, part(1))),
            Op::Softplus(input) => self.send(input, |b| {
                let square = b.mul(result, result);
                let slope = b.sub(result, square);
                b.mul(adjoint, slope)
            }),
            Op::Formula { formula, input } => self.send(input, |b| {
                let input = b.concat(&[input, adjoint]);
                b.push(Op::Formula { formula: Arc::new(formula.pullback()), input })
            }),
            Op::Table { arguments, .. } => {
                for (axis, argument) in arguments.into_iter().enumerate() {
                    self.send(argument, |b| b.mul(adjoint, part(1 + axis)));
                }
            }
            Op::Call { input, .. } if result.part == Output::Value as usize => self.send(input, |b| {
                let copies = b.width(result);
                let negated = b.scale(adjoint, -1.0);
                let entries = if copies == 1 { 1 } else { b.width(input) };
                let spread = b.gather(negated, &(0..entries).map(|entry| entry % copies).collect::<Vec<_>>());
                b.mul(spread, part(Output::Control as usize))
            }),
            Op::Call { .. } => {}
        }
    }
}
