//! Operators on values. A condition is the number 1 where it holds, and 0 elsewhere.

use std::collections::BTreeMap;

use super::evaluate::Evaluator;
use super::limits::LARGEST_EXPONENT;
use super::value::{Placed, Shape, Value};
use crate::diagnostic::{Error, Span};
use crate::symbolic::{Expr, Func, Node, Rational, rational};
use crate::syntax::{Op, Tree};

/// A sum of more terms than this is referred to, not copied, where many others add it, as in `x - mean(x)`.
const LONGEST_COPIED: usize = 16;

impl<'a> Evaluator<'a> {
    /// Applies `operation` at each element. A number combines with any shape.
    pub fn map(
        &mut self,
        operands: &[Placed],
        span: Span,
        mut operation: impl FnMut(&mut Self, &[Node]) -> Result<Node, Error>,
    ) -> Result<Value, Error> {
        let mut arrays =
            operands.iter().map(|(value, span)| (value.shape(), *span)).filter(|(shape, _)| *shape != Shape::Number);
        let (shape, first) = arrays.next().unwrap_or((Shape::Number, span));
        if let Some(other) = arrays.find(|(other, _)| *other != shape) {
            let error = mismatch("these shapes do not combine element by element", (shape, first), other);
            let has_matrix = [shape, other.0].iter().any(|shape| matches!(shape, Shape::Matrix(..)));
            return Err(if has_matrix { error.with_help("the matrix product is `@`") } else { error });
        }
        let mut nodes = Vec::with_capacity(operands.len());
        let mut element = |place| {
            self.spend(1, span)?;
            nodes.clear();
            nodes.extend(operands.iter().map(|(value, _)| value.at(place, &mut self.graph)));
            let result = operation(self, &nodes)?;
            self.finite(result, span)
        };
        match shape {
            Shape::Number => element(0).map(Value::Number),
            _ => Ok(Value::Array(shape, (0..shape.count()).map(element).collect::<Result<_, _>>()?)),
        }
    }

    pub fn finite(&self, node: Node, span: Span) -> Result<Node, Error> {
        let value = match self.graph.expr(node) {
            Expr::Sum { terms, .. } if self.graph.value(node).is_none() => rational::to_f64(&terms[0].1),
            _ => self.graph.value(node).unwrap_or(0.0),
        };
        if value.is_finite() {
            return Ok(node);
        }
        let cause = match self.graph.expr(node) {
            Expr::Product(factors) if factors[0].0 == Node::ZERO => "this divides by zero",
            Expr::Call(Func::Log, _) => "a logarithm, and the base of a varying power, need a number above 0",
            _ if value.is_nan() => "a root or a fractional power of a negative number",
            _ => "this is beyond 1e308",
        };
        Err(Error::at(span, "a constant is not finite", cause))
    }

    pub fn chain(&mut self, first: &'a Tree, rest: &'a [(Op, Tree)], span: Span) -> Result<Value, Error> {
        let mut left = self.placed(first)?;
        if matches!(rest[0].0, Op::Plus | Op::Minus) {
            return self.sum(left, rest, span);
        }
        if matches!(rest[0].0, Op::Times | Op::Over | Op::MatrixTimes) {
            return self.product(left, rest);
        }
        let mut compared = None::<Placed>;
        for (op, tree) in rest {
            let span = left.1.to(tree.span);
            let [no, yes] = [0, 1].map(|number| (Value::Whole(number), span));
            if matches!(op, Op::And | Op::Or) && self.truth(&left.0) == Some(*op == Op::Or) {
                break;
            }
            let right = self.placed(tree)?;
            let value = match op {
                Op::And => {
                    self.choose(right, yes, no.clone()).and_then(|both| self.choose(left, (both, tree.span), no))?
                }
                Op::Or => {
                    self.choose(right, yes.clone(), no).and_then(|other| self.choose(left, yes, (other, tree.span)))?
                }
                // In `a < b < c` the middle is compared with both sides.
                _ => match compared.replace(right.clone()) {
                    None => self.compare(*op, [left, right], span)?,
                    Some(middle) => {
                        let next = self.compare(*op, [middle, right], span)?;
                        self.choose(left, (next, tree.span), no)?
                    }
                },
            };
            left = (value, span);
        }
        Ok(left.0)
    }

