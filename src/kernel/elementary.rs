//! The language's functions on a whole slice, without branches, so that they use the widest vectors.

use crate::numeric::simd::{exp, ln, sigmoid, softplus, vectorized};
use crate::symbolic::Func;
use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, FRAC_PI_4, SQRT_2};

/// What π/2 has beyond its nearest `f64`, in two parts.
const FRAC_PI_2_REST: [f64; 2] = [6.123_233_995_736_766e-17, -1.497_384_904_859_169_8e-33];
/// Larger angles need more digits of π than three parts hold.
const LARGEST_ANGLE: f64 = 1e9;

/// Replaces each number by `func` of it, to a few units in the last place.
pub fn apply_in_place(func: Func, numbers: &mut [f64]) {
    #[inline(always)]
    fn each(numbers: &mut [f64], function: impl Fn(f64) -> f64) {
        numbers.iter_mut().for_each(|number| *number = function(*number));
    }
    macro_rules! map {
        (|$x:ident| $value:expr) => {
            each(
                numbers,
                #[inline(always)]
                |$x| $value,
            )
        };
    }
    vectorized(
        #[inline(always)]
        || match func {
            Func::Sin | Func::Cos | Func::Tan
                if numbers.iter().fold(false, |far, x| far | (x.abs() > LARGEST_ANGLE)) =>
            {
                map!(|x| func.apply(x));
            }
            Func::Exp => map!(|x| exp(x)),
            Func::Log => map!(|x| ln(x)),
            Func::Sin => map!(|x| sine(x, 0.0)),
            Func::Cos => map!(|x| sine(x, 1.0)),
            Func::Tan => map!(|x| sine(x, 0.0) / sine(x, 1.0)),
            Func::Sinh => map!(|x| sinh(x)),
            Func::Cosh => map!(|x| cosh(x)),
            Func::Tanh => map!(|x| tanh(x)),
            Func::Atan => map!(|x| atan(x)),
            Func::Softplus => map!(|x| softplus(x)),
            Func::Sigmoid => map!(|x| sigmoid(x)),
            Func::Abs => map!(|x| x.abs()),
            Func::Floor => map!(|x| x.floor()),
            _ => map!(|x| func.apply(x)),
        },
    );
}

/// 1/n! for n below 20.
const INVERSE_FACTORIALS: [f64; 20] = {
    let (mut table, mut n, mut factorial) = ([1.0; 20], 1, 1.0);
    while n < 20 {
        factorial *= n as f64;
        table[n] = 1.0 / factorial;
        n += 1;
    }
    table
};

/// Σ yᵏ/(2k + first)!, which is cosh √y for `first` = 0 and sinh(√y)/√y for 1. Good for |y| ≤ 1.
#[inline(always)]
fn hyperbolic_series(y: f64, first: usize) -> f64 {
    let mut series = INVERSE_FACTORIALS[16 + first];
    for k in (0..8).rev() {
        series = y.mul_add(series, INVERSE_FACTORIALS[2 * k + first]);
    }
    series
}

/// sin(x + shift · π/2).
#[inline(always)]
fn sine(x: f64, shift: f64) -> f64 {
    let turns = (x * FRAC_2_PI).round_ties_even();
    let rest = turns.mul_add(-FRAC_PI_2, x);
    let rest = turns.mul_add(-FRAC_PI_2_REST[1], turns.mul_add(-FRAC_PI_2_REST[0], rest));
    let quadrant = (turns + shift) - 4.0 * (0.25 * (turns + shift)).floor();
    let (sin, cos) = (rest * hyperbolic_series(-rest * rest, 1), hyperbolic_series(-rest * rest, 0));
    let size = if (quadrant - 2.0).abs() == 1.0 { cos } else { sin };
    if quadrant >= 2.0 { -size } else { size }
}

/// e^|x| / 2, which overflows no sooner than it must.
#[inline(always)]
fn half_growth(x: f64) -> f64 {
    let root = exp(0.5 * x.abs());
    0.5 * root * root
}

#[inline(always)]
fn sinh(x: f64) -> f64 {
    let (near, growth) = (x * hyperbolic_series(x * x, 1), half_growth(x));
    if x.abs() < 1.0 { near } else { (growth - 0.25 / growth).copysign(x) }
}

#[inline(always)]
fn cosh(x: f64) -> f64 {
    let growth = half_growth(x);
    growth + 0.25 / growth
}

#[inline(always)]
fn tanh(x: f64) -> f64 {
    let x = x.clamp(-20.0, 20.0);
    let (near, decay) = (x.abs() * hyperbolic_series(x * x, 1), exp(-x.abs()));
    // sinh / (sinh + e^−|x|) has no cancellation near zero.
    let sinh = if x.abs() < 1.0 { near * decay } else { 0.5 - 0.5 * decay * decay };
    (sinh / decay.mul_add(decay, sinh)).copysign(x)
}

#[inline(always)]
fn atan(x: f64) -> f64 {
    let size = x.abs();
    let (above, below, turn) = if size > SQRT_2 + 1.0 {
        (-1.0, size, FRAC_PI_2)
    } else if size > SQRT_2 - 1.0 {
        (size - 1.0, size + 1.0, FRAC_PI_4)
    } else {
        (size, 1.0, 0.0)
    };
    let (slope, mut series) = (above / below, 0.0);
    for k in (0..20).rev() {
        series = (-slope * slope).mul_add(series, 1.0 / f64::from(2 * k + 1));
    }
    slope.mul_add(series, turn).copysign(x)
}
