//! The first part of confinement: the potential is defined everywhere, and its square is locally integrable.

use super::finding::{Finding, Witness, list_point, short};
use super::poles::Pole;
use super::study::Study;
use crate::diagnostic::Span;
use crate::model::Setting;
use crate::symbolic::{Expr, Func, Node};
use rustc_hash::FxHashMap;

/// The most boundaries on which a jump is searched for.
const MOST_SEARCHED: usize = 4;

/// A place where a formula may jump.
pub struct Jump {
    /// The test of the branch, or the argument of `floor`.
    pub test: Node,
    /// A point on the boundary and the size of the jump there, if one was found.
    pub witness: Option<(Vec<f64>, f64)>,
}

impl Study {
    /// `Ok` only if no branch and no `floor` makes one of `roots` jump.
    pub fn jump(&mut self, roots: &[Node]) -> Result<(), Jump> {
        // Each boundary is examined on the few terms that it cuts.
        let mut cut: FxHashMap<(usize, Node), Vec<(Node, Node)>> = FxHashMap::default();
        let is_cut = |node| matches!(self.expr(node), Expr::Select { .. } | Expr::Call(Func::Floor, _));
        if !self.problem.graph.reachable(roots).into_iter().any(is_cut) {
            return Ok(());
        }
        for (index, &root) in roots.iter().enumerate() {
            for term in self.terms(root) {
                self.tests(&[term.0]).into_iter().for_each(|test| cut.entry((index, test)).or_default().push(term));
            }
        }
        let (mut cut, mut doubts): (Vec<_>, _) = (cut.into_iter().collect(), Vec::new());
        cut.sort_unstable();
        for ((_, test), terms) in cut {
            let part = self.graph().dot(terms);
            let [above, below] = [true, false].map(|above| self.across(part, test, above));
            let step = self.graph().sub(above, below);
            if !self.vanishes_on(step, test, 3) {
                doubts.push(Jump { test, witness: self.step_at(step, test) });
                if doubts.len() == MOST_SEARCHED {
                    break;
                }
            }
        }
        doubts.extend(roots.iter().find_map(|&root| self.step_of_floor(root)));
        doubts.into_iter().min_by_key(|jump| jump.witness.is_none()).map_or(Ok(()), Err)
    }

    /// Whether `step` is zero where `test` is, with up to `depth` branches within the test taken case by case.
    fn vanishes_on(&mut self, step: Node, test: Node, depth: usize) -> bool {
        let on_boundary = self.on_boundary(step, test);
        if !self.range(test).has_zero() || self.is_zero(on_boundary) {
            return true;
        }
        let Some(&inner) = self.tests(&[test]).first().filter(|_| depth > 0) else { return false };
        [true, false].into_iter().all(|above| {
            let case = self.on_side(&[step, test], inner, above);
            case[1] != Node::ZERO && self.vanishes_on(case[0], case[1], depth - 1)
        })
    }

    /// `root` just to one side of the boundary, which other tests may describe too.
    fn across(&mut self, root: Node, test: Node, above: bool) -> Node {
        let (core, scale, shift) = self.core(test);
        self.tests(&[root]).into_iter().fold(root, |root, other| {
            let (own_core, own_scale, own_shift) = self.core(other);
            let ratio = own_scale / &scale;
            let is_same = own_core == core && own_shift == &shift * &ratio;
            if is_same { self.on_side(&[root], other, above == (ratio > 0.into()))[0] } else { root }
        })
    }

    fn step_at(&mut self, step: Node, test: Node) -> Option<(Vec<f64>, f64)> {
        (0..8).find_map(|index| {
            let point = self.find_zero(&[test], self.sample(index))?;
            let size = self.problem.graph.evaluate(step, &point);
            let scale =
                self.problem.graph.evaluate_below(&[step], &point).into_values().fold(0.0, |most, x| x.abs().max(most));
            (size.abs() > 1e-7 * scale && size.is_finite()).then_some((point, size))
        })
    }

    fn step_of_floor(&mut self, root: Node) -> Option<Jump> {
        let floor =
            |node| if let Expr::Call(Func::Floor, argument) = *self.expr(node) { Some((node, argument)) } else { None };
        let (floor, argument) = self.problem.graph.reachable(&[root]).into_iter().find_map(floor)?;
        let (test, below) = (self.graph().sub(argument, Node::ONE), self.replace(root, floor, Node::ZERO));
        let above = self.replace(root, floor, Node::ONE);
        let step = self.graph().sub(above, below);
        Some(Jump { test: argument, witness: self.step_at(step, test) })
    }

