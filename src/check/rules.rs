//! Each node of a formula as a rule that ties its levels of growth to those of its operands.

use super::level::{ABOVE, BELOW, Bounds, Level};
use super::relative::Gauges;
use super::study::Study;
use crate::kernel::Interval;
use crate::symbolic::rational::{is_negative, to_f64};
use crate::symbolic::{Expr, Func, Node, Rational};
use rustc_hash::FxHashMap;

/// Longer products are bounded by their factors only, and bound none of them.
pub const LONGEST_PRODUCT: usize = 12;

/// Operands are places in the list of rules.
pub enum Rule {
    Leaf,
    /// A constant plus these terms.
    Linear(Vec<(usize, Interval)>),
    Product {
        negated: bool,
        factors: Vec<Factor>,
        /// A product that is at least as large, with cancellation taken out.
        cancelled: Vec<(usize, f64)>,
    },
    Call(Func, usize),
    /// Two branches, and the side from which the choice bounds both, if it is their maximum or minimum.
    Select([usize; 2], Option<usize>),
}

pub struct Factor {
    pub base: usize,
    pub exponent: f64,
    pub odd: bool,
    /// Where this factor is small the others are bounded, so it may be taken to stay off zero.
    pub large: bool,
    /// Where this factor is not on this side of zero the product is bounded, so it may be taken to be.
    pub side: Option<usize>,
}

/// What a definite polynomial says of its variables.
pub struct Definite {
    pub place: usize,
    pub side: usize,
    pub degrees: Vec<(usize, f64)>,
}

pub struct Rules {
    pub places: FxHashMap<Node, usize>,
    pub rules: Vec<Rule>,
    /// What holds of each node with no assumption.
    pub start: Vec<Bounds>,
    pub definite: Vec<Definite>,
    /// Nodes that are a multiple of an earlier one plus a constant, each with that one and the factor.
    pub twins: Vec<(usize, (usize, Interval))>,
    /// The places of the coordinates that are no angles.
    pub variables: Vec<usize>,
    /// The terms of each affine node, by the places of the variables.
    pub forms: Vec<Option<Vec<(usize, Interval)>>>,
}

impl Rules {
    /// `whole` are the nodes to test for definiteness, besides the polynomial operands of other functions.
    pub fn new(study: &mut Study, gauges: &mut Gauges, roots: &[Node], whole: &[Node]) -> Self {
        let nodes = study.problem.graph.reachable(roots);
        let places = nodes.iter().enumerate().map(|(place, &node)| (node, place)).collect();
        let (rules, start, definite, twins, variables, forms) = Default::default();
        let mut this = Self { places, rules, start, definite, twins, variables, forms };
        let (mut candidates, mut firsts) = (whole.to_vec(), FxHashMap::default());
        for &node in &nodes {
            let (range, rule) = (study.range(node), this.rule(study, gauges, node));
            let side = |end: f64| {
                if end <= 0.0 {
                    Level::NONE
                } else if end.is_finite() {
                    Level::BOUNDED
                } else {
                    Level::UNKNOWN
                }
            };
            let inverse = if range.has_zero() { Level::UNKNOWN } else { Level::BOUNDED };
            this.start.push(Bounds { sides: [side(range.high), side(-range.low)], inverse });
            if matches!(study.expr(node), Expr::Var(_)) && !range.is_bounded() {
                this.variables.push(this.rules.len());
            }
            if study.degree(node).is_none() && !matches!(rule, Rule::Linear(_)) {
                candidates.extend(study.expr(node).children());
            }
            if study.problem.graph.term_count(node) > 1 && study.degree(node).is_some() {
                let (core, scale, _) = study.core(node);
                let (first, unit) = firsts.entry(core).or_insert((this.rules.len(), scale.clone()));
                this.twins.extend(
                    (*first < this.rules.len()).then(|| (this.rules.len(), (*first, Interval::of(&(scale / &*unit))))),
                );
            }
            let form = match &rule {
                _ if matches!(study.expr(node), Expr::Var(_)) => Some(vec![(this.rules.len(), Interval::ONE)]),
                Rule::Linear(terms) if terms.iter().all(|(term, _)| this.forms[*term].is_some()) => this.form(terms),
                _ => None,
            };
            this.forms.push(form);
            this.rules.push(rule);
        }
        candidates.sort_unstable();
        candidates.dedup();
        candidates.into_iter().for_each(|node| this.note_definite(study, node));
        this
    }

