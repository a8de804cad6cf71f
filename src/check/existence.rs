//! Problems that have no solution: a cost of −∞, a formula that is undefined, or an endless problem that escapes.

use super::confinement::{Confinement, Opening};
use super::curve::Curve;
use super::finding::{Finding, Verdict, short};
use super::reach::Trip;
use super::study::Study;
use super::tail::Scale;
use crate::kernel::Kernel;
use crate::model::Setting;
use crate::numeric::random::{normal, stream};
use crate::numeric::{Batch, Estimate};
use crate::symbolic::{Node, Sparse};

const UNBOUNDED: &str = "the least cost is -∞: ";

/// Why `solve` refuses: the start of a sentence, and the finding that ends it.
pub type Refusal = (&'static str, Finding);

impl Study {
    /// What rules out a solution whatever the horizon.
    pub fn local_refusal(&mut self, confinement: &Confinement) -> Option<Refusal> {
        let mut formulas = self.formulas();
        formulas.extend(self.problem.horizon.map(|_| (Setting::TerminalCost, self.problem.terminal_cost)));
        if let Some(finding) = self.undefined(&formulas) {
            return Some(("the problem has no meaning: ", finding));
        } else if let Some(finding) = self.problem.horizon.and_then(|_| self.terminal_pit()) {
            return Some((UNBOUNDED, finding));
        } else if confinement.poles.is_empty() {
            return None;
        }
        let sinks = self.problem.energy.map(|energy| self.poles(energy)).unwrap_or_default();
        if let Some(sink) = sinks.iter().find(|pole| pole.is_negative() && pole.order > 0.0) {
            return Some((
                "the process falls into a pole, and has no course from there: ",
                self.pole_finding("E", sink, ""),
            ));
        }
        let mut pits = self.poles(self.problem.running_cost);
        pits.retain(|pit| {
            pit.is_negative() && confinement.poles.iter().any(|pole| pole.is_negative() && pole.base == pit.base)
        });
        let pit = pits.iter().find(|pit| pit.order >= 2.0 || pit.diverges(1.0))?;
        let lead = if pit.order > 2.0 || pit.diverges(1.0) {
            UNBOUNDED
        } else {
            "the least cost may be -∞, and no method resolves this pole: "
        };
        Some((lead, self.pole_finding("f", pit, "")))
    }

    /// A ray along which the reward outgrows the cost of going there within the horizon.
    pub fn finite_refusal(&mut self, confinement: &Confinement, horizon: f64) -> Option<Refusal> {
        let (potential, terminal) = (confinement.potential, self.problem.terminal_cost);
        let [running_floor, terminal_floor] =
            [self.problem.running_cost, terminal].map(|cost| self.is_bounded_below(cost));
        if running_floor && terminal_floor {
            return None;
        }
        let gain = |study: &mut Self, ray: &Curve| match study.trip(potential, ray, Some(horizon))? {
            Trip::Pays(time) => Some(Some(time)),
            Trip::Costs(effort, payoff) => effort.plus(*payoff).falls().then_some(None),
        };
        let mut suspects = Vec::from_iter((confinement.parts[1].verdict != Verdict::Holds).then_some(potential));
        suspects.extend([Some(terminal), self.terminal_level()].into_iter().flatten());
        let known =
            confinement.openings.iter().find_map(|it| Some((it.escape.curve.clone(), gain(self, &it.escape.curve)?)));
        let Some((ray, time)) = known.or_else(|| self.find_falling_ray(&suspects, gain)) else {
            let steep = confinement.openings.iter().find(|it| it.rewarded && it.escape.tail.scale > Scale::power(2))?;
            return Some((
                "the least cost may be -∞, and no method can tell: ",
                self.escape_finding(potential, &steep.escape),
            ));
        };
        let is_terminal = time.is_none() && self.tail_along(terminal, &ray).is_some_and(|tail| tail.falls());
        let (setting, node) = if is_terminal {
            (Setting::TerminalCost, terminal)
        } else {
            (Setting::RunningCost, self.problem.running_cost)
        };
        let witness = self.witness(setting.name(), node, &ray);
        let when = match time {
            Some(0.0) => "for any horizon".into(),
            Some(time) => format!("for any horizon above {}", short(time)),
            None => format!("within T = {horizon}"),
        };
        let reason = format!(
            "{}, the reward in {} outgrows what it costs to steer there, {when} ({} is {})",
            self.describe(&ray),
            setting.name(),
            setting.name(),
            witness.values()
        );
        let shorter = if time == Some(0.0) || self.degree(node) != Some(2) { "" } else { "shorten T, " };
        let help = format!(
            "{shorter}weaken or saturate the reward, or add a term to {} that grows faster than it does",
            setting.name()
        );
        let falls = |study: &mut Self, term| study.tail_along(term, &ray).is_some_and(|tail| tail.falls());
        Some((
            UNBOUNDED,
            Finding::violated(reason, witness, help).at(self.spans(&[setting], falls), "this reward has no bound"),
        ))
    }

    /// An opening through which the best control lets the process go.
    pub fn endless_refusal(&mut self, confinement: &Confinement) -> Option<Refusal> {
        for opening in &confinement.openings {
            let lead = match (opening.escape.tail.falls(), opening.wide) {
                (true, true) => "the endless problem escapes, and its cost rate is -∞: ",
                (true, false) if opening.rewarded => "the endless problem may escape, and no method can tell: ",
                (false, true) if !self.binds(confinement, opening) => "the endless problem escapes: ",
                _ => continue,
            };
            let mut finding = self.escape_finding(confinement.potential, &opening.escape);
            if opening.escape.tail.scale <= Scale::power(2) {
                finding.help = finding.help.map(|help| format!("give a horizon with `T = …`, or {help}"));
            }
            return Some((lead, finding));
        }
        None
    }

    /// Whether some Gaussian trial state lies below the least value that the potential has far away, which makes a
    /// ground state although the potential does not grow.
    fn binds(&mut self, confinement: &Confinement, opening: &Opening) -> bool {
        const DRAWS: usize = 8192;
        let (block, curve) = (&confinement.blocks[opening.block], &opening.escape.curve);
        let free: Vec<usize> = block.variables.iter().copied().filter(|&variable| self.is_free(variable)).collect();
        let (sum, dim) = (block.claim.sum, self.dim());
        if let Some(velocity) = &curve.direction {
            let slopes = self.graph().gradient(sum);
            let change = self.graph().dot(slopes.into_iter().map(|(index, slope)| (slope, velocity[index])));
            if self.is_zero(change) {
                return false;
            }
        }
        let mut points: Vec<Vec<f64>> =
            (0..64).map(|index| self.sample(index)).chain([self.problem.start.mean.clone()]).collect();
        let height = |point: &Vec<f64>| {
            Some(self.problem.graph.evaluate(sum, point)).filter(|it| !it.is_nan()).unwrap_or(f64::INFINITY)
        };
        let centre = points.iter().min_by(|a, b| height(a).total_cmp(&height(b))).cloned().unwrap_or_default();
        points.push(self.point_on(curve, 1e4));
        let threshold =
            self.descend(sum, &free, &points, 1e4).into_iter().map(|(value, _)| value).fold(f64::INFINITY, f64::min);

        // The energy of χ is the mean of |σᵀ(∇ log χ + β∇E)|² + 2β²f. Further variables hold ∇ log χ / β.
        let mut pull: Sparse =
            block.variables.iter().enumerate().map(|(place, &index)| (index, self.graph().var(dim + place))).collect();
        for &(index, slope) in &block.slopes {
            let place = block.variables.partition_point(|&other| other < index);
            pull[place].1 = self.graph().add(pull[place].1, slope);
        }
        let square = self.noise_square(&pull);
        let level: Node = self.graph().sum([square, block.running_cost, block.running_cost]);
        let (kernel, beta) = (Kernel::interpreted(&self.problem.graph, &[level], dim + pull.len()), self.problem.beta);
        let mut draws = stream(2, 0);
        let noise = Batch::from_fn(pull.len(), DRAWS, |_, _| normal(&mut draws));
        (-8..14).map(|step| 2_f64.powf(f64::from(step) / 2.0)).any(|width| {
            let mut trial = Batch::zeros(dim + pull.len(), DRAWS);
            for (place, &index) in block.variables.iter().enumerate() {
                let unit = noise.coordinate(place);
                trial.coordinate_mut(index).iter_mut().zip(unit).for_each(|(x, z)| *x = centre[index] + width * z);
                trial
                    .coordinate_mut(dim + place)
                    .iter_mut()
                    .zip(unit)
                    .for_each(|(slope, z)| *slope = -z / (2.0 * width * beta));
            }
            let energy = Estimate::mean_of(kernel.eval(&trial).data()).scaled(beta * beta);
            threshold.is_finite() && energy.estimate + 4.0 * energy.error < threshold
        })
    }
}
