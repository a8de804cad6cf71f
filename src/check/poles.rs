//! Places where a formula is infinite or undefined: proofs that they do no harm, and witnesses that they do.

use super::linear::Echelon;
use super::relative::Gauges;
use super::study::Study;
use crate::diagnostic::Span;
use crate::symbolic::rational::{is_negative, to_f64};
use crate::symbolic::{Expr, Func, Node, Rational};
use rustc_hash::{FxHashMap, FxHashSet};

/// A logarithm is integrable to any power.
const LOGARITHMIC: f64 = 1e-6;
/// The most operands whose zeros are looked for.
const MOST_SEARCHED: usize = 6;
pub const DISTANCES: [f64; 3] = [1e-4, 1e-6, 1e-8];

/// A point near which a formula grows without bound.
pub struct Pole {
    /// The operand that vanishes there.
    pub base: Node,
    pub point: Vec<f64>,
    /// Points at [`DISTANCES`] from it, with the formula's values.
    pub samples: Vec<(Vec<f64>, f64)>,
    /// The formula grows like the distance to the power −order. A logarithm has order 0.
    pub order: f64,
    /// The number of directions that lead away from the singular set, where that is known.
    pub codimension: Option<usize>,
}

impl Pole {
    pub fn is_negative(&self) -> bool {
        self.samples[2].1 < 0.0
    }

    /// Whether the formula to this power has an infinite integral.
    pub fn diverges(&self, power: f64) -> bool {
        self.codimension.is_some_and(|codimension| power * self.order >= codimension as f64)
    }
}

impl Study {
    /// The operands that must not vanish, or with `signs` those that must not be negative, and yet may.
    /// Those with the lowest power come first, since they make the worst poles.
    fn hazards(&mut self, roots: &[Node], signs: bool) -> Vec<Node> {
        let mut bases = Vec::new();
        for node in self.problem.graph.reachable(roots) {
            match &*self.problem.graph.shared(node) {
                Expr::Product(factors) => {
                    let risky =
                        factors.iter().filter(|(_, power)| if signs { !power.is_int() } else { is_negative(power) });
                    bases.extend(risky.map(|(base, power)| (*base, to_f64(power))));
                }
                Expr::Call(Func::Log, argument) => bases.push((*argument, 0.0)),
                Expr::Call(Func::Tan, argument) if !signs && !self.range(node).is_bounded() => {
                    bases.push((self.graph().call(Func::Cos, *argument), -1.0));
                }
                _ => {}
            }
        }
        bases.sort_by(|a, b| a.1.total_cmp(&b.1).then(a.0.cmp(&b.0)));
        let mut seen = FxHashSet::default();
        let mut bases: Vec<Node> = bases.into_iter().map(|(base, _)| base).filter(|&base| seen.insert(base)).collect();
        bases.retain(|&base| {
            if signs {
                self.range(base).low < 0.0 && !self.is_positive_polynomial(base)
            } else {
                !self.is_nonzero(base)
            }
        });
        bases
    }

    pub fn is_always_defined(&mut self, roots: &[Node]) -> bool {
        self.hazards(roots, true).into_iter().all(|base| self.is_guarded(roots, base))
    }

    /// Whether each use of `base` under a root or a logarithm lies in the branch where it is positive.
    fn is_guarded(&mut self, roots: &[Node], base: Node) -> bool {
        let elsewhere = self.on_side(roots, base, false);
        !self.hazards(&elsewhere, true).contains(&base)
    }

    pub fn has_no_poles(&mut self, roots: &[Node]) -> bool {
        self.hazards(roots, false).is_empty()
    }

    /// A point where `root` takes a logarithm or a root of a negative number, and that operand.
    pub fn undefined_point(&mut self, root: Node) -> Option<(Vec<f64>, Node)> {
        for base in self.hazards(&[root], true).into_iter().take(MOST_SEARCHED) {
            let plain = [-1.0, 0.0, 2.0, -2.0, 10.0].map(|x| vec![x; self.dim()]);
            let mut points = plain.into_iter().chain((0..64).map(|index| self.sample(index)));
            let is_witness = |point: &Vec<f64>| {
                self.enclose(base, point).high < 0.0 && self.problem.graph.evaluate(root, point).is_nan()
            };
            if let Some(point) = points.find(is_witness) {
                return Some((point, base));
            }
        }
        None
    }

