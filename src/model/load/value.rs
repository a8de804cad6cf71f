//! Numbers, vectors and matrices of graph nodes.

use std::fmt;
use std::rc::Rc;

use crate::symbolic::{Graph, Node};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Number,
    Vector(usize),
    Matrix(usize, usize),
}

impl Shape {
    pub fn of(sizes: &[usize]) -> Option<Shape> {
        match *sizes {
            [] => Some(Shape::Number),
            [length] => Some(Shape::Vector(length)),
            [rows, columns] => Some(Shape::Matrix(rows, columns)),
            _ => None,
        }
    }

    pub fn sizes(self) -> Vec<usize> {
        match self {
            Shape::Number => Vec::new(),
            Shape::Vector(length) => vec![length],
            Shape::Matrix(rows, columns) => vec![rows, columns],
        }
    }

    pub fn count(self) -> usize {
        match self {
            Shape::Number => 1,
            Shape::Vector(length) => length,
            Shape::Matrix(rows, columns) => rows.saturating_mul(columns),
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Shape::Number => write!(out, "a number"),
            Shape::Vector(length) => write!(out, "a vector of length {length}"),
            Shape::Matrix(rows, columns) => write!(out, "a {rows} × {columns} matrix"),
        }
    }
}

#[derive(Clone, Debug)]
pub enum Value {
    /// Kept out of the graph, which arithmetic on indices would otherwise fill.
    Whole(i64),
    Number(Node),
    /// Row by row.
    Array(Shape, Rc<[Node]>),
}

impl Value {
    pub fn new(shape: Shape, nodes: Vec<Node>) -> Value {
        if shape == Shape::Number { Value::Number(nodes[0]) } else { Value::Array(shape, nodes.into()) }
    }

    pub fn shape(&self) -> Shape {
        match self {
            Value::Array(shape, _) => *shape,
            _ => Shape::Number,
        }
    }

    /// One element. A number stands for itself at every place.
    pub fn at(&self, place: usize, graph: &mut Graph) -> Node {
        match self {
            Value::Whole(number) => graph.integer(*number),
            Value::Number(node) => *node,
            Value::Array(_, nodes) => nodes[place],
        }
    }

    pub fn nodes(&self, graph: &mut Graph) -> Rc<[Node]> {
        match self {
            Value::Array(_, nodes) => nodes.clone(),
            number => Rc::new([number.at(0, graph)]),
        }
    }
}

/// A value, and where it was written.
pub type Placed = (Value, crate::diagnostic::Span);
