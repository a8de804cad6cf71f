//! Exact numbers, and their passage to and from floats and decimal text.

use dashu_base::{BitTest, NthRoot, UnsignedAbs};
use dashu_int::{IBig, UBig};

pub type Rational = dashu_ratio::RBig;

/// Numbers longer than this are rounded to a float, so that no sum or power grows without bound.
const MAX_BITS: usize = 2400;

pub fn ratio(numerator: i64, denominator: u64) -> Rational {
    Rational::from_parts(numerator.into(), denominator.into())
}

/// The nearest float.
pub fn to_f64(number: &Rational) -> f64 {
    match (i32::try_from(number.numerator()), u32::try_from(number.denominator())) {
        (Ok(above), Ok(below)) => f64::from(above) / f64::from(below),
        _ => number.to_f64().value(),
    }
}

/// The shortest decimal that rounds to `value`, so that 0.1 is a tenth. `None` unless `value` is finite.
pub fn from_f64(value: f64) -> Option<Rational> {
    if value.fract() == 0.0 && value.abs() < 1e15 {
        return Some((value as i64).into());
    }
    value.is_finite().then(|| from_decimal(&format!("{value:e}")))?
}

/// Reads `12`, `.5` or `-1e-3` exactly. `None` for other text, and for exponents far outside a float's range.
pub fn from_decimal(text: &str) -> Option<Rational> {
    let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let exponent = i64::from(exponent.parse::<i32>().ok()?) - fraction.len() as i64;
    if exponent.abs() > 700 || digits.len() > 700 {
        return None;
    }
    let mantissa: IBig = format!("{whole}{fraction}").parse().ok()?;
    let scale = UBig::from(10u8).pow(exponent.unsigned_abs() as usize);
    Some(if exponent < 0 { Rational::from_parts(mantissa, scale) } else { Rational::from(mantissa * scale) })
}

pub fn to_integer(number: &Rational) -> Option<i64> {
    number.is_int().then(|| i64::try_from(number.numerator()).ok())?
}

pub fn is_negative(number: &Rational) -> bool {
    *number.numerator() < IBig::ZERO
}

pub fn magnitude(number: &Rational) -> Rational {
    if is_negative(number) { -number } else { number.clone() }
}

pub(super) fn is_even(number: &Rational) -> bool {
    number.is_int() && !number.numerator().bit(0)
}

fn bits(number: &Rational) -> usize {
    number.numerator().bit_len().max(number.denominator().bit_len())
}

/// The number itself, or the nearest float if it has grown too long.
pub fn bounded(number: Rational) -> Rational {
    if bits(&number) <= MAX_BITS { number } else { from_f64(to_f64(&number)).unwrap_or(number) }
}

/// `base ^ exponent` where that is rational and finite.
pub(super) fn power(base: &Rational, exponent: &Rational) -> Option<Rational> {
    if base.is_zero() {
        return (!is_negative(exponent)).then_some(Rational::ZERO);
    }
    if base.is_one() || exponent.is_one() {
        return Some(base.clone());
    }
    let base = if exponent.is_int() { base.clone() } else { root(base, exponent.denominator())? };
    let count = isize::try_from(exponent.numerator()).ok()?;
    if count.unsigned_abs().saturating_mul(bits(&base)) > MAX_BITS {
        return from_f64(to_f64(&base).powf(count as f64));
    }
    Some(base.pow(count))
}

fn root(base: &Rational, degree: &UBig) -> Option<Rational> {
    let degree = usize::try_from(degree).ok().filter(|&degree| degree <= 64 && !is_negative(base))?;
    let whole_root = |number: &UBig| Some(NthRoot::nth_root(number, degree)).filter(|root| root.pow(degree) == *number);
    Some(Rational::from_parts(whole_root(&base.numerator().unsigned_abs())?.into(), whole_root(base.denominator())?))
}