    /// Where the operations on `base` were written.
    pub fn hazard_spans(&self, base: Node) -> Vec<Span> {
        let is_use = |node: Node| match *self.expr(node) {
            Expr::Call(Func::Tan, argument) if *self.expr(base) == Expr::Call(Func::Cos, argument) => true,
            _ => node == base,
        };
        let uses = |node: Node| self.problem.graph.reachable(&[node]).into_iter().any(is_use);
        let origin = &self.problem.origin;
        let terms = origin.terms.iter().flat_map(|term| term.nodes.iter().map(|&node| (node, term.span)));
        origin
            .hazards
            .iter()
            .copied()
            .chain(terms)
            .filter(|(node, _)| uses(*node))
            .map(|(_, span)| span)
            .take(1)
            .collect()
    }

    /// The affine forms at whose common zeros `base` vanishes, and the power of the distance with which it does.
    fn zero_set(&mut self, base: Node) -> Option<(Vec<Node>, f64)> {
        match &*self.problem.graph.shared(base) {
            _ if self.degree(base) == Some(1) => Some((vec![base], 1.0)),
            Expr::Call(Func::Abs, inner) => self.zero_set(*inner),
            Expr::Product(factors) => {
                let varying: Vec<_> = factors.iter().filter(|(factor, _)| !self.is_constant(*factor)).collect();
                let [(inner, power)] = varying[..] else { return None };
                self.zero_set(*inner)
                    .map(|(forms, degree)| (forms, degree * to_f64(power)))
                    .filter(|_| !is_negative(power))
            }
            Expr::Sum { constant, terms } if constant.is_zero() => {
                let (mut forms, mut degrees) = (Vec::new(), Vec::new());
                for (term, weight) in terms {
                    (!is_negative(weight) && self.range(*term).low >= 0.0).then_some(())?;
                    let (more, degree) = self.zero_set(*term)?;
                    forms.extend(more);
                    degrees.push(degree);
                }
                degrees.iter().all(|&degree| degree == degrees[0]).then_some((forms, degrees[0]))
            }
            _ => None,
        }
    }

    fn rank(&mut self, forms: &[Node]) -> Option<usize> {
        let mut echelon = Echelon::new(100_000);
        forms.iter().try_for_each(|&form| echelon.insert(self.slopes(form)?))?;
        Some(echelon.rank())
    }

    /// 1/p for a power p to which `root` is locally integrable: 0 if it is locally bounded. Hölder's inequality makes
    /// these add in a product.
    pub fn roughness(&mut self, root: Node) -> f64 {
        if self.has_no_poles(&[root]) {
            return 0.0;
        }
        let (mut known, mut gauges) = (FxHashMap::<Node, f64>::default(), Gauges::default());
        for node in self.problem.graph.reachable(&[root]) {
            let inverse = |study: &mut Self, base: Node| {
                if study.stays_off_zero(base) || study.is_nonzero(base) && known[&base] == 0.0 {
                    return 0.0;
                }
                let exact = study.zero_set(base).and_then(|(forms, degree)| Some(degree / study.rank(&forms)? as f64));
                exact.unwrap_or(f64::INFINITY)
            };
            let roughness = match &*self.problem.graph.shared(node) {
                _ if self.range(node).is_bounded() => 0.0,
                Expr::Product(factors) => {
                    let cancelled = gauges.cancel(self, factors);
                    let factor = |(base, power): (Node, f64)| {
                        power.abs() * if power > 0.0 { known[&base] } else { inverse(self, base) }
                    };
                    cancelled.into_iter().map(factor).sum()
                }
                &Expr::Call(Func::Log, argument) => LOGARITHMIC * (known[&argument] + inverse(self, argument)),
                &Expr::Call(Func::Abs | Func::Softplus | Func::Floor, argument) => known[&argument],
                &Expr::Call(func, argument) => {
                    if func != Func::Tan && known[&argument] == 0.0 {
                        0.0
                    } else {
                        f64::INFINITY
                    }
                }
                &Expr::Select { test, positive, otherwise } => {
                    let branch = |(branch, above): (Node, bool)| {
                        if known[&branch] > 0.0 && self.avoids_poles(test, branch, above) {
                            0.0
                        } else {
                            known[&branch]
                        }
                    };
                    [(positive, true), (otherwise, false)].map(branch).into_iter().fold(0.0, f64::max)
                }
                expr => expr.children().map(|child| known[&child]).fold(0.0, f64::max),
            };
            known.insert(node, roughness);
        }
        known[&root]
    }

