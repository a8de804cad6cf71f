//! A crowd of paths that advance together, each with its own step.
//!
//! The scheme is Leimkuhler and Matthews's: Euler's, with the drift taken halfway along the step's noise.

use rand::Rng;

use super::pool::{Cloud, MOST_EMPHASIS, Visit, drop_runaways};
use super::stride::{Drifts, Stride};
use super::{Dynamics, Forces};
use crate::numeric::random::{Stream, fill_normal};
use crate::solve::neural::network::{Clock, Jet, LANES, Network, Points, Row, ZERO, dot_rows, row};

/// The parts of a leg over which the error is followed.
pub const BINS: usize = 8;
/// Some measured paths drop this share of the control until they are this many nats from the others.
/// They find routes that the control never takes, and are weighted back.
const DETOURS: [(f64, f64); 2] = [(1.0, 3.0), (0.5, 8.0)];
/// Of this many measured paths, one takes each detour.
const DETOUR_PERIOD: usize = 8;
/// The points of a detour count this much in training, however unlikely it is.
const LEAST_WEIGHT: f64 = 0.15;
const PROBE_PERIOD: usize = 8;
const MOST_STEPS: usize = 400_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The controlled process itself.
    Measured,
    /// The same with more noise.
    Wide,
    /// More noise still, and a weakened control, to cross barriers.
    Hot,
    Scorching,
}

impl Role {
    pub const ALL: [Role; 4] = [Role::Measured, Role::Wide, Role::Hot, Role::Scorching];

    /// Its share of the training points.
    pub fn share(self) -> f64 {
        [0.55, 0.2, 0.15, 0.1][self as usize]
    }

    fn noise(self, random: &mut Stream) -> f64 {
        let (low, high) = [(1.0, 1.0), (1.2, 1.5), (1.2, 2.2), (2.2, 3.6)][self as usize];
        random.gen_range(low..=high)
    }
}

/// A stretch of time under one network. A timed network sees the time left in the leg.
pub struct Leg<'a> {
    pub dynamics: &'a Dynamics,
    pub network: &'a Network,
    pub duration: f64,
    /// About how many training points to keep of each path.
    pub points: f64,
    /// A factor on every step.
    pub fineness: f64,
}

impl Leg<'_> {
    fn evaluate(&self, state: Vec<Row>, left: Row) -> (Drifts, Forces, Jet) {
        let points = Points { state, left };
        let (forces, jet) = (self.dynamics.forces(&points.state), self.network.at(&points));
        let controlled = forces.drift().iter().zip(jet.gradient()).map(|(b, slope)| row(|lane| b[lane] - slope[lane]));
        (Drifts { state: points.state, free: forces.drift().to_vec(), controlled: controlled.collect() }, forces, jet)
    }

    /// The time within which the network changes near the end of the leg.
    fn layer(&self) -> f64 {
        match self.network.design.clock {
            Clock::Still => f64::INFINITY,
            Clock::Window { layer, .. } => layer,
        }
    }

    /// The points to keep per unit of time, and their weight. Both ends get more; the last, not more weight.
    /// `relaxation` is the drift's fastest time.
    fn density(&self, left: f64, relaxation: f64) -> (f64, f64) {
        let near = |distance: f64, scale: f64| 1.0 / ((distance + scale) * (self.duration / scale).ln_1p());
        let even = 0.6 / self.duration + 0.15 * near(self.duration - left, self.duration / 50.0);
        if self.layer().is_infinite() {
            return (self.points * (even + 0.25 / self.duration), 1.0);
        }
        let relaxation = relaxation.min(self.duration);
        let all = even + 0.25 * near(left, self.layer().min(relaxation));
        // A residual that lasts only for the short time left does little harm.
        let lasting = (0.2 + left / relaxation).min(1.0);
        (self.points * all, lasting * (even + 0.25 / self.duration) / all)
    }
}

/// One step of a crowd. A path that stood still has a length of zero.
#[derive(Clone)]
pub struct Step {
    pub halfway: Points,
    pub length: Row,
    /// What the noise added to the state.
    pub kick: Vec<Row>,
}

#[derive(Clone)]
pub struct Crowd {
    pub role: Role,
    pub state: Vec<Row>,
    /// The integral of the residual, with any jumps of the value.
    pub integral: Row,
    /// The integral of the squared control.
    pub effort: Row,
    /// The residual's integral over each part of each leg.
    pub bins: Vec<Row>,
    /// Paths that could not be followed to the end.
    pub lost: [bool; LANES],
    pub steps: usize,
    /// Every step, if the crowd is [`traced`](Self::traced).
    pub trail: Option<Vec<Step>>,
    pub(super) cloud: Cloud,
    random: Stream,
    noise: Row,
    /// The share of the control that each path drops, from a share of the leg on, until it has spent its nats.
    slack: [(f64, f64, f64); LANES],
    surprise: Row,
    log_ratios: [Row; DETOURS.len()],
}

