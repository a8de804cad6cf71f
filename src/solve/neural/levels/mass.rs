//! The mass of `exp(−2β(E + V₀))`, which normalises the eigenfunctions, by annealed importance sampling.
//!
//! Paths start in a Gaussian and take Metropolis-adjusted Langevin steps while the density turns into the target.

use std::f64::consts::TAU;

use rand::Rng;
use rayon::prelude::*;

use crate::diagnostic::Error;
use crate::kernel::Kernel;
use crate::model::Problem;
use crate::numeric::Estimate;
use crate::numeric::random::{Stream, normal};
use crate::solve::neural::ground::Ground;
use crate::solve::neural::network::{LANES, Network, Row, ZERO, dot_rows, row};
use crate::solve::neural::paths::Dynamics;
use crate::solve::neural::training::Training;
use crate::symbolic::Node;

const CROWDS: usize = 8;
const STAGES: usize = 1000;
/// The Gaussian is this much wider than the stationary process, so that it covers it.
const WIDENING: f64 = 1.3;

struct Annealing<'a> {
    problem: &'a Problem,
    dynamics: &'a Dynamics,
    network: &'a Network,
    energy: Kernel,
    /// The Gaussian's mean and deviation in each coordinate. Walkers move in its standard units.
    gaussian: Vec<(f64, f64)>,
}

struct Walkers {
    places: Vec<Row>,
    /// The log of the target over the Gaussian, and its gradient.
    ratio: Row,
    slopes: Vec<Row>,
}

impl Annealing<'_> {
    fn at(&self, places: Vec<Row>) -> Walkers {
        let unscaled = |(z, (mean, deviation)): (&Row, &(f64, f64))| row(|lane| mean + deviation * z[lane]);
        let state: Vec<Row> = places.iter().zip(&self.gaussian).map(unscaled).collect();
        let (forces, jet) = (self.dynamics.forces(&state), self.network.at_states(state.clone()));
        let (mut energy, beta) = (ZERO, self.problem.beta);
        self.energy.eval_into(state.as_flattened(), &mut energy, LANES);
        let mut ratio = row(|lane| -2.0 * beta * (energy[lane] + jet.value()[lane]));
        let pushes = forces.drift().iter().zip(jet.gradient());
        let mut slopes: Vec<Row> = pushes.map(|(b, slope)| row(|lane| 2.0 * beta * (b[lane] - slope[lane]))).collect();
        // Under a Gaussian window as wide as its period, a periodic function keeps the mass of one period.
        for angle in &self.problem.angles {
            let offset =
                |&(index, weight): &(usize, f64), lane: usize| weight * (state[index][lane] - self.gaussian[index].0);
            let turns = row(|lane| angle.form.iter().map(|entry| offset(entry, lane)).sum::<f64>() / angle.period);
            ratio = row(|lane| ratio[lane] - 0.5 * (turns[lane].powi(2) + TAU.ln()));
            for &(index, weight) in &angle.form {
                slopes[index] = row(|lane| slopes[index][lane] - turns[lane] * weight / angle.period);
            }
        }
        for ((slope, z), (_, deviation)) in slopes.iter_mut().zip(&places).zip(&self.gaussian) {
            *slope = row(|lane| deviation * slope[lane] + z[lane]);
            ratio = row(|lane| ratio[lane] + 0.5 * (z[lane] * z[lane] + TAU.ln()) + deviation.ln());
        }
        Walkers { places, ratio: ratio.map(|ratio| if ratio.is_nan() { f64::NEG_INFINITY } else { ratio }), slopes }
    }

    /// Each walker's log weight.
    fn run(&self, mut random: Stream) -> Row {
        let noise = |random: &mut Stream| self.gaussian.iter().map(|_| row(|_| normal(random))).collect::<Vec<_>>();
        let (mut here, mut weights, mut step) = (self.at(noise(&mut random)), ZERO, 0.3);
        let share = |stage: usize| (stage as f64 / STAGES as f64).powi(4);
        for (before, now) in (0..STAGES).map(|stage| (share(stage), share(stage + 1))) {
            weights = row(|lane| weights[lane] + (now - before) * here.ratio[lane]);
            let push = |at: &Walkers, index: usize, lane: usize| now * at.slopes[index][lane] - at.places[index][lane];
            let (kicks, dim) = (noise(&mut random), self.gaussian.len());
            let speed = |index: usize, lane: usize| kicks[index][lane] + 0.5 * step * push(&here, index, lane);
            let moved = |index: usize| row(|lane| here.places[index][lane] + step * speed(index, lane));
            let there = self.at((0..dim).map(moved).collect());
            let back: Vec<Row> =
                (0..dim).map(|i| row(|lane| speed(i, lane) + 0.5 * step * push(&there, i, lane))).collect();
            let [from, to] = [(&here, &kicks), (&there, &back)].map(|(at, speeds)| {
                let (kinetic, potential) = (dot_rows(speeds, speeds), dot_rows(&at.places, &at.places));
                row(|lane| now * at.ratio[lane] - 0.5 * (kinetic[lane] + potential[lane]))
            });
            let accepted: Vec<usize> =
                (0..LANES).filter(|&lane| random.r#gen::<f64>().ln() < to[lane] - from[lane]).collect();
            for &lane in &accepted {
                let old = here.places.iter_mut().chain(&mut here.slopes).chain([&mut here.ratio]);
                old.zip(there.places.iter().chain(&there.slopes).chain([&there.ratio]))
                    .for_each(|(old, new)| old[lane] = new[lane]);
            }
            step *= (0.2 * (accepted.len() as f64 / LANES as f64 - 0.65)).exp();
        }
        weights
    }
}

pub fn log_mass(problem: &Problem, training: &mut Training, stage: &Ground, network: &Network) -> Result<f64, Error> {
    let fitted = |index: usize| {
        let values: Vec<f64> = stage.settled.iter().flat_map(|state| state[index]).collect();
        let mean = Estimate::mean_of(&values);
        let forms = problem.angles.iter().flat_map(|angle| angle.form.iter().map(|entry| (entry, angle.period)));
        let turn = forms.filter(|(entry, _)| entry.0 == index).map(|(entry, period)| period / entry.1.abs());
        (mean.estimate, turn.reduce(f64::max).unwrap_or(WIDENING * mean.error * (values.len() as f64).sqrt()))
    };
    let energy = Kernel::compile(&problem.graph, &[problem.energy.unwrap_or(Node::ZERO)], problem.dim())?;
    let gaussian = (0..problem.dim()).map(fitted).collect();
    let annealing = Annealing { problem, dynamics: training.dynamics, network, energy, gaussian };
    let streams: Vec<Stream> = (0..CROWDS).map(|_| training.stream()).collect();
    let weights: Vec<f64> = streams.into_par_iter().flat_map_iter(|random| annealing.run(random)).collect();
    let top = weights.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    Ok(top + (weights.iter().map(|weight| (weight - top).exp()).sum::<f64>() / weights.len() as f64).ln())
}
