//! Counts the work done, so that decisions rest on no clock, and ends a computation that should not go on.

use crate::diagnostic::Error;
use crate::solve::Monitor;
use std::sync::atomic::{AtomicU64, Ordering};

/// Work is counted in applications of the stencil at one node along one axis, which take under a nanosecond.
pub const MOST_WORK: f64 = 1.2e11;
/// This much is done even after a request to stop, if there would otherwise be no result.
const GRACE: f64 = 2e9;

pub struct Effort<'a> {
    pub monitor: &'a Monitor,
    pub has_result: bool,
    spent: AtomicU64,
}

impl<'a> Effort<'a> {
    pub fn new(monitor: &'a Monitor) -> Self {
        Self { monitor, has_result: false, spent: AtomicU64::new(0) }
    }

    pub fn spent(&self) -> f64 {
        self.spent.load(Ordering::Relaxed) as f64
    }

    pub fn spend(&self, work: usize) -> Result<(), Error> {
        let spent = self.spent.fetch_add(work as u64, Ordering::Relaxed) as f64;
        if spent > MOST_WORK {
            Err(beyond_grids("it would take too many steps"))
        } else if (self.has_result || spent > GRACE) && self.monitor.should_stop() {
            Err(Error::unsolvable("the solve was stopped before a grid gave a first result"))
        } else {
            Ok(())
        }
    }
}

pub fn beyond_grids(cause: &str) -> Error {
    Error::unsolvable(format!("no grid can hold this problem: {cause}")).with_help("try --method neural")
}
