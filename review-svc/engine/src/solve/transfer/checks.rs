//! What comparing data, or searching it, proves about it.

use std::rc::Rc;

use super::Interpreter;
use crate::ir::Operator;
use crate::rules::characters::Characters;
use crate::rules::model::{Contexts, context};
use crate::solve::domain::{
    Constant, Data, Fact, Facts, HOLE, Origin, Symbol, Taint, Tests, Value, affirm, negate, outcome,
};
use crate::solve::models::alphabets::marks_of;
use crate::solve::models::vocabulary::{WORDS, Words};

/// The name of a slice that is taken from the start of a text.
pub const START: &str = "<start>";

/// The characters that let text become a further shell command.
const SHELL_SIGNS: [char; 5] = [';', '|', '&', '`', '$'];

impl Interpreter<'_, '_> {
    /// A value as a condition. Data that is false is empty, and a URL with no host stays on this site.
    pub(super) fn tested(&self, mut value: Value) -> Value {
        if value.tests.is_some() || value.taints.is_empty() {
            return value;
        }
        let is_given = |it: &&Taint| it.is_exact() && it.origin != Origin::Unknown;
        let mut given = value.taints.iter().filter(is_given).peekable();
        let when_false = if self.is_one_of(&value, &WORDS.host_parts) {
            Facts::about(&value, context::REDIRECT, 0)
        } else if given.peek().is_some() {
            Facts::about(&Value::tainted(given.copied().collect()), context::ALL, 0)
        } else {
            return value;
        };
        value.edit().tests = Tests::new(Facts::default(), when_false);
        value
    }

    pub(super) fn equals(&mut self, left: &Value, right: &Value) -> Value {
        use Constant::{Bool, Integer, Null, Text};
        if let Some(test) = self.compared_character(Operator::Equal, left, right) {
            return test;
        }
        let truth = match (left.certain(), right.certain()) {
            (Text(a), Text(b)) => Some(a == b),
            (Integer(a), Integer(b)) => Some(a == b),
            (Bool(a), Bool(b)) => Some(a == b),
            (Null, Null) => Some(true),
            (Null, Text(text)) | (Text(text), Null) if !text.is_empty() => Some(false),
            _ => None,
        };
        let mut when_true = Facts::default();
        for (tested, against) in [(left, right), (right, left)] {
            if let Some(tests) = tested.tests.as_ref().filter(|_| truth.is_none()) {
                match (&against.constant, &tests.at_start) {
                    (Integer(0), Some(facts)) => {
                        return outcome(None, facts.clone(), Facts::default());
                    }
                    (Null | Bool(false) | Integer(-1 | 0), _) => return negate(tested),
                    (Bool(true) | Integer(1), None) => return affirm(tested),
                    _ => {}
                }
            }
            if truth.is_none() && self.names.last_word(tested.name) == START {
                return self.starts_with(tested, against);
            } else if !tested.taints.is_empty() {
                let contexts = self.safety_of(against, tested);
                when_true = (when_true.union(&Facts::about(tested, contexts, 0)))
                    .union(&self.part_checked(tested));
            }
        }
        let when_false =
            (self.segment_refused(left, right)).union(&self.segment_refused(right, left));
        outcome(truth, when_true, when_false)
    }

    /// What `tested` is safe for if it equals `against`. Data that no source supplied is as good
    /// as a constant, unless it was made from the tested data, as its base name is.
    fn safety_of(&self, against: &Value, tested: &Value) -> Contexts {
        let is_suspect = |taint: &&Taint| {
            taint.is_source()
                || tested.taints.iter().any(|it| {
                    self.names.starts_with(taint.path, it.path)
                        || self.names.starts_with(it.path, taint.path)
                })
        };
        let taints = against.all_taints();
        let suspects = taints.iter().filter(is_suspect);
        suspects.fold(context::ALL, |all, taint| all & taint.safe)
    }

    fn is_one_of(&self, value: &Value, parts: &Words) -> bool {
        parts.has(self.names.last_word(value.name))
    }

    /// A check of a URL's host, or of a normalised path's directory, vouches for the whole.
    pub(super) fn part_checked(&self, value: &Value) -> Facts {
        if self.is_one_of(value, &WORDS.host_parts) {
            Facts::about(value, context::URL | context::REDIRECT, 0)
        } else if self.is_one_of(value, &WORDS.directory_parts) {
            Facts::about(value, context::PATH, context::NORMALISED)
        } else {
            Facts::default()
        }
    }

    /// Either an allow-list, which holds the data, or a deny-list, whose entry the data holds.
    pub(super) fn contains(&mut self, whole: &Value, part: &Value) -> Value {
        if let Some(test) = self.listed_character(whole, part) {
            return test;
        }
        let truth = match (whole.certain(), part.certain()) {
            (Constant::Text(whole), Constant::Text(part)) => Some(whole.contains(&**part)),
            _ => None,
        };
        let when_true = if self.is_one_of(whole, &WORDS.ancestor_lists) {
            self.part_checked(whole)
        } else if whole.has_source() {
            Facts::default()
        } else {
            Facts::about(part, context::ALL, 0).union(&self.part_checked(part))
        };
        let texts = part.texts();
        let mut denied = texts.iter().fold(0, |all, text| all | safe_without(text));
        let is_shell_sign = |it: &&std::sync::Arc<str>| it.starts_with(SHELL_SIGNS);
        if texts.iter().filter(is_shell_sign).count() > 2 {
            denied |= context::SHELL;
        }
        let mut when_false = Facts::about(whole, denied, 0);
        if texts.iter().any(|it| &**it == "..") {
            when_false = self.with_unsplit(&when_false);
        }
        for entry in entries(whole).take_while(|_| !part.taints.is_empty()) {
            when_false = when_false.union(&self.segment_refused(part, entry));
        }
        outcome(truth, when_true, when_false)
    }

