//! Expansions, and proofs that a polynomial grows in every direction from the terms that lead it.

use super::linear::{Quadratic, Row};
use super::study::Study;
use crate::kernel::Interval;
use crate::symbolic::polynomial::{Expander, Polynomial, Powers, natural};
use crate::symbolic::{Expr, Node, Rational};
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;
use std::rc::Rc;

/// The most products of two terms for one expansion.
const LARGEST_EXPANSION: usize = 250_000;
/// The most terms that a search over boxes evaluates.
const MOST_BOX_TERMS: usize = 60_000;
/// The most pairs of a term and a square that are compared.
const MOST_COMPARISONS: usize = 10_000_000;
/// Weights are sums of a few small fractions, so two that are this close are equal.
const SAME_WEIGHT: f64 = 1e-12;

/// The variables of a polynomial P with degrees d for which P ≥ c Σ xᵈ − C, for some c > 0.
pub type Definite = Rc<Vec<(usize, u32)>>;

type Terms = Vec<(Powers, Interval)>;

impl Study {
    /// Multiplies out `node`, with the sums in `cores` kept whole wherever a multiple or a shift of them stands.
    pub fn expand_keeping(&mut self, node: Node, cores: &FxHashSet<Node>) -> Option<Polynomial> {
        let allowed = self.budget.clamp(1000, LARGEST_EXPANSION);
        let mut expander = Expander::new(allowed);
        for sum in if cores.is_empty() { Vec::new() } else { self.problem.graph.reachable(&[node]) } {
            let (core, scale, shift) = self.core(sum);
            if cores.contains(&core) {
                let mut shifted = Polynomial::term(vec![(core, Rational::ONE)], scale);
                shifted.add_term(Vec::new(), shift);
                expander.define(sum, shifted);
            }
        }
        let expanded = expander.expand(&self.problem.graph, node, &|node| cores.contains(&node));
        self.budget = self.budget.saturating_sub(allowed - expander.budget);
        expanded
    }

    pub fn expand(&mut self, node: Node) -> Option<Polynomial> {
        self.expand_keeping(node, &FxHashSet::default())
    }

    /// The node multiplied out, or as it is where that would take too long.
    pub fn expanded(&mut self, node: Node) -> Node {
        self.expand(node).map_or(node, |polynomial| polynomial.to_node(self.graph()))
    }

    /// The terms of a polynomial in the variables.
    pub fn monomials(&mut self, node: Node) -> Option<Terms> {
        self.degree(node)?;
        let mut terms: BTreeMap<Powers, Interval> = BTreeMap::new();
        for (monomial, coefficient) in self.expand(node)?.terms() {
            let (mut powers, mut coefficient) = (Powers::new(), Interval::of(coefficient));
            for (atom, exponent) in monomial {
                match *self.expr(*atom) {
                    Expr::Var(variable) => powers.push((variable, natural(exponent)?)),
                    _ => coefficient = coefficient * self.range(*atom).pow(exponent),
                }
            }
            powers.sort_unstable();
            terms.entry(powers).and_modify(|total| *total = *total + coefficient).or_insert(coefficient);
        }
        Some(terms.into_iter().collect())
    }

    /// The slopes of an affine node, with an irrational one rounded.
    pub fn slopes(&mut self, node: Node) -> Option<Row> {
        (self.degree(node)? == 1).then_some(())?;
        let graph = self.graph();
        let gradient = graph.gradient(node);
        let exact = |(variable, slope): (usize, Node)| {
            let slope = if graph.rational(slope).is_some() { slope } else { graph.number(graph.value(slope)?) };
            Some((variable, graph.rational(slope)?.clone()))
        };
        gradient.into_iter().map(exact).collect()
    }

    pub fn definite(&mut self, node: Node) -> Option<Definite> {
        if let Some(known) = self.definite.get(&node) {
            return known.clone();
        }
        let found =
            if self.degree(node)? < 2 { None } else { self.monomials(node).and_then(|terms| leading_degrees(&terms)) };
        self.definite.entry(node).or_insert(found.map(Rc::new)).clone()
    }

    /// Whether a polynomial is at least some c > 0: it is if it grows once a further variable makes it homogeneous.
    pub(super) fn is_positive_polynomial(&mut self, node: Node) -> bool {
        if self.degree(node).is_none_or(|degree| degree < 2)
            || Interval::of_node(&self.problem.graph, node, |_| Interval::ZERO).low <= 0.0
        {
            return false;
        }
        let Some(mut terms) = self.monomials(node) else { return false };
        let total = |powers: &Powers| powers.iter().map(|(_, power)| power).sum::<u32>();
        let degree = terms.iter().map(|(powers, _)| total(powers)).max().unwrap_or(0);
        for (powers, _) in &mut terms {
            powers.extend(Some((usize::MAX, degree - total(powers))).filter(|(_, missing)| *missing > 0));
        }
        leading_degrees(&terms).is_some()
    }
}

fn is_square(powers: &Powers, coefficient: Interval) -> bool {
    coefficient.low >= 0.0 && powers.iter().all(|(_, power)| power % 2 == 0)
}

