//! Stochastic optimal control matching (Domingo-Enrich and others, 2023).
//!
//! For any matrices M(τ) with M(0) = I, the value's gradient at time t is the mean over optimal paths of
//! `∫ M∇f ds + M∇g − ∫ (M∇b − M′) (dX − b ds)`, with τ = s − t. The loss is the squared miss of that target on the
//! control's own paths, weighted to optimal ones, and M is learned to make it least. Here `M = Σ Aₖ exp(−γₖτ)` with
//! full matrices that sum to I. The target is then linear in them, and takes one backward pass for each rate.

use faer::linalg::solvers::Solve;
use faer::{Mat, MatRef, Side};

use super::adjoint::Slopes;
use super::objective::{Gradient, Objective, on_gradient};
use super::trail::{Site, Trail, plus, times};
use crate::solve::neural::fit::gram_matrix;
use crate::solve::neural::network::{LANES, Row, ZERO, row};

const RATES: usize = 4;
/// The steps of each trail that the matrices are fitted on.
const FITTED_STEPS: usize = 40;

pub struct Socm {
    slopes: Slopes,
    pub rates: [f64; RATES],
    /// The transposes of all Aₖ but the first, one below another.
    pub matrices: Mat<f64>,
    /// The normal equations for them, in which older paths fade.
    moments: Mat<f64>,
}

/// The miss at one step with the first rate alone, and how each further rate's target differs.
struct Miss {
    site: Site,
    weights: Row,
    plain: Vec<Row>,
    differences: Vec<Row>,
}

impl Socm {
    /// The rates reach from the paths' duration to the problem's `fastest` time.
    pub fn new(slopes: Slopes, dim: usize, duration: f64, fastest: f64) -> Self {
        let ratio = (duration / fastest).max(8.0);
        let rates = std::array::from_fn(|index| ratio.powf(index as f64 / (RATES - 1) as f64) / duration);
        Socm {
            slopes,
            rates,
            matrices: Mat::zeros((RATES - 1) * dim, dim),
            moments: Mat::zeros(RATES * dim, RATES * dim),
        }
    }

    /// From the last step to the first.
    fn misses<'a>(&'a self, trail: &'a Trail) -> impl Iterator<Item = Miss> {
        let weights = optimal_weights(trail);
        let mut targets = vec![self.slopes.terminal(&trail.end.state); RATES];
        trail.stops().rev().map(move |(step, site)| {
            let (origin, slope) = (step.origin(), site.jet.gradient());
            let steered = plus(&step.kick, &step.length.map(|length| -length), slope);
            let drifting = self.slopes.running(&step.halfway.state, slope, [1.0; LANES]);
            let noisy = self.slopes.running(&origin.state, &step.kick, ZERO);
            for (target, rate) in targets.iter_mut().zip(self.rates) {
                for (index, target) in target.iter_mut().enumerate() {
                    *target = row(|lane| {
                        let (length, moved) = (step.length[lane], rate * steered[index][lane]);
                        (target[lane] + length * drifting[index][lane] - noisy[index][lane] - moved)
                            / (1.0 + rate * length)
                    });
                }
            }
            let (site, minus) = (Site::new(trail.network, &origin), [-1.0; LANES]);
            let differences = targets[1..].iter().flat_map(|target| plus(target, &minus, &targets[0])).collect();
            Miss {
                plain: plus(site.jet.gradient(), &minus, &targets[0]),
                site,
                weights: times(&weights, &step.length),
                differences,
            }
        })
    }
}

/// The importance weights that turn the paths into optimal ones. They sum to 1.
fn optimal_weights(trail: &Trail) -> Row {
    let surplus = trail.surplus();
    let logs = row(|lane| trail.weights[lane].ln() - trail.dynamics.beta * surplus[lane]);
    let largest = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let weights = logs.map(|log| (log - largest).exp());
    let total: f64 = weights.iter().sum();
    weights.map(|weight| weight / total)
}

impl Objective for Socm {
    fn differentiate(&self, trail: &Trail, gradient: &mut Gradient) {
        for Miss { site, weights, plain, differences } in self.misses(trail) {
            let mixed =
                MatRef::from_column_major_slice(differences.as_flattened(), LANES, differences.len()) * &self.matrices;
            let miss = plain.iter().enumerate().map(|(index, plain)| row(|lane| plain[lane] - mixed[(lane, index)]));
            gradient.add(&site, on_gradient(&weights, &miss.collect::<Vec<_>>()));
        }
    }

    fn learn(&mut self, trails: &mut dyn Iterator<Item = Trail>) {
        let Some(trail) = trails.next() else { return };
        let columns = |Miss { weights, plain, differences, .. }: Miss| {
            let roots = weights.map(f64::sqrt);
            differences.iter().chain(&plain).map(|column| times(&roots, column)).collect::<Vec<_>>()
        };
        let parts: Vec<_> =
            self.misses(&trail).step_by(trail.steps.len().div_ceil(FITTED_STEPS)).map(columns).collect();
        let moments = gram_matrix(self.moments.nrows(), parts.len(), |part| parts[part].clone());
        if moments.is_all_finite() {
            self.moments = 0.6 * &self.moments + moments;
        }
        let (width, dim) = self.matrices.shape();
        let mut normal = self.moments.submatrix(0, 0, width, width).to_owned();
        (0..width).for_each(|index| normal[(index, index)] *= 1.0 + 1e-4);
        if let Ok(factor) = normal.llt(Side::Lower) {
            self.matrices = factor.solve(self.moments.submatrix(width, 0, dim, width).transpose());
        }
    }

    fn needs_short_steps(&self) -> bool {
        true
    }
}
