//! The page: the numbers, the problem, the checks and the figures.

use super::axis::short;
use super::paths::{DRAWN, Samples};
use super::{Figure, SIGNATURE, escaped, mathml, plot};
use crate::check::{Assumption, Checks};
use crate::derive::{self, Part};
use crate::diagnostic::counted;
use crate::model::Setting;
use crate::numeric::{Estimate, short_vector};
use crate::solve::Method;
use crate::store::Solution;

/// Shows the figures of the slice and the time that are chosen.
const SCRIPT: &str = r#"function show() {
  const choices = [...document.querySelectorAll("nav select")];
  for (const figure of document.querySelectorAll("figure"))
    figure.hidden = choices.some(choice => (figure.dataset[choice.name] ?? choice.value) !== choice.value);
}
document.addEventListener("change", show);
show();"#;

/// A longer source is cut short.
const LONGEST_SOURCE: usize = 100_000;

pub struct Page<'a> {
    pub solution: &'a Solution,
    pub checks: Checks,
    pub samples: &'a Samples<'a>,
    pub figures: &'a [Figure],
    pub slices: &'a [Vec<usize>],
    pub times: &'a [Option<f64>],
    pub fixed: &'a [(String, f64)],
}

fn paragraph(class: &str, text: &str) -> String {
    format!("<p class=\"{class}\">{}</p>\n", escaped(text))
}

