//! Patterns as formulas: loop variables get letters, and a loop along a whole array needs no index.

use super::Equation;
use super::pattern::{Index, MOST_LOOPS, Pattern};
use super::roll::is_along_whole_axis;
use crate::model::Named;
use crate::symbolic::rational::is_negative;
use crate::symbolic::{Formula, Loop, Rational};

/// A longer sum or list is cut short.
const MOST_TERMS: usize = 5000;

#[derive(Clone)]
pub struct Layout<'a> {
    arrays: &'a [Named],
    /// The letter of each loop variable in sight. An empty one is left out of the indices.
    letters: [String; MOST_LOOPS],
    depth: usize,
}

impl<'a> Layout<'a> {
    pub fn new(arrays: &'a [Named]) -> Self {
        Layout { arrays, letters: Default::default(), depth: 0 }
    }

    pub fn formula(&self, pattern: &Pattern) -> Formula {
        match pattern {
            Pattern::Pi => Formula::Name("pi".into()),
            Pattern::Product(_) => Formula::sum([(Rational::ONE, self.factors(pattern))]),
            Pattern::Element { array, indices, .. } => {
                let is_dropped =
                    |index: &&Index| (0..MOST_LOOPS).any(|at| index.slopes[at] != 0 && self.letters[at].is_empty());
                let indices: Vec<Formula> =
                    indices.iter().filter(|index| !is_dropped(index)).map(|index| self.index(index)).collect();
                let name = Formula::Name(self.arrays[*array].name.clone());
                if indices.is_empty() { name } else { Formula::Index(name.into(), indices) }
            }
            Pattern::Sum(terms) => {
                let mut shown: Vec<_> =
                    terms.iter().take(MOST_TERMS).map(|(weight, term)| (weight.clone(), self.factors(term))).collect();
                if matches!(&shown[..], [(first, _), (second, _)] if is_negative(first) && !is_negative(second)) {
                    shown.reverse();
                }
                let omitted =
                    (terms.len() > MOST_TERMS).then(|| (Rational::ONE, vec![(Formula::Omitted, Rational::ONE)]));
                Formula::sum(shown.into_iter().chain(omitted))
            }
            Pattern::Call(func, argument) => Formula::Call(func.name().into(), vec![self.formula(argument)]),
            Pattern::Select(parts) => Formula::Cases(parts.each_ref().map(|part| self.formula(part)).into()),
            Pattern::Over { .. } => {
                let (inner, loops, body) = self.enter(pattern);
                let short = self.without_indices(pattern).map(|layout| layout.formula(body).into());
                Formula::Over { body: inner.formula(body).into(), loops, short }
            }
            Pattern::Entry(parts) => self.formula(&parts[1]),
        }
    }

    /// One equation for each entry of a list, or loop of them, in the order of the elements.
    pub fn entries(&self, label: &str, mut entries: Vec<Pattern>) -> Vec<Equation> {
        entries.sort_by_cached_key(first_element);
        let equation = |entry: &Pattern| {
            let (inner, loops, body) = self.enter(entry);
            let sides = |layout: &Layout| {
                let element = layout.formula(body.parts()[0]);
                let left = if label.is_empty() { element } else { Formula::Call(label.into(), vec![element]) };
                (left, layout.formula(body))
            };
            let (left, right) = sides(&inner);
            Equation { left, right, loops, short: self.without_indices(entry).map(|layout| sides(&layout)) }
        };
        let omitted = (entries.len() > MOST_TERMS).then(|| Equation::new(Formula::Omitted, Formula::Omitted));
        entries.iter().take(MOST_TERMS).map(equation).chain(omitted).collect()
    }

    /// The layout inside the loops at the top of `pattern`, those loops, and their body.
    fn enter<'p>(&self, mut pattern: &'p Pattern) -> (Layout<'a>, Vec<Loop>, &'p Pattern) {
        let (mut inner, mut loops) = (self.clone(), Vec::new());
        while let Pattern::Over { variable, ends, body } = pattern {
            let letters =
                (0..).map(|n: usize| format!("{}{}", ["i", "j", "k", "l", "m", "n"][n % 6], "_".repeat(n / 6)));
            let mut free = letters.filter(|letter| self.arrays.iter().all(|array| array.name != *letter));
            let letter = free.nth(inner.depth).unwrap_or_default();
            loops.push(Loop { variable: letter.clone(), first: inner.index(&ends[0]), last: inner.index(&ends[1]) });
            (inner.letters[*variable], inner.depth, pattern) = (letter, inner.depth + 1, body);
        }
        (inner, loops, pattern)
    }

    /// The layout in which the loops at the top of `pattern` act on whole arrays, if they are always the last indices.
    fn without_indices(&self, mut pattern: &Pattern) -> Option<Layout<'a>> {
        let (mut inner, mut tail) = (self.clone(), Vec::new());
        while let Pattern::Over { variable, body, .. } = pattern {
            is_along_whole_axis(pattern, self.arrays).then_some(())?;
            inner.letters[*variable].clear();
            tail.push(Index::variable(*variable));
            pattern = body;
        }
        let is_elementwise = |part: &Pattern| {
            let uses = |indices: &[Index]| indices.iter().filter(|index| tail.contains(index)).count();
            let mut nested = 0;
            match part {
                Pattern::Element { indices, .. } => {
                    uses(indices) == 0 || (indices.ends_with(&tail) && uses(indices) == tail.len())
                }
                Pattern::Over { .. } => {
                    part.visit(&mut |part| {
                        nested += if let Pattern::Element { indices, .. } = part { uses(indices) } else { 0 }
                    });
                    nested == 0
                }
                _ => true,
            }
        };
        let mut holds = !tail.is_empty();
        pattern.visit(&mut |part| holds = holds && is_elementwise(part));
        holds.then_some(inner)
    }

    fn factors(&self, term: &Pattern) -> Vec<(Formula, Rational)> {
        match term {
            Pattern::Product(factors) => {
                factors.iter().map(|(base, power)| (self.formula(base), power.clone())).collect()
            }
            _ => vec![(self.formula(term), Rational::ONE)],
        }
    }

    fn index(&self, index: &Index) -> Formula {
        let letter = |at: usize| (index.slopes[at], vec![(Formula::Name(self.letters[at].clone()), Rational::ONE)]);
        let mut terms: Vec<_> = (0..MOST_LOOPS).rev().map(letter).chain([(index.constant, Vec::new())]).collect();
        terms.retain(|(number, _)| *number != 0);
        terms.sort_by_key(|(number, _)| *number < 0);
        Formula::sum(terms.into_iter().map(|(number, factors)| (number.into(), factors)))
    }
}

/// The array and the indices of the first element that an entry, or a loop of them, is for.
fn first_element(entry: &Pattern) -> Option<(usize, Vec<Index>)> {
    match entry {
        Pattern::Over { variable, ends, body } => first_element(&body.at(*variable, ends[0].constant)),
        Pattern::Entry(parts) => first_element(&parts[0]),
        Pattern::Element { array, indices, .. } => Some((*array, indices.clone())),
        _ => None,
    }
}
