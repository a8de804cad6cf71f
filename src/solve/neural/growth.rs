//! Makes a network larger, and fits a network to the step of policy iteration from another.

use super::fit::{Anchor, Marquardt, Sample, Squares, select_units, solve_linear};
use super::network::{Clock, Design, Family, LANES, Network, Row, Samples, row};
use super::paths::Pool;
use super::structure::Plan;
use super::training::{MOST_WEIGHTS, Training, batch_size, feature_values};
use crate::diagnostic::Error;
use crate::numeric::random::normal;

/// The random units from which new ones are chosen.
const MOST_CANDIDATES: usize = 400;
/// A fit whose residual is below this share of the squared control is good enough to warm up with.
const ROUGH: f64 = 0.03;
const NUDGE: f64 = 1e-6;
const MOST_WARM_LEVELS: usize = 2;

/// The result of a step of policy iteration.
#[derive(Clone)]
pub struct Iterate {
    pub network: Network,
    pub level: usize,
    loss: f64,
    /// The control's mean square.
    effort: f64,
    /// The squared change of the control, over its square.
    pub change: f64,
}

impl Iterate {
    /// Whether the change of the control hardly alters paths of this duration.
    pub fn is_slight(&self, beta: f64, duration: f64) -> bool {
        beta * duration * self.change * self.effort < super::knob("SLIGHT", 0.02)
    }

    pub fn first(network: &Network) -> Self {
        Iterate { network: network.clone(), level: 0, loss: 0.0, effort: 0.0, change: 1.0 }
    }
}

fn plan(network: &Network, level: usize, clock: Clock) -> Plan {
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
        let crowded = network.with_design(self.planted(network, old, &plan, super::knob("SHARP2", 30.0), pool))?;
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
            let trial = |clock: Clock| {
                Ok::<_, Error>(self.iterate(
                    &network.with_design(network.design.with_clock(clock))?,
                    level,
                    anchor,
                    pool,
                ))
            };
            let (same, finer, thinner) =
                (trial(clock)?, trial(clock.finer().finer())?, trial(clock.finer().finer().thinner())?);
            if super::knob("DEBUG", 0.0) > 0.0 {
                eprintln!("        same {:.2e} finer {:.2e} thinner {:.2e}", same.loss, finer.loss, thinner.loss);
            }
            let winner = if thinner.loss < finer.loss { thinner } else { finer };
            gain = same.loss / winner.loss;
            best = if gain > super::knob("GAIN", 1.1) { winner.network } else { best };
        }
        if gain > 2.0 {
            return Ok((best, level));
        }
        Ok((self.grown(&best, level + 1, None, pool)?, level + 1))
    }

    /// Fits the linear weights of `network` to one step of policy iteration from the anchor.
    pub fn iterate(&self, network: &Network, level: usize, anchor: Anchor, pool: &Pool) -> Iterate {
        // Every candidate of a round is judged on the same points.
        let mut pool = pool.clone();
        let counts = [batch_size(0), batch_size(network.design.linear_size())];
        let [judge, train] = counts.map(|count| Sample::new(self.dynamics, network, Some(anchor), pool.draw(count)));
        judged(solve_linear(network, &train, &judge), level, &judge)
    }

    /// One round of warming up. Random units on `empty`, which fit where the paths have moved to, compete with
    /// the `last` ones on each of `clocks`. A fit that is still rough is trained, and grown.
    pub fn warm(
        &mut self,
        last: &Iterate,
        empty: &Design,
        clocks: &[Clock],
        inertia: f64,
        pool: &mut Pool,
    ) -> Result<Iterate, Error> {
        let (anchor, like) = (Anchor { network: &last.network, inertia }, &last.network);
        let fresh = self.planted(
            like,
            &empty.with_clock(clocks[0]),
            &plan(like, last.level, clocks[0]),
            super::knob("SHARP", 3.0),
            pool,
        );
        let mut best = self.iterate(&like.with_design(fresh)?, last.level, anchor, pool);
        let old = (!like.design.families.is_empty()).then_some((None, clocks[0]));
        for (winner, clock) in old.into_iter().chain(clocks[1..].iter().map(|&clock| (Some(()), clock))) {
            let from = if winner.is_some() { &best.network } else { like };
            let rival = self.iterate(&from.with_design(from.design.with_clock(clock))?, last.level, anchor, pool);
            best = if rival.loss < best.loss * if winner.is_some() { super::knob("COARSE", 0.9) } else { 1.0 } {
                rival
            } else {
                best
            };
        }
        for attempt in 0..2 {
            let duration = if let Clock::Window { length, .. } = clocks[0] { length } else { 2.0 / inertia };
            if best.loss.sqrt() < super::knob("ROUGH", ROUGH) * (best.effort + 3.0 / (self.dynamics.beta * duration))
                || self.monitor.should_stop()
                || (attempt > 0 && best.level >= MOST_WARM_LEVELS)
            {
                break;
            }
            let (level, mut network) = (best.level + attempt, best.network);
            if attempt > 0 {
                network = self.grown(&network, level, Some(anchor), pool)?;
            }
            let count = batch_size(network.design.size());
            let [train, judge] =
                [count; 2].map(|count| Sample::new(self.dynamics, &network, Some(anchor), pool.draw(count)));
            let mut marquardt = Marquardt::default();
            for (train, judge) in
                [(&train, &judge), (&judge, &train)].into_iter().cycle().take(super::knob("WSTEPS", 4.0) as usize)
            {
                network = marquardt.step(&network, train, judge).0;
            }
            best = judged(network, level, &judge);
        }
        if super::knob("DEBUG", 0.0) > 0.0 {
            eprintln!(
                "{:6.2}s warm L{} P={} loss {:.1e} rough {:.1e} change {:.1e} {:?}",
                super::cpu(),
                best.level,
                best.network.design.size(),
                best.loss,
                best.loss.sqrt() / best.effort,
                best.change,
                best.network.design.clock
            );
        }
        self.report("warming up", None);
        Ok(best)
    }
}

fn judged(network: Network, level: usize, judge: &Sample) -> Iterate {
    let (loss, (apart, size)) = (judge.loss(&network, judge.parts()), judge.controls(&network));
    Iterate { network, level, loss, effort: size, change: apart / size }
}
