//! The command line's cache on disk. It keeps between runs what a server would keep in memory.
//!
//! A project has three [`pack`] files in the cache's [`directory`]. `base` holds most of the
//! workers' results. `recent` holds the results since `base` was written, so that a small change
//! writes little. `memory` holds the solver's function summaries.

mod directory;
mod error;
mod pack;

use std::collections::{BTreeMap, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use bytes::Bytes;
use glovebox_common::units::ByteSize;
use parking_lot::Mutex;

use self::directory::Directory;
pub use self::error::DiskCacheError;
use self::pack::{Item, Pack};
use crate::worker::{Digest, digest};

/// `base` is rewritten when `recent` would exceed `base`'s size divided by this.
const RECENT_SHARE: u64 = 8;
/// An unused entry survives this many rewrites of `base`, in case another branch or another part of
/// the project needs it.
const MAX_AGE: u8 = 2;
/// Summaries this many times the size of the code under review are not worth loading.
const MEMORY_FACTOR: u64 = 4;

/// One project's part of the cache.
pub struct DiskCache {
    directory: Directory,
    /// The prefix of the project's pack file names.
    project: String,
    executable: Digest,
    limit: ByteSize,
    base: Pack,
    recent: Pack,
    memory: Pack,
    unsaved: Mutex<Unsaved>,
}

#[derive(Default)]
struct Unsaved {
    entries: BTreeMap<Digest, Bytes>,
    /// The solver's summaries, with the digest of the rules that they were computed under.
    memory: Option<(Digest, Bytes)>,
}

impl DiskCache {
    /// Opens the cache of the project at the canonical path `root`. `None` if `limit` is zero, or
    /// if the user has no place for a cache.
    pub fn open(root: &Path, limit: ByteSize) -> Result<Option<Self>, DiskCacheError> {
        let Some(executable) = executable().filter(|_| limit.0 > 0) else {
            return Ok(None);
        };
        let Some(directory) = Directory::open_outside(root)? else {
            return Ok(None);
        };
        let name = digest([root.as_os_str().as_bytes()]);
        let project = hex::encode(&name[..16]);
        let [base, recent, memory] = ["base", "recent", "memory"].map(|kind| {
            let file = directory.read(&format!("{project}.{kind}"));
            file.and_then(|file| Pack::open(file, &executable))
                .unwrap_or_default()
        });
        Ok(Some(Self {
            directory,
            project,
            executable,
            limit,
            base,
            recent,
            memory,
            unsaved: Mutex::default(),
        }))
    }

    /// Writes what the reviews since [`Self::open`] have added.
    pub fn save(&self) -> Result<(), DiskCacheError> {
        let Unsaved { entries, memory } = std::mem::take(&mut *self.unsaved.lock());
        if entries.is_empty() && memory.is_none() {
            return Ok(());
        }
        let summaries: Vec<Item> = match &memory {
            Some((rules, bytes)) => vec![Item::new(*rules, bytes)],
            None => self.memory.items().collect(),
        };
        let room = self.limit.0.saturating_sub(pack::size(&summaries));
        let saved = self
            .save_entries(&entries, room)
            .and_then(|size| match memory {
                Some(_) => self.write("memory", &summaries, size),
                None => Ok(()),
            });
        self.directory.shrink_to(self.limit.0, &self.project);
        saved
    }

    pub(crate) fn get(&self, key: &Digest) -> Option<Bytes> {
        self.recent.get(key).or_else(|| self.base.get(key))
    }

    pub(crate) fn insert(&self, key: Digest, value: Bytes) {
        self.unsaved.lock().entries.insert(key, value);
    }

    /// Whether to load and store the solver's summaries for a review with `code_bytes` of lowered
    /// code. A review of a few files neither loads nor replaces the summaries of the whole project.
    pub(crate) fn suits_memory(&self, rules: &Digest, code_bytes: u64) -> bool {
        let stored = self.memory.items().find(|item| item.key == *rules);
        stored.is_none_or(|item| item.size() <= code_bytes * MEMORY_FACTOR)
    }

    pub(crate) fn memory(&self, rules: &Digest) -> Option<Bytes> {
        let unsaved = self.unsaved.lock().memory.clone();
        let unsaved = unsaved.filter(|(key, _)| key == rules).map(|it| it.1);
        unsaved.or_else(|| self.memory.get(rules))
    }

    pub(crate) fn set_memory(&self, rules: Digest, bytes: Bytes) {
        self.unsaved.lock().memory = Some((rules, bytes));
    }

    /// Saves the entries, and returns the combined size of `base` and `recent`. If they would
    /// exceed `room`, only the entries that this run used are kept.
    fn save_entries(
        &self,
        new: &BTreeMap<Digest, Bytes>,
        room: u64,
    ) -> Result<u64, DiskCacheError> {
        let mut seen = HashSet::new();
        let new = new.iter().map(|(key, bytes)| Item::new(*key, bytes));
        let mut items: Vec<Item> = new.chain(self.recent.items()).collect();
        items.retain(|item| seen.insert(item.key));
        let base: Vec<Item> = self.base.items().collect();
        let (recent_size, base_size) = (pack::size(&items), pack::size(&base));
        if recent_size * RECENT_SHARE <= base_size && recent_size + base_size <= room {
            self.write("recent", &items, base_size)?;
            return Ok(recent_size + base_size);
        }

        items.extend(base.into_iter().filter(|item| seen.insert(item.key)));
        items.iter_mut().for_each(Item::grow_older);
        let is_crowded = pack::size(&items) > room;
        items.retain(|item| item.age <= if is_crowded { 0 } else { MAX_AGE });
        self.write("base", &items, 0)?;
        self.directory.remove(&format!("{}.recent", self.project));
        Ok(pack::size(&items))
    }

    /// `taken` is how much of the limit the project's other packs have.
    fn write(&self, kind: &str, items: &[Item], taken: u64) -> Result<(), DiskCacheError> {
        if taken + pack::size(items) > self.limit.0 {
            return Err(DiskCacheError::TooLarge(self.limit));
        }
        let name = format!("{}.{kind}", self.project);
        (self.directory).replace(&name, |file| pack::write(file, &self.executable, items))
    }
}

/// Identifies the running executable, and so its built-in rules and encodings. It uses the file's
/// metadata, because hashing the content would take longer than a small review. Every write to the
/// file updates its change time.
fn executable() -> Option<Digest> {
    let file = std::fs::metadata("/proc/self/exe").ok()?;
    let inode = [file.dev(), file.ino(), file.size()].map(u64::to_le_bytes);
    let times = [
        file.mtime(),
        file.mtime_nsec(),
        file.ctime(),
        file.ctime_nsec(),
    ];
    let times = times.map(i64::to_le_bytes);
    Some(digest([inode.as_flattened(), times.as_flattened()]))
}