    fn note_definite(&mut self, study: &mut Study, node: Node) {
        if study.degree(node).is_none_or(|degree| degree < 2) || study.range(node).low > 0.0 {
            return;
        }
        let (place, range) = (self.places[&node], study.range(node));
        if study.stays_off_zero(node) {
            self.start[place].inverse = Level::BOUNDED;
        }
        let opposite = study.graph().neg(node);
        // A polynomial whose terms have one sign is understood from them.
        for (side, signed) in [(ABOVE, node), (BELOW, opposite)].into_iter().filter(|_| range == Interval::WHOLE) {
            if let Some(degrees) = study.definite(signed) {
                let placed =
                    |&(variable, degree): &(usize, u32)| (self.places[&study.graph().var(variable)], degree.into());
                self.definite.push(Definite { place, side, degrees: degrees.iter().map(placed).collect() });
                self.start[place].sides[1 - side] = Level::BOUNDED;
                return;
            }
        }
    }

    /// The affine ones among `terms` as one form in the variables. `None` if copying them in would take long.
    pub fn form(&self, terms: &[(usize, Interval)]) -> Option<Vec<(usize, Interval)>> {
        let parts = || terms.iter().filter_map(|(term, weight)| Some((self.forms[*term].as_ref()?, *weight)));
        if parts().map(|(form, _)| form.len()).sum::<usize>() > 200 + terms.len() {
            return None;
        }
        let mut form: Vec<_> =
            parts().flat_map(|(form, weight)| form.iter().map(move |&(i, by)| (i, by * weight))).collect();
        form.sort_by_key(|(variable, _)| *variable);
        form.dedup_by(|next, kept| {
            next.0 == kept.0 && {
                kept.1 = kept.1 + next.1;
                true
            }
        });
        Some(form)
    }

    fn rule(&self, study: &mut Study, gauges: &mut Gauges, node: Node) -> Rule {
        match &*study.problem.graph.shared(node) {
            _ if study.is_constant(node) => Rule::Leaf,
            Expr::Sum { terms, .. } => {
                let varying = terms.iter().filter(|(term, _)| !study.is_constant(*term));
                Rule::Linear(varying.map(|(term, weight)| (self.places[term], Interval::of(weight))).collect())
            }
            Expr::Product(factors) => self.product(study, gauges, factors),
            &Expr::Call(func, argument) => Rule::Call(func, self.places[&argument]),
            &Expr::Select { test, positive, otherwise } => {
                let excess = study.graph().sub(positive, otherwise);
                let side = [excess, study.graph().neg(excess)].iter().position(|&difference| difference == test);
                Rule::Select([positive, otherwise].map(|branch| self.places[&branch]), side)
            }
            _ => Rule::Leaf,
        }
    }

    fn product(&self, study: &mut Study, gauges: &mut Gauges, factors: &[(Node, Rational)]) -> Rule {
        let (fixed, varying): (Vec<_>, Vec<_>) =
            factors.iter().cloned().partition(|(base, _)| study.is_constant(*base));
        let weight =
            fixed.iter().fold(Interval::ONE, |weight, (base, exponent)| weight * study.range(*base).pow(exponent));
        match &varying[..] {
            [(base, exponent)] if exponent.is_one() => return Rule::Linear(vec![(self.places[base], weight)]),
            _ if weight.has_zero() => return Rule::Leaf,
            _ => {}
        }
        let is_short = (2..=LONGEST_PRODUCT).contains(&varying.len());
        let mut factor = |(base, exponent): &(Node, Rational)| {
            let mut others = varying.iter().filter(|(other, _)| other != base);
            let mut is_held = |(other, power): &(Node, Rational)| {
                if is_negative(power) {
                    study.stays_off_zero(*other)
                } else {
                    gauges.size(study, *other, *base).is_some()
                }
            };
            let large = is_short && !is_negative(exponent) && others.all(&mut is_held);
            let has_floor = large && (study.range(*base).low.is_finite() || study.definite(*base).is_some());
            let side = if has_floor { Some(ABOVE) } else { side_of_growth(study, *base, &varying).filter(|_| large) };
            let odd = exponent.is_int() && to_f64(exponent).abs() % 2.0 == 1.0;
            Factor { base: self.places[base], exponent: to_f64(exponent), odd, large, side }
        };
        let factors = varying.iter().map(&mut factor).collect();
        let cancelled = if is_short {
            gauges.cancel(study, &varying)
        } else {
            varying.iter().map(|(base, by)| (*base, to_f64(by))).collect()
        };
        let cancelled = cancelled.into_iter().map(|(base, exponent)| (self.places[&base], exponent)).collect();
        Rule::Product { negated: weight.high < 0.0, factors, cancelled }
    }
}

/// If the product is a power of `base` times exp(c · base + d), the side of `base` on which it does not decay.
fn side_of_growth(study: &mut Study, base: Node, factors: &[(Node, Rational)]) -> Option<usize> {
    factors.iter().filter(|_| factors.len() == 2).find_map(|(other, exponent)| {
        let Expr::Call(Func::Exp, argument) = *study.expr(*other) else { return None };
        let ((core, scale, _), (inner, rate, _)) = (study.core(base), study.core(argument));
        (core == inner).then(|| if is_negative(&(scale * rate * exponent)) { BELOW } else { ABOVE })
    })
}
