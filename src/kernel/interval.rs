//! Interval arithmetic that rounds outward, so that the true value always lies inside.

use crate::symbolic::rational::{self, Rational, to_f64};
use crate::symbolic::{Expr, Func, Graph, Node};
use rustc_hash::FxHashMap;
use std::f64::consts::{FRAC_PI_2, PI};
use std::ops::{Add, Mul, Neg, Sub};

/// The relative error allowed for an elementary function, several times that of any system library.
const SLACK: f64 = 16.0 * f64::EPSILON;

/// The reals from `low` to `high`. An operation that is undefined for some of them encloses the rest.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    pub const ZERO: Self = Self::point(0.0);
    pub const ONE: Self = Self::point(1.0);
    pub const WHOLE: Self = Self::new(f64::NEG_INFINITY, f64::INFINITY);

    pub const fn new(low: f64, high: f64) -> Self {
        Self { low, high }
    }

    pub const fn point(number: f64) -> Self {
        Self::new(number, number)
    }

    pub fn of(number: &Rational) -> Self {
        let near = to_f64(number);
        let is_short = |part: i64| part.unsigned_abs() < 1 << 53;
        let is_dyadic = u32::try_from(number.denominator()).is_ok_and(u32::is_power_of_two);
        Self::rounded(
            near,
            if is_dyadic && i64::try_from(number.numerator()).is_ok_and(is_short) { 0.0 } else { f64::NAN },
        )
    }

    /// Encloses `near + error`, where the error is under one unit in the last place. NaN leaves its sign open.
    fn rounded(near: f64, error: f64) -> Self {
        Self::new(if error >= 0.0 { near } else { near.next_down() }, if error <= 0.0 { near } else { near.next_up() })
    }

    fn sum(a: f64, b: f64) -> Self {
        let (near, (large, small)) = (a + b, if a.abs() >= b.abs() { (a, b) } else { (b, a) });
        Self::rounded(near, if near.is_finite() { small - (near - large) } else { f64::NAN })
    }

    fn product(a: f64, b: f64) -> Self {
        let near = a * b;
        match near.abs() {
            _ if a == 0.0 || b == 0.0 => Self::ZERO,
            // Here the rounding error itself may underflow.
            ..1e-280 => Self::ZERO.hull(Self::point(2e-280_f64.copysign(near))),
            f64::INFINITY => Self::rounded(near, f64::NAN),
            _ => Self::rounded(near, a.mul_add(b, -near)),
        }
    }

    pub fn hull(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// The part within `low..=high`, or the nearer end of that if there is none.
    pub fn clamp(self, low: f64, high: f64) -> Self {
        Self::new(self.low.clamp(low, high), self.high.clamp(low, high))
    }

    pub fn has_zero(self) -> bool {
        self.low <= 0.0 && self.high >= 0.0
    }

    pub fn is_bounded(self) -> bool {
        self.low.is_finite() && self.high.is_finite()
    }

    pub fn middle(self) -> f64 {
        0.5 * self.low + 0.5 * self.high
    }

    pub fn abs(self) -> Self {
        Self::new(self.low.max(-self.high).max(0.0), self.high.max(-self.low))
    }

    pub fn recip(self) -> Self {
        let invert = |x: f64| if x.is_finite() { Self::rounded(1.0 / x, f64::NAN) } else { Self::ZERO };
        match self {
            _ if self.low >= 0.0 => Self::new(invert(self.high.abs()).low, invert(self.low.abs()).high),
            _ if self.high <= 0.0 => -(-self).recip(),
            _ => Self::WHOLE,
        }
    }

    /// The image under an increasing function that is computed to within `slack` and has its values in `low..=high`.
    fn through(self, function: impl Fn(f64) -> f64, slack: f64, low: f64, high: f64) -> Self {
        let near = |x: f64| match function(x) {
            // At these arguments a zero is no underflow.
            0.0 if x == 0.0 || x == 1.0 => Self::ZERO,
            y => {
                let y = y.clamp(f64::MIN, f64::MAX);
                let margin = y.abs() * slack + f64::MIN_POSITIVE;
                Self::new((y - margin).next_down(), (y + margin).next_up())
            }
        };
        Self::new(near(self.low).low, near(self.high).high).clamp(low, high)
    }

    pub fn pow(self, exponent: &Rational) -> Self {
        if exponent.is_one() {
            return self;
        } else if rational::is_negative(exponent) {
            return self.pow(&-exponent).recip();
        }
        let power = to_f64(exponent);
        let odd = |x: f64| x.abs().powf(power).copysign(x);
        // The exponent's own rounding is magnified by the logarithm of the result, which is below 750.
        let slack = if Self::of(exponent) == Self::point(power) { SLACK } else { 50.0 * SLACK };
        let base = match exponent.is_int() {
            true if power % 2.0 == 1.0 => self,
            true => self.abs(),
            false => self.clamp(0.0, f64::INFINITY),
        };
        let sign = base * Self::new(0.0, f64::INFINITY);
        base.through(odd, slack, sign.low, sign.high)
    }

    pub fn apply(self, func: Func) -> Self {
        const INFINITY: f64 = f64::INFINITY;
        let rising = |over: Self, low, high| over.through(|x| func.apply(x), SLACK, low, high);
        match func {
            Func::Exp | Func::Softplus => rising(self, 0.0, INFINITY),
            Func::Log => rising(self.clamp(0.0, INFINITY), -INFINITY, INFINITY),
            Func::Sinh => rising(self, -INFINITY, INFINITY),
            Func::Cosh => rising(self.abs(), 1.0, INFINITY),
            Func::Tanh | Func::Erf => rising(self, -1.0, 1.0),
            Func::Atan => rising(self, -2.0, 2.0),
            Func::Sigmoid => rising(self, 0.0, 1.0),
            Func::Abs => self.abs(),
            Func::Floor => Self::new(self.low.floor(), self.high.floor()),
            Func::Tan if self.may_meet(FRAC_PI_2, PI) => Self::WHOLE,
            Func::Tan => rising(self, -INFINITY, INFINITY),
            Func::Sin | Func::Cos => {
                let crest = if func == Func::Sin { FRAC_PI_2 } else { 0.0 };
                let end = |x| rising(Self::point(x), -1.0, 1.0);
                let ends = if self.is_bounded() { end(self.low).hull(end(self.high)) } else { Self::ZERO };
                let low = if self.may_meet(crest + PI, 2.0 * PI) { -1.0 } else { ends.low };
                Self::new(low, if self.may_meet(crest, 2.0 * PI) { 1.0 } else { ends.high })
            }
        }
    }

    /// False only if no `phase + k * period` lies inside.
    fn may_meet(self, phase: f64, period: f64) -> bool {
        let margin = SLACK * (1.0 + self.abs().high);
        ((self.low - phase) / period - margin).ceil() <= (self.high - phase) / period + margin
    }

    /// The range of one operation, given those of the variables and of its children.
    pub fn of_expr(expr: &Expr, variable: impl Fn(usize) -> Self, of: impl Fn(Node) -> Self) -> Self {
        match expr {
            Expr::Const(number) => Self::of(number),
            Expr::Pi => Self::new(PI, PI.next_up()),
            Expr::Var(index) => variable(*index),
            Expr::Sum { constant, terms } => {
                terms.iter().fold(Self::of(constant), |sum, (term, weight)| sum + Self::of(weight) * of(*term))
            }
            Expr::Product(factors) => {
                factors.iter().fold(Self::ONE, |product, (base, exponent)| product * of(*base).pow(exponent))
            }
            Expr::Call(func, argument) => of(*argument).apply(*func),
            &Expr::Select { test, positive, otherwise } => match of(test) {
                sign if sign.low > 0.0 => of(positive),
                sign if sign.high <= 0.0 => of(otherwise),
                _ if positive == test => of(positive).clamp(0.0, f64::INFINITY).hull(of(otherwise)),
                _ => of(positive).hull(of(otherwise)),
            },
        }
    }

    /// Encloses `root` over a box.
    pub fn of_node(graph: &Graph, root: Node, variable: impl Fn(usize) -> Self) -> Self {
        let mut ranges = FxHashMap::default();
        for node in graph.reachable(&[root]) {
            let range = Self::of_expr(graph.expr(node), &variable, |child| ranges[&child]);
            ranges.insert(node, range);
        }
        ranges[&root]
    }
}

impl Add for Interval {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(Self::sum(self.low, other.low).low, Self::sum(self.high, other.high).high)
    }
}

impl Neg for Interval {
    type Output = Self;

    fn neg(self) -> Self {
        Self::new(-self.high, -self.low)
    }
}

impl Sub for Interval {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Interval {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let by = |a: f64| Self::product(a, other.low).hull(Self::product(a, other.high));
        if self.low == self.high { by(self.low) } else { by(self.low).hull(by(self.high)) }
    }
}
