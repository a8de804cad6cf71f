//! Proves or refutes the method's assumptions, and finds the problems that have no solution.
//!
//! `holds` rests on a proof in exact or outward-rounded arithmetic ([`proof`], [`identity`], [`poles`]). `violated`
//! rests on a witness: floats propose one ([`search`]), and exact asymptotics ([`tail`]) or intervals confirm it.

mod blocks;
mod confinement;
mod curve;
mod existence;
mod finding;
mod gradient;
mod growth;
mod identity;
mod integrate;
mod layouts;
mod level;
mod linear;
mod local;
mod poles;
mod polynomials;
mod proof;
mod reach;
mod relative;
mod rules;
mod search;
mod study;
mod tail;
mod terminal;

pub use finding::{Finding, Sample, Verdict, Witness};
pub(crate) use linear::Groups;

use crate::diagnostic::Error;
use crate::model::Problem;
use crate::symbolic::Node;
use serde_json::{Map, Value, json};
use study::Study;

/// What a solver may rely on. An assumption that is undecided counts as holding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Regime {
    /// The long-run problem has a solution that keeps the process from escaping.
    pub ground_state: bool,
    /// The drift is the gradient of a known E, so the spectrum is real.
    pub symmetric: bool,
    /// The effective potential has no pole, and E no kink.
    pub smooth: bool,
    /// ⟨φ₀, exp(−βg)⟩ is finite, so the control tends to the long-run one far from the horizon.
    pub hybrid: bool,
}

#[derive(Clone, Debug)]
pub struct Assumption {
    /// Its name under `--json`.
    pub key: &'static str,
    pub title: &'static str,
    pub finding: Finding,
    pub parts: Vec<Assumption>,
}

impl Assumption {
    fn new(key: &'static str, title: &'static str, finding: Finding) -> Self {
        Self { key, title, finding, parts: Vec::new() }
    }
}

#[derive(Clone, Debug)]
pub struct Checks {
    /// The problem, with E if that was recovered from the drift.
    pub problem: Problem,
    pub regime: Regime,
    pub assumptions: Vec<Assumption>,
    /// Why the problem has no solution, if it was found to have none.
    pub refusal: Option<Error>,
}

/// Decides the gradient, and gives a recovered E to the study and to a copy of the problem.
fn recover(problem: &Problem) -> (Study, Problem, Finding) {
    let (mut study, mut problem) = (Study::new(problem.clone()), problem.clone());
    let (finding, energy) = study.gradient_drift();
    if let Some(energy) = energy {
        let variables: Vec<Node> = (0..problem.dim()).map(|index| problem.graph.var(index)).collect();
        problem.energy = Some(problem.graph.import(&study.problem.graph, &[energy], |index| variables[index])[0]);
        study.problem.energy = Some(energy);
    }
    (study, problem, finding)
}

/// The problem with E, where its drift is the gradient of a formula that can be found.
pub fn with_energy(problem: &Problem) -> Problem {
    recover(problem).1
}

pub fn check(problem: &Problem) -> Checks {
    let (mut study, problem, gradient) = recover(problem);
    let is_gradient = gradient.verdict == Verdict::Holds;
    let confinement = study.confinement(is_gradient);
    let mut confining = Assumption::new("confining", "confinement", confinement.summary());
    let names = [
        ("square_integrable", "locally square-integrable"),
        ("bounded_below", "bounded below"),
        ("growing", "growing in every direction"),
    ];
    confining.parts = names
        .into_iter()
        .zip(confinement.parts.clone())
        .map(|((key, title), part)| Assumption::new(key, title, part))
        .collect();
    let is_refuted = confining.finding.verdict == Verdict::Violated;
    let mut assumptions = vec![Assumption::new("gradient_drift", "gradient drift", gradient), confining];

    let mut refusal = study.local_refusal(&confinement);
    let is_open = confinement.openings.iter().any(|opening| opening.wide || opening.rewarded);
    let (ground_state, hybrid) = match problem.horizon {
        None => {
            refusal = refusal.or_else(|| study.endless_refusal(&confinement));
            (refusal.is_none(), refusal.is_none())
        }
        Some(horizon) => {
            let (mut hybrid, mut is_finite) = (false, false);
            if is_gradient && !is_open {
                let terminal;
                (terminal, hybrid) = study.terminal_condition(&confinement);
                is_finite = terminal.verdict == Verdict::Holds && confinement.parts[1].verdict == Verdict::Holds;
                assumptions.extend((!is_refuted).then(|| Assumption::new("terminal_cost", "terminal cost", terminal)));
            } else if !is_open {
                hybrid = confinement.inward && study.is_bounded_below(problem.terminal_cost);
            }
            refusal = refusal.or_else(|| (!is_finite).then(|| study.finite_refusal(&confinement, horizon))?);
            (!is_open, hybrid)
        }
    };
    let smooth = confinement.poles.is_empty() && confinement.parts[0].verdict != Verdict::Violated;
    let regime = Regime { ground_state, symmetric: problem.energy.is_some(), smooth, hybrid };
    let refusal = refusal.map(|(lead, finding)| finding.to_error(lead, &problem.origin.sources));
    Checks { problem, regime, assumptions, refusal }
}

impl Checks {
    /// The worst of the verdicts.
    pub fn verdict(&self) -> Verdict {
        self.assumptions.iter().map(|assumption| assumption.finding.verdict).max().unwrap_or(Verdict::Holds)
    }

    /// One line for each assumption that is violated or undecided, with the guarantee that goes with it.
    pub fn notes(&self) -> Vec<String> {
        let note = |assumption: &Assumption| {
            let Finding { verdict, reason, .. } = &assumption.finding;
            let (title, loss) = (assumption.title, self.loss(assumption.key));
            match verdict {
                Verdict::Holds => None,
                Verdict::Unknown => Some(format!("{title} is undecided: {reason}")),
                Verdict::Violated => Some(format!("{title} is violated, so {loss}: {reason}")),
            }
        };
        self.assumptions.iter().filter_map(note).collect()
    }

    fn loss(&self, key: &str) -> &'static str {
        match key {
            "gradient_drift" => "λ₁ may be complex and is not reported",
            "terminal_cost" => "the control is found on the whole horizon",
            _ if !self.regime.ground_state => "there are no eigenvalues, and the control is found on the whole horizon",
            _ => "the eigenfunction series is not guaranteed",
        }
    }

    pub fn to_json(&self) -> Value {
        let refusal = self.refusal.as_ref().map(|refusal| refusal.to_json()["errors"][0].take());
        json!({"assumptions": self.list(&self.assumptions), "no_solution": refusal})
    }

    fn list(&self, assumptions: &[Assumption]) -> Map<String, Value> {
        let entry = |assumption: &Assumption| {
            let mut entry = assumption.finding.to_json(&self.problem.origin.sources);
            if !assumption.parts.is_empty() {
                entry["parts"] = self.list(&assumption.parts).into();
            }
            (assumption.key.into(), entry)
        };
        assumptions.iter().map(entry).collect()
    }
}
