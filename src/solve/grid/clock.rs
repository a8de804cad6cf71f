//! The times at which V is tabulated: ever further apart from the horizon, and closer where the control changes fast.

/// The longest step in z.
const LONGEST: f64 = 0.4;
/// Polynomials through uneven nodes are tame if a step is at most this much longer than its neighbour.
const GRADING: f64 = 1.2;

/// Until a fast change is resolved, its error falls with a lower order than the polynomials have.
const OBSERVED_ORDER: f64 = 5.0;

/// The times τ = unit · (exp(z) − 1), for rising z from the horizon to the start.
#[derive(Clone)]
pub struct Clock {
    pub unit: f64,
    pub readings: Vec<f64>,
}

impl Clock {
    /// The ticks that enter a value.
    pub const ORDER: usize = 8;
    /// One more tells the error.
    pub const FEWEST: usize = Self::ORDER + 1;

    pub fn first(duration: f64, unit: f64) -> Self {
        let length = (duration / unit).ln_1p();
        Self::even(unit, length, ((1.3 * length / LONGEST).ceil() as usize + 1).max(Self::FEWEST))
    }

    pub fn even(unit: f64, length: f64, ticks: usize) -> Self {
        Self { unit, readings: (0..ticks).map(|tick| length * tick as f64 / (ticks - 1) as f64).collect() }
    }

    pub fn ticks(&self) -> usize {
        self.readings.len()
    }

    pub fn length(&self) -> f64 {
        self.readings[self.ticks() - 1]
    }

    pub fn time(&self, tick: usize) -> f64 {
        self.unit * self.readings[tick].exp_m1()
    }

    /// A first tick, and the weights from there on that estimate the error of interpolating after `tick`, when only
    /// `ticks` are in use: a divided difference, times the polynomial that vanishes at the nodes.
    pub fn error_weights(&self, tick: usize, ticks: usize) -> (usize, [f64; Self::FEWEST]) {
        let from = |count: usize| (tick + 1).saturating_sub(Self::ORDER / 2).min(ticks - count);
        let middle = (self.readings[tick] + self.readings[tick + 1]) / 2.0;
        let remainder: f64 = self.readings[from(Self::ORDER)..][..Self::ORDER].iter().map(|z| middle - z).product();
        let nodes = &self.readings[from(Self::FEWEST)..][..Self::FEWEST];
        let distances = |own: f64| nodes.iter().filter(|&&z| z != own).map(|z| own - z).product::<f64>();
        (from(Self::FEWEST), std::array::from_fn(|node| remainder / distances(nodes[node])))
    }

    /// A clock on which the squared `errors` after each tick would fall to `target`, as far as half as many ticks
    /// again allow. No tick stays where it was, so that two grids never share an error.
    pub fn refined(&self, errors: &[f64], target: f64) -> Self {
        let steps: Vec<f64> = self.readings.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let wanted = |(tick, step): (usize, &f64)| {
            let parts = errors.get(tick).map_or(1.0, |error| (error / target).powf(0.5 / OBSERVED_ORDER));
            (step / if parts > 0.8 { parts.min(5.0) } else { 0.8 }).min(LONGEST)
        };
        let mut wanted: Vec<f64> = steps.iter().enumerate().map(wanted).collect();
        let pairs = (1..steps.len()).map(|tick| (tick - 1, tick));
        for (from, to) in pairs.clone().chain(pairs.rev().map(|(to, from)| (from, to))) {
            wanted[to] = wanted[to].min(wanted[from] + (GRADING - 1.0) * (steps[from] + steps[to]) / 2.0);
        }
        let mut counts = vec![0.0];
        for (tick, (step, wanted)) in steps.iter().zip(wanted).enumerate() {
            counts.push(counts[tick] + step / wanted);
        }
        let total = counts[steps.len()];
        let ticks = (total.ceil() as usize + 1).clamp(self.ticks() + 1, self.ticks() * 3 / 2 + 8);
        let reading = |tick: usize| {
            let count = total * tick as f64 / (ticks - 1) as f64;
            let old = counts[1..steps.len()].partition_point(|&reached| reached <= count);
            self.readings[old] + steps[old] * (count - counts[old]) / (counts[old + 1] - counts[old])
        };
        Self { unit: self.unit, readings: (0..ticks - 1).map(reading).chain([self.length()]).collect() }
    }
}
