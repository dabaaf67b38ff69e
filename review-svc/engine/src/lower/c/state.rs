//! C and C++: the state that is kept while one file is lowered.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::NodeId;
use crate::lower::builder::Builder;

pub struct C<'a> {
    pub builder: Builder<'a>,
    pub memory: MemoryState<'a>,
    /// The variables for which `<<` and `>>` move text, and not bits.
    pub streams: FxHashSet<&'a str>,
    /// Top-level definitions. They are hoisted out of any `#if` around them.
    pub hoisted: Vec<NodeId>,
}

#[derive(Default)]
pub struct MemoryState<'a> {
    /// The macros that are defined as numbers. `None` if one is defined with two different values.
    pub numbers: FxHashMap<&'a str, Option<i64>>,
    /// The arrays in scope, each with its size in bytes if that is known.
    pub arrays: FxHashMap<&'a str, Option<i64>>,
    /// Each declared name, with the entry of `arrays` that it shadows.
    pub hidden: Vec<(&'a str, Option<Option<i64>>)>,
    pub freed: FxHashSet<&'a str>,
}

impl<'a> MemoryState<'a> {
    pub fn define(&mut self, name: &'a str, value: i64) {
        let known = self.numbers.entry(name).or_insert(Some(value));
        *known = known.filter(|it| *it == value);
    }

    pub fn declare(&mut self, name: &'a str, is_array: bool, bytes: Option<i64>) {
        self.mark_not_freed(name);
        let before = match is_array {
            true => self.arrays.insert(name, bytes),
            false => self.arrays.remove(name),
        };
        self.hidden.push((name, before));
    }

    /// Returns what [`Self::leave_scope`] needs.
    pub fn enter_scope(&self) -> usize {
        self.hidden.len()
    }

    pub fn leave_scope(&mut self, entered: usize) {
        for (name, before) in self.hidden.drain(entered..).rev() {
            match before {
                Some(bytes) => self.arrays.insert(name, bytes),
                None => self.arrays.remove(name),
            };
        }
    }

    /// Forgets that a pointer was freed, because it may have a new value.
    pub fn mark_not_freed(&mut self, name: &str) {
        self.freed.remove(name);
    }

    pub fn forget_freed(&mut self) {
        self.freed.clear();
    }
}
