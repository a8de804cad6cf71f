//! A flat row of operands and operators as a tree, by precedence climbing.

use std::iter::Peekable;

use super::{Clause, DEEPEST_NESTING, Form, Name, Op, Pair, Pairs, Passage, Rule, Tree, next, too_deep};
use crate::diagnostic::{Error, Span};
use crate::symbolic::rational::{from_decimal, ratio, to_f64};

/// From loose to tight.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Any,
    Or,
    And,
    Comparison,
    Range,
    Sum,
    Product,
    Power,
}

fn operator(rule: Rule) -> (Level, Option<Op>) {
    match rule {
        Rule::or => (Level::Or, Some(Op::Or)),
        Rule::and => (Level::And, Some(Op::And)),
        Rule::less => (Level::Comparison, Some(Op::Less)),
        Rule::at_most => (Level::Comparison, Some(Op::AtMost)),
        Rule::greater => (Level::Comparison, Some(Op::Greater)),
        Rule::at_least => (Level::Comparison, Some(Op::AtLeast)),
        Rule::equal => (Level::Comparison, Some(Op::Equal)),
        Rule::unequal => (Level::Comparison, Some(Op::Unequal)),
        Rule::range => (Level::Range, None),
        Rule::plus => (Level::Sum, Some(Op::Plus)),
        Rule::minus => (Level::Sum, Some(Op::Minus)),
        Rule::times => (Level::Product, Some(Op::Times)),
        Rule::over => (Level::Product, Some(Op::Over)),
        Rule::matrix_times => (Level::Product, Some(Op::MatrixTimes)),
        _ => (Level::Power, None),
    }
}

type Row<'a> = Peekable<Pairs<'a>>;

