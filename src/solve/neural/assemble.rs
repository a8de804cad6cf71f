//! Turns trained networks into a policy.

use super::ground::GroundState;
use super::network::{Network, Region};
use super::paths::{Pool, Role};
use super::stages::Corrected;
use super::training::feature_values;
use crate::policy::{Builder, Program};

/// The range of each feature on the paths that training weighed most, with a margin that hotter paths covered.
fn region(network: &Network, pool: &Pool) -> Region {
    let (features, mut pool) = (network.blueprint.structure.relevant(), pool.clone());
    let mut draws = Vec::new();
    for role in [Role::Measured, Role::Wide] {
        draws.extend((0..pool.count(role).div_ceil(super::network::LANES).min(256)).map(|_| pool.next(role)));
    }
    let values = feature_values(network, &features, draws.iter().map(|draw| &draw.points.state));
    let range = |(index, feature): (usize, usize)| {
        let values = values.coordinate(index).iter().copied();
        let (low, high) = (values.clone().reduce(f64::min)?, values.reduce(f64::max)?);
        Some((feature, low - 0.15 * (high - low), high + 0.15 * (high - low)))
    };
    features.iter().copied().enumerate().filter_map(range).collect()
}

pub fn long_run(ground: &GroundState) -> Program {
    ground.network.program(0.0, &region(&ground.network, &ground.survey.pool))
}

/// The ground state up to the window, with the offset that makes it the value, and then the correction.
pub fn finite(corrected: &Corrected, ground: Option<&GroundState>, horizon: f64) -> Program {
    let (details, mut phases) = (&corrected.survey.details, Vec::new());
    let cut = horizon - details.window;
    if let Some(ground) = ground.filter(|_| cut > 0.0) {
        let (mut builder, rate) = (Builder::new(ground.network.blueprint.dim), ground.rate().estimate);
        let (shape, spent) = (ground.network.write(&mut builder, horizon), builder.scale(builder.time(), rate));
        let value = builder.sub(shape, spent);
        let value = builder.shift(value, details.offset + rate * cut);
        phases.push((0.0, ground.network.finish(builder, value, &region(&ground.network, &ground.survey.pool))));
    }
    if details.window > 0.0 {
        phases.push((cut, corrected.network.program(horizon, &region(&corrected.network, &corrected.survey.pool))));
    }
    Program::phases(phases)
}
