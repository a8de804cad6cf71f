//! The paths of one crowd, kept step by step so that a loss can go back along them.

use std::sync::Arc;

use crate::solve::neural::network::{Inputs, Jet, LANES, Network, Points, Row, row};
use crate::solve::neural::paths::{Crowd, Dynamics, Step};
use crate::solve::neural::training::Training;

/// More points of one path would be near copies of each other.
const THINNED_STEPS: usize = 64;

/// A network at some points.
pub struct Site {
    pub inputs: Arc<Inputs>,
    pub jet: Jet,
}

impl Site {
    pub fn new(network: &Network, points: &Points) -> Self {
        let inputs = network.inputs(points);
        Site { jet: network.jet(&inputs), inputs: Arc::new(inputs) }
    }
}

impl Step {
    /// Where and when the step began. Only there is the state independent of the step's noise.
    pub fn origin(&self) -> Points {
        let left = row(|lane| self.halfway.left[lane] + 0.5 * self.length[lane]);
        Points { state: plus(&self.halfway.state, &[-0.5; LANES], &self.kick), left }
    }
}

pub struct Trail<'a> {
    pub dynamics: &'a Dynamics,
    /// The network that steered the paths.
    pub network: &'a Network,
    pub steps: Vec<Step>,
    /// The network halfway along each step.
    pub sites: Vec<Site>,
    pub start: Points,
    pub end: Points,
    /// The paths' weights, which sum to 1. A path that was lost has none.
    pub weights: Row,
}

impl<'a> Trail<'a> {
    /// Runs a crowd, and keeps evenly spaced steps that stand for the rest if it is `thinned`. There is no trail if it
    /// loses every path.
    pub(super) fn follow(
        training: &Training<'a>,
        crowd: Crowd,
        network: &'a Network,
        duration: f64,
        thinned: bool,
    ) -> Option<Self> {
        let (start, mut crowds) = (crowd.state.clone(), [crowd.traced()]);
        training.advance(&mut crowds, network, duration, None);
        let [crowd] = crowds;
        let (mut steps, mut end, lost) = (crowd.trail?, crowd.state, crowd.lost);
        if thinned {
            let stride = steps.len().div_ceil(THINNED_STEPS).max(1);
            steps = steps.into_iter().skip(stride / 2).step_by(stride).collect();
            steps.iter_mut().for_each(|step| step.length = step.length.map(|length| length * stride as f64));
        }
        let sound = lost.iter().position(|&lost| !lost)?;
        // A lane that does not move stands where the formulas are finite, since zero times NaN is NaN.
        let refuge: Vec<f64> = end.iter().map(|x| x[sound]).collect();
        let shelter = |state: &mut [Row], lane: usize| state.iter_mut().zip(&refuge).for_each(|(x, at)| x[lane] = *at);
        for (lane, &lost) in lost.iter().enumerate() {
            for step in steps.iter_mut().filter(|step| lost || step.length[lane] == 0.0) {
                shelter(&mut step.halfway.state, lane);
                step.kick.iter_mut().chain([&mut step.length]).for_each(|row| row[lane] = 0.0);
            }
            if lost {
                shelter(&mut end, lane);
            }
        }
        let followed = lost.iter().filter(|&&lost| !lost).count() as f64;
        let weights = row(|lane| if lost[lane] { 0.0 } else { 1.0 / followed });
        Some(Trail { weights, ..Trail::new(training.dynamics, network, steps, [start, end]) })
    }

    pub fn new(dynamics: &'a Dynamics, network: &'a Network, steps: Vec<Step>, [start, end]: [Vec<Row>; 2]) -> Self {
        let sites = steps.iter().map(|step| Site::new(network, &step.halfway)).collect();
        let left = row(|lane| steps.iter().map(|step| step.length[lane]).sum());
        let (start, end) = (Points { state: start, left }, Points { state: end, left: [0.0; LANES] });
        Trail { dynamics, network, steps, sites, start, end, weights: [1.0 / LANES as f64; LANES] }
    }

    pub fn stops(&self) -> impl DoubleEndedIterator<Item = (&Step, &Site)> {
        self.steps.iter().zip(&self.sites)
    }

    /// Each point's share of the mean integral over time.
    pub fn share(&self, step: &Step) -> Row {
        times(&self.weights, &step.length)
    }

    /// The integral over time along each path.
    pub fn integral(&self, of: impl Fn(&Step, &Site) -> Row) -> Row {
        self.stops().fold([0.0; LANES], |sum, (step, site)| {
            let value = of(step, site);
            row(|lane| sum[lane] + step.length[lane] * value[lane])
        })
    }

    /// The mean over the paths.
    pub fn mean(&self, values: &Row) -> f64 {
        times(&self.weights, values).iter().sum()
    }

    pub fn duration(&self) -> f64 {
        self.mean(&self.integral(|_, _| [1.0; LANES]))
    }

    pub fn residual(&self, step: &Step, site: &Site) -> Row {
        self.dynamics.residual(&self.dynamics.forces(&step.halfway.state), &site.jet)
    }

    /// The residual's derivatives by the jet, times `factor`.
    pub fn residual_slopes(&self, step: &Step, site: &Site, factor: &Row) -> Jet {
        let drift = plus(self.dynamics.forces(&step.halfway.state).drift(), &[-1.0; LANES], site.jet.gradient());
        let slopes = [0.0, -1.0, self.dynamics.diffusion()].map(|slope| [slope; LANES]).into_iter().chain(drift);
        Jet(slopes.map(|slope| times(factor, &slope)).collect())
    }

    /// The network at the paths' ends, and what the terminal cost exceeds it by.
    pub fn arrival(&self) -> (Site, Row) {
        let (site, cost) = (Site::new(self.network, &self.end), self.dynamics.terminal_cost(&self.end.state));
        let miss = row(|lane| cost[lane] - site.jet.value()[lane]);
        (site, miss)
    }

    /// Each path's cost plus `∫u·dW/√β`, less the network's value at its start. By Itô's formula that is the integral
    /// of the residual, a form in which long steps add no noise.
    pub fn surplus(&self) -> Row {
        let (along, miss) = (self.integral(|step, site| self.residual(step, site)), self.arrival().1);
        row(|lane| along[lane] + miss[lane])
    }
}

pub fn times(a: &Row, b: &Row) -> Row {
    row(|lane| a[lane] * b[lane])
}

/// `a + factor * b` at each point.
pub fn plus(a: &[Row], factor: &Row, b: &[Row]) -> Vec<Row> {
    a.iter().zip(b).map(|(a, b)| row(|lane| a[lane] + factor[lane] * b[lane])).collect()
}
