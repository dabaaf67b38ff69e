//! Guards that the analysis cannot interpret, but that count because failing them leaves the
//! function, as in `if not looks_ok(url): abort()`.
//!
//! It is not known which answer of such a test is the good one, so both get a pending mark. If only
//! one branch continues, the mark is confirmed there. Otherwise it is dropped.

use super::call_site::Call;
use super::interpreter::Interpreter;
use crate::rules::model::{Contexts, context};
use crate::solve::domain::{
    BranchFacts, Constant, Fact, Facts, Name, Origin, Symbol, Taint, Target, Value,
};
use crate::solve::models::vocabulary::{WORDS, Words};

/// Each pending mark, and what confirming it gives.
const CONFIRMED: [(Contexts, Contexts); 3] = [
    (
        context::PENDING_ADDRESS,
        context::URL | context::ADDRESS_TESTED,
    ),
    (context::PENDING_HOST, context::HOST_TESTED),
    (context::PENDING_DATA, context::TESTED),
];

/// The facts after an `if` in which one branch left the function.
pub fn confirmed(facts: &Facts, before: &Facts) -> Facts {
    settled(facts, before, |pending| {
        let due = CONFIRMED.iter().filter(|it| it.0 & pending != 0);
        due.fold(0, |all, it| all | it.1)
    })
}

/// The facts after an `if` in which every branch continued.
pub fn withdrawn(facts: &Facts, before: &Facts) -> Facts {
    settled(facts, before, |_| 0)
}

/// Replaces the pending marks that are not among those `before`.
fn settled(facts: &Facts, before: &Facts, replacement: impl Fn(Contexts) -> Contexts) -> Facts {
    if facts.iter().all(|it| pending(&it) == 0) {
        return facts.clone();
    }
    let each = facts.iter().map(|fact| {
        let earlier = before.iter().filter(|it| it.key == fact.key);
        let new = earlier.fold(pending(&fact), |new, it| new & !pending(&it));
        Fact {
            contexts: fact.contexts & !new | replacement(new),
            ..fact
        }
    });
    each.filter(|it| it.contexts != 0).collect()
}

fn pending(fact: &Fact) -> Contexts {
    match fact.contexts {
        context::ALL => 0,
        some => some & context::PENDING,
    }
}

/// Adds facts to what a test proves, both when it is true and when it is false.
pub fn on_both_branches(facts: &Facts, test: Value) -> Value {
    match facts.is_empty() {
        true => test,
        false => {
            let at_start = test
                .branch_facts
                .as_ref()
                .and_then(|it| it.at_start.clone());
            let mut test = facts.attach_to(&test);
            if let (Some(branch_facts), Some(at_start)) = (&mut test.edit().branch_facts, at_start)
            {
                std::rc::Rc::make_mut(branch_facts).at_start = Some(at_start.union(facts));
            }
            test
        }
    }
}

/// Facts that mark exactly the data in a value, and not the data that it was computed from.
pub fn marked(value: &Value, contexts: Contexts) -> Facts {
    let is_followed = |it: &&Taint| it.origin != Origin::Unknown && it.safe != context::ALL;
    let taints = value.taints.iter().filter(is_followed);
    let facts = taints.map(|taint| Fact {
        origin: taint.origin,
        key: taint.key,
        is_path: taint.key == taint.path,
        contexts,
        after: 0,
    });
    facts.filter(|it| it.key != Name::NONE).collect()
}

impl Interpreter<'_, '_> {
    /// Whether one of these words names a step by which the data was computed.
    pub(super) fn went_through(&self, taint: &Taint, words: &Words) -> bool {
        let entry = |name| self.names.entry(name);
        let steps = std::iter::successors(Some(entry(taint.key)), |it| Some(entry(it.parent)));
        (steps.take_while(|it| it.length > 0)).any(|it| words.has(self.names.word(it.symbol)))
    }

    /// Whether the data is the path of a parsed URL, which names a host only if it starts with `//`.
    pub(super) fn is_local_part(&self, taint: &Taint) -> bool {
        let steps = self.names.segments(taint.key);
        let mut computed = steps.iter().skip_while(|it| !it.called).skip(1);
        !taint.is_exact() && computed.any(|it| WORDS.local_parts.has(self.names.word(it.symbol)))
    }

    /// The marks for a test of a URL's host, or of the address that a host has.
    fn marks_for_host(&self, value: &Value) -> Facts {
        let is_host = WORDS.host_parts.has(self.names.last_word(value.name));
        let followed = value
            .taints
            .iter()
            .filter(|it| it.origin != Origin::Unknown);
        followed.fold(Facts::default(), |facts, taint| {
            let marks = if self.went_through(taint, &WORDS.address_parts) {
                context::PENDING_ADDRESS | context::ADDRESS_TESTED
            } else if is_host || self.went_through(taint, &WORDS.host_parts) {
                context::PENDING_HOST
            } else {
                return facts;
            };
            facts.union(&Facts::about(&Value::tainted(vec![*taint]), marks, 0))
        })
    }

