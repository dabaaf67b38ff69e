//! Guards on single characters, as in a loop that escapes or filters a text.
//!
//! An element counts as a character if it is compared with single characters. What the guard proves
//! holds for that element, not for the whole text.

use super::call_site::Call;
use super::interpreter::Interpreter;
use crate::ir::Operator;
use crate::rules::characters::Characters;
use crate::rules::model::context;
use crate::solve::domain::{Fact, Facts, Shape, Symbol, Target, Value, outcome};
use crate::solve::models::alphabets::safe_without;

impl Interpreter<'_, '_> {
    /// A comparison such as `c == '<'` or `c >= 'a'`, with the constant on either side.
    pub(super) fn compared_character(
        &self,
        operator: Operator,
        left: &Value,
        right: &Value,
    ) -> Option<Value> {
        let (tested, constant) = match left.is_tainted() {
            true => (left, right),
            false => (right, left),
        };
        let &[character] = constant.text()?.as_bytes() else {
            return None;
        };
        let passing = Characters::ALL.filter(|byte| {
            let order = if left.is_tainted() {
                byte.cmp(&character)
            } else {
                character.cmp(&byte)
            };
            match operator {
                Operator::Less => order.is_lt(),
                Operator::LessOrEqual => order.is_le(),
                Operator::Greater => order.is_gt(),
                Operator::GreaterOrEqual => order.is_ge(),
                _ => order.is_eq(),
            }
        });
        let test = self.character_test(tested, passing)?;
        Some(match (operator, character) {
            (Operator::Equal, b'/') => self.with_second_slash_excluded(tested, &test),
            _ => test,
        })
    }

    /// A redirect's target cannot start with `//` if its second character is not a slash.
    fn with_second_slash_excluded(&self, tested: &Value, test: &Value) -> Value {
        let is_second = |it: &Fact| it.is_path && self.names.last_word(it.key) == "1";
        let local = self.elements(tested).filter(is_second).map(|fact| Fact {
            key: self.names.entry(fact.key).parent,
            contexts: context::REDIRECT,
            ..fact
        });
        let when_false = test.proves(false).union(&local.collect());
        outcome(None, test.proves(true).clone(), when_false)
    }

    /// `c in "<>"`, or the same test against a list or a table of single characters.
    pub(super) fn listed_character(&self, listed: &Value, tested: &Value) -> Option<Value> {
        self.elements(tested).next()?;
        let Some(shape) = &listed.shape else {
            return self.character_test(tested, Characters::of(listed.text()?));
        };
        let items = shape.items().iter().map(Value::text);
        let keys = shape.fields().iter().map(|it| Some(self.names.word(it.0)));
        let characters = items
            .chain(keys)
            .map(|it| it.filter(|it| it.len() == 1)?.bytes().next());
        let characters: Characters = characters.collect::<Option<_>>()?;
        let is_complete =
            characters != Characters::NONE && shape.rest().is_none() && !listed.is_tainted();
        self.character_test(tested, characters)
            .filter(|_| is_complete)
    }

    /// An empty fact for each of the value's taints that is an element of some data.
    fn elements(&self, value: &Value) -> impl Iterator<Item = Fact> {
        let is_element = |key| {
            let entry = self.names.entry(key);
            let is_index = self.names.word(entry.symbol).parse::<u32>().is_ok();
            (entry.symbol == Symbol::ELEMENT || is_index) && !entry.called
        };
        let elements = value.taints.iter().filter(move |it| is_element(it.key));
        elements.map(|taint| Fact {
            origin: taint.origin,
            key: taint.key,
            is_path: taint.key == taint.path,
            contexts: 0,
            after: 0,
        })
    }

    fn character_test(&self, tested: &Value, passing: Characters) -> Option<Value> {
        self.elements(tested).next()?;
        let lacking = |absent: Characters| {
            // Characters that are each not a dot, or each not a slash, can still add up to `../`.
            // Also, an element that differs from `/` may be a whole path segment such as `..`.
            let ignored = Characters::of(if absent.len() == 1 { "./" } else { "." });
            let contexts = safe_without(self.model, absent & !ignored);
            let facts = self.elements(tested).map(|it| Fact { contexts, ..it });
            facts.filter(|_| contexts != 0).collect::<Facts>()
        };
        Some(outcome(None, lacking(!passing), lacking(passing)))
    }

    /// The elements of a collection that pass a test, with what passing proves about them.
    pub(super) fn filtered(&mut self, call: &Call, collection: Value) -> Value {
        let is_test = |it: &&Value| {
            !it.is(&collection) && (it.target != Target::None || self.names.entry(it.name).resolved)
        };
        let test = call.positional().map(|it| &it.value).find(is_test);
        let Some(test) = test.filter(|_| collection.is_tainted()) else {
            return collection;
        };
        let element = self.element(&collection, call.span);
        let passed = self.call(&self.implied_call(test.clone(), vec![element.clone()], call.span));
        let kept = (self.of_segments(passed.proves(true))).apply(element.clone(), self.names);
        match kept.is(&element) {
            true => collection,
            false => Shape::list_of(kept).into(),
        }
    }
}
