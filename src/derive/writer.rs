//! The equations of one sketch.

use rustc_hash::FxHashMap;

use super::algebra::Kept;
use super::reading::Reading;
use super::{Equation, Part, SMALL, chain_rule, length};
use crate::model::{Problem, Setting, Sketch};
use crate::symbolic::rational::ratio;
use crate::symbolic::{Expr, Node, Rational};

/// A part that is used twice gets a name from one of these sizes on. The first keeps the text from growing
/// exponentially; the second is taken if it makes the whole much shorter.
const NAMED_FROM: [usize; 2] = [600, 8];

/// At most this many numbers are looked for among the terms of a formula.
const MOST_FOLDED: usize = 32;

pub struct Writer<'a> {
    pub problem: &'a Problem,
    pub sketch: Sketch,
    pub kept: Kept,
    /// The number of the sketch's own arrays. Abbreviations follow them.
    pub own_arrays: usize,
}

/// What is to be written: one number or the entries of a list, in each of the forms to choose from.
pub struct Subject {
    pub label: &'static str,
    /// For a list, the variables that its entries belong to.
    pub elements: Vec<Node>,
    pub forms: Vec<Vec<Node>>,
}

impl<'a> Writer<'a> {
    pub fn new(problem: &'a Problem, mut sketch: Sketch) -> Self {
        let named: FxHashMap<Node, bool> = sketch
            .arrays
            .iter()
            .flat_map(|array| array.nodes.iter().map(|&node| (node, array.shape.is_empty())))
            .collect();
        let mut kept = Kept::default();
        for (place, meaning) in sketch.meanings.iter().enumerate() {
            let (variable, Some(meaning)) = (sketch.graph.var(problem.dim() + place), *meaning) else { continue };
            if !named.contains_key(&variable) {
                kept.unnamed.insert(variable, meaning);
            }
            if named.get(&variable) != Some(&false) && kept.scalars.len() < MOST_FOLDED {
                match sketch.graph.expr(meaning) {
                    Expr::Product(factors) if factors.len() == 1 && factors[0].1 == ratio(1, 2) => {
                        let square = kept.unnamed.get(&factors[0].0).unwrap_or(&factors[0].0);
                        kept.scalars.insert(0, ((variable, ratio(2, 1)), *square));
                    }
                    _ => kept.scalars.push(((variable, Rational::ONE), meaning)),
                }
            }
        }
        Writer { problem, own_arrays: sketch.arrays.len(), sketch, kept }
    }

    pub fn equations(mut self, parts: &[Part]) -> Vec<Equation> {
        let is_derived = parts.iter().any(|part| matches!(part, Part::Drift | Part::Potential));
        let derived = self
            .sketch
            .energy
            .filter(|_| is_derived)
            .map(|energy| chain_rule::derive(self.problem, &mut self.sketch, &self.kept, energy));
        let is_recovered = self.problem.origin.span(Setting::Drift).is_some();
        let given = |label, node| Subject { label, elements: Vec::new(), forms: vec![vec![node]] };
        let mut subjects = Vec::new();
        for part in parts {
            match (part, &derived) {
                (Part::Names, _) => {
                    let elements = self.sketch.arrays.iter().flat_map(|array| &array.nodes);
                    let (elements, meanings) = elements.filter_map(|&node| Some((node, self.meaning(node)?))).unzip();
                    subjects.push(Subject { label: "", elements, forms: vec![meanings] });
                }
                (Part::Energy, _) if is_recovered => {
                    subjects.extend(self.sketch.energy.map(|energy| self.collected("E", vec![energy])))
                }
                (Part::Energy, _) => subjects.extend(self.sketch.energy.map(|energy| given("E", energy))),
                (Part::RunningCost, _) => subjects.push(given("f", self.sketch.running_cost)),
                (Part::TerminalCost, _) => subjects.push(given("g", self.sketch.terminal_cost)),
                (Part::Potential, Some(derived)) => subjects.push(self.collected("potential", vec![derived.potential])),
                (Part::Potential, None) => {}
                (Part::Drift, _) => {
                    let written = self.sketch.drift.iter().map(|&node| self.meaning(node).unwrap_or(node));
                    let drift = derived.as_ref().map_or(written.collect(), |derived| derived.drift.clone());
                    let elements = (0..self.problem.dim()).map(|index| self.sketch.graph.var(index)).collect();
                    subjects.push(Subject { elements, ..self.collected("drift", drift) });
                }
            }
        }
        self.write(&subjects)
    }

    pub fn collected_cost(mut self) -> Vec<Equation> {
        let subject = self.collected("f", vec![self.sketch.running_cost]);
        self.write(&[subject])
    }

    pub fn meaning(&self, node: Node) -> Option<Node> {
        let Expr::Var(index) = self.sketch.graph.expr(node) else { return None };
        *self.sketch.meanings.get(index.checked_sub(self.problem.dim())?)?
    }

    fn collected(&mut self, label: &'static str, nodes: Vec<Node>) -> Subject {
        let graph = &mut self.sketch.graph;
        let expanded = self.kept.expanded(graph, &nodes, nodes.len() > 1);
        let tidied: Vec<Node> = nodes.iter().map(|&node| self.kept.tidied(graph, node, 1)).collect();
        let mut forms: Vec<Vec<Node>> = expanded.into_iter().chain([tidied]).collect();
        forms.dedup();
        Subject { label, elements: Vec::new(), forms }
    }

    fn write(&mut self, subjects: &[Subject]) -> Vec<Equation> {
        let mut reading = Reading::new(self, NAMED_FROM[0]);
        let chosen: Vec<&[Node]> = subjects.iter().map(|subject| reading.shortest_form(subject)).collect();
        let roots = chosen.concat();
        let whole = reading.equations(subjects, &chosen);
        // A large formula is read again only if its text repeats much.
        let nodes = self.sketch.graph.reachable(&roots).len();
        if length(&whole) < if nodes > SMALL { 50 * nodes } else { 400 } {
            return whole;
        }
        let abbreviated = Reading::new(self, NAMED_FROM[1]).equations(subjects, &chosen);
        if 4 * length(&abbreviated) < 3 * length(&whole) { abbreviated } else { whole }
    }
}
