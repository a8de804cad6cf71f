//! The problem once more, for printing: the user's names and sums stand as further variables, and are not opened.

use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};

use super::evaluate::Evaluator;
use super::program::Program;
use super::value::{Shape, Value};
use super::{Override, hints, on_deep_stack, resolve};
use crate::model::{Named, Problem, Setting};
use crate::symbolic::{Expr, Graph, Node};
use crate::syntax::Role;

/// A constant with more elements than this never keeps its name.
const LARGEST_KEPT: usize = 250_000;

#[derive(Clone, Debug)]
pub struct Sketch {
    pub graph: Graph,
    /// The states, then the values that keep their names. Their nodes are variables.
    pub arrays: Vec<Named>,
    /// What each variable after the coordinates stands for, in terms of earlier ones. `None` for a constant.
    pub meanings: Vec<Option<Node>>,
    pub energy: Option<Node>,
    /// Empty where E is known.
    pub drift: Vec<Node>,
    pub running_cost: Node,
    pub terminal_cost: Node,
}

/// Makes the variables that stand for other nodes.
pub struct StandIns {
    dim: usize,
    meanings: Vec<Option<Node>>,
    sums: FxHashMap<Node, Node>,
}

impl StandIns {
    fn add(&mut self, graph: &mut Graph, meaning: Option<Node>) -> Node {
        self.meanings.push(meaning);
        graph.var(self.dim + self.meanings.len() - 1)
    }
}

impl Evaluator<'_> {
    /// In a sketch, a sum that is written outside any loop stays whole.
    pub fn keep_sum(&mut self, sum: Node) -> Node {
        let is_kept = self.before_turn == 0 && self.graph.term_count(sum) > 1 && self.graph.value(sum).is_none();
        let Some(stand_ins) = self.stand_ins.as_mut().filter(|_| is_kept) else { return sum };
        let variable = stand_ins.sums.get(&sum).copied().unwrap_or_else(|| stand_ins.add(&mut self.graph, Some(sum)));
        stand_ins.sums.insert(sum, variable);
        variable
    }
}

impl Sketch {
    /// The problem's own formulas, with no names but those of the states.
    pub fn plain(problem: &Problem) -> Sketch {
        let mut graph = Graph::new();
        let variables: Vec<Node> = (0..problem.dim()).map(|index| graph.var(index)).collect();
        let mut copy = |nodes: &[Node]| graph.import(&problem.graph, nodes, |index| variables[index]);
        let (energy, costs) =
            (copy(problem.energy.as_slice()).pop(), copy(&[problem.running_cost, problem.terminal_cost]));
        let drift = if energy.is_some() { Vec::new() } else { copy(&problem.drift) };
        let mut rest = variables.iter().copied();
        let mut arrays: Vec<Named> = (problem.origin.states.iter())
            .map(|state| Named { nodes: rest.by_ref().take(state.nodes.len()).collect(), ..state.clone() })
            .filter(|state| state.shape.len() <= 2 && state.nodes.len() == state.shape.iter().product::<usize>())
            .collect();
        if arrays.iter().map(|state| state.nodes.len()).sum::<usize>() != problem.dim() {
            let single =
                |(name, node): (&String, Node)| Named { name: name.clone(), shape: Vec::new(), nodes: vec![node] };
            arrays = problem.names.iter().zip(variables).map(single).collect();
        }
        Sketch { graph, arrays, meanings: Vec::new(), energy, drift, running_cost: costs[0], terminal_cost: costs[1] }
    }

    /// Reads the problem's sources again. With `constants`, vectors and matrices of numbers keep their names too.
    /// `None` if it has no sources, or if the values of such constants are needed, as for an index.
    pub fn named(problem: &Problem, constants: bool) -> Option<Sketch> {
        let origin = &problem.origin;
        let overrides: Vec<Override> =
            origin.overrides.iter().map(|(name, value)| Override::new(name, value)).collect();
        let main = origin.sources.first()?;
        let work = || {
            let mut errors = Vec::new();
            let program = Program::read(Path::new(&main.name), &main.text, &overrides, &origin.sources, &mut errors);
            let order = resolve::order(&program, &mut errors);
            errors.is_empty().then(|| redraw(problem, &program, &order, constants))?
        };
        on_deep_stack(work).ok()?
    }
}

