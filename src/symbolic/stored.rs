//! A graph as plain data. Reading one checks every reference, so that a damaged file cannot cause a panic later.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Expr, Func, Graph, Node, Rational};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stored {
    Const(String),
    Pi,
    Var(usize),
    Sum(String, Vec<(Node, String)>),
    Product(Vec<(Node, String)>),
    Call(Func, Node),
    Select(Node, Node, Node),
}

impl Stored {
    fn new(expr: &Expr) -> Self {
        let list = |list: &[(Node, Rational)]| list.iter().map(|(node, number)| (*node, number.to_string())).collect();
        match *expr {
            Expr::Const(ref number) => Stored::Const(number.to_string()),
            Expr::Pi => Stored::Pi,
            Expr::Var(index) => Stored::Var(index),
            Expr::Sum { ref constant, ref terms } => Stored::Sum(constant.to_string(), list(terms)),
            Expr::Product(ref factors) => Stored::Product(list(factors)),
            Expr::Call(func, argument) => Stored::Call(func, argument),
            Expr::Select { test, positive, otherwise } => Stored::Select(test, positive, otherwise),
        }
    }

    fn read(self) -> Option<Expr> {
        let number = |text: &str| {
            let (above, below) = text.split_once('/').unwrap_or((text, "1"));
            let below = below.parse().ok().filter(|below: &dashu_int::UBig| !below.is_zero())?;
            Some(Rational::from_parts(above.parse().ok()?, below))
        };
        let list = |list: Vec<(Node, String)>| {
            let pair = |(node, text): &(Node, String)| Some((*node, number(text).filter(|number| !number.is_zero())?));
            list.iter().map(pair).collect::<Option<Vec<_>>>().filter(|list| !list.is_empty())
        };
        Some(match self {
            Stored::Const(text) => Expr::Const(number(&text)?),
            Stored::Pi => Expr::Pi,
            Stored::Var(index) => Expr::Var(index),
            Stored::Sum(constant, terms) => Expr::Sum { constant: number(&constant)?, terms: list(terms)? },
            Stored::Product(factors) => Expr::Product(list(factors)?),
            Stored::Call(func, argument) => Expr::Call(func, argument),
            Stored::Select(test, positive, otherwise) => Expr::Select { test, positive, otherwise },
        })
    }
}

impl Serialize for Graph {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.exprs().map(Stored::new))
    }
}

impl<'de> Deserialize<'de> for Graph {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut graph = Graph::new();
        for (index, stored) in Vec::<Stored>::deserialize(deserializer)?.into_iter().enumerate() {
            let expr = stored.read().filter(|expr| expr.children().all(|child| child.index() < index));
            if expr.is_none_or(|expr| graph.intern(expr).index() != index) {
                return Err(D::Error::custom(format!("node {index} of a formula is malformed")));
            }
        }
        Ok(graph)
    }
}
