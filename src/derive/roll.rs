//! Rolls the terms of a sum up into loops.
//!
//! Terms that differ only in their indices are points of a lattice, and points in a row are the turns of one loop.
//! The loops are terms in their turn, so doing it again finds rectangles and triangles.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::pattern::{Index, MOST_LOOPS, Pattern, Term};
use crate::model::Named;
use crate::symbolic::{Graph, Node, Rational};

/// Fewer terms are a loop only if they run along a whole axis, or each has more parts than `LONG_TERM`.
const SHORTEST: usize = 3;
const LONG_TERM: usize = 14;

/// The most turns at each end that a loop gives up to share its range with others.
const MOST_PEELED: i32 = 2;

type Point = Vec<i32>;

/// A term, and the nodes that it adds up, where they are known.
pub type Item = (Term, Vec<Node>);

/// The item that each weighted node belongs to.
type Owners = FxHashMap<(Rational, Node), usize>;

pub struct Roller<'a> {
    pub graph: &'a mut Graph,
    pub arrays: &'a [Named],
}

impl Roller<'_> {
    pub fn roll(&mut self, mut items: Vec<Item>) -> Vec<Term> {
        while items.len() > 1 {
            let count = items.len();
            items = self.roll_once(items);
            if items.len() == count {
                break;
            }
        }
        items.into_iter().map(|(term, _)| term).collect()
    }

    fn roll_once(&mut self, items: Vec<Item>) -> Vec<Item> {
        let mut groups: FxHashMap<Term, BTreeMap<Point, Vec<Node>>> = FxHashMap::default();
        let (mut loops, mut rest) = (Vec::new(), Vec::new());
        for ((weight, pattern), nodes) in items {
            let (shape, point) = pattern.split();
            let group = groups.entry((weight.clone(), shape.clone())).or_default();
            // Opening a shared sum can give the same term twice.
            if let Some(twin) = group.insert(point.clone(), nodes) {
                rest.push(((weight, filled(&shape, &point)), twin));
            }
        }
        let mut groups: Vec<_> = groups.into_iter().collect();
        groups.sort_by(|a, b| a.0.cmp(&b.0));
        for ((weight, shape), mut points) in groups {
            while points.len() > 1 && shape.loops() < MOST_LOOPS {
                let found = steps(&points)
                    .into_iter()
                    .map(|step| self.take_rows(&shape, &mut points, &step))
                    .find(|rows| !rows.is_empty());
                let Some(rows) = found else { break };
                loops.extend(rows.into_iter().map(|(row, nodes)| ((weight.clone(), row), nodes)));
            }
            rest.extend(points.into_iter().map(|(point, nodes)| ((weight.clone(), filled(&shape, &point)), nodes)));
        }
        if loops.iter().any(|((_, row), _)| row.loops() > 1) {
            let mut owners = Owners::default();
            for (place, ((weight, _), nodes)) in rest.iter().enumerate() {
                owners.extend(nodes.iter().map(|&node| ((weight.clone(), node), place)));
            }
            let mut rest: Vec<Option<Item>> = rest.into_iter().map(Some).collect();
            loops
                .iter_mut()
                .filter(|((_, row), _)| row.loops() > 1)
                .for_each(|row| self.lengthen(row, &owners, &mut rest));
            return loops.into_iter().chain(rest.into_iter().flatten()).collect();
        }
        loops.into_iter().chain(rest).collect()
    }

    /// Takes out the rows of points that lie one `step` apart, each as a loop.
    fn take_rows(
        &self,
        shape: &Pattern,
        points: &mut BTreeMap<Point, Vec<Node>>,
        step: &Point,
    ) -> Vec<(Pattern, Vec<Node>)> {
        let moved =
            |point: &Point, times: i32| point.iter().zip(step).map(|(at, by)| at + by * times).collect::<Point>();
        let starts: Vec<Point> =
            points.keys().filter(|point| !points.contains_key(&moved(point, -1))).cloned().collect();
        let mut rows = Vec::new();
        for start in starts {
            let count = (1..).take_while(|&turn| points.contains_key(&moved(&start, turn))).count() + 1;
            let Some(row) = (count > 1).then(|| as_loop(shape, &start, step, count)) else { continue };
            let is_long_pair = step.iter().all(|by| by.abs() <= 1) && shape.size() > LONG_TERM;
            if count >= SHORTEST || is_long_pair || is_along_whole_axis(&row, self.arrays) {
                let nodes: Vec<Vec<Node>> =
                    (0..count as i32).filter_map(|turn| points.remove(&moved(&start, turn))).collect();
                rows.push((row, if nodes.iter().any(Vec::is_empty) { Vec::new() } else { nodes.concat() }));
            }
        }
        rows
    }

    /// Takes in the turns just outside a loop, whose inner loops were too short to be seen as such.
    fn lengthen(&mut self, ((weight, row), covered): &mut Item, owners: &Owners, rest: &mut [Option<Item>]) {
        let Pattern::Over { variable, ends, body } = row else { return };
        for (end, outward) in ends.iter_mut().zip([-1, 1]) {
            while let Some(mut nodes) =
                body.at(*variable, end.constant + outward).unrolled(self.graph, self.arrays, [0; MOST_LOOPS])
            {
                let places: BTreeSet<usize> =
                    nodes.iter().filter_map(|&node| owners.get(&(weight.clone(), node)).copied()).collect();
                let mut offered: Vec<Node> =
                    places.iter().flat_map(|&place| &rest[place]).flat_map(|(_, nodes)| nodes).copied().collect();
                offered.sort_unstable();
                nodes.sort_unstable();
                if nodes.is_empty() || nodes != offered {
                    break;
                }
                places.into_iter().for_each(|place| rest[place] = None);
                if !covered.is_empty() {
                    covered.extend(nodes);
                }
                end.constant += outward;
            }
        }
    }
}