    /// Whether the test picks the other branch around each pole of this one.
    fn avoids_poles(&mut self, test: Node, branch: Node, above: bool) -> bool {
        self.hazards(&[branch], false).into_iter().all(|base| {
            let there = self.replace(test, base, Node::ZERO);
            let range = self.range(there);
            self.has_no_poles(&[test]) && if above { range.high < 0.0 } else { range.low > 0.0 }
        })
    }

    /// A point near `start` where all of `forms` vanish, by Newton steps on each in turn.
    pub fn find_zero(&mut self, forms: &[Node], start: Vec<f64>) -> Option<Vec<f64>> {
        let gradients: Vec<_> = forms.iter().map(|&form| self.graph().gradient(form)).collect();
        let (graph, mut point) = (&self.problem.graph, start);
        for _ in 0..200 {
            let mut longest: f64 = 0.0;
            for (&form, gradient) in forms.iter().zip(&gradients) {
                let (value, slopes) =
                    (graph.evaluate(form, &point), gradient.iter().map(|(_, slope)| graph.evaluate(*slope, &point)));
                let slopes: Vec<f64> = slopes.collect();
                let length = slopes.iter().copied().fold(0.0, f64::hypot);
                if value != 0.0 {
                    gradient
                        .iter()
                        .zip(slopes)
                        .for_each(|((i, _), slope)| point[*i] -= value / length * slope / length);
                    longest = longest.max((value / length).abs());
                }
            }
            if !point.iter().all(|x| x.abs() < 1e6) {
                return None;
            } else if longest < 1e-14 * point.iter().fold(1.0, |size: f64, x| size.max(x.abs())) {
                let tidy =
                    |x: f64| Some((x * 1e6).round() / 1e6 + 0.0).filter(|near| (near - x).abs() < 1e-12).unwrap_or(x);
                return Some(point.into_iter().map(tidy).collect());
            }
        }
        None
    }

    /// The poles of `root` that a search from a few points finds, each from both sides.
    pub fn poles(&mut self, root: Node) -> Vec<Pole> {
        let mut poles = Vec::new();
        for base in self.hazards(&[root], false).into_iter().take(MOST_SEARCHED) {
            let exact = self.zero_set(base).map(|(forms, _)| forms);
            let forms = exact.clone().unwrap_or(vec![base]);
            let Some(point) = (0..4).find_map(|index| self.find_zero(&forms, self.sample(index))) else { continue };
            let way = self.sample(1).into_iter().map(|x| x + 0.3_f64.copysign(x)).collect::<Vec<_>>();
            let near = |distance: f64| point.iter().zip(&way).map(|(x, way)| x + distance * way).collect::<Vec<_>>();
            let crosses = (self.enclose(base, &near(1e-6)) * self.enclose(base, &near(-1e-6))).high < 0.0;
            let codimension = match exact {
                Some(forms) => self.rank(&forms),
                None => (crosses || self.problem.graph.variables(base).len() == 1).then_some(1),
            };
            for side in [1.0, -1.0] {
                let values = DISTANCES.map(|distance| self.enclose(root, &near(side * distance)));
                let [far, middle, close] = values.map(|value| value.middle());
                // The steps, not the values, follow a power law whatever constant is added.
                let order = ((close - middle) / (middle - far)).log(100.0);
                let is_sure = values
                    .iter()
                    .all(|value| value.high - value.low < 1e-3 * (middle - far).abs().max(value.abs().low));
                if is_sure
                    && order > -0.005
                    && close.abs() > middle.abs().min(far.abs())
                    && (close - middle).abs() > 1e-9 * close.abs()
                {
                    let samples = DISTANCES.iter().zip([far, middle, close]).map(|(d, value)| (near(side * d), value));
                    let order = (order * 20.0).round() / 20.0 + 0.0;
                    poles.push(Pole { base, point: point.clone(), samples: samples.collect(), order, codimension });
                }
            }
        }
        poles
    }

    /// `root` where `test` vanishes: one term of the test is put in terms of the others.
    pub fn on_boundary(&mut self, root: Node, test: Node) -> Node {
        let Expr::Sum { terms, .. } = &*self.problem.graph.shared(test) else {
            return self.replace(root, test, Node::ZERO);
        };
        let (term, weight) = terms.iter().rfind(|(term, _)| !self.is_constant(*term)).unwrap_or(&terms[0]);
        let rest = self.graph().combine([(*term, Rational::ONE), (test, Rational::NEG_ONE / weight)]);
        self.replace(root, *term, rest)
    }
}
