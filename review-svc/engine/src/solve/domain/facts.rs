//! Checks as repairs: the facts that hold on a path, and those that a value's truth proves.

use std::rc::Rc;

use smallvec::SmallVec;

use super::{Constant, Data, Name, Names, Origin, Symbol, Taint, Value};
use crate::ir::Operator;
use crate::rules::model::{Contexts, context};
use crate::solve::models::vocabulary::WORDS;

/// Beyond this the oldest facts are forgotten, which can only add findings.
const MAXIMUM_FACTS: usize = 24;

/// The data under `key` is safe for `contexts`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fact {
    pub origin: Origin,
    pub key: Name,
    /// Whether the key is the data as it arrived, and so means something to a caller.
    pub is_path: bool,
    pub contexts: Contexts,
    /// What a caller must have done to its argument first, such as normalising a path.
    pub after: Contexts,
}

impl Fact {
    fn is_like(&self, other: &Self) -> bool {
        (self.key, self.after) == (other.key, other.after)
    }

    /// The data that it vouches for: a check of an entry's name is a check of the entry.
    fn subject(&self, names: &Names) -> Name {
        let is_entry = self.contexts & context::PATH != 0
            && self.contexts != context::ALL
            && names.entry(names.entry(self.key).parent).symbol == Symbol::ELEMENT
            && WORDS.entry_names.has(names.last_word(self.key));
        if is_entry {
            names.entry(self.key).parent
        } else {
            self.key
        }
    }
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
            match all.iter_mut().find(|known| known.is_like(&fact)) {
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
        let may_be_ready = |taint: &&Taint| taint.safe & after == after || taint.is_parameter();
        let taints = value.taints.iter().filter(may_be_ready);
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
                after: after & !taint.safe,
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
            let contexts = fact.contexts & other.iter().find(|it| it.is_like(&fact))?.contexts;
            (contexts != 0).then_some(Fact { contexts, ..fact })
        });
        common.chain(self.lasting(other)).collect()
    }

    /// A test for private addresses is remembered even if a setting lets some paths skip it.
    fn lasting(&self, other: &Self) -> impl Iterator<Item = Fact> {
        let is_lasting =
            |it: &Fact| it.contexts & context::ADDRESS_TESTED != 0 && it.contexts != context::ALL;
        let lasting = self.iter().chain(other.iter()).filter(is_lasting);
        lasting.map(|fact| Fact {
            contexts: context::ADDRESS_TESTED,
            ..fact
        })
    }

    /// Like `intersect`, but a fact about some data also meets one about a part of it.
    pub fn meet(&self, other: &Self, names: &Names) -> Self {
        if self == other {
            return self.clone();
        }
        let covered = |facts: &Self, by: &Self| {
            let narrowed = facts.iter().map(|fact| {
                let covers =
                    |it: &Fact| it.after & !fact.after == 0 && names.starts_with(fact.key, it.key);
                let known = by
                    .iter()
                    .filter(covers)
                    .fold(0, |all, it| all | it.contexts);
                Fact {
                    contexts: fact.contexts & known,
                    ..fact
                }
            });
            let held = narrowed.filter(|fact| fact.contexts != 0);
            held.chain(facts.lasting(by)).collect::<Self>()
        };
        covered(self, other).union(&covered(other, self))
    }

    /// These facts held for every element in turn, so those about an element hold for its collection.
    pub fn for_all_elements(&self, names: &Names) -> Self {
        let lifted = self.iter().filter_map(|fact| {
            let element = names.entry(fact.subject(names));
            (element.symbol == Symbol::ELEMENT && !element.called).then_some(Fact {
                key: element.parent,
                ..fact
            })
        });
        self.iter().chain(lifted).collect()
    }

    pub fn without(&self, other: &Self) -> Self {
        let is_new = |fact: &Fact| other.iter().all(|it| it != *fact);
        self.iter().filter(is_new).collect()
    }

    /// A value that is made where these facts hold, so that its truth, either way, proves them.
    pub fn vouch(&self, value: &Value) -> Value {
        let [when_true, when_false] = [true, false].map(|truth| self.union(value.proves(truth)));
        let mut value = value.clone();
        value.edit().tests = Tests::new(when_true, when_false);
        value
    }

    /// The value, with what these facts prove about it.
    pub fn apply(&self, value: Value, names: &Names) -> Value {
        let Some(facts) = self.0.as_ref().filter(|_| value.is_tainted()) else {
            return value;
        };
        // This runs for every value that is read, so each name is walked only once.
        let due = facts.iter().filter(|fact| fact.after == 0);
        let due: SmallVec<[_; MAXIMUM_FACTS]> =
            due.map(|it| (it.subject(names), it.contexts)).collect();
        let gained = |taint: &Taint| {
            let mut key = match taint.key {
                Name::NONE => taint.path,
                key => key,
            };
            let mut gained = 0;
            loop {
                for (subject, contexts) in &due {
                    gained |= if *subject == key { *contexts } else { 0 };
                }
                match names.entry(key) {
                    entry if entry.length == 0 => return gained & !taint.safe,
                    entry => key = entry.parent,
                }
            }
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
    /// Whether it can record how a check went, as `valid = true` or `error = "too long"` does.
    pub fn is_flag(&self) -> bool {
        let is_plain = match self.constant {
            Constant::Null | Constant::Bool(_) | Constant::Text(_) => true,
            Constant::Unknown | Constant::Choice(_) => self.tests.is_some(),
            _ => false,
        };
        is_plain && !self.is_tainted()
    }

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

pub fn affirm(value: &Value) -> Value {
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
        // A count, or a position that is not the first.
        (Operator::Greater, Constant::Integer(0))
        | (Operator::GreaterOrEqual, Constant::Integer(1)) => counted(left),
        (Operator::LessOrEqual, Constant::Integer(0)) | (Operator::Less, Constant::Integer(1)) => {
            negate(&counted(left))
        }
        _ => Value::default(),
    }
}

fn counted(value: &Value) -> Value {
    match value.tests.as_ref().is_some_and(|it| it.at_start.is_some()) {
        true => outcome(None, value.proves(true).clone(), Facts::default()),
        false => affirm(value),
    }
}
