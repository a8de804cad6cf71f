//! Evaluates the definitions in order, and checks the states and settings as it makes the [`Problem`] of them.

use super::evaluate::Evaluator;
use super::limits::{MOST_COORDINATES, MOST_OPERATIONS};
use super::program::Program;
use super::value::{Placed, Shape, Value};
use super::{hints, periodic};
use crate::diagnostic::{Error, Kind, Span, counted};
use crate::model::{Angle, Named, Origin, Problem, Setting, Sigma, Start, Term};
use crate::symbolic::{Graph, Node, Sparse};
use crate::syntax::{Declaration, Form, Role, Tree};

struct Assembly<'a> {
    evaluator: Evaluator<'a>,
    problem: Problem,
    /// The second argument of `start = normal(mean, deviation)`.
    deviation: Option<Placed>,
}

/// The problem, unless there are `errors`.
pub fn assemble(program: &Program, order: &[usize], errors: &mut Vec<Error>) -> Option<Problem> {
    let problem = Problem {
        graph: Graph::new(),
        names: Vec::new(),
        energy: Some(Node::ZERO),
        drift: Vec::new(),
        running_cost: Node::ZERO,
        terminal_cost: Node::ZERO,
        beta: 1.0,
        sigma: None,
        horizon: None,
        start: Start::fixed(Vec::new()),
        angles: Vec::new(),
        origin: Origin { sources: program.sources.clone(), overrides: program.overrides.clone(), ..Origin::default() },
    };
    let mut assembly = Assembly { evaluator: Evaluator::new(program), problem, deviation: None };
    for &index in order {
        match assembly.define(index) {
            Ok(value) => assembly.evaluator.values[index] = Some(value),
            Err(error) => errors.extend((error.kind() == Kind::File).then_some(error)),
        }
        if assembly.evaluator.operations() > MOST_OPERATIONS && !errors.is_empty() {
            return None;
        }
    }
    let states = program.definitions.iter().filter(|definition| matches!(definition.role, Role::State { .. })).count();
    if states == 0 && errors.is_empty() {
        let span = program.definitions.first().map(|first| first.name.span).filter(|span| span.file == 0);
        let error = Error::at(span.unwrap_or(Span { file: 0, start: 0, end: 0 }), "the file declares no state", "");
        errors.push(error.with_help("add a line such as `state x` or `state x[3]`"));
    }
    if states == 0 || assembly.problem.origin.states.len() < states {
        return None;
    }
    assembly.problem.start = Start::fixed(vec![0.0; assembly.problem.dim()]);
    errors.extend(Setting::ALL.into_iter().filter_map(|setting| assembly.set(setting).err()));
    errors.is_empty().then(|| assembly.finish(errors))
}

impl<'a> Assembly<'a> {
    fn define(&mut self, index: usize) -> Result<Value, Error> {
        let program = self.evaluator.program;
        let Declaration { name, role, body } = &program.definitions[index];
        let setting = program.settings.iter().find(|(_, found)| **found == index).map(|(setting, _)| *setting);
        match (role, setting, hints::normal_arguments(body)) {
            (Role::Function { .. }, ..) => Ok(Value::Whole(0)),
            (Role::State { period }, ..) => self.state(&name.text, body, period.as_ref()),
            (_, Some(Setting::Start), Some([mean, deviation])) => {
                self.deviation = Some(self.evaluator.placed(deviation)?);
                self.evaluator.evaluate(mean)
            }
            (_, Some(setting), _) if setting <= Setting::TerminalCost => self.with_terms(setting, body),
            _ => {
                let value = self.evaluator.placed(body)?;
                if matches!(role, Role::Param) {
                    let help = "use `let` for a value that depends on the state";
                    self.constants(&value, "a `param`").map_err(|error| error.with_help(help))?;
                }
                if name.span.file == 0 && setting.is_none() {
                    let named = self.named(&name.text, &value.0);
                    self.problem.origin.definitions.push(named);
                }
                Ok(value.0)
            }
        }
    }

    fn named(&mut self, name: &str, value: &Value) -> Named {
        Named {
            name: name.into(),
            shape: value.shape().sizes(),
            nodes: value.nodes(&mut self.evaluator.graph).to_vec(),
        }
    }

