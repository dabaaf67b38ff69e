//! How each type of the domain is encoded in a blob.

use std::rc::Rc;
use std::sync::Arc;

use super::reader::Reader;
use super::writer::Writer;
use crate::ir::Slot;
use crate::rules::model::ActionKind;
use crate::solve::domain::taint::IMPRECISE;
use crate::solve::domain::{
    Action, Ancestry, AttackReport, Bound, BranchFacts, CodeLocation, Constant, Diagnostics,
    EmbeddedScript, Event, Fact, Facts, ModuleId, Name, Origin, Routine, Shape, SinkHit,
    SinkReport, SinkSite, Summary, Symbol, Taint, Target, Value, ValueData,
};
use crate::{Confidence, Language};

/// What can be turned into a [`super::Blob`].
pub trait Encodable: Sized {
    fn write(&self, writer: &mut Writer);
    fn read(reader: &mut Reader) -> Option<Self>;
}

/// Types that refer to no table.
macro_rules! plain {
    ($($name:ty),*) => {$(
        impl Encodable for $name {
            fn write(&self, writer: &mut Writer) {
                writer.plain(self);
            }

            fn read(reader: &mut Reader) -> Option<Self> {
                reader.plain()
            }
        }
    )*};
}

/// Types that the writer and the reader each have a method for.
macro_rules! tabled {
    ($($name:ty => $method:ident),*) => {$(
        impl Encodable for $name {
            fn write(&self, writer: &mut Writer) {
                writer.$method(*self);
            }

            fn read(reader: &mut Reader) -> Option<Self> {
                reader.$method()
            }
        }
    )*};
}

macro_rules! records {
    ($($name:ident { $($field:ident),* })*) => {$(
        impl Encodable for $name {
            fn write(&self, writer: &mut Writer) {
                $(self.$field.write(writer);)*
            }

            fn read(reader: &mut Reader) -> Option<Self> {
                Some(Self { $($field: Encodable::read(reader)?),* })
            }
        }
    )*};
}

macro_rules! choices {
    ($($name:ident { $($tag:literal => $variant:ident $(($($part:ident),*))?),* })*) => {$(
        impl Encodable for $name {
            fn write(&self, writer: &mut Writer) {
                match self {
                    $(Self::$variant $(($($part),*))? => {
                        writer.bytes.push($tag);
                        $($($part.write(writer);)*)?
                    })*
                }
            }

            fn read(reader: &mut Reader) -> Option<Self> {
                match reader.plain::<u8>()? {
                    $($tag => {
                        $($(let $part = Encodable::read(reader)?;)*)?
                        Some(Self::$variant $(($($part),*))?)
                    })*
                    _ => None,
                }
            }
        }
    )*};
}

macro_rules! tuples {
    ($(($($part:ident $at:tt),*))*) => {$(
        impl<$($part: Encodable),*> Encodable for ($($part),*) {
            fn write(&self, writer: &mut Writer) {
                $(self.$at.write(writer);)*
            }

            fn read(reader: &mut Reader) -> Option<Self> {
                Some(($($part::read(reader)?),*))
            }
        }
    )*};
}

plain!(bool, u16, u32, u64, usize, i64, String, Arc<str>, Arc<[u8]>);
plain!(Slot, ActionKind, Language, Confidence, Bound);
tabled!(Symbol => symbol, Name => name, Routine => routine, CodeLocation => location);
tuples!((A 0, B 1)(A 0, B 1, C 2));

records! {
    ValueData { constant, is_tentative, optional, name, second_name, target, module_variable, taints, shape, branch_facts }
    Fact { origin, key, is_path, contexts, after }
    BranchFacts { when_true, when_false, at_start }
    SinkSite { sink, location, name, fix, is_command_line, reported_at }
    SinkHit { site, taint }
    Action { does, name, location, reported_at, language, distance, targets, data }
    Ancestry { classes, external }
    Summary {
        returned, never_returns, mutations, outer_writes, invocations, facts, hits, tested_parameters,
        dispatched_parameters,
        fields, variables, ancestry, actions, wants_constants, download, is_incomplete,
        is_recursive
    }
    SinkReport { site, location, confidence, taint, decoded, unless_called }
    AttackReport { rule, location, action_location, message, taint, decoded }
    EmbeddedScript { language, text, location, reported_at, decoded }
    Diagnostics { reports, attacks, scripts, bounds, failure }
}