impl Passage<'_> {
    pub(super) fn expression(&self, pair: Pair, depth: usize) -> Result<Tree, Error> {
        self.tighter_than(Level::Any, &mut pair.into_inner().peekable(), depth)
    }

    fn tighter_than(&self, floor: Level, row: &mut Row, depth: usize) -> Result<Tree, Error> {
        let mut left = self.signed(row, depth)?;
        let mut previous = Level::Any;
        while let Some(pair) = row.next_if(|pair| operator(pair.as_rule()).0 > floor) {
            let (level, op) = operator(pair.as_rule());
            let right = match level {
                Level::Power => self.tighter_than(Level::Product, row, depth + 1)?,
                _ => self.tighter_than(level, row, depth)?,
            };
            let span = left.span.to(right.span);
            let form = match (op, left.form) {
                (Some(op), Form::Chain(first, mut rest)) if level == previous => {
                    rest.push((op, right));
                    Form::Chain(first, rest)
                }
                (Some(op), form) => Form::Chain(Tree { form, span: left.span }.into(), vec![(op, right)]),
                (None, _) if level == previous => {
                    return Err(Error::at(self.span_of(&pair), "a range has two ends", "a third begins here")
                        .with_help("for steps of 2, write `[2 * i for i in 1..n]`"));
                }
                (None, form) => {
                    let pair = Box::new([Tree { form, span: left.span }, right]);
                    if level == Level::Range { Form::Range(pair) } else { Form::Power(pair) }
                }
            };
            (left, previous) = (Tree { form, span }, level);
        }
        Ok(left)
    }

    fn signed(&self, row: &mut Row, depth: usize) -> Result<Tree, Error> {
        let first = next(row);
        let (rule, start) = (first.as_rule(), self.span_of(&first));
        if depth > DEEPEST_NESTING {
            return Err(too_deep(start));
        }
        let floor = match rule {
            Rule::not => Level::And,
            Rule::minus | Rule::plus | Rule::root => Level::Product,
            _ => return self.suffixed(first, row, depth),
        };
        let operand = self.tighter_than(floor, row, depth + 1)?;
        let span = start.to(operand.span);
        let form = match rule {
            Rule::not => Form::Not(operand.into()),
            Rule::minus => Form::Negate(operand.into()),
            Rule::root => Form::Call(Name::new("sqrt", start), vec![operand]),
            _ => operand.form,
        };
        Ok(Tree { form, span })
    }

    fn suffixed(&self, first: Pair, row: &mut Row, mut depth: usize) -> Result<Tree, Error> {
        let mut tree = self.primary(first, depth)?;
        let is_suffix = |pair: &Pair| {
            matches!(pair.as_rule(), Rule::arguments | Rule::indices | Rule::superscript | Rule::transposed)
        };
        while let Some(suffix) = row.next_if(is_suffix) {
            let place = self.span_of(&suffix);
            let span = tree.span.to(place);
            depth += 1;
            if depth > DEEPEST_NESTING {
                return Err(too_deep(place));
            }
            let form = match (suffix.as_rule(), &tree.form) {
                (Rule::arguments, Form::Name(name)) => {
                    Form::Call(Name::new(name, tree.span), self.items(suffix, depth)?)
                }
                (Rule::indices, _) => Form::Index(tree.into(), self.items(suffix, depth)?),
                (Rule::superscript, _) => Form::Power(Box::new([tree, number(suffix.as_str(), place)?])),
                _ => Form::Call(Name::new("transpose", place), vec![tree]),
            };
            tree = Tree { form, span };
        }
        Ok(tree)
    }

    pub(super) fn primary(&self, pair: Pair, depth: usize) -> Result<Tree, Error> {
        let mut span = self.span_of(&pair);
        let form = match pair.as_rule() {
            Rule::number => return number(pair.as_str(), span),
            Rule::name => Form::Name(self.name(&pair).text),
            Rule::text => Form::Text(pair.as_str().trim_matches(['"', '“', '”']).into()),
            Rule::list => Form::List(self.items(pair, depth + 1)?),
            Rule::group => self.expression(next(&mut pair.into_inner()), depth + 1)?.form,
            _ => {
                let mut parts = pair.into_inner().skip(1).step_by(2);
                let mut part = || self.expression(next(&mut parts), depth + 1);
                let parts = [part()?, part()?, part()?];
                span = span.to(parts[2].span);
                Form::If(parts.into())
            }
        };
        Ok(Tree { form, span })
    }

    /// What stands between two brackets.
    pub(super) fn items(&self, pair: Pair, depth: usize) -> Result<Vec<Tree>, Error> {
        let (mut items, mut clauses, mut end) = (Vec::new(), Vec::new(), self.span_of(&pair));
        for part in pair.into_inner() {
            if part.as_rule() == Rule::expression {
                items.push(self.expression(part, depth)?);
                continue;
            }
            let mut parts: Vec<Pair> = part.into_inner().collect();
            let tree = self.expression(parts.remove(parts.len() - 1), depth + clauses.len())?;
            end = tree.span;
            clauses.push(match parts.get(1) {
                Some(variable) => Clause::For(self.name(variable), tree),
                None => Clause::If(tree),
            });
        }
        if !clauses.is_empty() {
            let body = items.remove(0);
            items.push(Tree { span: body.span.to(end), form: Form::Each(body.into(), clauses) });
        }
        Ok(items)
    }
}

fn number(text: &str, span: Span) -> Result<Tree, Error> {
    let plain = |letter| match "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().position(|digit| digit == letter) {
        Some(digit) => char::from(b'0' + digit as u8),
        None if letter == '⁻' || letter == '−' => '-',
        None => letter,
    };
    let value = match text {
        "½" => Some(ratio(1, 2)),
        "⅓" => Some(ratio(1, 3)),
        "¼" => Some(ratio(1, 4)),
        "¾" => Some(ratio(3, 4)),
        _ if text.is_ascii() => from_decimal(text),
        _ => from_decimal(&text.chars().map(plain).collect::<String>()),
    };
    match value.filter(|value| value.is_zero() || to_f64(value).is_normal()) {
        Some(value) => Ok(Tree { form: Form::Number(value), span }),
        None => Err(Error::at(span, "this number is out of range", "too large, too small or too long")
            .with_help("a number lies between 1e-307 and 1e308 in size, and has at most 700 digits")),
    }
}
