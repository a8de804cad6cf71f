//! The leading term of a formula as the parameter s of a curve grows without bound.

use super::study::Study;
use crate::kernel::Interval;
use crate::symbolic::polynomial::{Monomial, natural};
use crate::symbolic::rational::{self, is_negative, to_f64};
use crate::symbolic::{Expr, Func, Node, Rational};
use rustc_hash::FxHashMap;
use std::cmp::Ordering;

/// The highest power of s in an exponent that is followed.
const HIGHEST: usize = 8;
const NEGLIGIBLE: i64 = -1_000_000;

/// `exp(Σ rate · s^k) · s^power · (ln s)^log`. The rates come highest power first, so the derived order is by growth.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Scale {
    rates: [Rational; HIGHEST],
    power: Rational,
    log: Rational,
}

impl Scale {
    pub fn power(power: impl Into<Rational>) -> Self {
        Self { power: power.into(), ..Self::default() }
    }

    fn zip(&self, other: &Self, join: impl Fn(&Rational, &Rational) -> Rational) -> Self {
        let rates = std::array::from_fn(|k| join(&self.rates[k], &other.rates[k]));
        Self { rates, power: join(&self.power, &other.power), log: join(&self.log, &other.log) }
    }

    /// Where the exponent leads with `rate · s^k`: that rate and k.
    fn leading_rate(&self) -> Option<(&Rational, usize)> {
        self.rates.iter().zip((1..=HIGHEST).rev()).find(|(rate, _)| !rate.is_zero())
    }
}

/// Every limit point of value / scale lies in `size`.
#[derive(Clone, Debug)]
pub struct Tail {
    pub size: Interval,
    pub scale: Scale,
}

impl Tail {
    pub fn constant(size: Interval) -> Self {
        let mut scale = Scale::default();
        if size == Interval::ZERO {
            // Zero must be the lesser term in any sum.
            scale.rates[0] = NEGLIGIBLE.into();
        }
        Self { size, scale }
    }

    fn order(&self) -> Ordering {
        self.scale.cmp(&Scale::default())
    }

    pub fn rises(&self) -> bool {
        self.order().is_gt() && self.size.low > 0.0
    }

    pub fn falls(&self) -> bool {
        self.order().is_gt() && self.size.high < 0.0
    }

    /// A power of s that the scale is at least of.
    pub fn power(&self) -> f64 {
        match self.scale.leading_rate() {
            Some((rate, _)) => to_f64(rate).signum() * 64.0,
            None => to_f64(&self.scale.power) - if is_negative(&self.scale.log) { 0.01 } else { 0.0 },
        }
    }

    pub fn is_bounded_above(&self) -> bool {
        self.order().is_le() || self.falls()
    }

    /// Encloses the limit points of the value itself.
    pub fn limit(&self) -> Interval {
        match self.order() {
            Ordering::Less => Interval::ZERO,
            Ordering::Equal => self.size,
            _ if self.rises() => Interval::new(f64::MAX, f64::INFINITY),
            _ if self.falls() => Interval::new(f64::NEG_INFINITY, f64::MIN),
            _ => Interval::WHOLE,
        }
    }

    pub fn scaled(&self, factor: Interval) -> Self {
        Self { size: self.size * factor, scale: self.scale.clone() }
    }

    pub fn plus(self, other: Self) -> Self {
        match self.scale.cmp(&other.scale) {
            Ordering::Less => other,
            Ordering::Equal => Self { size: self.size + other.size, ..self },
            Ordering::Greater => self,
        }
    }

    pub fn times(&self, other: &Self) -> Self {
        Self { size: self.size * other.size, scale: self.scale.zip(&other.scale, |a, b| a + b) }
    }

    pub fn pow(&self, exponent: &Rational) -> Option<Self> {
        let size = self.size.pow(exponent);
        let is_defined = size.is_bounded() && (exponent.is_int() || self.size.low >= 0.0);
        is_defined.then(|| Self { size, scale: self.scale.zip(&self.scale, |a, _| a * exponent) })
    }

    /// The leading term of the integral up to s.
    pub fn integral(&self) -> Option<Self> {
        let (step, rate) = match self.scale.leading_rate() {
            Some((rate, k)) => (1 - k as i64, rate * Rational::from(k)),
            None => (1, &self.scale.power + Rational::ONE),
        };
        match rate.cmp(&Rational::ZERO) {
            Ordering::Greater => {
                Some(self.times(&Self { size: Interval::of(&rate).recip(), scale: Scale::power(step) }))
            }
            Ordering::Less => Some(Self::constant(Interval::new(f64::MIN, f64::MAX))),
            Ordering::Equal => None,
        }
    }

    fn ln(&self) -> Option<Self> {
        let (size, scale) = match self.scale.leading_rate() {
            _ if self.size.low <= 0.0 => return None,
            Some((rate, k)) => (Interval::of(rate), Scale::power(k)),
            None if self.order().is_eq() => (self.size.apply(Func::Log), Scale::default()),
            None => (Interval::of(&self.scale.power), Scale { log: Rational::ONE, ..Scale::default() }),
        };
        Some(Self { size, scale })
    }
}

type Tails = FxHashMap<Node, Option<Tail>>;

impl Study {
    /// The parameter s of a curve.
    pub fn parameter(&mut self) -> Node {
        let index = self.dim();
        self.graph().var(index)
    }

