//! Lists and `for` clauses.

use std::ops::RangeInclusive;

use super::evaluate::Evaluator;
use super::limits::{self, MOST_OPERATIONS};
use super::value::{Shape, Value};
use crate::diagnostic::{Error, Span};
use crate::symbolic::Node;
use crate::syntax::{Clause, Form, Tree};

/// Values of one shape, one after another.
#[derive(Default)]
pub struct Items {
    /// The shape of the first, and where it was written.
    pub first: Option<(Shape, Span)>,
    pub count: usize,
    pub nodes: Vec<Node>,
}

impl Items {
    pub fn stacked(self, span: Span) -> Result<Value, Error> {
        match self.first.map_or(Shape::Number, |(shape, _)| shape) {
            Shape::Number => Ok(Value::new(Shape::Vector(self.count), self.nodes)),
            Shape::Vector(columns) => Ok(Value::new(Shape::Matrix(self.count, columns), self.nodes)),
            Shape::Matrix(..) => Err(Error::at(span, "a value has at most two axes", "this is a list of matrices")),
        }
    }
}

impl<'a> Evaluator<'a> {
    pub fn range(&mut self, ends: &'a [Tree; 2], span: Span) -> Result<RangeInclusive<i64>, Error> {
        let (first, last) = (self.placed(&ends[0])?, self.placed(&ends[1])?);
        let (first, last) = (self.whole(&first, "the start of a range")?, self.whole(&last, "the end of a range")?);
        if last.saturating_sub(first) > MOST_OPERATIONS as i64 {
            Err(limits::too_large(span))
        } else {
            Ok(first..=last)
        }
    }

    /// The items of a list, or the turns of its loop.
    pub fn items(&mut self, trees: &'a [Tree]) -> Result<Items, Error> {
        let mut items = Items::default();
        for tree in trees {
            let outer = self.before_turn;
            let outcome = match &tree.form {
                Form::Each(body, clauses) => self.turns(body, clauses, &mut items),
                _ => self.turns(tree, &[], &mut items),
            };
            self.before_turn = outer;
            outcome?;
        }
        Ok(items)
    }

    fn turns(&mut self, body: &'a Tree, clauses: &'a [Clause], items: &mut Items) -> Result<(), Error> {
        let (variable, source, inner) = match clauses {
            [] => return self.push(body, items),
            [Clause::For(variable, source), inner @ ..] => (variable, source, inner),
            [Clause::If(condition), inner @ ..] => {
                let value = self.evaluate(condition)?;
                return match self.truth(&value) {
                    Some(holds) => {
                        if holds {
                            self.turns(body, inner, items)
                        } else {
                            Ok(())
                        }
                    }
                    None => Err(Error::at(condition.span, "a loop's `if` must be a constant condition", "not one")
                        .with_help("for a condition on the state, write `sum(if c then term else 0 for …)`")),
                };
            }
        };
        let (count, value_at): (usize, Box<dyn Fn(usize) -> Value>) = match &source.form {
            Form::Range(ends) => {
                let range = self.range(ends, source.span)?;
                (range.size_hint().0, Box::new(move |turn| Value::Whole(range.start() + turn as i64)))
            }
            _ => match self.evaluate(source)? {
                Value::Array(Shape::Matrix(rows, width), nodes) => (
                    rows,
                    Box::new(move |row| Value::Array(Shape::Vector(width), nodes[row * width..][..width].into())),
                ),
                Value::Array(_, nodes) => (nodes.len(), Box::new(move |turn| Value::Number(nodes[turn]))),
                _ => {
                    let error = Error::at(source.span, "a loop runs over a range or a vector", "this is a number");
                    return Err(error.with_help("write a range, such as `1..n`"));
                }
            },
        };
        let (slot, began) = (self.locals.len(), self.operations());
        for turn in 0..count {
            // Refuses early a loop whose first turns show that it would pass the limit several times over.
            let spent = self.operations() - began;
            if spent > MOST_OPERATIONS / 50 && turn >= 2 && (spent / turn).saturating_mul(count) > 4 * MOST_OPERATIONS {
                return Err(limits::too_large(body.span.to(source.span)));
            }
            self.before_turn = self.graph.node_count();
            self.locals.push((&variable.text, value_at(turn)));
            self.turns(body, inner, items)?;
            self.locals.truncate(slot);
        }
        Ok(())
    }

    fn push(&mut self, tree: &'a Tree, items: &mut Items) -> Result<(), Error> {
        let value = self.evaluate(tree)?;
        let shape = value.shape();
        let (first, span) = *items.first.get_or_insert((shape, tree.span));
        if shape != first {
            let error = Error::at(tree.span, "the items of a list must have one shape", format!("this is {shape}"));
            return Err(error.with_label(span, format!("the first is {first}")));
        }
        self.spend(shape.count(), tree.span)?;
        items.nodes.extend((0..shape.count()).map(|place| value.at(place, &mut self.graph)));
        items.count += 1;
        Ok(())
    }
}
