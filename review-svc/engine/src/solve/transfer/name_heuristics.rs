//! Guesses from a callee's name that it checks or escapes its arguments, such as `is_valid_name`.
//! Such a guess lowers a finding's severity, and does not remove the finding.

use super::call_site::Call;
use super::early_exits::{marked, on_both_branches};
use super::interpreter::Interpreter;
use super::resolve::Callee;
use crate::rules::model::{Contexts, DataForm, Effect, Role, context};
use crate::solve::domain::{BranchFacts, Constant, Facts, Meaning, Taint, Value};
use crate::solve::models::vocabulary::{WORDS, Words};

/// A function with fewer nodes than this is simple enough to be judged by its body alone.
const SIMPLE_NODES: u32 = 60;

fn holds_any(word: &str, stems: &Words) -> bool {
    stems.iter().any(|it| word.contains(it))
}

/// Facts that mark the data in a call's arguments, except data that is part of a longer string.
fn arguments_marked(call: &Call, contexts: Contexts) -> Facts {
    let mut taints = Vec::new();
    for input in &call.arguments {
        (input.value)
            .each_taint(&mut |it| taints.extend((!it.has_form(DataForm::Built)).then_some(*it)));
    }
    marked(&Value::tainted(taints), contexts)
}

impl Interpreter<'_, '_> {
    /// A long, public function of the project that is named like a check or like an escape.
    pub(super) fn guess_from_project_name(
        &mut self,
        call: &Call,
        callees: &[Callee],
        result: Value,
    ) -> Value {
        let [callee] = callees else { return result };
        let function = self.program.function(callee.routine);
        let is_given_data = call.arguments.iter().any(|it| it.value.is_followed());
        if function.private || function.size < SIMPLE_NODES || !is_given_data {
            return result;
        }
        let word = self.program.name(callee.routine).to_ascii_lowercase();
        // The rules' name patterns for libraries apply to the project's functions too.
        let meanings = self.meanings_of(&call.callee);
        let is_guard = |it: &Meaning| matches!(it.role, Role::Guard(_));
        let is_sanitizer = |it: &Meaning| matches!(it.role, Role::Sanitizer(_));
        if result.is_followed() {
            // It escapes on some paths, so the other paths probably need no escaping.
            let escapes = |it: &Taint| !it.is_raw() && it.safe != context::ALL;
            let is_escape =
                holds_any(&word, &WORDS.escape_stems) || meanings.iter().any(is_sanitizer);
            return match is_escape && result.any_taint(&escapes) {
                true => result
                    .map_taints(&mut |it| it.safe |= if it.is_raw() { context::TESTED } else { 0 }),
                false => result,
            };
        } else if !holds_any(&word, &WORDS.check_stems) && !meanings.iter().any(is_guard) {
            return result;
        } else if result.constant == Constant::Null {
            self.assume_facts(&arguments_marked(call, context::TESTED));
            return result;
        }
        on_both_branches(&arguments_marked(call, context::PENDING_DATA), result)
    }

    /// A library's function that is named like a check, or that finds or takes a record.
    pub(super) fn guess_from_library_name(
        &mut self,
        call: &Call,
        meanings: &[Meaning],
        mut result: Value,
    ) -> Value {
        let receiver = call.receiver.as_ref().map(|it| &it.value);
        let mut found = receiver.map_or_else(Facts::default, |it| it.proves(true).clone());
        if found.is_empty() && !call.arguments.iter().any(|it| it.value.is_followed()) {
            return result;
        }
        let word = self.names.last_word(call.callee.name).to_ascii_lowercase();
        let is_described = meanings.iter().any(|it| match it.role {
            Role::Function(index) => self.model.functions[index].effect != Effect::Lookup,
            role => matches!(role, Role::Guard(_)),
        });
        let is_finder = WORDS.record_finders.iter().any(|it| word.starts_with(it))
            && !holds_any(&word, &WORDS.loose_finder_stems);
        let insists = holds_any(&word, &WORDS.insisting_stems);
        if !is_described && holds_any(&word, &WORDS.check_stems) && result.branch_facts.is_none() {
            return on_both_branches(&arguments_marked(call, context::PENDING_DATA), result);
        } else if !is_described && is_finder {
            found = found.union(&arguments_marked(call, context::TESTED));
        } else if !WORDS.record_takers.has(&word) && !insists {
            return result;
        }
        if insists {
            self.assume_facts(&found);
        } else if !found.is_empty() && result.branch_facts.is_none() {
            result.edit().branch_facts = BranchFacts::new(found, Facts::default());
        }
        result
    }
}
