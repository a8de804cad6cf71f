//! Runs the paths in blocks that stay in the cache. Each block has its own random stream, and the blocks are
//! added up in their order, so no result depends on the threads.

use super::chain::{Chain, Feedback};
use super::dynamics::{Dynamics, Stepper};
use super::mesh::{GROUP, Mesh};
use super::moments::Moments;
use super::noise::Noise;
use super::paths::{Paths, columns};
use super::tally::Tally;
use super::{Distance, Options, Scheme, Simulation};
use crate::diagnostic::Error;
use crate::numeric::random::stream;
use crate::policy::{Output, Program};
use rayon::prelude::*;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

pub(super) const MOST_PATHS: usize = 1_000_000_000;
const MOST_KEPT_NUMBERS: usize = 1 << 28;
const MOST_FRAMES: usize = 10_000_000;
const BLOCKS_AT_ONCE: usize = 1024;
/// The finest chain cuts a step past this slope. It grows with the step, so that every chain cuts the same steps.
const SLOPE_LIMIT: f64 = 0.225;
/// How often a run looks whether paths have left the solver's region, and reports its progress.
const LOOKS: usize = 20;

pub(super) struct Plan<'a> {
    dynamics: &'a Dynamics,
    program: Option<&'a Program>,
    mesh: &'a Mesh,
    options: &'a Options<'a>,
    frames: Vec<(usize, f64)>,
    /// For an endless problem, the step from which costs count, and its time.
    settled: Option<(usize, f64)>,
    block_len: usize,
    progress: &'a (dyn Fn(f64) + Sync),
    steps_done: AtomicUsize,
}

impl<'a> Plan<'a> {
    pub fn new(
        dynamics: &'a Dynamics,
        program: Option<&'a Program>,
        mesh: &'a Mesh,
        options: &'a Options,
        progress: &'a (dyn Fn(f64) + Sync),
    ) -> Result<Self, Error> {
        let is_framed = options.keep > 0 || options.against.is_some();
        let frames = if is_framed { mesh.frames(options.frames.min(MOST_FRAMES)) } else { Vec::new() };
        let kept = options.keep.min(options.paths).saturating_mul(frames.len() * columns(dynamics.dim()));
        if kept > MOST_KEPT_NUMBERS {
            let text = format!("the paths to save hold {kept} numbers, and the limit is {MOST_KEPT_NUMBERS}");
            return Err(Error::usage(text).with_help("save fewer with --keep, or at fewer times with --frames"));
        }
        let settled = dynamics.white.horizon.is_none().then(|| {
            let step = mesh.at_or_after(mesh.duration() / 4.0).0.min(mesh.len() - 1) / GROUP * GROUP;
            (step, mesh.steps().nth(step).map_or(0.0, |(time, _)| time))
        });
        let block_len = (options.paths / 16).min(4096 / dynamics.dim()).next_power_of_two().clamp(64, 4096);
        Ok(Self { dynamics, program, mesh, options, frames, settled, block_len, progress, steps_done: 0.into() })
    }

    pub fn blocks(&self) -> usize {
        self.options.paths.div_ceil(self.block_len)
    }

    pub fn run(&self, blocks: Range<usize>) -> Result<Tally, Error> {
        let mut total = Tally::default();
        for first in blocks.clone().step_by(BLOCKS_AT_ONCE) {
            let wave = (first..blocks.end.min(first + BLOCKS_AT_ONCE)).into_par_iter().with_max_len(1);
            let tallies: Vec<_> = wave.map(|index| Block::new(self, index)?.run(index)).collect();
            tallies.into_iter().try_for_each(|tally| tally.map(|tally| total.merge(tally)))?;
        }
        Ok(total)
    }