    fn state(&mut self, name: &str, sizes: &'a Tree, period: Option<&'a Tree>) -> Result<Value, Error> {
        let trees = if let Form::List(trees) = &sizes.form { trees.as_slice() } else { &[] };
        let values: Vec<Placed> = trees.iter().map(|tree| self.evaluator.placed(tree)).collect::<Result<_, _>>()?;
        let (shape, first) = (self.evaluator.sizes(&values, 1)?, self.problem.dim());
        let total = shape.count().saturating_add(first);
        if total > MOST_COORDINATES {
            let text = format!("the state may have at most {MOST_COORDINATES} coordinates");
            return Err(Error::at(sizes.span, text, format!("this makes {total}")));
        }
        if let Some(tree) = period {
            let value = self.evaluator.placed(tree)?;
            for (place, period) in self.each_of(&value, "a period", shape.count())?.into_iter().enumerate() {
                let period = above_zero(period, "a period", tree.span)?;
                self.problem.angles.push(Angle { form: vec![(first + place, 1.0)], period });
            }
        }
        self.problem.names.extend((0..shape.count()).map(|place| match shape {
            Shape::Number => name.to_string(),
            Shape::Vector(_) => format!("{name}[{}]", place + 1),
            Shape::Matrix(_, columns) => format!("{name}[{}, {}]", place / columns + 1, place % columns + 1),
        }));
        let value = Value::new(shape, (first..total).map(|index| self.evaluator.graph.var(index)).collect());
        let named = self.named(name, &value);
        self.problem.origin.states.push(named);
        Ok(value)
    }

    /// Evaluates a formula, and notes the terms that it was written as.
    fn with_terms(&mut self, setting: Setting, body: &'a Tree) -> Result<Value, Error> {
        let terms = match &body.form {
            Form::List(items) if !matches!(items.as_slice(), [Tree { form: Form::Each(..), .. }]) => {
                items.iter().flat_map(Tree::terms).collect()
            }
            _ => body.terms(),
        };
        self.evaluator.watched = terms.iter().map(|(_, term)| (term.span, None)).collect();
        let value = self.evaluator.evaluate(body)?;
        for (is_negative, Tree { span, .. }) in terms {
            let graph = &mut self.evaluator.graph;
            let nodes = self.evaluator.watched.remove(span).flatten().map(|term| term.nodes(graph)).unwrap_or_default();
            let nodes = nodes.iter().map(|&node| if is_negative { graph.neg(node) } else { node }).collect();
            self.problem.origin.terms.push(Term { setting, span: *span, nodes });
        }
        Ok(value)
    }

    fn set(&mut self, setting: Setting) -> Result<(), Error> {
        let program = self.evaluator.program;
        let Some(&index) = program.settings.get(&setting) else { return Ok(()) };
        let Some(value) = self.evaluator.values[index].clone() else { return Ok(()) };
        let (span, name, dim) =
            (program.definitions[index].body.span, format!("`{}`", setting.name()), self.problem.dim());
        let value = (value, span);
        self.problem.origin.settings.push((setting, span));
        match setting {
            Setting::Energy => self.problem.energy = Some(self.number(&value, &name)?),
            Setting::RunningCost => self.problem.running_cost = self.number(&value, &name)?,
            Setting::TerminalCost => self.problem.terminal_cost = self.number(&value, &name)?,
            Setting::Drift => {
                if let Some(&energy) = program.settings.get(&Setting::Energy) {
                    let spans =
                        [index.max(energy), index.min(energy)].map(|index| program.definitions[index].name.span);
                    let error = Error::at(spans[0], "both `E` and `drift` are given", "the second")
                        .with_label(spans[1], "the first");
                    return Err(error.with_help("E already sets the drift to its negative gradient; keep one of them"));
                }
                let nodes = value.0.nodes(&mut self.evaluator.graph);
                let is_uniform = value.0.shape() == Shape::Number && self.evaluator.graph.value(nodes[0]).is_some();
                if nodes.len() != dim && !is_uniform {
                    return Err(wrong_length(&value, &name, dim));
                }
                (self.problem.energy, self.problem.drift) = (None, nodes.iter().copied().cycle().take(dim).collect());
            }
            Setting::Beta => {
                self.problem.origin.beta = Some(self.number(&value, &name)?);
                self.problem.beta = above_zero(self.constants(&value, &name)?[0], &name, span)?;
            }
            Setting::Horizon => {
                self.number(&value, &name)?;
                let horizon = self.constants(&value, &name).map_err(|error| error.with_help(hints::NO_EXIT_TIMES))?;
                self.problem.horizon = Some(above_zero(horizon[0], &name, span)?);
            }
            Setting::Sigma => self.problem.sigma = self.sigma(&value)?,
            Setting::Start => {
                self.problem.start.mean = self.each_of(&value, &name, dim)?;
                if let Some(deviation) = self.deviation.take() {
                    self.problem.start.deviation = self.each_of(&deviation, "the deviation", dim)?;
                    if let Some(size) = self.problem.start.deviation.iter().find(|size| **size < 0.0) {
                        return Err(Error::at(
                            deviation.1,
                            "a deviation cannot be negative",
                            format!("this holds {size}"),
                        ));
                    }
                }
            }
        }
        Ok(())
    }

