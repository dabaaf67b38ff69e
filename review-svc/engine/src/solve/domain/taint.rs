//! Where a value's data came from, and what has been done to it since.

use super::{Name, Routine, Trace};
use crate::rules::model::{Contexts, DataForm, context};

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

/// One piece of data in a value: where it came from, and what it is safe for.
#[derive(Clone, Copy, Debug)]
pub struct Taint {
    pub origin: Origin,
    /// The part of the origin that was read: `request.args.name`.
    pub path: Name,
    /// `path`, followed by the operations applied since: `request.args.name.strip()`. A guard on
    /// one value covers every value whose key starts with that value's key.
    pub key: Name,
    /// The contexts that it has been made safe for.
    pub safe: Contexts,
    pub flags: Flags,
    pub trace: Trace,
}

pub type Flags = u16;
/// The value is computed from the data at `path`, and is not that data itself.
pub const DERIVED: Flags = 1;
/// It is part of a longer string.
pub const BUILT: Flags = 1 << 1;
pub const IN_SQL: Flags = 1 << 2;
pub const IN_MARKUP: Flags = 1 << 3;
/// The flags that say what kind of text the data is part of.
pub const FORMS: Flags = BUILT | IN_SQL | IN_MARKUP;
/// It was passed to an unknown function, so the result may not really contain it.
pub const UNKNOWN_FUNCTION: Flags = 1 << 4;
/// It went through a method that was chosen by its name alone.
pub const GUESSED_CALLEE: Flags = 1 << 5;
/// It is in some part of a value whose parts have been merged.
pub const COLLAPSED: Flags = 1 << 6;
/// A method stored it in a field, perhaps of another object of the class.
pub const OTHER_INSTANCE: Flags = 1 << 7;
/// It was in one field of an object, and the value was computed from all of that object.
pub const FROM_FIELD: Flags = 1 << 8;
/// The value is one field of something that was computed from a parameter.
pub const INTO_FIELD: Flags = 1 << 9;
/// It was handed to an object of a library, such as a database session, which may hold it.
pub const ABSORBED: Flags = 1 << 10;
/// It was saved in a database and read back.
pub const STORED: Flags = 1 << 11;
/// Set at a sink: it passed a test that may or may not be sufficient.
pub const TESTED: Flags = 1 << 14;
/// Set at a sink: an attacker can seldom exploit this source there.
pub const UNLIKELY: Flags = 1 << 15;
/// The flags that record a guess.
pub const ASSUMED: Flags =
    UNKNOWN_FUNCTION | GUESSED_CALLEE | COLLAPSED | OTHER_INSTANCE | TESTED | UNLIKELY;
