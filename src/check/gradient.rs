//! Whether a drift is −σσᵀ∇E for some E, and if so for which.

use super::finding::{Finding, Witness, list_point, short};
use super::study::Study;
use crate::derive;
use crate::diagnostic::Span;
use crate::kernel::Interval;
use crate::model::Setting;
use crate::symbolic::{Expr, Func, Node, Sparse};
use std::collections::BTreeMap;

/// The most pairs of components that are compared after one could not be decided.
const MOST_UNDECIDED: usize = 20;
const NO_GRADIENT: &str = "if it is meant, leave it: `socc solve` needs no gradient";

impl Study {
    /// −(σσᵀ)⁻¹ b, which is ∇E if there is an E.
    pub fn slopes_of_energy(&mut self) -> Sparse {
        if let Some(energy) = self.problem.energy {
            return self.graph().gradient(energy);
        }
        let problem = &mut self.problem;
        let mut slopes: Sparse =
            problem.drift.iter().map(|&component| problem.graph.neg(component)).enumerate().collect();
        if let Some(sigma) = &problem.sigma {
            let whiten = |row: &Sparse| problem.graph.dot(row.iter().map(|&(column, entry)| (entry, slopes[column].1)));
            let white: Sparse = sigma.exact_inverse.iter().map(whiten).enumerate().collect();
            slopes = problem.graph.transposed_product(&sigma.exact_inverse, &white);
        }
        slopes.retain(|(_, slope)| *slope != Node::ZERO);
        slopes
    }

    /// The verdict, and E if it was recovered.
    pub fn gradient_drift(&mut self) -> (Finding, Option<Node>) {
        if self.problem.energy.is_some() {
            return (Finding::holds("the drift comes from E"), None);
        }
        let slopes = self.slopes_of_energy();
        if let Some(finding) = self.asymmetry(&slopes, false) {
            return (finding, None);
        }
        let components: Vec<Node> = slopes.iter().map(|(_, slope)| *slope).collect();
        // A formula with branches may have the right slopes and yet jump.
        let energy = self.antiderivative(&slopes).filter(|&energy| self.jump(&[energy]).is_ok());
        let finding = match energy {
            Some(energy) => self.circulation(energy).unwrap_or_else(|| Finding::holds(format!("the drift comes from E = {}", derive::show(&self.problem, energy)))),
            None => self.asymmetry(&slopes, true).or_else(|| self.current(&slopes)).unwrap_or_else(|| {
                if self.dim() == 1 || self.has_no_poles(&components) && self.jump(&components).is_ok() {
                    Finding::holds("the Jacobian of the drift is symmetric, though no formula for E was found")
                } else {
                    Finding::unknown("the Jacobian of the drift is symmetric away from its poles and jumps, but no formula for E was found, and the drift may circle them")
                }
            }),
        };
        let holds = finding.verdict == super::Verdict::Holds;
        (finding, energy.filter(|_| holds))
    }

    fn drift_spans(&self, components: &[usize]) -> Vec<Span> {
        let graph = &self.problem.graph;
        let parts = graph.reachable(&components.iter().map(|&index| self.problem.drift[index]).collect::<Vec<_>>());
        let is_part = |node: &Node| match graph.expr(*node) {
            Expr::Sum { terms, .. } => terms.iter().all(|(term, _)| parts.contains(term)),
            _ => parts.contains(node),
        };
        let couples =
            |node: &Node| is_part(node) && graph.variables(*node).iter().any(|variable| components.contains(variable));
        let terms = self
            .problem
            .origin
            .terms
            .iter()
            .filter(|term| term.setting == Setting::Drift && term.nodes.iter().any(couples));
        let spans: Vec<Span> = terms.map(|term| term.span).collect();
        if (1..=2).contains(&spans.len()) {
            spans
        } else {
            self.problem.origin.span(Setting::Drift).into_iter().collect()
        }
    }

    /// Two components whose cross derivatives differ. Only if `thorough` are the pairs that seem to agree proved to.
    fn asymmetry(&mut self, slopes: &Sparse, thorough: bool) -> Option<Finding> {
        let mut pairs: BTreeMap<(usize, usize), [Node; 2]> = BTreeMap::new();
        for &(i, slope) in slopes {
            for (j, entry) in self.graph().gradient(slope).into_iter().filter(|(j, _)| *j != i) {
                pairs.entry((i.min(j), i.max(j))).or_insert([Node::ZERO; 2])[usize::from(i > j)] = entry;
            }
        }
        let points: Vec<Vec<f64>> = (0..if thorough { 32 } else { 1 }).map(|index| self.sample(index)).collect();
        let mut undecided = Vec::new();
        for ((i, j), [a, b]) in pairs.into_iter().filter(|(_, [a, b])| a != b) {
            let difference = self.graph().sub(b, a);
            if thorough && self.is_zero(difference) {
                continue;
            }
            let difference = if thorough { self.expanded(difference) } else { difference };
            let features = if thorough { self.points_near_features(&[a, b]) } else { Vec::new() };
            let is_defined = |point: &[f64]| self.problem.graph.evaluate(difference, point).is_finite();
            if let Some(point) = points
                .iter()
                .chain(&features)
                .find(|point| !self.enclose(difference, point).has_zero() && is_defined(point))
            {
                return Some(self.disagreement((i, j), [a, b, difference], point));
            }
            undecided.push((i, j));
            if thorough && undecided.len() == MOST_UNDECIDED {
                break;
            }
        }
        let names = &self.problem.names;
        let (i, j) = *undecided.first().filter(|_| thorough)?;
        Some(Finding::unknown(format!(
            "the cross derivatives in {} and {} agree at {} points, but expanding them did not show that they are equal",
            names[i],
            names[j],
            points.len()
        )))
    }

