//! From the text of a `.soc` file to its declarations. Each is parsed apart, so one run finds every faulty line.

mod declaration;
mod expression;
mod habits;
mod lines;
mod tree;

pub use tree::{Clause, Declaration, Form, Name, Op, Role, Tree};

use crate::diagnostic::{Error, Span};

/// The deepest that brackets, signs and powers may nest.
pub const DEEPEST_NESTING: usize = 256;

#[derive(pest_derive::Parser)]
#[grammar = "../grammar/socc.pest"]
struct Grammar;

/// The declarations of source number `file`. One with a fault adds to `errors`, and is kept with a broken body.
pub fn parse(text: &str, file: usize, errors: &mut Vec<Error>) -> Vec<Declaration> {
    let mut declarations = Vec::new();
    for line in lines::split(text, file) {
        let passage = Passage { text: &text[line.span.start..line.span.end], span: line.span };
        match line.fault.map_or_else(|| passage.declaration(), Err) {
            Ok(declaration) => declarations.push(declaration),
            Err(error) => {
                errors.push(error);
                declarations.extend(passage.broken_declaration());
            }
        }
    }
    declarations
}

/// The text from `start` on as one expression.
pub fn parse_value(text: &str, file: usize, start: usize) -> Result<Tree, Error> {
    let passage = Passage { text: &text[start..], span: Span { file, start, end: text.len() } };
    passage.expression(next(&mut passage.parse(Rule::value)?), 0)
}

type Pair<'a> = pest::iterators::Pair<'a, Rule>;
type Pairs<'a> = pest::iterators::Pairs<'a, Rule>;

/// A stretch of a source that is parsed by itself.
struct Passage<'a> {
    text: &'a str,
    span: Span,
}

impl<'a> Passage<'a> {
    /// The parts of `rule`.
    fn parse(&self, rule: Rule) -> Result<Pairs<'a>, Error> {
        match <Grammar as pest::Parser<Rule>>::parse(rule, self.text) {
            Ok(mut pairs) => Ok(next(&mut pairs).into_inner()),
            Err(error) => Err(self.explain(&error)),
        }
    }

    fn place(&self, start: usize, end: usize) -> Span {
        Span { file: self.span.file, start: self.span.start + start, end: self.span.start + end }
    }

    fn span_of(&self, pair: &Pair) -> Span {
        self.place(pair.as_span().start(), pair.as_span().end())
    }

    fn name(&self, pair: &Pair) -> Name {
        Name::new(pair.as_str(), self.span_of(pair))
    }
}

fn next<'a>(pairs: &mut impl Iterator<Item = Pair<'a>>) -> Pair<'a> {
    pairs.next().expect("the grammar demands this part")
}

fn too_deep(span: Span) -> Error {
    Error::at(span, format!("this nests more than {DEEPEST_NESTING} levels deep"), "the limit is passed here")
        .with_help("give the inner parts names with `let`")
}
