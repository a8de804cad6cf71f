//! A solved control as plain data.
//!
//! Every method writes its value function once, as a small array [`Program`]. Reverse-mode differentiation
//! adds the control, and that one program is what is evaluated, simulated, saved and exported.

mod basis;
mod builder;
mod curve;
mod elementwise;
mod evaluator;
mod formula;
mod gradient;
mod lookup;
mod matrix;
mod packed;
mod program;
mod table;

pub use builder::{Builder, Called};
pub use evaluator::{Evaluation, Gauge, Time};
pub use formula::Formula;
pub use matrix::Matrix;
pub use program::{Arithmetic, Op, Output, Phase, Program, Shape, Value};
pub use table::{Axis, Table};

use crate::diagnostic::Error;
use serde::{Deserialize, Serialize};

/// The value functions of a problem, each with its control.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Policy {
    /// V(x, t). `None` for an endless problem.
    pub finite: Option<Program>,
    /// V₀(x). `None` where there is no ground state.
    pub long_run: Option<Program>,
}

impl Policy {
    /// The finite-horizon program, or for an endless problem the long-run one.
    pub fn optimal(&self) -> Result<&Program, Error> {
        self.finite.as_ref().map_or_else(|| self.stationary(), Ok)
    }

    /// The long-run program, or an error that says why there is none.
    pub fn stationary(&self) -> Result<&Program, Error> {
        self.long_run.as_ref().ok_or_else(|| {
            Error::file("this solution has no long-run control: it was solved on its horizon, with no ground state")
        })
    }

    /// The sum of independent blocks. Each entry is a policy and the coordinates of every copy of it.
    pub fn blocks(dim: usize, blocks: &[(Policy, Vec<Vec<usize>>)]) -> Policy {
        let join = |pick: fn(&Policy) -> Option<&Program>| {
            let mut builder = Builder::new(dim);
            let (mut values, mut outside) = (Vec::new(), Vec::new());
            for (policy, copies) in blocks {
                let program = pick(policy)?;
                let order: Vec<_> = (0..program.dim()).flat_map(|i| copies.iter().map(move |copy| copy[i])).collect();
                let input = builder.gather(builder.state(), &order);
                let called = builder.call(program, input);
                values.push(called.value);
                outside.push(called.outside);
            }
            let (values, outside) = (builder.concat(&values), builder.concat(&outside));
            let total = builder.sum(values);
            Some(builder.finish(total, Some(outside)))
        };
        Policy { finite: join(|policy| policy.finite.as_ref()), long_run: join(|policy| policy.long_run.as_ref()) }
    }

    /// Turns a policy in y = σ⁻¹x into one in x. The control −∇ᵧV is already −σᵀ∇ₓV, so this is the last step.
    pub fn unwhitened(self, inverse_sigma: Matrix) -> Policy {
        let wrap = |program: Program| {
            let mut builder = Builder::new(program.dim());
            let whitened = builder.linear(inverse_sigma.clone(), builder.state());
            builder.delegate(vec![Phase { from: 0.0, program }], whitened)
        };
        Policy { finite: self.finite.map(wrap), long_run: self.long_run.map(wrap) }
    }
}