    /// Points on both sides of where the shifted linear forms vanish: a bump or a wall far away is centred there.
    fn points_near_features(&mut self, roots: &[Node]) -> Vec<Vec<f64>> {
        let mut forms = self.problem.graph.reachable(roots);
        forms.retain(|&form| self.degree(form) == Some(1) && !self.core(form).2.is_zero());
        forms.truncate(8);
        let (offset, mut points) = (self.sample(3), Vec::new());
        for group in forms.chunks(1).chain(forms.windows(2)).chain(forms.windows(3)) {
            let Some(centre) = self.find_zero(group, self.sample(0)) else { continue };
            points.extend([1.0, -1.0].map(|side| centre.iter().zip(&offset).map(|(x, by)| x + side * by).collect()));
        }
        points
    }

    fn disagreement(&self, (i, j): (usize, usize), nodes: [Node; 3], point: &[f64]) -> Finding {
        let [a, b, difference] = nodes.map(|node| self.problem.graph.evaluate(node, point));
        let (names, (first, second)) = (&self.problem.names, (i + 1, j + 1));
        let (field, meaning) =
            if self.problem.sigma.is_some() { ("c", ", where c = (σσᵀ)⁻¹ drift") } else { ("drift", "") };
        let (these, those) = (format!("∂{field}[{first}]/∂{}", names[j]), format!("∂{field}[{second}]/∂{}", names[i]));
        let reason = format!(
            "at {}, {these} = {} but {those} = {}, a difference of {}{meaning}",
            list_point(names, point),
            short(-a),
            short(-b),
            short(difference)
        );
        let witness = Witness::at(format!("{these} - {those}"), [(point.to_vec(), difference)]);
        let help = format!("for a gradient, make these two derivatives equal or give E itself; {NO_GRADIENT}");
        Finding::violated(reason, witness, help).at(self.drift_spans(&[i, j]), "this is no gradient")
    }

    /// A recovered E must come back to its value round each circle.
    fn circulation(&mut self, energy: Node) -> Option<Finding> {
        let is_wave = |node| matches!(self.expr(node), Expr::Call(Func::Sin | Func::Cos | Func::Tan, _));
        let bare = self.problem.graph.reachable_where(&[energy], |node| !is_wave(node));
        let angle =
            |node| if let Expr::Var(index) = *self.expr(node) { Some((index, self.periods[index]?)) } else { None };
        let (index, period) = bare.into_iter().find_map(angle)?;
        let (start, mut end) = (self.sample(0), self.sample(0));
        end[index] += period;
        let turned =
            Interval::of_node(&self.problem.graph, energy, |i| Interval::new(end[i].next_down(), end[i].next_up()));
        let work = self.enclose(energy, &start) - turned;
        Some(self.round_circle(index, start, work))
    }

    /// With no formula for E, the work round each circle by the trapezoid rule, which converges fast on a period.
    fn current(&mut self, slopes: &Sparse) -> Option<Finding> {
        let circles = slopes.iter().filter_map(|&(index, slope)| Some((index, slope, self.periods[index]?)));
        let findings = circles.take(MOST_UNDECIDED).map(|(index, slope, period)| {
            let mut point = self.sample(0);
            let [coarse, fine] = [127, 512].map(|count| {
                let value = |step: i32| {
                    point[index] = period * f64::from(step) / f64::from(count);
                    self.problem.graph.evaluate(slope, &point)
                };
                -(0..count).map(value).sum::<f64>() * period / f64::from(count)
            });
            let doubt = 10.0 * (coarse - fine).abs() + 1e-9;
            self.round_circle(index, point, Interval::new(fine - doubt, fine + doubt))
        });
        findings.max_by_key(|finding| finding.verdict)
    }

    fn round_circle(&self, index: usize, start: Vec<f64>, work: Interval) -> Finding {
        let name = &self.problem.names[index];
        if work.has_zero() || !work.is_bounded() {
            return Finding::unknown(format!(
                "the work of the drift round the circle of {name} is zero to rounding, but was not proved to be"
            ));
        }
        let reason = format!(
            "the drift does the work {} once round the circle of {name}, so E would not be periodic",
            short(work.middle())
        );
        let witness = Witness::at(format!("the work once round {name}"), [(start, work.middle())]);
        let help = format!("for a gradient, subtract the drift's mean round the circle; {NO_GRADIENT}");
        Finding::violated(reason, witness, help).at(self.problem.origin.span(Setting::Drift), "this drives a current")
    }
}
