//! The compiled problem, and the residual of its Hamilton–Jacobi–Bellman equation.

use crate::diagnostic::Error;
use crate::kernel::Kernel;
use crate::model::{Problem, Start};
use crate::numeric::random::{Stream, normal, stream};
use crate::solve::neural::network::{Jet, LANES, Row, ZERO, dot_rows, row};

pub struct Dynamics {
    pub dim: usize,
    pub beta: f64,
    pub start: Start,
    running: Kernel,
    terminal: Kernel,
}

/// The drift, and then the running cost.
pub struct Forces(Vec<Row>);

impl Forces {
    pub fn drift(&self) -> &[Row] {
        &self.0[..self.0.len() - 1]
    }

    pub fn cost(&self) -> &Row {
        &self.0[self.0.len() - 1]
    }
}

impl Dynamics {
    pub fn new(problem: &Problem) -> Result<Self, Error> {
        let (dim, graph) = (problem.dim(), &problem.graph);
        let running = Kernel::compile(graph, &[&problem.drift[..], &[problem.running_cost]].concat(), dim)?;
        let terminal = Kernel::compile(graph, &[problem.terminal_cost], dim)?;
        Ok(Dynamics { dim, beta: problem.beta, start: problem.start.clone(), running, terminal })
    }

    pub fn forces(&self, state: &[Row]) -> Forces {
        let mut rows = vec![ZERO; self.dim + 1];
        self.running.eval_into(state.as_flattened(), rows.as_flattened_mut(), LANES);
        Forces(rows)
    }

    pub fn terminal_cost(&self, state: &[Row]) -> Row {
        let mut cost = ZERO;
        self.terminal.eval_into(state.as_flattened(), &mut cost, LANES);
        cost
    }

    /// The weight of the Laplacian in the generator.
    pub fn diffusion(&self) -> f64 {
        0.5 / self.beta
    }

    /// `∂ₜV + ΔV/(2β) + b·∇V − ½|∇V|² + f`, which vanishes for the true value function.
    pub fn residual(&self, forces: &Forces, jet: &Jet) -> Row {
        let (along, square) = (dot_rows(forces.drift(), jet.gradient()), dot_rows(jet.gradient(), jet.gradient()));
        row(|lane| {
            self.diffusion() * jet.laplacian()[lane] - jet.rate()[lane] + along[lane] - 0.5 * square[lane]
                + forces.cost()[lane]
        })
    }

    pub fn starts(&self, random: &mut Stream) -> Vec<Row> {
        let points: Vec<Vec<f64>> = (0..LANES).map(|_| self.start.sample(random)).collect();
        (0..self.dim).map(|index| row(|lane| points[lane][index])).collect()
    }

    /// The time for which a path from the start hardly notices that the drift and the costs vary.
    pub fn time_scale(&self, with_terminal_cost: bool) -> f64 {
        let mut random = stream(0, 2);
        let starts = self.starts(&mut random);
        let kicks: Vec<Row> = starts.iter().map(|_| row(|_| normal(&mut random))).collect();
        let noticed = |&time: &f64| {
            let reach = (time / self.beta).sqrt();
            let [here, near, far] = [0.0, 0.5, 1.0].map(|share| {
                let state: Vec<Row> = starts
                    .iter()
                    .zip(&kicks)
                    .map(|(x, kick)| row(|lane| x[lane] + share * reach * kick[lane]))
                    .collect();
                (self.forces(&state), self.terminal_cost(&state))
            });
            let change = |a: &Row, b: &Row| a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>() / LANES as f64;
            let drift: f64 = near.0.drift().iter().zip(far.0.drift()).map(|(a, b)| change(a, b)).sum();
            // A slope in the terminal cost gives a control that is the same at all times.
            let straight = row(|lane| 2.0 * near.1[lane] - here.1[lane]);
            let terminal = if with_terminal_cost { 4.0 * change(&straight, &far.1) } else { 0.0 };
            let costs = self.beta.powi(2) * (time * time * change(near.0.cost(), far.0.cost()) + terminal);
            let size = (time * self.beta * drift + costs) / self.dim as f64;
            size.is_nan() || size > 0.02
        };
        (-60..40).map(|power| 2.0_f64.powi(power)).find(noticed).unwrap_or(1.0)
    }
}