choices! {
    Constant {
        0 => Unknown, 1 => Null, 2 => Bool(it), 3 => Integer(it), 4 => Text(it), 5 => Bytes(it),
        6 => Choice(it), 7 => Partial(it)
    }
    Target {
        0 => None, 1 => Module(it), 2 => Function(it), 3 => Class(it), 4 => Instance(it),
        5 => Method(class, name)
    }
    Origin { 0 => Unknown, 1 => Source(it), 2 => Parameter(routine, position) }
    Event {
        0 => Unknown, 1 => Source(it), 2 => Parameter(it), 3 => Assigned(it), 4 => PassedTo(it),
        7 => Saved(it), 8 => Loaded(it), 9 => Given(it),
        5 => ReturnedBy(it), 6 => Assumed(what, about)
    }
}

/// Only the first step of the trace is kept for data of unknown origin, and for a parameter's data
/// that rests on an imprecise guess.
impl Encodable for Taint {
    fn write(&self, writer: &mut Writer) {
        (self.origin, self.path, self.key).write(writer);
        // Most data is safe for no context or for all. Adding one makes both encode in a single
        // byte.
        (self.safe.wrapping_add(1), self.flags).write(writer);
        writer.trace(
            self.trace,
            self.origin != Origin::Unknown && (self.is_source() || self.flags & IMPRECISE == 0),
        );
    }

    fn read(reader: &mut Reader) -> Option<Self> {
        let (origin, path, key) = Encodable::read(reader)?;
        let (safe, flags) = <(u64, _)>::read(reader)?;
        Some(Self {
            origin,
            path,
            key,
            safe: safe.wrapping_sub(1),
            flags,
            trace: reader.trace(),
        })
    }
}

fn write_all<T: Encodable>(items: &[T], writer: &mut Writer) {
    writer.plain(&items.len());
    items.iter().for_each(|it| it.write(writer));
}

impl<T: Encodable> Encodable for Vec<T> {
    fn write(&self, writer: &mut Writer) {
        write_all(self, writer);
    }

    fn read(reader: &mut Reader) -> Option<Self> {
        (0..reader.plain::<usize>()?)
            .map(|_| T::read(reader))
            .collect()
    }
}

impl<T: Encodable> Encodable for Rc<[T]> {
    fn write(&self, writer: &mut Writer) {
        write_all(self, writer);
    }

    fn read(reader: &mut Reader) -> Option<Self> {
        Vec::read(reader).map(Self::from)
    }
}

impl<T: Encodable> Encodable for Rc<T> {
    fn write(&self, writer: &mut Writer) {
        T::write(self, writer);
    }

    fn read(reader: &mut Reader) -> Option<Self> {
        T::read(reader).map(Self::new)
    }
}

impl<T: Encodable> Encodable for Option<T> {
    fn write(&self, writer: &mut Writer) {
        writer.plain(&self.is_some());
        self.iter().for_each(|it| it.write(writer));
    }

    fn read(reader: &mut Reader) -> Option<Self> {
        match reader.plain()? {
            true => T::read(reader).map(Some),
            false => Some(None),
        }
    }
}

impl Encodable for ModuleId {
    fn write(&self, writer: &mut Writer) {
        writer.plain(writer.index.module_key(*self));
    }

    fn read(reader: &mut Reader) -> Option<Self> {
        reader.index.module(reader.plain()?)
    }
}

impl Encodable for Value {
    fn write(&self, writer: &mut Writer) {
        ValueData::write(self, writer);
    }

    fn read(reader: &mut Reader) -> Option<Self> {
        ValueData::read(reader).map(Self::from)
    }
}

impl Encodable for Facts {
    fn write(&self, writer: &mut Writer) {
        self.iter().collect::<Vec<_>>().write(writer);
    }

    fn read(reader: &mut Reader) -> Option<Self> {
        Some(Vec::<Fact>::read(reader)?.into_iter().collect())
    }
}

impl Encodable for Shape {
    fn write(&self, writer: &mut Writer) {
        self.is_list.write(writer);
        write_all(self.items(), writer);
        write_all(self.fields(), writer);
        self.rest().cloned().write(writer);
    }

    fn read(reader: &mut Reader) -> Option<Self> {
        let (is_list, items) = Encodable::read(reader)?;
        let (fields, rest) = Encodable::read(reader)?;
        Some(Self::of_parts(is_list, items, fields, rest))
    }
}