    pub fn summarize(&self, tally: Tally) -> Simulation {
        let (paths, duration) = (self.options.paths, self.mesh.duration());
        let times: Vec<_> = self.frames.iter().map(|frame| frame.1).collect();
        let mut found = Simulation { paths, steps: self.mesh.len(), duration, ..Simulation::default() };
        if let Some((_, since)) = self.settled {
            found.cost_rate = Some(tally.cost().scaled(1.0 / (duration - since)));
        } else {
            (found.cost, found.log_expectation) = (Some(tally.cost()), Some(tally.log_expectation()));
            found.effective_paths = Some(tally.effective_paths());
            found.gain = tally.gain().filter(|_| self.program.is_some() && !tally.is_degenerate());
            if tally.is_degenerate() {
                found.notes.push("A few paths carry nearly all the weight, so the log expectation is a guess.".into());
            }
        }
        found.extrapolated = tally.strayed as f64 / paths as f64;
        if found.extrapolated >= 0.01 {
            let share = 100.0 * found.extrapolated;
            found.notes.push(format!(
                "{share:.0}% of the paths left the region that was solved, where the control is poorer."
            ));
        }
        found.distance = self.options.against.map(|_| {
            let (squared, size) = tally.distance();
            let over_time = tally.gaps.iter().map(|gaps| gaps.estimate(&[(0, 1.0)])).collect();
            Distance {
                squared,
                relative: (size > 0.0).then(|| squared.estimate / size),
                times: times.clone(),
                over_time,
            }
        });
        Simulation { kept: Paths { dim: self.dynamics.dim(), times, data: tally.kept }, ..found }
    }
}

struct Block<'a> {
    plan: &'a Plan<'a>,
    feedback: Feedback<'a>,
    rival: Option<Feedback<'a>>,
    value: Feedback<'a>,
    outside: Feedback<'a>,
    len: usize,
    strayed: Vec<bool>,
    gaps: Vec<Moments<1>>,
    kept: Vec<f64>,
    frame: usize,
    scratch: Vec<f64>,
}

impl<'a> Block<'a> {
    fn new(plan: &'a Plan, index: usize) -> Result<Self, Error> {
        let Plan { dynamics, program, options, block_len, .. } = *plan;
        let len = block_len.min(options.paths - index * block_len);
        let keep = options.keep.saturating_sub(index * block_len).min(len);
        Ok(Self {
            plan,
            feedback: Feedback::new(dynamics, program, Output::Control)?,
            rival: options
                .against
                .map(|program| Feedback::new(dynamics, Some(program), Output::Control))
                .transpose()?,
            value: Feedback::new(dynamics, program.filter(|_| plan.settled.is_some()), Output::Value)?,
            outside: Feedback::new(dynamics, program, Output::Outside)?,
            len,
            strayed: vec![false; len],
            gaps: Vec::new(),
            kept: vec![0.0; keep * plan.frames.len() * columns(dynamics.dim())],
            frame: 0,
            scratch: Vec::new(),
        })
    }

