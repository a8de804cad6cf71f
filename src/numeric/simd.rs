//! Branch-free elementary functions that the compiler can vectorise.
//!
//! Call them in a plain loop inside [`vectorized`], and mark the closure `#[inline(always)]`.

use std::f64::consts::{LOG2_E, SQRT_2};

/// ln 2 in two parts; a whole multiple of the first is exact.
const LN_2_HIGH: f64 = 0.693_147_180_369_123_8;
const LN_2_LOW: f64 = 1.908_214_929_270_587_7e-10;
/// Adding this leaves the nearest whole number in the low bits of the sum.
const ROUNDER: f64 = 6_755_399_441_055_744.0;

/// Runs `work` compiled for the widest vectors that this processor has.
#[inline(always)]
pub fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(work)
}

#[inline(always)]
fn power_of_two(whole: f64) -> f64 {
    f64::from_bits((whole + (ROUNDER + 1023.0)).to_bits() << 52)
}

#[inline(always)]
pub fn exp(x: f64) -> f64 {
    let x = x.clamp(-746.0, 710.0);
    let twos = (x * LOG2_E + ROUNDER) - ROUNDER;
    let rest = twos.mul_add(-LN_2_LOW, twos.mul_add(-LN_2_HIGH, x));
    let mut series = 1.0 / 6_227_020_800.0;
    for factorial in
        [479_001_600.0, 39_916_800.0, 3_628_800.0, 362_880.0, 40_320.0, 5040.0, 720.0, 120.0, 24.0, 6.0, 2.0]
    {
        series = rest.mul_add(series, 1.0 / factorial);
    }
    // Two factors, so that overflow and gradual underflow come out right.
    let half = (0.5 * twos + ROUNDER) - ROUNDER;
    rest.mul_add(rest.mul_add(series, 1.0), 1.0) * power_of_two(half) * power_of_two(twos - half)
}

/// ln((1 + s) / (1 − s)) for |s| ≤ 3 − 2√2.
#[inline(always)]
fn log_ratio(s: f64) -> f64 {
    let square = s * s;
    let mut series = 2.0 / 21.0;
    for odd in [19.0, 17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
        series = square.mul_add(series, 2.0 / odd);
    }
    s * series
}

#[inline(always)]
pub fn ln(x: f64) -> f64 {
    let subnormal = x < f64::MIN_POSITIVE;
    let bits = (if subnormal { x * power_of_two(54.0) } else { x }).to_bits();
    let mantissa = f64::from_bits(bits & ((1 << 52) - 1) | 1.0_f64.to_bits());
    let twos = f64::from_bits(bits >> 52 | ROUNDER.to_bits()) - (ROUNDER + if subnormal { 1077.0 } else { 1023.0 });
    let (mantissa, twos) = if mantissa > SQRT_2 { (0.5 * mantissa, twos + 1.0) } else { (mantissa, twos) };
    let finite = twos.mul_add(LN_2_HIGH, twos.mul_add(LN_2_LOW, log_ratio((mantissa - 1.0) / (mantissa + 1.0))));
    let special = if x == 0.0 {
        f64::NEG_INFINITY
    } else if x > 0.0 {
        x
    } else {
        f64::NAN
    };
    if x > 0.0 && x < f64::INFINITY { finite } else { special }
}

/// ln(1 + eˣ) and its derivative, the sigmoid, from one exponential.
#[inline(always)]
pub fn softplus_and_sigmoid(x: f64) -> (f64, f64) {
    let small = exp(-x.abs());
    let halved = small > SQRT_2 - 1.0;
    let s = (small - if halved { 1.0 } else { 0.0 }) / (small + if halved { 3.0 } else { 2.0 });
    let tail = log_ratio(s) + if halved { std::f64::consts::LN_2 } else { 0.0 };
    (tail + if x > 0.0 { x } else { 0.0 }, (if x > 0.0 { 1.0 } else { small }) / (1.0 + small))
}

#[inline(always)]
pub fn softplus(x: f64) -> f64 {
    softplus_and_sigmoid(x).0
}

#[inline(always)]
pub fn sigmoid(x: f64) -> f64 {
    softplus_and_sigmoid(x).1
}
