//! Selects a call's inputs for a rule, and tests the rule's conditions on them.

use std::sync::Arc;

use super::call_site::{Call, Input};
use super::interpreter::Interpreter;
use crate::ir::{Op, Passing};
use crate::rules::model::{Condition, Conditions, LazyRegex, Literal, ValueKind};
use crate::rules::selector;
use crate::rules::selector::Selector;
use crate::solve::domain::{Constant, HOLE, Origin, Target, Value};
use crate::solve::models::backtracking::Growth;

impl Interpreter<'_, '_> {
    pub(super) fn select(&mut self, selector: &Selector, call: &Call) -> Vec<Input> {
        let mut selected = Vec::new();
        for selection in &selector.0 {
            let inputs: Vec<Input> = match &selection.input {
                selector::Input::Receiver => call.receiver.iter().cloned().collect(),
                selector::Input::Every => call.arguments.clone(),
                selector::Input::SpreadKeywords => {
                    let is_spread = |it: &&Input| it.passing == Passing::SpreadKeywords;
                    call.arguments.iter().filter(is_spread).cloned().collect()
                }
                selector::Input::From(start) => call.positional().skip(*start).cloned().collect(),
                selector::Input::Position(position) => {
                    let found = call
                        .positional()
                        .enumerate()
                        .find(|(at, it)| at == position || it.is_spread());
                    found.map(|it| it.1.clone()).into_iter().collect()
                }
                selector::Input::Keyword(keyword) => {
                    let symbol = self.names.symbol(keyword);
                    let named = call
                        .arguments
                        .iter()
                        .filter_map(|input| match input.passing {
                            Passing::SpreadKeywords => {
                                let value = input.value.shape.as_ref()?.field(symbol)?.clone();
                                Some(Input::new(value, input.span, None))
                            }
                            _ => (input.keyword == symbol).then(|| input.clone()),
                        });
                    named.collect()
                }
            };
            for input in inputs {
                selected.extend(
                    selection
                        .fields
                        .iter()
                        .try_fold(input, |input, field| self.part(input, field)),
                );
            }
        }
        selected
    }

    /// A field or element that is known to be there.
    fn part(&mut self, input: Input, field: &str) -> Option<Input> {
        let shape = input.value.shape.as_ref()?;
        let value = match field.parse::<usize>() {
            Ok(index) if shape.is_list => shape.items().get(index),
            _ => shape.field(self.names.symbol(field)),
        };
        let lowered = self.frame.file.lowered;
        let node = input.node.and_then(|node| match &lowered.node(node).op {
            Op::Map(entries) => entries.iter().rev().find_map(|(key, value)| {
                matches!(&lowered.node((*key)?).op, Op::Text(key) if **key == *field)
                    .then_some(*value)
            }),
            _ => None,
        });
        Some(Input::new(
            value?.clone(),
            node.map_or(input.span, |it| lowered.node(it).span),
            node,
        ))
    }

    pub(super) fn holds(&mut self, conditions: &Conditions, call: &Call) -> bool {
        let mut met = |condition: &Condition| {
            let inputs = self.select(&condition.argument, call);
            inputs
                .iter()
                .any(|input| self.passes(condition, &input.value, call))
        };
        conditions.when.iter().all(&mut met) && !conditions.unless.iter().any(met)
    }

    fn passes(&mut self, condition: &Condition, value: &Value, call: &Call) -> bool {
        let returned = condition
            .returns
            .as_ref()
            .and_then(|_| self.returned_by(value))
            .unwrap_or_default();
        let equals = |literal: &Literal, value: &Value| match (literal, &value.constant) {
            (Literal::Bool(wanted), Constant::Bool(found)) => wanted == found,
            (Literal::Bool(wanted), Constant::Integer(found)) => *wanted == (*found != 0),
            (Literal::Integer(wanted), Constant::Integer(found)) => wanted == found,
            (Literal::Text(wanted), _) => value.texts().iter().any(|text| **text == **wanted),
            _ => false,
        };
        let growth = match condition.is {
            Some(ValueKind::SlowRegex | ValueKind::QuadraticRegex) => self.growths(call, value),
            _ => Vec::new(),
        };
        let is_spelt = |text: &Arc<str>| !text.is_empty() && !text.contains(HOLE);
        let is_literal = || match &value.constant {
            _ if value.is_tainted() => false,
            Constant::Bytes(bytes) => !bytes.is_empty(),
            _ => !value.texts().is_empty() && value.texts().iter().all(is_spelt),
        };
        let is = |sort| match sort {
            ValueKind::Literal => is_literal(),
            ValueKind::Fallback => !is_literal() && value.texts().iter().any(is_spelt),
            ValueKind::SlowRegex => growth.contains(&Growth::Exponential),
            ValueKind::QuadraticRegex => growth.contains(&Growth::Quadratic),
            ValueKind::Constant => !value.is_tainted(),
            ValueKind::Null => value.constant == Constant::Null,
            ValueKind::List => value.is_list(),
            ValueKind::Map => value.shape.as_ref().is_some_and(|shape| !shape.is_list),
            ValueKind::Function => matches!(value.target, Target::Function(_) | Target::Method(..)),
        };
        let sources = &self.model.sources;
        let carries = |kinds: u64| {
            value.any_taint(&|it| matches!(it.origin, Origin::Source(index) if sources[index as usize].kind & kinds != 0))
        };
        if condition.matches.is_some() {
            self.spend(value.texts().iter().map(|text| text.len() / 256).sum());
        }
        let contains = |regex: &LazyRegex| {
            value.shape.as_ref().is_some_and(|shape| {
                let items = shape
                    .items()
                    .iter()
                    .chain(shape.rest())
                    .flat_map(Value::texts);
                let keys = shape.fields().iter().map(|it| self.names.word(it.0));
                items.chain(keys).any(|text| regex.is_match(text))
            })
        };
        condition.equals.as_ref().is_none_or(|it| equals(it, value))
            && condition
                .returns
                .as_ref()
                .is_none_or(|it| equals(it, &returned))
            && condition
                .below
                .is_none_or(|limit| matches!(value.constant, Constant::Integer(it) if it < limit))
            && condition.is.is_none_or(is)
            && condition.contains.as_ref().is_none_or(contains)
            && condition.carries.is_none_or(carries)
            && (condition.matches.as_ref())
                .is_none_or(|regex| value.texts().iter().any(|text| regex.is_match(text)))
            && condition
                .named
                .is_none_or(|list| self.is_listed(value, list))
    }

    /// What a function returns, or the only method of an object.
    fn returned_by(&mut self, value: &Value) -> Option<Value> {
        let routine = match value.target {
            Target::Function(routine) => routine,
            Target::Instance(class) if self.program.children(class).nth(1).is_none() => {
                self.program.children(class).next()?
            }
            _ => return None,
        };
        self.summary_of(routine)?.returned.clone()
    }

    /// Whether the value's name is in a condition's `named` list. A class of the project also has
    /// the names of the library classes that it extends.
    fn is_listed(&mut self, value: &Value, list: crate::rules::model::Role) -> bool {
        let mut names = vec![value.name, value.second_name];
        if let Target::Class(class) | Target::Instance(class) = value.target {
            names.extend(&self.ancestry(class).external);
        }
        names
            .into_iter()
            .any(|name| self.names.meanings(name).iter().any(|it| it.role == list))
    }
}
