//! A linear drift with a quadratic running cost: its ground state, its levels and its normal modes.

use faer::linalg::solvers::{DenseSolveCore, Solve, SolveLstsq};
use faer::{Col, Mat, MatRef, Side};

use super::quadratic::{self, Quadratic, affine};
use crate::kernel::Kernel;
use crate::model::Problem;
use crate::numeric::{Batch, Estimate};
use crate::policy::{Builder, Matrix};
use crate::solve::levels::{self, Ladder};
use crate::solve::{Method, Outcome, Spectrum, Summary};
use crate::symbolic::{Graph, Node};

/// Entries below this share of a matrix's size are rounding.
const ROUNDING: f64 = 1e-13;

pub(in crate::solve) struct Regulator {
    /// The drift of x̃, the state with a 1 after it. Its last row is zero.
    pub(super) drift: Mat<f64>,
    pub(super) cost: Quadratic,
    pub(super) beta: f64,
}

/// A regulator in one dimension, with its terminal cost.
type Line = (Regulator, Quadratic);

/// The long-run solution of a regulator.
pub(in crate::solve) struct Ground {
    value: Quadratic,
    lambda0: Estimate,
    /// `None` for a drift that is no gradient.
    lambda1: Option<Estimate>,
    /// The relative error of the Hessian.
    rounding: f64,
}

/// The eigenvectors of `A² + 2P` as columns, and the roots of its eigenvalues, rising.
struct Oscillators {
    axes: Mat<f64>,
    frequencies: Vec<Estimate>,
}

