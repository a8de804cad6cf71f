//! A problem's formulas and its effective potential, written as a person would write them.
//!
//! The derivation runs on a [`Sketch`], in which the user's names are still there. Terms are collected, like terms
//! are rolled up into sums over an index, and of the few ways to do all that, the shortest is kept.

mod algebra;
mod chain_rule;
mod equation;
mod layout;
mod pattern;
mod reading;
mod roll;
mod writer;

pub use equation::{Equation, latex, text};

use crate::model::{Problem, Setting, Sketch};
use crate::symbolic::Node;
use writer::Writer;

/// With more nodes than this, the first way that comes out short is taken, and the others are not tried.
const SMALL: usize = 3000;

/// About a screen of text.
const SHORT: usize = 3000;

/// Formulas that take more bytes than this are not written out.
const LARGEST: usize = 100 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// The `let`s that depend on the state.
    Names,
    Energy,
    Drift,
    RunningCost,
    TerminalCost,
    Potential,
}

/// The equations for `parts`, after those of any abbreviations. E and the potential are left out if E is not known.
/// There are none for a problem of hundreds of thousands of terms.
pub fn equations(problem: &Problem, parts: &[Part]) -> Vec<Equation> {
    if problem.graph.bytes() > LARGEST {
        return Vec::new();
    }
    let origin = &problem.origin;
    let is_recovered = problem.energy.is_some() && origin.span(Setting::Drift).is_some();
    let has_tables =
        origin.definitions.iter().any(|named| named.nodes.len() > 1 && problem.graph.value(named.nodes[0]).is_some());
    // Each way, and by how much its length is multiplied: dropping the user's names must save much.
    let ways = [(Some(true), 5), (Some(false), 4), (None, 10)];
    let mut best: Option<(usize, Vec<Equation>)> = None;
    for (constants, weight) in ways {
        let sketch = match constants {
            Some(constants) if is_recovered || (constants && !has_tables) => None,
            Some(constants) => Sketch::named(problem, constants),
            None => Some(Sketch::plain(problem)),
        };
        let Some(sketch) = sketch else { continue };
        let equations = Writer::new(problem, sketch).equations(parts);
        let length = length(&equations);
        if best.as_ref().is_none_or(|(least, _)| length * weight < *least) {
            best = Some((length * weight, equations));
        }
        if problem.graph.node_count() > SMALL && (length < SHORT || problem.graph.bytes() > LARGEST / 10) {
            break;
        }
    }
    best.map(|(_, equations)| equations).unwrap_or_default()
}

/// What `socc derive` prints: the drift and the effective potential, and E if it was recovered from a drift.
pub fn derivation(problem: &Problem) -> Vec<Equation> {
    let parts = [Part::Energy, Part::Drift, Part::Potential];
    equations(problem, &parts[usize::from(problem.origin.span(Setting::Drift).is_none())..])
}

/// Any node of the problem's graph on one line, with its terms collected and rolled up.
pub fn show(problem: &Problem, node: Node) -> String {
    let alone = Problem { energy: Some(Node::ZERO), running_cost: node, ..problem.clone() };
    let mut equations = Writer::new(&alone, Sketch::plain(&alone)).collected_cost();
    let main = equations.pop().map(|equation| equation.right.text()).unwrap_or_default();
    equations
        .iter()
        .fold(main, |line, equation| format!("{line}, where {} = {}", equation.left.text(), equation.right.text()))
}

fn length(equations: &[Equation]) -> usize {
    equations.iter().map(|equation| equation.left.text().len() + equation.right.text().len()).sum()
}
