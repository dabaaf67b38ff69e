//! Guards: what comparing data, or searching in it, proves about it.

use std::rc::Rc;

use super::early_exits::on_both_branches;
use super::interpreter::Interpreter;
use super::strings::START;
use crate::ir::Operator;
use crate::rules::characters::Characters;
use crate::rules::model::{Contexts, Role, context};
use crate::solve::domain::{
    BranchFacts, Constant, Fact, Facts, HOLE, Name, Origin, Symbol, Taint, Value, ValueData,
    affirm, negate, outcome,
};
use crate::solve::models::alphabets::marks_of;
use crate::solve::models::vocabulary::{WORDS, Words};

/// The key that leads from a JavaScript object to its prototype.
pub const PROTOTYPE_KEY: &str = "__proto__";

/// The characters that let text become a further shell command.
const SHELL_METACHARACTERS: [char; 5] = [';', '|', '&', '`', '$'];

impl Interpreter<'_, '_> {
    /// Adds what using a value as a condition proves. False data is empty and so harmless, and a
    /// URL without a host stays on this site.
    pub(super) fn tested(&self, mut value: Value) -> Value {
        if value.branch_facts.is_some() || value.taints.is_empty() {
            return value;
        }
        let examined = self.marks_for_property(&value);
        if !examined.is_empty() {
            return on_both_branches(&examined, value);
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
        value.edit().branch_facts = BranchFacts::new(Facts::default(), when_false);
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
            if let Some(branch_facts) = tested.branch_facts.as_ref().filter(|_| truth.is_none()) {
                match (&against.constant, &branch_facts.at_start) {
                    (Integer(0), Some(facts)) => {
                        // For a redirect, it is enough that the target does not start with `//`.
                        let local = branch_facts
                            .when_false
                            .iter()
                            .filter(|it| it.contexts == context::REDIRECT);
                        return outcome(None, facts.clone(), local.collect());
                    }
                    (Null | Bool(false) | Integer(-1 | 0), _) => return negate(tested),
                    (Bool(true) | Integer(1), None) => return affirm(tested),
                    _ => {}
                }
            }
            if truth.is_none() && self.names.last_word(tested.name) == START {
                return self.starts_with(tested, against);
            } else if !tested.taints.is_empty() {
                when_true = (when_true.union(&self.equal_to(against, tested)))
                    .union(&self.part_checked(tested));
            }
        }
        let when_false = (self.differs_from(left, right)).union(&self.differs_from(right, left));
        let test = self.with_host_marks(left, right, outcome(truth, when_true, when_false));
        self.with_host_marks(right, left, test)
    }

    /// What holds for each piece of data in `tested` if that equals `against`.
    fn equal_to(&self, against: &Value, tested: &Value) -> Facts {
        tested.taints.iter().fold(Facts::default(), |facts, taint| {
            let piece = Value::tainted(vec![*taint]);
            let contexts = self.safety_of(against, &piece);
            let facts = facts.union(&Facts::about(&piece, contexts, 0));
            // A normalised path that equals a known path is safe, like one that starts with it.
            match contexts == context::ALL && taint.safe & context::NORMALISED != 0 {
                true if taint.safe != context::ALL && taint.key != taint.path => {
                    facts.union(&Facts::about(&piece, context::PATH, 0))
                }
                _ => facts,
            }
        })
    }

    /// The contexts that `tested` is safe for if it equals `against`. Data from no source counts as
    /// a constant, unless it was derived from the tested data, as in `name == basename(name)`.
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

    /// A guard on a URL's host covers the URL, and one on a normalised path's directory covers the
    /// path.
    pub(super) fn part_checked(&self, value: &Value) -> Facts {
        if self.is_one_of(value, &WORDS.host_parts) {
            Facts::about(value, context::URL | context::REDIRECT, 0)
        } else if self.is_one_of(value, &WORDS.directory_parts) {
            Facts::about(value, context::PATH, context::NORMALISED)
        } else if (value.taints.iter()).any(|it| self.went_through(it, &WORDS.host_parts)) {
            // It may be the host without its port, or only its first label.
            Facts::about(value, context::HOST_TESTED, 0)
        } else {
            self.extension_checked(value)
        }
    }

    /// A guard on the end of a text also counts as one on a file name's extension.
    pub(super) fn end_checked(&self, text: &Value) -> Facts {
        (self.part_checked(text)).union(&Facts::about(text, context::UPLOAD, 0))
    }

