//! Recovers a potential from its gradient: guess the terms that it may have, and solve exactly for their weights.

use super::linear::{Echelon, Row};
use super::study::Study;
use crate::symbolic::polynomial::{Monomial, Polynomial};
use crate::symbolic::rational::{is_negative, ratio};
use crate::symbolic::{Expr, Func, Node, Rational};
use rustc_hash::{FxHashMap, FxHashSet};

/// Each round guesses from the slopes of the last guesses, as integration by parts does.
const ROUNDS: usize = 5;
const MOST_GUESSES: usize = 200_000;
const MOST_ELIMINATION: usize = 1_000_000;
/// Columns below this are guesses, and those from it on are terms of the gradient, so those are eliminated first.
const FIRST_TERM: usize = usize::MAX / 2;

/// The terms of gradients that have been met, each as a variable and a monomial.
#[derive(Default)]
struct Columns {
    known: FxHashMap<(usize, Monomial), usize>,
    unexplored: Vec<(usize, Monomial)>,
    /// The sums that are not multiplied out.
    cores: FxHashSet<Node>,
}

impl Columns {
    fn row(&mut self, study: &mut Study, gradient: &[(usize, Node)]) -> Option<Row> {
        let mut row = Row::new();
        for &(variable, slope) in gradient {
            for (monomial, coefficient) in study.normal_form(slope, &self.cores)?.terms() {
                let next = FIRST_TERM + self.known.len();
                let column = *self.known.entry((variable, monomial.clone())).or_insert(next);
                self.unexplored.extend((column == next).then(|| (variable, monomial.clone())));
                row.insert(column, coefficient.clone());
            }
        }
        Some(row)
    }
}

impl Study {
    /// A formula with exactly this gradient, away from its poles and kinks.
    pub fn antiderivative(&mut self, gradient: &[(usize, Node)]) -> Option<Node> {
        // With its long sums kept whole, the formula is shorter and quicker to compute.
        let cores = self.cores(&gradient.iter().map(|(_, slope)| *slope).collect::<Vec<_>>());
        let compact = if cores.is_empty() { None } else { self.integrate(gradient, cores) };
        compact.or_else(|| self.integrate(gradient, FxHashSet::default()))
    }

    fn integrate(&mut self, gradient: &[(usize, Node)], cores: FxHashSet<Node>) -> Option<Node> {
        let (mut columns, mut echelon) = (Columns { cores, ..Columns::default() }, Echelon::new(MOST_ELIMINATION));
        let (mut guesses, mut seen) = (Vec::new(), FxHashSet::default());
        let mut rest = columns.row(self, gradient)?;
        for _ in 0..ROUNDS {
            for (variable, monomial) in std::mem::take(&mut columns.unexplored) {
                for guess in
                    self.guesses(variable, &monomial, &columns.cores).into_iter().filter(|&guess| seen.insert(guess))
                {
                    let slopes = self.graph().gradient(guess);
                    let mut row = columns.row(self, &slopes).filter(|_| guesses.len() < MOST_GUESSES)?;
                    row.insert(guesses.len(), Rational::NEG_ONE);
                    guesses.push(guess);
                    // A guess that adds nothing to the earlier, simpler ones is dropped.
                    let row = echelon.reduce(row)?;
                    if row.last_key_value().is_some_and(|(&last, _)| last >= FIRST_TERM) {
                        echelon.insert(row)?;
                    }
                }
            }
            rest = echelon.reduce(rest)?;
            if rest.last_key_value().is_none_or(|(&last, _)| last < FIRST_TERM) {
                return Some(self.graph().combine(rest.into_iter().map(|(guess, weight)| (guesses[guess], weight))));
            }
        }
        None
    }

    /// Products whose slope in `variable` has this monomial among its terms.
    fn guesses(&mut self, variable: usize, monomial: &Monomial, cores: &FxHashSet<Node>) -> Vec<Node> {
        let mut factors = vec![self.graph().var(variable)];
        for (atom, power) in monomial.iter().filter(|(atom, _)| !self.is_constant(*atom)).cloned().collect::<Vec<_>>() {
            factors.extend(self.primitives(atom, &power));
        }
        let mut guesses = Vec::new();
        for factor in factors {
            let slope = self.graph().derivative(factor, variable);
            for (part, _) in self.normal_form(slope, cores).unwrap_or_default().terms() {
                let inverse = part.iter().map(|(atom, power)| (*atom, -power)).collect();
                let quotient =
                    Polynomial::term(monomial.clone(), Rational::ONE).times(&Polynomial::term(inverse, Rational::ONE));
                let is_allowed = |study: &Self, (atom, power): &(Node, Rational)| {
                    let was_below = monomial.iter().any(|(own, power)| own == atom && is_negative(power));
                    !is_negative(power) || was_below || study.is_constant(*atom)
                };
                if quotient.terms().flat_map(|(rest, _)| rest).all(|factor| is_allowed(self, factor)) {
                    let quotient = quotient.to_node(self.graph());
                    guesses.push(self.graph().mul(quotient, factor));
                }
            }
        }
        guesses
    }

    /// Formulas from whose slope a power of this atom can come.
    fn primitives(&mut self, atom: Node, power: &Rational) -> Vec<Node> {
        let is_signed = self.range(atom).low < 0.0;
        let graph = self.graph();
        let mut found = vec![atom];
        if *power == Rational::NEG_ONE {
            let size = if is_signed { graph.call(Func::Abs, atom) } else { atom };
            found.push(graph.call(Func::Log, size));
        }
        match &*graph.shared(atom) {
            Expr::Call(Func::Sin, argument) => found.push(graph.call(Func::Cos, *argument)),
            Expr::Call(Func::Cos, argument) => found.push(graph.call(Func::Sin, *argument)),
            Expr::Call(Func::Sinh, argument) => found.push(graph.call(Func::Cosh, *argument)),
            Expr::Call(Func::Cosh, argument) => found.push(graph.call(Func::Sinh, *argument)),
            Expr::Call(Func::Sigmoid, argument) => found.push(graph.call(Func::Softplus, *argument)),
            Expr::Call(Func::Tanh, argument) => {
                let cosh = graph.call(Func::Cosh, *argument);
                found.push(graph.call(Func::Log, cosh));
            }
            Expr::Sum { constant, terms } if is_negative(power) && *constant > Rational::ZERO && terms.len() == 1 => {
                if let Expr::Product(factors) = &*graph.shared(terms[0].0)
                    && let [(form, square)] = &factors[..]
                    && *square == ratio(2, 1)
                    && !is_signed
                {
                    let rate = graph.constant(&terms[0].1 / constant);
                    let slope = graph.monomial([(rate, ratio(1, 2)), (*form, Rational::ONE)]);
                    found.push(graph.call(Func::Atan, slope));
                }
            }
            _ => {}
        }
        found
    }
}
