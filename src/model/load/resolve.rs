//! Checks every name, also in branches and functions that never run, and orders the definitions by their needs.

use super::builtins::Builtin;
use super::program::Program;
use super::{hints, limits};
use crate::diagnostic::{Error, Span, counted};
use crate::model::Setting;
use crate::syntax::{Clause, Form, Name, Role, Tree};

/// What one definition refers to.
#[derive(Default)]
struct Needs {
    /// A definition, where it is named, and whether it is reached whatever the branches do.
    others: Vec<(usize, Span, bool)>,
    is_faulty: bool,
}

/// The definitions that can be evaluated, each after those that it needs.
pub fn order(program: &Program, errors: &mut Vec<Error>) -> Vec<usize> {
    let mut last_state = None;
    let mut needs = Vec::new();
    for (index, definition) in program.definitions.iter().enumerate() {
        let mut walk = Walk { program, errors, locals: Vec::new(), needs: Needs::default(), certain: true };
        match &definition.role {
            Role::Function { parameters } => walk.bind_all(parameters),
            Role::State { period } => {
                period.iter().for_each(|period| walk.tree(period));
                // A state's coordinates are numbered after those of the one before.
                walk.needs.others.extend(last_state.replace(index).map(|last| (last, definition.name.span, false)));
            }
            _ => {}
        }
        match hints::normal_arguments(&definition.body) {
            Some(arguments) if program.settings.get(&Setting::Start) == Some(&index) => walk.all(arguments),
            _ => walk.tree(&definition.body),
        }
        needs.push(walk.needs);
    }
    errors.extend(Setting::ALL.into_iter().filter_map(|setting| lookalike(program, setting, &needs)));
    sorted(program, needs, errors)
}

/// `param beta = 2` looks like the setting but is not, and the default would hold in silence.
fn lookalike(program: &Program, setting: Setting, needs: &[Needs]) -> Option<Error> {
    let (scope, name) = (&program.files[0].scope, setting.name());
    let index =
        *scope.values.get(name).or(scope.functions.get(name)).filter(|_| !program.settings.contains_key(&setting))?;
    let definition = &program.definitions[index];
    let is_used = needs.iter().flat_map(|needs| &needs.others).any(|(other, ..)| *other == index);
    let is_constant = matches!(setting, Setting::Beta | Setting::Sigma | Setting::Horizon | Setting::Start);
    let is_plain_name = match definition.role {
        Role::State { .. } => true,
        Role::Function { .. } => is_used,
        _ => is_used && !is_constant,
    };
    (definition.name.span.file == 0 && !is_plain_name).then(|| {
        Error::at(definition.name.span, format!("this does not set `{name}`"), "a name of your own, not the setting")
            .with_help(format!("to set it, write `{name} = …` with nothing before it; otherwise choose another name"))
    })
}

/// A depth-first search with its own stack, since a chain of `let`s may be of any length.
fn sorted(program: &Program, mut needs: Vec<Needs>, errors: &mut Vec<Error>) -> Vec<usize> {
    let (mut entered, mut finished) = (vec![false; needs.len()], vec![false; needs.len()]);
    let (mut order, mut calls) = (Vec::new(), vec![1usize; needs.len()]);
    for root in 0..needs.len() {
        let mut path = if std::mem::replace(&mut entered[root], true) { Vec::new() } else { vec![(root, 0)] };
        while let Some((index, next)) = path.pop() {
            let Some(&(other, span, certain)) = needs[index].others.get(next) else {
                finished[index] = true;
                order.extend((!needs[index].is_faulty).then_some(index));
                continue;
            };
            if !std::mem::replace(&mut entered[other], true) {
                path.extend([(index, next), (other, 0)]);
                continue;
            }
            path.push((index, next + 1));
            if certain && matches!(program.definitions[other].role, Role::Function { .. }) {
                calls[index] = calls[index].saturating_add(calls[other]);
            }
            if !finished[other] && !needs[index].is_faulty {
                errors.push(cycle(program, index, other, span));
            } else if calls[index] > limits::MOST_OPERATIONS && !needs[index].is_faulty && !needs[other].is_faulty {
                errors.push(limits::too_large(span));
            } else if finished[other] && !needs[other].is_faulty {
                continue;
            }
            needs[index].is_faulty = true;
        }
    }
    order
}

fn cycle(program: &Program, inner: usize, outer: usize, span: Span) -> Error {
    let [inner, outer] = [inner, outer].map(|index| &program.definitions[index]);
    let name = &outer.name.text;
    let through =
        if inner.name.span == outer.name.span { String::new() } else { format!(", through `{}`", inner.name.text) };
    let error = match outer.role {
        Role::Function { .. } => Error::at(span, format!("`{name}` calls itself{through}"), "called again here")
            .with_help("there is no recursion; write a `sum` or a `prod` over a range"),
        _ => Error::at(span, format!("`{name}` depends on itself{through}"), "needed here")
            .with_help("a name has one value in the whole file; give the new value another name"),
    };
    if outer.name.span == span { error } else { error.with_label(outer.name.span, "defined here") }
}

struct Walk<'a> {
    program: &'a Program,
    errors: &'a mut Vec<Error>,
    locals: Vec<&'a str>,
    needs: Needs,
    certain: bool,
}