impl Crowd {
    pub fn new(role: Role, state: Vec<Row>, mut random: Stream) -> Self {
        let noise = row(|_| role.noise(&mut random));
        let slack = std::array::from_fn(|lane| match role {
            Role::Measured => {
                DETOURS.get(lane % DETOUR_PERIOD).map_or((0.0, 0.0, 0.0), |&(share, nats)| (share, 0.0, nats))
            }
            Role::Wide => (0.0, 0.0, 0.0),
            _ => (random.gen_range(0.0..1.0), random.gen_range(-0.7..0.7), 8.0 + 0.25 * state.len() as f64),
        });
        Crowd {
            role,
            state,
            integral: ZERO,
            effort: ZERO,
            bins: Vec::new(),
            lost: [false; LANES],
            steps: 0,
            trail: None,
            cloud: Cloud::default(),
            random,
            noise,
            slack,
            surprise: ZERO,
            log_ratios: [ZERO; DETOURS.len()],
        }
    }

    /// With these factors on each path's noise.
    pub fn with_noise(self, noise: Row) -> Self {
        Crowd { noise, ..self }
    }

    /// With every other path's noise raised to at least this factor.
    pub fn heated(self, least: f64) -> Self {
        let noise = row(|lane| self.noise[lane].max(least * (lane % 2) as f64));
        self.with_noise(noise)
    }

    /// Makes every path follow the control from here on.
    pub fn without_detours(self) -> Self {
        Crowd { surprise: [f64::MAX; LANES], ..self }
    }

    /// The same paths so far, which will go on differently.
    pub fn reseeded(&self, random: Stream) -> Self {
        Crowd { random, ..self.clone() }
    }

    /// The same crowd, keeping its steps. If it is measured, none of its paths takes a detour.
    pub fn traced(self) -> Self {
        let slack = if self.role == Role::Measured { [(0.0, 0.0, 0.0); LANES] } else { self.slack };
        Crowd { trail: Some(Vec::new()), slack, ..self }
    }

    /// The weight that turns a measured path into one of the controlled process.
    pub fn weight(&self, lane: usize) -> f64 {
        let detours: f64 = self.log_ratios.iter().map(|ratio| ratio[lane].exp()).sum();
        DETOUR_PERIOD as f64 / ((DETOUR_PERIOD - DETOURS.len()) as f64 + detours)
    }

    /// Counts a jump of the value function.
    pub fn jump(&mut self, by: &Row) {
        for total in [&mut self.integral].into_iter().chain(self.bins.last_mut()) {
            *total = row(|lane| total[lane] + by[lane]);
        }
    }

