//! The slowest modes of the process under the long-run control. Their decay rates give the levels above the ground.
//!
//! A mode h has `−ℒh = γh` for the controlled generator ℒ. Minimising |ℒh| against |h| has no sampling noise where
//! the units can hold h, unlike the Dirichlet form. Where random units cannot, they are trained on each mode.

use faer::{Mat, Side};
use rayon::prelude::*;

use super::stationary::{CROWDS, Inversion, Part, pools};
use crate::diagnostic::Error;
use crate::kernel::Kernel;
use crate::model::Problem;
use crate::numeric::Estimate;
use crate::solve::Monitor;
use crate::solve::neural::fit::{Marquardt, gram_matrix};
use crate::solve::neural::ground::{Ground, GroundState};
use crate::solve::neural::network::{Clock, Design, Jet, LANES, Network, Row, dot_rows, row};
use crate::solve::neural::paths::Role;
use crate::solve::neural::training::Training;
use crate::symbolic::Node;

/// The functions from which modes are made, for each of which the work grows with the square.
const MOST_FUNCTIONS: usize = 700;
const MOST_TRAINED_WEIGHTS: usize = 1500;
/// A rate with a relative error above this gets trained units.
const ROUGH: f64 = 0.01;
/// Close levels are separated among this many more functions than are wanted.
const SPARE_MODES: usize = 30;
const TRAINING_STEPS: usize = 8;

pub struct Mode {
    pub rate: Estimate,
    /// The mode is `(network − mean) / deviation`, which has mean 0 and variance 1 in the stationary process.
    pub network: Network,
    pub mean: f64,
    pub deviation: f64,
}

/// Up to `count` modes, slowest first.
pub fn slowest(
    problem: &Problem,
    training: &mut Training,
    stage: &Ground,
    ground: &GroundState,
    count: usize,
) -> Result<Vec<Mode>, Error> {
    let structure = &ground.network.blueprint.structure;
    let plans = (0..3).map(|level| structure.free_plan(level));
    let plan = plans.take_while(|plan| plan.size(1, false) <= MOST_FUNCTIONS / 3).last();
    let plan = plan.unwrap_or_else(|| structure.free_plan(0).within(MOST_FUNCTIONS, 1, false));
    // Higher modes have heavier tails, and their norms need more points than a gap does.
    let effort = if count > 1 { 4 } else { 1 };
    let (points, duration) =
        ((80 * plan.size(1, false)).clamp(8192 * effort, 20_000 * effort), effort as f64 * stage.sampling());
    let mut pools = pools(training, stage, ground, points, duration);
    if pools.iter().any(|pool| pool.count(Role::Measured) == 0) {
        return Ok(Vec::new());
    }
    let design = training.planted(&ground.network, &Design::new(Clock::Still, Vec::new()), &plan, 3.0, &mut pools[0]);
    let basis = Network::new(ground.network.blueprint.without_fixed(), None, design)?;
    let energy = Kernel::compile(&problem.graph, &[problem.energy.unwrap_or(Node::ZERO)], problem.dim())?;
    let [train, judge] =
        pools.each_mut().map(|pool| Part::drawn(training, &energy, &ground.network, &basis, pool, points));
    let mut modes = within(&basis, &train, &judge, count);
    for _ in 0..if count == 1 { 3 } else { 1 } {
        modes = sharpened(modes, &basis, [&train, &judge], &training.monitor)?;
    }
    let followed = (CROWDS * LANES) as f64 * duration;
    let inexact = ground.survey.error.estimate.min(1.0).sqrt();
    for mode in &mut modes {
        // Paths say nothing of a crossing that is rarer than once in all their time.
        let unseen = if mode.rate.estimate * followed < 100.0 { 10.0 / followed } else { 0.0 };
        mode.rate = mode.rate.widened(unseen).widened(inexact * mode.rate.estimate);
    }
    Ok(modes)
}