    fn run(mut self, index: usize) -> Result<Tally, Error> {
        let Plan { dynamics, mesh, options, settled, .. } = *self.plan;
        let [mut seeds, bridge] = [0, 1].map(|part| stream(options.seed, 2 * index as u64 + part));
        let mut stepper = Stepper::new(dynamics, bridge);
        let strides: &[usize] = if options.scheme == Scheme::Euler { &[1] } else { &[1, 2, GROUP] };
        let mut chains = vec![Chain::at_start(dynamics, self.len, &mut seeds); strides.len()];
        let mut noise = Noise::new(&mut seeds);
        let (mut normals, between_looks) = (chains[0].points.clone(), mesh.len().div_ceil(LOOKS).min(1000));
        for (step, (time, length)) in mesh.steps().enumerate() {
            if (step + 1) % between_looks == 0 {
                self.look(&chains[0], time, between_looks);
            }
            noise.fill(&mut normals);
            for (chain, &stride) in chains.iter_mut().zip(strides) {
                if settled.is_some_and(|(from, _)| from == step) {
                    self.forget_costs(chain, time);
                }
                if step % stride == 0 {
                    self.steer(chain, time, stride as f64 * length, (stride == 1).then_some(step));
                }
                chain.shake(&normals, dynamics.spread(length), step % stride == 0);
                if (step + 1) % stride == 0 {
                    chain.advance(&mut stepper, options.scheme, stride as f64 * length, stride as f64 * SLOPE_LIMIT)?;
                }
            }
        }
        if !self.plan.frames.is_empty() {
            self.steer(&mut chains[0], mesh.duration(), 0.0, Some(mesh.len()));
        }
        for chain in &mut chains {
            // Ending on V₀ cancels the wait for the stationary state, and with it most of the variance.
            let last = if settled.is_some() {
                self.value.of_paths(0.0, chain)
            } else {
                dynamics.terminal_cost(&chain.points)?
            };
            chain.running.iter_mut().zip(last).for_each(|(running, last)| *running += last);
            if let Some(path) = (0..self.len).find(|&path| !(chain.running[path] + chain.effort[path]).is_finite()) {
                return Err(dynamics.lost(&chain.points, path));
            }
        }
        let mut tally = Tally::of(&chains, dynamics.white.beta, settled.is_none());
        tally.strayed = self.strayed.iter().filter(|&&strayed| strayed).count();
        (tally.gaps, tally.kept) = (self.gaps, self.kept);
        Ok(tally)
    }

    /// Sets the control for a step of `length`. The finest chain gives its `step`, and is recorded at the frames.
    fn steer(&mut self, chain: &mut Chain, time: f64, length: f64, step: Option<usize>) {
        chain.steer(&mut self.feedback, time);
        let is_frame = self.plan.frames.get(self.frame).is_some_and(|frame| Some(frame.0) == step);
        if let Some(rival) = &mut self.rival {
            self.scratch.resize(chain.points.len(), 0.0);
            rival.read(time, &chain.points, &mut self.scratch);
            let gaps = chain.squared_gaps(&self.scratch);
            chain.distance.iter_mut().zip(&gaps).for_each(|(distance, gap)| *distance += gap * length);
            self.gaps.extend(is_frame.then(|| Moments::of(gaps.iter().map(|&gap| [gap]))));
        }
        if is_frame {
            self.record(chain, time);
            self.frame += 1;
        }
    }

    fn record(&mut self, chain: &Chain, time: f64) {
        let dynamics = self.plan.dynamics;
        let (width, points) = (columns(dynamics.dim()), dynamics.unwhitened(&chain.points, &mut self.scratch));
        for (path, rows) in self.kept.chunks_mut(self.plan.frames.len() * width).enumerate() {
            let vectors = [points, &chain.control].into_iter().flat_map(|all| all[path..].iter().step_by(self.len));
            let numbers =
                [time].into_iter().chain(vectors.copied()).chain([chain.log_ratio(dynamics.white.beta, path)]);
            rows[self.frame * width..].iter_mut().zip(numbers).for_each(|(out, number)| *out = number);
        }
    }

    fn look(&mut self, chain: &Chain, time: f64, steps: usize) {
        let outside = self.outside.of_paths(time, chain);
        self.strayed.iter_mut().zip(outside).for_each(|(strayed, outside)| *strayed |= outside > 0.0);
        let done = self.plan.steps_done.fetch_add(steps, Ordering::Relaxed) + steps;
        (self.plan.progress)(done as f64 / (self.plan.blocks() * self.plan.mesh.len()) as f64);
    }

    /// Makes the cost so far, with the martingale, cancel. The sums behind the weights of kept paths go on.
    fn forget_costs(&mut self, chain: &mut Chain, time: f64) {
        let values = self.value.of_paths(time, chain);
        for (path, value) in values.into_iter().enumerate() {
            chain.running[path] = -(value + chain.effort[path] + chain.martingale[path]);
        }
    }
}
