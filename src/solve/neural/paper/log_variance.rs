//! The log-variance loss of Nüsken and Richter (2021).

use super::objective::{Gradient, Objective, on_value};
use super::trail::{Site, Trail, times};
use crate::solve::neural::network::row;

/// The variance of `log dP*/dPᵘ`, over 2β, on paths that are held fixed. The paths' starts differ, so the part that
/// depends on the start alone is taken out, as the value that the steering network gives it.
pub struct LogVariance;

impl Objective for LogVariance {
    fn differentiate(&self, trail: &Trail, gradient: &mut Gradient) {
        let (surplus, dim) = (trail.surplus(), trail.dynamics.dim);
        let mean = trail.mean(&surplus);
        let factor = row(|lane| trail.dynamics.beta * trail.weights[lane] * (surplus[lane] - mean));
        gradient.add(&Site::new(trail.network, &trail.start), on_value(dim, factor));
        for (step, site) in trail.stops() {
            gradient.add(site, trail.residual_slopes(step, site, &times(&factor, &step.length)));
        }
        gradient.add(&trail.arrival().0, on_value(dim, factor.map(|factor| -factor)));
    }
}
