//! Levenberg–Marquardt steps, each judged on points that it was not fitted to.

use std::sync::OnceLock;

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt;
use faer::{Col, Mat, Par};
use rayon::prelude::*;

use super::gram_matrix;
use crate::solve::neural::network::{LANES, Network, Row};

const KEPT_BYTES: usize = 200 << 20;

/// A sum of squares, in parts of [`LANES`] residuals.
pub trait Squares: Sync {
    fn parts(&self) -> usize;

    fn residuals(&self, network: &Network, part: usize) -> Row;

    /// The residuals, and their derivatives by each weight.
    fn linearised(&self, network: &Network, part: usize) -> (Row, Vec<Row>);

    /// The mean square over the first `parts`; infinite if it is not a number.
    fn loss(&self, network: &Network, parts: usize) -> f64 {
        let parts = parts.min(self.parts());
        let sum = |part| self.residuals(network, part).iter().map(|residual| residual * residual).sum::<f64>();
        let total: f64 = (0..parts).into_par_iter().map(sum).collect::<Vec<_>>().iter().sum();
        if total.is_nan() { f64::INFINITY } else { total / (parts * LANES) as f64 }
    }
}

/// The least-squares problem for a step in the first weights.
struct Normal {
    /// JᵀJ, and Jᵀr in one more row.
    gram: Mat<f64>,
    /// What damping of 1 adds to the diagonal.
    scales: Vec<f64>,
    /// J by parts, if it is small enough to keep.
    jacobian: Vec<OnceLock<Vec<Row>>>,
}

/// The Cholesky factor of a damped [`Normal`].
struct Factor(Mat<f64>);

impl Normal {
    fn new(squares: &impl Squares, network: &Network, width: usize) -> Self {
        let kept = if width == network.design.size() {
            squares.parts().min(KEPT_BYTES / (width * size_of::<Row>()))
        } else {
            0
        };
        let jacobian = vec![OnceLock::new(); kept];
        let gram = gram_matrix(width + 1, squares.parts(), |part| {
            let (residuals, mut columns) = squares.linearised(network, part);
            columns.truncate(width);
            jacobian.get(part).map(|kept| kept.set(columns.clone()));
            columns.push(residuals);
            columns
        });
        let mut scales = Vec::with_capacity(width);
        for group in network.design.groups().into_iter().filter(|group| group.end <= width) {
            let mean = group.clone().map(|index| gram[(index, index)]).sum::<f64>() / group.len() as f64;
            use crate::solve::neural::knob;
            let (inner, loss) = (group.start >= network.design.linear_size(), gram[(width, width)]);
            scales.extend(group.map(|index| {
                let own = gram[(index, index)] + 1e-3 * mean + 1e-200;
                if inner { own.powf(1.0 - knob("G", 0.0)) * loss.powf(knob("G", 0.0)) * knob("INN", 0.2) } else { own }
            }));
        }
        Normal { gram, scales, jacobian }
    }

    /// The step, unless rounding has made the matrix indefinite.
    fn solve(&self, damping: f64) -> Option<(Factor, Col<f64>)> {
        let width = self.scales.len();
        let mut matrix = self.gram.submatrix(0, 0, width, width).to_owned();
        self.scales.iter().enumerate().for_each(|(index, scale)| matrix[(index, index)] += damping * scale);
        let mut memory =
            MemBuffer::new(llt::factor::cholesky_in_place_scratch::<f64>(width, Par::Seq, Default::default()));
        llt::factor::cholesky_in_place(
            matrix.as_mut(),
            Default::default(),
            Par::Seq,
            MemStack::new(&mut memory),
            Default::default(),
        )
        .ok()?;
        let factor = Factor(matrix);
        let step = factor.descent(Col::from_fn(width, |index| self.gram[(width, index)]));
        Some((factor, step))
    }
}

impl Factor {
    fn descent(&self, mut gradient: Col<f64>) -> Col<f64> {
        llt::solve::solve_in_place(self.0.as_ref(), gradient.as_mat_mut(), Par::Seq, MemStack::new(&mut []));
        -gradient
    }
}

