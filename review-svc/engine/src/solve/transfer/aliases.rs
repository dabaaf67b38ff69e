//! Aliases: two variables or fields that hold the same object. Values are copied, so a change to
//! one is repeated on the other.

use super::interpreter::Interpreter;
use crate::Language;
use crate::ir::{NodeId, Op, Slot};
use crate::solve::domain::{Alias, Name, Target, Value};

impl Interpreter<'_, '_> {
    /// Whether assigning the value gives a second reference to it, and not a copy.
    pub(super) fn is_shared_by_assignment(&self, value: &Value) -> bool {
        let is_object = matches!(value.target, Target::Instance(_));
        match self.frame.file.lowered.language {
            Some(Language::Php) => is_object,
            Some(Language::Bash | Language::C | Language::Cpp | Language::Rust) => false,
            _ => {
                let is_mutable = value.shape.is_some() || value.name != Name::NONE;
                is_object || (value.target == Target::None && is_mutable)
            }
        }
    }

    /// Notes that a variable now holds `value`, which was read from `source`.
    pub(super) fn rebind(&mut self, variable: Slot, value: &Value, source: Option<NodeId>) {
        let alias = source
            .filter(|_| self.is_shared_by_assignment(value))
            .and_then(|lvalue| {
                Some(Alias {
                    variable,
                    lvalue,
                    base: self.base_of(lvalue)?,
                })
            })
            .filter(|it| it.base != Some(variable));
        let environment = &mut self.frame.environment;
        let (aliases, steps) = (environment.aliases(), environment.aliases().len() / 32);
        let survives = |it: &Alias| it.variable != variable && it.base != Some(variable);
        if alias.is_some() || !aliases.iter().all(survives) {
            environment.set_aliases(
                aliases
                    .iter()
                    .copied()
                    .filter(survives)
                    .chain(alias)
                    .collect(),
            );
        }
        self.spend(steps);
    }

    /// If the node always reads the same lvalue: the local variable that it starts from, if any.
    fn base_of(&self, mut node: NodeId) -> Option<Option<Slot>> {
        let lowered = self.frame.file.lowered;
        self.is_lvalue(node).then_some(())?;
        loop {
            node = match lowered.node(node).op {
                Op::Local(slot) => return Some(Some(slot)),
                Op::Outer(..) | Op::Member(..) => return Some(None),
                Op::Field(inner, _) | Op::Typed(inner, _) => inner,
                Op::Index(inner, key)
                    if matches!(lowered.node(key).op, Op::Text(_) | Op::Integer(_)) =>
                {
                    inner
                }
                _ => return None,
            };
        }
    }

    /// Repeats a change to a variable's object wherever else that object may be.
    pub(super) fn change_aliases(&mut self, changed: Slot, value: &Value) {
        let aliases = self.frame.environment.aliases();
        let touched = aliases
            .iter()
            .filter(|it| it.variable == changed || it.base == Some(changed));
        let touched: Vec<_> = touched.copied().filter(|_| value.is_followed()).collect();
        // Follow each alias once for a change. Trying every order would take too long.
        let is_outermost = self.frame.alias_updates.followed.is_empty();
        for alias in &touched {
            if self.frame.alias_updates.followed.contains(alias) || !self.spend(1) {
                continue;
            }
            self.frame.alias_updates.followed.push(*alias);
            let there = self.evaluate(alias.lvalue);
            if alias.variable == changed {
                self.store(alias.lvalue, there.join(value));
            } else if let Some(held) = self.frame.environment.get(alias.variable) {
                let joined = held.join(&there);
                if !joined.is(held) {
                    self.frame
                        .environment
                        .set(alias.variable, Some(joined.clone()));
                    self.change_aliases(alias.variable, &joined);
                }
            }
        }
        if is_outermost {
            self.frame.alias_updates.followed.clear();
        }
    }
}
