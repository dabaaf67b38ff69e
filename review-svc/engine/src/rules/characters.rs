//! Sets of ASCII characters. The characters that are special to a shell, SQL or HTML are all ASCII.

use std::ops::{BitAnd, BitOr, Not};

use regex_syntax::hir::{Class, HirKind};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Characters(u128);

impl Characters {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u128::MAX);
    /// Letters, digits, `_`, `-` and `.`.
    pub const NAME: Self =
        Self::of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.");

    pub const fn of(text: &str) -> Self {
        let (mut set, mut rest) = (0, text.as_bytes());
        while let [first, others @ ..] = rest {
            if first.is_ascii() {
                set |= 1 << *first;
            }
            rest = others;
        }
        Self(set)
    }

    /// The members of a class such as `[a-z_]`.
    pub fn parse(class: &str) -> Option<Self> {
        match regex_syntax::parse(class).ok()?.kind() {
            HirKind::Class(class) => Some(Self::of_class(class)),
            HirKind::Literal(one) if one.0.len() == 1 => Some(one.0.iter().copied().collect()),
            _ => None,
        }
    }

    pub fn of_class(class: &Class) -> Self {
        let below = |end: u32| !u128::MAX.checked_shl(end).unwrap_or(0);
        let range = |start: u32, end: u32| below(end + 1) & !below(start);
        Self(match class {
            Class::Bytes(class) => {
                (class.iter()).fold(0, |all, it| all | range(it.start().into(), it.end().into()))
            }
            Class::Unicode(class) => {
                (class.iter()).fold(0, |all, it| all | range(it.start().into(), it.end().into()))
            }
        })
    }

    pub fn has(self, byte: u8) -> bool {
        byte.is_ascii() && self.0 >> byte & 1 == 1
    }

    pub fn includes(self, other: Self) -> bool {
        self & other == other
    }

    pub fn len(self) -> u32 {
        self.0.count_ones()
    }

    pub fn iter(self) -> impl Iterator<Item = u8> {
        (0..128).filter(move |byte| self.has(*byte))
    }

    pub fn filter(self, keep: impl Fn(u8) -> bool) -> Self {
        self.iter().filter(|byte| keep(*byte)).collect()
    }
}

impl FromIterator<u8> for Characters {
    fn from_iter<T: IntoIterator<Item = u8>>(bytes: T) -> Self {
        let ascii = bytes.into_iter().filter(u8::is_ascii);
        Self(ascii.fold(0, |all, byte| all | 1 << byte))
    }
}

impl BitOr for Characters {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Characters {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Not for Characters {
    type Output = Self;

    fn not(self) -> Self {
        Self(!self.0)
    }
}
