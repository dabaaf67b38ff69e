//! Caches the workers' results between reviews. Every key includes the caller, so that no caller
//! can poison or probe another's entries.

use std::sync::Arc;

use bytes::Bytes;
use glovebox_common::units::ByteSize;
use moka::policy::EvictionPolicy;

use crate::disk::DiskCache;
use crate::worker::{Analysed, Digest, Solved};

/// The cache's size divided by this is kept for solutions.
const SOLUTION_SHARE: u64 = 8;
/// What an entry costs besides its value.
const ENTRY_BYTES: usize = 256;

#[derive(Clone)]
pub struct Cache {
    /// By caller, rules, path and content.
    files: Store<Arc<Analysed>>,
    /// Still encoded, by the keys of all the files that were solved together.
    solutions: Store<Bytes>,
    pub(super) disk: Option<Arc<DiskCache>>,
}

impl Cache {
    pub fn new(size: ByteSize, disk: Option<Arc<DiskCache>>) -> Self {
        let for_solutions = size.0 / SOLUTION_SHARE;
        Self {
            files: Store::new(size.0 - for_solutions, |file| file.size),
            solutions: Store::new(for_solutions, Bytes::len),
            disk,
        }
    }

    pub(super) fn file(&self, key: &Digest) -> Option<Arc<Analysed>> {
        let stored = || Analysed::decode(self.disk.as_ref()?.get(key)?);
        self.files.get(key).or_else(|| stored().map(Arc::new))
    }

    pub(super) fn keep_file(&self, key: Digest, file: &Arc<Analysed>) {
        self.files.insert(key, file.clone());
        self.keep_on_disk(key, &file.frame);
    }

    pub(super) fn solution(&self, key: &Digest) -> Option<Solved> {
        let stored = || self.disk.as_ref()?.get(key);
        Solved::decode(self.solutions.get(key).or_else(stored)?)
    }

    pub(super) fn keep_solution(&self, key: Digest, solved: &Solved) {
        self.solutions.insert(key, solved.frame.clone());
        self.keep_on_disk(key, &solved.frame);
    }

    fn keep_on_disk(&self, key: Digest, frame: &Bytes) {
        if let Some(disk) = &self.disk {
            disk.insert(key, frame.clone());
        }
    }
}

#[derive(Clone)]
struct Store<T: Clone + Send + Sync + 'static>(Option<moka::sync::Cache<Digest, T>>);

impl<T: Clone + Send + Sync + 'static> Store<T> {
    fn new(bytes: u64, size_of: fn(&T) -> usize) -> Self {
        let weight = move |value: &T| u32::try_from(size_of(value) + ENTRY_BYTES);
        let builder = moka::sync::Cache::builder()
            .max_capacity(bytes)
            .weigher(move |_, value| weight(value).unwrap_or(u32::MAX))
            // The default policy would turn new files away in favour of those of older commits.
            .eviction_policy(EvictionPolicy::lru());
        Self((bytes > 0).then(|| builder.build()))
    }

    fn get(&self, key: &Digest) -> Option<T> {
        self.0.as_ref()?.get(key)
    }

    fn insert(&self, key: Digest, value: T) {
        if let Some(cache) = &self.0 {
            cache.insert(key, value);
        }
    }
}
