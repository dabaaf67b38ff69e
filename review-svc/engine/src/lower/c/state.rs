//! C and C++: the state that is kept while one file is lowered.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::NodeId;
use crate::lower::builder::Builder;

pub struct C<'a> {
    pub builder: Builder<'a>,
    pub memory: Memory<'a>,
    /// The variables for which `<<` and `>>` move text, and not bits.
    pub streams: FxHashSet<&'a str>,
    /// Definitions, which exist whatever preprocessor condition is around them.
    pub hoisted: Vec<NodeId>,
}

#[derive(Default)]
pub struct Memory<'a> {
    /// The macros that are numbers. One with two values has none.
    pub numbers: FxHashMap<&'a str, Option<i64>>,
    /// The arrays in sight, each with its size in bytes if that is known.
    pub arrays: FxHashMap<&'a str, Option<i64>>,
    /// Each name that has been declared, with the entry in `arrays` that it hides.
    pub hidden: Vec<(&'a str, Option<Option<i64>>)>,
    pub freed: FxHashSet<&'a str>,
}

impl<'a> Memory<'a> {
    pub fn define(&mut self, name: &'a str, value: i64) {
        let known = self.numbers.entry(name).or_insert(Some(value));
        *known = known.filter(|it| *it == value);
    }

    pub fn declare(&mut self, name: &'a str, is_array: bool, bytes: Option<i64>) {
        self.revive(name);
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

    /// The pointer may have a new value.
    pub fn revive(&mut self, name: &str) {
        self.freed.remove(name);
    }

    pub fn forget_freed(&mut self) {
        self.freed.clear();
    }
}