    fn sigma(&mut self, value: &Placed) -> Result<Option<Sigma>, Error> {
        let help = "state-dependent noise is not supported: sigma is a number or a constant matrix";
        self.constants(value, "`sigma`").map_err(|error| error.with_help(help))?;
        let (dim, shape, graph) = (self.problem.dim(), value.0.shape(), &mut self.evaluator.graph);
        let nodes = value.0.nodes(graph);
        let mut rows: Vec<Sparse> = match shape {
            Shape::Number => (0..dim).map(|index| vec![(index, nodes[0])]).collect(),
            _ if shape == Shape::Matrix(dim, dim) => {
                nodes.chunks(dim).map(|row| row.iter().copied().enumerate().collect()).collect()
            }
            _ => {
                let error = Error::at(
                    value.1,
                    format!("`sigma` must be a number or a {dim} × {dim} matrix"),
                    format!("this is {shape}"),
                );
                return Err(error.with_help("for one noise level a coordinate, write `diag([…])`"));
            }
        };
        rows.iter_mut().for_each(|row| row.retain(|(_, entry)| graph.value(*entry) != Some(0.0)));
        if rows.iter().enumerate().all(|(index, row)| row[..] == [(index, Node::ONE)]) {
            return Ok(None);
        }
        Sigma::new(graph, rows).map(Some).ok_or_else(|| {
            Error::at(value.1, "`sigma` must be invertible", "this is singular, or nearly so")
                .with_help("the noise and the control must reach every coordinate")
        })
    }

    fn number(&mut self, (value, span): &Placed, name: &str) -> Result<Node, Error> {
        if value.shape().count() == 1 {
            return Ok(value.at(0, &mut self.evaluator.graph));
        }
        Err(Error::at(*span, format!("{name} must be a number"), format!("this is {}", value.shape()))
            .with_help("add the elements with `sum(…)`, or pick one with an index"))
    }

    fn constants(&mut self, (value, span): &Placed, name: &str) -> Result<Vec<f64>, Error> {
        let graph = &mut self.evaluator.graph;
        let numbers: Option<Vec<f64>> = value.nodes(graph).iter().map(|&node| graph.value(node)).collect();
        numbers.ok_or_else(|| Error::at(*span, format!("{name} must be constant"), "this depends on the state"))
    }

    /// One constant for each of `count` coordinates, or one for all.
    fn each_of(&mut self, value: &Placed, name: &str, count: usize) -> Result<Vec<f64>, Error> {
        match self.constants(value, name)? {
            numbers if value.0.shape() == Shape::Number => Ok(vec![numbers[0]; count]),
            numbers if numbers.len() == count => Ok(numbers),
            _ => Err(wrong_length(value, name, count).with_help("give one number for all, or one for each")),
        }
    }

    fn finish(self, errors: &mut Vec<Error>) -> Problem {
        let Assembly { evaluator, mut problem, .. } = self;
        problem.graph = evaluator.graph;
        problem.origin.hazards = evaluator.hazards.into_iter().collect();
        problem.origin.hazards.sort_unstable();
        errors.extend(periodic::faults(&problem));
        if let Some(energy) = problem.energy {
            problem.set_energy(energy);
        }
        problem
    }
}

fn wrong_length((value, span): &Placed, name: &str, count: usize) -> Error {
    let text = format!("{name} needs {}, one for each coordinate", counted(count, "element"));
    Error::at(*span, text, format!("this is {}", value.shape()))
}

fn above_zero(number: f64, name: &str, span: Span) -> Result<f64, Error> {
    if number > 0.0 {
        Ok(number)
    } else {
        Err(Error::at(span, format!("{name} must be above 0"), format!("this is {number}")))
    }
}
