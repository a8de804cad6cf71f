//! Equations as lines of text, and as LaTeX.

use crate::symbolic::{Formula, Loop};

/// Columns of a line of text, and letters of text that fit a typeset line.
const TEXT_WIDTH: usize = 110;
const TYPESET_WIDTH: usize = 110;

#[derive(Clone, Debug, PartialEq)]
pub struct Equation {
    pub left: Formula,
    pub right: Formula,
    /// The equation holds at each turn of these.
    pub loops: Vec<Loop>,
    /// Both sides as whole arrays, where the loops can be left out.
    pub short: Option<(Formula, Formula)>,
}

impl Equation {
    pub fn new(left: Formula, right: Formula) -> Self {
        Equation { left, right, loops: Vec::new(), short: None }
    }

    /// The left side, and the right side with its loops.
    pub fn sides(&self) -> (String, String) {
        match &self.short {
            Some((left, right)) => (left.text(), right.text()),
            None => (self.left.text(), self.right.text() + &self.loops.iter().map(Loop::text).collect::<String>()),
        }
    }

    /// The right side in pieces that each fit a typeset line.
    fn rows(&self) -> Vec<Formula> {
        let Formula::Sum(terms) = &self.right else { return vec![self.right.clone()] };
        let (mut rows, mut width): (Vec<Vec<(bool, Formula)>>, usize) = (Vec::new(), 0);
        for term in terms {
            let length = term.1.text().len() + 3;
            match rows.last_mut().filter(|_| width + length <= TYPESET_WIDTH) {
                Some(row) => row.push(term.clone()),
                None => {
                    rows.push(vec![term.clone()]);
                    width = 0;
                }
            }
            width += length;
        }
        rows.into_iter().map(Formula::Sum).collect()
    }
}

/// The equations in the language. A long one goes on after an operator, so it can be pasted into a file.
pub fn text(equations: &[Equation]) -> String {
    let line = |equation: &Equation| {
        let (left, right) = equation.sides();
        wrapped(&format!("{left} = {right}"))
    };
    equations.iter().map(line).collect()
}

/// Breaks at the outermost plus or minus past the first third of each line.
fn wrapped(mut line: &str) -> String {
    let (mut text, mut depth, mut width) = (String::new(), 0, TEXT_WIDTH);
    while line.len() > width {
        let mut best: Option<(i32, usize)> = None;
        let mut level = depth;
        for (place, letter) in line.char_indices() {
            level += match letter {
                '(' => 1,
                ')' => -1,
                '[' => 100,
                ']' => -100,
                _ => 0,
            };
            if place >= width && best.is_some() {
                break;
            }
            let is_operator =
                place > width / 3 && (line[place..].starts_with(" + ") || line[place..].starts_with(" - "));
            if is_operator && level < 100 && best.is_none_or(|(least, _)| level <= least) {
                best = Some((level, place + 2));
            }
        }
        let Some((level, end)) = best else { break };
        let indent = 4 + 2 * level.min(10) as usize;
        text += &format!("{}\n{}", &line[..end], " ".repeat(indent));
        (line, depth, width) = (&line[end + 1..], level, TEXT_WIDTH - indent);
    }
    text + line + "\n"
}

/// An `align*` environment, which needs the package amsmath.
pub fn latex(equations: &[Equation]) -> String {
    let lines = |equation: &Equation| {
        let row = |(place, row): (usize, &Formula)| {
            let is_added = place > 0 && matches!(row, Formula::Sum(terms) if !terms[0].0);
            format!("{}{}", if is_added { "+ " } else { "" }, row.latex())
        };
        let rows: Vec<String> = equation.rows().iter().enumerate().map(row).collect();
        let range = |each: &Loop| {
            let variable = Formula::Name(each.variable.clone()).latex();
            format!(", \\quad {variable} = {}, \\dots, {}", each.first.latex(), each.last.latex())
        };
        let ranges: String = equation.loops.iter().map(range).collect();
        format!("  {} &= {}{ranges}", equation.left.as_symbol().latex(), rows.join(" \\\\\n    &\\quad {} "))
    };
    format!("\\begin{{align*}}\n{}\n\\end{{align*}}\n", equations.iter().map(lines).collect::<Vec<_>>().join(" \\\\\n"))
}
