//! The error that remains after the last grid, judged from what each refinement changed.

use super::refine::FINER;
use crate::numeric::Estimate;

/// The factor by which a refinement divides a smooth problem's error is above this.
const SMOOTH_RATE: f64 = 4.0;
/// Chance is not taken to make a change smaller by more than this factor.
const LUCKIEST: f64 = 50.0;

#[derive(Clone, Copy)]
pub struct Changes {
    /// The last few, the latest first. Those that have not happened are NaN.
    sizes: [f64; 6],
    is_smooth: bool,
}

impl Changes {
    pub const NONE: Self = Self { sizes: [f64::NAN; 6], is_smooth: true };

    /// With one more change, on a problem that `is_smooth` or not.
    pub fn then(mut self, change: f64, is_smooth: bool) -> Self {
        self.sizes.rotate_right(1);
        self.sizes[0] = change;
        Self { is_smooth, ..self }
    }

    /// Twice the rest of a geometric series: a quarter of the last change where they shrink fast, and more otherwise.
    pub fn remaining(self) -> f64 {
        let [last, earlier, ..] = self.sizes;
        last * if earlier > last { (2.0 * last / (earlier - last)).clamp(0.25, 4.0) } else { 4.0 }
    }

    /// At a kink or a jump, the error falls slowly and swings with the place of the nodes, so that some changes are
    /// small by chance. This gives the last term and the rate of a series that lies above all the recent changes.
    pub fn envelope(self) -> Option<(f64, f64)> {
        let known: Vec<f64> = self.sizes.into_iter().take_while(|change| !change.is_nan()).collect();
        let [last, earlier, .., older, oldest] = known[..] else { return None };
        let rate = (older.max(oldest) / last.max(earlier)).powf(1.0 / (known.len() - 2) as f64);
        if self.is_smooth || rate.is_nan() || rate > SMOOTH_RATE {
            return None;
        }
        let rate = rate.clamp(FINER, FINER * FINER);
        let aged = known.iter().zip(0..4).map(|(change, age)| change / rate.powi(age));
        Some((aged.fold(0.0, f64::max), rate))
    }
}

/// A number from the last grid.
#[derive(Clone, Copy)]
pub struct Refined {
    value: f64,
    /// Errors are judged against this, if the number is smaller.
    scale: f64,
    rounding: f64,
    changes: Changes,
    /// Two grids can agree by chance, so the error is at least this share of the change before.
    caution: f64,
}

impl Refined {
    pub fn new(value: f64, scale: f64, rounding: f64) -> Self {
        let rounding = rounding + 4.0 * f64::EPSILON * value.abs();
        Self { value, scale, rounding, changes: Changes::NONE, caution: 0.01 }
    }

    /// For a number read from a table. Its error falls more slowly, and swings with the place between the nodes.
    pub fn interpolated(self) -> Self {
        Self { caution: 0.05, ..self }
    }

    pub fn follow(&mut self, coarser: &Self, is_smooth: bool) {
        self.changes = coarser.changes.then((self.value - coarser.value).abs(), is_smooth);
    }

    fn error(&self) -> f64 {
        let [last, earlier, ..] = self.changes.sizes;
        let envelope = self.changes.envelope().filter(|_| last.max(earlier) > self.rounding);
        let luck = if earlier.is_nan() { 0.0 } else { (self.caution * earlier).min(LUCKIEST * last) };
        let erratic = envelope.map_or(0.0, |(term, rate)| term / (rate - 1.0));
        if last.is_nan() { last } else { self.changes.remaining().max(luck).max(erratic) }
    }

    pub fn estimate(&self) -> Estimate {
        Estimate::new(self.value, self.error() + self.rounding)
    }

    /// Whether the error is down to `share` of the number, or else to rounding.
    pub fn is_within(&self, share: f64) -> bool {
        self.error() <= (share * self.value.abs().max(self.scale)).max(self.rounding)
    }
}