    /// A guard on an extension covers the file name, or the upload, that it was taken from.
    fn extension_checked(&self, value: &Value) -> Facts {
        let is_extension = |taint: &&Taint| {
            let last = self.names.entry(taint.key);
            let is_slice = last.symbol == Symbol::ELEMENT && last.called;
            is_slice
                || self.went_through(taint, &WORDS.extension_parts)
                || self.went_through(taint, &WORDS.splitters)
        };
        let extensions = value.taints.iter().filter(is_extension).copied().collect();
        let facts = Facts::about(&Value::tainted(extensions), context::UPLOAD, 0);
        let of_wholes = facts.iter().map(|fact| {
            let last = self.names.entry(fact.key);
            let is_step = last.called || WORDS.extension_parts.has(self.names.word(last.symbol));
            match is_step && ![Name::UNKNOWN, Name::ROOT].contains(&last.parent) {
                true => Fact {
                    key: last.parent,
                    ..fact
                },
                false => fact,
            }
        });
        of_wholes.collect()
    }

    /// `part in whole`. It is an allow-list if `part` is the data, and a deny-list if `whole` is.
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
        } else {
            self.listed_in(whole, part)
        };
        // A normalised path that contains one of the server's directories is usually inside it.
        let when_true = match part.texts().is_empty() && !part.is_followed() && !whole.is_list() {
            true => when_true.union(&Facts::about(whole, context::PATH, context::NORMALISED)),
            false => when_true,
        };
        let (texts, mut denied) = (part.texts(), safe_without_each(part));
        let is_callback = self.program.name(self.frame.routine).is_empty();
        if is_callback && self.is_own_parameter(part) {
            denied |= context::LACKS_ARGUMENT;
        }
        let mut when_false = Facts::about(whole, denied, 0);
        if texts.iter().any(|it| matches!(&**it, ".." | PROTOTYPE_KEY)) {
            when_false = self.with_unsplit(&when_false);
        }
        for entry in entries(whole).take_while(|_| !part.taints.is_empty()) {
            when_false = when_false.union(&self.differs_from(part, entry));
        }
        let test = self.with_host_marks(part, whole, outcome(truth, when_true, when_false));
        self.with_host_marks(whole, part, test)
    }

    /// What holds for data that is found in a list or a table.
    pub(super) fn listed_in(&self, list: &Value, part: &Value) -> Facts {
        if part.taints.is_empty() || self.safety_of(list, part) != context::ALL {
            return Facts::default();
        }
        self.allow_listed(part)
    }

    /// The facts that hold if the value is on an allow-list.
    pub(super) fn allow_listed(&self, value: &Value) -> Facts {
        (self.with_untrimmed(Facts::about(value, context::ALL, 0))).union(&self.part_checked(value))
    }

    fn is_own_parameter(&self, value: &Value) -> bool {
        matches!(value.taints[..], [Taint { origin: Origin::Parameter(routine, _), .. }] if routine == self.frame.routine)
    }

    /// What holds for a collection that has no entry in common with a deny-list.
    pub(super) fn lacks_all(&mut self, whole: &Value, denied: &Value) -> Facts {
        entries(denied).fold(Facts::default(), |facts, entry| {
            facts.union(self.contains(whole, entry).proves(false))
        })
    }

    /// The facts that hold if a key or a path segment differs from `text`, such as `..` or
    /// `__proto__`.
    fn differs_from(&self, segment: &Value, text: &Value) -> Facts {
        let is_segment = |taint: &Taint| {
            let entry = self.names.entry(taint.key);
            entry.symbol == Symbol::ELEMENT
                && WORDS.splitters.has(self.names.last_word(entry.parent))
        };
        match text.certain() {
            Constant::Text(text) if &**text == ".." && segment.taints.iter().all(is_segment) => {
                self.with_unsplit(&Facts::about(segment, context::PATH, 0))
            }
            Constant::Text(text) if &**text == ".." => Facts::about(segment, context::NOT_DOTS, 0),
            _ if text.texts().iter().any(|it| &**it == PROTOTYPE_KEY) => {
                Facts::about(segment, context::PROTOTYPE, 0)
            }
            _ => Facts::default(),
        }
    }

    /// Whether the value is the list that a text was split into.
    pub(super) fn is_split_text(&self, value: &Value) -> bool {
        let is_split = |it: &Taint| {
            self.names.entry(it.key).called && WORDS.splitters.has(self.names.last_word(it.key))
        };
        !value.taints.is_empty() && value.taints.iter().all(is_split)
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

    pub(super) fn contains_any(&self, whole: &Value, characters: &Value) -> Value {
        let each = characters.texts().iter().map(|it| safe_without_any(it));
        let denied = Facts::about(whole, each.reduce(|all, it| all & it).unwrap_or(0), 0);
        outcome(None, Facts::default(), denied)
    }

    pub(super) fn index_of(&mut self, whole: &Value, part: &Value) -> Value {
        let (found, start) = (self.contains(whole, part), self.starts_with(whole, part));
        let branch_facts = BranchFacts {
            when_true: found.proves(true).clone(),
            when_false: found.proves(false).clone(),
            at_start: Some(start.proves(true).clone()),
        };
        ValueData {
            branch_facts: Some(Rc::new(branch_facts)),
            ..ValueData::default()
        }
        .into()
    }

    pub(super) fn starts_with(&mut self, text: &Value, start: &Value) -> Value {
        self.with_host_marks(text, start, self.start_compared(text, start))
    }

    fn start_compared(&self, text: &Value, start: &Value) -> Value {
        // Python takes a tuple of starts.
        let choices = start.shape.as_ref().and_then(|it| it.any_part());
        let start = choices.as_ref().unwrap_or(start);
        let inside = Facts::about(text, context::PATH, context::NORMALISED);
        if start.texts().iter().any(|it| it.starts_with("..")) {
            return outcome(None, Facts::default(), inside);
        } else if start.texts().iter().any(|it| &**it == "//") {
            let local = Facts::about(text, context::REDIRECT, 0);
            return outcome(None, Facts::default(), local);
        } else if start
            .text()
            .is_some_and(|it| it.starts_with('_') && PROTOTYPE_KEY.starts_with(&**it))
        {
            return outcome(
                None,
                Facts::default(),
                Facts::about(text, context::PROTOTYPE, 0),
            );
        }
        let is_fixed =
            |it: &str| it.is_empty() || it.starts_with(HOLE) || super::strings::fixes_host(it);
        let (mut when_true, when_false) = match start.texts().iter().any(|it| &**it == "/") {
            true => (Facts::default(), Facts::about(text, context::UNROOTED, 0)),
            false => (inside, Facts::default()),
        };
        if !start.has_source() && start.texts().iter().all(|it| is_fixed(it)) {
            when_true = when_true.union(&Facts::about(text, context::URL | context::REDIRECT, 0));
        }
        outcome(None, when_true, when_false)
    }

    pub(super) fn ends_with(&mut self, text: &Value, end: &Value) -> Value {
        self.with_host_marks(
            text,
            end,
            outcome(None, self.end_checked(text), Facts::default()),
        )
    }

    /// `value instanceof Integer`: a type that makes what is declared with it safe.
    pub(super) fn type_test(&mut self, value: &Value, class: &Value) -> Value {
        let meanings = self.names.meanings(class.name);
        let holds_no_text = meanings.iter().any(|it| {
            matches!(it.role, Role::Sanitizer(index) if self.model.sanitizers[index].contexts == context::ALL)
        });
        match holds_no_text {
            true => outcome(None, Facts::about(value, context::ALL, 0), Facts::default()),
            false => self.untainted.clone(),
        }
    }

    /// The outcome of one test made on every element, as by `all` or `any`.
    pub(super) fn quantified(&self, test: &Value) -> Value {
        let side = |truth| {
            self.of_segments(test.proves(truth))
                .for_all_elements(self.names)
        };
        outcome(None, side(true), side(false))
    }

    /// Elements that are each compared with `..` are the segments of a path.
    pub(super) fn of_segments(&self, facts: &Facts) -> Facts {
        let is_segment =
            |it: &Fact| it.contexts & context::NOT_DOTS != 0 && it.contexts != context::ALL;
        let segments = facts.iter().filter(is_segment).map(|fact| Fact {
            contexts: context::PATH,
            ..fact
        });
        facts.union(&self.with_unsplit(&segments.collect()))
    }
}

