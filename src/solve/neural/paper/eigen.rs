//! Losses for the ground state φ = exp(−βV).
//!
//! Paths under −∇V settle to the density φ² exp(−2βE), so means along them are the losses' inner products over ⟨φ, φ⟩,
//! and `Lφ/φ` is 2β² times `𝒦V`. A weight moves that density too, which adds a covariance with V to each gradient.

use super::objective::{Gradient, Objective, on_value, random_direction};
use super::trail::{Site, Trail, times};
use crate::numeric::random::Stream;
use crate::solve::neural::network::{Jet, LANES, Row, row};
use crate::solve::neural::paths::{Role, Step};

/// The derivative of the stationary mean of `quantity` by the value at a point, through the density.
fn through_density(trail: &Trail, step: &Step, quantity: &Row, mean: f64) -> Row {
    times(&trail.share(step), &quantity.map(|quantity| -2.0 * trail.dynamics.beta * (quantity - mean)))
}

fn stationary_mean(trail: &Trail, of: impl Fn(f64) -> f64) -> f64 {
    trail.mean(&trail.integral(|step, site| trail.residual(step, site).map(&of))) / trail.duration()
}

/// `⟨φ, Lφ⟩ / ⟨φ, φ⟩`. As L is symmetric, only the density's part of the gradient is left.
pub struct Ritz;

impl Objective for Ritz {
    fn is_pointwise(&self) -> bool {
        true
    }

    fn differentiate(&self, trail: &Trail, gradient: &mut Gradient) {
        let mean = stationary_mean(trail, |residual| residual);
        for (step, site) in trail.stops() {
            let pull = through_density(trail, step, &trail.residual(step, site), mean);
            gradient.add(site, on_value(trail.dynamics.dim, pull));
        }
    }
}

/// `⟨φ, Lφ⟩ / (2β²) + penalty (⟨φ, φ⟩ − 1)²`. At the minimum the cost rate is `2 penalty (1 − ⟨φ, φ⟩)`, so the
/// network's weight for that rate is what sets φ's norm.
pub struct Variational {
    pub penalty: f64,
}

impl Variational {
    fn norm(&self, trail: &Trail) -> f64 {
        (1.0 - 0.5 * trail.network.design.offset[0] / self.penalty).max(0.1)
    }
}

impl Objective for Variational {
    fn is_pointwise(&self) -> bool {
        true
    }

    fn differentiate(&self, trail: &Trail, gradient: &mut Gradient) {
        let (mean, norm) = (stationary_mean(trail, |residual| residual), self.norm(trail));
        for (step, site) in trail.stops() {
            let on_shape = through_density(trail, step, &trail.residual(step, site), mean).map(|pull| norm * pull);
            let mut pull = on_value(trail.dynamics.dim, on_shape);
            pull.0[Jet::RATE] = trail.share(step).map(|share| -0.5 * share * mean / self.penalty);
            gradient.add(site, pull);
        }
    }

    fn stiffness(&self, trail: &Trail, _: &Step, _: &Site, random: &mut Stream) -> Jet {
        let (mut pull, scale) = (random_direction(trail.dynamics.dim, random), self.norm(trail).sqrt());
        pull.0.as_flattened_mut().iter_mut().for_each(|pull| *pull *= scale);
        pull.0[Jet::RATE] = [(0.5 / self.penalty).sqrt(); LANES];
        pull
    }
}

/// `‖Lφ − λφ‖² / ⟨φ, φ⟩`, scaled to half the residual's mean square.
pub struct Pinn;

impl Objective for Pinn {
    fn is_pointwise(&self) -> bool {
        true
    }

    fn differentiate(&self, trail: &Trail, gradient: &mut Gradient) {
        let half_square = |residual: f64| 0.5 * residual * residual;
        let mean = stationary_mean(trail, half_square);
        for (step, site) in trail.stops() {
            let residual = trail.residual(step, site);
            let mut pull = trail.residual_slopes(step, site, &times(&trail.share(step), &residual));
            pull.0[Jet::VALUE] = through_density(trail, step, &residual.map(half_square), mean);
            gradient.add(site, pull);
        }
    }

    fn stiffness(&self, trail: &Trail, step: &Step, site: &Site, _: &mut Stream) -> Jet {
        trail.residual_slopes(step, site, &[1.0; LANES])
    }
}

/// `‖Lφ/φ − λ‖²`, or the same residual in space and time: the default loss, in the form that Adam takes.
pub struct Relative;

impl Objective for Relative {
    fn is_pointwise(&self) -> bool {
        true
    }

    fn differentiate(&self, trail: &Trail, gradient: &mut Gradient) {
        for (step, site) in trail.stops() {
            let factor = times(&trail.share(step), &trail.residual(step, site));
            gradient.add(site, trail.residual_slopes(step, site, &factor));
        }
        if trail.network.design.clock.is_timed() {
            let ((site, miss), duration) = (trail.arrival(), trail.duration());
            gradient.add(&site, on_value(trail.dynamics.dim, row(|lane| -trail.weights[lane] * miss[lane] / duration)));
        }
    }

    fn stiffness(&self, trail: &Trail, step: &Step, site: &Site, random: &mut Stream) -> Jet {
        Pinn.stiffness(trail, step, site, random)
    }

    fn roles(&self) -> &'static [Role] {
        &[Role::Measured, Role::Hot]
    }
}
