//! The functions that every file has.

use std::ops::RangeInclusive;

use super::evaluate::Evaluator;
use super::limits::LARGEST_TABLE;
use super::operators::mismatch;
use super::value::{Placed, Shape, Value};
use crate::diagnostic::{Error, Span};
use crate::symbolic::rational::ratio;
use crate::symbolic::{Func, Graph, Node, Rational};
use crate::syntax::{Form, Name, Tree};
use crate::table;

#[derive(Clone, Copy, PartialEq)]
pub enum Builtin {
    Each(Func),
    Reduce(Reduction),
    Sqrt,
    Mod,
    Dot,
    Len,
    Fill(Node),
    Eye,
    Diag,
    Transpose,
    Trace,
    Load,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reduction {
    Sum,
    Prod,
    Mean,
    Norm,
    LogSumExp,
    Min,
    Max,
}

impl Builtin {
    pub fn all<'a>() -> impl Iterator<Item = (&'a str, Builtin)> {
        use {Builtin::*, Reduction::*};
        let reductions = [
            ("sum", Sum),
            ("prod", Prod),
            ("mean", Mean),
            ("norm", Norm),
            ("logsumexp", LogSumExp),
            ("min", Min),
            ("max", Max),
        ];
        let others = [
            ("sqrt", Sqrt),
            ("mod", Mod),
            ("dot", Dot),
            ("len", Len),
            ("zeros", Fill(Node::ZERO)),
            ("ones", Fill(Node::ONE)),
            ("eye", Eye),
            ("diag", Diag),
            ("transpose", Transpose),
            ("trace", Trace),
            ("load", Load),
        ];
        let reductions = reductions.into_iter().map(|(name, reduction)| (name, Reduce(reduction)));
        reductions.chain(Func::ALL.map(|func| (func.name(), Each(func)))).chain(others)
    }

    pub fn named(name: &str) -> Option<Builtin> {
        Self::all().find(|(known, _)| *known == name).map(|(_, builtin)| builtin)
    }

    pub fn arguments(self) -> RangeInclusive<usize> {
        match self {
            Builtin::Reduce(Reduction::Min | Reduction::Max) => 1..=usize::MAX,
            Builtin::Mod | Builtin::Dot => 2..=2,
            Builtin::Fill(_) => 1..=2,
            _ => 1..=1,
        }
    }
}

impl<'a> Evaluator<'a> {
    pub fn builtin(&mut self, builtin: Builtin, name: &Name, trees: &'a [Tree], span: Span) -> Result<Value, Error> {
        match (builtin, &trees[0].form) {
            (Builtin::Load, Form::Text(file)) => return self.load(file, span),
            (Builtin::Reduce(reduction), Form::Each(..)) => return self.reduce_turns(reduction, trees, span),
            _ => {}
        }
        let arguments: Vec<Placed> = trees.iter().map(|tree| self.placed(tree)).collect::<Result<_, _>>()?;
        let (shape, at) = (arguments[0].0.shape(), arguments[0].1);
        let needs = |what: &str| Error::at(at, format!("`{}` takes {what}", name.text), format!("this is {shape}"));
        match builtin {
            Builtin::Each(Func::Log) => self.map(&arguments, span, |this, nodes| this.logarithm(nodes[0], span)),
            Builtin::Each(func) => self.map(&arguments, span, |this, nodes| Ok(this.graph.call(func, nodes[0]))),
            Builtin::Sqrt => self.map(&arguments, span, |this, nodes| this.power_of(nodes[0], ratio(1, 2), span)),
            Builtin::Mod => self.map(&arguments, span, |this, nodes| {
                let quotient = this.graph.div(nodes[0], nodes[1]);
                let turns = this.graph.call(Func::Floor, this.finite(quotient, span)?);
                let passed = this.graph.mul(turns, nodes[1]);
                Ok(this.graph.sub(nodes[0], passed))
            }),
            Builtin::Reduce(reduction) if arguments.len() > 1 => {
                self.map(&arguments, span, |this, nodes| this.reduce(reduction, nodes, span))
            }
            Builtin::Reduce(reduction) => {
                let nodes = arguments[0].0.nodes(&mut self.graph);
                self.reduce(reduction, &nodes, span).map(Value::Number)
            }
            Builtin::Dot if arguments[1].0.shape() != shape => Err(mismatch(
                "`dot` takes two values of one shape",
                (shape, at),
                (arguments[1].0.shape(), arguments[1].1),
            )),
            Builtin::Dot => {
                let [left, right] = [0, 1].map(|place| arguments[place].0.nodes(&mut self.graph));
                let sum = self.dot(left.iter().copied().zip(right.iter().copied()), span)?;
                Ok(Value::Number(self.keep_sum(sum)))
            }
            Builtin::Len => Ok(Value::Whole(shape.sizes().first().map_or(1, |&length| length as i64))),
            Builtin::Fill(node) => {
                let shape = self.sizes(&arguments, 0)?;
                self.tabulate(shape, span, |_| node)
            }
            Builtin::Eye => {
                let size = self.sizes(&arguments, 0)?.count();
                self.diagonal(size, span, |_| Node::ONE)
            }
            _ => {
                let nodes = arguments[0].0.nodes(&mut self.graph);
                match (builtin, shape) {
                    (Builtin::Diag, Shape::Vector(size)) => self.diagonal(size, span, |place| nodes[place]),
                    (Builtin::Diag, Shape::Matrix(rows, columns)) => {
                        self.tabulate(Shape::Vector(rows.min(columns)), span, |place| nodes[place * (columns + 1)])
                    }
                    (Builtin::Diag, _) => Err(needs("a vector or a matrix")),
                    (Builtin::Transpose, Shape::Matrix(rows, columns)) => {
                        self.tabulate(Shape::Matrix(columns, rows), span, |place| {
                            nodes[place % rows * columns + place / rows]
                        })
                    }
                    (Builtin::Transpose, _) => Ok(arguments[0].0.clone()),
                    (_, Shape::Matrix(rows, columns)) if rows == columns => {
                        let diagonal: Vec<Node> = nodes.iter().copied().step_by(rows + 1).collect();
                        self.reduce(Reduction::Sum, &diagonal, span).map(Value::Number)
                    }
                    _ => Err(needs("a square matrix")),
                }
            }
        }
    }

