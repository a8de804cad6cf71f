//! The network as an operation on dfdx's tape, so that a loss is written in tensors and differentiated once.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use dfdx::prelude::{Backward, Cpu, OwnedTape, PutTape, SplitTape, SumTo, Tape, Tensor, Trace as _};
use dfdx::shapes::HasShape;

use super::jet::{Inputs, Jet, Network, Trace};
use super::rows::{LANES, Matrix, Row, ZERO, matrix};

/// Rows of numbers for [`LANES`] points, whose history is on a tape.
pub type Traced = Tensor<(usize, usize), f64, Cpu, OwnedTape<f64, Cpu>>;

pub fn tensor(rows: Vec<Row>) -> Matrix {
    matrix(rows.len(), LANES, rows.into_flattened())
}

fn rows_of(tensor: &Matrix) -> Vec<Row> {
    let mut rows = vec![ZERO; tensor.shape().0];
    tensor.copy_into(rows.as_flattened_mut());
    rows
}

/// Puts `output` on the tape after `input`. `backward` adds to the input's gradient, given the output's.
fn recorded(input: Traced, output: Vec<Row>, backward: impl FnOnce(Vec<Row>, &mut [f64]) + 'static) -> Traced {
    let ((input, mut tape), output) = (input.split_tape(), tensor(output));
    let result = output.clone();
    tape.add_backward_op(move |gradients| {
        let pull = gradients.get_or_alloc_mut(&result)?.as_chunks().0.to_vec();
        backward(pull, gradients.get_or_alloc_mut(&input)?);
        Ok(())
    });
    output.put_tape(tape)
}

/// One operation in place of many elementwise ones, which are slow in dfdx. `function` gives a number for each
/// point from the jet, and the derivatives of that number by the jet.
pub fn fused(jet: Traced, function: impl FnOnce(&Jet) -> (Row, Jet)) -> Traced {
    let (jet, tape) = jet.split_tape();
    let (output, slopes) = function(&Jet(rows_of(&jet)));
    recorded(jet.put_tape(tape), vec![output], move |pull, gradient| {
        for (gradient, slope) in gradient.as_chunks_mut().0.iter_mut().zip(&slopes.0) {
            super::add_product(gradient, 1.0, &pull[0], slope);
        }
    })
}

/// A loss at some points, differentiated.
pub struct Derivatives {
    /// The loss at each point.
    pub values: Vec<Row>,
    /// For each weight, the derivative of each point's loss.
    pub rows: Vec<Row>,
}

impl Network {
    /// `loss` maps the jet to numbers for each point, and must not mix the points. One backward pass from their sum
    /// then gives every point's derivatives, because the network's own backward step keeps them apart.
    pub fn differentiate(&self, inputs: &Arc<Inputs>, loss: impl FnOnce(Traced) -> Traced) -> Derivatives {
        let mut trace = Trace::default();
        let jet = self.forward(inputs, Some(&mut trace));
        let (network, inputs, rows) = (self.clone(), inputs.clone(), Rc::new(RefCell::new(Vec::new())));
        let sink = rows.clone();
        let traced = recorded(self.outer_weights().leaky_trace(), jet.0, move |pull, _| {
            sink.replace(network.backward(&inputs, &trace, &Jet(pull)));
        });
        let (losses, tape) = loss(traced).split_tape();
        let values = rows_of(&losses);
        losses.put_tape(tape).sum().backward();
        Derivatives { values, rows: rows.take() }
    }
}
