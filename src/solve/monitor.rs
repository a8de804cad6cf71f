//! How a solve reports its progress, and learns that it should stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use serde::{Deserialize, Serialize};

/// One step of a solve.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// What is being computed, such as "ground state".
    pub stage: String,
    /// Since the monitor was made.
    pub seconds: f64,
    /// The estimate of what the tolerance bounds, once there is one.
    pub error: Option<f64>,
}

type Callback = dyn Fn(&Progress) + Send + Sync;

#[derive(Clone)]
pub struct Monitor {
    began: Instant,
    max_time: Option<f64>,
    interrupted: Arc<AtomicBool>,
    callback: Option<Arc<Callback>>,
}

impl Default for Monitor {
    fn default() -> Self {
        Self { began: Instant::now(), max_time: None, interrupted: Arc::default(), callback: None }
    }
}

impl Monitor {
    /// A monitor that shows nothing and never asks to stop.
    pub fn new() -> Self {
        Self::default()
    }

    pub fn with_max_time(self, seconds: Option<f64>) -> Self {
        Self { max_time: seconds, ..self }
    }

    /// Setting `flag`, as from a signal handler, makes the solve return its best result so far.
    pub fn with_interrupt(self, flag: Arc<AtomicBool>) -> Self {
        Self { interrupted: flag, ..self }
    }

    pub fn with_callback(self, callback: impl Fn(&Progress) + Send + Sync + 'static) -> Self {
        Self { callback: Some(Arc::new(callback)), ..self }
    }

    /// A monitor for one part of the work, which may take `share` of the time that is left.
    pub fn part(&self, share: f64) -> Self {
        self.clone().with_max_time(self.remaining().map(|left| self.seconds() + share * left))
    }

    pub fn seconds(&self) -> f64 {
        self.began.elapsed().as_secs_f64()
    }

    /// The seconds left, if there is a limit.
    pub fn remaining(&self) -> Option<f64> {
        self.max_time.map(|limit| (limit - self.seconds()).max(0.0))
    }

    pub fn should_stop(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed) || self.remaining() == Some(0.0)
    }

    /// Shows a step, and returns it for the history.
    pub fn report(&self, stage: &str, error: Option<f64>) -> Progress {
        let progress = Progress { stage: stage.into(), seconds: self.seconds(), error };
        self.callback.iter().for_each(|callback| callback(&progress));
        progress
    }
}
