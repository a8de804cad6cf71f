//! A control problem as formulas in one graph.
//!
//! Minimise `E[∫ (½|u|² + f) dt + g]` for `dX = (b + σu) dt + β^(-1/2) σ dW`, where `b = −σσᵀ∇E` if E is known.

use serde::{Deserialize, Serialize};

use super::{Sigma, Start, noise};
use crate::diagnostic::{Error, Source, Span};
use crate::symbolic::rational::{self, ratio};
use crate::symbolic::{Expr, Graph, Node, Rational, Sparse};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Problem {
    pub graph: Graph,
    /// One name a coordinate, such as `x[1]`.
    pub names: Vec<String>,
    /// `None` where only a drift is known.
    pub energy: Option<Node>,
    pub drift: Vec<Node>,
    pub running_cost: Node,
    pub terminal_cost: Node,
    pub beta: f64,
    /// `None` is the identity.
    pub sigma: Option<Sigma>,
    /// `None` for an endless problem.
    pub horizon: Option<f64>,
    pub start: Start,
    pub angles: Vec<Angle>,
    pub origin: Origin,
}

/// A linear form of the state that lives on a circle. In the user's coordinates it is always one coordinate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Angle {
    pub form: Vec<(usize, f64)>,
    pub period: f64,
}

/// What the file said, for messages and printing. A problem that a program built has the default: nothing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Origin {
    /// The problem's own file comes first.
    pub sources: Vec<Source>,
    /// Where each setting's value is written.
    pub settings: Vec<(Setting, Span)>,
    /// The terms that E, the drift, f and g were written as.
    pub terms: Vec<Term>,
    pub states: Vec<Named>,
    /// Every `param` and `let` of the problem's own file.
    pub definitions: Vec<Named>,
    /// The operations that are undefined somewhere (logarithms, roots, quotients), and where they were written.
    pub hazards: Vec<(Node, Span)>,
    /// The `--set` values that were applied.
    pub overrides: Vec<(String, String)>,
    /// β exactly, where a float's shortest decimal would not give it.
    pub beta: Option<Node>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Setting {
    Energy,
    Drift,
    RunningCost,
    TerminalCost,
    Beta,
    Sigma,
    Horizon,
    Start,
}

impl Setting {
    pub const ALL: [Setting; 8] = {
        use Setting::*;
        [Energy, Drift, RunningCost, TerminalCost, Beta, Sigma, Horizon, Start]
    };

    pub fn name(self) -> &'static str {
        ["E", "drift", "f", "g", "beta", "sigma", "T", "start"][self as usize]
    }
}

/// One signed term of a setting's outermost sum. A drift written as a list has one for each term of each component.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Term {
    pub setting: Setting,
    pub span: Span,
    /// One node, or several for a term of the drift that is a vector.
    pub nodes: Vec<Node>,
}

/// A value that the user named. Its shape is `[]`, `[n]` or `[rows, columns]`, and its nodes go row by row.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Named {
    pub name: String,
    pub shape: Vec<usize>,
    pub nodes: Vec<Node>,
}

impl Origin {
    pub fn span(&self, setting: Setting) -> Option<Span> {
        self.settings.iter().find(|(found, _)| *found == setting).map(|(_, span)| *span)
    }

    pub(super) fn nodes_mut(&mut self) -> impl Iterator<Item = &mut Node> {
        let named = self.states.iter_mut().chain(&mut self.definitions).flat_map(|named| &mut named.nodes);
        let terms = self.terms.iter_mut().flat_map(|term| &mut term.nodes);
        named.chain(terms).chain(self.hazards.iter_mut().map(|(node, _)| node)).chain(&mut self.beta)
    }
}

impl Problem {
    pub fn dim(&self) -> usize {
        self.names.len()
    }

    pub fn show(&self, node: Node) -> String {
        self.graph.show(node, &self.names)
    }

    /// β as an exact constant.
    pub fn beta_node(&mut self) -> Node {
        self.written_beta().unwrap_or_else(|| self.graph.number(self.beta))
    }

    /// β as the file has it, unless it has been changed since.
    pub fn written_beta(&self) -> Option<Node> {
        self.origin.beta.filter(|&node| self.graph.value(node) == Some(self.beta))
    }

