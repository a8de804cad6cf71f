//! Evaluates trees to graph nodes: calls are inlined, and loops unrolled.

use rustc_hash::FxHashMap;

use super::builtins::Builtin;
use super::program::Program;
use super::sketch::StandIns;
use super::value::{Placed, Shape, Value};
use super::{hints, limits};
use crate::diagnostic::{Error, Span};
use crate::symbolic::{Graph, Node, rational};
use crate::syntax::{Form, Name, Role, Tree};

/// Places are kept for this many operations that can be undefined; later ones are traced to their term.
const MOST_HAZARDS: usize = 10_000;

pub struct Evaluator<'a> {
    pub program: &'a Program,
    pub graph: Graph,
    /// The value of each definition that has been evaluated.
    pub values: Vec<Option<Value>>,
    /// Function arguments and loop variables. Those from `frame` on are in sight.
    pub locals: Vec<(&'a str, Value)>,
    frame: usize,
    depth: usize,
    steps: usize,
    /// Inside a loop, the number of nodes that there were before its present turn.
    pub before_turn: usize,
    /// The last call that led out of the problem's own file.
    caller: Option<Span>,
    pub hazards: FxHashMap<Node, Span>,
    /// The terms of a setting, whose values are noted as they pass.
    pub watched: FxHashMap<Span, Option<Value>>,
    pub stand_ins: Option<StandIns>,
}

impl<'a> Evaluator<'a> {
    pub fn new(program: &'a Program) -> Self {
        Evaluator {
            program,
            graph: Graph::new(),
            values: vec![None; program.definitions.len()],
            locals: Vec::new(),
            frame: 0,
            depth: 0,
            steps: 0,
            before_turn: 0,
            caller: None,
            hazards: FxHashMap::default(),
            watched: FxHashMap::default(),
            stand_ins: None,
        }
    }

    pub fn operations(&self) -> usize {
        self.steps.saturating_add(self.graph.work() + self.graph.bytes() / 8)
    }

    /// Counts work that is about to be done.
    pub fn spend(&mut self, steps: usize, span: Span) -> Result<(), Error> {
        self.steps = self.steps.saturating_add(steps);
        if self.operations() > limits::MOST_OPERATIONS { Err(limits::too_large(span)) } else { Ok(()) }
    }

    pub fn note_hazard(&mut self, node: Node, span: Span) {
        if self.hazards.len() < MOST_HAZARDS && self.graph.value(node).is_none() {
            self.hazards.entry(node).or_insert(self.caller.filter(|_| span.file != 0).unwrap_or(span));
        }
    }

    pub fn evaluate(&mut self, tree: &'a Tree) -> Result<Value, Error> {
        self.spend(2, tree.span)?;
        if self.depth == limits::DEEPEST_EVALUATION {
            let text = format!("calls nest more than {} levels deep", limits::DEEPEST_EVALUATION);
            return Err(Error::at(tree.span, text, "the limit is passed here"));
        }
        let bound = self.locals.len();
        self.depth += 1;
        let value = self.form(tree);
        self.depth -= 1;
        self.locals.truncate(bound);
        if bound == 0
            && let (Ok(value), Some(slot)) = (&value, self.watched.get_mut(&tree.span))
        {
            *slot = Some(value.clone());
        }
        value
    }

    pub fn placed(&mut self, tree: &'a Tree) -> Result<Placed, Error> {
        Ok((self.evaluate(tree)?, tree.span))
    }

    fn form(&mut self, tree: &'a Tree) -> Result<Value, Error> {
        let span = tree.span;
        match &tree.form {
            Form::Number(number) => Ok(match rational::to_integer(number) {
                Some(whole) => Value::Whole(whole),
                None => Value::Number(self.graph.constant(number.clone())),
            }),
            Form::Name(name) => self.name(name, span),
            Form::Negate(inner) => match self.placed(inner)? {
                (Value::Whole(number), _) if number != i64::MIN => Ok(Value::Whole(-number)),
                operand => self.map(&[operand], span, |this, nodes| Ok(this.graph.neg(nodes[0]))),
            },
            Form::Not(inner) => {
                let condition = self.placed(inner)?;
                self.choose(condition, (Value::Whole(0), span), (Value::Whole(1), span))
            }
            Form::Chain(first, rest) => self.chain(first, rest, span),
            Form::Range(ends) => {
                let range = self.range(ends, span)?;
                let mut nodes = Vec::new();
                for number in range {
                    self.spend(1, span)?;
                    nodes.push(self.graph.integer(number));
                }
                Ok(Value::new(Shape::Vector(nodes.len()), nodes))
            }
            Form::Power(pair) => {
                let operands = [self.placed(&pair[0])?, self.placed(&pair[1])?];
                self.map(&operands, span, |this, nodes| this.power(nodes[0], nodes[1], span))
            }
            Form::If(parts) => {
                let condition = self.placed(&parts[0])?;
                match self.truth(&condition.0) {
                    Some(holds) => self.evaluate(&parts[if holds { 1 } else { 2 }]),
                    None => {
                        let (yes, no) = (self.placed(&parts[1])?, self.placed(&parts[2])?);
                        self.choose(condition, yes, no)
                    }
                }
            }
            Form::Index(base, indices) => {
                let base = self.placed(base)?;
                let indices: Vec<Placed> = indices.iter().map(|index| self.placed(index)).collect::<Result<_, _>>()?;
                self.index(base, &indices)
            }
            Form::Call(name, arguments) => self.call(name, arguments, span),
            Form::List(items) => self.items(items)?.stacked(span),
            Form::Each(..) => self.items(std::slice::from_ref(tree))?.stacked(span),
            Form::Text(_) | Form::Broken => unreachable!("definitions with faults are not evaluated"),
        }
    }