impl<'a> Walk<'a> {
    fn bind_all(&mut self, parameters: &'a [Name]) {
        for parameter in parameters {
            if self.locals.contains(&&*parameter.text) {
                self.fail(Error::at(
                    parameter.span,
                    format!("two arguments are named `{}`", parameter.text),
                    "again here",
                ));
            }
            self.locals.push(&parameter.text);
        }
    }

    fn fail(&mut self, error: Error) {
        self.needs.is_faulty = true;
        self.errors.push(error);
    }

    fn all(&mut self, trees: &'a [Tree]) {
        trees.iter().for_each(|tree| self.tree(tree));
    }

    fn tree(&mut self, tree: &'a Tree) {
        let (certain, bound) = (self.certain, self.locals.len());
        match &tree.form {
            Form::Number(_) => {}
            Form::Broken => self.needs.is_faulty = true,
            Form::Text(_) => self.fail(
                Error::at(tree.span, "text is not a value", "expected a number, a vector or a matrix")
                    .with_help("drop the quotes, or read a table with `load(\"file.csv\")`"),
            ),
            Form::Name(name) => self.value(name, tree.span),
            Form::Negate(inner) | Form::Not(inner) => self.tree(inner),
            Form::Chain(first, rest) => {
                self.tree(first);
                rest.iter().for_each(|(_, operand)| self.tree(operand));
            }
            Form::Range(pair) | Form::Power(pair) => self.all(&**pair),
            Form::If(parts) => {
                self.certain = false;
                self.all(&**parts);
            }
            Form::Index(base, indices) => {
                self.tree(base);
                self.all(indices);
            }
            Form::List(items) => self.all(items),
            Form::Call(name, arguments) => self.call(name, arguments, tree.span),
            Form::Each(body, clauses) => {
                self.certain = false;
                for clause in clauses {
                    let (Clause::For(_, inner) | Clause::If(inner)) = clause;
                    self.tree(inner);
                    if let Clause::For(variable, _) = clause {
                        self.locals.push(&variable.text);
                    }
                }
                self.tree(body);
            }
        }
        self.certain = certain;
        self.locals.truncate(bound);
    }

    fn value(&mut self, name: &str, span: Span) {
        let values = &self.program.file(span).scope.values;
        let subscripted = || hints::subscripted(name).and_then(|(base, _)| values.get(base));
        match values.get(name).or_else(subscripted) {
            _ if self.locals.contains(&name) => {}
            Some(&index) => self.need(index, span),
            None if name == "pi" => {}
            None => self.unknown(|walk| hints::unknown_value(walk.program, name, span, &walk.locals)),
        }
    }

    fn call(&mut self, name: &Name, arguments: &'a [Tree], span: Span) {
        let defined = self.program.file(span).scope.functions.get(&name.text);
        let mut wanted = arguments.len()..=arguments.len();
        let mut definition = None;
        match (defined, Builtin::named(&name.text)) {
            (Some(&index), _) => {
                let found = &self.program.definitions[index];
                if let (Role::Function { parameters }, false) = (&found.role, matches!(found.body.form, Form::Broken)) {
                    wanted = parameters.len()..=parameters.len();
                    definition = Some(found.name.span.to(parameters.last().unwrap_or(&found.name).span));
                }
                self.need(index, span);
            }
            (None, Some(Builtin::Load)) if matches!(arguments, [Tree { form: Form::Text(_), .. }]) => return,
            (None, Some(Builtin::Load)) => {
                let error = Error::at(span, "`load` takes the name of one file, in double quotes", "in this call");
                return self.fail(error.with_help("write `load(\"file.csv\")`"));
            }
            (None, Some(builtin)) => wanted = builtin.arguments(),
            (None, None) => self.unknown(|walk| hints::unknown_function(walk.program, name, &walk.locals)),
        }
        if !wanted.contains(&arguments.len()) {
            let (count, bound) = if arguments.len() < *wanted.start() {
                (wanted.start(), "at least ")
            } else {
                (wanted.end(), "at most ")
            };
            let bound = if wanted.start() == wanted.end() { "" } else { bound };
            let text = format!("`{}` takes {bound}{}", name.text, counted(*count, "argument"));
            let error = Error::at(span, text, format!("called with {}", arguments.len()));
            self.fail(match (definition, &*name.text) {
                (Some(definition), _) => error.with_label(definition, "defined here"),
                (None, "sum" | "prod" | "mean" | "norm" | "logsumexp") => {
                    error.with_help(format!("write `{0}([a, b])`, or `{0}(x[i] for i in 1..n)`", name.text))
                }
                _ => error,
            });
        }
        self.all(arguments);
    }

    fn unknown(&mut self, explain: impl Fn(&Self) -> Error) {
        self.needs.is_faulty = true;
        if !self.program.lacks_module && self.errors.len() <= 10 * super::MOST_ERRORS {
            let error = explain(self);
            let reported = self.errors.last().is_some_and(|last| last.messages()[0].text == error.messages()[0].text);
            self.errors.extend((!reported).then_some(error));
        }
    }

    fn need(&mut self, index: usize, span: Span) {
        self.needs.others.push((index, span, self.certain));
        if let Some(&other) = self.program.file(span).clashes.get(&index) {
            let [first, second] = [index, other].map(|index| &self.program.definitions[index].name);
            let error = Error::at(span, format!("two modules define `{}`", first.text), "which one is meant?");
            self.fail(error.with_label(first.span, "one is here").with_label(second.span, "the other is here"));
        }
    }
}
