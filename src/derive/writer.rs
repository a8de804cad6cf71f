//! The equations of one sketch.

use rustc_hash::FxHashMap;

use super::algebra::{self, Kept};
use super::layout::Layout;
use super::pattern::{Index, Pattern, entry_node};
use super::roll::{Item, Roller, joined};
use super::{Equation, Part, SMALL, chain_rule, length};
use crate::model::{Named, Problem, Sketch};
use crate::symbolic::rational::ratio;
use crate::symbolic::{Expr, Formula, Node, Rational};

/// A part that is used twice gets a name from one of these sizes on. The first keeps the text from growing
/// exponentially; the second is taken if it makes the whole much shorter.
const NAMED_FROM: [usize; 2] = [600, 8];

/// A shorter product reads better than a name for it.
const LONG_PRODUCT: usize = 30;

/// A part that nests deeper gets a name.
const DEEPEST: usize = 40;

/// At most this many numbers are looked for among the terms of a formula.
const MOST_FOLDED: usize = 32;

pub struct Writer<'a> {
    problem: &'a Problem,
    sketch: Sketch,
    kept: Kept,
    /// The number of the sketch's own arrays. Abbreviations follow them.
    own_arrays: usize,
}

/// What is to be written: one number or the entries of a list, in each of the forms to choose from.
struct Subject {
    label: &'static str,
    /// For a list, the variables that its entries belong to.
    elements: Vec<Node>,
    forms: Vec<Vec<Node>>,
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
        let is_recovered = self.problem.origin.span(crate::model::Setting::Drift).is_some();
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

    fn meaning(&self, node: Node) -> Option<Node> {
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
        let mut patterns = Patterns::new(self, NAMED_FROM[0]);
        let chosen: Vec<&[Node]> = subjects.iter().map(|subject| patterns.shortest_form(subject)).collect();
        let roots = chosen.concat();
        let whole = patterns.equations(subjects, &chosen);
        if self.sketch.graph.reachable(&roots).len() > SMALL || length(&whole) < 400 {
            return whole;
        }
        let abbreviated = Patterns::new(self, NAMED_FROM[1]).equations(subjects, &chosen);
        if 4 * length(&abbreviated) < 3 * length(&whole) { abbreviated } else { whole }
    }
}

/// The pattern of each node, made from those below it.
struct Patterns<'a, 'b> {
    writer: &'a mut Writer<'b>,
    named_from: usize,
    /// Each pattern, with how deep it nests.
    known: FxHashMap<Node, (Pattern, usize)>,
    places: FxHashMap<Node, (usize, usize)>,
    abbreviations: Vec<Pattern>,
}

impl<'a, 'b> Patterns<'a, 'b> {
    fn new(writer: &'a mut Writer<'b>, named_from: usize) -> Self {
        writer.sketch.arrays.truncate(writer.own_arrays);
        let arrays = writer.sketch.arrays.iter().enumerate();
        let places = arrays.flat_map(|(array, named)| {
            named.nodes.iter().enumerate().map(move |(place, &node)| (node, (array, place)))
        });
        Patterns {
            places: places.collect(),
            writer,
            named_from,
            known: FxHashMap::default(),
            abbreviations: Vec::new(),
        }
    }

