//! What the methods of lists and maps do.

use super::call_site::Call;
use super::interpreter::Interpreter;
use crate::Span;
use crate::rules::model::Effect;
use crate::solve::domain::taint::ABSORBED;
use crate::solve::domain::{Constant, Shape, Symbol, Value, join_optional};

impl Interpreter<'_, '_> {
    pub(super) fn extend(&mut self, list: &mut Shape, more: &Value, span: Span) {
        self.spend(more.weight());
        match more
            .shape
            .as_ref()
            .filter(|shape| shape.is_list && more.taints.is_empty())
        {
            Some(shape) => {
                shape
                    .items()
                    .iter()
                    .for_each(|item| list.push(item.clone()));
                shape
                    .rest()
                    .into_iter()
                    .for_each(|rest| list.add_anywhere(rest.clone()));
            }
            None => list.add_anywhere(self.element(more, span)),
        }
    }

    /// Applies an effect that changes its subject. Returns the call's result.
    pub(super) fn mutate(
        &mut self,
        effect: Effect,
        subject: &mut Value,
        rest: &[Value],
        call: &Call,
    ) -> Value {
        let is_list = subject.is_list();
        self.spend(subject.weight() / 8);
        match (effect, rest) {
            // Java's `add(index, element)`.
            (Effect::Append, [index, item]) if matches!(index.constant, Constant::Integer(_)) => {
                subject.edit_shape().overwrite_any(item.clone());
            }
            (Effect::Append, _) if is_list => rest
                .iter()
                .for_each(|it| subject.edit_shape().push(it.clone())),
            (Effect::Extend, [more]) if is_list => {
                self.extend(subject.edit_shape(), more, call.span)
            }
            (Effect::Extend, _) if subject.shape.is_some() => {
                rest.iter().for_each(|more| merge(subject, more));
                for (keyword, value) in call.keywords() {
                    subject.edit_shape().set_field(keyword, value.clone());
                }
            }
            (Effect::Remove, _) => return self.remove(subject, rest, call.span),
            (Effect::Put, [.., key, value]) => {
                let symbol = self.key_symbol(key).unwrap_or(Symbol::ELEMENT);
                self.check_stored(symbol, value, call.span);
                self.put(subject, key, value.clone(), call.span);
            }
            _ if is_list => rest
                .iter()
                .for_each(|it| subject.edit_shape().overwrite_any(it.clone())),
            _ => {
                let mut taints = Vec::new();
                // If the subject is an argument, do not add it to itself: one field would taint all
                // the others.
                let others = call.arguments.iter().filter(|it| !it.value.is(subject));
                others.for_each(|it| it.value.derive_into(&mut taints));
                if self.names.entry(subject.name).resolved
                    || self.names.entry(subject.name).length > 1
                {
                    taints.iter_mut().for_each(|it| it.flags |= ABSORBED);
                }
                *subject = subject.clone().tentative().with_taints(taints);
            }
        }
        if is_list && rest.is_empty() {
            subject.edit_shape().forget_order();
        }
        subject.clone()
    }

    /// With no argument, some languages take the first element and some the last.
    fn remove(&mut self, subject: &mut Value, rest: &[Value], span: Span) -> Value {
        let is_list = subject.is_list();
        if !is_list {
            return self.get(subject, rest, span);
        }
        if let Some(Constant::Integer(index)) = rest.first().map(Value::certain)
            && let Ok(index) = usize::try_from(*index)
            && let Some(item) = subject.edit_shape().remove_item(index)
        {
            return item;
        }
        subject.edit_shape().forget_order();
        self.element(subject, span)
    }

    /// `get(key)`, `get(key, default)`, or `get(section, key)` where that key is known to be there.
    pub(super) fn get(&mut self, subject: &Value, rest: &[Value], span: Span) -> Value {
        let mut holds = |key: &Value| {
            let symbol = self.key_symbol(key);
            symbol.is_some_and(|it| {
                subject
                    .shape
                    .as_ref()
                    .is_some_and(|shape| shape.field(it).is_some())
            })
        };
        match rest {
            [] => subject.clone().tentative(),
            [section, key] if !holds(section) && holds(key) => self.read_index(subject, key, span),
            [key] if subject.text().is_some() => self.read_index(subject, key, span),
            [key, defaults @ ..] => {
                let value = self.read_index(subject, key, span);
                let all = defaults.iter().fold(value, |all, it| all.join(it));
                match defaults.iter().all(|it| it.truth() == Some(false)) {
                    true => self.looked_up(subject, key, all.tentative()),
                    false => all.tentative(),
                }
            }
        }
    }
}

/// Copies the fields of `more` over those of `map`, as `{...map, ...more}` does.
pub fn merge(map: &mut Value, more: &Value) {
    if !more.taints.is_empty() {
        let overwritten = map
            .edit_shape()
            .map(&mut |part| part.clone().optional(true));
        *map.edit_shape() = overwritten;
        *map = std::mem::take(map).with_taints(more.taints.iter().copied());
    }
    let Some(shape) = &more.shape else { return };
    for (key, value) in shape.fields() {
        let old = map
            .edit_shape()
            .field(*key)
            .filter(|_| value.optional || *key == Symbol::KEYS)
            .cloned();
        map.edit_shape()
            .set_field(*key, join_optional(old, value.clone()));
    }
    for part in shape.items().iter().chain(shape.rest()) {
        map.edit_shape().add_anywhere(part.clone());
    }
}
