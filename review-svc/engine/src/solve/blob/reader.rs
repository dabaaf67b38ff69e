//! Reads what a [`super::writer::Writer`] wrote, into the tables of this thread.

use serde::Deserialize;

use super::writer::name_form;
use crate::Span;
use crate::solve::domain::{CodeLocation, Name, Names, Routine, Symbol, Trace, Traces};
use crate::solve::index::Index;

pub struct Reader<'r, 'm> {
    bytes: &'r [u8],
    pub(super) index: &'r Index<'r>,
    names: &'r mut Names<'m>,
    pub(super) traces: &'r mut Traces,
    known_symbols: Vec<Symbol>,
    known_names: Vec<Name>,
    known_routines: Vec<Routine>,
    pub(super) reserved: Vec<Trace>,
}

impl<'r, 'm> Reader<'r, 'm> {
    pub(super) fn new(
        bytes: &'r [u8],
        index: &'r Index<'r>,
        names: &'r mut Names<'m>,
        traces: &'r mut Traces,
    ) -> Self {
        Self {
            bytes,
            index,
            names,
            traces,
            known_symbols: Vec::new(),
            known_names: Vec::new(),
            known_routines: Vec::new(),
            reserved: Vec::new(),
        }
    }

    pub(super) fn plain<T: Deserialize<'r>>(&mut self) -> Option<T> {
        let value;
        (value, self.bytes) = postcard::take_from_bytes(self.bytes).ok()?;
        Some(value)
    }

    pub(super) fn symbol(&mut self) -> Option<Symbol> {
        if let Some(number) = self.plain::<usize>()?.checked_sub(1) {
            return self.known_symbols.get(number).copied();
        }
        let word = self.plain()?;
        Some(*self.known_symbols.push_mut(self.names.symbol(word)))
    }

    pub(super) fn routine(&mut self) -> Option<Routine> {
        if let Some(number) = self.plain::<usize>()?.checked_sub(1) {
            return self.known_routines.get(number).copied();
        }
        let routine = self.index.routine(u64::from_le_bytes(self.plain()?))?;
        Some(*self.known_routines.push_mut(routine))
    }

    pub(super) fn name(&mut self) -> Option<Name> {
        let name = match self.plain()? {
            fixed @ ..name_form::ROOT => return Some(Name::new(fixed)),
            name_form::ROOT => {
                let tag = u64::from_le_bytes(self.plain()?);
                self.names.root(tag)
            }
            form @ (name_form::MEMBER | name_form::RESULT) => {
                let (parent, symbol) = (self.name()?, self.symbol()?);
                self.names.child(parent, symbol, form == name_form::RESULT)
            }
            known => {
                return self
                    .known_names
                    .get(known - name_form::FIRST_KNOWN)
                    .copied();
            }
        };
        Some(*self.known_names.push_mut(name))
    }

    pub(super) fn location(&mut self) -> Option<CodeLocation> {
        let routine = self.routine()?;
        let mut span = Span::default();
        if let Some((offset, length)) = self.plain::<Option<(i64, u32)>>()? {
            let start = i64::from(self.index.function(routine).span.start) + offset;
            span.start = u32::try_from(start).ok()?;
            span.end = span.start.wrapping_add(length);
        }
        let file = self.index.file_number(routine);
        Some(CodeLocation {
            file,
            routine,
            span,
        })
    }

    pub(super) fn trace(&mut self) -> Trace {
        *self.reserved.push_mut(self.traces.reserve())
    }
}
