//! The condition on g: ⟨φ₀, exp(−βg)⟩ = ∫ χ₀ exp(−β(E + g)) dx is finite, where χ₀ is the ground state of −Δ + 𝒱.
//!
//! Without it the long-run control is not the limit of the finite-horizon one.

use super::confinement::Confinement;
use super::curve::Curve;
use super::finding::{Finding, Verdict};
use super::proof::{Aim, Claim, Proved};
use super::reach::Trip;
use super::study::Study;
use crate::model::Setting;
use crate::symbolic::rational::ratio;
use crate::symbolic::{Func, Node};

const HELP: &str = "add a term to g that grows this way, or weaken the term that falls";

impl Study {
    /// The finding, and whether a solver may lean on the long-run control.
    pub fn terminal_condition(&mut self, confinement: &Confinement) -> (Finding, bool) {
        let terminal = self.problem.terminal_cost;
        if let Some(finding) = self.undefined(&[(Setting::TerminalCost, terminal)]).or_else(|| self.terminal_pit()) {
            return (finding, false);
        }
        let Some(level) = self.terminal_level() else {
            return (
                Finding::unknown("it depends on E, for which no formula was found"),
                self.is_bounded_below(terminal),
            );
        };
        if let Some(reason) = self.proves_terminal(level, confinement) {
            return match self.is_always_defined(&[terminal]) {
                true => (Finding::holds(reason), true),
                false => {
                    (Finding::unknown("an operand of a logarithm or a root in g was not proved to be positive"), true)
                }
            };
        }
        let mut balanced = None;
        let outweighs = |study: &mut Self, ray: &Curve| {
            let Trip::Costs(effort, payoff) = study.trip(confinement.potential, ray, None)? else { return None };
            let is_close = effort.scale == payoff.scale && effort.size.low + payoff.size.low <= 1e-6 * effort.size.high;
            balanced = balanced.take().or(is_close.then(|| ray.clone()));
            effort.plus(*payoff).falls().then_some(())
        };
        match (self.find_falling_ray(&[level], outweighs), balanced) {
            (Some((ray, ())), _) => (self.terminal_finding(level, &ray, "faster than"), false),
            (None, Some(ray)) if self.is_free_process_best() => {
                (self.terminal_finding(level, &ray, "as fast as"), false)
            }
            (None, Some(ray)) => {
                let way = self.describe(&ray);
                (
                    Finding::unknown(format!(
                        "{way}, E + g falls as fast as the ground state decays, to leading order"
                    )),
                    false,
                )
            }
            (None, None) => (
                Finding::unknown(
                    "E + g was not proved to fall more slowly than the ground state decays, and no ray was found on which it does not",
                ),
                true,
            ),
        }
    }

    /// With a constant f and a linear drift, φ = 1 solves the equation. A ground state with finite mass against it
    /// would be a multiple of it, which an E that falls rules out.
    fn is_free_process_best(&mut self) -> bool {
        let Some(energy) = self.problem.energy.filter(|_| self.is_constant(self.problem.running_cost)) else {
            return false;
        };
        self.degree(energy) == Some(2) && self.range(self.problem.terminal_cost).is_bounded()
    }

    fn terminal_finding(&mut self, level: Node, ray: &Curve, pace: &str) -> Finding {
        let witness = self.witness("E + g", level, ray);
        let reason = format!(
            "{}, E + g falls {pace} the ground state decays (it is {}), so the long-run control is not the limit of long horizons",
            self.describe(ray),
            witness.values()
        );
        let falls = |study: &mut Self, term| study.tail_along(term, ray).is_some_and(|tail| tail.falls());
        Finding::violated(reason, witness, HELP)
            .at(self.spans(&[Setting::TerminalCost, Setting::Energy], falls), "this falls there")
    }

    /// A pole of g near which exp(−βg) has no integral.
    pub fn terminal_pit(&mut self) -> Option<Finding> {
        let (poles, beta) = (self.poles(self.problem.terminal_cost), self.problem.beta);
        let pit = poles.iter().filter(|pole| pole.is_negative()).find(|pole| {
            let strength = beta * (pole.samples[1].1 - pole.samples[2].1) / 100_f64.ln();
            pole.order > 0.0 || pole.codimension.is_some_and(|codimension| strength > codimension as f64 - 1e-3)
        })?;
        Some(self.pole_finding("g", pit, ", so exp(−βg) has no integral"))
    }

    fn proves_terminal(&mut self, level: Node, confinement: &Confinement) -> Option<&'static str> {
        let (energy, has_floor) = (self.problem.energy?, self.is_bounded_below(self.problem.terminal_cost));
        if has_floor && self.is_bounded_below(energy) || self.is_bounded_below(level) {
            return Some("E + g is bounded below");
        } else if confinement.parts[2].verdict != Verdict::Holds {
            return None;
        }
        // Where 𝒱 ≥ c|x|^k, χ₀ decays like exp(−c′|x|^(1 + k/2)).
        let powers = confinement.blocks.iter().map(|block| self.prove(&block.claim, &block.variables, Aim::Power));
        let power = powers.fold(Proved::TRIVIAL, Proved::and).growth?.min(64.0);
        let exponent = ratio(((1.0 + power / 2.0) * 16.0 - 0.5).floor().max(16.0) as i64, 16);
        let variables = self.problem.graph.variables(level);
        let graph = self.graph();
        let wall = |&variable: &usize| {
            let variable = graph.var(variable);
            let size = graph.call(Func::Abs, variable);
            graph.pow(size, exponent.clone())
        };
        let walls: Vec<Node> = variables.iter().map(wall).collect();
        let raised = graph.sum(walls.into_iter().chain([level]));
        if self.is_bounded_below(raised) {
            return Some("E + g falls at a lower order than the ground state decays");
        }
        // χ₀ ≤ C exp(−βW) if 𝒱 outgrows the potential of W.
        let all: Vec<usize> = (0..self.dim()).collect();
        let is_above = |&bound: &Node| {
            let trial = self.graph().scale(bound, &ratio(-4097, 4096));
            let slopes = self.graph().gradient(trial);
            let own = self.potential(&[], &slopes, Some(trial), Node::ZERO).sum;
            let excess = self.graph().sub(confinement.potential, own);
            self.jump(&slopes.iter().map(|(_, slope)| *slope).collect::<Vec<_>>()).is_ok()
                && self.prove(&Claim::of(excess), &all, Aim::Growth).growth.is_some()
        };
        [level, energy][..1 + usize::from(has_floor)]
            .iter()
            .any(is_above)
            .then_some("the ground state decays faster than E + g falls")
    }
}
