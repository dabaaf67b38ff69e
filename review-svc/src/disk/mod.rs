//! The command line's cache on disk, which stands in for a server's memory between two runs.
//!
//! A project has three [`pack`]s in the cache's [`directory`]. `base` holds most of what workers
//! made of its files, and `recent` what they have made since `base` was written, so that a small
//! change writes little. `memory` holds the solver's function summaries.

mod directory;
mod pack;

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::os::unix::{ffi::OsStrExt, fs::MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use directory::Directory;
use glovebox_common::units::ByteSize;
use pack::{Item, Pack};

use crate::worker::{Digest, digest};

/// `base` is written again once `recent` would pass one part in this many of it.
const RECENT_SHARE: u64 = 8;
/// An entry that no review uses outlasts this many writings of `base`. Until then it may serve
/// another branch, or another part of the project.
const MAX_AGE: u8 = 2;
/// Summaries this many times the size of the code under review are not worth loading.
const MEMORY_FACTOR: u64 = 4;

/// Why the cache is not used, or not written. A review goes on without it.
#[derive(Debug, thiserror::Error)]
pub enum DiskCacheError {
    #[error(
        "the cache {} is not used, since it is inside the reviewed project; set XDG_CACHE_HOME, or pass --no-cache",
        .0.display()
    )]
    InsideProject(PathBuf),
    #[error(
        "the cache {} is not used, since it is open to other users; remove it, or pass --no-cache",
        .0.display()
    )]
    NotPrivate(PathBuf),
    #[error(
        "the project does not fit the cache's {0}; raise GLOVEBOX_REVIEWER__LIMITS__CACHE_SIZE, or pass --no-cache"
    )]
    TooLarge(ByteSize),
    #[error("cannot write the cache {}: {cause}", .path.display())]
    Write { path: PathBuf, cause: io::Error },
}

/// One project's part of the cache.
pub struct DiskCache {
    directory: Directory,
    /// Starts the names of the project's packs.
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
    /// With the digest of the rules that it holds for.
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
        let project: String = name[..16].iter().map(|it| format!("{it:02x}")).collect();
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
        let Unsaved { entries, memory } = std::mem::take(&mut *self.unsaved());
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
        self.unsaved().entries.insert(key, value);
    }

    /// Whether the solver's summaries should be loaded and stored for so much lowered code. A
    /// review of a few files neither loads nor replaces those of the whole project.
    pub(crate) fn suits_memory(&self, rules: &Digest, code_bytes: u64) -> bool {
        let stored = self.memory.items().find(|item| item.key == *rules);
        stored.is_none_or(|item| item.size() <= code_bytes * MEMORY_FACTOR)
    }

    pub(crate) fn memory(&self, rules: &Digest) -> Option<Bytes> {
        let unsaved = self.unsaved().memory.clone();
        let unsaved = unsaved.filter(|(key, _)| key == rules).map(|it| it.1);
        unsaved.or_else(|| self.memory.get(rules))
    }

    pub(crate) fn set_memory(&self, rules: Digest, bytes: Bytes) {
        self.unsaved().memory = Some((rules, bytes));
    }

    /// Past `room`, only what these reviews used is kept. Gives the size of `base` and `recent`
    /// afterwards.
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

    fn unsaved(&self) -> MutexGuard<'_, Unsaved> {
        self.unsaved.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Stands for the running executable, and so for its built-in rules and its encodings. Hashing
/// the file would take longer than a small review, and no write leaves its change time as it was.
fn executable() -> Option<Digest> {
    let file = std::fs::metadata("/proc/self/exe").ok()?;
    let place = [file.dev(), file.ino(), file.size()].map(u64::to_le_bytes);
    let times = [
        file.mtime(),
        file.mtime_nsec(),
        file.ctime(),
        file.ctime_nsec(),
    ];
    let times = times.map(i64::to_le_bytes);
    Some(digest([place.as_flattened(), times.as_flattened()]))
}
