//! The keys under which the index stores its entries, and the seed of their digests.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::solve::domain::Hash64;

/// A random seed for digests, so that nobody can craft a file with another file's digest.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct Seed(pub(super) u64);

impl Default for Seed {
    fn default() -> Self {
        Self(std::hash::BuildHasher::hash_one(
            &std::hash::RandomState::new(),
            0,
        ))
    }
}

impl Seed {
    pub fn digest(self, content: impl Hash) -> Hash64 {
        let mut hasher = DefaultHasher::new();
        (self.0, content).hash(&mut hasher);
        hasher.finish()
    }
}

#[derive(Clone, Copy)]
pub enum Table {
    /// A module's top-level names.
    Members = 1,
    Methods,
    ClassVariables,
    /// The methods that assign a field of their class.
    FieldWriters,
    /// The classes that define a method.
    Definers,
    /// The static methods that may be called as methods of their first argument.
    Extensions,
    /// The parts of a partial class.
    Parts,
    /// Has an entry for each class that another file mentions.
    Mentioned,
    /// The modules that share a last path segment.
    Modules,
    Settings,
    /// The templates that share a file name.
    Templates,
    /// The includable files that share a file name.
    Scripts,
}

impl Table {
    pub fn key(self, scope: Hash64, word: Hash64) -> Hash64 {
        scope.rotate_left(self as u32 * 7).wrapping_add(self as u64) ^ word
    }
}
