//! Refuses a formula that changes when an angle goes once round its circle.
//!
//! All angles turn at once, each by a random number of periods, so the search takes no longer for many of them.

use rand::Rng;

use crate::diagnostic::Error;
use crate::model::{Angle, Problem, Setting};
use crate::numeric::random::{normal, stream};
use crate::symbolic::{Expr, Node, rational};

/// A change counts if it is above this part of the size of the formula's terms.
const TOLERANCE: f64 = 1e-10;

/// Nodes evaluated in the search of one formula, within the fewest and the most trials.
const EFFORT: usize = 400_000;
const TRIALS: (usize, usize) = (4, 1000);

pub fn faults(problem: &Problem) -> Vec<Error> {
    let formulas = [
        (Setting::Energy, problem.energy.as_slice()),
        (Setting::Drift, &problem.drift),
        (Setting::RunningCost, &[problem.running_cost]),
        (Setting::TerminalCost, &[problem.terminal_cost]),
    ];
    let searched = formulas.into_iter().filter(|_| !problem.angles.is_empty());
    searched.filter_map(|(setting, roots)| Search::new(problem, roots).fault(setting)).collect()
}

struct Search<'a> {
    problem: &'a Problem,
    roots: &'a [Node],
    nodes: Vec<Node>,
}

impl<'a> Search<'a> {
    fn new(problem: &'a Problem, roots: &'a [Node]) -> Self {
        Search { problem, roots, nodes: problem.graph.reachable(roots) }
    }

    /// Each root's value, and the size of the terms that it adds up.
    fn values(&self, point: &[f64]) -> Vec<(f64, f64)> {
        let graph = &self.problem.graph;
        let mut values = vec![0.0; self.nodes.last().map_or(0, |last| last.index() + 1)];
        for &node in &self.nodes {
            values[node.index()] = graph.expr(node).apply(point, |child| values[child.index()]);
        }
        let size = |root: Node| match graph.expr(root) {
            Expr::Sum { terms, .. } => terms
                .iter()
                .map(|(term, weight)| rational::to_f64(weight).abs() * (values[term.index()].abs() + 1.0))
                .sum(),
            _ => 1.0,
        };
        self.roots.iter().map(|&root| (values[root.index()], size(root) + values[root.index()].abs())).collect()
    }

    /// By how much the formula changes when the angles make their turns.
    fn change(&self, point: &[f64], turns: &[(&Angle, f64)]) -> Option<f64> {
        let mut turned = point.to_vec();
        turns.iter().for_each(|(angle, count)| turned[angle.form[0].0] += count * angle.period);
        let differs = |((before, size), (after, _)): &((f64, f64), (f64, f64))| {
            (after - before).abs() > TOLERANCE * size || after.is_nan() != before.is_nan()
        };
        self.values(point).into_iter().zip(self.values(&turned)).find(differs).map(|(before, after)| after.0 - before.0)
    }

    fn fault(&self, setting: Setting) -> Option<Error> {
        let (problem, span) = (self.problem, self.problem.origin.span(setting)?);
        let mut random = stream(0, 0);
        let (point, mut turns) = (0..(EFFORT / self.nodes.len().max(1)).clamp(TRIALS.0, TRIALS.1)).find_map(|_| {
            let mut point: Vec<f64> = problem.start.mean.iter().map(|mean| mean + normal(&mut random)).collect();
            let mut turns = Vec::new();
            for angle in &problem.angles {
                point[angle.form[0].0] = random.gen_range(-1.0..1.0) * angle.period;
                turns.push((angle, [-1.0, 1.0, 2.0][random.gen_range(0..3)]));
            }
            self.change(&point, &turns).map(|_| (point, turns))
        })?;
        while turns.len() > 1 {
            let second = turns.split_off(turns.len() / 2);
            if self.change(&point, &turns).is_none() {
                turns = second;
            }
        }
        let (angle, _) = turns[0];
        let name = &problem.names[angle.form[0].0];
        let terms = problem.origin.terms.iter().filter(|term| term.setting == setting);
        let changed = terms.take(100).find(|term| Search::new(problem, &term.nodes).change(&point, &turns).is_some());
        let is_rounded = (1e-14..1e-2).contains(&(angle.period / std::f64::consts::TAU - 1.0).abs());
        let help = match setting {
            _ if is_rounded => "write the period exactly, as `2 * pi`",
            Setting::Energy => "use the angle inside `sin` and `cos`; a constant torque is written as a `drift`",
            _ => "use the angle inside `sin` and `cos`, as in `1 - cos(a - target)`",
        };
        let text = format!("`{}` lacks the period of `{name}`, which is {}", setting.name(), angle.period);
        let label = format!("this changes when `{name}` goes round its circle");
        Some(Error::at(changed.map_or(span, |term| term.span), text, label).with_help(help))
    }
}
