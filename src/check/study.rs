//! A scratch copy of the problem, with what is known of each node over the whole state space.

use super::polynomials::Definite;
use crate::kernel::Interval;
use crate::model::Problem;
use crate::numeric::random::{normal, stream};
use crate::symbolic::polynomial::natural;
use crate::symbolic::rational::is_negative;
use crate::symbolic::{Expr, Func, Graph, Node, Rational};
use rustc_hash::FxHashMap;

/// How far a tube reaches from its curve, in each coordinate.
const TUBE: f64 = 1.0 / 64.0;

#[derive(Clone, Copy)]
struct Known {
    range: Interval,
    /// The degree before cancellation, if the node is a polynomial.
    degree: Option<u32>,
    /// Never zero, though it may come as close as exp(x) does.
    nonzero: bool,
}

/// Beyond the coordinates, variable `dim` is the parameter of a curve, and the rest are offsets within a tube.
pub struct Study {
    pub problem: Problem,
    pub periods: Vec<Option<f64>>,
    known: Vec<Option<Known>>,
    pub(super) definite: FxHashMap<Node, Option<Definite>>,
    /// Products of two terms that expansions may still form.
    pub(super) budget: usize,
}

impl Study {
    pub fn new(problem: Problem) -> Self {
        let mut periods = vec![None; problem.dim()];
        for angle in &problem.angles {
            if let [(index, weight)] = angle.form[..] {
                periods[index] = Some(angle.period / weight.abs());
            }
        }
        Self { problem, periods, known: Vec::new(), definite: FxHashMap::default(), budget: 2_000_000 }
    }

    pub fn dim(&self) -> usize {
        self.periods.len()
    }

    pub fn graph(&mut self) -> &mut Graph {
        &mut self.problem.graph
    }

    pub fn expr(&self, node: Node) -> &Expr {
        self.problem.graph.expr(node)
    }

    pub fn is_constant(&self, node: Node) -> bool {
        self.problem.graph.value(node).is_some()
    }

    /// The coordinates that are no angles.
    pub fn is_free(&self, variable: usize) -> bool {
        self.periods.get(variable) == Some(&None)
    }

    fn known(&mut self, node: Node) -> Known {
        if let Some(&Some(known)) = self.known.get(node.index()) {
            return known;
        }
        self.known.resize(self.problem.graph.node_count(), None);
        for below in self.problem.graph.reachable_where(&[node], |below| self.known[below.index()].is_none()) {
            self.known[below.index()] = Some(self.learn(below));
        }
        self.known(node)
    }

    fn learn(&self, node: Node) -> Known {
        let (expr, of) = (self.expr(node), |child: Node| self.known[child.index()].expect("children come first"));
        let variable = |index: usize| match self.periods.get(index) {
            Some(Some(period)) => Interval::new(-period, *period),
            Some(None) => Interval::WHOLE,
            None if index == self.dim() => Interval::new(1.0, f64::INFINITY),
            None => Interval::new(-TUBE, TUBE),
        };
        let range = Interval::of_expr(expr, variable, |child| of(child).range);
        let degree = match expr {
            _ if self.is_constant(node) => Some(0),
            Expr::Var(_) => Some(1),
            Expr::Sum { terms, .. } => terms.iter().try_fold(0, |most, (term, _)| Some(of(*term).degree?.max(most))),
            Expr::Product(factors) => factors.iter().try_fold(0_u32, |total, (base, power)| match of(*base).degree? {
                0 => Some(total),
                degree => total.checked_add(degree.checked_mul(natural(power)?)?),
            }),
            _ => None,
        };
        let nonzero = match expr {
            Expr::Call(func, _) => matches!(func, Func::Exp | Func::Softplus | Func::Sigmoid),
            Expr::Product(factors) => factors.iter().all(|(base, _)| of(*base).nonzero),
            Expr::Sum { constant, terms } => {
                let is_gain = |(term, weight): &(Node, Rational)| !is_negative(weight) && of(*term).range.low >= 0.0;
                !is_negative(constant) && terms.iter().all(is_gain) && terms.iter().any(|(term, _)| of(*term).nonzero)
            }
            _ => false,
        };
        Known { range, degree, nonzero: nonzero || !range.has_zero() }
    }

    pub fn range(&mut self, node: Node) -> Interval {
        self.known(node).range
    }

    pub fn degree(&mut self, node: Node) -> Option<u32> {
        self.known(node).degree
    }

    pub fn is_nonzero(&mut self, node: Node) -> bool {
        self.known(node).nonzero || self.stays_off_zero(node)
    }

    /// Whether |node| ≥ c > 0.
    pub fn stays_off_zero(&mut self, node: Node) -> bool {
        !self.range(node).has_zero() || self.is_positive_polynomial(node)
    }

    /// Encloses the value at one point.
    pub fn enclose(&self, node: Node, point: &[f64]) -> Interval {
        Interval::of_node(&self.problem.graph, node, |index| Interval::point(point[index]))
    }