fn stepped(network: &Network, step: &Col<f64>) -> Network {
    network.stepped(&step.iter().copied().collect::<Vec<_>>())
}

/// Enough parts to tell a good step from a bad one.
fn judged_parts(judge: &impl Squares) -> usize {
    (judge.parts() / 3).max(32)
}

/// Fits the weights in which the network is linear, with as much damping as costs little accuracy:
/// large weights that cancel would slow every later step.
pub fn solve_linear<S: Squares>(network: &Network, train: &S, judge: &S) -> Network {
    let normal = Normal::new(train, network, network.design.linear_size());
    let attempt = |&damping: &f64| Some(stepped(network, &normal.solve(damping)?.1));
    let fits = [1e-3, 1e-5, 1e-7, 1e-10][..crate::solve::neural::knob("NLIN", 4.0) as usize]
        .par_iter()
        .filter_map(attempt)
        .collect::<Vec<_>>();
    let judged = |fit: Network| (judge.loss(&fit, judged_parts(judge)), fit);
    let fits: Vec<_> = [network.clone()].into_iter().chain(fits).map(judged).collect();
    let least = fits.iter().fold(f64::INFINITY, |least, fit| least.min(fit.0));
    fits.into_iter()
        .find(|fit| fit.0 <= crate::solve::neural::knob("LSLACK", 1.5) * least)
        .map_or(network.clone(), |(_, fit)| fit)
}

pub struct Marquardt {
    pub damping: f64,
    /// JᵀJ of earlier steps, fading.
    memory: Option<Mat<f64>>,
}

impl Default for Marquardt {
    fn default() -> Self {
        Marquardt { damping: 1e-4, memory: None }
    }
}

