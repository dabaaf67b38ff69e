//! Constants, and strings of which only parts are known.

use std::borrow::Cow;
use std::rc::Rc;
use std::sync::Arc;

pub use crate::solve::models::HOLE;

const ANY_TEXT: &str = "\u{fffc}";

/// Of text with unknown parts, this much of each end is kept.
pub const KEPT_BYTES: usize = 160;

/// A choice keeps at most this many texts: the shortest, and a lone [`HOLE`] for the rest.
const MAXIMUM_CHOICES: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Constant {
    #[default]
    Unknown,
    Null,
    Bool(bool),
    Integer(i64),
    Text(Arc<str>),
    Bytes(Arc<[u8]>),
    /// One of a few texts, which may have holes, or null. They are in the order of [`rank`].
    Choice(Rc<[Arc<str>]>),
    /// A partly known string, with a [`HOLE`] for each unknown part.
    Partial(Arc<str>),
}

impl Constant {
    /// Any one of these texts.
    pub fn choice(texts: impl IntoIterator<Item = Arc<str>>) -> Self {
        let mut texts: Vec<_> = texts.into_iter().collect();
        texts.sort_unstable_by(|left, right| rank(left).cmp(&rank(right)));
        texts.dedup();
        if texts.len() > MAXIMUM_CHOICES && &*texts[0] != ANY_TEXT {
            texts.insert(0, ANY_TEXT.into());
        }
        texts.truncate(MAXIMUM_CHOICES);
        match &texts[..] {
            [] => Self::Unknown,
            [only] if &**only == ANY_TEXT => Self::Unknown,
            _ => Self::Choice(texts.into()),
        }
    }

    /// Every text that it may be, including partly known ones.
    pub fn texts(&self) -> &[Arc<str>] {
        match self {
            Self::Text(text) | Self::Partial(text) => std::slice::from_ref(text),
            Self::Choice(texts) => texts,
            _ => &[],
        }
    }

    /// Whether it may be any text, besides those that it lists.
    pub fn may_be_any(&self) -> bool {
        self.texts().first().is_some_and(|it| &**it == ANY_TEXT)
    }

    /// One text that represents the constant: the longest that it may be. If it may also be any
    /// other text, the result starts with a [`HOLE`], so that nothing is concluded from its start.
    pub fn representative_text(&self) -> Option<Cow<'_, str>> {
        match self.texts() {
            [any, .., longest] if &**any == ANY_TEXT && !longest.starts_with(HOLE) => {
                Some(format!("{HOLE}{}", elide_middle(longest)).into())
            }
            texts => texts.last().map(|it| Cow::Borrowed(&**it)),
        }
    }

    pub fn join(&self, other: &Self) -> Self {
        if self == other {
            return self.clone();
        } else if self.texts().is_empty() && other.texts().is_empty() {
            return Self::Unknown;
        }
        let is_other = |it: &Self| it.texts().is_empty() && *it != Self::Null;
        let covers = |all: &Self, some: &Self| {
            matches!(all, Self::Choice(texts) if some.texts().iter().all(|it| texts.contains(it))
                && (!is_other(some) || &*texts[0] == ANY_TEXT))
        };
        if covers(self, other) {
            return self.clone();
        }
        let any = (is_other(self) || is_other(other)).then(|| ANY_TEXT.into());
        let texts = self.texts().iter().chain(other.texts());
        Self::choice(texts.cloned().chain(any))
    }
}

fn rank(text: &str) -> (bool, usize, &str) {
    (text != ANY_TEXT, text.len(), text)
}

/// Replaces the middle of a long text with a [`HOLE`].
pub fn elide_middle(text: &str) -> String {
    if text.len() <= 2 * KEPT_BYTES + HOLE.len_utf8() {
        return text.to_owned();
    }
    let (head, tail) = (
        text.floor_char_boundary(KEPT_BYTES),
        text.ceil_char_boundary(text.len() - KEPT_BYTES),
    );
    format!("{}{HOLE}{}", &text[..head], &text[tail..])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn constant() -> impl Strategy<Value = Constant> {
        let text = || "[ab]{0,3}".prop_map(Arc::<str>::from);
        prop_oneof![
            Just(Constant::Unknown),
            Just(Constant::Null),
            any::<bool>().prop_map(Constant::Bool),
            (0..2_i64).prop_map(Constant::Integer),
            text().prop_map(Constant::Text),
            text().prop_map(|it| Constant::Partial(format!("{it}{HOLE}.").into())),
            prop::collection::vec(text(), 1..20).prop_map(Constant::choice),
        ]
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(13), cases: 2000, ..Config::default() })]

        #[test]
        fn joins_do_not_depend_on_their_order(a in constant(), b in constant(), c in constant()) {
            prop_assert_eq!(a.join(&a), a.clone());
            prop_assert_eq!(a.join(&b), b.join(&a));
            prop_assert_eq!(a.join(&b).join(&c), a.join(&b.join(&c)));
        }
    }
}
