//! Finer and wider grids in turn, until two agree or the next would cost too much.

use super::effort::{Effort, MOST_WORK};
use crate::diagnostic::Error;
use crate::numeric::Estimate;

/// Each grid's steps are shorter than the last one's by this factor, which divides a smooth problem's error by 25.
pub const FINER: f64 = 1.26;
const MOST_GRIDS: usize = 28;
/// A grid that is too coarse may fail. The next is tried while less than this much work is done.
const TRIAL_WORK: f64 = 3e9;

/// What one grid found.
pub trait Finding {
    /// Takes the distance from a coarser grid's finding as its error, and says how large that is.
    fn judge(&mut self, coarser: &Self) -> Result<Verdict, Error>;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    /// The tolerance is not safely met.
    Rough,
    /// It is, and more digits are welcome if they come cheaply.
    Good,
    /// Little but rounding is left.
    Final,
}

/// The last two findings. `solve` is given the number of a grid, and the last finding.
pub fn refine<F: Finding>(
    dim: usize,
    effort: &mut Effort,
    mut solve: impl FnMut(usize, Option<&F>, &Effort) -> Result<F, Error>,
) -> Result<[F; 2], Error> {
    let cheap = [1.5e8, 3e9, 2e10][dim - 1];
    let (mut coarser, mut last, mut failure) = (None, None::<F>, None);
    for number in 0..MOST_GRIDS {
        let before = effort.spent();
        let mut found = match solve(number, last.as_ref(), effort) {
            Ok(found) => found,
            Err(error) => {
                failure = failure.or(Some(error));
                match effort.spent() < TRIAL_WORK && effort.spend(0).is_ok() {
                    true => continue,
                    false => break,
                }
            }
        };
        let verdict = last.as_ref().map_or(Ok(Verdict::Rough), |last| found.judge(last))?;
        coarser = last.replace(found);
        effort.has_result = coarser.is_some();
        let after_next = effort.spent() + (effort.spent() - before) * FINER.powi(dim as i32 + 1);
        let limit = match verdict {
            Verdict::Rough => MOST_WORK / [12.0, 2.0, 1.0][dim - 1],
            Verdict::Good => cheap,
            Verdict::Final => 0.0,
        };
        if effort.has_result && after_next > limit {
            break;
        }
    }
    match (coarser, last, failure) {
        (Some(coarser), Some(last), _) => Ok([coarser, last]),
        (.., failure) => Err(failure.unwrap_or_else(|| Error::unsolvable("no two grids could be compared"))),
    }
}

/// A number from the last grid, with the changes that the last two refinements made to it.
#[derive(Clone, Copy)]
pub struct Refined {
    pub value: f64,
    /// Errors are judged against this, if the number is smaller.
    scale: f64,
    rounding: f64,
    changes: [f64; 2],
}

impl Refined {
    pub fn new(value: f64, scale: f64, rounding: f64) -> Self {
        Self { value, scale, rounding: rounding + 4.0 * f64::EPSILON * value.abs(), changes: [f64::NAN; 2] }
    }

    pub fn follow(&mut self, coarser: &Self) {
        self.changes = [coarser.changes[1], (self.value - coarser.value).abs()];
    }

    pub fn estimate(&self) -> Estimate {
        Estimate::new(self.value, remaining_error(self.changes) + self.rounding)
    }

    /// Whether the error is down to `share` of the number, or else to rounding.
    pub fn is_within(&self, share: f64) -> bool {
        remaining_error(self.changes) <= (share * self.value.abs().max(self.scale)).max(self.rounding)
    }
}

/// What further grids would still change, from the last two changes: twice the rest of a geometric series. That is
/// half the last change where they shrink fast, and more where they do not, as at a kink. The earlier change guards
/// against agreement by chance.
pub fn remaining_error([earlier, last]: [f64; 2]) -> f64 {
    let rest = if earlier > last { (2.0 * last / (earlier - last)).clamp(0.5, 4.0) } else { 4.0 };
    (rest * last).max(earlier / 100.0)
}
