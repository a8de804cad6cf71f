//! Means over a normal distribution: by a lattice in up to three dimensions, and by sampling in more.

use faer::{Mat, MatRef, Side};

use crate::diagnostic::Error;
use crate::model::{Rows, Start};
use crate::numeric::random::{normal, stream};
use crate::numeric::{Batch, Estimate};
use crate::policy::{Program, Time};

/// The lattice ends this many deviations out, where the density is at rounding.
const RADIUS: f64 = 8.5;
/// Evaluations that are worth making for one mean.
pub(super) const BUDGET: usize = 1 << 19;

/// The points of a cubic lattice that lie in a ball. With Gaussian weights they integrate any analytic function with
/// an error that falls exponentially in 1 / `step`.
pub(super) fn lattice(dim: usize, step: f64, radius: f64) -> Vec<Vec<f64>> {
    let extend = |point: &Vec<f64>| {
        let room = radius * radius - point.iter().map(|x| x * x).sum::<f64>();
        let reach = (room.max(0.0).sqrt() / step) as i32;
        (-reach..=reach).map(|node| [point.as_slice(), &[f64::from(node) * step]].concat()).collect::<Vec<_>>()
    };
    (0..dim).fold(vec![Vec::new()], |points, _| points.iter().flat_map(extend).collect())
}

/// A matrix R with no more columns than it needs, for which `R Rᵀ` is `covariance`.
pub(super) fn root(covariance: MatRef<'_, f64>) -> Mat<f64> {
    let Ok(eigen) = covariance.self_adjoint_eigen(Side::Lower) else { return Mat::zeros(covariance.nrows(), 0) };
    let (variances, floor) = (eigen.S().column_vector(), 1e-14 * covariance.norm_max());
    let kept: Vec<usize> = (0..variances.nrows()).filter(|&axis| variances[axis] > floor).collect();
    Mat::from_fn(covariance.nrows(), kept.len(), |i, j| eigen.U()[(i, kept[j])] * variances[kept[j]].sqrt())
}

/// The [`root`] of `F Fᵀ`.
pub(super) fn covariance_root(factor: &Rows) -> Mat<f64> {
    let dense = factor.dense();
    root((&dense * dense.transpose()).as_ref())
}

/// The mean of a program's value at time 0 over `start`, from about `budget` evaluations at most.
pub(super) fn mean_value(program: &Program, start: &Start, budget: usize) -> Result<Estimate, Error> {
    let root = if start.is_random() { covariance_root(&start.spread()) } else { Mat::zeros(start.mean.len(), 0) };
    mean_over(program, &start.mean, root.as_ref(), budget)
}

/// As [`mean_value`], for the start `mean + root z` with a standard normal z.
pub(super) fn mean_over(
    program: &Program,
    mean: &[f64],
    root: MatRef<'_, f64>,
    budget: usize,
) -> Result<Estimate, Error> {
    let values = |draws: &Batch| {
        let offsets = draws.matrix() * root.transpose();
        let points = Batch::from_fn(mean.len(), draws.len(), |i, point| mean[i] + offsets[(point, i)]);
        Ok::<_, Error>(program.eval(Time::Shared(0.0), &points)?.value)
    };
    let rank = root.ncols();
    if rank > 3 {
        const PAIRS: usize = 1024;
        let (mut draws, mut means) = (stream(0, 0), Vec::new());
        for _ in 0..(budget / (2 * PAIRS)).max(1) {
            let mut noise = Batch::from_fn(rank, PAIRS, |_, _| normal(&mut draws));
            let forth = values(&noise)?;
            noise.data_mut().iter_mut().for_each(|draw| *draw = -*draw);
            means.extend(forth.iter().zip(values(&noise)?).map(|(forth, back)| 0.5 * (forth + back)));
        }
        return Ok(Estimate::mean_of(&means));
    }
    let by_lattice = |step: f64| {
        let nodes = lattice(rank, step, RADIUS);
        let weights = nodes.iter().map(|node| (-0.5 * node.iter().map(|z| z * z).sum::<f64>()).exp());
        let total: f64 = weights.clone().zip(values(&Batch::from_points(rank, &nodes))?).map(|(w, v)| w * v).sum();
        Ok::<_, Error>((total / weights.sum::<f64>(), nodes.len()))
    };
    let (mut step, (mut last, _)) = (1.2, by_lattice(1.2)?);
    loop {
        step /= 1.6;
        let (next, nodes) = by_lattice(step)?;
        let change = (next - last).abs();
        if change <= 1e-13 * next.abs() || !change.is_finite() || nodes << rank > budget {
            return Ok(Estimate::new(next, change));
        }
        last = next;
    }
}
