//! Reads nodes as patterns, each from those below it, and names the long parts that occur more than once.

use rustc_hash::{FxHashMap, FxHashSet};

use super::layout::Layout;
use super::pattern::{Index, Pattern, entry_node};
use super::roll::{Item, Roller, joined};
use super::writer::{Subject, Writer};
use super::{Equation, algebra, length};
use crate::model::{Named, Sketch};
use crate::symbolic::{Expr, Formula, Node, Rational};

/// A shorter product reads better than a name for it.
const LONG_PRODUCT: usize = 30;

/// A part that nests deeper gets a name.
const DEEPEST: usize = 40;

pub struct Reading<'a, 'b> {
    writer: &'a mut Writer<'b>,
    named_from: usize,
    /// Each pattern, with how deep it nests.
    known: FxHashMap<Node, (Pattern, usize)>,
    places: FxHashMap<Node, (usize, usize)>,
    abbreviations: Vec<Pattern>,
}

impl<'a, 'b> Reading<'a, 'b> {
    pub fn new(writer: &'a mut Writer<'b>, named_from: usize) -> Self {
        writer.sketch.arrays.truncate(writer.own_arrays);
        let arrays = writer.sketch.arrays.iter().enumerate();
        let places = arrays.flat_map(|(array, named)| {
            named.nodes.iter().enumerate().map(move |(place, &node)| (node, (array, place)))
        });
        Reading { places: places.collect(), writer, named_from, known: FxHashMap::default(), abbreviations: Vec::new() }
    }

    /// The form that is multiplied out comes first, and is kept unless it is a quarter longer.
    pub fn shortest_form<'c>(&mut self, subject: &'c Subject) -> &'c [Node] {
        let [expanded, tidied] = &subject.forms[..] else { return &subject.forms[0] };
        let [first, second] = [expanded, tidied].map(|nodes| {
            self.learn(nodes);
            length(&self.lines(subject, nodes))
        });
        if 4 * first <= 5 * second { expanded } else { tidied }
    }

    pub fn equations(mut self, subjects: &[Subject], chosen: &[&[Node]]) -> Vec<Equation> {
        self.learn(&chosen.concat());
        let lines: Vec<Equation> =
            subjects.iter().zip(chosen).flat_map(|(subject, nodes)| self.lines(subject, nodes)).collect();
        let (arrays, own) = (&self.writer.sketch.arrays, self.writer.own_arrays);
        let used: FxHashSet<Node> = self.below(&chosen.concat()).into_iter().collect();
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
                // Sums that the user wrote keep their ranges.
                let peel = !self
                    .writer
                    .sketch
                    .graph
                    .expr(node)
                    .children()
                    .any(|term| self.writer.kept.unnamed.contains_key(&term));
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
                joined(Roller { graph, arrays }.roll(items), peel)
            }
        }
    }
}