    pub fn advance(&mut self, leg: &Leg) {
        let (dim, beta, layer) = (self.state.len(), leg.dynamics.beta, leg.layer());
        let mut left = row(|lane| if self.lost[lane] { 0.0 } else { leg.duration });
        let mut here = leg.evaluate(self.state.clone(), left).0;
        let (mut stride, mut kicks) = (Stride::new(dim, &mut self.random), vec![ZERO; dim]);
        let (mut bins, mut patience, mut seen_at) = ([ZERO; BINS], MOST_STEPS, left);
        let (reach, mut visits) = (1e-4 * (leg.duration / beta).sqrt(), Vec::new());
        for step in 0.. {
            let active = left.iter().filter(|&&left| left > 0.0).count();
            if active <= LANES / 2 {
                patience = patience.min(step * if self.role == Role::Measured { 30 } else { 2 } + 20);
            }
            if active == 0 || step >= patience {
                self.steps += step;
                break;
            }
            for _ in 0..if step == 0 { 4 } else { usize::from(step % PROBE_PERIOD == 0) } {
                stride.probe(&here, reach, |state| leg.evaluate(state, seen_at).0);
            }
            let mut steps = row(|lane| {
                let longest =
                    leg.fineness * stride.longest(lane).min(0.1 * (left[lane] + layer)).min(leg.duration / 24.0);
                // The state itself, unlike the point halfway, is accurate only after some short steps.
                let longest = longest.min(0.25 * left[lane] + longest / 12.0);
                if left[lane] < 1.2 * longest { left[lane] } else { longest }
            });
            for lane in
                (0..LANES).filter(|&lane| left[lane] > 0.0 && steps[lane] < 1e-10 * left[lane]).collect::<Vec<_>>()
            {
                (self.lost[lane], left[lane], steps[lane]) = (true, 0.0, 0.0);
            }
            let (pull, pushes) = self.kick(&mut kicks, &here, &steps, &left, leg);
            let halfway = self.state.iter().zip(&kicks).map(|(x, kick)| row(|lane| x[lane] + 0.5 * kick[lane]));
            let times = row(|lane| left[lane] - 0.5 * steps[lane]);
            let (there, forces, jet) = leg.evaluate(halfway.collect(), times);
            let (residual, effort) = (leg.dynamics.residual(&forces, &jet), dot_rows(jet.gradient(), jet.gradient()));
            let rejected = stride.review(&here, &there, &steps, |lane| residual[lane].is_finite());
            for ((x, kick), drift) in self.state.iter_mut().zip(&kicks).zip(&there.controlled) {
                *x =
                    row(|lane| if rejected[lane] { x[lane] } else { x[lane] + kick[lane] + steps[lane] * drift[lane] });
            }
            for lane in (0..LANES).filter(|&lane| !rejected[lane]) {
                let (length, elapsed) = (steps[lane], 1.0 - times[lane] / leg.duration);
                bins[((elapsed * BINS as f64) as usize).min(BINS - 1)][lane] += length * residual[lane];
                self.effort[lane] += length * effort[lane];
                self.weigh(lane, beta, length * pull[lane], pushes[lane], elapsed);
                if leg.points > 0.0 {
                    let (density, weight) = leg.density(times[lane], stride.relaxation());
                    if self.random.gen_range(0.0..1.0) < MOST_EMPHASIS * density * length {
                        let point =
                            [times[lane], weight].into_iter().chain(there.state.iter().map(|x| x[lane])).collect();
                        visits.push(Visit { lane, point, residual: residual[lane], share: density * length });
                    }
                }
                (left[lane], seen_at[lane]) = (left[lane] - length, times[lane]);
            }
            if let Some(trail) = &mut self.trail {
                let length = row(|lane| if rejected[lane] { 0.0 } else { steps[lane] });
                trail.push(Step {
                    halfway: Points { state: there.state.clone(), left: times },
                    length,
                    kick: kicks.clone(),
                });
            }
            here.update(there, &rejected);
        }
        (0..LANES).for_each(|lane| self.lost[lane] |= left[lane] > 0.0);
        self.integral = row(|lane| self.integral[lane] + bins.iter().map(|bin| bin[lane]).sum::<f64>());
        self.bins.extend(bins);
        let weights =
            row(|lane| if self.role == Role::Measured { self.weight(lane).clamp(LEAST_WEIGHT, 1.0) } else { 1.0 });
        if self.role != Role::Measured {
            drop_runaways(&mut visits, &self.lost);
        }
        self.cloud.keep(visits, &weights, &mut self.random);
    }

    /// Draws the noise of a step, shifted to undo the slack share of the control.
    /// Returns the control's square, and its inner product with what undoes it.
    fn kick(&mut self, kicks: &mut [Row], here: &Drifts, steps: &Row, left: &Row, leg: &Leg) -> (Row, Row) {
        fill_normal(&mut self.random, kicks.as_flattened_mut());
        let spread = row(|lane| self.noise[lane] * (steps[lane] / leg.dynamics.beta).sqrt());
        let shift = row(|lane| {
            let (share, from, nats) = self.slack[lane];
            let active = 1.0 - left[lane] / leg.duration >= from && share * share * self.surprise[lane] < nats;
            if active { share * steps[lane] } else { 0.0 }
        });
        let (mut pull, mut pushes) = (ZERO, ZERO);
        for ((kick, free), controlled) in kicks.iter_mut().zip(&here.free).zip(&here.controlled) {
            for lane in 0..LANES {
                let slope = free[lane] - controlled[lane];
                kick[lane] = spread[lane] * kick[lane] + shift[lane] * slope;
                pull[lane] += slope * slope;
                pushes[lane] += slope * kick[lane];
            }
        }
        (pull, pushes)
    }

    /// Girsanov's ratio of each detour to the controlled process, over one step.
    fn weigh(&mut self, lane: usize, beta: f64, effort: f64, push: f64, elapsed: f64) {
        for (ratio, (share, nats)) in self.log_ratios.iter_mut().zip(DETOURS) {
            if share * share * self.surprise[lane] < nats {
                ratio[lane] += beta * share * (push - 0.5 * share * effort);
            }
        }
        if elapsed >= self.slack[lane].1 {
            self.surprise[lane] += 0.5 * beta * effort / self.noise[lane].powi(2);
        }
    }
}