fn redraw(problem: &Problem, program: &Program, order: &[usize], constants: bool) -> Option<Sketch> {
    let (mut evaluator, dim) = (Evaluator::new(program), problem.dim());
    let variables: Vec<Node> = (0..dim).map(|index| evaluator.graph.var(index)).collect();
    evaluator.stand_ins = Some(StandIns { dim, meanings: Vec::new(), sums: FxHashMap::default() });
    let known = problem.origin.states.iter().chain(&problem.origin.definitions);
    let known: FxHashMap<&str, &Named> = known.map(|named| (&*named.name, named)).collect();
    let (mut states, mut arrays, mut taken) = (Vec::new(), Vec::new(), FxHashSet::default());
    for &index in order {
        let definition = &program.definitions[index];
        let is_own =
            definition.name.span.file == 0 && !matches!(definition.role, Role::Setting | Role::Function { .. });
        let Some(&known) = known.get(&*definition.name.text).filter(|_| is_own) else {
            if !matches!(definition.role, Role::Function { .. }) && hints::normal_arguments(&definition.body).is_none()
            {
                evaluator.values[index] = evaluator.evaluate(&definition.body).ok();
            }
            continue;
        };
        let shape = Shape::of(&known.shape).filter(|shape| shape.count() == known.nodes.len())?;
        let is_constant = known.nodes.iter().all(|&node| problem.graph.value(node).is_some());
        let is_state = matches!(definition.role, Role::State { .. });
        let nodes: Vec<Node> = if is_constant && constants && (2..=LARGEST_KEPT).contains(&shape.count()) {
            let stand_ins = evaluator.stand_ins.as_mut()?;
            known.nodes.iter().map(|_| stand_ins.add(&mut evaluator.graph, None)).collect()
        } else if is_constant || is_state {
            evaluator.graph.import(&problem.graph, &known.nodes, |index| variables[index])
        } else {
            let nodes = evaluator.evaluate(&definition.body).ok()?.nodes(&mut evaluator.graph).to_vec();
            stand_in_for(&mut evaluator, nodes, shape).filter(|nodes| nodes.len() == shape.count())?
        };
        let is_new = |node: &Node| matches!(evaluator.graph.expr(*node), Expr::Var(index) if *index >= dim);
        let named = Named { nodes: nodes.clone(), ..known.clone() };
        if is_state {
            states.push(named);
        } else if nodes.iter().all(is_new) && nodes.iter().all(|node| taken.insert(*node)) {
            arrays.push(named);
        }
        evaluator.values[index] = Some(Value::new(shape, nodes));
    }
    let mut formula = |setting| match program.settings.get(&setting) {
        Some(&index) => Some(evaluator.values[index].as_ref()?.nodes(&mut evaluator.graph).to_vec()),
        None => Some(vec![Node::ZERO]),
    };
    let [energy, running_cost, terminal_cost] =
        [Setting::Energy, Setting::RunningCost, Setting::TerminalCost].map(|setting| formula(setting)?.pop());
    let (energy, drift) = match program.settings.contains_key(&Setting::Drift) {
        true => (None, formula(Setting::Drift)?.into_iter().cycle().take(dim).collect()),
        false => (Some(energy?), Vec::new()),
    };
    if states.iter().flat_map(|state| &state.nodes).ne(&variables) {
        return None;
    }
    states.extend(arrays);
    let (graph, meanings) = (evaluator.graph, evaluator.stand_ins?.meanings);
    Some(Sketch {
        graph,
        arrays: states,
        meanings,
        energy,
        drift,
        running_cost: running_cost?,
        terminal_cost: terminal_cost?,
    })
}

/// New variables for a value that depends on the state, unless it only gives other names to coordinates or to a sum.
fn stand_in_for(evaluator: &mut Evaluator, nodes: Vec<Node>, shape: Shape) -> Option<Vec<Node>> {
    let (graph, stand_ins) = (&mut evaluator.graph, evaluator.stand_ins.as_mut()?);
    let is_sum = |node: &Node| shape != Shape::Number && stand_ins.sums.values().any(|variable| variable == node);
    if nodes.iter().all(|node| matches!(graph.expr(*node), Expr::Var(_))) && !nodes.first().is_some_and(is_sum) {
        return Some(nodes);
    }
    Some(nodes.into_iter().map(|node| stand_ins.add(graph, Some(node))).collect())
}
