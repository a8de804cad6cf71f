//! The loops of the evaluator. An operand of one row, or of one point, stands for all of them.

use super::program::Arithmetic;
use crate::numeric::simd::{self, vectorized};

/// `width` rows of `len` numbers.
#[derive(Clone, Copy, Default)]
pub(super) struct Operand<'a> {
    pub data: &'a [f64],
    pub width: usize,
    pub len: usize,
}

impl<'a> Operand<'a> {
    #[inline(always)]
    pub fn row(self, row: usize) -> &'a [f64] {
        &self.data[if self.width == 1 { 0 } else { row * self.len }..][..self.len]
    }

    #[inline(always)]
    pub fn at(self, row: usize, point: usize) -> f64 {
        self.data[row * self.len + if self.len == 1 { 0 } else { point }]
    }

    /// Writes `len` points of each row, with rows `stride` apart.
    pub fn copy_to(self, out: &mut [f64], stride: usize, len: usize) {
        if self.len == len && stride == len {
            return out[..self.data.len()].copy_from_slice(self.data);
        }
        for row in 0..self.width {
            match self.row(row) {
                &[shared] => out[row * stride..][..len].fill(shared),
                each => out[row * stride..][..len].copy_from_slice(each),
            }
        }
    }
}

pub(super) fn arithmetic(kind: Arithmetic, a: Operand, b: Operand, out: &mut [f64], len: usize) {
    match kind {
        Arithmetic::Add => zip(a, b, out, len, |a, b| a + b),
        Arithmetic::Sub => zip(a, b, out, len, |a, b| a - b),
        Arithmetic::Mul => zip(a, b, out, len, |a, b| a * b),
        Arithmetic::Div => zip(a, b, out, len, |a, b| a / b),
    }
}

fn zip(a: Operand, b: Operand, out: &mut [f64], len: usize, f: impl Fn(f64, f64) -> f64) {
    vectorized(
        #[inline(always)]
        || {
            if a.data.len() == out.len() && b.data.len() == out.len() {
                return out.iter_mut().zip(a.data).zip(b.data).for_each(|((out, &a), &b)| *out = f(a, b));
            }
            for (row, out) in out.chunks_exact_mut(len).enumerate() {
                match (a.row(row), b.row(row)) {
                    (&[a], b) => out.iter_mut().zip(b).for_each(|(out, &b)| *out = f(a, b)),
                    (a, &[b]) => out.iter_mut().zip(a).for_each(|(out, &a)| *out = f(a, b)),
                    (a, b) => out.iter_mut().zip(a).zip(b).for_each(|((out, &a), &b)| *out = f(a, b)),
                }
            }
        },
    );
}

/// A closure could be compiled apart from its loop, and without the wide vectors.
macro_rules! map {
    ($input:expr, $out:expr, |$x:ident| $result:expr) => {
        vectorized(
            #[inline(always)]
            || {
                for (out, &$x) in $out.iter_mut().zip($input) {
                    *out = $result;
                }
            },
        )
    };
}

pub(super) fn exp(input: &[f64], out: &mut [f64]) {
    map!(input, out, |x| simd::exp(x));
}

pub(super) fn log(input: &[f64], out: &mut [f64]) {
    map!(input, out, |x| simd::ln(x));
}

/// An empty output is not computed.
pub(super) fn softplus(input: &[f64], softplus: &mut [f64], sigmoid: &mut [f64]) {
    match (softplus.is_empty(), sigmoid.is_empty()) {
        (true, _) => map!(input, sigmoid, |x| 1.0 / (1.0 + simd::exp(-x))),
        (_, true) => map!(input, softplus, |x| simd::softplus(x)),
        _ => vectorized(
            #[inline(always)]
            || {
                for ((softplus, sigmoid), &x) in softplus.iter_mut().zip(sigmoid).zip(input) {
                    (*softplus, *sigmoid) = simd::softplus_and_sigmoid(x);
                }
            },
        ),
    }
}

pub(super) fn largest(input: Operand, out: &mut [f64]) {
    out.fill(f64::NEG_INFINITY);
    vectorized(
        #[inline(always)]
        || {
            for row in 0..input.width {
                out.iter_mut().zip(input.row(row)).for_each(|(out, &x)| *out = if x > *out { x } else { *out });
            }
        },
    );
}

/// A product with a matrix that differs from point to point.
pub(super) fn mat_vec(matrix: Operand, vector: Operand, out: &mut [f64], len: usize) {
    out.fill(0.0);
    vectorized(
        #[inline(always)]
        || {
            for (row, out) in out.chunks_exact_mut(len).enumerate() {
                for column in 0..vector.width {
                    let pairs = out.iter_mut().zip(matrix.row(row * vector.width + column));
                    match vector.row(column) {
                        &[x] => pairs.for_each(|(out, weight)| *out = weight.mul_add(x, *out)),
                        x => pairs.zip(x).for_each(|((out, weight), &x)| *out = weight.mul_add(x, *out)),
                    }
                }
            }
        },
    );
}
