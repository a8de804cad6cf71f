//! A formula as assignments, one a node, in the arithmetic that Python and C share.

use crate::policy::Formula;
use crate::symbolic::rational::to_f64;
use crate::symbolic::{Expr, Func, Graph, Node};

/// Python's compiler recurses over the terms of a sum.
const TERMS_IN_A_LINE: usize = 32;
/// Up to this power, repeated products beat `pow`.
const HIGHEST_PRODUCT: f64 = 8.0;

/// Where the languages differ.
pub(super) trait Dialect {
    fn input(index: usize) -> String;
    fn call(func: Func, argument: &str) -> String;
    fn sqrt(base: &str) -> String;
    fn pow(base: &str, exponent: &str) -> String;
    fn select(test: &str, positive: &str, otherwise: &str) -> String;
    /// A constant that must have the shape of an input.
    fn spread(number: String) -> String;
    fn assign(name: &str, value: &str) -> String;
}

/// Both languages know `INFINITY` and `NAN`.
pub(super) fn number(number: f64) -> String {
    match number {
        f64::INFINITY => "INFINITY".into(),
        f64::NEG_INFINITY => "-INFINITY".into(),
        _ if number.is_nan() => "NAN".into(),
        _ => zmij::Buffer::new().format_finite(number).into(),
    }
}

/// The assignments, and an expression for each output.
pub(super) fn lines<D: Dialect>(formula: &Formula) -> (Vec<String>, Vec<String>) {
    let (graph, mut lines) = (formula.graph(), Vec::new());
    let shaped = |node| graph.value(node).map_or_else(|| operand(graph, node), |value| D::spread(number(value)));
    for node in graph.reachable_where(formula.outputs(), |node| graph.value(node).is_none()) {
        let name = operand(graph, node);
        let mut fold = |items: Vec<String>, join: &str, tag: &str| {
            let mut pieces = items.chunks(TERMS_IN_A_LINE).map(|piece| piece.join(join)).enumerate();
            let first = pieces.next().map_or("1.0".into(), |piece| piece.1);
            pieces.fold(first, |so_far, (index, piece)| {
                lines.push(D::assign(&format!("{name}{tag}{index}"), &so_far));
                format!("{name}{tag}{index}{join}{piece}")
            })
        };
        let value = match graph.expr(node) {
            Expr::Const(_) | Expr::Pi => continue,
            Expr::Var(index) => D::input(*index),
            Expr::Sum { constant, terms } => {
                let terms = terms.iter().map(|(term, weight)| match to_f64(weight) {
                    1.0 => operand(graph, *term),
                    weight => format!("{} * {}", number(weight), operand(graph, *term)),
                });
                let constant = (!constant.is_zero()).then(|| number(to_f64(constant)));
                fold(terms.chain(constant).collect(), " + ", "_sum").replace(" + -", " - ")
            }
            Expr::Product(factors) => {
                let side = |sign: f64| -> Vec<String> {
                    let powers =
                        factors.iter().map(|(base, exponent)| (operand(graph, *base), sign * to_f64(exponent)));
                    powers.filter(|power| power.1 > 0.0).map(|(base, exponent)| power::<D>(&base, exponent)).collect()
                };
                let (above, below) = (fold(side(1.0), " * ", "_above"), side(-1.0));
                if below.is_empty() { above } else { format!("{above} / ({})", fold(below, " * ", "_below")) }
            }
            Expr::Call(func, argument) => D::call(*func, &operand(graph, *argument)),
            Expr::Select { test, positive, otherwise } => {
                D::select(&shaped(*test), &shaped(*positive), &shaped(*otherwise))
            }
        };
        lines.push(D::assign(&name, &value));
    }
    (lines, formula.outputs().iter().map(|&output| shaped(output)).collect())
}

fn operand(graph: &Graph, node: Node) -> String {
    graph.value(node).map_or_else(|| format!("n{}", node.index()), |value| format!("({})", number(value)))
}

fn power<D: Dialect>(base: &str, exponent: f64) -> String {
    if exponent > HIGHEST_PRODUCT || (2.0 * exponent).fract() != 0.0 {
        return D::pow(base, &number(exponent));
    }
    let root = (exponent.fract() != 0.0).then(|| D::sqrt(base));
    std::iter::repeat_n(base.to_owned(), exponent as usize).chain(root).collect::<Vec<_>>().join(" * ")
}
