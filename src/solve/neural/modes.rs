//! The slowest modes of the process under the long-run control. Their decay rates give the levels above the ground.
//!
//! A mode h has `−ℒh = γh` for the controlled generator ℒ. Minimising |ℒh| against |h| over fixed random units has
//! no sampling noise where the units can hold h, unlike the Dirichlet form.

use faer::{Mat, Side};
use rayon::prelude::*;

use super::fit::gram_matrix;
use super::ground::{Ground, GroundState};
use super::network::{Clock, Design, Jet, LANES, Network, Row, ZERO, dot_rows, fused, row};
use super::paths::{Crowd, Draw, Pool, Role};
use super::training::{Size, Training};
use crate::diagnostic::Error;
use crate::numeric::Estimate;

/// The functions from which modes are made, for each of which the work grows with the square.
const MOST_FUNCTIONS: usize = 700;
const CROWDS: usize = 10;

pub struct Mode {
    pub rate: Estimate,
    /// The mode is `(network − mean) / deviation`, which has mean 0 and variance 1 in the stationary process.
    pub network: Network,
    pub mean: f64,
    pub deviation: f64,
}

/// The pull on a jet that gives `−ℒ`.
fn generator(training: &Training, ground: &Network, draw: &Draw) -> Jet {
    let (forces, jet) = (training.dynamics.forces(&draw.points.state), ground.at(&draw.points));
    let against = forces.drift().iter().zip(jet.gradient()).map(|(b, slope)| row(|lane| slope[lane] - b[lane]));
    Jet([ZERO, ZERO, [-training.dynamics.diffusion(); LANES]].into_iter().chain(against).collect())
}

/// Points of the stationary process, in two independent halves. Some paths have cooled into other wells.
fn stationary(training: &mut Training, stage: &Ground, ground: &GroundState, points: usize) -> [Pool; 2] {
    let crowd = |index: usize| match stage.settled.get(index / 2 % stage.settled.len().max(1)).filter(|_| index >= 2) {
        Some(state) => Crowd::new(Role::Measured, state.clone(), training.stream()),
        None => training.resuming(Role::Measured, &ground.survey.pool, &[Role::Hot, Role::Scorching]),
    };
    let mut crowds: Vec<Crowd> = (0..CROWDS).map(crowd).collect();
    training.advance(&mut crowds, &ground.network, stage.duration, None);
    training.advance(
        &mut crowds,
        &ground.network,
        stage.duration,
        Some(Size::new(4 * points, CROWDS).with_measured(CROWDS)),
    );
    [0, 1].map(|half| {
        Pool::new(&crowds.iter().skip(half).step_by(2).cloned().collect::<Vec<_>>(), &mut training.stream())
    })
}

/// Up to `count` modes, slowest first.
pub fn slowest(
    training: &mut Training,
    stage: &Ground,
    ground: &GroundState,
    count: usize,
) -> Result<Vec<Mode>, Error> {
    let structure = &ground.network.blueprint.structure;
    let plans = (0..4).map(|level| structure.free_plan(level));
    let plan = plans.take_while(|plan| plan.size(1, false) <= MOST_FUNCTIONS / 2).last();
    let plan = plan.unwrap_or_else(|| structure.free_plan(0).within(MOST_FUNCTIONS, 1, false));
    let points = (16 * plan.size(1, false)).max(8192);
    let [mut train, mut judge] = stationary(training, stage, ground, points);
    if train.count(Role::Measured).min(judge.count(Role::Measured)) == 0 {
        return Ok(Vec::new());
    }
    let design = training.planted(&ground.network, &Design::new(Clock::Still, Vec::new()), &plan, 2.0, &mut train);
    let basis = Network::new(ground.network.blueprint.without_fixed(), None, design)?;
    let [train, judge] =
        [&mut train, &mut judge].map(|pool| (0..points / LANES).map(|_| pool.next(Role::Measured)).collect::<Vec<_>>());
    let width = basis.design.outer().count();
    let gram = gram_matrix(2 * width + 1, train.len(), |part| {
        let (inputs, on_generator) =
            (basis.inputs(&train[part].points).into(), generator(training, &ground.network, &train[part]));
        let mut on_value = Jet::zeros(training.dynamics.dim);
        on_value.0[Jet::VALUE] = [1.0; LANES];
        let columns =
            |pull: Jet| basis.differentiate(&inputs, |jet| fused(jet, |jet| (dot_rows(&jet.0, &pull.0), pull))).rows;
        [&columns(on_value)[..width], &columns(on_generator)[..width], &[[1.0; LANES]]].concat()
    });
    let pulls: Vec<Jet> = judge.par_iter().map(|draw| generator(training, &ground.network, draw)).collect();
    let followed = (CROWDS * LANES) as f64 * stage.duration;
    let inexact = ground.survey.error.estimate.min(1.0).sqrt();
    let vectors = least_moving(&gram, width, count + 2);
    let mut modes: Vec<Mode> = vectors.iter().map(|vector| judged(basis.stepped(vector), &judge, &pulls)).collect();
    modes.retain(|mode| mode.rate.estimate.is_finite());
    modes.sort_by(|a, b| a.rate.estimate.total_cmp(&b.rate.estimate));
    modes.truncate(count);
    for mode in &mut modes {
        // Paths say nothing of a crossing that is rarer than once in all their time.
        let unseen = if mode.rate.estimate * followed < 100.0 { 10.0 / followed } else { 0.0 };
        mode.rate = mode.rate.widened(unseen).widened(inexact * mode.rate.estimate);
    }
    Ok(modes)
}

