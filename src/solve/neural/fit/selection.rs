//! Chooses among random units, one at a time, the one that explains most of what the others leave.

use std::ops::Range;

use faer::Mat;
use faer::linalg::solvers::Solve;
use rayon::prelude::*;

use super::{Squares, gram_matrix};
use crate::solve::neural::network::{Design, Network, Row, ZERO, add_scaled};

/// A unit that differs from the others by less than this share of its square would need large, cancelling weights.
const RIDGE: f64 = 1e-5;

/// The design with the first `kept` units of each family, and its quota of the others.
pub fn select_units(network: &Network, squares: &impl Squares, kept: &[usize], mut quotas: Vec<usize>) -> Design {
    let (mut design, functions) = ((*network.design).clone(), network.design.clock.functions());
    let mut settled: Vec<usize> = (0..design.terms.len() * functions).collect();
    let (mut candidates, mut columns, mut first) = (Vec::new(), Vec::new(), settled.len());
    for (index, family) in design.families.iter().enumerate() {
        for unit in 0..family.inner.len() {
            if unit < kept[index] {
                settled.extend(first..first + functions);
            } else {
                candidates.push((index, unit));
                columns.push(first..first + functions);
            }
            first += functions;
        }
    }
    settled.extend(first..design.linear_size());
    let (mut left, floors) = unexplained(network, squares, &settled, &columns);
    let (last, mut chosen) = (candidates.len(), Vec::new());
    loop {
        let gain = |at: usize| left[(last, at)].powi(2) / (left[(at, at)].abs() + floors[at]);
        let open = (0..last).filter(|&at| quotas[candidates[at].0] > 0 && !chosen.contains(&candidates[at]));
        let Some(best) = open.max_by(|&a, &b| gain(a).total_cmp(&gain(b))) else { break };
        let column = left.col(best).to_owned();
        left -= &column * column.transpose() / (column[best].abs() + floors[best]);
        quotas[candidates[best].0] -= 1;
        chosen.push(candidates[best]);
    }
    for (index, family) in design.families.iter_mut().enumerate() {
        let units = (0..family.inner.len()).filter(|&unit| unit < kept[index] || chosen.contains(&(index, unit)));
        (family.inner, family.outer) =
            units.map(|unit| (family.inner[unit].clone(), family.outer[unit].clone())).unzip();
    }
    design
}

/// The inner products of the candidates and the residual, less what the `settled` weights explain of them; and each
/// candidate's ridge.
fn unexplained(
    network: &Network,
    squares: &impl Squares,
    settled: &[usize],
    candidates: &[Range<usize>],
) -> (Mat<f64>, Vec<f64>) {
    let (shares, split, rest) = (profiles(network, squares), settled.len(), candidates.len() + 1);
    let gram = gram_matrix(split + rest, squares.parts(), |part| {
        let (residuals, columns) = squares.linearised(network, part);
        let merged = |own: &Range<usize>| {
            let mut sum = ZERO;
            own.clone().for_each(|weight| add_scaled(&mut sum, shares[weight], &columns[weight]));
            sum
        };
        settled.iter().map(|&weight| columns[weight]).chain(candidates.iter().map(merged)).chain([residuals]).collect()
    });
    let (entry, ridge) = (|a: usize, b: usize| gram[(a.max(b), a.min(b))], |a: usize| RIDGE * gram[(a, a)] + 1e-200);
    let known = Mat::from_fn(split, split, |a, b| entry(a, b) + if a == b { ridge(a) } else { 0.0 });
    let mut left = Mat::from_fn(rest, rest, |a, b| entry(split + a, split + b));
    if let Ok(factor) = known.llt(faer::Side::Lower) {
        let across = gram.submatrix(split, 0, rest, split);
        left -= across * factor.solve(across.transpose());
    }
    (left, (split..split + rest).map(ridge).collect())
}

/// The best value of each linear weight on its own. These merge a unit's functions of time into one.
fn profiles(network: &Network, squares: &impl Squares) -> Vec<f64> {
    let width = network.design.linear_size();
    if !network.design.clock.is_timed() {
        return vec![1.0; width];
    }
    let dot = |a: &Row, b: &Row| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let of_part = |part: usize| -> Vec<(f64, f64)> {
        let (residuals, columns) = squares.linearised(network, part);
        columns[..width].iter().map(|column| (dot(column, &residuals), dot(column, column))).collect()
    };
    let parts: Vec<_> = (0..squares.parts().min(32)).into_par_iter().map(of_part).collect();
    let best = |weight: usize| {
        let (along, square) =
            parts.iter().fold((0.0, 1e-300), |sum, part| (sum.0 + part[weight].0, sum.1 + part[weight].1));
        along / square
    };
    (0..width).map(best).collect()
}
