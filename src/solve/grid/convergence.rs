//! The error that remains after the last grid, judged from what each refinement changed.

use super::refine::FINER;
use crate::numeric::Estimate;

/// The factor by which a refinement divides a smooth problem's error is above this.
const SMOOTH_RATE: f64 = 4.0;

/// The sizes of the last few changes, the latest first. Those that have not happened are NaN.
#[derive(Clone, Copy)]
pub struct Changes([f64; 6]);

impl Changes {
    pub const NONE: Self = Self([f64::NAN; 6]);

    pub fn then(mut self, change: f64) -> Self {
        self.0.rotate_right(1);
        self.0[0] = change;
        self
    }

    /// Twice the rest of a geometric series: a quarter of the last change where they shrink fast, and more otherwise.
    pub fn remaining(self) -> f64 {
        let [last, earlier, ..] = self.0;
        last * if earlier > last { (2.0 * last / (earlier - last)).clamp(0.25, 4.0) } else { 4.0 }
    }

    /// At a kink or a jump, the error falls slowly and swings with the place of the nodes, so that
    /// some changes are small by chance. This is the rest of a series that lies above all the recent changes.
    pub fn remaining_if_erratic(self) -> f64 {
        let known: Vec<f64> = self.0.into_iter().take_while(|change| !change.is_nan()).collect();
        let [last, earlier, .., older, oldest] = known[..] else { return 0.0 };
        let rate = (older.max(oldest) / last.max(earlier)).powf(1.0 / (known.len() - 2) as f64);
        if rate.is_nan() || rate > SMOOTH_RATE {
            return 0.0;
        }
        let rate = rate.clamp(FINER, FINER * FINER);
        let aged = known.iter().zip(0..4).map(|(change, age)| change / rate.powi(age));
        aged.fold(0.0, f64::max) / (rate - 1.0)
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

    pub fn follow(&mut self, coarser: &Self) {
        self.changes = coarser.changes.then((self.value - coarser.value).abs());
    }

    fn error(&self) -> f64 {
        let [last, earlier, ..] = self.changes.0;
        let erratic = if last.max(earlier) > self.rounding { self.changes.remaining_if_erratic() } else { 0.0 };
        if last.is_nan() { last } else { self.changes.remaining().max(self.caution * earlier).max(erratic) }
    }

    pub fn estimate(&self) -> Estimate {
        Estimate::new(self.value, self.error() + self.rounding)
    }

    /// Whether the error is down to `share` of the number, or else to rounding.
    pub fn is_within(&self, share: f64) -> bool {
        self.error() <= (share * self.value.abs().max(self.scale)).max(self.rounding)
    }
}
