//! Writes the parts of a blob. A word, name or routine is spelled out once, and then numbered.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::Span;
use crate::solve::domain::{CodeLocation, Name, Names, Routine, Symbol, Trace};
use crate::solve::index::Index;

/// The tag that an encoded name starts with. Greater numbers refer to names written earlier.
pub mod name_form {
    /// Below this are the names that every table has.
    pub const ROOT: usize = 3;
    pub const MEMBER: usize = 4;
    pub const RESULT: usize = 5;
    pub const FIRST_KNOWN: usize = 6;
}

pub struct Writer<'a> {
    pub(super) bytes: Vec<u8>,
    pub(super) index: &'a Index<'a>,
    names: &'a Names<'a>,
    known_symbols: FxHashMap<Symbol, usize>,
    known_names: FxHashMap<Name, usize>,
    known_routines: FxHashMap<Routine, usize>,
    /// The traces to write, each with whether to keep all its steps or only the first.
    pub(super) traces: Vec<(Trace, bool)>,
}

impl<'a> Writer<'a> {
    pub(super) fn new(index: &'a Index<'a>, names: &'a Names<'a>) -> Self {
        Self {
            bytes: Vec::with_capacity(1024),
            index,
            names,
            known_symbols: FxHashMap::default(),
            known_names: FxHashMap::default(),
            known_routines: FxHashMap::default(),
            traces: Vec::new(),
        }
    }

    pub(super) fn plain(&mut self, value: &(impl Serialize + ?Sized)) {
        let written = postcard::to_extend(value, std::mem::take(&mut self.bytes));
        self.bytes = written.expect("writing to memory cannot fail");
    }

    /// Writes the item's number, or zero if it is new and must be spelled out.
    fn is_new<T: Hash + Eq>(
        &mut self,
        item: T,
        known: fn(&mut Self) -> &mut FxHashMap<T, usize>,
    ) -> bool {
        let next = known(self).len() + 1;
        let number = *known(self).entry(item).or_insert(next);
        self.plain(&if number == next { 0 } else { number });
        number == next
    }

    pub(super) fn symbol(&mut self, symbol: Symbol) {
        if self.is_new(symbol, |it| &mut it.known_symbols) {
            self.plain(&**self.names.word(symbol));
        }
    }

    pub(super) fn routine(&mut self, routine: Routine) {
        if self.is_new(routine, |it| &mut it.known_routines) {
            self.plain(&self.index.key(routine).to_le_bytes());
        }
    }

    pub(super) fn name(&mut self, name: Name) {
        if name.index() < name_form::ROOT {
            return self.plain(&name.index());
        } else if let Some(&number) = self.known_names.get(&name) {
            return self.plain(&(name_form::FIRST_KNOWN + number));
        }
        let entry = self.names.entry(name);
        match self.names.tag(name) {
            Some(tag) => self.plain(&(name_form::ROOT, tag.to_le_bytes())),
            None => {
                self.plain(&[name_form::MEMBER, name_form::RESULT][usize::from(entry.called)]);
                self.name(entry.parent);
                self.symbol(entry.symbol);
            }
        }
        self.known_names.insert(name, self.known_names.len());
    }

    pub(super) fn location(&mut self, CodeLocation { routine, span, .. }: CodeLocation) {
        self.routine(routine);
        let start = i64::from(span.start) - i64::from(self.index.function(routine).span.start);
        let length = span.end.wrapping_sub(span.start);
        self.plain(&(span != Span::default()).then_some((start, length)));
    }

    pub(super) fn trace(&mut self, trace: Trace, is_whole: bool) {
        self.traces.push((trace, is_whole));
    }
}