    fn name(&mut self, name: &str, span: Span) -> Result<Value, Error> {
        if let Some((_, value)) = self.locals[self.frame..].iter().rfind(|(local, _)| *local == name) {
            return Ok(value.clone());
        }
        let Some(&index) = self.program.file(span).scope.values.get(name) else {
            let Some((base, index)) = hints::subscripted(name) else { return Ok(Value::Number(self.graph.pi())) };
            let base = self.name(base, span)?;
            return self.index((base, span), &[(Value::Whole(index), span)]);
        };
        self.values[index].clone().ok_or_else(Self::follow_on)
    }

    /// Stands for a fault in a definition that was needed, which has been reported there.
    pub fn follow_on() -> Error {
        Error::usage("a definition that this needs is faulty")
    }

    fn call(&mut self, name: &'a Name, arguments: &'a [Tree], span: Span) -> Result<Value, Error> {
        let defined =
            self.program.file(span).scope.functions.get(&name.text).map(|&index| &self.program.definitions[index]);
        let Some((Role::Function { parameters }, body)) = defined.map(|found| (&found.role, &found.body)) else {
            return self.builtin(Builtin::named(&name.text).expect("names were checked"), name, arguments, span);
        };
        let values: Vec<Value> = arguments.iter().map(|argument| self.evaluate(argument)).collect::<Result<_, _>>()?;
        let outer = std::mem::replace(&mut self.frame, self.locals.len());
        self.locals.extend(parameters.iter().map(|parameter| &*parameter.text).zip(values));
        if span.file == 0 {
            self.caller = Some(span);
        }
        let value = self.evaluate(body);
        self.frame = outer;
        value.map_err(|error| error.with_caller(span))
    }

    /// A constant whole number.
    pub fn whole(&mut self, (value, span): &Placed, what: &str) -> Result<i64, Error> {
        let found = match *value {
            Value::Whole(number) => return Ok(number),
            Value::Number(node) => match self.graph.value(node) {
                Some(number) if number.fract() == 0.0 => return Ok(number as i64),
                Some(number) => format!("this is {number}"),
                None => "this depends on the state".into(),
            },
            Value::Array(shape, _) => format!("this is {shape}"),
        };
        Err(Error::at(*span, format!("{what} must be a whole number"), found))
    }

    /// An element, a row or a slice. An index that is a vector keeps its axis.
    fn index(&mut self, (base, span): Placed, indices: &[Placed]) -> Result<Value, Error> {
        if let (Value::Array(Shape::Vector(length), nodes), [index @ (Value::Whole(_), _)]) = (&base, indices) {
            return Ok(Value::Number(nodes[self.place(index, *length, (span, base.shape()))?]));
        }
        let (shape, nodes) = (base.shape(), base.nodes(&mut self.graph));
        let sizes = shape.sizes();
        if let Some((_, extra)) = indices.get(sizes.len()) {
            let text = ["a number has no elements", "a vector takes one index", "a matrix takes at most two indices"];
            return Err(
                Error::at(*extra, text[sizes.len()], "one index too many").with_label(span, format!("this is {shape}"))
            );
        }
        let (mut places, mut kept) = (vec![0], Vec::new());
        for (axis, &size) in sizes.iter().enumerate() {
            let chosen: Vec<usize> = match indices.get(axis) {
                None => (0..size).collect(),
                Some((Value::Array(Shape::Vector(_), list), at)) => {
                    let place = |node: &Node| self.place(&(Value::Number(*node), *at), size, (span, shape));
                    list.iter().map(place).collect::<Result<_, _>>()?
                }
                Some(index) => vec![self.place(index, size, (span, shape))?],
            };
            if indices.get(axis).is_none_or(|(index, _)| index.shape() != Shape::Number) {
                kept.push(chosen.len());
            }
            self.spend(places.len().saturating_mul(chosen.len()).saturating_mul(2), span)?;
            places = places.iter().flat_map(|outer| chosen.iter().map(move |inner| outer * size + inner)).collect();
        }
        Ok(Value::new(Shape::of(&kept).unwrap_or(shape), places.into_iter().map(|place| nodes[place]).collect()))
    }

    fn place(&mut self, index: &Placed, size: usize, (span, shape): (Span, Shape)) -> Result<usize, Error> {
        let number = self.whole(index, "an index")?;
        if (1..=size as i64).contains(&number) {
            return Ok(number as usize - 1);
        }
        let error = Error::at(index.1, format!("index {number} lies outside 1..{size}"), "out of range");
        let error = error.with_label(span, format!("this is {shape}"));
        let counters = self.locals[self.frame..].iter().filter_map(|(name, value)| match value {
            Value::Whole(number) => Some(format!("{name} = {number}")),
            _ => None,
        });
        let mut notes: Vec<String> = Vec::from_iter(
            Some(counters.collect::<Vec<_>>().join(", "))
                .filter(|list| !list.is_empty())
                .map(|list| format!("here {list}")),
        );
        if number <= 0 {
            notes.push(format!("indices count from 1, and the last is {size}"));
        }
        Err(if notes.is_empty() { error } else { error.with_help(notes.join("; ")) })
    }
}