/// The combinations with the least |ℒh|² for their variance. `gram` has the functions, their images and 1.
fn least_moving(gram: &Mat<f64>, width: usize, count: usize) -> Vec<Vec<f64>> {
    let (last, entry) = (2 * width, |a: usize, b: usize| gram[(a.max(b), a.min(b))]);
    let covariance = |a, b| entry(a, b) - entry(last, a) * entry(last, b) / entry(last, last);
    let scales: Vec<f64> = (0..width).map(|a| (covariance(a, a) + 1e-8 * entry(a, a) + 1e-300).powf(-0.5)).collect();
    let scaled = |of: &dyn Fn(usize, usize) -> f64| Mat::from_fn(width, width, |a, b| scales[a] * scales[b] * of(a, b));
    let Ok(spread) = scaled(&covariance).self_adjoint_eigen(Side::Lower) else { return Vec::new() };
    let kept: Vec<usize> = (0..width).filter(|&index| spread.S()[index] > 1e-9).collect();
    let whitening = Mat::from_fn(width, kept.len(), |a, at| spread.U()[(a, kept[at])] / spread.S()[kept[at]].sqrt());
    let motion = whitening.transpose() * scaled(&|a, b| entry(width + a, width + b)) * &whitening;
    let Ok(modes) = motion.self_adjoint_eigen(Side::Lower) else { return Vec::new() };
    let vectors = &whitening * modes.U().subcols(0, count.min(kept.len()));
    vectors.col_iter().map(|vector| vector.iter().zip(&scales).map(|(entry, scale)| entry * scale).collect()).collect()
}

/// The Rayleigh quotient on fresh points. It lies above the true rate by about the residual's square over the rate.
fn judged(network: Network, draws: &[Draw], pulls: &[Jet]) -> Mode {
    let at = |(draw, pull): (&Draw, &Jet)| {
        let jet = network.at(&draw.points);
        (*jet.value(), dot_rows(&jet.0, &pull.0))
    };
    let (values, images): (Vec<Row>, Vec<Row>) = draws.par_iter().zip(pulls).map(at).unzip();
    let (values, images) = (values.as_flattened(), images.as_flattened());
    let average = |of: &dyn Fn(usize) -> f64| Estimate::mean_of(&(0..values.len()).map(of).collect::<Vec<_>>());
    let (mean, drift) = (average(&|at| values[at]).estimate, average(&|at| images[at]).estimate);
    let variance = average(&|at| (values[at] - mean).powi(2)).estimate;
    let rate = average(&|at| (values[at] - mean) * images[at]).estimate / variance;
    let residual = |at: usize| images[at] - drift - rate * (values[at] - mean);
    let square = average(&|at| residual(at).powi(2)).estimate / variance;
    // Points of one path are not independent.
    let noise = 3.0 * average(&|at| residual(at) * (values[at] - mean)).error / variance;
    let rate = Estimate::new(rate.max(0.0), noise).widened(0.5 * square.sqrt().min(square / rate.abs()));
    Mode { rate, network, mean, deviation: variance.sqrt() }
}
