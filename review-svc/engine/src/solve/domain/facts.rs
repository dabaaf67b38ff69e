//! Facts: what guards have proved about data. After `if name in ALLOWED`, `name` is safe.

use std::rc::Rc;

use super::{Name, Names, Origin, Symbol};
use crate::rules::model::{Contexts, context};
use crate::solve::models::vocabulary::WORDS;

/// Beyond this the oldest facts are forgotten, which can only add findings.
pub const MAXIMUM_FACTS: usize = 24;

/// The data under `key` is safe for `contexts`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fact {
    pub origin: Origin,
    pub key: Name,
    /// Whether the key names the data as it arrived. Only such a fact is of use to a caller.
    pub is_path: bool,
    pub contexts: Contexts,
    /// What a caller must have done to its argument first, such as normalising a path.
    pub after: Contexts,
}

impl Fact {
    fn is_like(&self, other: &Self) -> bool {
        (self.key, self.after) == (other.key, other.after)
    }

    /// The data that the fact covers. A path check on an archive entry's name covers the entry.
    pub(super) fn subject(&self, names: &Names) -> Name {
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
pub struct Facts(pub(super) Option<Rc<[Fact]>>);

/// The facts that a value proves when it is true, and when it is false.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BranchFacts {
    pub when_true: Facts,
    pub when_false: Facts,
    /// Set if the value is a position from a search such as `indexOf`, negative if nothing was
    /// found. It holds the facts that a position of zero proves.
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
        common.chain(self.surviving_joins(other)).collect()
    }

    /// The facts that survive a join even if only one side has them: tests for private addresses,
    /// which a setting often skips.
    fn surviving_joins(&self, other: &Self) -> impl Iterator<Item = Fact> {
        let survives =
            |it: &Fact| it.contexts & context::ADDRESS_TESTED != 0 && it.contexts != context::ALL;
        let surviving_joins = self.iter().chain(other.iter()).filter(survives);
        surviving_joins.map(|fact| Fact {
            contexts: context::ADDRESS_TESTED,
            ..fact
        })
    }

    /// Like `intersect`, but a fact about `a` on one side also keeps a fact about `a.b` on the
    /// other.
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
            held.chain(facts.surviving_joins(by)).collect::<Self>()
        };
        covered(self, other).union(&covered(other, self))
    }

    /// Given that these facts held for every element in turn, extends those about an element to its
    /// collection.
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
}

impl BranchFacts {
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
}
