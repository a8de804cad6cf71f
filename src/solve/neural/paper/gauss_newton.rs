//! Damped Gauss–Newton steps for a loss whose gradient is noisy.
//!
//! The curvature is the Gram matrix of the control, or of the residual. The spread between the crowds tells how much
//! of a step is noise: the step is shortened by that share, and the batch grows when the share is large.

use faer::linalg::solvers::Solve;
use faer::{Col, Mat, Side};
use rayon::prelude::*;

use super::batch::{Probe, Reading};
use super::objective::pulled_back;
use super::schedule::{Descent, Wants};
use super::trail::{plus, times};
use crate::solve::neural::fit::gram_matrix;
use crate::solve::neural::network::{Jet, LANES, Network, Row, dot_rows};

const POINTS_PER_WEIGHT: usize = 12;
const FEWEST_PROBES: usize = 96;
const MOST_CROWDS: usize = 256;
/// One probe in this many is kept out of the matrix, to judge steps on.
const JUDGE_PERIOD: usize = 4;
/// Paths faster than this are running away, and short steps would never catch them.
const RUNNING_AWAY: f64 = 3.0;

pub struct GaussNewton {
    damping: f64,
    least_damping: f64,
    crowds: usize,
    beta: f64,
}

struct Candidate {
    network: Network,
    damping: f64,
    /// The loss's expected fall.
    gain: f64,
    /// The share of the full step's square that is not noise.
    signal: f64,
}

/// The loss's quadratic model.
struct Model<'a> {
    network: &'a Network,
    curvature: Mat<f64>,
    /// A column for each crowd.
    gradients: Mat<f64>,
    /// What damping of 1 adds to the diagonal.
    scales: Vec<f64>,
    judges: Vec<&'a Probe>,
    /// The crowds' mean [`Reading::speed`].
    speed: f64,
    beta: f64,
}

impl GaussNewton {
    /// A `cautious` one damps strongly, for paths that have yet to reach the places where its steps also act.
    pub fn new(beta: f64, cautious: bool) -> Self {
        let (damping, least_damping) = if cautious { (0.03, 0.03) } else { (3e-3, 1e-8) };
        GaussNewton { damping, least_damping, crowds: 4, beta }
    }
}

impl<'a> Model<'a> {
    fn new(network: &'a Network, readings: &'a [Reading], beta: f64) -> Self {
        let (width, mut fitted, mut judges) = (network.design.size(), Vec::new(), Vec::new());
        for (index, probe) in readings.iter().flat_map(|reading| &reading.probes).enumerate() {
            if index % JUDGE_PERIOD == 0 { &mut judges } else { &mut fitted }.push(probe);
        }
        let rows = |part: usize| pulled_back(network, &fitted[part].site.inputs, fitted[part].pull.clone());
        let share = (1.0 - 1.0 / JUDGE_PERIOD as f64) * readings.len() as f64;
        let curvature = gram_matrix(width, fitted.len(), rows) / share;
        // A weight that does not move the control, such as the offset, stays where it is.
        let slope = |weight, crowd: usize| {
            if curvature[(weight, weight)] > 0.0 { readings[crowd].gradient[weight] } else { 0.0 }
        };
        let (gradients, mut scales) = (Mat::from_fn(width, readings.len(), slope), vec![0.0; width]);
        for group in network.design.groups() {
            let mean = group.clone().map(|weight| curvature[(weight, weight)]).sum::<f64>() / group.len() as f64;
            scales[group].fill(mean + 1e-200);
        }
        let speed = readings.iter().map(|reading| reading.speed).sum::<f64>() / readings.len() as f64;
        Model { network, curvature, gradients, scales, judges, speed, beta }
    }

    /// The sum over the judging probes, scaled to the mean over all paths.
    fn judged<const N: usize>(&self, of: impl Fn(&Probe) -> [Row; N] + Sync) -> [f64; N] {
        let sums: Vec<_> = self.judges.par_iter().map(|probe| of(probe).map(|row| row.iter().sum::<f64>())).collect();
        let scale = JUDGE_PERIOD as f64 / self.gradients.ncols() as f64;
        std::array::from_fn(|index| scale * sums.iter().map(|sums| sums[index]).sum::<f64>())
    }

