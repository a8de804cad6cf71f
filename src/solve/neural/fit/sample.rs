//! The relative loss: the equation's residual at weighted points.

use std::sync::Arc;

use rayon::prelude::*;

use super::Squares;

use crate::solve::neural::network::{Clock, Inputs, Jet, LANES, Network, Row, ZERO, dot_rows, fused, row, tensor};
use crate::solve::neural::paths::{Draw, Dynamics, Forces, Role};

/// Where the terminal cost is fitted, one part in this many lies at the horizon.
const TERMINAL_PERIOD: usize = 7;

/// Makes the loss linear in the value: a step of policy iteration from an earlier network.
#[derive(Clone, Copy)]
pub struct Anchor<'a> {
    pub network: &'a Network,
    /// The reciprocal of an implicit step in time from that network; 0 for none.
    pub inertia: f64,
}

struct Part {
    role: Role,
    inputs: Arc<Inputs>,
    /// The square roots of the points' weights.
    weights: Row,
    condition: Condition,
}

enum Condition {
    Equation(Forces),
    Anchored(Forces, Jet, f64),
    /// The value is to be this, give or take a factor that makes it a rate.
    Terminal(Box<Row>, f64),
}

pub struct Sample<'a> {
    dynamics: &'a Dynamics,
    parts: Vec<Part>,
}

impl Condition {
    fn residual(&self, dynamics: &Dynamics, jet: &Jet) -> Row {
        match self {
            Condition::Equation(forces) => dynamics.residual(forces, jet),
            Condition::Anchored(forces, anchor, inertia) => {
                let (plain, apart) = (dynamics.residual(forces, jet), squared_distance(jet, anchor));
                row(|lane| plain[lane] + 0.5 * apart[lane] + inertia * (anchor.value()[lane] - jet.value()[lane]))
            }
            Condition::Terminal(cost, factor) => row(|lane| factor * (cost[lane] - jet.value()[lane])),
        }
    }

    /// The residual's derivatives by the jet.
    fn slopes(&self, dynamics: &Dynamics, jet: &Jet) -> Jet {
        let (forces, steering, on_value) = match self {
            Condition::Equation(forces) => (forces, jet, 0.0),
            Condition::Anchored(forces, anchor, inertia) => (forces, anchor, -inertia),
            Condition::Terminal(_, factor) => {
                return Jet([vec![[-factor; LANES]], vec![ZERO; jet.0.len() - 1]].concat());
            }
        };
        let drift = forces.drift().iter().zip(steering.gradient()).map(|(b, slope)| row(|lane| b[lane] - slope[lane]));
        Jet([on_value, -1.0, dynamics.diffusion()].map(|slope| [slope; LANES]).into_iter().chain(drift).collect())
    }
}

fn squared_distance(a: &Jet, b: &Jet) -> Row {
    let apart: Vec<Row> = a.gradient().iter().zip(b.gradient()).map(|(a, b)| row(|lane| a[lane] - b[lane])).collect();
    dot_rows(&apart, &apart)
}

fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    let place = (share * values.len() as f64) as usize;
    *values.select_nth_unstable_by(place, f64::total_cmp).1
}

impl<'a> Sample<'a> {
    /// The points are weighted by the residuals of the anchor if there is one, and else of `network`.
    pub fn new(dynamics: &'a Dynamics, network: &Network, anchor: Option<Anchor>, draws: Vec<Draw>) -> Self {
        let part = |(index, Draw { role, mut points, weights }): (usize, Draw)| {
            let condition = match network.design.clock {
                Clock::Window { pinned: false, length, .. } if index % TERMINAL_PERIOD == 0 => {
                    points.left = ZERO;
                    Condition::Terminal(dynamics.terminal_cost(&points.state).into(), TERMINAL_PERIOD as f64 / length)
                }
                _ => match anchor {
                    Some(anchor) => {
                        Condition::Anchored(dynamics.forces(&points.state), anchor.network.at(&points), anchor.inertia)
                    }
                    None => Condition::Equation(dynamics.forces(&points.state)),
                },
            };
            let inputs = Arc::new(network.inputs(&points));
            let residuals = match &condition {
                Condition::Anchored(forces, anchor, _) => Some(dynamics.residual(forces, anchor)),
                Condition::Equation(forces) => Some(dynamics.residual(forces, &network.jet(&inputs))),
                Condition::Terminal(..) => None,
            };
            (Part { role, inputs, weights, condition }, residuals)
        };
        let (mut parts, residuals): (Vec<Part>, Vec<Option<Row>>) = draws.into_par_iter().enumerate().map(part).unzip();
        balance(&mut parts, &residuals);
        Sample { dynamics, parts }
    }

