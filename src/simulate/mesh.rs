//! The times of the steps, as a few stretches of equal steps, so that memory does not grow with the horizon.

use crate::diagnostic::Error;

/// The steps of the finest chain in one step of the coarsest.
pub(super) const GROUP: usize = 4;
pub(super) const MOST_STEPS: f64 = 1e9;
/// The share of a step that rounding may add or take away.
const SLACK: f64 = 1e-6;

#[derive(Clone, Copy)]
pub(super) struct Stretch {
    from: f64,
    to: f64,
    steps: usize,
}

impl Stretch {
    /// At least `steps` steps, in whole groups.
    pub fn grouped(from: f64, to: f64, steps: f64) -> Self {
        Self { from, to, steps: ((steps - SLACK).ceil() as usize).max(1).next_multiple_of(GROUP) }
    }
}

pub(super) struct Mesh(pub Vec<Stretch>);

impl Mesh {
    /// Equal steps of at most `dt`.
    pub fn even(duration: f64, dt: f64) -> Result<Self, Error> {
        Ok(Self(vec![Stretch::grouped(0.0, duration, count(duration, dt)?)]))
    }

    /// Steps of `dt`, and a shorter last one if that does not divide the duration.
    pub fn euler(duration: f64, dt: f64) -> Result<Self, Error> {
        let whole = ((count(duration, dt)? - SLACK).ceil() as usize).saturating_sub(1);
        let last = whole as f64 * dt;
        Ok(Self(vec![Stretch { from: 0.0, to: last, steps: whole }, Stretch { from: last, to: duration, steps: 1 }]))
    }

    pub fn halved(&self) -> Self {
        Self(self.0.iter().map(|&stretch| Stretch { steps: 2 * stretch.steps, ..stretch }).collect())
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|stretch| stretch.steps).sum()
    }

    pub fn duration(&self) -> f64 {
        self.0.last().map_or(0.0, |stretch| stretch.to)
    }

    /// When each step begins, and how long it is.
    pub fn steps(&self) -> impl Iterator<Item = (f64, f64)> {
        self.0.iter().flat_map(|&Stretch { from, to, steps }| {
            let length = (to - from) / steps as f64;
            (0..steps).map(move |step| (from + step as f64 * length, length))
        })
    }

    /// The number and the time of the first step that does not begin before `time`; failing that, of the end.
    pub fn at_or_after(&self, time: f64) -> (usize, f64) {
        let mut before = 0;
        for &Stretch { from, to, steps } in self.0.iter().filter(|stretch| stretch.steps > 0) {
            let length = (to - from) / steps as f64;
            let step = ((time - from) / length - SLACK).ceil() as usize;
            if step < steps {
                return (before + step, from + step as f64 * length);
            }
            before += steps;
        }
        (before, self.duration())
    }

    /// The steps nearest to `intervals + 1` even times, each once.
    pub fn frames(&self, intervals: usize) -> Vec<(usize, f64)> {
        let at = |frame: usize| self.at_or_after(self.duration() * frame as f64 / intervals as f64);
        let mut frames: Vec<_> = (0..=intervals).map(at).collect();
        frames.dedup_by_key(|frame| frame.0);
        frames
    }
}

fn count(duration: f64, dt: f64) -> Result<f64, Error> {
    match duration / dt {
        steps if steps <= MOST_STEPS => Ok(steps),
        steps => {
            Err(Error::usage(format!("a step of {dt:e} takes {steps:.1e} steps, and the limit is {MOST_STEPS:e}")))
        }
    }
}