    /// What a step really adds to the loss at second order, and its square over the largest that is safe.
    fn changes(&self, moved: &Network) -> [f64; 2] {
        let [rise, apart, effort, time, shift, square] = self.judged(|Probe { site, weights, pull }| {
            let change = Jet(plus(&moved.jet(&site.inputs).0, &[-1.0; LANES], &site.jet.0));
            let [apart, effort] =
                [&change, &site.jet].map(|jet| times(weights, &dot_rows(jet.gradient(), jet.gradient())));
            let (rise, shift) =
                (dot_rows(&change.0, &pull.0).map(|along| 0.5 * along * along), times(weights, change.value()));
            [rise, apart, effort, *weights, shift, times(&shift, change.value())]
        });
        // Where there is no control yet, each coordinate's paths may move by half a nat.
        let dim = moved.blueprint.dim as f64;
        let steering = apart / (0.5 * effort + dim / self.beta);
        // Paths must keep up with the stationary density, which moves by this many nats.
        let nats = 2.0 * self.beta.powi(2) * (square / time - (shift / time).powi(2));
        let moving = if moved.design.clock.is_timed() || self.speed > RUNNING_AWAY { 0.0 } else { nats / (0.25 * dim) };
        [rise, steering.max(moving)]
    }

    /// The best safe step with this damping.
    fn candidate(&self, damping: f64) -> Option<Candidate> {
        let (mut matrix, count) = (self.curvature.clone(), self.gradients.ncols() as f64);
        self.scales.iter().enumerate().for_each(|(weight, scale)| matrix[(weight, weight)] += damping * scale);
        let steps = matrix.llt(Side::Lower).ok()?.solve(&self.gradients);
        // Products of different crowds' gradients hold no square of the noise.
        let products = self.gradients.transpose() * &steps;
        let slope = (products.sum() - products.diagonal().column_vector().sum()) / (count * (count - 1.0));
        let signal = (slope * count * count / products.sum()).max(0.0);
        let step = steps * Col::full(self.gradients.ncols(), -1.0 / count);
        let attempt = |length: f64| {
            let network = self.network.stepped(&step.iter().map(|step| length * step).collect::<Vec<_>>());
            let [rise, moved] = self.changes(&network);
            (Candidate { network, damping, gain: length * slope - rise, signal }, rise, moved)
        };
        let (first, rise, moved) = attempt(signal);
        let shorter = (0.5 * signal * slope / rise).min(0.9 * moved.powf(-0.5));
        let (best, _, moved) = if shorter < 0.8 { attempt(signal * shorter) } else { (first, rise, moved) };
        (moved <= 2.0 && best.gain.is_finite()).then_some(best)
    }
}

impl Descent for GaussNewton {
    fn wants(&self, network: &Network) -> Wants {
        let probes = (POINTS_PER_WEIGHT * network.design.size() / LANES).max(FEWEST_PROBES);
        Wants { crowds: self.crowds, probes, steps: 3 }
    }

    fn step(&mut self, network: &Network, readings: &[Reading]) -> Network {
        let model = Model::new(network, readings, self.beta);
        let dampings = [0.1, 1.0, 10.0].map(|factor| factor * self.damping);

        let candidates: Vec<_> = dampings.par_iter().filter_map(|&damping| model.candidate(damping)).collect();
        // Damping also hides noise, so the least damped step is the one to ask.
        let noisy = candidates.first().is_some_and(|boldest| boldest.signal < 0.4);
        let best = candidates.into_iter().filter(|step| step.gain > 0.0).max_by(|a, b| a.gain.total_cmp(&b.gain));
        if noisy {
            self.crowds = (self.crowds * 3 / 2).min(MOST_CROWDS);
        }
        // A bolder step that gains as much now gains more later.
        self.damping = best
            .as_ref()
            .map_or(dampings[if noisy { 1 } else { 2 }], |best| 0.5 * best.damping)
            .clamp(self.least_damping, 0.1);
        best.map_or(network.clone(), |best| best.network)
    }

    fn slow_down(&mut self) {
        self.crowds = (2 * self.crowds).min(MOST_CROWDS);
    }
}