fn filled(shape: &Pattern, point: &[i32]) -> Pattern {
    let (mut pattern, mut constants) = (shape.clone(), point.iter());
    pattern.change_indices(&mut |index| index.constant = *constants.next().unwrap_or(&0));
    pattern
}

/// The likeliest steps from one point of a row to the next.
fn steps(points: &BTreeMap<Point, Vec<Node>>) -> Vec<Point> {
    let sorted: Vec<&Point> = points.keys().take(2000).collect();
    let commonest = |lag: usize| {
        let mut counts: BTreeMap<Point, usize> = BTreeMap::new();
        for (from, to) in sorted.iter().zip(sorted.iter().skip(lag)) {
            *counts.entry(from.iter().zip(*to).map(|(from, to)| to - from).collect()).or_default() += 1;
        }
        let mut steps: Vec<(Point, usize)> =
            counts.into_iter().filter(|(step, _)| step.iter().all(|by| by.abs() <= 1000)).collect();
        steps.sort_by_key(|(_, count)| Reverse(*count));
        steps.into_iter().take(2).map(|(step, _)| step)
    };
    (1..=3).flat_map(commonest).collect()
}

fn as_loop(shape: &Pattern, start: &[i32], step: &[i32], count: usize) -> Pattern {
    // The loop variable follows the middle one of the indices that move least: `x[i - 1]`, `x[i]`, `x[i + 1]`.
    let slowest = step.iter().copied().filter(|by| *by != 0).min_by_key(|by| (by.abs(), -by)).unwrap_or(1);
    let mut movers: Vec<i32> = start.iter().zip(step).filter(|(_, by)| **by == slowest).map(|(at, _)| *at).collect();
    let is_plain: Vec<bool> = plain_indices(shape);
    let plain: Vec<i32> =
        (0..start.len()).filter(|&place| step[place] == slowest && is_plain[place]).map(|place| start[place]).collect();
    if !plain.is_empty() {
        movers = plain;
    }
    movers.sort_unstable();
    movers.dedup();
    let first = (movers[(movers.len() - 1) / 2] + slowest.abs() - 1).div_euclid(slowest.abs());
    let (variable, mut body, mut places) = (shape.loops(), shape.clone(), start.iter().zip(step));
    body.change_indices(&mut |index| {
        let (at, by) = places.next().unwrap_or((&0, &0));
        (index.constant, index.slopes[variable]) = (at - by * first, *by);
    });
    Pattern::Over { variable, ends: [first, first + count as i32 - 1].map(Index::fixed), body: body.into() }
}

