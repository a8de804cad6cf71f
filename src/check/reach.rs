//! What it costs to carry the process far out along a ray, beside what g and E pay for being there.
//!
//! A path that keeps to a tube round the ray costs `∫ (½|ẏ|² + 𝒱 / 2β²) dt + E + g`, up to terms of lower order. Any such
//! path bounds the least cost from above, and the ground state from below.

use super::curve::Curve;
use super::study::Study;
use super::tail::{Scale, Tail};
use crate::kernel::Interval;
use crate::symbolic::rational::ratio;
use crate::symbolic::{Node, Sparse};
use std::cmp::Ordering;
use std::f64::consts::PI;

/// Covers the rounding of the few floating-point steps that give a coefficient.
const ROUNDING: Interval = Interval::new(1.0 - 1e-9, 1.0 + 1e-9);

pub enum Trip {
    /// Going out, waiting and coming back gains without bound, if the horizon is at least this long.
    Pays(f64),
    /// The leading terms of the cost of getting to s, and of E + g there.
    Costs(Box<Tail>, Box<Tail>),
}

impl Study {
    /// With no `horizon`, the trip may take any time.
    pub fn trip(&mut self, potential: Node, ray: &Curve, horizon: Option<f64>) -> Option<Trip> {
        let velocity: Vec<f64> =
            ray.direction.as_ref()?.iter().map(|&speed| self.problem.graph.value(speed)).collect::<Option<_>>()?;
        let white = self.problem.sigma.as_ref().map_or(velocity.clone(), |sigma| sigma.inverse.apply(&velocity));
        let (inertia, tube) = (white.iter().map(|speed| speed * speed).sum::<f64>(), self.tube(ray));
        let (height, beta) = (self.tail_along(potential, &tube)?, self.problem.beta);
        let order = height.scale.cmp(&Scale::power(2));
        // The potential is at most β² inertia ω² s², to leading order.
        let omega_squared = if order.is_lt() { 0.0 } else { height.size.high / (beta * beta * inertia) };
        let omega = omega_squared.abs().sqrt();
        let effort = match (order, horizon) {
            (Ordering::Greater, _) if height.falls() => return Some(Trip::Pays(0.0)),
            (Ordering::Equal, Some(time)) if height.falls() && omega * time * ROUNDING.low > PI => {
                return Some(Trip::Pays(PI / omega));
            }
            (Ordering::Less | Ordering::Equal, Some(time)) => {
                let rate = match omega_squared.partial_cmp(&0.0)? {
                    Ordering::Greater => omega / (omega * time).tanh(),
                    Ordering::Equal => 1.0 / time,
                    Ordering::Less => omega / (omega * time).min(PI * ROUNDING.low).tan(),
                };
                Tail { size: Interval::point(0.5 * inertia * rate) * ROUNDING, scale: Scale::power(2) }
            }
            _ if height.size.high <= 0.0 => return None,
            _ => {
                let steepest = Tail { size: Interval::point(height.size.high * inertia / (beta * beta)), ..height };
                steepest.pow(&ratio(1, 2))?.integral()?.scaled(ROUNDING)
            }
        };
        Some(Trip::Costs(effort.into(), self.payoff(&tube)?.into()))
    }

    /// The leading term of E + g. With no formula for E, the work against the drift stands for it.
    fn payoff(&mut self, tube: &Curve) -> Option<Tail> {
        if let Some(level) = self.terminal_level() {
            return self.tail_along(level, tube);
        }
        let (slopes, velocity): (Sparse, _) = (self.slopes_of_energy(), tube.direction.as_ref()?);
        let resistance = self.graph().dot(slopes.into_iter().map(|(index, slope)| (slope, velocity[index])));
        Some(self.tail_along(resistance, tube)?.integral()?.plus(self.tail_along(self.problem.terminal_cost, tube)?))
    }

    /// E + g, whose exponential is the terminal value of the Schrödinger equation.
    pub fn terminal_level(&mut self) -> Option<Node> {
        let (energy, terminal) = (self.problem.energy?, self.problem.terminal_cost);
        Some(self.graph().add(energy, terminal))
    }

    /// The first ray on which one of `nodes` falls and for which `judge` has something to say.
    pub fn find_falling_ray<T>(
        &mut self,
        nodes: &[Node],
        mut judge: impl FnMut(&mut Self, &Curve) -> Option<T>,
    ) -> Option<(Curve, T)> {
        let mut found = None;
        for &node in nodes {
            let variables = self.problem.graph.variables(node);
            self.escapes(node, &variables, |study, escape| {
                found = escape
                    .tail
                    .falls()
                    .then(|| judge(study, &escape.curve))
                    .flatten()
                    .map(|it| (escape.curve.clone(), it));
                found.is_some()
            });
            if found.is_some() {
                break;
            }
        }
        found
    }
}