/// The same modes from units that were trained on them, if they are rough and that helps.
fn sharpened(
    modes: Vec<Mode>,
    basis: &Network,
    [train, judge]: [&[Part]; 2],
    monitor: &Monitor,
) -> Result<Vec<Mode>, Error> {
    let affordable = basis.design.size() <= MOST_TRAINED_WEIGHTS && !basis.design.families.is_empty();
    if !affordable || modes.iter().all(|mode| mode.rate.error <= ROUGH * mode.rate.estimate) {
        return Ok(modes);
    }
    let mut joined = Design { families: Vec::new(), ..(*basis.design).clone() };
    for mode in modes.iter().take((MOST_FUNCTIONS / basis.design.outer().count()).max(1)) {
        joined.take_units(&if monitor.should_stop() { mode.network.clone() } else { trained(mode, train) }.design);
    }
    let better = within(&basis.with_design(joined)?, train, judge, modes.len());
    Ok(surer(modes, better))
}

/// The slowest modes among the combinations of the functions of `basis`, whose outer weights are zero.
fn within(basis: &Network, train: &[Part], judge: &[Part], count: usize) -> Vec<Mode> {
    let (width, mut on_value) = (basis.design.outer().count(), Jet::zeros(basis.blueprint.dim));
    on_value.0[Jet::VALUE] = [1.0; LANES];
    let gram = gram_matrix(2 * width + 1, train.len(), |part| {
        let [values, images] = [&on_value, &train[part].generator].map(|pull| train[part].pulled(basis, pull).1);
        [&values[..width], &images[..width], &[train[part].roots]].concat()
    });
    // Without units the functions are polynomials, and hold their modes exactly.
    let spare = if basis.design.families.is_empty() { width } else { SPARE_MODES };
    let judged = |vectors: &Mat<f64>| {
        let stepped = vectors.col_iter().map(|vector| basis.stepped(&vector.iter().copied().collect::<Vec<_>>()));
        let mut modes: Vec<Mode> = stepped.map(|network| judged(network, judge)).collect();
        modes.retain(|mode| mode.rate.estimate.is_finite());
        // A poor mode can have a low quotient by chance.
        modes.sort_by(|a, b| (a.rate.estimate + a.rate.error).total_cmp(&(b.rate.estimate + b.rate.error)));
        modes.truncate(count);
        modes.sort_by(|a, b| a.rate.estimate.total_cmp(&b.rate.estimate));
        modes
    };
    let both = least_moving(&gram, width, count + 2, spare);
    both.iter().map(judged).reduce(surer).unwrap_or_default()
}

/// Whichever has more modes, or else the smaller errors.
fn surer(first: Vec<Mode>, second: Vec<Mode>) -> Vec<Mode> {
    let doubt = |modes: &[Mode]| modes.iter().map(|mode| mode.rate.error).sum::<f64>();
    if (first.len(), doubt(&second)) < (second.len(), doubt(&first)) { second } else { first }
}

/// A network whose units have moved to suit the mode.
fn trained(mode: &Mode, parts: &[Part]) -> Network {
    let halves = <[&[Part]; 2]>::from(parts.split_at(parts.len() / 2)).map(|parts| {
        let target = |part: &Part| {
            let jet = mode.network.jet(&part.inputs);
            row(|lane| part.roots[lane] * mode.rate.estimate * (jet.value()[lane] - mode.mean))
        };
        Inversion { parts, targets: parts.par_iter().map(target).collect() }
    });
    Marquardt::alternate(mode.network.clone(), &halves, TRAINING_STEPS)
}

