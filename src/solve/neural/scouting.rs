//! Looks for basins that the usual paths would never reach, before any training.
//!
//! The measured error is blind to a route that no path takes. So free paths are heated, each more than the last, and
//! cooled again. Those that stay away from the unheated ones have found another basin.

use super::network::{LANES, Row, row};
use super::paths::{Basins, Role};
use super::training::{Training, feature_values};
use crate::diagnostic::Error;
use crate::model::Problem;
use crate::numeric::Estimate;
use crate::symbolic::Node;

const CROWDS: usize = 2;
const MOST_NOISE: f64 = 16.0;
/// The heating and the cooling each last this many of the drift's time scales.
const DURATION: f64 = 64.0;
/// In deviations of the unheated paths.
const AWAY: f64 = 8.0;

impl Training<'_> {
    pub fn scout(&mut self, problem: &Problem) -> Result<(), Error> {
        let free = &super::ground::blank(problem, Node::ZERO)?;
        let duration = DURATION * self.dynamics.time_scale(false);
        let noise = row(|lane| MOST_NOISE.powf(lane as f64 / LANES as f64));
        let crowd =
            |index: usize| self.starting(Role::Wide).with_noise(if index < CROWDS { noise } else { [1.0; LANES] });
        let mut crowds: Vec<_> = (0..=CROWDS).map(crowd).collect();
        self.advance(&mut crowds, free, duration, None);
        let mut crowds: Vec<_> = crowds.into_iter().map(|crowd| crowd.with_noise([1.0; LANES])).collect();
        let heated: Vec<Vec<Row>> = crowds.iter().map(|crowd| crowd.state.clone()).collect();
        self.advance(&mut crowds, free, duration, None);
        let features = free.blueprint.structure.relevant();
        let values = feature_values(free, &features, crowds.iter().map(|crowd| &crowd.state));
        let before = feature_values(free, &features, &heated);
        let mut away = [false; CROWDS * LANES];
        for feature in 0..features.len() {
            let ((scouts, unheated), earlier) =
                (values.coordinate(feature).split_at(CROWDS * LANES), before.coordinate(feature));
            let [usual, was] = [unheated, &earlier[CROWDS * LANES..]].map(Estimate::mean_of);
            // Where the unheated paths are still spreading, distance is no sign of a barrier.
            let together =
                unheated.iter().zip(&earlier[CROWDS * LANES..]).map(|(a, b)| (a - usual.estimate) * (b - was.estimate));
            if together.sum::<f64>() < 0.4 * (LANES * LANES) as f64 * usual.error * was.error {
                let limit = AWAY * usual.error * (LANES as f64).sqrt();
                away.iter_mut().zip(scouts).for_each(|(away, value)| *away |= (value - usual.estimate).abs() > limit);
            }
        }
        let mut found: Vec<usize> =
            (0..away.len()).filter(|&at| away[at] && !crowds[at / LANES].lost[at % LANES]).collect();
        found.sort_by_key(|at| at % LANES);
        let state = |&at: &usize| crowds[at / LANES].state.iter().map(|x| x[at % LANES]).collect();
        self.basins = Basins {
            states: found.iter().map(state).collect(),
            noise: found.get(found.len() / 8).map_or(0.0, |at| noise[at % LANES]),
        };
        Ok(())
    }
}
