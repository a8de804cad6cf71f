//! Splits a problem into groups of coordinates that no formula couples, and finds the groups that are identical.

use rustc_hash::FxHashMap;

use super::average::covariance_root;
use crate::check::{Checks, Groups, Regime, check};
use crate::diagnostic::Error;
use crate::model::{Angle, Origin, Problem, Rows, Start};
use crate::symbolic::polynomial::Polynomial;
use crate::symbolic::{Expr, Graph, Node};

/// Products of two terms that are worth spending to see whether cross terms cancel.
const EXPANSION_BUDGET: usize = 5_000;

/// One problem, and every place where it occurs.
pub(super) struct Block {
    /// Where the copies start differently, its start is a normal distribution that covers them all.
    pub problem: Problem,
    /// The coordinates of each copy.
    pub copies: Vec<Vec<usize>>,
    /// The start of each copy.
    pub starts: Vec<Start>,
}

/// The blocks of a problem, and the constant terms that belong to none of them.
#[derive(Default)]
pub(super) struct Split {
    pub blocks: Vec<Block>,
    pub energy: f64,
    pub running_cost: f64,
    pub terminal_cost: f64,
}

impl Block {
    /// A block may meet an assumption that the `whole` problem breaks. Its E is then recovered too.
    pub fn own_regime(&mut self, whole: Regime) -> Result<Regime, Error> {
        let hybrid = whole.hybrid || self.problem.horizon.is_none();
        if whole.ground_state && whole.symmetric && whole.smooth && hybrid {
            return Ok(whole);
        }
        let Checks { problem, regime, refusal, .. } = check(&self.problem);
        self.problem = problem;
        refusal.map_or(Ok(regime), Err)
    }

    /// Its first few coordinates, for messages.
    pub fn name(&self) -> String {
        let names = &self.problem.names;
        if names.len() > 3 { format!("{}, …", names[..3].join(", ")) } else { names.join(", ") }
    }

    pub fn has_one_start(&self) -> bool {
        self.starts.iter().all(|start| *start == self.problem.start)
    }
}

impl Split {
    /// `problem` is whitened.
    pub fn of(problem: &Problem) -> Split {
        let mut graph = problem.graph.clone();
        let formulas = [problem.energy.unwrap_or(Node::ZERO), problem.running_cost, problem.terminal_cost];
        let written = formulas.map(|formula| terms(&mut graph, formula));
        let expanded = formulas.map(|formula| {
            let polynomial = Polynomial::expand(&graph, formula, EXPANSION_BUDGET);
            let node = polynomial.map_or(formula, |polynomial| polynomial.to_node(&mut graph));
            terms(&mut graph, node)
        });
        // Expansion costs digits, so it is kept only where it separates more.
        let candidates = [expanded, written].map(|terms| (groups(problem, &graph, &terms), terms));
        let (groups, terms) = candidates.into_iter().max_by_key(|(groups, _)| groups.len()).expect("there are two");
        if groups.len() == 1 {
            let block = Block { problem: problem.clone(), copies: groups, starts: vec![problem.start.clone()] };
            return Split { blocks: vec![block], ..Split::default() };
        }

        let mut places = vec![(0, 0); problem.dim()];
        for (group, coordinates) in groups.iter().enumerate() {
            coordinates.iter().enumerate().for_each(|(local, &coordinate)| places[coordinate] = (group, local));
        }
        let (mut constants, mut owned) = ([0.0; 3], vec![[const { Vec::new() }; 3]; groups.len()]);
        for (formula, terms) in terms.iter().enumerate() {
            for &term in terms {
                match graph.value(term) {
                    Some(value) => constants[formula] += value,
                    None => owned[places[graph.variables(term)[0]].0][formula].push(term),
                }
            }
        }

        // In one graph over local coordinates, identical groups have the same nodes.
        let mut local = Graph::new();
        let widest = groups.iter().map(Vec::len).max().unwrap_or(0);
        let variables: Vec<Node> = (0..widest).map(|index| local.var(index)).collect();
        let mut localise = |(coordinates, owned): (&Vec<usize>, [Vec<Node>; 3])| {
            let mut roots = owned.map(|terms| graph.sum(terms)).to_vec();
            roots.extend(coordinates.iter().map(|&i| problem.energy.map_or(problem.drift[i], |_| Node::ZERO)));
            local.import(&graph, &roots, |index| variables[places[index].1])
        };
        let roots: Vec<Vec<Node>> = groups.iter().zip(owned).map(&mut localise).collect();
        let mut angles = vec![Vec::new(); groups.len()];
        for Angle { form, period } in &problem.angles {
            let local_form = form.iter().map(|&(index, weight)| (places[index].1, weight)).collect();
            angles[places[form[0].0].0].push(Angle { form: local_form, period: *period });
        }

        let spread = problem.start.spread();
        let block = |members: Vec<usize>| {
            let copies: Vec<Vec<usize>> = members.iter().map(|&group| groups[group].clone()).collect();
            let starts: Vec<Start> = copies.iter().map(|copy| marginal(&problem.start, &spread, copy)).collect();
            let mut graph = Graph::new();
            let variables: Vec<Node> = (0..copies[0].len()).map(|index| graph.var(index)).collect();
            let formulas = graph.import(&local, &roots[members[0]], |index| variables[index]);
            let beta = problem.origin.beta.map(|beta| graph.import(&problem.graph, &[beta], |_| Node::ZERO)[0]);
            let mut part = Problem {
                graph,
                names: copies[0].iter().map(|&index| problem.names[index].clone()).collect(),
                energy: None,
                drift: formulas[3..].to_vec(),
                running_cost: formulas[1],
                terminal_cost: formulas[2],
                beta: problem.beta,
                sigma: None,
                horizon: problem.horizon,
                start: cover(&starts),
                angles: angles[members[0]].clone(),
                origin: Origin { beta, ..Origin::default() },
            };
            if problem.energy.is_some() {
                part.set_energy(formulas[0]);
            }
            Block { problem: part, copies, starts }
        };
        let kinds = group_by(roots.iter().zip(&angles).map(|(roots, angles)| (roots, format!("{angles:?}"))));
        let [energy, running_cost, terminal_cost] = constants;
        Split { blocks: kinds.into_iter().map(block).collect(), energy, running_cost, terminal_cost }
    }