impl Regulator {
    /// The regulator, or a clause that says why the problem is none.
    pub fn recognise(problem: &Problem) -> Result<Self, &'static str> {
        let (dim, mut graph) = (problem.dim(), problem.graph.clone());
        problem.angles.is_empty().then_some(()).ok_or("a coordinate is periodic")?;
        let drift = [problem.drift.as_slice(), &[Node::ZERO]].concat();
        let drift = affine(&mut graph, &drift, dim).ok_or("the drift is not linear")?;
        let cost = Quadratic::of(&mut graph, problem.running_cost, dim).ok_or("f is not quadratic")?;
        Ok(Self { drift, cost, beta: problem.beta })
    }

    pub(super) fn dim(&self) -> usize {
        self.cost.dim()
    }

    pub(super) fn jacobian(&self) -> MatRef<'_, f64> {
        self.drift.get(..self.dim(), ..self.dim())
    }

    fn is_symmetric(&self) -> bool {
        (self.jacobian() - self.jacobian().transpose()).norm_max() <= ROUNDING * self.jacobian().norm_max()
    }

    fn oscillators(&self) -> Option<Oscillators> {
        let square = self.jacobian() * self.jacobian() + self.cost.hessian();
        let eigen = square.self_adjoint_eigen(Side::Lower).ok()?;
        let rounding = 8.0 * f64::EPSILON * (self.jacobian().norm_l2().powi(2) + self.cost.hessian().norm_l2());
        let root = |&square: &f64| (square > rounding).then(|| Estimate::new(square.sqrt(), rounding / square.sqrt()));
        let frequencies = eigen.S().column_vector().iter().map(root).collect::<Option<_>>()?;
        Some(Oscillators { axes: eigen.U().to_owned(), frequencies })
    }

    /// The solution of the algebraic Riccati equation that stabilises, from the sign of the Hamiltonian matrix.
    fn stabilising(&self) -> Option<Mat<f64>> {
        let dim = self.dim();
        let mut sign = hamiltonian(self.jacobian(), self.cost.hessian(), dim);
        let mut changes = std::iter::repeat_with(|| {
            let inverse = sign.partial_piv_lu().inverse();
            let balance = (inverse.norm_l2() / sign.norm_l2()).sqrt();
            let next = &sign * (0.5 * balance) + inverse * (0.5 / balance);
            let change = (&next - &sign).norm_l2() / next.norm_l2();
            sign = next;
            change
        });
        // The iteration converges quadratically, so the step that is this small has reached rounding.
        changes.by_ref().take(60).find(|&change| change < 1e-9)?;
        let lifted = sign + Mat::<f64>::identity(2 * dim, 2 * dim);
        let hessian = -lifted.get(.., dim..).qr().solve_lstsq(lifted.get(.., ..dim));
        Some((&hessian + hessian.transpose()) * 0.5)
    }

    /// `None` if there is no ground state.
    pub fn ground(&self) -> Option<Ground> {
        let (dim, beta) = (self.dim(), self.beta);
        let (hessian, trace_error, slowest) = if self.is_symmetric() {
            let Oscillators { axes, frequencies } = self.oscillators()?;
            let scaled = Mat::from_fn(dim, dim, |i, j| axes[(i, j)] * frequencies[j].estimate);
            let error = frequencies.iter().map(|frequency| frequency.error).sum();
            (scaled * axes.transpose() + self.jacobian(), error, Some(frequencies[0]))
        } else {
            let hessian = self.stabilising()?;
            let closed = self.jacobian() - &hessian;
            let turned = &hessian * self.jacobian();
            let residual = &turned + turned.transpose() - &hessian * &hessian + self.cost.hessian();
            let slowest = closed.eigenvalues().ok()?.iter().map(|rate| -rate.re).reduce(f64::min)?;
            (slowest > 0.0).then_some(())?;
            let error = (residual.norm_l2() + f64::EPSILON * closed.norm_l2().powi(2)) * (dim as f64).sqrt() / slowest;
            (hessian, error, None)
        };
        let (closed, push) = (&hessian - self.jacobian(), self.drift.get(..dim, dim));
        let slope = closed.transpose().partial_piv_lu().solve(&hessian * push + self.cost.slope());
        let trace: f64 = hessian.diagonal().column_vector().sum();
        let parts = [push.transpose() * &slope, -0.5 * slope.squared_norm_l2(), 0.5 * self.cost.0[(dim, dim)]];
        let rounding = (trace_error / closed.norm_l2()).max(8.0 * f64::EPSILON);
        let size: f64 = parts.iter().map(|part| part.abs()).sum();
        let steady = Estimate::new(parts.iter().sum(), 4.0 * rounding * size).scaled(2.0 * beta * beta);
        let lambda0 = Estimate::new(trace, trace_error).scaled(beta) + steady;
        let entry = |i: usize, j: usize| match (i.min(j), i.max(j)) {
            (low, high) if high < dim => hessian[(low, high)],
            (low, _) if low < dim => slope[low],
            _ => 0.0,
        };
        let lambda1 = slowest.map(|frequency| lambda0 + frequency.scaled(2.0 * beta));
        Some(Ground { value: Quadratic(Mat::from_fn(dim + 1, dim + 1, entry)), lambda0, lambda1, rounding })
    }

    /// The lowest levels of a symmetric regulator, with products of Hermite functions as their eigenfunctions.
    pub fn spectrum(&self, problem: &Problem, count: usize) -> Option<Spectrum> {
        let (dim, beta) = (self.dim(), self.beta);
        let (Oscillators { axes, frequencies }, ground) = (self.oscillators()?, self.ground()?);
        let steps = |frequency: &Estimate| (1..count).map(|n| frequency.scaled(2.0 * beta * n as f64)).collect();
        let ladders: Vec<Ladder> = frequencies.iter().take(count).map(steps).collect();
        let levels = levels::lowest(ladders.iter(), count);
        let closed = ground.value.hessian() - self.jacobian();
        let centre: Col<f64> = closed.partial_piv_lu().solve(self.drift.get(..dim, dim) - ground.value.slope());
        let energy = Kernel::interpreted(&problem.graph, &[problem.energy?], dim);
        let eigenvalues = levels.iter().map(|level| ground.lambda0 + level.height).collect();
        let eigenfunctions = move |points: &Batch| {
            let mut modes = Mat::from_fn(points.len(), dim, |p, i| points.coordinate(i)[p] - centre[i]) * &axes;
            let mut logs: Vec<f64> = energy.eval(points).data().iter().map(|energy| beta * energy).collect();
            for (mode, frequency) in frequencies.iter().enumerate() {
                let stiffness = beta * frequency.estimate;
                for (z, log) in modes.col_mut(mode).iter_mut().zip(&mut logs) {
                    *z *= stiffness.sqrt();
                    *log += 0.25 * (stiffness / std::f64::consts::PI).ln() - 0.5 * *z * *z;
                }
            }
            Ok(Batch::from_fn(levels.len(), points.len(), |level, p| {
                let factors = levels[level].raised.iter().map(|&(mode, n)| hermite(n, modes[(p, mode)]));
                logs[p].exp() * factors.product::<f64>()
            }))
        };
        Some(Spectrum {
            method: Method::Exact,
            why: "E and f are quadratic, so the eigenfunctions are Hermite functions".into(),
            converged: true,
            eigenvalues,
            eigenfunctions: Box::new(eigenfunctions),
        })
    }

    /// Orthonormal columns along which the problem with the cost `terminal` falls apart into problems on a line.
    pub(super) fn normal_modes(&self, terminal: &Quadratic) -> Option<(Mat<f64>, Vec<Line>)> {
        let dim = self.dim();
        // Matrices that commute share the eigenvectors of almost any combination.
        let weighted = [(self.jacobian(), 1.0), (self.cost.hessian(), 0.618), (terminal.hessian(), 0.414)];
        let parts = weighted.map(|(matrix, weight)| matrix * (weight / matrix.norm_max().max(f64::MIN_POSITIVE)));
        let eigen = (&parts[0] + &parts[1] + &parts[2]).self_adjoint_eigen(Side::Lower).ok()?;
        let mut turn = Mat::<f64>::identity(dim + 1, dim + 1);
        turn.get_mut(..dim, ..dim).copy_from(eigen.U());
        let turned = [&self.drift, &self.cost.0, &terminal.0].map(|matrix| turn.transpose() * matrix * &turn);
        for matrix in &turned {
            let rounding = 10.0 * ROUNDING * matrix.get(..dim, ..dim).norm_max();
            (0..dim).all(|j| (0..dim).all(|i| i == j || matrix[(i, j)].abs() <= rounding)).then_some(())?;
        }
        let line = |mode: usize| {
            let share = |i: usize, j: usize| if i + j == 2 { 1.0 / dim as f64 } else { 1.0 };
            let part = |all: &Mat<f64>| Mat::from_fn(2, 2, |i, j| all[([mode, dim][i], [mode, dim][j])] * share(i, j));
            let [drift, cost, terminal] = turned.each_ref().map(part);
            (Regulator { drift, cost: Quadratic(cost), beta: self.beta }, Quadratic(terminal))
        };
        Some((eigen.U().to_owned(), (0..dim).map(line).collect()))
    }
}

