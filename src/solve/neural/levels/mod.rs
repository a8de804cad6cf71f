//! The levels above the ground, and the eigenfunctions.

mod mass;
mod modes;
mod stationary;

pub use modes::slowest;

use super::ground::{Ground, GroundState};
use super::network::Network;
use super::training::Training;
use crate::diagnostic::Error;
use crate::model::Problem;
use crate::numeric::{Batch, Estimate};
use crate::solve::{Method, Spectrum};

/// Levels count as converged when their errors lie below this share of their height above the ground.
const ACCURACY: f64 = 0.05;

/// The lowest `count` levels, or as many as the model can tell apart.
pub fn spectrum(
    problem: &Problem,
    training: &mut Training,
    (stage, ground): &(Ground, GroundState),
    count: usize,
    tol: f64,
) -> Result<Spectrum, Error> {
    let modes = if count > 1 { slowest(problem, training, stage, ground, count - 1)? } else { Vec::new() };
    let lambda0 = ground.rate().scaled(problem.eigenvalue(1.0));
    let heights: Vec<Estimate> = modes.iter().map(|mode| mode.rate.scaled(problem.gap(1.0))).collect();
    let sharp = heights.iter().all(|height| height.error <= ACCURACY * height.estimate);
    let (log_mass, beta) = (mass::log_mass(problem, training, stage, &ground.network)?, problem.beta);
    let network = ground.network.clone();
    Ok(Spectrum {
        method: Method::Neural,
        why: String::new(),
        converged: sharp && modes.len() + 1 == count && ground.survey.bound() <= tol,
        eigenvalues: [lambda0].into_iter().chain(heights.into_iter().map(|height| lambda0 + height)).collect(),
        eigenfunctions: Box::new(move |points| {
            let ground: Vec<f64> =
                values(&network, points).map(|value| (-beta * value - 0.5 * log_mass).exp()).collect();
            let mut columns = ground.clone();
            for mode in &modes {
                let ratios = values(&mode.network, points).map(|value| (value - mode.mean) / mode.deviation);
                columns.extend(ratios.zip(&ground).map(|(ratio, ground)| ratio * ground));
            }
            Ok(Batch::new(modes.len() + 1, points.len(), columns))
        }),
    })
}

fn values<'a>(network: &'a Network, points: &'a Batch) -> impl Iterator<Item = f64> + 'a {
    use super::network::{LANES, row};
    let part = move |first: usize| {
        let rows = (0..points.width()).map(|index| row(|lane| points.coordinate(index)[(first + lane) % points.len()]));
        *network.at_states(rows.collect()).value()
    };
    (0..points.len()).step_by(LANES).flat_map(part).take(points.len())
}
