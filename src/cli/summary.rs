//! What a solve found, for people and as JSON.

use super::output::Output;
use serde_json::{Map, Value, json};
use socc::model::Setting;
use socc::numeric::{short, short_vector};
use socc::solve::Summary;
use socc::symbolic::Node;
use socc::{Estimate, Problem, Solution};
use std::fmt::Display;
use std::path::Path;

/// The most characters of a formula.
const LONGEST: usize = 96;

/// Labelled lines whose values stand in one column.
#[derive(Default)]
pub struct Rows(String);

impl Rows {
    pub fn add(&mut self, label: &str, value: impl Display) {
        self.0 += &format!("{label:<17}{value}\n");
    }

    /// A number with its error and what it means, if it exists.
    pub fn number(&mut self, label: &str, number: Option<Estimate>, remark: impl Display) {
        if let Some(number) = number {
            self.add(label, format!("{:<28} {remark}", number.to_string()).trim_end());
        }
    }

    pub fn with_notes(self, notes: &[String]) -> String {
        let gap = if notes.is_empty() { "" } else { "\n" };
        self.0 + gap + &notes.iter().map(|note| format!("Note: {note}\n")).collect::<String>()
    }
}

pub fn json(solution: &Solution, file: &Path) -> Value {
    let Summary { method, why, loss, correction, converged, lambda0, lambda1, .. } = &solution.summary;
    let Summary { cost, excess_cost, relative_error, t_cut, notes, .. } = &solution.summary;
    let set = solution.problem.origin.overrides.iter().map(|(name, value)| (name.clone(), json!(value)));
    json!({
        "method": method, "why": why, "loss": loss, "correction": correction, "converged": converged,
        "lambda0": lambda0, "lambda1": lambda1, "cost_rate": solution.cost_rate(), "decay_rate": solution.decay_rate(),
        "cost": cost, "excess_cost": excess_cost, "relative_error": relative_error, "tolerance": solution.tolerance,
        "t_cut": t_cut, "notes": notes, "set": set.collect::<Map<_, _>>(), "solution": file.to_string_lossy(),
    })
}

pub fn text(solution: &Solution) -> String {
    let Solution { problem, summary, tolerance, .. } = solution;
    let mut rows = equation(problem);
    rows.add("Method", format!("{}: {}", summary.method, summary.why));
    let choices =
        [summary.loss.map(|loss| format!("loss {loss}")), summary.correction.map(|c| format!("correction {c}"))];
    if choices.iter().any(Option::is_some) {
        rows.add("", choices.into_iter().flatten().collect::<Vec<_>>().join(", "));
    }
    rows.0.push('\n');
    let beside = |name: &str, rate: Option<Estimate>| rate.map_or(String::new(), |rate| format!("{name} {rate}"));
    rows.number("λ₀", summary.lambda0, beside("cost rate ", solution.cost_rate()));
    rows.number("λ₁", summary.lambda1, beside("decay rate", solution.decay_rate()));
    rows.number("Least cost", summary.cost, "from the start");
    let unit = if problem.horizon.is_some() { "" } else { ", in a unit of time" };
    rows.number("Excess cost", Some(summary.excess_cost), format!("what this control costs beyond the least{unit}"));
    let verdict = if summary.converged { "met" } else { "NOT MET" };
    rows.add(
        "Control error",
        format!("{:<28} tolerance {tolerance:e} {verdict}", format!("{:.1e}", summary.relative_error)),
    );
    if let Some(t_cut) = summary.t_cut {
        let meaning =
            if t_cut > 0.0 { "before it, the long-run control" } else { "the control depends on time throughout" };
        rows.add("T_cut", format!("{:<28} {meaning}", rounded(t_cut)));
    }
    rows.with_notes(&summary.notes)
}

fn equation(problem: &Problem) -> Rows {
    let mut rows = Rows::default();
    let goal = match problem.horizon {
        Some(horizon) => format!("E[ ∫ (½|u|² + f) dt + g ] up to T = {}", rounded(horizon)),
        None => "the long-run mean of ½|u|² + f".into(),
    };
    rows.add("Minimise", goal);
    let sigma = if problem.sigma.is_some() { "σ" } else { "" };
    let drift = match (problem.energy, &problem.sigma) {
        (None, _) => "b",
        (Some(_), None) => "−∇E",
        (Some(_), Some(_)) => "−σσᵀ∇E",
    };
    let (beta, size) = (rounded(problem.beta), socc::diagnostic::counted(problem.dim(), "coordinate"));
    rows.add("Process", format!("dX = ({drift} + {sigma}u) dt + {sigma}dW/√β, with β = {beta}, in {size}"));
    let mut formula = |name: &str, setting: Setting, nodes: &[Node]| {
        let understood = list(nodes.iter().map(|&node| problem.show(node)));
        let written = problem.origin.span(setting).map(|span| span.text(&problem.origin.sources));
        let text = written.filter(|_| understood.chars().count() > LONGEST).map_or(understood, one_line);
        rows.add("", format!("{name} = {}", shortened(&text)));
    };
    match problem.energy {
        Some(energy) => formula("E", Setting::Energy, &[energy]),
        None => formula("b", Setting::Drift, &problem.drift),
    }
    formula("f", Setting::RunningCost, &[problem.running_cost]);
    if problem.horizon.is_some() {
        formula("g", Setting::TerminalCost, &[problem.terminal_cost]);
    }
    let (mean, deviation) = (short_vector(&problem.start.mean), short_vector(&problem.start.deviation));
    let start = if problem.start.is_random() { format!("normal({mean}, {deviation})") } else { mean };
    rows.add("", format!("start = {start}"));
    rows
}

pub fn warn_if_short(solution: &Solution, output: Output) {
    if !solution.summary.converged {
        let (error, tolerance) = (solution.summary.relative_error, solution.tolerance);
        output.note(format!("Warning: this solution missed its tolerance of {tolerance:e}; its error is {error:.1e}."));
    }
}

/// To six digits.
pub fn rounded(number: f64) -> String {
    short(number, 6)
}

fn list(items: impl Iterator<Item = String>) -> String {
    match &items.take(LONGEST / 2).collect::<Vec<_>>()[..] {
        [only] => only.clone(),
        all => format!("[{}]", all.join(", ")),
    }
}

fn one_line(source: &str) -> String {
    let code = source.lines().filter_map(|line| line.split('#').next());
    code.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

fn shortened(text: &str) -> String {
    text.char_indices().nth(LONGEST).map_or(text.into(), |(end, _)| format!("{} …", &text[..end]))
}