    /// Takes `energy` as E, and derives the drift from it.
    pub fn set_energy(&mut self, energy: Node) {
        let mut force = self.whitened_gradient(energy);
        force.iter_mut().for_each(|(_, slope)| *slope = self.graph.neg(*slope));
        self.energy = Some(energy);
        self.drift = vec![Node::ZERO; self.dim()];
        force.into_iter().for_each(|(index, component)| self.drift[index] = component);
        if let Some(sigma) = &self.sigma {
            self.drift = noise::product(&mut self.graph, &sigma.exact, &self.drift);
        }
    }

    /// `σᵀ∇`.
    fn whitened_gradient(&mut self, node: Node) -> Sparse {
        let gradient = self.graph.gradient(node);
        match &self.sigma {
            Some(sigma) => self.graph.transposed_product(&sigma.exact, &gradient),
            None => gradient,
        }
    }

    /// `β²|σᵀ∇E|² − β tr(σσᵀ∇²E) + 2β²f`, if E is known.
    pub fn effective_potential(&mut self) -> Option<Node> {
        let energy = self.energy?;
        let (beta, gradient) = (self.beta_node(), self.whitened_gradient(energy));
        let graph = &mut self.graph;
        let laplacian = graph.laplacian_along(energy, self.sigma.as_ref().map(|sigma| sigma.exact.as_slice()));
        Some(Self::potential_of(graph, beta, &gradient, laplacian, self.running_cost))
    }

    /// The effective potential, given β, `σᵀ∇E`, `tr(σσᵀ∇²E)` and f.
    pub fn potential_of(graph: &mut Graph, beta: Node, gradient: &Sparse, laplacian: Node, cost: Node) -> Node {
        let squares: Vec<Node> = gradient.iter().map(|&(_, slope)| graph.mul(slope, slope)).collect();
        let weights = squares.into_iter().map(|square| (square, Rational::ONE));
        let level = graph.combine(weights.chain([(cost, ratio(2, 1))]));
        let (square, negative) = (graph.mul(beta, beta), graph.neg(beta));
        graph.dot([(square, level), (negative, laplacian)])
    }

    /// The same problem in y, where `x = σy`, so that its noise matrix is the identity. The control is unchanged.
    pub fn whitened(&self) -> Problem {
        let Some(sigma) = &self.sigma else { return self.clone() };
        let mut white = self.clone();
        let ys: Vec<Node> = (0..self.dim()).map(|index| white.graph.var(index)).collect();
        let xs = noise::product(&mut white.graph, &sigma.exact, &ys);
        white.sigma = None;
        if self.energy.is_some() {
            white.drift.clear();
        }
        let formulas: Vec<Node> = white.nodes_mut().map(|node| *node).collect();
        let copies = white.graph.import(&self.graph, &formulas, |index| xs[index]);
        white.nodes_mut().zip(copies).for_each(|(node, copy)| *node = copy);
        match white.energy {
            Some(energy) => white.set_energy(energy),
            None => white.drift = noise::product(&mut white.graph, &sigma.exact_inverse, &white.drift),
        }
        white.start = self.start.mapped(&sigma.inverse);
        for angle in &mut white.angles {
            angle.form = sigma.matrix.0[angle.form[0].0].clone();
        }
        white
    }

    /// Every node that the problem refers to.
    fn nodes_mut(&mut self) -> impl Iterator<Item = &mut Node> {
        let rows = self.sigma.iter_mut().flat_map(|sigma| sigma.exact.iter_mut().chain(&mut sigma.exact_inverse));
        let costs = [&mut self.running_cost, &mut self.terminal_cost];
        let formulas = self.energy.iter_mut().chain(&mut self.drift).chain(costs);
        formulas.chain(rows.flatten().map(|(_, node)| node)).chain(self.origin.nodes_mut())
    }

    /// Drops every node that the problem does not refer to, such as derivatives made along the way.
    pub fn compact(&mut self) {
        let old = std::mem::take(&mut self.graph);
        let variables: Vec<Node> = (0..self.dim()).map(|index| self.graph.var(index)).collect();
        let roots: Vec<Node> = self.nodes_mut().map(|node| *node).collect();
        let copies = self.graph.import(&old, &roots, |index| variables[index]);
        self.nodes_mut().zip(copies).for_each(|(node, copy)| *node = copy);
    }

