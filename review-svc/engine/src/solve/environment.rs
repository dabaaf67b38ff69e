//! The state of one function at one point: its variables, and what its checks have proved.

use std::rc::Rc;

use super::guards::Facts;
use super::names::Names;
use super::value::Value;
use crate::ir::Slot;

const CHUNK: usize = 16;

/// Variables lie in shared chunks, so that a branch costs what it changes and not what the
/// function holds.
#[derive(Clone, Default)]
pub struct Environment {
    /// False where no execution gets here.
    pub live: bool,
    pub facts: Facts,
    chunks: Vec<Rc<[Option<Value>; CHUNK]>>,
}

impl Environment {
    pub fn new(variables: usize, facts: Facts) -> Self {
        let empty = Rc::default();
        Self {
            live: true,
            facts,
            chunks: vec![empty; variables.div_ceil(CHUNK)],
        }
    }

    /// About how many steps copying or joining it takes.
    pub fn cost(&self) -> usize {
        1 + self.chunks.len() / 16
    }

    pub fn get(&self, slot: Slot) -> Option<&Value> {
        self.chunks.get(slot.index() / CHUNK)?[slot.index() % CHUNK].as_ref()
    }

    pub fn set(&mut self, slot: Slot, value: Option<Value>) {
        if let Some(chunk) = self.chunks.get_mut(slot.index() / CHUNK) {
            Rc::make_mut(chunk)[slot.index() % CHUNK] = value;
        }
    }

    /// Merges another way of getting here. Returns whether a variable that had a value changed.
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
                // Each side's facts are about to be lost, so they go into its values.
                let joined = match (&ours[index], &theirs[index]) {
                    (Some(left), Some(right)) if !left.is(right) => {
                        let left = self.facts.apply(left.clone(), names);
                        let right = other.facts.apply(right.clone(), names);
                        let joined = left.join(&right);
                        changed |= !joined.is(&left);
                        if facts_differ && left.is_flag() && right.is_flag() {
                            self.facts.vouch(&left).join(&other.facts.vouch(&right))
                        } else {
                            joined
                        }
                    }
                    (None, Some(right)) => other.facts.apply(right.clone(), names).softened(),
                    (Some(left), None) if !self.facts.is_empty() || left.truth().is_some() => {
                        self.facts.apply(left.clone(), names).softened()
                    }
                    _ => continue,
                };
                Rc::make_mut(ours)[index] = Some(joined);
            }
        }
        self.facts = self.facts.meet(&other.facts, names);
        changed
    }
}