/// The entries that a list is known to have.
fn entries(list: &Value) -> impl Iterator<Item = &Value> {
    list.shape.iter().flat_map(|shape| shape.items())
}

/// The contexts that data is safe for if it contains none of the texts that `part` may be.
pub fn safe_without_each(part: &Value) -> Contexts {
    let texts = part.texts();
    let denied = texts.iter().fold(0, |all, text| all | safe_without(text));
    match texts
        .iter()
        .filter(|it| it.starts_with(SHELL_METACHARACTERS))
        .count()
    {
        3.. => denied | context::SHELL,
        _ => denied,
    }
}

/// The contexts that data is safe for if it does not contain this text.
fn safe_without(text: &str) -> Contexts {
    match text {
        ".." | "../" | "/" | "/.." | "/../" => context::PATH,
        "'" => context::XPATH | context::SQL,
        "<" => context::HTML,
        "//" => context::REDIRECT,
        PROTOTYPE_KEY => context::PROTOTYPE,
        // Excluding `$(` counts as excluding `$`, since command substitution starts with it.
        "$(" => safe_without("$"),
        _ if text.len() == 1 => marks_of(Characters::of(text)),
        _ => 0,
    }
}

/// The contexts that data is safe for if it contains none of these characters.
fn safe_without_any(characters: &str) -> Contexts {
    let each = characters.split_inclusive(|_| true);
    each.fold(0, |all, character| all | safe_without(character))
}