    /// Adds marks to the result of testing `tested` against `other`, if that tests a host or an
    /// address.
    pub(super) fn with_host_marks(&self, tested: &Value, other: &Value, test: Value) -> Value {
        let is_blank =
            other.constant == Constant::Null || other.text().is_some_and(|it| it.is_empty());
        if tested.taints.is_empty() || is_blank {
            return test;
        }
        let mut facts = self.marks_for_host(tested);
        // A helper's parameter may be a host.
        let may_be_host = !facts.is_empty() || tested.has_parameter();
        if test
            .proves(true)
            .iter()
            .any(|it| it.contexts & context::URL != 0)
        {
            // An allow-list proves nothing when it fails, so it gets no pending mark.
            facts = facts
                .iter()
                .filter(|it| it.contexts != context::PENDING_HOST)
                .collect();
        }
        let listed = other.shape.iter().flat_map(|it| it.parts());
        let mut texts = listed.chain([other]).flat_map(Value::texts);
        if may_be_host && texts.any(|it| is_private_range(it)) {
            facts = facts.union(&Facts::about(tested, context::ADDRESS_TESTED, 0));
        }
        on_both_branches(&facts, test)
    }

    /// The marks for branching on a library's property of the data, such as `address.is_loopback`.
    pub(super) fn marks_for_property(&self, verdict: &Value) -> Facts {
        let is_verdict = |taint: &&Taint| {
            let last = self.names.entry(taint.key);
            let word = self.names.word(last.symbol);
            let is_part = WORDS.host_parts.has(word) || WORDS.address_parts.has(word);
            (last.called || word.starts_with("is")) && !is_part && last.symbol != Symbol::ELEMENT
        };
        let verdicts: Vec<_> = verdict.taints.iter().filter(is_verdict).copied().collect();
        match verdicts.is_empty() {
            true => Facts::default(),
            false => self.marks_for_host(&Value::tainted(verdicts)),
        }
    }

    /// Adds marks to a library's predicate on a host or an address, such as `isLoopbackAddress()`.
    pub(super) fn mark_host_predicate(&self, call: &Call, answer: Value) -> Value {
        let word = self.names.last_word(call.callee.name);
        let is_question = word.starts_with("is") || word.starts_with("Is") || word.ends_with('?');
        if !is_question || WORDS.presence_tests.has(word) {
            return answer;
        }
        let inputs = call.receiver.iter().chain(&call.arguments);
        let facts = inputs.fold(Facts::default(), |all, it| {
            all.union(&self.marks_for_host(&it.value))
        });
        on_both_branches(&facts, answer)
    }

    /// Adds marks to the result of a project's function that was passed a host, and may have
    /// checked it.
    pub(super) fn mark_host_arguments(&mut self, call: &Call, result: Value) -> Value {
        if matches!(call.callee.target, Target::Class(_)) || result.is_followed() {
            return result;
        }
        let each = call.arguments.iter();
        let facts = each.fold(Facts::default(), |all, it| {
            all.union(&self.marks_for_host(&it.value))
        });
        if facts.is_empty() {
            return result;
        }
        // If it found the host on an allow-list, the whole URL is safe.
        let sides = [true, false].map(|truth| self.with_hosts(call, result.proves(truth)));
        self.assume_facts(&self.with_hosts(call, &self.frame.environment.facts));
        if [result.proves(true), result.proves(false)] != [&sides[0], &sides[1]] {
            let ([when_true, when_false], mut result) = (sides, result);
            result.edit().branch_facts = BranchFacts::new(when_true, when_false);
            return result;
        }
        // A function that returns nothing can reject the host only by throwing.
        if result.constant == Constant::Null {
            self.assume_facts(&confirmed(&facts, &Facts::default()));
            return result;
        }
        on_both_branches(&facts, result)
    }

    /// Extends facts about a host among the arguments to the URL that the host came from.
    fn with_hosts(&self, call: &Call, facts: &Facts) -> Facts {
        let is_allow_listed = |taint: &Taint| {
            (facts.iter()).any(|it| it.key == taint.key && it.contexts == context::ALL)
        };
        let hosts = call.arguments.iter().map(|it| &it.value);
        let allowed = hosts.filter(|it| it.taints.iter().any(is_allow_listed));
        allowed.fold(facts.clone(), |all, it| all.union(&self.part_checked(it)))
    }

    pub(super) fn assume_facts(&mut self, facts: &Facts) {
        self.frame.environment.facts = self.frame.environment.facts.union(facts);
    }
}

/// Whether a text or a regular expression contains the start of a private address, such as
/// `192.168`.
fn is_private_range(text: &str) -> bool {
    let text = text[..text.floor_char_boundary(400)].replace('\\', "");
    WORDS.private_ranges.iter().any(|it| text.contains(it))
}