    /// A shape whose sizes are each at least `least`.
    pub fn sizes(&mut self, arguments: &[Placed], least: i64) -> Result<Shape, Error> {
        let size = |argument: &Placed| match self.whole(argument, "a size")? {
            size if size < least => {
                Err(Error::at(argument.1, format!("a size must be at least {least}"), format!("this is {size}")))
            }
            size => Ok(size as usize),
        };
        let sizes: Vec<usize> = arguments.iter().map(size).collect::<Result<_, _>>()?;
        Shape::of(&sizes).ok_or_else(|| Error::at(arguments[2].1, "a value has at most two axes", "a third size"))
    }

    fn tabulate(&mut self, shape: Shape, span: Span, entry: impl Fn(usize) -> Node) -> Result<Value, Error> {
        self.spend(shape.sizes().into_iter().fold(shape.count(), usize::max), span)?;
        Ok(Value::Array(shape, (0..shape.count()).map(entry).collect()))
    }

    fn diagonal(&mut self, size: usize, span: Span, entry: impl Fn(usize) -> Node) -> Result<Value, Error> {
        let entry = |place: usize| if place.is_multiple_of(size + 1) { entry(place / size) } else { Node::ZERO };
        self.tabulate(Shape::Matrix(size, size), span, entry)
    }

    fn load(&mut self, file: &str, span: Span) -> Result<Value, Error> {
        let path = self.program.file(span).folder.join(file);
        let table = table::read(&path, LARGEST_TABLE).map_err(|error| error.reached_from(span, "loaded here"))?;
        let mut nodes = Vec::with_capacity(table.values.len());
        for value in table.values {
            self.spend(usize::from(value != 0.0), span)?;
            nodes.push(if value == 0.0 { Node::ZERO } else { self.graph.number(value) });
        }
        Ok(Value::new(Shape::of(&table.shape).expect("a table has at most two axes"), nodes))
    }

    /// Over the turns of a loop, vectors are combined element by element.
    fn reduce_turns(&mut self, reduction: Reduction, trees: &'a [Tree], span: Span) -> Result<Value, Error> {
        let items = self.items(trees)?;
        let shape = items.first.filter(|_| reduction != Reduction::Norm).map_or(Shape::Number, |(shape, _)| shape);
        let column = |place: usize| items.nodes.iter().copied().skip(place).step_by(shape.count()).collect::<Vec<_>>();
        let nodes = (0..shape.count()).map(|place| self.reduce(reduction, &column(place), span));
        Ok(Value::new(shape, nodes.collect::<Result<_, _>>()?))
    }

    fn reduce(&mut self, reduction: Reduction, nodes: &[Node], span: Span) -> Result<Node, Error> {
        if nodes.is_empty() && !matches!(reduction, Reduction::Sum | Reduction::Prod | Reduction::Norm) {
            return Err(Error::at(span, "this needs at least one element", "there is none"));
        }
        // The gradient of a product has a term of all the other factors for each factor.
        let varying =
            nodes.iter().filter(|node| reduction == Reduction::Prod && self.graph.value(**node).is_none()).count();
        self.spend((8 * varying).saturating_mul(varying) + 4 * nodes.len(), span)?;
        let graph = &mut self.graph;
        let result = match reduction {
            Reduction::Sum | Reduction::Mean => {
                let sum = graph.sum(nodes.iter().copied());
                let sum = self.keep_sum(sum);
                self.graph.scale(sum, &ratio(1, if reduction == Reduction::Mean { nodes.len() as u64 } else { 1 }))
            }
            Reduction::Prod => graph.product(nodes.iter().copied()),
            Reduction::Norm => {
                let square = self.dot(nodes.iter().map(|&node| (node, node)), span)?;
                let square = self.keep_sum(square);
                self.power_of(square, ratio(1, 2), span)?
            }
            _ => self.in_pairs(reduction, nodes, span)?,
        };
        self.finite(result, span)
    }

    /// A balanced tree of an operation on two numbers.
    fn in_pairs(&mut self, reduction: Reduction, nodes: &[Node], span: Span) -> Result<Node, Error> {
        if let [only] = nodes {
            return Ok(*only);
        }
        let (first, second) = nodes.split_at(nodes.len() / 2);
        let (a, b) = (self.in_pairs(reduction, first, span)?, self.in_pairs(reduction, second, span)?);
        self.spend(1, span)?;
        Ok(pair(&mut self.graph, reduction, a, b))
    }
}

fn pair(graph: &mut Graph, reduction: Reduction, a: Node, b: Node) -> Node {
    let lead = graph.combine([(b, Rational::ONE), (a, Rational::NEG_ONE)]);
    match reduction {
        Reduction::Min => graph.select(lead, a, b),
        Reduction::Max => graph.select(lead, b, a),
        // This form of log(exp(a) + exp(b)) is smooth and never overflows.
        _ => {
            let rise = graph.call(Func::Softplus, lead);
            graph.add(a, rise)
        }
    }
}