    fn sum(&mut self, first: Placed, rest: &'a [(Op, Tree)], span: Span) -> Result<Value, Error> {
        let mut operands = vec![first];
        for (_, tree) in rest {
            operands.push(self.placed(tree)?);
        }
        let sign = |place: usize| if place > 0 && rest[place - 1].0 == Op::Minus { -1 } else { 1 };
        let add_whole = |total: i64, (place, (value, _)): (usize, &Placed)| match value {
            Value::Whole(number) => total.checked_add(number.checked_mul(sign(place))?),
            _ => None,
        };
        if let Some(total) = operands.iter().enumerate().try_fold(0, add_whole) {
            return Ok(Value::Whole(total));
        }
        let is_spread = operands.iter().any(|(value, _)| value.shape().count() > LONGEST_COPIED);
        self.map(&operands, span, |this, nodes| {
            let (mut plain, mut shared) = (Vec::with_capacity(nodes.len()), Vec::new());
            for (place, &node) in nodes.iter().enumerate() {
                let is_reused =
                    node.index() < this.before_turn || (is_spread && operands[place].0.shape() == Shape::Number);
                let list =
                    if is_reused && this.graph.term_count(node) > LONGEST_COPIED { &mut shared } else { &mut plain };
                list.push((node, Rational::from(sign(place))));
            }
            Ok(this.graph.combine_sharing(plain, shared))
        })
    }

    /// Factors in a row are multiplied at once, so that the number in `3 * (x + 1) * y` stays outside the bracket.
    fn product(&mut self, first: Placed, rest: &'a [(Op, Tree)]) -> Result<Value, Error> {
        let (start, mut factors, mut divides) = (first.1, vec![first], vec![false]);
        for (op, tree) in rest {
            if *op == Op::MatrixTimes {
                let operands = [self.multiply(&factors, &divides)?, self.placed(tree)?];
                let span = start.to(tree.span);
                (factors, divides) = (vec![(self.matrix_product(operands, span)?, span)], vec![false]);
            } else {
                factors.push(self.placed(tree)?);
                divides.push(*op == Op::Over);
            }
        }
        Ok(self.multiply(&factors, &divides)?.0)
    }

    fn multiply(&mut self, factors: &[Placed], divides: &[bool]) -> Result<Placed, Error> {
        let span = factors[0].1.to(factors[factors.len() - 1].1);
        let times_whole = |product: i64, (value, _): &Placed| match value {
            Value::Whole(number) if !divides.contains(&true) => product.checked_mul(*number),
            _ => None,
        };
        let value = match (factors, factors.iter().try_fold(1, times_whole)) {
            ([(only, _)], _) => only.clone(),
            (_, Some(product)) => Value::Whole(product),
            ([first, (Value::Whole(number @ 1..), _)], _) if divides[1] => {
                let part = rational::ratio(1, number.unsigned_abs());
                self.map(std::slice::from_ref(first), span, |this, nodes| Ok(this.graph.scale(nodes[0], &part)))?
            }
            _ => self.map(factors, span, |this, nodes| {
                let factor = |(&node, &divides): (&Node, &bool)| {
                    if divides { this.power_of(node, Rational::NEG_ONE, span) } else { Ok(node) }
                };
                let factors: Vec<Node> = nodes.iter().zip(divides).map(factor).collect::<Result<_, _>>()?;
                Ok(this.graph.product(factors))
            })?,
        };
        Ok((value, span))
    }

    pub fn power(&mut self, base: Node, exponent: Node, span: Span) -> Result<Node, Error> {
        let Some(value) = self.graph.value(exponent) else {
            let logarithm = self.logarithm(base, span)?;
            let product = self.graph.mul(exponent, logarithm);
            return Ok(self.graph.call(Func::Exp, product));
        };
        if value.abs() > LARGEST_EXPONENT && self.graph.value(base).is_none() {
            return Err(Error::at(
                span,
                format!("an exponent may be at most {LARGEST_EXPONENT:e} in size"),
                format!("this one is {value:e}"),
            ));
        }
        let exact = self.graph.rational(exponent).cloned().or_else(|| rational::from_f64(value));
        self.power_of(base, exact.unwrap_or_default(), span)
    }

    pub fn power_of(&mut self, base: Node, exponent: Rational, span: Span) -> Result<Node, Error> {
        let is_partial = !exponent.is_int() || rational::is_negative(&exponent);
        let power = self.graph.pow(base, exponent);
        if is_partial {
            self.note_hazard(power, span);
        }
        self.finite(power, span)
    }

    pub fn logarithm(&mut self, argument: Node, span: Span) -> Result<Node, Error> {
        let logarithm = self.graph.call(Func::Log, argument);
        self.note_hazard(logarithm, span);
        self.finite(logarithm, span)
    }

