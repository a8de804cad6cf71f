//! Formulas whose indices may vary, so that one of them stands for many terms.

use std::cmp::Reverse;

use crate::model::Named;
use crate::symbolic::{Func, Graph, Node, Rational, rational};

/// The most loops that nest. A loop's variable is numbered by how many loops nest inside it.
pub const MOST_LOOPS: usize = 4;

/// `constant + Σ slope * loop variable`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Index {
    pub slopes: [i32; MOST_LOOPS],
    pub constant: i32,
}

impl Index {
    pub fn fixed(constant: i32) -> Index {
        Index { constant, ..Index::default() }
    }

    pub fn variable(number: usize) -> Index {
        Index { slopes: std::array::from_fn(|place| i32::from(place == number)), constant: 0 }
    }

    pub fn as_fixed(self) -> Option<i32> {
        (self == Index::fixed(self.constant)).then_some(self.constant)
    }

    fn value(self, turns: &Turns) -> i32 {
        self.constant + self.slopes.iter().zip(turns).map(|(slope, turn)| slope * turn).sum::<i32>()
    }
}

/// The value of each loop variable.
pub type Turns = [i32; MOST_LOOPS];

/// A weight and what it multiplies.
pub type Term = (Rational, Pattern);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Pattern {
    Pi,
    /// The empty product is 1.
    Product(Vec<(Pattern, Rational)>),
    Element {
        array: usize,
        degree: i32,
        indices: Vec<Index>,
    },
    Sum(Vec<Term>),
    Call(Func, Box<Pattern>),
    Select(Box<[Pattern; 3]>),
    /// The sum of `body` as a loop variable goes from one end to the other.
    Over {
        variable: usize,
        ends: [Index; 2],
        body: Box<Pattern>,
    },
    /// An element, and a value that belongs to it. A sum of these is a list.
    Entry(Box<[Pattern; 2]>),
}

impl Pattern {
    pub const ONE: Pattern = Pattern::Product(Vec::new());

    /// The terms in the order in which they are printed: by falling degree, then by index.
    pub fn sum(mut terms: Vec<Term>) -> Pattern {
        terms.sort_by_cached_key(|(_, term)| (*term == Pattern::ONE, Reverse(term.degree()), term.order()));
        Pattern::ordered_sum(terms)
    }

    pub fn ordered_sum(mut terms: Vec<Term>) -> Pattern {
        if matches!(&terms[..], [(weight, _)] if weight.is_one()) { terms.remove(0).1 } else { Pattern::Sum(terms) }
    }

    pub fn product(mut factors: Vec<(Pattern, Rational)>) -> Pattern {
        factors.sort_by_cached_key(|(base, _)| {
            let rank = match base {
                Pattern::Element { degree: 1, .. } => 2,
                Pattern::Element { .. } | Pattern::Over { .. } => 1,
                Pattern::Sum(_) => 3,
                _ => 4,
            };
            (base.degree() != 0, rank, base.order())
        });
        Pattern::Product(factors)
    }

    pub fn into_terms(self) -> Vec<Term> {
        match self {
            Pattern::Sum(terms) => terms,
            other => vec![(Rational::ONE, other)],
        }
    }

    /// A key that orders patterns alike wherever along a chain they stand.
    fn order(&self) -> impl Ord + use<> {
        let (loops, mut elements) = (self.loops(), Vec::new());
        if let Pattern::Over { ends, .. } = self {
            elements.push((0, ends.to_vec()));
        }
        self.visit(&mut |part| match part {
            Pattern::Element { array, indices, .. } if loops == 0 => elements.push((*array, indices.clone())),
            _ => {}
        });
        (Reverse(loops), elements, self.clone().split().0)
    }

    pub fn parts(&self) -> Vec<&Pattern> {
        match self {
            Pattern::Pi | Pattern::Element { .. } => Vec::new(),
            Pattern::Product(factors) => factors.iter().map(|(base, _)| base).collect(),
            Pattern::Sum(terms) => terms.iter().map(|(_, term)| term).collect(),
            Pattern::Call(_, inner) | Pattern::Over { body: inner, .. } => vec![inner],
            Pattern::Select(parts) => parts.iter().collect(),
            Pattern::Entry(parts) => parts.iter().collect(),
        }
    }

    pub fn visit<'a>(&'a self, visitor: &mut impl FnMut(&'a Pattern)) {
        visitor(self);
        self.parts().into_iter().for_each(|part| part.visit(visitor));
    }

