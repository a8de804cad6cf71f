//! What changes a network besides its loss: new units, a longer window, and the offset, which moves no control.

use std::sync::Arc;

use faer::Side;
use faer::linalg::solvers::Solve;

use super::objective::{pulled_back, random_direction};
use crate::diagnostic::Error;
use crate::solve::neural::fit::{Sample, Squares, gram_matrix, solve_linear};
use crate::solve::neural::network::{Clock, Inputs, Jet, Network, Points, Row, dot_rows, row};
use crate::solve::neural::paths::{Draw, Pool, Role};
use crate::solve::neural::training::{Training, batch_size};

/// Noisy gradients cannot pin more weights than this in reasonable time.
const MOST_WEIGHTS: usize = 1500;

/// The same function with the random units of `level` and a finer clock, unless that is too large.
pub fn grown(
    training: &mut Training,
    network: &Network,
    level: usize,
    pool: &mut Pool,
) -> Result<Option<Network>, Error> {
    let grown = planted(training, network, level, network.design.clock.finer(), pool)?;
    Ok((grown.design.size() <= MOST_WEIGHTS).then_some(grown))
}

/// The same function with the terms of the first level, and no units.
pub fn plain(training: &mut Training, blank: &Network, pool: &mut Pool) -> Result<Network, Error> {
    let mut design = (*planted(training, blank, 0, Clock::Still, pool)?.design).clone();
    design.families.clear();
    blank.with_design(design)
}

pub fn planted(
    training: &mut Training,
    network: &Network,
    level: usize,
    clock: Clock,
    pool: &mut Pool,
) -> Result<Network, Error> {
    if pool.count(Role::Measured) == 0 {
        return Ok(network.clone());
    }
    let plan = network.blueprint.structure.plan(level).within(MOST_WEIGHTS, clock.functions(), clock.is_timed());
    network.with_design(training.planted(network, &network.design.with_clock(clock), &plan, 3.0, pool))
}

/// Fits the part of the value that depends on time alone, which losses on the control leave free.
pub fn levelled(training: &Training, network: &Network, pool: &mut Pool) -> Network {
    if !network.design.clock.is_timed() || pool.count(Role::Measured) == 0 {
        return network.clone();
    }
    let draws = (0..48).map(|_| pool.next(Role::Measured)).collect();
    let sample = Sample::new(training.dynamics, network, None, draws);
    let (count, end) = (network.design.offset.len(), network.design.linear_size());
    let mut gram = gram_matrix(count + 1, sample.parts(), |part| {
        let (residuals, columns) = sample.linearised(network, part);
        [&columns[end - count..end], &[residuals]].concat()
    });
    (0..count).for_each(|index| gram[(index, index)] *= 1.0 + 1e-8);
    let Ok(factor) = gram.submatrix(0, 0, count, count).llt(Side::Lower) else { return network.clone() };
    let step = -factor.solve(gram.row(count).subcols(0, count).transpose());
    network.stepped(&[vec![0.0; end - count], step.iter().copied().collect()].concat())
}

/// A control to be copied: at each point a direction, and the wanted slope along it.
struct Original(Vec<(Arc<Inputs>, Jet, Row)>);

impl Squares for Original {
    fn parts(&self) -> usize {
        self.0.len()
    }

    fn residuals(&self, network: &Network, part: usize) -> Row {
        let (inputs, direction, wanted) = &self.0[part];
        let found = dot_rows(&network.jet(inputs).0, &direction.0);
        row(|lane| found[lane] - wanted[lane])
    }

    fn linearised(&self, network: &Network, part: usize) -> (Row, Vec<Row>) {
        (self.residuals(network, part), pulled_back(network, &self.0[part].0, self.0[part].1.clone()))
    }
}

/// Fits the network's linear weights so that its gradient is `wanted` on the pool's controlled paths.
pub fn copying(
    training: &mut Training,
    network: &Network,
    pool: &mut Pool,
    wanted: impl Fn(&Points) -> Vec<Row>,
) -> Network {
    let mut random = training.stream();
    let [train, judge] = [batch_size(network.design.linear_size()), batch_size(0)].map(|count| {
        let part = |Draw { points, .. }: Draw| {
            let direction = random_direction(network.blueprint.dim, &mut random);
            let slope = dot_rows(direction.gradient(), &wanted(&points));
            (Arc::new(network.inputs(&points)), direction, slope)
        };
        let near = |draw: &Draw| matches!(draw.role, Role::Measured | Role::Wide);
        Original(pool.draw(2 * count).into_iter().filter(near).map(part).collect())
    });
    if train.0.is_empty() { network.clone() } else { solve_linear(network, &train, &judge) }
}
