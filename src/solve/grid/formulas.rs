//! The problem as the grid sees it: compiled formulas, its circles, and its start as weighted points.

use super::lattice::{Lattice, Span};
use crate::diagnostic::Error;
use crate::kernel::Kernel;
use crate::model::Problem;
use crate::numeric::Batch;
use crate::symbolic::{Expr, Func, Node};
use faer::Side;

pub struct Formulas<'a> {
    pub problem: &'a Problem,
    drift: Kernel,
    /// f and g.
    costs: Kernel,
    /// E and the effective potential.
    gradient_form: Option<(Kernel, Kernel)>,
}

impl<'a> Formulas<'a> {
    pub fn new(problem: &'a Problem) -> Result<Self, Error> {
        let mut derived = problem.clone();
        let potential = derived.effective_potential();
        let compile = |outputs: &[Node]| Kernel::compile(&derived.graph, outputs, problem.dim());
        let gradient_form = match problem.energy.zip(potential) {
            Some((energy, potential)) => Some((compile(&[energy])?, compile(&[potential])?)),
            None => None,
        };
        let costs = compile(&[problem.running_cost, problem.terminal_cost])?;
        Ok(Self { problem, drift: compile(&problem.drift)?, costs, gradient_form })
    }

    pub fn is_symmetric(&self) -> bool {
        self.gradient_form.is_some()
    }

    /// Whether no formula has a branch, an absolute value or a root, from which a kink could come.
    pub fn are_analytic(&self) -> bool {
        let Problem { graph, drift, running_cost, terminal_cost, .. } = self.problem;
        graph.reachable(&[&drift[..], &[*running_cost, *terminal_cost]].concat()).into_iter().all(|node| {
            match graph.expr(node) {
                Expr::Select { .. } | Expr::Call(Func::Abs | Func::Floor, _) => false,
                Expr::Product(factors) => {
                    graph.value(node).is_some() || factors.iter().all(|(_, power)| power.is_int())
                }
                _ => true,
            }
        })
    }

    /// The horizon in the time τ = (T − t)/2β of the linear equation.
    pub fn duration(&self) -> Option<f64> {
        Some(self.problem.horizon? / (2.0 * self.problem.beta))
    }

    pub fn drift(&self, points: &Batch) -> Batch {
        self.drift.eval(points)
    }

    /// 2β²f, the rate at which the linear equation loses mass.
    pub fn loss_rate(&self, points: &Batch) -> Vec<f64> {
        self.costs.eval(points).coordinate(0).iter().map(|&f| self.problem.eigenvalue(f)).collect()
    }

    pub fn terminal_cost(&self, points: &Batch) -> Vec<f64> {
        self.costs.eval(points).coordinate(1).to_vec()
    }

    /// βE, or zero for a drift that is no gradient. The unknown on the grid is χ = exp(−gauge − βV).
    pub fn gauge(&self, points: &Batch) -> Vec<f64> {
        match &self.gradient_form {
            Some((energy, _)) => energy.eval(points).data().iter().map(|energy| self.problem.beta * energy).collect(),
            None => vec![0.0; points.len()],
        }
    }

    /// What multiplies χ in its equation: the effective potential, or the loss rate for a drift that is no gradient.
    pub fn potential(&self, points: &Batch) -> Vec<f64> {
        match &self.gradient_form {
            Some((_, potential)) => potential.eval(points).data().to_vec(),
            None => self.loss_rate(points),
        }
    }

    /// A first box: every circle, and a unit round the start.
    pub fn first_box(&self) -> Vec<Span> {
        let start = &self.problem.start;
        let span = |(axis, period): (usize, Option<f64>)| {
            let (centre, reach) =
                period.map_or((start.mean[axis], 1.0 + 9.0 * start.deviation[axis]), |p| (0.0, p / 2.0));
            Span { low: centre - reach, high: centre + reach, periodic: period.is_some() }
        };
        periods(self.problem).into_iter().enumerate().map(span).collect()
    }

    /// Points and weights that average over the start: the trapezoidal rule, with about `count` points.
    pub fn start(&self, count: usize) -> (Batch, Vec<f64>) {
        const REACH: Span = Span { low: -9.0, high: 9.0, periodic: false };
        let (start, dim) = (&self.problem.start, self.problem.dim());
        let spread = start.spread().dense();
        let axes = (&spread * spread.transpose()).self_adjoint_eigen(Side::Lower).ok().filter(|_| start.is_random());
        let Some(axes) = axes else { return (Batch::new(dim, 1, start.mean.clone()), vec![1.0]) };
        let normal = Lattice::filling(&vec![REACH; dim], (count as f64).powf(1.0 / dim as f64) as usize).points();
        let offset = |axis: usize, point: usize, k: usize| {
            axes.U()[(axis, k)] * axes.S()[k].max(0.0).sqrt() * normal.coordinate(k)[point]
        };
        let points = Batch::from_fn(dim, normal.len(), |axis, point| {
            start.mean[axis] + (0..dim).map(|k| offset(axis, point, k)).sum::<f64>()
        });
        let density = |point: usize| (-0.5 * (0..dim).map(|k| normal.coordinate(k)[point].powi(2)).sum::<f64>()).exp();
        let total: f64 = (0..normal.len()).map(density).sum();
        (points, (0..normal.len()).map(|point| density(point) / total).collect())
    }
}

/// The period of each coordinate that is an angle by itself.
pub fn periods(problem: &Problem) -> Vec<Option<f64>> {
    let mut periods = vec![None; problem.dim()];
    for angle in &problem.angles {
        if let [(axis, factor)] = angle.form[..] {
            periods[axis] = Some(angle.period / factor.abs());
        }
    }
    periods
}

/// The least of the values that are finite.
pub fn least(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().filter(|value| value.is_finite()).fold(f64::INFINITY, f64::min)
}

/// The largest magnitude.
pub fn peak(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |peak, value| value.abs().max(peak))
}