/// The combinations with the least |ℒh|² for their variance, as they are and [`unmixed`].
/// `gram` has the functions, their images and 1.
fn least_moving(gram: &Mat<f64>, width: usize, count: usize, spare: usize) -> Vec<Mat<f64>> {
    let (last, entry) = (2 * width, |a: usize, b: usize| gram[(a.max(b), a.min(b))]);
    let covariance = |a, b| entry(a, b) - entry(last, a) * entry(last, b) / entry(last, last);
    let scales: Vec<f64> = (0..width).map(|a| (covariance(a, a) + 1e-8 * entry(a, a) + 1e-300).powf(-0.5)).collect();
    let scaled = |of: &dyn Fn(usize, usize) -> f64| Mat::from_fn(width, width, |a, b| scales[a] * scales[b] * of(a, b));
    let Ok(spread) = scaled(&covariance).self_adjoint_eigen(Side::Lower) else { return Vec::new() };
    let kept: Vec<usize> = (0..width).filter(|&index| spread.S()[index] > 1e-9).collect();
    let whitening = Mat::from_fn(width, kept.len(), |a, at| spread.U()[(a, kept[at])] / spread.S()[kept[at]].sqrt());
    let motion = whitening.transpose() * scaled(&|a, b| entry(width + a, width + b)) * &whitening;
    let Ok(modes) = motion.self_adjoint_eigen(Side::Lower) else { return Vec::new() };
    let slow = &whitening * modes.U().subcols(0, (count + spare).min(kept.len()));
    let image = |a: usize, b: usize| entry(a, width + b) - entry(last, a) * entry(last, width + b) / entry(last, last);
    let separate = &slow * unmixed(slow.transpose() * scaled(&image) * &slow, count);
    let unscaled =
        |vectors: &Mat<f64>| Mat::from_fn(width, count.min(vectors.ncols()), |a, mode| scales[a] * vectors[(a, mode)]);
    vec![unscaled(&slow), unscaled(&separate)]
}

/// The combinations for the lowest `count` eigenvalues of `generator`, which is `−ℒ` between slow functions.
/// Sampling makes it unsymmetric. Left so, it still separates levels exactly; only a multiple one is orthogonalised.
fn unmixed(generator: Mat<f64>, count: usize) -> Mat<f64> {
    let (size, count) = (generator.nrows(), count.min(generator.nrows()));
    let Ok(eigen) = generator.eigen() else { return Mat::identity(size, count) };
    let mut order: Vec<usize> = (0..size).collect();
    order.sort_by(|&a, &b| eigen.S()[a].norm().total_cmp(&eigen.S()[b].norm()));
    let entry = |row: usize, column: usize| eigen.U()[(row, order[column])];
    let mut vectors = Mat::from_fn(size, count, |row, column| entry(row, column).re + entry(row, column).im);
    let (rate, mut first) = (|column: usize| eigen.S()[order[column]].norm(), 0);
    for end in (1..=count).filter(|&end| end == count || rate(end) > 1.02 * rate(end - 1)) {
        let orthonormal = vectors.subcols(first, end - first).qr().compute_thin_Q();
        vectors.subcols_mut(first, end - first).copy_from(orthonormal);
        first = end;
    }
    vectors
}

/// The Rayleigh quotient on fresh points. It lies above the true rate by about the residual's square over the rate.
fn judged(network: Network, parts: &[Part]) -> Mode {
    let at = |part: &Part| {
        let jet = network.jet(&part.inputs);
        (*jet.value(), dot_rows(&jet.0, &part.generator.0))
    };
    let (values, images): (Vec<Row>, Vec<Row>) = parts.par_iter().map(at).unzip();
    let (values, images) = (values.as_flattened(), images.as_flattened());
    let weights: Vec<f64> = parts.iter().flat_map(|part| part.roots).map(|root| root * root).collect();
    let total = Estimate::mean_of(&weights).estimate;
    let average = |of: &dyn Fn(usize) -> f64| {
        Estimate::mean_of(&weights.iter().enumerate().map(|(at, weight)| weight * of(at) / total).collect::<Vec<_>>())
    };
    let (mean, drift) = (average(&|at| values[at]).estimate, average(&|at| images[at]).estimate);
    let variance = average(&|at| (values[at] - mean).powi(2)).estimate;
    let rate = average(&|at| (values[at] - mean) * images[at]).estimate / variance;
    let residual = |at: usize| images[at] - drift - rate * (values[at] - mean);
    let square = average(&|at| residual(at).powi(2)).estimate / variance;
    // Points of one path are not independent.
    let noise = 3.0 * average(&|at| residual(at) * (values[at] - mean)).error / variance;
    let rate = Estimate::new(rate.max(0.0), noise).widened(0.5 * square.sqrt().min(square / rate.abs()));
    // The image has a true mean of zero, so its sample mean tells the error of that of the mode.
    let mean = mean - if rate.error < 0.2 * rate.estimate { drift / rate.estimate } else { 0.0 };
    Mode { rate, network, mean, deviation: variance.sqrt() }
}
