//! The size of one node in terms of another: what lets x / √(1 + x²) and x exp(−x²) be bounded.

use super::study::Study;
use crate::symbolic::rational::{is_negative, to_f64};
use crate::symbolic::{Expr, Func, Node, Rational};
use rustc_hash::FxHashMap;

const DEEPEST: usize = 12;

/// |node| ≤ C (|base|^near + |base|^far), with 0 ≤ near ≤ far. An infinite `far` says only that the node is bounded
/// wherever the base is.
#[derive(Clone, Copy)]
pub struct Size {
    pub near: f64,
    pub far: f64,
}

impl Size {
    const BOUNDED: Self = Self { near: 0.0, far: 0.0 };

    fn pow(self, exponent: f64) -> Self {
        Self { near: self.near * exponent, far: self.far * exponent }
    }

    fn shifted(self) -> Self {
        Self { near: 0.0, ..self }
    }

    fn hull(self, other: Self) -> Self {
        Self { near: self.near.min(other.near), far: self.far.max(other.far) }
    }
}

/// The sizes of nodes against one base.
#[derive(Default)]
pub struct Gauge {
    sizes: FxHashMap<Node, Option<Size>>,
    /// By core: the ratio of shift to scale at which the size holds near zero too.
    cores: FxHashMap<Node, (Rational, Size)>,
}

impl Gauge {
    pub fn new(study: &mut Study, base: Node) -> Self {
        let mut gauge = Self::default();
        gauge.control(study, base, Size { near: 1.0, far: 1.0 }, DEEPEST);
        gauge
    }

    /// Notes the size of a node, and that of the parts which cannot be large unless it is.
    fn control(&mut self, study: &mut Study, node: Node, size: Size, depth: usize) {
        let (core, scale, shift) = study.core(node);
        if depth == 0 || self.cores.contains_key(&core) {
            return;
        }
        self.cores.insert(core, (shift / scale, size));
        match &*study.problem.graph.shared(node) {
            Expr::Call(Func::Abs, inner) => self.control(study, *inner, size, depth - 1),
            &Expr::Call(Func::Cosh, inner) => {
                let sinh = study.graph().call(Func::Sinh, inner);
                self.control(study, sinh, size, depth - 1);
            }
            Expr::Product(factors) => {
                let varying: Vec<_> = factors.iter().filter(|(base, _)| !study.is_constant(*base)).collect();
                if let [(base, exponent)] = varying[..]
                    && !is_negative(exponent)
                {
                    self.control(study, *base, size.pow(1.0 / to_f64(exponent)), depth - 1);
                }
            }
            Expr::Sum { constant, terms } => {
                let signed = |(term, by): &(Node, Rational)| {
                    if is_negative(by) { -study.range(*term) } else { study.range(*term) }
                };
                let ranges: Vec<_> = terms.iter().map(signed).collect();
                let unbounded = || ranges.iter().filter(|range| !range.is_bounded());
                let is_positive = !is_negative(constant) && ranges.iter().all(|range| range.low >= 0.0);
                let size = if is_positive { size } else { size.shifted() };
                if unbounded().count() == 1
                    || unbounded().all(|it| it.low.is_finite())
                    || unbounded().all(|it| it.high.is_finite())
                {
                    if let [(only, _)] = terms[..] {
                        // The term is the core itself, whose parts are still to be noted.
                        let noted = self.cores.remove(&core);
                        self.control(study, only, size, depth - 1);
                        self.cores.extend(noted.filter(|_| !is_positive).map(|noted| (core, noted)));
                    } else {
                        terms.iter().for_each(|(term, _)| self.control(study, *term, size, depth - 1));
                    }
                    return;
                }
                let opposite = study.graph().neg(node);
                let degrees = study.definite(node).or_else(|| study.definite(opposite));
                for &(variable, degree) in degrees.iter().flat_map(|degrees| degrees.iter()) {
                    let variable = study.graph().var(variable);
                    self.control(study, variable, size.shifted().pow(1.0 / f64::from(degree)), 1);
                }
            }
            _ => {}
        }
    }

    pub fn size(&mut self, study: &mut Study, node: Node) -> Option<Size> {
        self.size_within(study, node, DEEPEST)
    }