    /// Whether a problem that was read from data refers only to nodes and coordinates that it has.
    pub fn is_consistent(&mut self) -> bool {
        let (dim, count) = (self.dim(), self.graph.node_count());
        let roots: Vec<Node> = self.nodes_mut().map(|node| *node).collect();
        let in_range = |node: Node| !matches!(self.graph.expr(node), Expr::Var(index) if *index >= dim);
        let exact = |rows: &[Sparse]| rows.len() == dim && rows.iter().flatten().all(|(column, _)| *column < dim);
        let mut matrices =
            self.sigma.iter().flat_map(|sigma| [&sigma.matrix, &sigma.inverse]).chain(&self.start.factor);
        roots.iter().all(|root| root.index() < count)
            && self.graph.reachable(&roots).into_iter().all(in_range)
            && [self.drift.len(), self.start.mean.len(), self.start.deviation.len()] == [dim; 3]
            && matrices.all(|rows| rows.0.len() == dim && rows.0.iter().flatten().all(|(column, _)| *column < dim))
            && self.sigma.iter().all(|sigma| exact(&sigma.exact) && exact(&sigma.exact_inverse))
            && self.angles.iter().all(|angle| !angle.form.is_empty() && angle.form.iter().all(|(i, _)| *i < dim))
            && self.horizon.into_iter().chain([self.beta]).all(|number| number > 0.0 && number.is_finite())
    }

    /// The long-run cost rate of the eigenvalue λ₀.
    pub fn cost_rate(&self, lambda0: f64) -> f64 {
        lambda0 / (2.0 * self.beta * self.beta)
    }

    /// The eigenvalue λ₀ of a long-run cost rate.
    pub fn eigenvalue(&self, cost_rate: f64) -> f64 {
        2.0 * self.beta * self.beta * cost_rate
    }

    /// The rate at which corrections decay, given `λ₁ − λ₀`.
    pub fn decay_rate(&self, gap: f64) -> f64 {
        gap / (2.0 * self.beta)
    }

    /// `λ₁ − λ₀`, given the rate at which corrections decay.
    pub fn gap(&self, decay_rate: f64) -> f64 {
        2.0 * self.beta * decay_rate
    }

    /// If `root` is not finite at `point`, an error that names the operation at fault and shows where it was written.
    pub fn undefined_at(&self, what: &str, root: Node, point: &[f64]) -> Option<Error> {
        let graph = &self.graph;
        let culprit = graph.first_undefined(root, point)?;
        let place: Vec<String> =
            graph.variables(culprit).iter().take(8).map(|&i| format!("{} = {}", self.names[i], point[i])).collect();
        let (shown, value) = (self.show(culprit), graph.evaluate(culprit, point));
        let shown = if shown.len() > 200 { "one of its terms".into() } else { format!("`{shown}`") };
        let error = Error::file(format!("{what} is not finite at {}: {shown} is {value}", place.join(", ")));
        // A derivative's pole has the same operand as the root, logarithm or quotient that it came from.
        let at_fault = |node: Node| match graph.expr(node) {
            Expr::Product(factors) => {
                let risky = factors.iter().filter(|(_, power)| !power.is_int() || rational::is_negative(power));
                risky.map(|(base, _)| *base).filter(|&base| graph.evaluate(base, point) <= 0.0).collect()
            }
            expr => expr.children().collect::<Vec<_>>(),
        };
        let operands = at_fault(culprit);
        let shares = |node: Node| node == culprit || graph.expr(node).children().any(|child| operands.contains(&child));
        let hazard = self.origin.hazards.iter().find(|(node, _)| shares(*node)).map(|(_, span)| *span);
        let undefined = |term: &&Term| term.nodes.iter().any(|&node| !graph.evaluate(node, point).is_finite());
        let span = hazard.or_else(|| self.origin.terms.iter().find(undefined).map(|term| term.span));
        Some(match span {
            Some(span) => error.with_label(span, "it comes from here").with_sources(&self.origin.sources),
            None => error,
        })
    }
}
