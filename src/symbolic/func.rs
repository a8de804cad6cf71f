//! The built-in functions of one number.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Func {
    Exp,
    Log,
    Sin,
    Cos,
    Tan,
    Sinh,
    Cosh,
    Tanh,
    Atan,
    Erf,
    Abs,
    Softplus,
    Sigmoid,
    Floor,
}

impl Func {
    pub const ALL: [Func; 14] = {
        use Func::*;
        [Exp, Log, Sin, Cos, Tan, Sinh, Cosh, Tanh, Atan, Erf, Abs, Softplus, Sigmoid, Floor]
    };

    pub fn name(self) -> &'static str {
        match self {
            Func::Exp => "exp",
            Func::Log => "log",
            Func::Sin => "sin",
            Func::Cos => "cos",
            Func::Tan => "tan",
            Func::Sinh => "sinh",
            Func::Cosh => "cosh",
            Func::Tanh => "tanh",
            Func::Atan => "atan",
            Func::Erf => "erf",
            Func::Abs => "abs",
            Func::Softplus => "softplus",
            Func::Sigmoid => "sigmoid",
            Func::Floor => "floor",
        }
    }

    pub fn apply(self, x: f64) -> f64 {
        match self {
            Func::Exp => x.exp(),
            Func::Log => x.ln(),
            Func::Sin => x.sin(),
            Func::Cos => x.cos(),
            Func::Tan => x.tan(),
            Func::Sinh => x.sinh(),
            Func::Cosh => x.cosh(),
            Func::Tanh => x.tanh(),
            Func::Atan => x.atan(),
            Func::Erf => libm::erf(x),
            Func::Abs => x.abs(),
            Func::Softplus => x.max(0.0) + (-x.abs()).exp().ln_1p(),
            Func::Sigmoid => 1.0 / (1.0 + (-x).exp()),
            Func::Floor => x.floor(),
        }
    }
}
