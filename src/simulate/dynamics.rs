//! Moves a batch of paths by one step, in the coordinates in which the noise matrix is the identity.

use crate::diagnostic::Error;
use crate::kernel::Kernel;
use crate::model::Problem;
use crate::numeric::random::{Stream, normal};
use crate::numeric::simd::vectorized;
use crate::policy::Matrix;
use crate::symbolic::{Expr, Func, Node};

const MOST_HALVINGS: usize = 48;
/// More pieces than this in one step mean that a path runs away, or that the step is hopelessly long.
const MOST_PIECES: usize = 50_000;

pub(super) struct Dynamics {
    given: Problem,
    pub white: Problem,
    sigma: Option<Matrix>,
    /// The drift, the running cost, and an energy that is undefined somewhere.
    field: Kernel,
    terminal: Kernel,
}

/// Paths that take the same step: where they are, what pushes them besides the drift, and their running cost.
pub(super) struct Moving<'a> {
    pub points: &'a mut [f64],
    pub push: &'a [f64],
    pub cost: &'a mut [f64],
}

/// Takes steps, and owns the memory for them.
pub(super) struct Stepper<'a> {
    dynamics: &'a Dynamics,
    /// Draws the noise within a step that is cut into pieces.
    bridge: Stream,
    pieces: usize,
    here: Vec<f64>,
    guess: Vec<f64>,
    there: Vec<f64>,
    /// For each path, the bits of the largest change of a component of the drift, and of a coordinate.
    bend: Vec<u64>,
    reach: Vec<u64>,
}

impl Dynamics {
    pub fn new(problem: &Problem) -> Result<Self, Error> {
        let (white, dim) = (problem.whitened(), problem.dim());
        // Beyond the pole of a logarithm the drift is finite again, so only the energy shows a step across it.
        let is_log = |node: Node| matches!(white.graph.expr(node), Expr::Call(Func::Log, _));
        let fence = white.energy.filter(|&energy| white.graph.reachable(&[energy]).into_iter().any(is_log));
        let outputs: Vec<_> = white.drift.iter().copied().chain([white.running_cost]).chain(fence).collect();
        Ok(Self {
            sigma: problem.sigma.as_ref().map(|sigma| Matrix::from_rows(dim, &sigma.matrix.0)),
            field: Kernel::compile(&white.graph, &outputs, dim)?,
            terminal: Kernel::interpreted(&white.graph, &[white.terminal_cost], dim),
            given: problem.clone(),
            white,
        })
    }

    pub fn dim(&self) -> usize {
        self.white.dim()
    }

    /// The standard deviation of the noise over a step.
    pub fn spread(&self, step: f64) -> f64 {
        (step / self.white.beta).sqrt()
    }

    /// The points in the user's coordinates.
    pub fn unwhitened<'a>(&self, points: &'a [f64], scratch: &'a mut Vec<f64>) -> &'a [f64] {
        let Some(sigma) = &self.sigma else { return points };
        scratch.resize(points.len(), 0.0);
        sigma.apply(&[], points, scratch, points.len() / self.dim());
        scratch
    }

    /// The drift, and below it further rows.
    pub fn field(&self, points: &[f64], out: &mut Vec<f64>) {
        let len = points.len() / self.dim();
        out.resize(self.field.outputs() * len, 0.0);
        self.field.eval_into(points, out, len);
    }

    pub fn terminal_cost(&self, points: &[f64]) -> Result<Vec<f64>, Error> {
        let mut costs = vec![0.0; points.len() / self.dim()];
        self.terminal.eval_into(points, &mut costs, points.len() / self.dim());
        match costs.iter().position(|cost| !cost.is_finite()) {
            Some(path) => Err(self.lost(points, path)),
            None => Ok(costs),
        }
    }

    /// Why a path cannot go on from where it is.
    pub fn lost(&self, points: &[f64], path: usize) -> Error {
        let (problem, len) = (&self.given, points.len() / self.dim());
        let white: Vec<_> = points[path..].iter().step_by(len).copied().collect();
        let point = self.unwhitened(&white, &mut Vec::new()).to_vec();
        let (index, far) = point.iter().enumerate().max_by(|a, b| a.1.abs().total_cmp(&b.1.abs())).unwrap_or((0, &0.0));
        let drift = problem.drift.iter().map(|&node| ("the drift of a path", node));
        let costs = [("f on a path", problem.running_cost), ("g on a path", problem.terminal_cost)];
        let mut formulas = problem.energy.map(|energy| ("E on a path", energy)).into_iter().chain(drift).chain(costs);
        let undefined = formulas.find_map(|(what, node)| problem.undefined_at(what, node, &point));
        undefined.filter(|_| far.abs() < 1e10).unwrap_or_else(|| {
            Error::unsolvable(format!("a path cannot be followed past {} = {far:.3e}", problem.names[index]))
                .with_help("the process runs away there, or the step is too long: try a smaller --dt, or none")
        })
    }
}

impl<'a> Stepper<'a> {
    pub fn new(dynamics: &'a Dynamics, bridge: Stream) -> Self {
        let (here, guess, there, bend, reach) = Default::default();
        Self { dynamics, bridge, pieces: 0, here, guess, there, bend, reach }
    }

