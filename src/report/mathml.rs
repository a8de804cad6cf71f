//! Equations as MathML, which browsers typeset by themselves.

use super::escaped;
use crate::derive::Equation;
use crate::symbolic::typeset::{Mark, Notation};
use crate::symbolic::{Formula, Loop};

/// The equations of one kind, and the letters of one as text, after which the rest is left out.
const MOST_EQUATIONS: usize = 24;
const LONGEST: usize = 2500;

struct MathMl;

impl Notation for MathMl {
    fn number(digits: &str) -> String {
        format!("<mn>{}</mn>", escaped(digits))
    }

    fn name(name: &str) -> String {
        format!("<mi>{}</mi>", escaped(name))
    }

    fn greek(letter: char, _: &str) -> String {
        format!("<mi>{letter}</mi>")
    }

    fn function(name: &str) -> String {
        Self::name(name)
    }

    fn mark(mark: Mark) -> String {
        let marks = [
            "<mo>+</mo>",
            "<mo>−</mo>",
            "<mo>·</mo>",
            "<mspace width=\"0.17em\"></mspace>",
            "<mo>,</mo>",
            "<mo>=</mo>",
            "<mo>&gt;</mo>",
            "<mi>⋯</mi>",
            "<mi>𝒱</mi>",
        ];
        marks[mark as usize].into()
    }

    fn row(parts: String) -> String {
        format!("<mrow>{parts}</mrow>")
    }

    fn fenced(open: char, inner: String, close: char) -> String {
        format!("<mrow><mo>{open}</mo>{inner}<mo>{close}</mo></mrow>")
    }

    fn subscript(base: String, below: String) -> String {
        format!("<msub>{base}{}</msub>", tight(&below))
    }

    fn superscript(base: String, above: String) -> String {
        match base.strip_prefix("<msub>").and_then(|inner| inner.strip_suffix("</msub>")) {
            Some(inner) => format!("<msubsup>{inner}{above}</msubsup>"),
            None => format!("<msup>{base}{above}</msup>"),
        }
    }

    fn fraction(above: String, below: String) -> String {
        format!("<mfrac>{above}{below}</mfrac>")
    }

    fn root(inner: String) -> String {
        format!("<msqrt>{inner}</msqrt>")
    }

    fn sum(from: String, to: String) -> String {
        format!("<munderover><mo>∑</mo>{}{}</munderover>", tight(&from), tight(&to))
    }

    fn cases(positive: String, condition: String, otherwise: String) -> String {
        let row = |value: &str, when: &str| format!("<mtr><mtd>{value}</mtd><mtd>{when}</mtd></mtr>");
        format!(
            "<mrow><mo>{{</mo><mtable>{}{}</mtable></mrow>",
            row(&positive, &condition),
            row(&otherwise, "<mtext>otherwise</mtext>")
        )
    }
}

/// Operators in an index have no space round them.
fn tight(marks: &str) -> String {
    marks.replace("<mo>", "<mo lspace=\"0\" rspace=\"0\">")
}

/// Each term is a piece of its own, so that the browser can break a line between them.
pub fn equations(equations: &[Equation]) -> String {
    let piece = |marks: String| format!("<math displaystyle=\"true\">{marks}</math>");
    let line = |equation: &Equation| {
        let terms = if let Formula::Sum(terms) = &equation.right {
            terms.clone()
        } else {
            vec![(false, equation.right.clone())]
        };
        let mut pieces = piece(equation.left.as_symbol().typeset::<MathMl>() + "<mo form=\"infix\">=</mo>");
        let mut length = 0;
        for (place, (minus, term)) in terms.into_iter().enumerate() {
            length += term.text().len();
            let shown =
                Formula::Sum(vec![(minus && place == 0, if length > LONGEST { Formula::Omitted } else { term })]);
            let sign = if place > 0 {
                format!("<mo form=\"infix\">{}</mo>", if minus { '−' } else { '+' })
            } else {
                String::new()
            };
            pieces += &piece(sign + &shown.typeset::<MathMl>());
            if length > LONGEST {
                break;
            }
        }
        let range = |Loop { variable, first, last }: &Loop| {
            let [variable, first, last] =
                [&Formula::Name(variable.clone()), first, last].map(Formula::typeset::<MathMl>);
            piece(format!(
                "<mspace width=\"1.5em\"></mspace>{variable}<mo>=</mo>{first}<mo>,</mo><mi>…</mi><mo>,</mo>{last}"
            ))
        };
        format!("<div class=\"equation\">{pieces}{}</div>\n", equation.loops.iter().map(range).collect::<String>())
    };
    if equations.is_empty() {
        return "<p class=\"remark\">The formulas are too large to show.</p>".into();
    }
    if equations.len() <= MOST_EQUATIONS {
        return equations.iter().map(line).collect();
    }
    let [first, last] = [&equations[..MOST_EQUATIONS / 2], &equations[equations.len() - 2..]]
        .map(|part| part.iter().map(line).collect::<String>());
    format!(
        "{first}<p class=\"remark\">{} more lines are left out here.</p>{last}",
        equations.len() - MOST_EQUATIONS / 2 - 2
    )
}

pub fn goal(is_endless: bool) -> String {
    let rate = "<mrow><mo>(</mo><mfrac><msup><mrow><mo>|</mo><mi>u</mi><mo>|</mo></mrow><mn>2</mn></msup><mn>2</mn></mfrac>\
        <mo>+</mo><mi>f</mi><mo>)</mo></mrow><mspace width=\"0.17em\"></mspace><mi>d</mi><mi>t</mi>";
    let integral = format!("<msubsup><mo>∫</mo><mn>0</mn><mi>T</mi></msubsup>{rate}");
    let (limit, end) = match is_endless {
        true => (
            "<munder><mi>lim</mi><mrow><mi>T</mi><mo>→</mo><mi>∞</mi></mrow></munder><mfrac><mn>1</mn><mi>T</mi></mfrac>",
            "",
        ),
        false => (
            "",
            "<mo>+</mo><mi>g</mi><mo stretchy=\"false\">(</mo><msub><mi>X</mi><mi>T</mi></msub><mo stretchy=\"false\">)</mo>",
        ),
    };
    format!(
        "<div class=\"equation\"><math displaystyle=\"true\"><munder><mi>min</mi><mi>u</mi></munder><mspace width=\"0.3em\"></mspace>\
        {limit}<mi>𝔼</mi><mrow><mo>[</mo>{integral}{end}<mo>]</mo></mrow><mspace width=\"2em\"></mspace></math>\
        <math displaystyle=\"true\"><mi>d</mi><mi>X</mi><mo>=</mo><mrow><mo>(</mo><mi>b</mi><mo>+</mo><mi>σ</mi><mi>u</mi><mo>)</mo></mrow>\
        <mspace width=\"0.17em\"></mspace><mi>d</mi><mi>t</mi><mo>+</mo><mfrac><mi>σ</mi><msqrt><mi>β</mi></msqrt></mfrac><mi>d</mi><mi>W</mi></math></div>\n"
    )
}
