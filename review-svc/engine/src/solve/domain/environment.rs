//! The state of one function at one point: its variables, and what its checks have proved.

use std::rc::Rc;

use super::{Facts, Names, Origin, Taint, Value};
use crate::ir::{NodeId, Slot};

const CHUNK: usize = 16;

/// Records `variable = lvalue`, where the lvalue is a variable or a short path such as `a.b[0]`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Alias {
    pub variable: Slot,
    pub lvalue: NodeId,
    /// The local variable that the lvalue starts from.
    pub base: Option<Slot>,
}

/// The variables are stored in shared chunks, so the cost of a branch depends on how many variables
/// it changes, not on how many the function has.
#[derive(Clone, Default)]
pub struct Environment {
    /// False if this point is unreachable.
    pub live: bool,
    pub facts: Facts,
    /// The variables that may refer to the same object as another variable or field.
    aliases: Option<Rc<[Alias]>>,
    chunks: Vec<Rc<[Option<Value>; CHUNK]>>,
}

impl Environment {
    pub fn new(variables: usize, facts: Facts) -> Self {
        Self {
            live: true,
            facts,
            aliases: None,
            chunks: match variables {
                0 => Vec::new(),
                _ => vec![Rc::default(); variables.div_ceil(CHUNK)],
            },
        }
    }

    /// About how many steps copying or joining it takes.
    pub fn cost(&self) -> usize {
        1 + self.chunks.len() / 16
    }

    pub fn aliases(&self) -> &[Alias] {
        self.aliases.as_deref().unwrap_or_default()
    }

    pub fn set_aliases(&mut self, aliases: Vec<Alias>) {
        self.aliases = (!aliases.is_empty()).then(|| aliases.into());
    }

    pub fn get(&self, slot: Slot) -> Option<&Value> {
        self.chunks.get(slot.index() / CHUNK)?[slot.index() % CHUNK].as_ref()
    }

    pub fn set(&mut self, slot: Slot, value: Option<Value>) {
        if let Some(chunk) = self.chunks.get_mut(slot.index() / CHUNK) {
            Rc::make_mut(chunk)[slot.index() % CHUNK] = value;
        }
    }

    /// Whether a variable holds the data of a source or a parameter that it lacks in `earlier`.
    pub fn has_more_data_than(&self, earlier: &Self) -> bool {
        let chunks = self.chunks.iter().zip(&earlier.chunks);
        let changed = chunks.filter(|(now, before)| !Rc::ptr_eq(now, before));
        let mut pairs = changed.flat_map(|(now, before)| now.iter().zip(before.iter()));
        pairs.any(|pair| match pair {
            (Some(now), Some(before)) if !now.is(before) => {
                let known = before.all_taints();
                let is_new = |it: &Taint| known.iter().all(|known| known.origin != it.origin);
                (now.all_taints().iter()).any(|it| it.origin != Origin::Unknown && is_new(it))
            }
            _ => false,
        })
    }

    /// Merges in the state of another path to this point. Returns whether a variable that had a
    /// value changed.
    pub fn join(&mut self, other: &Self, names: &Names) -> bool {
        if !other.live {
            return false;
        } else if !self.live {
            *self = other.clone();
            return true;
        }
        let mut changed = false;
        let facts_differ = self.facts != other.facts;
        for (ours, theirs) in self.chunks.iter_mut().zip(&other.chunks) {
            for index in 0..CHUNK {
                if Rc::ptr_eq(ours, theirs) {
                    break;
                }
                // The join loses facts that hold on one side only, so apply them to the values
                // first.
                let joined = match (&ours[index], &theirs[index]) {
                    (Some(left), Some(right)) if !left.is(right) => {
                        let left = self.facts.apply(left.clone(), names);
                        let right = other.facts.apply(right.clone(), names);
                        let joined = left.join(&right);
                        changed |= !joined.is(&left);
                        // A value that is either a search's result or null also records which
                        // branch ran.
                        let is_unset = |it: &Value| {
                            it.is_flag() && (it.truth() == Some(false) || it.branch_facts.is_some())
                        };
                        let tells = left.is_flag() && right.is_flag()
                            || is_unset(&left)
                            || is_unset(&right);
                        if facts_differ && tells {
                            self.facts
                                .attach_to(&left)
                                .join(&other.facts.attach_to(&right))
                        } else {
                            joined
                        }
                    }
                    (None, Some(right)) => other.facts.apply(right.clone(), names).tentative(),
                    (Some(left), None) if !self.facts.is_empty() || left.truth().is_some() => {
                        self.facts.apply(left.clone(), names).tentative()
                    }
                    _ => continue,
                };
                Rc::make_mut(ours)[index] = Some(joined);
            }
        }
        if self.aliases != other.aliases {
            let added = other
                .aliases()
                .iter()
                .filter(|it| !self.aliases().contains(it));
            self.set_aliases(self.aliases().iter().chain(added).copied().collect());
        }
        self.facts = self.facts.meet(&other.facts, names);
        changed
    }
}
