//! Three ways to write one sum, from the cheapest to the most explicit. A proof may succeed in any of them.

use super::linear::Groups;
use super::proof::{Claim, Layout};
use super::study::Study;
use crate::kernel::Interval;
use crate::symbolic::polynomial::{Expander, Polynomial};
use crate::symbolic::{Expr, Node, Rational};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

/// A longer polynomial sum, such as |x|² in many dimensions, is not multiplied out.
const LONGEST_OPENED: usize = 6;
/// The most forces that are put in terms of the others.
const MOST_REWRITTEN: usize = 6;

impl Study {
    fn weighted_terms(&mut self, sum: Node) -> Vec<(Node, Interval)> {
        self.terms(sum).into_iter().map(|(term, weight)| (term, self.range(weight))).collect()
    }

    pub(super) fn as_written(&mut self, claim: &Claim) -> Option<Layout> {
        Some(Layout { terms: self.weighted_terms(claim.rest), forces: claim.forces.clone(), ..Layout::default() })
    }

    /// Keeps squares, linear forms and long sums, multiplies out the rest, and adds x·∇E.
    pub(super) fn opened(&mut self, claim: &Claim) -> Option<Layout> {
        let mut layout = Layout::default();
        let (mut kept, mut rest) = (Vec::new(), Vec::new());
        for (term, weight) in self.terms(claim.rest) {
            let is_kept = (self.range(term) * self.range(weight)).low >= 0.0
                && self.degree(term).is_none_or(|degree| degree > 2)
                || matches!(self.expr(term), Expr::Product(factors) if factors.len() == 1 && self.problem.graph.term_count(factors[0].0) > 1);
            if is_kept { &mut kept } else { &mut rest }.push((term, weight));
        }
        layout.terms = kept.into_iter().map(|(term, weight)| (term, self.range(weight))).collect();
        let rest = self.graph().dot(rest);
        let rest = self.open(rest);
        self.group(rest, &mut layout);
        layout.forces = claim.forces.iter().flat_map(|&force| [force, self.open(force)]).collect();
        layout.forces.extend(self.in_terms_of_each_other(&claim.forces));
        if let Some(energy) = claim.energy {
            let radial = self.radial(energy);
            layout.radial = vec![radial, self.open(radial)];
        }
        Some(layout)
    }

    /// A curved force that is linear in one coordinate takes its place in the other forces. In a valley, the force
    /// across it then bounds a part of the force along it.
    fn in_terms_of_each_other(&mut self, forces: &[Node]) -> Vec<Node> {
        let mut rewritten = Vec::new();
        for &force in forces.iter().filter(|_| forces.len() <= MOST_REWRITTEN) {
            let Some(mut expander) = self.solved_for_a_coordinate(force) else { continue };
            for &other in forces.iter().filter(|&&other| other != force) {
                let polynomial = expander.expand(&self.problem.graph, other, &|_| false);
                rewritten.extend(polynomial.map(|polynomial| self.node_with_whole_sums(&polynomial)));
            }
        }
        rewritten
    }

    fn solved_for_a_coordinate(&mut self, force: Node) -> Option<Expander> {
        (self.degree(force) != Some(1)).then_some(())?;
        let (slopes, graph) = (self.graph().gradient(force), self.graph());
        let is_linear = |(index, slope)| Some((index, Rational::ONE / graph.rational(slope)?));
        let (index, inverse) = slopes.into_iter().find_map(is_linear)?;
        let coordinate = graph.var(index);
        let rest = graph.combine([(coordinate, Rational::ONE), (force, -&inverse)]);
        let (mut solved, mut expander) = (self.expand(rest)?, Expander::new(2000));
        solved.add_term(vec![(force, Rational::ONE)], inverse);
        expander.define(coordinate, solved);
        Some(expander)
    }

    /// Multiplies out everything, so that terms of one order can be weighed against each other.
    pub(super) fn multiplied_out(&mut self, claim: &Claim) -> Option<Layout> {
        let (mut layout, sum) = (Layout::default(), self.with_plain_arguments(claim.sum));
        let sum = self.expand(sum)?.to_node(self.graph());
        self.group(sum, &mut layout);
        Some(layout)
    }

