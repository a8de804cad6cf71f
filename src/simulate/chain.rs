//! A batch of controlled paths, and what each has gathered on its way.

use super::Scheme;
use super::dynamics::{Dynamics, Moving, Stepper};
use crate::diagnostic::Error;
use crate::numeric::Batch;
use crate::numeric::random::Stream;
use crate::numeric::simd::vectorized;
use crate::policy::{Gauge, Output, Program};

/// One output of a program as a function of whitened points. With no program it is zero.
pub(super) struct Feedback<'a> {
    dynamics: &'a Dynamics,
    gauge: Option<Gauge<'a>>,
    scratch: Vec<f64>,
}

impl<'a> Feedback<'a> {
    pub fn new(dynamics: &'a Dynamics, program: Option<&'a Program>, output: Output) -> Result<Self, Error> {
        Ok(Self { dynamics, gauge: program.map(|program| program.gauge(output)).transpose()?, scratch: Vec::new() })
    }

    /// With no program, `out` stays as it is.
    pub fn read(&mut self, time: f64, points: &[f64], out: &mut [f64]) {
        if let Some(gauge) = &mut self.gauge {
            gauge.read(time, self.dynamics.unwhitened(points, &mut self.scratch), out);
        }
    }

    /// The number that it gives for each path.
    pub fn of_paths(&mut self, time: f64, chain: &Chain) -> Vec<f64> {
        let mut numbers = vec![0.0; chain.len()];
        self.read(time, &chain.points, &mut numbers);
        numbers
    }
}

#[derive(Clone)]
pub(super) struct Chain {
    pub points: Vec<f64>,
    /// Held until the next step ends.
    pub control: Vec<f64>,
    /// The noise since the last step; within a step, also the control's push.
    push: Vec<f64>,
    /// ∫f dt.
    pub running: Vec<f64>,
    /// ∫½|u|² dt.
    pub effort: Vec<f64>,
    /// ∫u·dW / √β, whose mean is zero.
    pub martingale: Vec<f64>,
    /// ∫|u − v|² dt, for a second control v.
    pub distance: Vec<f64>,
}

impl Chain {
    pub fn at_start(dynamics: &Dynamics, len: usize, stream: &mut Stream) -> Self {
        let starts: Vec<_> = (0..len).map(|_| dynamics.white.start.sample(stream)).collect();
        let points = Batch::from_points(dynamics.dim(), &starts).data().to_vec();
        let [control, push] = [(); 2].map(|()| vec![0.0; points.len()]);
        let [running, effort, martingale, distance] = [(); 4].map(|()| vec![0.0; len]);
        Self { points, control, push, running, effort, martingale, distance }
    }

    pub fn len(&self) -> usize {
        self.running.len()
    }

    pub fn steer(&mut self, feedback: &mut Feedback, time: f64) {
        feedback.read(time, &self.points, &mut self.control);
    }

    /// Adds `spread * normals` to the noise of the coming step, which `is_first` begins.
    pub fn shake(&mut self, normals: &[f64], spread: f64, is_first: bool) {
        vectorized(
            #[inline(always)]
            || {
                for (push, normal) in self.push.iter_mut().zip(normals) {
                    *push = normal.mul_add(spread, if is_first { 0.0 } else { *push });
                }
            },
        );
    }

    /// Ends the step. `limit` is that of [`Stepper::heun`].
    pub fn advance(&mut self, stepper: &mut Stepper, scheme: Scheme, step: f64, limit: f64) -> Result<(), Error> {
        let len = self.len();
        vectorized(
            #[inline(always)]
            || {
                let (effort, martingale) = (&mut self.effort[..len], &mut self.martingale[..len]);
                for (push, control) in self.push.chunks_exact_mut(len).zip(self.control.chunks_exact(len)) {
                    for path in 0..len {
                        let u = control[path];
                        effort[path] = u.mul_add(u * (step / 2.0), effort[path]);
                        martingale[path] = u.mul_add(push[path], martingale[path]);
                        push[path] = u.mul_add(step, push[path]);
                    }
                }
            },
        );
        let moving = Moving { points: &mut self.points, push: &self.push, cost: &mut self.running };
        match scheme {
            Scheme::Continuous => stepper.heun(moving, step, limit),
            Scheme::Euler => stepper.euler(moving, step),
        }
    }

    /// For each path, |u − `other`|².
    pub fn squared_gaps(&self, other: &[f64]) -> Vec<f64> {
        squared_distances(&self.control, other, self.len())
    }

    /// The logarithm of the free process's density over this one's, for the path so far.
    pub fn log_ratio(&self, beta: f64, path: usize) -> f64 {
        -beta * (self.effort[path] + self.martingale[path])
    }
}

/// Between each of `len` points of `a` and the same point of `b`, which may have further rows.
pub(super) fn squared_distances(a: &[f64], b: &[f64], len: usize) -> Vec<f64> {
    let mut sums = vec![0.0; len];
    for (a, b) in a.chunks_exact(len).zip(b.chunks_exact(len)) {
        sums.iter_mut().zip(a).zip(b).for_each(|((sum, a), b)| *sum += (a - b) * (a - b));
    }
    sums
}
