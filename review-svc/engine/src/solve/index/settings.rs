//! The values that configuration files give each key, for code in any language.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Seed;
use super::keys::Table;
use crate::LoweredFile;
use crate::solve::domain::{Hash64, hash_text};

pub struct Settings<'a> {
    seed: Seed,
    values: FxHashMap<Hash64, Vec<&'a Arc<str>>>,
}

impl<'a> Settings<'a> {
    pub fn new(files: impl Iterator<Item = &'a LoweredFile>, seed: Seed) -> Self {
        let mut values: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (name, value) in files.flat_map(|file| &file.settings) {
            values.entry(Self::key(name)).or_default().push(value);
        }
        Self { seed, values }
    }

    pub(super) fn key(name: &str) -> Hash64 {
        Table::Settings.key(0, hash_text(name))
    }

    pub fn get(&self, name: &str) -> &[&'a Arc<str>] {
        self.values.get(&Self::key(name)).map_or(&[], |it| it)
    }

    pub(super) fn digest(&self, key: Hash64) -> Hash64 {
        self.values.get(&key).map_or(0, |it| self.seed.digest(it))
    }
}