    /// Adds the terms of a sum, with the monomials of each set of coupled variables as one if together they grow.
    fn group(&mut self, sum: Node, layout: &mut Layout) {
        let (mut groups, mut polynomial) = (Groups::new(2 * self.dim() + 1), Vec::new());
        for (term, weight) in self.terms(sum) {
            let variables = if self.degree(term).is_some() { self.problem.graph.variables(term) } else { Vec::new() };
            variables.iter().for_each(|&variable| _ = groups.join(variables[0], variable));
            match variables.first() {
                Some(&first) => polynomial.push((first, (term, weight))),
                None => layout.terms.push((term, self.range(weight))),
            }
        }
        let mut parts: BTreeMap<usize, Vec<(Node, Node)>> = BTreeMap::new();
        polynomial.into_iter().for_each(|(variable, term)| parts.entry(groups.find(variable)).or_default().push(term));
        for part in parts.into_values() {
            let part = self.graph().dot(part);
            if self.range(part) == Interval::WHOLE && self.definite(part).is_some() {
                layout.terms.push((part, Interval::ONE));
                layout.whole.push(part);
            } else {
                layout.terms.extend(self.weighted_terms(part));
            }
        }
    }

    /// Multiplies out the arguments of functions where that lowers their degree, as in (x − 1)² − (x + 1)².
    fn with_plain_arguments(&mut self, root: Node) -> Node {
        let change = |study: &mut Self, _, node: Node| {
            let Expr::Call(func, argument) = *study.expr(node) else { return node };
            let degree =
                |study: &mut Self, sum| study.terms(sum).into_iter().filter_map(|(term, _)| study.degree(term)).max();
            let before = degree(study, argument);
            let plain = if before > Some(1) { study.expanded(argument) } else { argument };
            if degree(study, plain) < before { study.graph().call(func, plain) } else { node }
        };
        self.rewrite(&[root], change)[0]
    }

    /// The linear forms and the long polynomial sums that are factors of products.
    pub fn cores(&mut self, roots: &[Node]) -> FxHashSet<Node> {
        let mut cores = FxHashSet::default();
        for node in self.problem.graph.reachable(roots) {
            let Expr::Product(factors) = &*self.problem.graph.shared(node) else { continue };
            for (base, _) in factors {
                let fewest = if self.degree(*base) == Some(1) { 2 } else { LONGEST_OPENED + 1 };
                if self.degree(*base).is_some() && self.problem.graph.term_count(*base) >= fewest {
                    cores.insert(self.core(*base).0);
                }
            }
        }
        cores
    }

    /// Multiplies out all but the cores.
    fn open(&mut self, root: Node) -> Node {
        let root = self.with_plain_arguments(root);
        let cores = self.cores(&[root]);
        self.expand_keeping(root, &cores).map_or(root, |polynomial| self.node_with_whole_sums(&polynomial))
    }

    /// The polynomial as a node in which a kept sum that stands alone stays whole.
    fn node_with_whole_sums(&mut self, polynomial: &Polynomial) -> Node {
        let graph = self.graph();
        let terms =
            polynomial.terms().map(|(monomial, by)| (graph.monomial(monomial.iter().cloned()), by.clone())).collect();
        graph.combine_sharing(Vec::new(), terms)
    }

    /// x·∇root over the coordinates that are no angles, by the chain rule, so that linear forms stay whole.
    fn radial(&mut self, root: Node) -> Node {
        let mut slopes: FxHashMap<Node, Node> = FxHashMap::default();
        for node in self.problem.graph.reachable(&[root]) {
            let expr = self.problem.graph.shared(node);
            let is_free = matches!(*expr, Expr::Var(variable) if self.is_free(variable));
            let graph = self.graph();
            let slope = match &*expr {
                Expr::Sum { terms, .. } => {
                    let slopes = terms.iter().map(|(term, weight)| (slopes[term], weight.clone()));
                    let (plain, shared) = slopes.partition(|(slope, _)| graph.term_count(*slope) <= LONGEST_OPENED);
                    graph.combine_sharing(plain, shared)
                }
                Expr::Product(factors) => {
                    let term = |(base, exponent): &(Node, Rational)| {
                        // A homogeneous base has a multiple of itself as its slope, which must merge with its power.
                        let (slope, scale, shift) = self.core(slopes[base]);
                        let (core, own_scale, own_shift) = self.core(*base);
                        if slope == core && shift.is_zero() && own_shift.is_zero() {
                            return (node, exponent * scale / own_scale);
                        }
                        let more = [(*base, Rational::NEG_ONE), (slopes[base], Rational::ONE)];
                        (self.graph().monomial(factors.iter().cloned().chain(more)), exponent.clone())
                    };
                    let terms: Vec<_> = factors.iter().map(term).collect();
                    self.graph().combine(terms)
                }
                &Expr::Call(func, argument) => {
                    let slope = graph.slope(func, argument, node);
                    graph.mul(slope, slopes[&argument])
                }
                Expr::Select { test, positive, otherwise } => graph.select(*test, slopes[positive], slopes[otherwise]),
                _ => {
                    if is_free {
                        node
                    } else {
                        Node::ZERO
                    }
                }
            };
            slopes.insert(node, slope);
        }
        slopes[&root]
    }
}