    pub fn copies(&self) -> usize {
        self.blocks.iter().map(|block| block.copies.len()).sum()
    }
}

/// The law of some coordinates of `start`, whose `spread` is given, with its draws numbered afresh.
fn marginal(start: &Start, spread: &Rows, coordinates: &[usize]) -> Start {
    let pick = |numbers: &[f64]| coordinates.iter().map(|&index| numbers[index]).collect();
    let factor = start.factor.as_ref().filter(|_| coordinates.len() > 1).map(|_| {
        let rows = Rows(coordinates.iter().map(|&index| spread.0[index].clone()).collect());
        let root = covariance_root(&rows);
        Rows(root.row_iter().map(|row| row.iter().copied().enumerate().collect()).collect())
    });
    Start { mean: pick(&start.mean), deviation: pick(&start.deviation), factor }
}

/// A start that has each of `starts` within two of its deviations.
fn cover(starts: &[Start]) -> Start {
    if starts.iter().all(|start| *start == starts[0]) {
        return starts[0].clone();
    }
    let range = |index: usize| {
        let ends = |side: f64| starts.iter().map(move |start| start.mean[index] + side * start.deviation[index]);
        let (low, high) = (ends(-2.0).fold(f64::INFINITY, f64::min), ends(2.0).fold(f64::NEG_INFINITY, f64::max));
        (0.5 * (low + high), 0.25 * (high - low))
    };
    let (mean, deviation) = (0..starts[0].mean.len()).map(range).unzip();
    Start { mean, deviation, factor: None }
}

/// The terms of a sum with their weights, also from inside a sum that an irrational constant multiplies.
pub(super) fn terms(graph: &mut Graph, root: Node) -> Vec<Node> {
    let (mut found, mut open) = (Vec::new(), vec![(root, Node::ONE)]);
    while let Some((node, factor)) = open.pop() {
        let node = graph.flatten(node);
        match &*graph.shared(node) {
            Expr::Sum { constant, terms } => {
                found.push(graph.scale(factor, constant));
                open.extend(terms.iter().map(|(term, weight)| (*term, graph.scale(factor, weight))));
            }
            Expr::Product(factors) => {
                let (fixed, varying): (Vec<_>, Vec<_>) =
                    factors.iter().cloned().partition(|(base, _)| graph.value(*base).is_some());
                match varying.as_slice() {
                    [(base, power)] if power.is_one() => {
                        let fixed = graph.monomial(fixed);
                        open.push((*base, graph.mul(factor, fixed)));
                    }
                    _ => found.push(graph.mul(factor, node)),
                }
            }
            _ => found.push(graph.mul(factor, node)),
        }
    }
    found
}

/// The coordinates that terms, the drift and angles tie together.
fn groups(problem: &Problem, graph: &Graph, terms: &[Vec<Node>; 3]) -> Vec<Vec<usize>> {
    let drift = if problem.energy.is_some() { &[] } else { problem.drift.as_slice() };
    let roots: Vec<Node> = terms.iter().flatten().chain(drift).copied().collect();
    let mut sets = Groups::new(problem.dim());
    let mut witnesses: FxHashMap<Node, usize> = FxHashMap::default();
    for node in graph.reachable(&roots) {
        let own = if let Expr::Var(index) = graph.expr(node) { Some(*index) } else { None };
        let below = graph.expr(node).children().filter_map(|child| witnesses.get(&child).copied());
        if let Some(witness) = below.chain(own).reduce(|a, b| sets.join(a, b)) {
            witnesses.insert(node, witness);
        }
    }
    for (index, component) in drift.iter().enumerate() {
        sets.join(index, *witnesses.get(component).unwrap_or(&index));
    }
    for angle in &problem.angles {
        angle.form.iter().map(|(index, _)| *index).reduce(|a, b| sets.join(a, b));
    }
    group_by((0..problem.dim()).map(|index| sets.find(index)))
}

/// The positions of equal keys, in the order in which the keys first occur.
pub(super) fn group_by<K: std::hash::Hash + Eq>(keys: impl Iterator<Item = K>) -> Vec<Vec<usize>> {
    let (mut groups, mut seen) = (Vec::<Vec<usize>>::new(), FxHashMap::default());
    for (position, key) in keys.enumerate() {
        let group = *seen.entry(key).or_insert(groups.len());
        groups.resize(groups.len().max(group + 1), Vec::new());
        groups[group].push(position);
    }
    groups
}
