//! One line's parse as a [`Declaration`].

use super::{Declaration, Form, Pair, Passage, Role, Rule, Tree, next};
use crate::diagnostic::Error;

impl Passage<'_> {
    pub(super) fn declaration(&self) -> Result<Declaration, Error> {
        let whole = next(&mut self.parse(Rule::declaration)?);
        let rule = whole.as_rule();
        let mut parts: Vec<Pair> = whole.into_inner().skip(usize::from(rule != Rule::setting)).collect();
        let name = self.name(&parts[0]);
        let (role, body) = match rule {
            Rule::state => {
                let (mut sizes, mut period) = (Tree { form: Form::List(Vec::new()), span: name.span }, None);
                for part in parts.drain(1..) {
                    if part.as_rule() == Rule::shape {
                        sizes = Tree { span: self.span_of(&part), form: Form::List(self.items(part, 0)?) };
                    } else {
                        period = Some(self.expression(next(&mut part.into_inner().skip(1)), 0)?);
                    }
                }
                (Role::State { period }, sizes)
            }
            Rule::import => (Role::Use, self.primary(parts.remove(0), 0)?),
            _ => {
                let body = self.expression(parts.remove(parts.len() - 1), 0)?;
                let parameters = parts[1..parts.len() - 1].iter().map(|part| self.name(part)).collect();
                let role = match rule {
                    Rule::param => Role::Param,
                    Rule::binding => Role::Let,
                    Rule::function => Role::Function { parameters },
                    _ => Role::Setting,
                };
                (role, body)
            }
        };
        Ok(Declaration { name, role, body })
    }

    /// The name that a faulty line declares, so that its uses raise no further errors.
    pub(super) fn broken_declaration(&self) -> Option<Declaration> {
        let parts: Vec<Pair> = self.parse(Rule::head).ok()?.collect();
        let role = match parts[0].as_rule() {
            Rule::state_word => Role::State { period: None },
            Rule::param_word => Role::Param,
            Rule::let_word => Role::Let,
            Rule::fn_word => Role::Function { parameters: Vec::new() },
            _ => Role::Setting,
        };
        Some(Declaration { name: self.name(parts.last()?), role, body: Tree { form: Form::Broken, span: self.span } })
    }
}
