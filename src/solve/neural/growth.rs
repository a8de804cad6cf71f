//! Makes a network larger.

use super::fit::{Anchor, Sample, select_units};
use super::iterate::Iterate;
use super::network::{Clock, Design, Family, LANES, Network, Row, Samples, row};
use super::paths::Pool;
use super::structure::Plan;
use super::training::{MOST_WEIGHTS, Training, batch_size, feature_values};
use crate::diagnostic::Error;
use crate::numeric::random::normal;

/// The random units from which new ones are chosen.
const MOST_CANDIDATES: usize = 400;
/// How much more sharply than the paths spread a new unit may bend.
const SHARPEST: f64 = 30.0;
const NUDGE: f64 = 1e-6;

pub fn plan(network: &Network, level: usize, clock: Clock) -> Plan {
    network.blueprint.structure.plan(level).within(MOST_WEIGHTS - clock.offsets() - 50, clock.functions(), true)
}

impl Training<'_> {
    /// `design` with all that `plan` holds. New units bend where the pool's points lie.
    pub fn planted(&mut self, like: &Network, design: &Design, plan: &Plan, sharpest: f64, pool: &mut Pool) -> Design {
        let (draws, all) = (pool.draw(2048), (0..like.blueprint.structure.features().len()).collect::<Vec<_>>());
        let states: Vec<Vec<Row>> = draws.into_iter().map(|draw| draw.points.state).collect();
        let (values, mut random) = (feature_values(like, &all, &states), self.stream());
        let nudged: Vec<Row> = states[0].iter().map(|x| row(|lane| x[lane] + NUDGE * normal(&mut random))).collect();
        let nudged = feature_values(like, &all, [&nudged]);
        let change = |feature: usize| {
            nudged.coordinate(feature).iter().zip(values.coordinate(feature)).map(|(a, b)| (a - b).abs()).sum::<f64>()
        };
        let slopes = all.iter().map(|&feature| change(feature) / (NUDGE * LANES as f64)).collect();
        let samples = Samples { values, slopes };
        design.grown(plan, &samples, sharpest, &mut self.stream())
    }

    /// The same function with the units of a higher level. Of many random ones, it takes those that best explain
    /// the residual, since a step moves a unit only a little way.
    pub fn grown(
        &mut self,
        network: &Network,
        level: usize,
        anchor: Option<Anchor>,
        pool: &mut Pool,
    ) -> Result<Network, Error> {
        let (old, mut plan) = (&network.design, plan(network, level, network.design.clock));
        let had = |index: usize| old.families.get(index).map_or(0, |family| family.inner.len());
        let wanted = self.planted(network, old, &plan, 1.0, pool).families;
        let quotas: Vec<usize> =
            wanted.iter().enumerate().map(|(index, family)| family.inner.len() - had(index)).collect();
        let copies: usize = wanted.iter().zip(&quotas).map(|(family, quota)| family.clusters.len() * quota).sum();
        let rivals =
            (MOST_CANDIDATES / quotas.iter().sum::<usize>().max(1)).min(20 * MOST_CANDIDATES / copies.max(1)).max(2);
        let more =
            |(index, family): (usize, &Family)| ((*family.clusters).clone(), had(index) + rivals * quotas[index]);
        plan.families = wanted.iter().enumerate().map(more).collect();
        let crowded = network.with_design(self.planted(network, old, &plan, SHARPEST, pool))?;
        let sample = Sample::new(self.dynamics, &crowded, anchor, pool.draw(batch_size(old.linear_size())));
        let kept: Vec<usize> = (0..quotas.len()).map(had).collect();
        crowded.with_design(select_units(&crowded, &sample, &kept, quotas))
    }

    /// A larger network and its level: with more functions of time if a trial shows that they help, and with more
    /// units unless time alone helps much.
    pub fn enlarged(&mut self, network: &Network, level: usize, pool: &mut Pool) -> Result<(Network, usize), Error> {
        let (clock, anchor) = (network.design.clock, Anchor { network, inertia: 0.0 });
        let (mut best, mut gain) = (network.clone(), 1.0);
        if clock.is_timed() {
            let trial = |clock: Clock| Iterate::fitted(self.dynamics, &network.with_clock(clock), level, anchor, pool);
            let finer = clock.finer().finer();
            let [same, finer, thinner] = [clock, finer, finer.thinner()].map(trial);
            let winner = if thinner.loss < finer.loss { thinner } else { finer };
            gain = same.loss / winner.loss;
            best = if gain > 1.1 { winner.network } else { best };
        }
        Ok(if gain > 2.0 { (best, level) } else { (self.grown(&best, level + 1, None, pool)?, level + 1) })
    }
}