impl Ground {
    /// V₀ as a formula.
    pub fn formula(&self, graph: &mut Graph) -> Node {
        let variables: Vec<Node> = (0..self.value.dim()).map(|index| graph.var(index)).collect();
        self.value.to_node(graph, &variables)
    }

    /// Puts the exact long-run control and eigenvalues in place of what `outcome` has.
    pub fn lend(&self, outcome: &mut Outcome) {
        let mut builder = Builder::new(self.value.dim());
        let (size, x) = (self.value.dim() + 1, quadratic::augmented(&mut builder));
        let image = builder.linear(Matrix::from_fn(size, size, |i, j| 0.5 * self.value.0[(i, j)]), x);
        let value = builder.dot(x, image);
        outcome.policy.long_run = Some(builder.finish(value, None));
        (outcome.summary.lambda0, outcome.summary.lambda1) = (Some(self.lambda0), self.lambda1);
    }

    /// The solution of the endless problem.
    pub fn outcome(&self) -> Outcome {
        let why = "the drift is linear and f is quadratic".into();
        let relative_error = self.rounding.powi(2);
        let summary = Summary { method: Method::Exact, why, relative_error, ..Summary::default() };
        let mut outcome = Outcome { summary, ..Outcome::default() };
        self.lend(&mut outcome);
        outcome
    }
}

/// The matrix of `ẋ = Mx − p, ṗ = −Qx − Mᵀp`, where the control reaches the first `controlled` coordinates.
pub(super) fn hamiltonian(drift: MatRef<'_, f64>, cost: MatRef<'_, f64>, controlled: usize) -> Mat<f64> {
    let size = drift.nrows();
    Mat::from_fn(2 * size, 2 * size, |i, j| match (i.checked_sub(size), j.checked_sub(size)) {
        (None, None) => drift[(i, j)],
        (None, Some(j)) => -f64::from(i == j && i < controlled),
        (Some(i), None) => -cost[(i, j)],
        (Some(i), Some(j)) => -drift[(j, i)],
    })
}

/// `Hₙ(z) / √(2ⁿ n!)`.
fn hermite(degree: usize, z: f64) -> f64 {
    let step =
        |(last, now): (f64, f64), n: f64| (now, (2.0 / (n + 1.0)).sqrt() * z * now - (n / (n + 1.0)).sqrt() * last);
    (0..degree).map(|n| n as f64).fold((0.0, 1.0), step).1
}