    /// What holds for a collection that has no entry in common with a deny-list.
    pub(super) fn lacks_all(&mut self, whole: &Value, denied: &Value) -> Facts {
        entries(denied).fold(Facts::default(), |facts, entry| {
            facts.union(self.contains(whole, entry).proves(false))
        })
    }

    /// What holds for a path if each of its segments differs from this text.
    fn segment_refused(&self, segment: &Value, text: &Value) -> Facts {
        let is_segment = |taint: &Taint| {
            let entry = self.names.entry(taint.key);
            entry.symbol == Symbol::ELEMENT
                && WORDS.splitters.has(self.names.last_word(entry.parent))
        };
        match text.certain() {
            Constant::Text(text) if &**text == ".." && segment.taints.iter().all(is_segment) => {
                self.with_unsplit(&Facts::about(segment, context::PATH, 0))
            }
            _ => Facts::default(),
        }
    }

    /// What holds for every segment of a path holds for the path.
    fn with_unsplit(&self, facts: &Facts) -> Facts {
        let of_segments = facts.iter().filter_map(|fact| {
            let call = self.names.entry(fact.key);
            let key = call.parent;
            (call.called && WORDS.splitters.has(self.names.last_word(fact.key)))
                .then_some(Fact { key, ..fact })
        });
        facts.union(&of_segments.collect())
    }

    pub(super) fn contains_any(&self, whole: &Value, signs: &Value) -> Value {
        let each = signs.texts().iter().map(|it| safe_without_any(it));
        let denied = Facts::about(whole, each.reduce(|all, it| all & it).unwrap_or(0), 0);
        outcome(None, Facts::default(), denied)
    }

    pub(super) fn index_of(&mut self, whole: &Value, part: &Value) -> Value {
        let (found, start) = (self.contains(whole, part), self.starts_with(whole, part));
        let tests = Tests {
            when_true: found.proves(true).clone(),
            when_false: found.proves(false).clone(),
            at_start: Some(start.proves(true).clone()),
        };
        Data {
            tests: Some(Rc::new(tests)),
            ..Data::default()
        }
        .into()
    }

    pub(super) fn starts_with(&mut self, text: &Value, start: &Value) -> Value {
        // Python takes a tuple of starts.
        let choices = start.shape.as_ref().and_then(|it| it.any_part());
        let start = choices.as_ref().unwrap_or(start);
        let inside = Facts::about(text, context::PATH, context::NORMALISED);
        if start.texts().iter().any(|it| it.starts_with("..")) {
            return outcome(None, Facts::default(), inside);
        } else if start.texts().iter().any(|it| &**it == "//") {
            let local = Facts::about(text, context::REDIRECT, 0);
            return outcome(None, Facts::default(), local);
        }
        let is_fixed =
            |it: &str| it.is_empty() || it.starts_with(HOLE) || super::strings::fixes_host(it);
        let mut when_true = match start.texts().iter().any(|it| &**it == "/") {
            true => Facts::default(),
            false => inside,
        };
        if !start.has_source() && start.texts().iter().all(|it| is_fixed(it)) {
            when_true = when_true.union(&Facts::about(text, context::URL | context::REDIRECT, 0));
        }
        outcome(None, when_true, Facts::default())
    }

    pub(super) fn ends_with(&mut self, text: &Value) -> Value {
        outcome(None, self.part_checked(text), Facts::default())
    }

    /// The outcome of one test made on every element, as by `all` or `any`.
    pub(super) fn quantified(&self, test: &Value) -> Value {
        let side = |truth| test.proves(truth).for_all_elements(self.names);
        outcome(None, side(true), side(false))
    }
}

/// The entries that a list is known to have.
fn entries(list: &Value) -> impl Iterator<Item = &Value> {
    list.shape.iter().flat_map(|shape| shape.items())
}

/// The contexts in which data can do no harm if it lacks this text.
fn safe_without(text: &str) -> Contexts {
    match text {
        ".." | "../" | "/" | "/.." | "/../" => context::PATH,
        "'" => context::XPATH | context::SQL,
        "<" => context::HTML,
        // Any command that is substituted starts so.
        "$(" => safe_without("$"),
        _ if text.len() == 1 => marks_of(Characters::of(text)),
        _ => 0,
    }
}

/// The contexts in which data can do no harm if it lacks each of these characters.
fn safe_without_any(signs: &str) -> Contexts {
    let each = signs.split_inclusive(|_| true);
    each.fold(0, |all, sign| all | safe_without(sign))
}