    /// On the controlled paths, the mean squares of the control's distance from the anchor's, and of itself.
    pub fn controls(&self, network: &Network) -> (f64, f64) {
        let (mut apart, mut size, mut count) = (0.0, f64::MIN_POSITIVE, 0);
        for part in self.parts.iter().filter(|part| part.role == Role::Measured).take(16) {
            if let Condition::Anchored(_, anchor, _) = &part.condition {
                let jet = network.jet(&part.inputs);
                apart += squared_distance(&jet, anchor).iter().sum::<f64>();
                size += dot_rows(jet.gradient(), jet.gradient()).iter().sum::<f64>();
                count += LANES;
            }
        }
        (apart / count.max(1) as f64, size / count.max(1) as f64)
    }
}

/// Tames outliers, and lets no role outweigh the controlled paths: far out, residuals are large and matter little.
fn balance(parts: &mut [Part], residuals: &[Option<Row>]) {
    let own = |role: Role| {
        let own = parts.iter().zip(residuals).filter(move |(part, _)| part.role == role);
        own.flat_map(|(part, own)| own.iter().flatten().copied().zip(part.weights)).collect::<Vec<(f64, f64)>>()
    };
    let all = Role::ALL.map(own);
    let centre = all
        .iter()
        .find(|own| !own.is_empty())
        .map_or(0.0, |own| quantile(own.iter().map(|point| point.0).collect(), 0.5));
    let mut reference = None;
    for (role, own) in Role::ALL.into_iter().zip(all).filter(|(_, own)| !own.is_empty()) {
        let (share, factor) = if role == Role::Measured { (0.995, 5.0) } else { (0.97, 3.0) };
        let knee =
            factor * quantile(own.iter().map(|(residual, _)| (residual - centre).abs()).collect(), share).max(1e-100);
        let tame = |residual: f64| 1.0 / (1.0 + ((residual - centre) / knee).powi(2));
        let square =
            own.iter().map(|&(residual, weight)| weight * (residual - centre).powi(2) * tame(residual)).sum::<f64>()
                / own.len() as f64
                + 1e-200;
        let factor = (*reference.get_or_insert(square) / square).min(1.0);
        for (part, residuals) in parts.iter_mut().zip(residuals).filter(|(part, _)| part.role == role) {
            part.weights =
                row(|lane| (part.weights[lane] * factor * residuals.map_or(1.0, |own| tame(own[lane]))).sqrt());
        }
    }
}

impl Squares for Sample<'_> {
    fn parts(&self) -> usize {
        self.parts.len()
    }

    fn residuals(&self, network: &Network, part: usize) -> Row {
        let Part { inputs, weights, condition, .. } = &self.parts[part];
        let residuals = condition.residual(self.dynamics, &network.jet(inputs));
        row(|lane| weights[lane] * residuals[lane])
    }

    fn linearised(&self, network: &Network, part: usize) -> (Row, Vec<Row>) {
        let Part { inputs, weights, condition, .. } = &self.parts[part];
        let found = network.differentiate(inputs, |jet| {
            let residual =
                fused(jet, |jet| (condition.residual(self.dynamics, jet), condition.slopes(self.dynamics, jet)));
            residual * tensor(vec![*weights])
        });
        (found.values[0], found.rows)
    }
}
