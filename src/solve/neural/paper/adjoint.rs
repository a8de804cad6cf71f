//! Losses whose gradients come from an adjoint state, carried backward along each path.

use super::objective::{Gradient, Objective, on_gradient};
use super::trail::{Site, Trail, plus, times};
use crate::diagnostic::Error;
use crate::kernel::Kernel;
use crate::model::Problem;
use crate::solve::neural::network::{LANES, Points, Row, ZERO, dot_rows, row};
use crate::symbolic::Node;

/// The compiled derivatives of the drift and the costs.
pub struct Slopes {
    running: Kernel,
    terminal: Kernel,
}

impl Slopes {
    pub fn new(problem: &Problem) -> Result<Self, Error> {
        let (mut graph, dim) = (problem.graph.clone(), problem.dim());
        let factors: Vec<Node> = (dim..=2 * dim).map(|index| graph.var(index)).collect();
        let running = graph.dot(factors.into_iter().zip(problem.drift.iter().copied().chain([problem.running_cost])));
        let mut compiled = |node: Node, inputs: usize| {
            let mut slopes = vec![Node::ZERO; dim];
            graph.gradient(node).into_iter().filter(|(index, _)| *index < dim).for_each(|(i, slope)| slopes[i] = slope);
            Kernel::compile(&graph, &slopes, inputs)
        };
        Ok(Slopes { running: compiled(running, 2 * dim + 1)?, terminal: compiled(problem.terminal_cost, dim)? })
    }

    /// `∇(along·b + weight f)`.
    pub fn running(&self, state: &[Row], along: &[Row], weight: Row) -> Vec<Row> {
        Self::eval(&self.running, &[state, along, &[weight]].concat())
    }

    /// `∇g`.
    pub fn terminal(&self, state: &[Row]) -> Vec<Row> {
        Self::eval(&self.terminal, state)
    }

    fn eval(kernel: &Kernel, inputs: &[Row]) -> Vec<Row> {
        let mut slopes = vec![ZERO; kernel.outputs()];
        kernel.eval_into(inputs.as_flattened(), slopes.as_flattened_mut(), LANES);
        slopes
    }

    /// Goes back along the paths, and pulls the control toward minus the adjoint with each path's `weights`.
    fn go_back(&self, trail: &Trail, weights: &Row, through: Through, gradient: &mut Gradient) {
        let (mut adjoint, reach) =
            (self.terminal(&trail.end.state), 1e-7 * (trail.duration() / trail.dynamics.beta).sqrt());
        for (step, site) in trail.stops().rev() {
            let miss = plus(site.jet.gradient(), &[-1.0; LANES], &adjoint);
            gradient.add(site, on_gradient(&times(weights, &step.length), &miss));
            adjoint = plus(&adjoint, &step.length, &self.running(&step.halfway.state, &adjoint, [1.0; LANES]));
            if through >= Through::Control {
                adjoint = plus(&adjoint, &step.length, &bend(trail, &step.halfway, site, &miss, reach));
            }
            if through == Through::Noise {
                let origin = step.origin();
                let site = Site::new(trail.network, &origin);
                gradient.add(&site, on_gradient(&weights.map(|weight| -weight), &step.kick));
                adjoint = plus(&adjoint, &[-1.0; LANES], &bend(trail, &origin, &site, &step.kick, reach));
            }
        }
    }
}

/// What the adjoint follows a change of the state through. Each includes those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Through {
    Problem,
    Control,
    /// The integral of the control against the noise.
    Noise,
}

/// The value's Hessian times `along`, by a difference over the distance `reach`.
fn bend(trail: &Trail, points: &Points, site: &Site, along: &[Row], reach: f64) -> Vec<Row> {
    let nudge = dot_rows(along, along).map(|square| reach / square.sqrt().max(1e-100));
    let there = trail.network.at(&Points { state: plus(&points.state, &nudge, along), left: points.left });
    there
        .gradient()
        .iter()
        .zip(site.jet.gradient())
        .map(|(a, b)| row(|lane| (a[lane] - b[lane]) / nudge[lane]))
        .collect()
}

/// The control's mean cost, differentiated through the paths. It is their relative entropy to the optimal ones, over
/// β and up to a constant (Nüsken and Richter, 2021).
pub struct RelativeEntropy(pub Slopes);

impl Objective for RelativeEntropy {
    fn differentiate(&self, trail: &Trail, gradient: &mut Gradient) {
        self.0.go_back(trail, &trail.weights, Through::Control, gradient);
    }

    fn needs_short_steps(&self) -> bool {
        true
    }
}

/// `½∫|u + a|² dt`, with the paths and their lean adjoint `a` held fixed (Domingo-Enrich and others, 2024).
pub struct AdjointMatching(pub Slopes);

impl Objective for AdjointMatching {
    fn differentiate(&self, trail: &Trail, gradient: &mut Gradient) {
        self.0.go_back(trail, &trail.weights, Through::Problem, gradient);
    }

    fn needs_short_steps(&self) -> bool {
        true
    }
}

/// The robust deep FBSDE loss `(E[Y] + β Var Y) / 3`, differentiated through the paths (Andersson, Andersson and
/// Oosterlee, 2023). Y, the backward equation's initial value, is the path's cost plus `∫u·dW/√β`.
pub struct Fbsde(pub Slopes);

impl Objective for Fbsde {
    fn differentiate(&self, trail: &Trail, gradient: &mut Gradient) {
        let (dynamics, network) = (trail.dynamics, trail.network);
        let running = trail.integral(|step, site| {
            let (forces, slope) = (dynamics.forces(&step.halfway.state), site.jet.gradient());
            plus(&[*forces.cost()], &[0.5; LANES], &[dot_rows(slope, slope)])[0]
        });
        // The paths' starts differ, and the variance is that for a given start.
        let (terminal, first) = (dynamics.terminal_cost(&trail.end.state), network.at(&trail.start));
        let mut initial = row(|lane| running[lane] + terminal[lane] - first.value()[lane]);
        for step in &trail.steps {
            let noise = dot_rows(network.at(&step.origin()).gradient(), &step.kick);
            initial = row(|lane| initial[lane] - noise[lane]);
        }
        let mean = trail.mean(&initial);
        let weights = row(|lane| trail.weights[lane] * (1.0 + 2.0 * dynamics.beta * (initial[lane] - mean)) / 3.0);
        self.0.go_back(trail, &weights, Through::Noise, gradient);
    }

    fn needs_short_steps(&self) -> bool {
        true
    }
}