    fn size_within(&mut self, study: &mut Study, node: Node, depth: usize) -> Option<Size> {
        if let Some(&known) = self.sizes.get(&node) {
            return known;
        }
        let (core, scale, shift) = study.core(node);
        let size = match self.cores.get(&core) {
            Some((ratio, size)) => Some(if *ratio == shift / scale { *size } else { size.shifted() }),
            None => depth.checked_sub(1).and_then(|depth| self.size_from_parts(study, node, depth)),
        };
        let size = size.filter(|size| size.near > 0.0 || !study.range(node).is_bounded());
        let size = size.or_else(|| study.range(node).is_bounded().then_some(Size::BOUNDED));
        self.sizes.insert(node, size);
        size
    }

    fn size_from_parts(&mut self, study: &mut Study, node: Node, depth: usize) -> Option<Size> {
        match &*study.problem.graph.shared(node) {
            Expr::Sum { constant, terms } => {
                let first =
                    if constant.is_zero() { self.size_within(study, terms[0].0, depth)? } else { Size::BOUNDED };
                terms.iter().try_fold(first, |size, (term, _)| Some(size.hull(self.size_within(study, *term, depth)?)))
            }
            Expr::Product(factors) => factors.iter().try_fold(Size::BOUNDED, |size, (base, exponent)| {
                if is_negative(exponent) {
                    return study.stays_off_zero(*base).then_some(size);
                }
                let factor = self.size_within(study, *base, depth)?.pow(to_f64(exponent));
                Some(Size { near: size.near + factor.near, far: size.far + factor.far })
            }),
            &Expr::Call(func, argument) => {
                let size = self.size_within(study, argument, depth)?;
                match func {
                    Func::Abs => Some(size),
                    Func::Softplus | Func::Floor => Some(size.shifted()),
                    Func::Log => study.stays_off_zero(argument).then(|| size.shifted().pow(0.01)),
                    Func::Exp | Func::Sinh | Func::Cosh => Some(Size { near: 0.0, far: f64::INFINITY }),
                    _ => None,
                }
            }
            &Expr::Select { positive, otherwise, .. } => {
                Some(self.size_within(study, positive, depth)?.hull(self.size_within(study, otherwise, depth)?))
            }
            _ => None,
        }
    }
}

/// One gauge for each base that is asked about.
#[derive(Default)]
pub struct Gauges(FxHashMap<Node, Gauge>);

impl Gauges {
    pub fn size(&mut self, study: &mut Study, node: Node, base: Node) -> Option<Size> {
        self.0.entry(base).or_insert_with(|| Gauge::new(study, base)).size(study, node)
    }

    /// Factors whose product is at least as large as the given one, up to a constant, with what a denominator or a
    /// decaying exponential cancels taken out. A base may come twice, for the two ends of its range.
    pub fn cancel(&mut self, study: &mut Study, factors: &[(Node, Rational)]) -> Vec<(Node, f64)> {
        let mut rest: Vec<(Node, f64)> = factors.iter().map(|(base, exponent)| (*base, to_f64(exponent))).collect();
        let mut kept = Vec::new();
        for (damper, exponent) in rest.clone() {
            let base = match *study.problem.graph.shared(damper) {
                _ if study.is_constant(damper) || !rest.contains(&(damper, exponent)) => continue,
                Expr::Call(Func::Exp, argument) if exponent > 0.0 && study.is_bounded_above(argument) => argument,
                _ if exponent < 0.0 => damper,
                _ => continue,
            };
            let (mut near, mut far) = (exponent, exponent);
            rest.retain(|&(factor, power)| {
                let size = (factor != damper && power > 0.0).then(|| self.size(study, factor, base)).flatten();
                let Some(size) = size.filter(|size| size.far.is_finite()) else { return factor != damper };
                (near, far) = (near + power * size.near, far + power * size.far);
                false
            });
            if base == damper {
                kept.extend(
                    [(base, near.min(0.0)), (base, far.max(0.0))].into_iter().filter(|(_, power)| power.abs() > 1e-12),
                );
            }
        }
        kept.extend(rest);
        kept
    }
}

impl Study {
    pub fn is_bounded_above(&mut self, node: Node) -> bool {
        self.range(node).high.is_finite() || {
            let opposite = self.graph().neg(node);
            self.definite(opposite).is_some()
        }
    }
}
