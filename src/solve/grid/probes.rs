//! Points on optimal paths, at which the controls of two grids are compared.

use super::formulas::Formulas;
use super::lattice::Lattice;
use super::region::Visits;
use crate::diagnostic::Error;
use crate::numeric::Batch;
use crate::numeric::random::{Stream, stream};
use crate::policy::{Program, Time};
use rand::Rng;

const PER_MOMENT: usize = 96;
const STATIONARY: usize = 2048;
const CANDIDATES: usize = 3;
const ELSEWHEN: f64 = 1e-4;

/// Equally many points for each of a few stretches of time.
pub struct Probes {
    points: Batch,
    times: Vec<f64>,
    stretches: Vec<(f64, f64)>,
}

/// Mean squares over the paths.
pub struct Comparison {
    pub difference: f64,
    pub control: f64,
    pub over_time: Vec<(f64, f64)>,
}

impl Probes {
    pub fn along(formulas: &Formulas, visits: &Visits, horizon: f64) -> Self {
        let (mut stream, mut points, mut times, mut stretches) = (stream(0, 0), Vec::new(), Vec::new(), Vec::new());
        let moment = |index: usize| horizon * visits.densities[index.min(visits.densities.len() - 1)].0;
        for (index, (_, density)) in visits.densities.iter().enumerate() {
            let [from, to] = [index.saturating_sub(1), index + 1].map(|other| (moment(other) + moment(index)) / 2.0);
            points.extend(draw(formulas, &visits.lattice, density, PER_MOMENT, &mut stream));
            times.extend((0..PER_MOMENT).map(|_| from + (to - from) * stream.r#gen::<f64>()));
            stretches.push((from, to));
        }
        Self { points: Batch::from_points(visits.lattice.dim(), &points), times, stretches }
    }

    /// For a control that ignores the time: equally many points from each of some densities.
    pub fn stationary(formulas: &Formulas, densities: &[(&Lattice, &[f64])]) -> Self {
        let mut stream = stream(0, 0);
        let points: Vec<_> = densities
            .iter()
            .flat_map(|(lattice, density)| draw(formulas, lattice, density, STATIONARY, &mut stream))
            .collect();
        Self {
            points: Batch::from_points(densities[0].0.dim(), &points),
            times: vec![0.0; points.len()],
            stretches: vec![(0.0, 1.0)],
        }
    }

    /// Weighted points for the paths at `time`. Those of other times count a little, since a user may start there.
    pub fn around(&self, time: f64) -> impl Iterator<Item = (Vec<f64>, f64)> {
        let stretch = self.stretches[1..].partition_point(|(from, _)| *from <= time);
        let now = (stretch * PER_MOMENT..(stretch + 1) * PER_MOMENT).map(|point| (point, 1.0));
        let others = (0..PER_MOMENT)
            .map(|index| (index * self.stretches.len() / PER_MOMENT * PER_MOMENT + index * 37 % PER_MOMENT, ELSEWHEN));
        now.chain(others).map(|(point, weight)| (self.points.point(point), weight / PER_MOMENT as f64))
    }

    pub fn compare(&self, program: &Program, other: &Program) -> Result<Comparison, Error> {
        let time = Time::Each(&self.times);
        let (control, other) = (program.eval(time, &self.points)?.control, other.eval(time, &self.points)?.control);
        let (count, length) = (self.times.len() / self.stretches.len(), self.stretches[self.stretches.len() - 1].1);
        let mut found = Comparison { difference: 0.0, control: 0.0, over_time: Vec::new() };
        for (index, (from, to)) in self.stretches.iter().enumerate() {
            let (own, other) =
                (control.matrix().subrows(index * count, count), other.matrix().subrows(index * count, count));
            let difference = (own - other).squared_norm_l2() / count as f64;
            found.difference += difference * (to - from) / length;
            found.control += own.squared_norm_l2() / count as f64 * (to - from) / length;
            found.over_time.push(((from + to) / 2.0, difference));
        }
        Ok(found)
    }
}

/// A stratified sample of a density that is known at the nodes. A cell can be wider than a well, so within it points
/// are drawn by the free process's density, exp(−2βE).
fn draw(formulas: &Formulas, lattice: &Lattice, density: &[f64], count: usize, stream: &mut Stream) -> Vec<Vec<f64>> {
    let mut total = 0.0;
    let add = |density: &f64| {
        total += density;
        total
    };
    let sums: Vec<f64> = density.iter().map(add).collect();
    let share = |index: usize| (index as f64 + stream.r#gen::<f64>()) / count as f64;
    let nodes: Vec<usize> = (0..count)
        .map(share)
        .map(|share| sums.partition_point(|&sum| sum < share * total).min(sums.len() - 1))
        .collect();
    let candidates = Batch::from_fn(lattice.dim(), count * CANDIDATES, |axis, point| {
        lattice.coordinate(nodes[point / CANDIDATES], axis) + lattice.lines[axis].step * stream.gen_range(-0.5..0.5)
    });
    // The first of several exponential clocks to ring does so with a chance in proportion to its rate.
    let ring = |gauge: &f64| 2.0 * gauge + (-stream.r#gen::<f64>().ln()).ln();
    let rings: Vec<f64> = formulas.gauge(&candidates).iter().map(ring).collect();
    let first = |from: usize| (from..from + CANDIDATES).min_by(|&a, &b| rings[a].total_cmp(&rings[b])).unwrap_or(from);
    (0..count).map(|index| candidates.point(first(index * CANDIDATES))).collect()
}
