//! What workers made of earlier reviews. Every key covers the caller, so that nobody can poison or
//! probe another's entries.

use std::sync::Arc;

use glovebox_common::units::ByteSize;
use glovebox_engine::Solution;
use moka::policy::EvictionPolicy;

use crate::worker::{Analysed, Digest};

/// Solutions get one part in this many of the cache.
const SOLUTION_SHARE: u64 = 8;

#[derive(Clone)]
pub struct Cache {
    /// By caller, rules, path and content.
    pub(super) files: Store<Analysed>,
    /// By the keys of all the files that were solved together.
    pub(super) solutions: Store<Solution>,
}

impl Cache {
    pub fn new(size: ByteSize) -> Self {
        let for_solutions = size.0 / SOLUTION_SHARE;
        Self {
            files: Store::new(size.0 - for_solutions, |file| file.size),
            solutions: Store::new(for_solutions, size_of_solution),
        }
    }
}

pub(super) struct Store<T>(Option<moka::sync::Cache<Digest, Arc<T>>>);

impl<T: Send + Sync + 'static> Store<T> {
    fn new(bytes: u64, size_of: fn(&T) -> usize) -> Self {
        let builder = moka::sync::Cache::builder()
            .max_capacity(bytes)
            .weigher(move |_, value: &Arc<T>| size_of(value).try_into().unwrap_or(u32::MAX))
            // The default policy would turn new files away in favour of those of older commits.
            .eviction_policy(EvictionPolicy::lru());
        Self((bytes > 0).then(|| builder.build()))
    }

    pub fn get(&self, key: &Digest) -> Option<Arc<T>> {
        self.0.as_ref()?.get(key)
    }

    pub fn insert(&self, key: Digest, value: Arc<T>) {
        if let Some(cache) = &self.0 {
            cache.insert(key, value);
        }
    }
}

impl<T> Clone for Store<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// About twice its encoded size, and an entry's own overhead.
fn size_of_solution(solution: &Solution) -> usize {
    let encoded = postcard::serialize_with_flavor(solution, postcard::ser_flavors::Size::default());
    encoded.map_or(usize::MAX, |bytes: usize| 2 * bytes + 256)
}
