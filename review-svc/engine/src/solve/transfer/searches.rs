//! Guards that search: for a key in a table, for an element with a callback, or for a text's last
//! slash.

use super::call_site::Call;
use super::interpreter::Interpreter;
use crate::Language;
use crate::rules::model::context;
use crate::solve::domain::{BranchFacts, Fact, Facts, Value, negate, outcome};
use crate::solve::models::vocabulary::WORDS;

/// The second name of a value that is the position of a text's last slash or dot. The text after it
/// cannot contain `../`.
const LAST_SEPARATOR: &str = "<last separator>";

impl Interpreter<'_, '_> {
    /// A true result of a table lookup proves that the key is in the table.
    pub(super) fn looked_up(&self, table: &Value, key: &Value, mut entry: Value) -> Value {
        if entry.branch_facts.is_none() && key.is_followed() && !table.is_list() {
            let listed = self.listed_in(table, key);
            if !listed.is_empty() {
                entry.edit().branch_facts = BranchFacts::new(listed, Facts::default());
            }
        }
        entry
    }

    /// In Python, `table[key]` throws for a missing key, so continuing proves that the key is in
    /// the table.
    pub(super) fn indexed(&mut self, table: &Value, key: &Value, entry: Value) -> Value {
        let entry = self.looked_up(table, key, entry);
        let is_spelt_out = (table.shape.as_ref()).is_some_and(|it| !it.fields().is_empty());
        if is_spelt_out && key.is_followed() && self.language() == Some(Language::Python) {
            self.assume_facts(&self.listed_in(table, key));
        }
        entry
    }

    /// Whether a library's function searches its receiver with a callback.
    pub(super) fn is_search(&self, call: &Call) -> bool {
        let word = self.names.last_word(call.callee.name);
        WORDS.searchers.has(word) || WORDS.negated_searchers.has(word)
    }

    /// `parse_url($url, PHP_URL_HOST)` gives the part that its last argument names.
    pub(super) fn with_named_host(&mut self, call: &Call, result: Value) -> Value {
        match &call.arguments[..] {
            [_, part]
                if WORDS
                    .host_selectors
                    .has(self.names.last_word(part.value.name)) =>
            {
                let host = self.names.symbol("host");
                self.member_of(&result, host)
            }
            _ => result,
        }
    }

    /// The result of a library's search with a callback, whose own result was `test`.
    pub(super) fn searched_with(&self, call: &Call, test: &Value, mut result: Value) -> Value {
        let word = self.names.last_word(call.callee.name);
        let found = match test.branch_facts.is_some() {
            true if WORDS.searchers.has(word) => self.quantified(test),
            true if WORDS.negated_searchers.has(word) => negate(&self.quantified(test)),
            _ => return result,
        };
        result.edit().branch_facts = found.branch_facts.clone();
        result
    }

    /// Handles `any(text in data for text in denied)`: where a callback found that data lacks its
    /// argument, the data lacks each text that `element` may be.
    pub(super) fn lacking_each(&self, test: &Value, element: &Value) -> Value {
        let is_due =
            |it: &Fact| it.contexts & context::LACKS_ARGUMENT != 0 && it.contexts != context::ALL;
        let contexts = super::checks::safe_without_each(element);
        let [when_true, when_false] = [true, false].map(|truth| {
            let due = test
                .proves(truth)
                .iter()
                .filter(|it| is_due(it) && contexts != 0);
            let gained = due.map(|fact| Fact { contexts, ..fact });
            test.proves(truth).union(&gained.collect())
        });
        outcome(None, when_true, when_false)
    }

    /// Names the result of `lastIndexOf("/")`.
    pub(super) fn with_last_separator(&mut self, call: &Call, mut result: Value) -> Value {
        let is_separator = |it: &Value| it.text().is_some_and(|it| matches!(&**it, "/" | "."));
        if call.positional().any(|it| is_separator(&it.value))
            && WORDS
                .last_finders
                .has(self.names.last_word(call.callee.name))
        {
            result.edit().second_name = self.names.dotted(LAST_SEPARATOR);
        }
        result
    }

    pub(super) fn is_last_separator(&self, position: &Value) -> bool {
        self.names.last_word(position.second_name) == LAST_SEPARATOR
    }

    /// Extends facts about a trimmed text, such as `name.lstrip("-")`, to the original text.
    pub(super) fn with_untrimmed(&self, facts: Facts) -> Facts {
        let names = &*self.names;
        let is_trimmed = |key| names.entry(key).called && WORDS.trimmers.has(names.last_word(key));
        let of_wholes = facts.iter().filter(|it| is_trimmed(it.key)).map(|fact| {
            let mut key = fact.key;
            while is_trimmed(key) {
                key = names.entry(key).parent;
            }
            let is_path = fact.is_path || names.segments(key).iter().all(|it| !it.called);
            Fact {
                key,
                is_path,
                ..fact
            }
        });
        facts.union(&of_wholes.collect())
    }
}