impl Page<'_> {
    pub fn html(&self) -> String {
        let source = self.solution.problem.origin.sources.first();
        let name =
            source.and_then(|source| std::path::Path::new(&source.name).file_stem()).map(|stem| stem.to_string_lossy());
        let title = escaped(name.as_deref().unwrap_or("Solution"));
        let (style, version) = (include_str!("page.css"), env!("CARGO_PKG_VERSION"));
        let sections = [self.numbers(), self.problem(), self.checks(), self.plots(), self.accuracy()].concat();
        format!(
            r#"<!DOCTYPE html>{SIGNATURE}
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title><style>{style}</style></head>
<body><h1>{title}</h1>
{sections}<p class="remark">Written by socc {version}.</p>
<script>{SCRIPT}</script></body></html>
"#
        )
    }

    fn numbers(&self) -> String {
        let Solution { summary, tolerance, problem, .. } = self.solution;
        let mut html = paragraph("", &format!("Solved by the {} method: {}.", summary.method, summary.why));
        if !summary.converged {
            html += &paragraph("warning", "This solve missed its tolerance. What follows is the best that it found.");
        }
        let shown = |number: Option<Estimate>| number.map(|number| number.to_string().replace('-', "−"));
        let unit = if problem.horizon.is_some() { "" } else { ", in a unit of time" };
        let t_cut = summary.t_cut.filter(|&t_cut| t_cut > 0.0);
        let rows = [
            ("Least cost", shown(summary.cost), "from the start".into()),
            (
                "Excess cost",
                shown(Some(summary.excess_cost)),
                format!("what this control costs beyond the least{unit}"),
            ),
            (
                "Control error",
                Some(short(summary.relative_error, 2)),
                format!("mean squared error over mean square; the tolerance is {}", short(*tolerance, 3)),
            ),
            ("λ₀", shown(summary.lambda0), "the lowest eigenvalue".into()),
            ("λ₁", shown(summary.lambda1), "the next one".into()),
            (
                "Cost rate",
                shown(self.solution.cost_rate()),
                "λ₀ / 2β², the cost of a unit of time in the long run".into(),
            ),
            (
                "Decay rate",
                shown(self.solution.decay_rate()),
                "(λ₁ − λ₀) / 2β, how fast the horizon is forgotten".into(),
            ),
            ("T_cut", t_cut.map(|t_cut| short(t_cut, 4)), "before it, the control is the long-run one".into()),
            ("Loss", summary.loss.map(|loss| loss.to_string()), "fits the ground state".into()),
            ("Correction", summary.correction.map(|kind| kind.to_string()), "fits the control after T_cut".into()),
        ];
        let row = |(name, value, meaning): (&str, Option<String>, String)| {
            Some(format!(
                "<tr><th>{name}</th><td class=\"number\">{}</td><td class=\"remark\">{meaning}</td></tr>\n",
                escaped(&value?)
            ))
        };
        html += &format!(
            "<h2>Result</h2><div class=\"wide\"><table>{}</table></div>",
            rows.into_iter().filter_map(row).collect::<String>()
        );
        html + &summary.notes.iter().map(|note| paragraph("remark", &format!("Note: {note}"))).collect::<String>()
    }

    fn problem(&self) -> String {
        let problem = &self.solution.problem;
        let mut facts = vec![counted(problem.dim(), "coordinate"), format!("β = {}", short(problem.beta, 6))];
        facts.extend(problem.horizon.map(|horizon| format!("T = {}", short(horizon, 6))));
        let sigma = problem.origin.span(Setting::Sigma).map_or("1", |span| span.text(&problem.origin.sources));
        facts.push(format!("σ = {}", if sigma.len() > 200 { "a matrix" } else { sigma }));
        let vector = |numbers| short_vector(numbers).replace('-', "−");
        facts.push(format!("start = {}", vector(&problem.start.mean)));
        facts.extend(problem.start.is_random().then(|| format!("with deviation {}", vector(&problem.start.deviation))));
        facts.extend((!problem.angles.is_empty()).then(|| counted(problem.angles.len(), "periodic coordinate")));
        facts.extend(problem.origin.overrides.iter().map(|(name, value)| format!("--set {name}={value}")));

        let mut parts =
            vec![Part::Names, Part::Energy, Part::RunningCost, Part::TerminalCost, Part::Drift, Part::Potential];
        parts.retain(|part| *part != Part::TerminalCost || problem.horizon.is_some());
        let equations = derive::equations(problem, &parts);
        let derived =
            equations.iter().position(|equation| equation.left.text().starts_with("drift(")).unwrap_or(equations.len());
        let (heading, meaning) = match problem.energy {
            Some(_) => ("Drift and effective potential", "b = −σσᵀ∇E, and 𝒱 = β²|σᵀ∇E|² − β tr(σσᵀ∇²E) + 2β²f."),
            None => ("Drift", "It was not shown to be a gradient, so there is no effective potential."),
        };
        let listing = problem.origin.sources.first().map(|source| {
            let text = &source.text[..source.text.floor_char_boundary(LONGEST_SOURCE)];
            format!("<details><summary>The file</summary><pre>{}</pre></details>", escaped(text))
        });
        format!(
            "<h2>Problem</h2>{}{}{}{}<h2>{heading}</h2>{}{}",
            mathml::goal(problem.horizon.is_none()),
            mathml::equations(&equations[..derived]),
            paragraph("", &facts.join("; ")),
            listing.unwrap_or_default(),
            paragraph("remark", meaning),
            mathml::equations(&equations[derived..]),
        )
    }

    fn checks(&self) -> String {
        let row = |class: &str, Assumption { title, finding, .. }: &Assumption| {
            let (verdict, reason) = (finding.verdict.name(), escaped(&finding.reason));
            format!(
                "<tr class=\"{class}\"><th>{title}</th><td class=\"{verdict}\">{verdict}</td><td class=\"remark\">{reason}</td></tr>\n"
            )
        };
        let rows = |assumption: &Assumption| {
            row("", assumption) + &assumption.parts.iter().map(|part| row("part", part)).collect::<String>()
        };
        format!(
            "<h2>Assumptions</h2><div class=\"wide\"><table>{}</table></div>",
            self.checks.assumptions.iter().map(rows).collect::<String>()
        )
    }

    fn plots(&self) -> String {
        let names = &self.solution.problem.names;
        let slices =
            self.slices.iter().map(|slice| slice.iter().map(|&index| &*names[index]).collect::<Vec<_>>().join(" and "));
        let times = self.times.iter().flatten().filter(|_| self.figures.iter().any(|figure| figure.time.is_some()));
        let choices = choice("Slice", slices.collect()) + &choice("Time", times.map(|time| short(*time, 4)).collect());
        let mut about_slices = String::new();
        if self.slices.iter().any(|slice| slice.len() < names.len()) {
            let fixed: String = self.fixed.iter().map(|(name, value)| format!("{name} is held at {value}. ")).collect();
            about_slices = paragraph(
                "remark",
                &format!(
                    "{fixed}The other coordinates lie at the mean of the controlled paths: at the time shown, and for E and the costs half way \
                to the horizon. Paths are projected on the slice. The options --slice, --fix and --time give other views."
                ),
            );
        }
        let about_paths = [format!("{DRAWN} paths of each kind are drawn.")]
            .iter()
            .chain(&self.samples.notes)
            .map(|note| paragraph("remark", note))
            .collect::<String>();
        format!(
            "<section><nav>{choices}</nav>{about_slices}<h2>Paths</h2>{about_paths}{}<h2>Value and control</h2>{}<h2>Potentials and costs</h2>{}</section>",
            self.gallery(&["free", "controlled", "course", "profile"]),
            self.gallery(&["value", "control"]),
            self.gallery(&["energy", "potential", "running-cost", "terminal-cost"]),
        )
    }

    fn accuracy(&self) -> String {
        let has = |name: &str| self.figures.iter().any(|figure| figure.name == name);
        let remark = match (has("error"), self.solution.problem.horizon, self.solution.summary.method) {
            (true, ..) => "The solver measures its own error; no reference solution is used.",
            (.., Method::Exact) => "The control is a closed form, so it has no error over time to show.",
            (_, None, _) => "The problem is endless, so its error does not depend on time.",
            _ => "This solve kept no record of its error over time.",
        };
        format!("<h2>Accuracy</h2>{}{}", paragraph("remark", remark), self.gallery(&["error", "convergence"]))
    }

    fn gallery(&self, names: &[&str]) -> String {
        let figure = |figure: &Figure| {
            let tag = |name: &str, place: Option<usize>| {
                place.map(|place| format!(" data-{name}=\"{place}\"")).unwrap_or_default()
            };
            format!(
                "<figure{}{}>{}</figure>\n",
                tag("slice", figure.slice),
                tag("time", figure.time),
                plot::side_by_side([&figure.plot])
            )
        };
        let figures: String = self.figures.iter().filter(|figure| names.contains(&figure.name)).map(figure).collect();
        format!("<div class=\"figures\">{figures}</div>")
    }
}

fn choice(label: &str, options: Vec<String>) -> String {
    let option = |(place, text): (usize, &String)| format!("<option value=\"{place}\">{}</option>", escaped(text));
    let list: String = options.iter().enumerate().map(option).collect();
    if options.len() < 2 {
        String::new()
    } else {
        format!("<label>{label} <select name=\"{}\">{list}</select></label>", label.to_lowercase())
    }
}