    /// Points with short decimals that are special in no way. Later ones lie at other scales.
    pub fn sample(&self, index: usize) -> Vec<f64> {
        let (mut draws, scale) = (stream(0, index as u64), [1.0, 1.0, 3.0, 0.3, 10.0, 2.0, 100.0, 1000.0][index % 8]);
        (0..self.dim()).map(|_| (normal(&mut draws) * scale * 100.0).round() / 100.0).collect()
    }

    /// The terms of a sum with their weights, with shared sums and constant factors opened. Constants are left out.
    pub fn terms(&mut self, root: Node) -> Vec<(Node, Node)> {
        let (mut pending, mut found) = (std::collections::BTreeMap::from([(root, Node::ONE)]), Vec::new());
        while let Some((node, weight)) = pending.pop_last() {
            let inner: Vec<(Node, Node)> = match &*self.problem.graph.shared(node) {
                _ if self.is_constant(node) => continue,
                Expr::Sum { terms, .. } => {
                    terms.iter().map(|(term, by)| (*term, self.graph().scale(weight, by))).collect()
                }
                Expr::Product(factors) if factors.iter().any(|(base, _)| self.is_constant(*base)) => {
                    let (fixed, varying): (Vec<_>, Vec<_>) =
                        factors.iter().cloned().partition(|(base, _)| self.is_constant(*base));
                    let weight = self.graph().monomial(fixed.into_iter().chain([(weight, Rational::ONE)]));
                    vec![(self.graph().monomial(varying), weight)]
                }
                _ => {
                    found.push((node, weight));
                    continue;
                }
            };
            for (term, weight) in inner {
                let total = pending.get(&term).map_or(weight, |&earlier| self.graph().add(earlier, weight));
                pending.insert(term, total);
            }
        }
        found.retain(|(_, weight)| *weight != Node::ZERO);
        found
    }

    /// Rebuilds `roots` from below. `change` sees each node with its new children, beside the old node.
    pub fn rewrite(&mut self, roots: &[Node], mut change: impl FnMut(&mut Self, Node, Node) -> Node) -> Vec<Node> {
        let mut copies: FxHashMap<Node, Node> = FxHashMap::default();
        for node in self.problem.graph.reachable(roots) {
            let is_same = self.expr(node).children().all(|child| copies[&child] == child);
            let rebuilt = if is_same { node } else { self.with_children(node, |child| copies[&child]) };
            copies.insert(node, change(self, node, rebuilt));
        }
        roots.iter().map(|root| copies[root]).collect()
    }

    /// Shared sums that have become short are opened, so that what cancels is seen to.
    fn with_children(&mut self, node: Node, child: impl Fn(Node) -> Node) -> Node {
        let graph = self.graph();
        let changed =
            |list: &[(Node, Rational)]| list.iter().map(|(old, by)| (child(*old), by.clone())).collect::<Vec<_>>();
        match &*graph.shared(node) {
            Expr::Sum { constant, terms } => {
                let (mut short, long): (Vec<_>, _) =
                    changed(terms).into_iter().partition(|(term, _)| graph.term_count(*term) <= 8);
                short.push((Node::ONE, constant.clone()));
                graph.combine_sharing(short, long)
            }
            Expr::Product(factors) => graph.monomial(changed(factors)),
            &Expr::Call(func, argument) => graph.call(func, child(argument)),
            &Expr::Select { test, positive, otherwise } => graph.select(child(test), child(positive), child(otherwise)),
            _ => node,
        }
    }

    /// `root` with `by` in place of `node`.
    pub fn replace(&mut self, root: Node, node: Node, by: Node) -> Node {
        self.rewrite(&[root], |_, old, new| if old == node { by } else { new })[0]
    }

    /// `roots` in the region where `test` is positive, or in the other.
    pub fn on_side(&mut self, roots: &[Node], test: Node, above: bool) -> Vec<Node> {
        self.rewrite(roots, |study, _, new| match *study.expr(new) {
            Expr::Select { test: found, positive, otherwise } if found == test => {
                if above {
                    positive
                } else {
                    otherwise
                }
            }
            Expr::Call(Func::Abs, found) if found == test => {
                if above {
                    test
                } else {
                    study.graph().neg(test)
                }
            }
            _ => new,
        })
    }

    /// The tests of the branches and absolute values below `roots`, innermost first.
    pub fn tests(&mut self, roots: &[Node]) -> Vec<Node> {
        let test = |node| match *self.expr(node) {
            Expr::Select { test, .. } | Expr::Call(Func::Abs, test) => Some(test),
            _ => None,
        };
        let mut tests: Vec<Node> = self.problem.graph.reachable(roots).into_iter().filter_map(test).collect();
        tests.sort_unstable();
        tests.dedup();
        tests.retain(|&test| self.range(test).has_zero());
        tests
    }

    /// A node as `scale * core + shift`, where the core is the same for all its multiples and shifts.
    pub fn core(&mut self, node: Node) -> (Node, Rational, Rational) {
        let Expr::Sum { constant, terms } = &*self.problem.graph.shared(node) else {
            return (node, Rational::ONE, Rational::ZERO);
        };
        let scale = terms[0].1.clone();
        let scaled = terms.iter().map(|(term, weight)| (*term, weight / &scale)).collect();
        (self.graph().combine_sharing(Vec::new(), scaled), scale, constant.clone())
    }
}