impl Marquardt {
    /// One step. Returns the better network, and its loss on `judge` over the old one's.
    pub fn step<S: Squares>(&mut self, network: &Network, train: &S, judge: &S) -> (Network, f64) {
        use crate::solve::neural::knob;
        let (mut normal, parts) = (Normal::new(train, network, network.design.size()), judged_parts(judge));
        let width = normal.scales.len();
        let earlier =
            self.memory.take().filter(|memory| memory.nrows() == width).map(|memory| memory * knob("MOM", 0.5));
        if let Some(earlier) = &earlier {
            let mut own = normal.gram.submatrix_mut(0, 0, width, width);
            own += earlier;
        }
        if knob("MOM", 0.5) > 0.0 {
            self.memory = Some(normal.gram.submatrix(0, 0, width, width).to_owned());
        }
        // Weight decay: a share of the loss.
        let (weights, linear) = (network.design.weights(), network.design.linear_size() - network.design.offset.len());
        let first = network.design.terms.len() * network.design.clock.functions();
        let size: f64 = (first..linear).map(|i| normal.scales[i] * weights[i] * weights[i]).sum::<f64>() + 1e-300;
        let decay = (knob("DECAY", 0.0) * normal.gram[(width, width)] / size).min(1e-3);
        for i in first..linear {
            normal.gram[(i, i)] += decay * normal.scales[i];
            normal.gram[(width, i)] += decay * normal.scales[i] * weights[i];
        }
        // A unit bends elsewhere after a move of about 1, so the move must be worth a share of the loss.
        let trust = knob("TRUST", 0.003) * normal.gram[(width, width)];
        let inner = network.design.linear_size()..width;
        inner.clone().for_each(|i| normal.gram[(i, i)] += trust);
        let squares = |network: &Network| -> Vec<f64> {
            (0..parts.min(judge.parts()))
                .into_par_iter()
                .flat_map_iter(|part| judge.residuals(network, part).map(|r| r * r))
                .collect()
        };
        let old = squares(network);
        let cap = knob("CAP", 0.01) * old.iter().sum::<f64>() + 1e-300;
        let capped = |squares: &[f64]| squares.iter().map(|square| (square / cap).ln_1p()).sum::<f64>();
        let before = capped(&old);
        for _ in 0..3 {
            let dampings = [self.damping / knob("DOWN", 4.0), self.damping * knob("UP", 2.0)];
            let solved: Vec<_> =
                dampings.par_iter().filter_map(|&damping| Some((damping, normal.solve(damping)?))).collect();
            let mut steps: Vec<Col<f64>> = solved.iter().map(|(_, (_, step))| step.clone()).collect();
            for _ in 0..knob("CHORD", 1.0) as usize {
                let straight: Vec<Network> = steps.iter().map(|step| stepped(network, step)).collect();
                for (((damping, (factor, _)), step), mut gradient) in
                    solved.iter().zip(&mut steps).zip(chord_gradients(&normal, train, network, &straight))
                {
                    for i in 0..width {
                        gradient[i] += if inner.contains(&i) { trust * step[i] } else { 0.0 }
                            + damping * normal.scales[i] * step[i]
                            + if (first..linear).contains(&i) {
                                decay * normal.scales[i] * (weights[i] + step[i])
                            } else {
                                0.0
                            };
                    }
                    if let Some(earlier) = earlier.as_ref().filter(|_| knob("MOMC", 0.0) > 0.0) {
                        gradient += earlier * &*step + earlier.transpose() * &*step
                            - Col::from_fn(width, |i| earlier[(i, i)] * step[i]);
                    }
                    *step += factor.descent(gradient);
                }
            }
            let mut best = (before * knob("SLACK", 1.2), None);
            for ((damping, _), step) in solved.iter().zip(&steps) {
                let bent = stepped(network, step);
                let loss = capped(&squares(&bent));
                if knob("DEBUG", 0.0) > 2.0 {
                    eprintln!(
                        "      damp {damping:.0e} train {:.2e} -> {:.2e} judge {:.2}",
                        train.loss(network, 9999),
                        train.loss(&bent, 9999),
                        loss / before
                    );
                }
                if loss * if best.1.is_some() { knob("BIAS", 1.05) } else { 1.0 } < best.0 {
                    best = (loss, Some((*damping, bent)));
                }
            }
            if let (loss, Some((damping, better))) = best {
                self.damping = damping.clamp(1e-14, knob("TOP", 1e-1));
                return (better, loss / before);
            }
            self.damping = (self.damping * knob("JUMP", 30.0)).min(1e2);
        }
        self.damping = (self.damping / 100.0).min(0.01);
        (network.clone(), 1.0)
    }
}

/// The old Jacobian's product with the residuals after each step. Solving for it with the old factor bends the step
/// along the curved valley in which a network's loss lies, at a small share of the cost of a new Jacobian.
fn chord_gradients(normal: &Normal, train: &impl Squares, network: &Network, stepped: &[Network]) -> Vec<Col<f64>> {
    let of_part = |part: usize| {
        let kept = normal.jacobian.get(part).and_then(OnceLock::get);
        let columns =
            kept.map_or_else(|| std::borrow::Cow::Owned(train.linearised(network, part).1), std::borrow::Cow::Borrowed);
        let columns = faer::MatRef::from_column_major_slice(columns.as_flattened(), LANES, columns.len());
        let residuals: Vec<Row> = stepped.iter().map(|stepped| train.residuals(stepped, part)).collect();
        let mut product = Mat::zeros(columns.ncols(), stepped.len());
        let residuals = faer::MatRef::from_column_major_slice(residuals.as_flattened(), LANES, stepped.len());
        faer::linalg::matmul::matmul(&mut product, faer::Accum::Replace, columns.transpose(), residuals, 1.0, Par::Seq);
        product
    };
    let parts: Vec<Mat<f64>> = (0..train.parts()).into_par_iter().map(of_part).collect();
    let total = parts.into_iter().fold(Mat::zeros(network.design.size(), stepped.len()), |sum, part| sum + part);
    total.col_iter().map(|column| column.to_owned()).collect()
}
