//! What the integral I of the residual along controlled paths says of the control, with no reference solution.
//!
//! The control costs `V(start) + E[I]`, and the least cost is `V(start) − log E[exp(−βI)] / β`.

use super::Crowd;
use crate::numeric::Estimate;
use crate::solve::neural::network::LANES;

/// The paths' steps distort I by a small share of its size. Misses against the other methods are about 0.02 of it,
/// and up to 0.11 where paths cross a high barrier.
const STEP_BIAS: f64 = 0.07;

#[derive(Clone, Copy, Debug, Default)]
pub struct Measure {
    /// The least cost minus the network's value at the start.
    pub correction: Estimate,
    /// What the control costs beyond the least, which is half the integral of its squared error.
    pub excess: Estimate,
    /// The integral of the squared control.
    pub effort: f64,
    pub paths: usize,
    /// Whether some path could not be followed, so that these numbers prove nothing.
    pub incomplete: bool,
}

impl Measure {
    pub fn of(crowds: &[Crowd], beta: f64) -> Self {
        Self::of_quantity(crowds, beta, |crowd, lane| crowds[crowd].integral[lane])
    }

    /// As if I were `quantity(crowd, lane)`.
    pub fn of_quantity(crowds: &[Crowd], beta: f64, quantity: impl Fn(usize, usize) -> f64) -> Self {
        let lanes =
            crowds.iter().enumerate().flat_map(|(index, crowd)| (0..LANES).map(move |lane| (index, crowd, lane)));
        let followed = lanes.filter(|(_, crowd, lane)| !crowd.lost[*lane]);
        let paths =
            followed.map(|(index, crowd, lane)| (crowd.weight(lane), quantity(index, lane), crowd.effort[lane]));
        let paths: Vec<(f64, f64, f64)> = paths.filter(|path| (path.0 + path.1 + path.2).is_finite()).collect();
        let total: f64 = paths.iter().map(|path| path.0).sum();
        let mean = |of: &dyn Fn(f64) -> f64| paths.iter().map(|path| path.0 * of(path.1)).sum::<f64>() / total;
        let error = |of: &dyn Fn(f64) -> f64| {
            paths.iter().map(|path| (path.0 * of(path.1)).powi(2)).sum::<f64>().sqrt() / total
        };
        let (centre, least) = (mean(&|i| i), paths.iter().fold(f64::INFINITY, |least, path| least.min(path.1)));
        // Tilts are kept as their difference from 1, which for a good control is all that they hold.
        let level = mean(&|i| (beta * (least - i)).exp_m1());
        let tilt = |i: f64| ((beta * (least - i)).exp_m1() - level) / (1.0 + level) / beta;
        let correction = least - level.ln_1p() / beta;
        let (excess, spread) = ((centre - correction).max(0.0), mean(&|i| (i - centre).powi(2)).sqrt());
        // When a few paths carry the tilted mean, its sample error says too little.
        let unseen = (0.5 * beta * spread * spread).max(excess) * (3.0 * beta * error(&tilt)).min(1.0);
        let dim = crowds.first().map_or(1, |crowd| crowd.state.len()) as f64;
        let bias = STEP_BIAS * (1.0 + dim / 10.0).sqrt() * spread + unseen;
        Measure {
            correction: Estimate::new(correction, error(&tilt)).widened(bias),
            excess: Estimate::new(excess, error(&|i| i - centre + tilt(i))).widened(unseen + STEP_BIAS * excess),
            effort: paths.iter().map(|path| path.0 * path.2).sum::<f64>() / total,
            paths: paths.len(),
            incomplete: paths.len() < crowds.len() * LANES,
        }
    }

    /// The same over a stretch `factor` times as long.
    pub fn scaled(self, factor: f64) -> Self {
        Measure {
            correction: self.correction.scaled(factor),
            excess: self.excess.scaled(factor),
            effort: self.effort * factor,
            ..self
        }
    }

    /// The measure of this stretch and another.
    pub fn then(self, other: Measure) -> Self {
        let (correction, excess) = (self.correction + other.correction, self.excess + other.excess);
        Measure {
            correction,
            excess,
            effort: self.effort + other.effort,
            incomplete: self.incomplete || other.incomplete,
            ..self
        }
    }

    /// The integral of the squared control, but not less than would move a path by a thousandth of a nat.
    pub fn effort_scale(&self, beta: f64) -> f64 {
        self.effort.max(1e-3 / beta)
    }

    /// The control's mean squared error over its mean square.
    pub fn relative(&self, beta: f64) -> Estimate {
        let relative = self.excess.scaled(2.0 / self.effort_scale(beta));
        match (relative.estimate.is_finite(), self.incomplete) {
            (true, false) => relative,
            (true, true) => relative.widened(1.0),
            (false, _) => Estimate::new(f64::MAX, 0.0),
        }
    }
}