/// For each index, whether it is an element's own: not the end of a loop, and not moved by an inner one.
fn plain_indices(shape: &Pattern) -> Vec<bool> {
    match shape {
        Pattern::Element { indices, .. } => indices.iter().map(|index| index.as_fixed().is_some()).collect(),
        Pattern::Over { body, .. } => [plain_indices(body), vec![false; 2]].concat(),
        _ => shape.parts().into_iter().flat_map(plain_indices).collect(),
    }
}

/// Whether a loop's variable is only ever a whole index, and runs along the whole of that axis.
pub fn is_along_whole_axis(row: &Pattern, arrays: &[Named]) -> bool {
    let Pattern::Over { variable, ends, body } = row else { return false };
    let mut is_whole = ends[0] == Index::fixed(1);
    body.visit(&mut |part| match part {
        Pattern::Element { array, indices, .. } => {
            for (index, &size) in
                indices.iter().zip(&arrays[*array].shape).filter(|(index, _)| index.slopes[*variable] != 0)
            {
                is_whole &= *index == Index::variable(*variable) && ends[1] == Index::fixed(size as i32);
            }
        }
        Pattern::Over { ends, .. } => is_whole &= ends.iter().all(|end| end.slopes[*variable] == 0),
        _ => {}
    });
    is_whole
}

/// Joins loops over one range into one. With `peel`, also those whose ranges differ a little, as along a chain.
pub fn joined(terms: Vec<Term>, peel: bool) -> Pattern {
    let range = |term: &Pattern| match term {
        Pattern::Over { variable, ends, .. } => Some((*variable, *ends)),
        _ => None,
    };
    let (mut loops, mut rest): (Vec<Term>, Vec<Term>) = terms.into_iter().partition(|(_, term)| range(term).is_some());
    let (mut sums, mut middle) = (Vec::new(), None);
    loops.sort_by_key(|(_, term)| range(term).map(|(_, ends)| ends[1].constant - ends[0].constant));
    while let Some((variable, mut shared)) = loops.first().and_then(|(_, term)| range(term)) {
        let can_peel = peel && variable == 0 && shared.iter().all(|end| end.as_fixed().is_some());
        let shortest = shared;
        let is_near = |term: &mut Term| {
            let Some((_, ends)) = range(&term.1).filter(|(other, _)| *other == variable) else { return false };
            let near =
                |(a, b): (&Index, &Index)| a.slopes == b.slopes && (a.constant - b.constant).abs() <= MOST_PEELED;
            let common = [ends[0].max(shared[0]), ends[1].min(shared[1])];
            let is_near = ends == shortest
                || (can_peel && ends.iter().zip(&shortest).all(near) && common[1].constant - common[0].constant >= 2);
            shared = if is_near { common } else { shared };
            is_near
        };
        let group: Vec<Term> = loops.extract_if(.., is_near).collect();
        if group.len() == 1 {
            sums.extend(group);
            continue;
        }
        let mut bodies = Vec::new();
        for (weight, term) in group {
            let Pattern::Over { ends, body, .. } = term else { continue };
            let turns = (ends[0].constant..shared[0].constant).chain(shared[1].constant + 1..=ends[1].constant);
            rest.extend(turns.map(|turn| (weight.clone(), body.at(variable, turn))));
            middle = middle.or((ends != shared).then(|| (shared[0].constant + shared[1].constant) / 2));
            bodies.push((weight, *body));
        }
        sums.push((Rational::ONE, Pattern::Over { variable, ends: shared, body: joined(bodies, false).into() }));
    }
    let mut terms = Pattern::sum(sums.into_iter().chain(rest).collect()).into_terms();
    if let Some(middle) = middle {
        // The sum, then one end of the chain, then the other.
        let side = |term: &Pattern| term.clone().split().1.first().map_or(3, |&site| 1 + u8::from(site > middle));
        terms.sort_by_cached_key(|(_, term)| if term.loops() > 0 { 0 } else { side(term) });
    }
    Pattern::ordered_sum(terms)
}
