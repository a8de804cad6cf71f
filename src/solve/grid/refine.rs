//! Finer and wider grids in turn, until two agree or the next would cost too much.

use super::effort::{Effort, MOST_WORK};
use crate::diagnostic::Error;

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
    let cheap = [2.5e8, 3e9, 2e10][dim - 1];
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
