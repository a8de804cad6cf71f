//! Chooses each path's step from the stiffness of its drift.

use crate::numeric::random::{Stream, normal};
use crate::solve::neural::network::{LANES, Row, ZERO, dot_rows, row};

/// The step times the stiffness. The scheme is stable up to 2, and keeps a Gaussian's variance exact until then.
const STEP: f64 = 0.6;
const UNSTABLE: f64 = 2.0;

/// The free and the controlled drift at some points.
#[derive(Clone)]
pub struct Drifts {
    pub state: Vec<Row>,
    pub free: Vec<Row>,
    pub controlled: Vec<Row>,
}

fn difference(a: &[Row], b: &[Row]) -> Vec<Row> {
    a.iter().zip(b).map(|(a, b)| row(|lane| a[lane] - b[lane])).collect()
}

fn squared_distance(a: &[Row], b: &[Row]) -> Row {
    let mut sum = ZERO;
    for (a, b) in a.iter().zip(b) {
        sum = row(|lane| sum[lane] + (a[lane] - b[lane]).powi(2));
    }
    sum
}

impl Drifts {
    /// How fast the drifts change between here and `other`. The free one counts since some paths follow it.
    fn secant(&self, other: &Drifts) -> Row {
        let [moved, free, controlled] =
            [(&self.state, &other.state), (&self.free, &other.free), (&self.controlled, &other.controlled)]
                .map(|(a, b)| squared_distance(a, b));
        // Written so that a NaN in the controlled drift comes through.
        row(|lane| {
            (if free[lane] > controlled[lane] { free[lane] } else { controlled[lane] } / (moved[lane] + 1e-300)).sqrt()
        })
    }

    /// Takes the lanes of `other` that were not rejected.
    pub fn update(&mut self, mut other: Drifts, rejected: &[bool; LANES]) {
        for lane in (0..LANES).filter(|&lane| rejected[lane]) {
            let new = other.state.iter_mut().chain(&mut other.free).chain(&mut other.controlled);
            new.zip(self.state.iter().chain(&self.free).chain(&self.controlled))
                .for_each(|(new, old)| new[lane] = old[lane]);
        }
        *self = other;
    }
}

pub struct Stride {
    stiffness: Row,
    /// The median stiffness, which guards a path that is passing an inflection.
    typical: f64,
    /// The stiffest direction so far. A step's own direction would miss one stiff coordinate among many.
    direction: Vec<Row>,
}

impl Stride {
    pub fn new(dim: usize, random: &mut Stream) -> Self {
        Stride { stiffness: ZERO, typical: 0.0, direction: (0..dim).map(|_| row(|_| normal(random))).collect() }
    }

    /// One power iteration on the drift's Jacobian, by a difference over the distance `reach`.
    pub fn probe(&mut self, here: &Drifts, reach: f64, drifts_at: impl FnOnce(Vec<Row>) -> Drifts) {
        let squares = dot_rows(&self.direction, &self.direction);
        let scale = row(|lane| reach / squares[lane].sqrt());
        let nudged = here.state.iter().zip(&self.direction).map(|(x, v)| row(|lane| x[lane] + scale[lane] * v[lane]));
        let there = drifts_at(nudged.collect());
        let (secant, change) = (here.secant(&there), difference(&there.controlled, &here.controlled));
        let squares = dot_rows(&change, &change);
        for (direction, change) in self.direction.iter_mut().zip(change) {
            *direction = row(|lane| if squares[lane].is_normal() { change[lane] } else { direction[lane] });
        }
        self.stiffness = row(|lane| secant[lane].max(0.6 * self.stiffness[lane]));
        let mut sorted = self.stiffness;
        self.typical = *sorted.select_nth_unstable_by(LANES / 2, f64::total_cmp).1;
    }

    /// The time in which the stiffest direction of a typical path relaxes.
    pub fn relaxation(&self) -> f64 {
        1.0 / self.typical
    }

    pub fn longest(&self, lane: usize) -> f64 {
        STEP / self.stiffness[lane].max(self.typical)
    }

    /// Learns from steps just taken, and says which were too long to keep.
    pub fn review(
        &mut self,
        before: &Drifts,
        after: &Drifts,
        steps: &Row,
        finite: impl Fn(usize) -> bool,
    ) -> [bool; LANES] {
        let secant = before.secant(after);
        std::array::from_fn(|lane| {
            let sound = secant[lane] * steps[lane] <= UNSTABLE && finite(lane);
            if steps[lane] > 0.0 {
                self.stiffness[lane] =
                    self.stiffness[lane].max(if sound { secant[lane] } else { UNSTABLE / steps[lane] });
            }
            !sound || steps[lane] == 0.0
        })
    }
}
