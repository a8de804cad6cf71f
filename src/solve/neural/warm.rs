//! One round of warming up: a step of policy iteration on whichever model fits it best.

use super::fit::Anchor;
use super::growth::plan;
use super::iterate::Iterate;
use super::network::{Clock, Network};
use super::paths::Pool;
use super::training::Training;
use crate::diagnostic::Error;

const MOST_LEVELS: usize = 2;
/// A model with more weights than this waits for training before it grows.
const SMALL: usize = 700;
const SHARPEST: f64 = 3.0;

impl Training<'_> {
    /// Random units on `blank`, which fit where the paths have moved to, compete with the `last` ones. The winner
    /// may then take one of the later `clocks`. A fit that is still rough is trained, and grown.
    /// `step` is the implicit step in time from the last network, which is infinite in a window.
    pub fn warm(
        &mut self,
        last: &Iterate,
        blank: &Network,
        clocks: &[Clock],
        step: f64,
        pool: &mut Pool,
    ) -> Result<Iterate, Error> {
        let (dynamics, like, clock) = (self.dynamics, &last.network, clocks[0]);
        let anchor = Anchor { network: like, inertia: 1.0 / step };
        let fresh =
            self.planted(blank, &blank.design.with_clock(clock), &plan(blank, last.level, clock), SHARPEST, pool);
        let fit = |network: &Network| Iterate::fitted(dynamics, network, last.level, anchor, pool);
        let better =
            |best: Iterate, rival: Iterate, margin: f64| if rival.loss < margin * best.loss { rival } else { best };
        let mut best = fit(&if last.is_first() { blank } else { like }.with_design(fresh)?);
        if !like.design.families.is_empty() {
            best = better(best, fit(&like.with_clock(clock)), 1.0);
        }
        for &clock in &clocks[1..] {
            let rival = fit(&best.network.with_clock(clock));
            best = better(best, rival, 0.9);
        }
        let duration = if let Clock::Window { length, .. } = clock { length } else { 2.0 * step };
        let wanting = |best: &Iterate| best.is_rough(dynamics.beta, duration);
        if wanting(&best) && !self.monitor.should_stop() {
            best = Iterate::trained(dynamics, best.network, best.level, anchor, pool);
        }
        let small = best.level < MOST_LEVELS && best.network.design.size() < SMALL;
        if wanting(&best) && small && !self.monitor.should_stop() {
            let grown = self.grown(&best.network, best.level + 1, Some(anchor), pool)?;
            best = Iterate::trained(dynamics, grown, best.level + 1, anchor, pool);
        }
        self.report("warming up", None);
        Ok(best)
    }
}