    pub fn size(&self) -> usize {
        1 + self.parts().into_iter().map(Pattern::size).sum::<usize>()
    }

    /// How many loops nest in it.
    pub fn loops(&self) -> usize {
        match self {
            Pattern::Over { variable, .. } => variable + 1,
            _ => self.parts().into_iter().map(Pattern::loops).max().unwrap_or(0),
        }
    }

    /// A polynomial's degree. Any other function of the state counts as linear.
    pub fn degree(&self) -> i32 {
        let greatest = || self.parts().into_iter().map(Pattern::degree).max().unwrap_or(0);
        match self {
            Pattern::Element { degree, .. } => *degree,
            Pattern::Product(factors) => factors
                .iter()
                .map(|(base, power)| f64::from(base.degree()) * rational::to_f64(power))
                .sum::<f64>()
                .ceil() as i32,
            Pattern::Call(..) => i32::from(greatest() != 0),
            _ => greatest(),
        }
    }

    pub fn change_indices(&mut self, change: &mut impl FnMut(&mut Index)) {
        match self {
            Pattern::Pi => {}
            Pattern::Element { indices, .. } => indices.iter_mut().for_each(change),
            Pattern::Product(factors) => factors.iter_mut().for_each(|(base, _)| base.change_indices(change)),
            Pattern::Sum(terms) => terms.iter_mut().for_each(|(_, term)| term.change_indices(change)),
            Pattern::Call(_, inner) => inner.change_indices(change),
            Pattern::Select(parts) => parts.iter_mut().for_each(|part| part.change_indices(change)),
            Pattern::Entry(parts) => parts.iter_mut().for_each(|part| part.change_indices(change)),
            Pattern::Over { ends, body, .. } => {
                body.change_indices(change);
                ends.iter_mut().for_each(change);
            }
        }
    }

    /// The pattern with the constants of its indices set to 0, and those constants.
    pub fn split(mut self) -> (Pattern, Vec<i32>) {
        let mut constants = Vec::new();
        self.change_indices(&mut |index| constants.push(std::mem::take(&mut index.constant)));
        (self, constants)
    }

    /// The pattern at one turn of the loop just outside it.
    pub fn at(&self, variable: usize, turn: i32) -> Pattern {
        let mut fixed = self.clone();
        fixed.change_indices(&mut |index| index.constant += std::mem::take(&mut index.slopes[variable]) * turn);
        fixed
    }

    /// The nodes that the loops at its top add up. `None` if an index leaves its array.
    pub fn unrolled(&self, graph: &mut Graph, arrays: &[Named], mut turns: Turns) -> Option<Vec<Node>> {
        let mut node = |part: &Pattern| {
            let nodes = part.unrolled(graph, arrays, turns)?;
            Some(if let [only] = nodes[..] { only } else { graph.sum(nodes) })
        };
        if let Pattern::Over { variable, ends, body } = self {
            let mut nodes = Vec::new();
            for turn in ends[0].value(&turns)..=ends[1].value(&turns) {
                turns[*variable] = turn;
                nodes.extend(body.unrolled(graph, arrays, turns)?);
            }
            return Some(nodes);
        }
        let parts: Vec<Node> = self.parts().into_iter().map(&mut node).collect::<Option<_>>()?;
        Some(vec![match self {
            Pattern::Element { array, indices, .. } => {
                let Named { shape, nodes, .. } = &arrays[*array];
                let step = |place: usize, (index, &size): (&Index, &usize)| {
                    usize::try_from(index.value(&turns) - 1)
                        .ok()
                        .filter(|&inner| inner < size)
                        .map(|inner| place * size + inner)
                };
                nodes[indices.iter().zip(shape).try_fold(0, step)?]
            }
            Pattern::Product(factors) => {
                graph.monomial(parts.into_iter().zip(factors.iter().map(|(_, power)| power.clone())))
            }
            Pattern::Sum(terms) => graph.combine(parts.into_iter().zip(terms.iter().map(|(weight, _)| weight.clone()))),
            Pattern::Call(func, _) => graph.call(*func, parts[0]),
            Pattern::Select(_) => graph.select(parts[0], parts[1], parts[2]),
            Pattern::Entry(_) => entry_node(graph, parts[0], parts[1]),
            _ => graph.pi(),
        }])
    }
}

/// A node that tells one entry of a list from every other.
pub fn entry_node(graph: &mut Graph, element: Node, value: Node) -> Node {
    let other = graph.add(value, Node::ONE);
    graph.select(element, value, other)
}
