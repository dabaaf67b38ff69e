//! Checks as repairs: what a test proves about the data that it tests.

use std::rc::Rc;

use super::Solver;
use super::names::{Name, Names};
use super::taint::{Origin, Taint};
use super::value::{Constant, Data, HOLE, Value};
use crate::ir::Operator;
use crate::rules::model::{Contexts, context};

/// Beyond this the oldest facts are forgotten, which can only add findings.
const MAXIMUM_FACTS: usize = 24;

/// The parts of a parsed URL that decide where it leads.
pub const HOST_PARTS: [&str; 9] = [
    "netloc",
    "host",
    "hostname",
    "origin",
    "Host",
    "Hostname",
    "getHost",
    "getAuthority",
    "host_str",
];

/// The data under `key` is safe for `contexts`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fact {
    pub origin: Origin,
    pub key: Name,
    /// Whether the key is the data as it arrived, and so means something to a caller.
    pub is_path: bool,
    pub contexts: Contexts,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Facts(Option<Rc<[Fact]>>);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tests {
    pub when_true: Facts,
    pub when_false: Facts,
    /// Set if the value is a position, which is negative when nothing was found. It then holds
    /// what a position of zero proves.
    pub at_start: Option<Facts>,
}

impl FromIterator<Fact> for Facts {
    fn from_iter<T: IntoIterator<Item = Fact>>(facts: T) -> Self {
        let mut all: Vec<Fact> = Vec::new();
        for fact in facts {
            match all.iter_mut().find(|known| known.key == fact.key) {
                Some(known) => known.contexts |= fact.contexts,
                None => all.push(fact),
            }
        }
        let kept = &all[all.len().saturating_sub(MAXIMUM_FACTS)..];
        Self((!kept.is_empty()).then(|| kept.into()))
    }
}

impl Facts {
    /// That a value is safe for some contexts. A check for one context, such as a test of a
    /// path's start, is made on a derived form and vouches for the data as it arrived.
    pub fn about(value: &Value, contexts: Contexts, after: Contexts) -> Self {
        let taints = value
            .taints
            .iter()
            .filter(|taint| taint.safe & after == after);
        let facts = taints.map(|taint| {
            let key = if contexts == context::ALL {
                taint.key
            } else {
                taint.path
            };
            Fact {
                origin: taint.origin,
                key,
                is_path: key == taint.path,
                contexts,
            }
        });
        facts
            .filter(|fact| fact.key != Name::NONE && contexts != 0)
            .collect()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn iter(&self) -> impl Iterator<Item = Fact> {
        self.0.iter().flat_map(|facts| facts.iter().copied())
    }

    pub fn union(&self, other: &Self) -> Self {
        match (&self.0, &other.0) {
            (_, None) => self.clone(),
            (None, _) => other.clone(),
            _ => self.iter().chain(other.iter()).collect(),
        }
    }

    pub fn intersect(&self, other: &Self) -> Self {
        if self == other {
            return self.clone();
        }
        let common = self.iter().filter_map(|fact| {
            let contexts = fact.contexts & other.iter().find(|it| it.key == fact.key)?.contexts;
            (contexts != 0).then_some(Fact { contexts, ..fact })
        });
        common.collect()
    }

    /// The value, with what these facts prove about it.
    pub fn apply(&self, value: Value, names: &Names) -> Value {
        let Some(facts) = &self.0 else { return value };
        let gained = |taint: &Taint| {
            let key = if taint.key == Name::NONE {
                taint.path
            } else {
                taint.key
            };
            let holding = facts.iter().filter(|fact| {
                fact.contexts & !taint.safe != 0 && names.starts_with(key, fact.key)
            });
            holding.fold(0, |all, fact| all | fact.contexts)
        };
        if !value.any_taint(&|taint| gained(taint) != 0) {
            return value;
        }
        value.map_taints(&mut |taint| taint.safe |= gained(taint))
    }
}

impl Tests {
    pub fn new(when_true: Facts, when_false: Facts) -> Option<Rc<Self>> {
        let proves = !when_true.is_empty() || !when_false.is_empty();
        proves.then(|| {
            Rc::new(Self {
                when_true,
                when_false,
                at_start: None,
            })
        })
    }