    /// The form that is multiplied out comes first, and is kept unless it is a quarter longer.
    fn shortest_form<'c>(&mut self, subject: &'c Subject) -> &'c [Node] {
        let [expanded, tidied] = &subject.forms[..] else { return &subject.forms[0] };
        let [first, second] = [expanded, tidied].map(|nodes| {
            self.learn(nodes);
            length(&self.lines(subject, nodes))
        });
        if 4 * first <= 5 * second { expanded } else { tidied }
    }

    fn equations(mut self, subjects: &[Subject], chosen: &[&[Node]]) -> Vec<Equation> {
        self.learn(&chosen.concat());
        let lines: Vec<Equation> =
            subjects.iter().zip(chosen).flat_map(|(subject, nodes)| self.lines(subject, nodes)).collect();
        let (arrays, own) = (&self.writer.sketch.arrays, self.writer.own_arrays);
        let used: rustc_hash::FxHashSet<Node> = self.below(&chosen.concat()).into_iter().collect();
        let abbreviations =
            arrays[own..].iter().zip(&self.abbreviations).filter(|(named, _)| used.contains(&named.nodes[0]));
        let equation = |(named, pattern): (&Named, &Pattern)| {
            Equation::new(Formula::Name(named.name.clone()), Layout::new(arrays).formula(pattern))
        };
        abbreviations.map(equation).chain(lines).collect()
    }

    fn lines(&mut self, subject: &Subject, nodes: &[Node]) -> Vec<Equation> {
        if let ([], [node]) = (&subject.elements[..], nodes) {
            let formula = Layout::new(&self.writer.sketch.arrays).formula(&self.known[node].0);
            return vec![Equation::new(Formula::Name(subject.label.into()), formula)];
        }
        let entry = |(&element, &value): (&Node, &Node)| -> Item {
            let pattern = Pattern::Entry(Box::new([self.element(element), self.known[&value].0.clone()]));
            ((Rational::ONE, pattern), vec![entry_node(&mut self.writer.sketch.graph, element, value)])
        };
        let entries = subject.elements.iter().zip(nodes).map(entry).collect();
        let Sketch { graph, arrays, .. } = &mut self.writer.sketch;
        let entries = Roller { graph, arrays }.roll(entries).into_iter().map(|(_, entry)| entry).collect();
        Layout::new(arrays).entries(subject.label, entries)
    }

    /// The nodes that are written out for `roots`, children first.
    fn below(&self, roots: &[Node]) -> Vec<Node> {
        let mut roots = roots.to_vec();
        loop {
            let nodes = self.writer.sketch.graph.reachable(&roots);
            let meanings = nodes.iter().filter_map(|node| self.writer.kept.unnamed.get(node));
            let missing: Vec<Node> =
                meanings.copied().filter(|meaning| nodes.binary_search(meaning).is_err()).collect();
            if missing.is_empty() {
                return nodes;
            }
            roots.extend(missing);
        }
    }

    fn learn(&mut self, roots: &[Node]) {
        let nodes = self.below(roots);
        let mut uses: FxHashMap<Node, usize> = FxHashMap::default();
        nodes
            .iter()
            .flat_map(|&node| self.writer.sketch.graph.expr(node).children())
            .for_each(|child| *uses.entry(child).or_default() += 1);
        for node in nodes {
            if self.known.contains_key(&node) {
                continue;
            }
            let inner = self.writer.kept.unnamed.get(&node).copied();
            let children = self.writer.sketch.graph.expr(node).children().chain(inner);
            let depth = 1 + children.map(|child| self.known[&child].1).max().unwrap_or(0);
            let pattern = self.pattern(node);
            let is_shared = uses.get(&node).is_some_and(|&uses| uses > 1);
            let least = if matches!(pattern, Pattern::Product(_)) {
                self.named_from.max(LONG_PRODUCT)
            } else {
                self.named_from
            };
            let is_named = depth > DEEPEST || (is_shared && pattern.size() >= least);
            let entry = if is_named { (self.abbreviate(node, pattern), 1) } else { (pattern, depth) };
            self.known.insert(node, entry);
        }
    }

    fn abbreviate(&mut self, node: Node, pattern: Pattern) -> Pattern {
        let (origin, arrays) = (&self.writer.problem.origin, &mut self.writer.sketch.arrays);
        let mut name = format!("a{}", self.abbreviations.len() + 1);
        while origin.states.iter().chain(&origin.definitions).any(|named| named.name == name) {
            name.insert(0, 'a');
        }
        arrays.push(Named { name, shape: Vec::new(), nodes: vec![node] });
        let element = Pattern::Element { array: arrays.len() - 1, degree: pattern.degree(), indices: Vec::new() };
        self.abbreviations.push(pattern);
        element
    }

    fn element(&self, variable: Node) -> Pattern {
        let (writer, &(array, place)) = (&self.writer, &self.places[&variable]);
        let is_state = matches!(writer.sketch.graph.expr(variable), Expr::Var(index) if *index < writer.problem.dim());
        let indices = match writer.sketch.arrays[array].shape[..] {
            [] => vec![],
            [_, columns] => vec![place / columns, place % columns],
            _ => vec![place],
        };
        // A name for something of the state sorts before the coordinates.
        let degree = if writer.meaning(variable).is_some() { 2 } else { i32::from(is_state) };
        Pattern::Element {
            array,
            degree,
            indices: indices.into_iter().map(|index| Index::fixed(index as i32 + 1)).collect(),
        }
    }

    fn pattern(&mut self, node: Node) -> Pattern {
        let of = |node: &Node| if *node == Node::ONE { Pattern::ONE } else { self.known[node].0.clone() };
        match &*self.writer.sketch.graph.shared(node) {
            Expr::Const(number) if number.is_zero() => Pattern::Sum(Vec::new()),
            Expr::Const(number) => Pattern::sum(vec![(number.clone(), Pattern::ONE)]),
            Expr::Pi => Pattern::Pi,
            Expr::Var(_) => self.writer.kept.unnamed.get(&node).map_or_else(|| self.element(node), of),
            Expr::Product(factors) => {
                Pattern::product(factors.iter().map(|(base, power)| (of(base), power.clone())).collect())
            }
            Expr::Call(func, argument) => Pattern::Call(*func, of(argument).into()),
            Expr::Select { test, positive, otherwise } => Pattern::Select([test, positive, otherwise].map(of).into()),
            Expr::Sum { .. } => {
                let mut items: Vec<Item> = Vec::new();
                for (term, weight) in algebra::terms(&self.writer.sketch.graph, node) {
                    match of(&term) {
                        Pattern::Sum(inner) => {
                            items.extend(inner.into_iter().map(|(more, term)| ((more * &weight, term), Vec::new())))
                        }
                        pattern => items.push(((weight, pattern), vec![term])),
                    }
                }
                let Sketch { graph, arrays, .. } = &mut self.writer.sketch;
                joined(Roller { graph, arrays }.roll(items), true)
            }
        }
    }
}