    fn matrix_product(&mut self, operands: [Placed; 2], span: Span) -> Result<Value, Error> {
        let [(left, at_left), (right, at_right)] = &operands;
        let (shape, inner, columns) = match (left.shape(), right.shape()) {
            (Shape::Number, _) | (_, Shape::Number) => return Ok(self.multiply(&operands, &[false; 2])?.0),
            (Shape::Vector(n), Shape::Vector(m)) if n == m => (Shape::Number, n, 1),
            (Shape::Vector(n), Shape::Matrix(m, columns)) if n == m => (Shape::Vector(columns), n, columns),
            (Shape::Matrix(rows, n), Shape::Vector(m)) if n == m => (Shape::Vector(rows), n, 1),
            (Shape::Matrix(rows, n), Shape::Matrix(m, columns)) if n == m => (Shape::Matrix(rows, columns), n, columns),
            (a, b) => {
                return Err(mismatch("the inner sizes of this matrix product differ", (a, *at_left), (b, *at_right)));
            }
        };
        self.spend(shape.count().saturating_mul(inner / 8 + 1), span)?;
        let (left, right) = (left.nodes(&mut self.graph), right.nodes(&mut self.graph));
        let mut nodes = Vec::with_capacity(shape.count());
        for place in 0..shape.count() {
            let pair = |k| (left[place / columns * inner + k], right[k * columns + place % columns]);
            nodes.push(self.dot((0..inner).map(pair), span)?);
        }
        Ok(Value::new(shape, nodes))
    }

    pub fn dot(&mut self, pairs: impl Iterator<Item = (Node, Node)>, span: Span) -> Result<Node, Error> {
        let pairs: Vec<(Node, Node)> = pairs.filter(|&(a, b)| a != Node::ZERO && b != Node::ZERO).collect();
        let length = |&(a, b): &(Node, Node)| match (self.graph.rational(a), self.graph.rational(b)) {
            (None, None) => 1,
            _ => self.graph.term_count(a).max(self.graph.term_count(b)).min(LONGEST_COPIED),
        };
        self.spend(pairs.iter().map(length).sum(), span)?;
        let sum = self.graph.dot(pairs);
        self.finite(sum, span)
    }

    fn compare(&mut self, op: Op, operands: [Placed; 2], span: Span) -> Result<Value, Error> {
        // What the comparison gives where the left side is below, level with and above the right.
        let outcomes = match op {
            Op::Less => [1, 0, 0],
            Op::AtMost => [1, 1, 0],
            Op::Greater => [0, 0, 1],
            Op::AtLeast => [0, 1, 1],
            Op::Equal => [0, 1, 0],
            _ => [1, 0, 1],
        };
        if let [(Value::Whole(a), _), (Value::Whole(b), _)] = &operands {
            return Ok(Value::Whole(outcomes[(a.cmp(b) as i8 + 1) as usize]));
        }
        let [below, level, above] = outcomes.map(|outcome| if outcome == 1 { Node::ONE } else { Node::ZERO });
        self.map(&operands, span, |this, nodes| {
            let (excess, lack) = (this.graph.sub(nodes[0], nodes[1]), this.graph.sub(nodes[1], nodes[0]));
            let not_above = this.graph.select(lack, below, level);
            Ok(if above == level { not_above } else { this.graph.select(excess, above, not_above) })
        })
    }

    /// Whether a constant condition holds.
    pub fn truth(&self, value: &Value) -> Option<bool> {
        match value {
            Value::Whole(1) | Value::Number(Node::ONE) => Some(true),
            Value::Whole(0) | Value::Number(Node::ZERO) => Some(false),
            _ => None,
        }
    }

    /// `yes` where the condition holds, and `no` elsewhere.
    pub fn choose(&mut self, condition: Placed, yes: Placed, no: Placed) -> Result<Value, Error> {
        let span = condition.1;
        self.map(&[condition, yes, no], span, |this, nodes| {
            // The condition is a tree of selects with 0 and 1 at its leaves, which are replaced from below.
            let (mut replaced, mut pending) =
                (BTreeMap::from([(Node::ONE, nodes[1]), (Node::ZERO, nodes[2])]), vec![nodes[0]]);
            while let Some(node) = pending.pop_if(|node| replaced.contains_key(node)).or(pending.last().copied()) {
                if replaced.contains_key(&node) {
                    continue;
                }
                let Expr::Select { test, positive, otherwise } = *this.graph.expr(node) else {
                    let error = Error::at(span, "expected a condition", "this is a number");
                    return Err(error.with_help("compare it with something, as in `x > 0`"));
                };
                match (replaced.get(&positive), replaced.get(&otherwise)) {
                    (Some(&yes), Some(&no)) => drop(replaced.insert(node, this.graph.select(test, yes, no))),
                    _ => pending.extend([positive, otherwise]),
                }
            }
            Ok(replaced[&nodes[0]])
        })
    }
}

pub fn mismatch(text: &str, (left, at_left): (Shape, Span), (right, at_right): (Shape, Span)) -> Error {
    Error::at(at_left, text, left.to_string()).with_label(at_right, right.to_string())
}