    pub fn euler(&mut self, Moving { points, push, cost }: Moving, step: f64) -> Result<(), Error> {
        self.dynamics.field(points, &mut self.here);
        let (drift, running) = self.here.split_at(points.len());
        let is_finite = vectorized(
            #[inline(always)]
            || {
                cost.iter_mut().zip(running).for_each(|(cost, f)| *cost = f.mul_add(step, *cost));
                drift.iter().chain(&*cost).fold(true, |all, x| all & (x.abs() < f64::INFINITY))
            },
        );
        if !is_finite {
            let at = drift.iter().chain(&*cost).position(|x| !x.is_finite()).unwrap_or(0);
            return Err(self.dynamics.lost(points, at % cost.len()));
        }
        vectorized(
            #[inline(always)]
            || points.iter_mut().zip(drift).zip(push).for_each(|((x, b), push)| *x += b.mul_add(step, *push)),
        );
        Ok(())
    }

    /// Heun's step. A path on which the step times the drift's slope passes `limit`, which is below 1, takes two
    /// half steps instead, and so on. That carries it through stiff places and past poles.
    pub fn heun(&mut self, moving: Moving, step: f64, limit: f64) -> Result<(), Error> {
        self.pieces = 0;
        self.heun_at_depth(moving, step, limit, 0)
    }

    fn heun_at_depth(&mut self, moving: Moving, step: f64, limit: f64, depth: usize) -> Result<(), Error> {
        let Moving { points, push, cost } = moving;
        let (dynamics, len) = (self.dynamics, cost.len());
        self.predict(points, push, step);
        let is_smooth = |path: usize| f64::from_bits(self.bend[path]) * step / f64::from_bits(self.reach[path]) < limit;
        let rough: Vec<_> = (0..len).filter(|&path| !is_smooth(path)).collect();
        self.pieces += 1;
        for &path in &rough {
            if !self.here[path..].iter().step_by(len).all(|x| x.is_finite()) {
                return Err(dynamics.lost(points, path));
            } else if depth == MOST_HALVINGS || self.pieces > MOST_PIECES {
                return Err(dynamics.lost(&self.guess, path));
            }
        }
        let pick = |rows: &[f64]| -> Vec<f64> {
            rows.chunks(len).flat_map(|row| rough.iter().map(move |&path| row[path])).collect()
        };
        let apart = (!rough.is_empty()).then(|| [pick(points), pick(push), pick(cost)]);
        self.correct(points, cost, step);
        let Some([mut moved, whole, mut paid]) = apart else { return Ok(()) };

        let spread = dynamics.spread(step) / 2.0;
        let first: Vec<_> = whole.iter().map(|push| push / 2.0 + spread * normal(&mut self.bridge)).collect();
        let second: Vec<_> = whole.iter().zip(&first).map(|(whole, first)| whole - first).collect();
        for push in [&first, &second] {
            self.heun_at_depth(Moving { points: &mut moved, push, cost: &mut paid }, step / 2.0, limit, depth + 1)?;
        }
        let rows = points.chunks_mut(len).chain([cost]).zip(moved.chunks(rough.len()).chain([&*paid]));
        rows.for_each(|(row, found)| rough.iter().zip(found).for_each(|(&path, &number)| row[path] = number));
        Ok(())
    }

    /// Euler's step into `guess`, the field at both ends, and how much the drift changed on the way.
    fn predict(&mut self, points: &[f64], push: &[f64], step: f64) {
        let Self { dynamics, here, guess, there, bend, reach, .. } = self;
        let len = points.len() / dynamics.dim();
        dynamics.field(points, here);
        guess.resize(points.len(), 0.0);
        bend.splice(.., std::iter::repeat_n(0, len));
        reach.splice(.., std::iter::repeat_n(dynamics.spread(step).to_bits(), len));
        // Sizes are compared by their bits, among which NaN is the largest.
        vectorized(
            #[inline(always)]
            || {
                for (row, guess) in guess.chunks_exact_mut(len).enumerate() {
                    let [x, drift, push] = [points, here, push].map(|rows| &rows[row * len..][..len]);
                    for (path, reach) in reach[..len].iter_mut().enumerate() {
                        let moved = drift[path].mul_add(step, push[path]);
                        (guess[path], *reach) = (x[path] + moved, moved.abs().to_bits().max(*reach));
                    }
                }
            },
        );
        dynamics.field(guess, there);
        vectorized(
            #[inline(always)]
            || {
                for (row, (here, there)) in here.chunks_exact(len).zip(there.chunks_exact(len)).enumerate() {
                    let weight = if row < dynamics.dim() { 1.0 } else { 0.0 };
                    for ((bend, here), there) in bend.iter_mut().zip(here).zip(there) {
                        *bend = (weight * (there - here)).abs().to_bits().max(*bend);
                    }
                }
            },
        );
    }

    fn correct(&self, points: &mut [f64], cost: &mut [f64], step: f64) {
        let ((drift_here, f_here), (drift_there, f_there)) =
            (self.here.split_at(points.len()), self.there.split_at(points.len()));
        vectorized(
            #[inline(always)]
            || {
                for (((x, guess), here), there) in points.iter_mut().zip(&self.guess).zip(drift_here).zip(drift_there) {
                    *x = (there - here).mul_add(step / 2.0, *guess);
                }
                for ((cost, here), there) in cost.iter_mut().zip(f_here).zip(f_there) {
                    *cost = (here + there).mul_add(step / 2.0, *cost);
                }
            },
        );
    }
}
