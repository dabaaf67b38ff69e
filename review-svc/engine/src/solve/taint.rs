//! Where a value's data came from, and what has been done to it since.

use super::names::Name;
use super::program::Routine;
use super::trace::Trace;
use crate::rules::model::{Contexts, Form, context};

/// A value with more taints than this merges those of one origin.
const MAXIMUM_TAINTS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Origin {
    /// An index into the model's sources.
    Source(u32),
    /// Whatever a caller passes at this position.
    Parameter(Routine, u16),
    /// Not a constant, and nothing else is known.
    Unknown,
}

#[derive(Clone, Copy, Debug)]
pub struct Taint {
    pub origin: Origin,
    /// The part of the origin that was read: `request.args.name`.
    pub path: Name,
    /// `path`, followed by what was computed from it. A check of one value holds for every value
    /// whose key starts with that value's key.
    pub key: Name,
    /// The contexts that it has been made safe for.
    pub safe: Contexts,
    pub flags: Flags,
    pub trace: Trace,
}

pub type Flags = u8;
/// The value is computed from the data at `path`, and is not that data itself.
pub const DERIVED: Flags = 1;
/// It is part of a longer string.
pub const BUILT: Flags = 1 << 1;
pub const IN_SQL: Flags = 1 << 2;
pub const IN_MARKUP: Flags = 1 << 3;
/// The flags that say what text the data is part of.
pub const FORMS: Flags = BUILT | IN_SQL | IN_MARKUP;
/// It was an argument of a function that nothing is known about, and may not be in the result.
pub const GUESSED: Flags = 1 << 4;

impl Taint {
    pub fn new(origin: Origin, path: Name, trace: Trace) -> Self {
        Self {
            origin,
            path,
            key: path,
            safe: 0,
            flags: 0,
            trace,
        }
    }

    pub fn is_exact(&self) -> bool {
        self.flags & DERIVED == 0
    }

    pub fn is_source(&self) -> bool {
        matches!(self.origin, Origin::Source(_))
    }

    pub fn is_safe_for(&self, contexts: Contexts) -> bool {
        let lacks_signs = self.safe & context::NO_SHELL_SIGNS == context::NO_SHELL_SIGNS;
        self.safe & contexts != 0 || (lacks_signs && contexts & context::SHELL != 0)
    }

    pub fn has_form(&self, form: Form) -> bool {
        match form {
            Form::Any => true,
            Form::Raw => self.is_exact(),
            Form::Text => self.flags & (BUILT | GUESSED) != GUESSED,
            Form::Built => self.flags & BUILT != 0,
            Form::Sql => self.flags & IN_SQL != 0,
            Form::Markup => self.flags & IN_MARKUP != 0,
        }
    }

    /// Equal in all but the way that the data came.
    pub fn is_like(&self, other: &Self) -> bool {
        (self.origin, self.key, self.safe, self.flags)
            == (other.origin, other.key, other.safe, other.flags)
    }
}

/// Adds a taint to a set.
///
/// Taints that differ in safety stay apart: raw data that is used whole, and a quoted copy that is
/// built into SQL, must not add up to raw data in SQL.
pub fn insert(taints: &mut Vec<Taint>, taint: Taint) {
    let agrees = |known: &&mut Taint| known.safe == taint.safe && known.origin == taint.origin;
    if let Some(known) = (taints.iter_mut()).find(|it| it.key == taint.key && agrees(it)) {
        known.flags = merge(known.flags, taint.flags);
        return;
    }
    let crowded = taints.len() >= MAXIMUM_TAINTS
        || (taint.origin == Origin::Unknown && taints.len() >= MAXIMUM_TAINTS / 4);
    if crowded && let Some(known) = taints.iter_mut().find(agrees) {
        known.flags = merge(known.flags, taint.flags) | DERIVED;
        // No check of either can vouch for both.
        known.key = Name::NONE;
        return;
    }
    if taints.len() < 2 * MAXIMUM_TAINTS || taint.is_source() {
        taints.push(taint);
    }
}

/// Data that surely arrives one way is no guess, however else it may arrive.
fn merge(left: Flags, right: Flags) -> Flags {
    ((left | right) & !GUESSED) | (left & right & GUESSED)
}