    /// A value that is never true has no say in what being true proves.
    pub fn join(left: &Value, right: &Value) -> Option<Rc<Self>> {
        if left.tests == right.tests {
            return left.tests.clone();
        }
        let side = |truth: bool| match (left.truth(), right.truth()) {
            (Some(known), _) if known != truth && right.truth() != Some(known) => {
                right.proves(truth).clone()
            }
            (_, Some(known)) if known != truth && left.truth() != Some(known) => {
                left.proves(truth).clone()
            }
            _ => left.proves(truth).intersect(right.proves(truth)),
        };
        Self::new(side(true), side(false))
    }
}

impl Value {
    pub fn proves(&self, truth: bool) -> &Facts {
        match &self.tests {
            Some(tests) if truth => &tests.when_true,
            Some(tests) => &tests.when_false,
            None => &Facts(None),
        }
    }
}

/// The result of a test.
pub fn outcome(truth: Option<bool>, when_true: Facts, when_false: Facts) -> Value {
    let constant = truth.map_or(Constant::Unknown, Constant::Bool);
    Data {
        constant,
        tests: Tests::new(when_true, when_false),
        ..Data::default()
    }
    .into()
}

pub fn negate(value: &Value) -> Value {
    let (when_true, when_false) = (value.proves(false).clone(), value.proves(true).clone());
    outcome(value.truth().map(|truth| !truth), when_true, when_false)
}

fn affirm(value: &Value) -> Value {
    outcome(
        value.truth(),
        value.proves(true).clone(),
        value.proves(false).clone(),
    )
}

/// `position < 0` and its like.
pub fn order(operator: Operator, left: &Value, right: &Value) -> Value {
    match (operator, &right.constant) {
        _ if left.tests.is_none() => Value::default(),
        (Operator::Less, Constant::Integer(0)) | (Operator::LessOrEqual, Constant::Integer(-1)) => {
            negate(left)
        }
        (Operator::GreaterOrEqual, Constant::Integer(0))
        | (Operator::Greater, Constant::Integer(-1)) => affirm(left),
        _ => Value::default(),
    }
}

impl Solver<'_> {
    pub(super) fn equals(&mut self, left: &Value, right: &Value) -> Value {
        use Constant::{Bool, Integer, Null, Text};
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
            if !against.is_tainted() {
                when_true = when_true.union(&Facts::about(tested, context::ALL, 0));
            }
            when_true = when_true.union(&self.host_checked(tested));
        }
        outcome(truth, when_true, Facts::default())
    }

    fn host_checked(&self, value: &Value) -> Facts {
        let is_host = HOST_PARTS.contains(&self.names.last_word(value.name));
        Facts::about(
            value,
            if is_host {
                context::URL | context::REDIRECT
            } else {
                0
            },
            0,
        )
    }

    /// Either an allow-list, which holds the data, or a deny-list, whose entry the data holds.
    pub(super) fn contains(&mut self, whole: &Value, part: &Value) -> Value {
        let truth = match (whole.certain(), part.certain()) {
            (Constant::Text(whole), Constant::Text(part)) => Some(whole.contains(&**part)),
            _ => None,
        };
        let when_true = match whole.any_taint(&Taint::is_source) {
            true => Facts::default(),
            false => Facts::about(part, context::ALL, 0).union(&self.host_checked(part)),
        };
        let denied = part
            .texts()
            .iter()
            .fold(0, |all, text| all | safe_without(text));
        outcome(truth, when_true, Facts::about(whole, denied, 0))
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
        let known = start.texts().first().map_or("", |it| it);
        if known.starts_with("..") {
            return outcome(
                None,
                Facts::default(),
                Facts::about(text, context::PATH, context::NORMALISED),
            );
        } else if known == "//" {
            return outcome(
                None,
                Facts::default(),
                Facts::about(text, context::REDIRECT, 0),
            );
        }
        let is_configured = known.is_empty() || known.starts_with(HOLE);
        let mut when_true = Facts::default();
        if known != "/" {
            when_true = Facts::about(text, context::PATH, context::NORMALISED);
        }
        if !start.any_taint(&Taint::is_source)
            && (is_configured || super::strings::fixes_host(known))
        {
            when_true = when_true.union(&Facts::about(text, context::URL | context::REDIRECT, 0));
        }
        outcome(None, when_true, Facts::default())
    }

    pub(super) fn ends_with(&mut self, text: &Value) -> Value {
        outcome(None, self.host_checked(text), Facts::default())
    }

    /// A regular expression that covers all of the text and admits no wildcard is an allow-list.
    /// One that looks for dangerous characters is a deny-list.
    pub(super) fn regex_test(&mut self, regex: &Value, text: &Value, matches_all: bool) -> Value {
        let all = || Facts::about(text, context::ALL, 0).union(&self.host_checked(text));
        let Some(pattern) = regex.texts().first().filter(|it| !it.starts_with(HOLE)) else {
            return outcome(None, all(), Facts::default());
        };
        let pattern = pattern
            .trim_start_matches("(?g)")
            .trim_start_matches("(?i)");
        let is_anchored = pattern.starts_with('^') || pattern.starts_with("\\A");
        let is_closed = ["$", "\\Z", "\\z"].iter().any(|end| pattern.ends_with(end));
        let plain = pattern.replace("\\.", "");
        let is_open = [".*", ".+", "\\S", "[^"]
            .iter()
            .any(|any| plain.contains(any));
        if (matches_all || is_closed) && !is_open {
            return outcome(None, all(), Facts::default());
        } else if is_anchored && super::strings::fixes_host(&pattern[1..].replace(['\\', '?'], ""))
        {
            return outcome(
                None,
                Facts::about(text, context::URL | context::REDIRECT, 0),
                Facts::default(),
            );
        }
        let denied = match pattern.starts_with("[^") {
            true => context::ALL,
            false => (["..", "'", "<", ";"].iter())
                .filter(|sign| pattern.replace('\\', "").contains(**sign))
                .fold(0, |all, sign| {
                    all | safe_without(sign) | if *sign == ";" { context::SHELL } else { 0 }
                }),
        };
        outcome(None, Facts::default(), Facts::about(text, denied, 0))
    }
}

/// The contexts in which data can do no harm if it lacks this text.
fn safe_without(text: &str) -> Contexts {
    match text {
        ".." | "../" | "/" | "/.." | "/../" => context::PATH,
        "'" => context::XPATH | context::SQL,
        "<" => context::HTML,
        _ => 0,
    }
}
