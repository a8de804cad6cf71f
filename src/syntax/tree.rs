//! What a file says, before any name is looked up.

use crate::diagnostic::Span;
use crate::symbolic::Rational;

#[derive(Clone, Debug)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

impl Name {
    /// `β`, `σ` and `π` are other spellings of the three Greek names that the language knows.
    pub fn new(text: &str, span: Span) -> Name {
        let text = match text {
            "β" | "𝛽" => "beta",
            "σ" | "𝜎" => "sigma",
            "π" | "𝜋" => "pi",
            other => other,
        };
        Name { text: text.into(), span }
    }
}

#[derive(Clone, Debug)]
pub struct Declaration {
    pub name: Name,
    pub role: Role,
    /// For a state, the list of its sizes. For `use`, the name or the text that follows.
    pub body: Tree,
}

#[derive(Clone, Debug)]
pub enum Role {
    State { period: Option<Tree> },
    Param,
    Let,
    Function { parameters: Vec<Name> },
    Use,
    Setting,
}

#[derive(Clone, Debug)]
pub struct Tree {
    pub form: Form,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Form {
    Number(Rational),
    Text(String),
    Name(String),
    Negate(Box<Tree>),
    Not(Box<Tree>),
    /// Operators of one precedence in a row, kept flat so that a sum of any length is one level deep.
    Chain(Box<Tree>, Vec<(Op, Tree)>),
    Range(Box<[Tree; 2]>),
    Power(Box<[Tree; 2]>),
    If(Box<[Tree; 3]>),
    Index(Box<Tree>, Vec<Tree>),
    Call(Name, Vec<Tree>),
    List(Vec<Tree>),
    /// `body for … if …`, which stands only as the one item of a list or a call.
    Each(Box<Tree>, Vec<Clause>),
    /// What could not be parsed. Its error has been reported.
    Broken,
}

#[derive(Clone, Debug)]
pub enum Clause {
    For(Name, Tree),
    If(Tree),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Or,
    And,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Equal,
    Unequal,
    Plus,
    Minus,
    Times,
    Over,
    MatrixTimes,
}

impl Tree {
    /// The terms of the outermost sum, each with whether it is subtracted.
    pub fn terms(&self) -> Vec<(bool, &Tree)> {
        match &self.form {
            Form::Chain(first, rest) if matches!(rest[0].0, Op::Plus | Op::Minus) => {
                [(false, &**first)].into_iter().chain(rest.iter().map(|(op, term)| (*op == Op::Minus, term))).collect()
            }
            _ => vec![(false, self)],
        }
    }
}