/// Gives each variable the weight that makes its highest pure power count 1, and shows that the terms of weight 1 are
/// positive. Lighter terms are then negligible; heavier ones must be squares, or lie beneath a square.
fn leading_degrees(terms: &Terms) -> Option<Vec<(usize, u32)>> {
    let mut degrees: BTreeMap<usize, u32> = BTreeMap::new();
    for (powers, _) in terms {
        for &(variable, power) in powers {
            let degree = degrees.entry(variable).or_default();
            *degree = (*degree).max(if powers.len() == 1 { power } else { 0 });
        }
    }
    if degrees.is_empty() || degrees.values().any(|degree| *degree == 0 || degree % 2 == 1) {
        return None;
    }
    let weight =
        |powers: &Powers| powers.iter().map(|(i, power)| f64::from(*power) / f64::from(degrees[i])).sum::<f64>();
    let is_heavy = |powers: &Powers| weight(powers) > 1.0 + SAME_WEIGHT;
    let spare: Vec<&Powers> =
        (terms.iter().filter(|(powers, by)| is_heavy(powers) && is_square(powers, *by) && by.low > 0.0))
            .map(|(powers, _)| powers)
            .collect();
    // A monomial is the square to some power θ times a rest, and negligible if θ and the rest's weight are below 1.
    let lies_beneath = |powers: &Powers, square: &Powers| {
        let power_of = |variable| powers.iter().find(|(i, _)| *i == variable).map_or(0, |(_, power)| *power);
        let share = square.iter().map(|&(i, power)| f64::from(power_of(i)) / f64::from(power)).fold(1.0, f64::min);
        share + weight(powers) - share * weight(square) < 1.0 - SAME_WEIGHT
    };
    let mut face = Terms::new();
    for (powers, coefficient) in terms.iter().filter(|(powers, _)| weight(powers) > 1.0 - SAME_WEIGHT) {
        let is_harmless = is_heavy(powers) && is_square(powers, *coefficient)
            || spare.len() * terms.len() < MOST_COMPARISONS && spare.iter().any(|square| lies_beneath(powers, square));
        match is_harmless {
            true => {}
            false if is_heavy(powers) => return None,
            false => face.push((powers.clone(), *coefficient)),
        }
    }
    let variables: Vec<usize> = degrees.keys().copied().collect();
    let is_positive = is_dominated_by_squares(&face, &degrees)
        || degrees.values().any(|&degree| degree > 2) && is_positive_on_cube(&face, &variables);
    is_positive.then(|| degrees.into_iter().collect())
}

/// Reads the face as a quadratic form in the roots of the pure powers, which pay for any other term by AM-GM.
fn is_dominated_by_squares(face: &Terms, degrees: &BTreeMap<usize, u32>) -> bool {
    let mut form = Quadratic::default();
    for (powers, coefficient) in face {
        match powers[..] {
            [(i, _)] => form.add(i, i, *coefficient),
            _ if is_square(powers, *coefficient) => {}
            [(i, power), (j, _)] if 2 * power == degrees[&i] => form.add(i, j, *coefficient),
            _ => {
                for &(i, power) in powers {
                    let share = Interval::point(power.into()) * Interval::point(degrees[&i].into()).recip();
                    form.add(i, i, -(share * coefficient.abs()));
                }
            }
        }
    }
    form.is_definite()
}

/// Bisects the sides of the unit cube, which every curve of the weighted scaling crosses.
fn is_positive_on_cube(face: &Terms, variables: &[usize]) -> bool {
    if variables.len() > 6 {
        return false;
    }
    let side = |fixed: usize, at: f64| {
        let range = |place| if place == fixed { Interval::point(at) } else { Interval::new(-1.0, 1.0) };
        (0..variables.len()).map(range).collect::<Vec<_>>()
    };
    let mut boxes: std::collections::VecDeque<_> =
        (0..variables.len()).flat_map(|fixed| [side(fixed, -1.0), side(fixed, 1.0)]).collect();
    let value = |ranges: &[Interval]| {
        let power =
            |&(i, power): &(usize, u32)| ranges[variables.partition_point(|&other| other < i)].pow(&power.into());
        let terms = face.iter().map(|(powers, coefficient)| powers.iter().map(power).fold(*coefficient, |a, b| a * b));
        terms.fold(Interval::ZERO, |a, b| a + b)
    };
    for _ in 0..MOST_BOX_TERMS / face.len().max(1) {
        let Some(mut ranges) = boxes.pop_front() else { return true };
        if value(&ranges).low > 0.0 {
            continue;
        }
        let middle: Vec<Interval> = ranges.iter().map(|range| Interval::point(range.middle())).collect();
        if value(&middle).low <= 0.0 {
            return false;
        }
        let width = |place: &usize| ranges[*place].high - ranges[*place].low;
        let widest = (0..ranges.len()).max_by(|a, b| width(a).total_cmp(&width(b))).unwrap_or(0);
        let mut upper = ranges.clone();
        (ranges[widest].high, upper[widest].low) = (middle[widest].low, middle[widest].low);
        boxes.extend([ranges, upper]);
    }
    false
}