    /// The written terms of these settings that `is_guilty` picks, or else the settings as wholes.
    pub fn spans(&mut self, settings: &[Setting], mut is_guilty: impl FnMut(&mut Self, Node) -> bool) -> Vec<Span> {
        let terms: Vec<_> = self
            .problem
            .origin
            .terms
            .iter()
            .filter(|term| settings.contains(&term.setting))
            .take(64)
            .cloned()
            .collect();
        let guilty = terms.into_iter().filter(|term| term.nodes.iter().take(8).any(|&node| is_guilty(self, node)));
        let spans: Vec<Span> = guilty.map(|term| term.span).collect();
        if spans.is_empty() {
            settings.iter().filter_map(|&setting| self.problem.origin.span(setting)).collect()
        } else {
            spans
        }
    }

    /// A point where one of the named formulas is not a number.
    pub fn undefined(&mut self, formulas: &[(Setting, Node)]) -> Option<Finding> {
        formulas.iter().find_map(|&(setting, root)| {
            let (point, base) = self.undefined_point(root)?;
            let (shown, value) = (self.problem.show(base), self.problem.graph.evaluate(base, &point));
            let place = list_point(&self.problem.names, &point);
            let reason = format!("{} is undefined at {place}: it takes a logarithm or a root of {shown}, which is {} there", setting.name(), short(value));
            let help = "the noise reaches every point, so define the formula everywhere: take the logarithm or the root of something positive, such as a square plus a constant, or use a branch";
            Some(Finding::violated(reason, Witness::at(shown, [(point, value)]), help).at(self.hazard_spans(base), "undefined there"))
        })
    }

    pub fn pole_finding(&self, quantity: &str, pole: &Pole, consequence: &str) -> Finding {
        let witness = Witness::at(quantity, pole.samples.clone());
        let law = if pole.order == 0.0 { "log r".into() } else { format!("r^-{}", pole.order) };
        let reason = format!(
            "{quantity} {} like {law} at a distance r from {} (it is {} at r of about 1e-4, 1e-6, 1e-8){consequence}",
            if pole.is_negative() { "falls" } else { "rises" },
            list_point(&self.problem.names, &pole.point),
            witness.values()
        );
        let help = "soften the pole, as in 1 / sqrt(r^2 + a^2) for 1 / r";
        Finding::violated(reason, witness, help).at(self.hazard_spans(pole.base), "the pole comes from here")
    }

    /// A jump in E or in the drift, whose derivative is a delta.
    fn kink(&mut self) -> Option<Finding> {
        let (energy, drift) = (Vec::from_iter(self.problem.energy), self.problem.drift.clone());
        let (what, jump) = match self.jump(&energy) {
            Err(jump) => ("E", jump),
            Ok(()) => ("the drift", self.jump(&drift).err()?),
        };
        let shown = self.problem.show(jump.test);
        let spans = self.spans(&[Setting::Energy, Setting::Drift], |study, node| {
            let branches = |below| match *study.expr(below) {
                Expr::Select { test, .. } | Expr::Call(Func::Abs | Func::Floor, test) => test == jump.test,
                _ => false,
            };
            study.problem.graph.reachable(&[node]).into_iter().any(branches)
        });
        let Some((point, size)) = jump.witness else {
            return Some(Finding::unknown(format!(
                "{what} was not proved to be continuous where it branches on {shown}, and no jump was found there"
            )));
        };
        let reason = format!(
            "{what} jumps by {} at {}, which leaves a delta in the potential",
            short(size),
            list_point(&self.problem.names, &point)
        );
        let help = "round the kink off: sqrt(u^2 + a^2) for abs(u), softplus for max(u, 0), logsumexp for max, tanh for a step";
        Some(
            Finding::violated(reason, Witness::at(format!("the jump in {what}"), [(point, size)]), help)
                .at(spans, "this branches there"),
        )
    }

    /// `formulas` are those that the potential was derived from, and `poles` its own.
    pub fn square_integrable(&mut self, potential: Node, formulas: &[(Setting, Node)], poles: &[Pole]) -> Finding {
        let kink = self.kink();
        if let Some(finding) = self.undefined(formulas).or(kink.clone().filter(|finding| finding.witness.is_some())) {
            return finding;
        } else if let Some(pole) = poles.iter().find(|pole| pole.diverges(2.0)) {
            return self.pole_finding("the potential", pole, ", so its square has no integral");
        } else if let Some(finding) = kink {
            return finding;
        }
        let roots: Vec<Node> = formulas.iter().map(|(_, node)| *node).collect();
        if !self.is_always_defined(&roots) {
            return Finding::unknown(
                "an operand of a logarithm or a root was not proved to be positive, and no point was found where it is negative",
            );
        }
        match self.roughness(potential) {
            0.0 => Finding::holds("the potential is bounded on every bounded set"),
            ..0.499_999 => Finding::holds("the poles of the potential are mild enough for their dimension"),
            _ => Finding::unknown(
                "a denominator may vanish; the order of the pole was not bounded, and no point was found where it is too high",
            ),
        }
    }
}