/// The weakest guesses. Data with one of them is followed only if it comes from a source, and only
/// to sinks.
pub const IMPRECISE: Flags = COLLAPSED | GUESSED_CALLEE;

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

    /// Whether nothing has been done to make it safe.
    pub fn is_raw(&self) -> bool {
        self.safe & !context::INCIDENTAL == 0
    }

    pub fn is_source(&self) -> bool {
        matches!(self.origin, Origin::Source(_))
    }

    pub fn is_parameter(&self) -> bool {
        matches!(self.origin, Origin::Parameter(..))
    }

    pub fn is_safe_for(&self, contexts: Contexts) -> bool {
        let lacks_signs = self.safe & context::NO_METACHARACTERS == context::NO_METACHARACTERS;
        // A key with a prefix or a suffix cannot be `__proto__`.
        let is_own_key = contexts == context::PROTOTYPE && self.flags & BUILT != 0;
        self.safe & contexts != 0 || is_own_key || (lacks_signs && contexts & context::SHELL != 0)
    }

    pub fn has_form(&self, form: DataForm) -> bool {
        match form {
            DataForm::Any => true,
            DataForm::Raw => self.is_exact(),
            DataForm::Text => {
                self.flags & BUILT != 0 || self.flags & (UNKNOWN_FUNCTION | COLLAPSED) == 0
            }
            DataForm::Whole => {
                self.flags & (BUILT | UNKNOWN_FUNCTION | COLLAPSED | FROM_FIELD) == 0
            }
            DataForm::Built => self.flags & BUILT != 0,
            DataForm::Sql => self.flags & IN_SQL != 0,
            DataForm::Markup => self.flags & IN_MARKUP != 0,
        }
    }

    /// The number of guesses that the taint rests on, and their flags. Lower is more certain.
    pub fn uncertainty(&self) -> (u32, Flags) {
        let assumed = self.flags & ASSUMED;
        (assumed.count_ones(), assumed)
    }

    /// Merges in the same data arriving by another path. If either path is certain, so is the
    /// result.
    pub fn absorb(&mut self, other: &Self) {
        let forms = (self.flags | other.flags) & !ASSUMED;
        if other.uncertainty() < self.uncertainty() {
            (self.flags, self.trace) = (other.flags, other.trace);
        }
        self.flags = forms | (self.flags & ASSUMED);
    }

    /// Whether two taints are equal, ignoring their traces.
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
    let agrees = |known: &Taint| known.safe == taint.safe && known.origin == taint.origin;
    let is_same = |known: &Taint| (known.key, known.path) == (taint.key, taint.path);
    if let Some(known) = taints.iter_mut().find(|it| is_same(it) && agrees(it)) {
        return known.absorb(&taint);
    }
    let limit = match taint.origin {
        Origin::Unknown => MAXIMUM_TAINTS / 4,
        _ => MAXIMUM_TAINTS,
    };
    if taints.len() < limit {
        return taints.push(taint);
    }
    let similar = || taints.iter().enumerate().filter(|it| agrees(it.1));
    let of_same_part = similar().find(|it| it.1.path == taint.path || it.1.path == Name::NONE);
    // Sanitizers and marks have too many combinations to keep them all apart.
    let is_partly_safe = |it: &Taint| it.safe != 0 && it.safe != context::ALL;
    let less_similar = || {
        (taints.len() >= 2 * MAXIMUM_TAINTS && is_partly_safe(&taint)).then_some(())?;
        let all = taints.iter().enumerate();
        let may_merge =
            |it: &Taint| is_partly_safe(it) || (it.safe == 0 && it.flags & COLLAPSED != 0);
        let all = all.filter(|it| it.1.origin == taint.origin && may_merge(it.1));
        all.min_by_key(|it| {
            (
                (it.1.safe & !taint.safe).count_ones(),
                it.1.path != taint.path,
            )
        })
    };
    let Some((at, _)) = (of_same_part.or_else(|| similar().next_back())).or_else(less_similar)
    else {
        return taints.push(taint);
    };
    let known = &mut taints[at];
    match known.safe == taint.safe {
        true => known.absorb(&taint),
        // A safer taint that is certain must not make the less safe one certain too.
        false => known.flags |= taint.flags & !ASSUMED,
    }
    known.flags |= DERIVED;
    if known.safe & !taint.safe != 0 {
        known.safe &= taint.safe;
        known.flags |= COLLAPSED;
    }
    // A guard on either piece of data does not cover the merged taint.
    known.key = Name::NONE;
    if known.path != taint.path && taint.is_parameter() {
        known.path = Name::NONE;
        known.flags |= COLLAPSED;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn taint() -> impl Strategy<Value = Taint> {
        (0..2_u32, 3..5_u32, 0..2_u64, 0..256_u16).prop_map(|(source, path, safe, flags)| Taint {
            safe,
            flags,
            ..Taint::new(Origin::Source(source), Name(path), Trace::default())
        })
    }

    fn set(taints: impl IntoIterator<Item = Taint>) -> Vec<(Origin, Name, Contexts, Flags)> {
        let mut all = Vec::new();
        taints.into_iter().for_each(|it| insert(&mut all, it));
        let mut all: Vec<_> = all
            .iter()
            .map(|it| (it.origin, it.key, it.safe, it.flags))
            .collect();
        all.sort_unstable();
        all
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(13), ..Config::default() })]

        #[test]
        fn a_set_depends_on_neither_order_nor_repetition(all in prop::collection::vec(taint(), 0..30)) {
            let forwards = set(all.iter().copied());
            prop_assert_eq!(&forwards, &set(all.iter().rev().copied()));
            prop_assert_eq!(&forwards, &set(all.iter().chain(&all).copied()));
        }
    }

    #[test]
    fn a_set_of_data_with_many_sanitizers_stays_small_and_hides_none() {
        let mut all = Vec::new();
        for safe in 1..1000 {
            let taint = Taint::new(Origin::Source(0), Name(3), Trace::default());
            insert(&mut all, Taint { safe, ..taint });
            assert!(all.iter().any(|it| it.safe & !safe == 0));
        }
        assert!(all.len() <= 2 * MAXIMUM_TAINTS);
    }

    #[test]
    fn a_crowded_set_still_covers_every_part_of_a_parameter() {
        let origin = Origin::Parameter(Routine(1), 0);
        let mut all = Vec::new();
        (10..100).for_each(|it| insert(&mut all, Taint::new(origin, Name(it), Trace::default())));
        assert_eq!(all.len(), MAXIMUM_TAINTS);
        assert!(
            all.iter()
                .any(|it| it.path == Name::NONE && it.flags & COLLAPSED != 0)
        );
    }
}