    /// The leading term of a formula in s and in offsets that stay bounded. `None` if it cannot be told.
    pub fn tail(&mut self, root: Node) -> Option<Tail> {
        let mut tails = Tails::default();
        for node in self.problem.graph.reachable(&[root]) {
            let tail = self.tail_from(node, &tails).filter(|tail| tail.size.is_bounded());
            let range = self.range(node);
            let is_vague = |tail: &Tail| range.is_bounded() && tail.order().is_gt();
            let tail =
                tail.filter(|tail| !is_vague(tail)).or_else(|| range.is_bounded().then(|| Tail::constant(range)));
            tails.insert(node, tail);
        }
        tails.remove(&root)?
    }

    fn tail_from(&mut self, node: Node, tails: &Tails) -> Option<Tail> {
        let of = |child: &Node| tails.get(child)?.as_ref();
        let product = |factors: &Monomial| {
            factors
                .iter()
                .try_fold(Tail::constant(Interval::ONE), |total, (base, by)| Some(total.times(&of(base)?.pow(by)?)))
        };
        match &*self.problem.graph.shared(node) {
            _ if node == self.parameter() => Some(Tail { size: Interval::ONE, scale: Scale::power(1) }),
            _ if self.is_constant(node) => None,
            Expr::Sum { constant, terms } => {
                let first = Tail::constant(Interval::of(constant));
                let sum = terms
                    .iter()
                    .try_fold(first, |sum, (term, by)| Some(sum.plus(of(term)?.scaled(Interval::of(by)))))?;
                if !sum.size.has_zero() || sum.order().is_le() {
                    return Some(sum);
                }
                // The leading terms may cancel, which only exact arithmetic can show.
                let exact = self.expand(node).and_then(|polynomial| {
                    let add = |sum: Tail, (monomial, by)| Some(sum.plus(product(monomial)?.scaled(Interval::of(by))));
                    polynomial.terms().try_fold(Tail::constant(Interval::ZERO), add)
                });
                Some(exact.filter(|exact| exact.scale < sum.scale || !exact.size.has_zero()).unwrap_or(sum))
            }
            Expr::Product(factors) => product(factors),
            Expr::Call(func, argument) => self.tail_of_call(*func, *argument, tails),
            Expr::Select { test, positive, otherwise } => match of(test).map_or(Interval::WHOLE, |test| test.size) {
                sign if sign.low > 0.0 => of(positive).cloned(),
                sign if sign.high < 0.0 => of(otherwise).cloned(),
                _ => {
                    let either = Interval::new(0.0, 1.0);
                    Some(of(positive)?.scaled(either).plus(of(otherwise)?.scaled(either)))
                }
            },
            _ => None,
        }
    }

    fn tail_of_call(&mut self, func: Func, argument: Node, tails: &Tails) -> Option<Tail> {
        let inner = tails[&argument].as_ref()?;
        let half = Interval::point(0.5);
        match func {
            Func::Abs => Some(Tail { size: inner.size.abs(), ..inner.clone() }),
            Func::Log => inner.ln(),
            Func::Sin | Func::Tan | Func::Sinh | Func::Tanh | Func::Atan if inner.order().is_lt() => {
                Some(inner.clone())
            }
            // A limit on a step says nothing of the side from which it is reached.
            Func::Floor => Some(inner.clone().plus(Tail::constant(Interval::new(-1.0, 0.0)))),
            _ if inner.order().is_le() => Some(Tail { size: inner.limit().apply(func), scale: Scale::default() }),
            Func::Softplus if inner.rises() => Some(inner.clone()),
            Func::Softplus | Func::Sigmoid if inner.falls() => self.exponential(argument, false, tails),
            Func::Exp => self.exponential(argument, false, tails),
            Func::Sinh | Func::Cosh => {
                let (up, down) = (self.exponential(argument, false, tails)?, self.exponential(argument, true, tails)?);
                Some(up.scaled(half).plus(down.scaled(if func == Func::Cosh { half } else { -half })))
            }
            _ => Some(Tail { size: inner.limit().apply(func), scale: Scale::default() }),
        }
    }

    /// The tail of exp(argument), or of exp(−argument).
    fn exponential(&mut self, argument: Node, negated: bool, tails: &Tails) -> Option<Tail> {
        let (parameter, sign) = (self.parameter(), if negated { Rational::NEG_ONE } else { Rational::ONE });
        let exact = self.expand(argument).and_then(|polynomial| {
            let (mut scale, mut rest) = (Scale::default(), Interval::ZERO);
            for (monomial, coefficient) in polynomial.terms() {
                match &monomial[..] {
                    [(atom, power)] if *atom == parameter && !is_negative(power) => {
                        *scale.rates.get_mut(HIGHEST.checked_sub(natural(power)? as usize)?)? = coefficient * &sign;
                    }
                    factors => {
                        let first = Tail::constant(Interval::of(&(coefficient * &sign)));
                        let times = |total: Tail, (base, by): &(Node, Rational)| {
                            Some(total.times(&tails.get(base)?.as_ref()?.pow(by)?))
                        };
                        rest = rest + factors.iter().try_fold(first, times)?.limit();
                    }
                }
            }
            rest.is_bounded().then(|| Tail { size: rest.apply(Func::Exp), scale })
        });
        let inner = tails[&argument].as_ref()?.scaled(Interval::of(&sign));
        let dies = inner.falls() && inner.scale >= Scale::power(rational::ratio(1, 100));
        exact.or(dies.then(|| Tail { size: Interval::ZERO, scale: Scale::power(NEGLIGIBLE) }))
    }
}

/// The order of growth in words, as in "like s^3".
impl std::fmt::Display for Tail {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match to_f64(&self.scale.power) {
            _ if self.scale.leading_rate().is_some() => write!(out, "exponentially"),
            0.0 => write!(out, "logarithmically"),
            1.0 => write!(out, "like s"),
            power => write!(out, "like s^{power}"),
        }
    }
}
