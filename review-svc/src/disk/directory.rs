//! Where the cache lives, who may touch it, and how large it may grow.
//!
//! Whoever can write the cache decides what a review finds, and whoever can read it sees the
//! strings of the reviewed code.

use std::cmp::Reverse;
use std::fs::{DirBuilder, File, Metadata};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs, io};

use super::error::DiskCacheError;

/// Past this many files, the least recently used go, however small they are.
const MAX_FILES: usize = 1_000;
const WRITABLE_BY_OTHERS: u32 = 0o022;
const OPEN_TO_OTHERS: u32 = 0o077;

pub(super) struct Directory(PathBuf);

impl Directory {
    /// Makes the directory if need be. `None` if the user has no home that can hold it.
    pub fn open_outside(project: &Path) -> Result<Option<Self>, DiskCacheError> {
        let absolute = |name| (env::var_os(name).map(PathBuf::from)).filter(|it| it.is_absolute());
        let home = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
        let Some(ours) = home.map(|home| home.join("glovebox")) else {
            return Ok(None);
        };
        let path = ours.join("reviews");
        // A symbolic link in the project could lead anywhere, so no ancestor of the cache may be
        // inside the project.
        let mut steps = path.ancestors().filter_map(|step| step.canonicalize().ok());
        if steps.any(|step| step.starts_with(project)) {
            return Err(DiskCacheError::InsideProject(ours));
        }
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&path);
        let Ok(path) = made.and_then(|()| path.canonicalize()) else {
            return Ok(None);
        };
        if path.starts_with(project) {
            return Err(DiskCacheError::InsideProject(ours));
        }
        for (step, forbidden) in [(&ours, WRITABLE_BY_OTHERS), (&path, OPEN_TO_OTHERS)] {
            if !fs::metadata(step).is_ok_and(|it| is_ours(&it, forbidden)) {
                return Err(DiskCacheError::NotPrivate(step.clone()));
            }
        }
        Ok(Some(Self(path)))
    }

    /// Opens a file that only this user can have written, and marks it as just used.
    pub fn read(&self, name: &str) -> Option<File> {
        let mut options = File::options();
        let options = options.read(true);
        let options = options.custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
        let file = options.open(self.0.join(name)).ok()?;
        let metadata = file.metadata().ok()?;
        // On a read-only file system nothing is evicted either.
        let _ = file.set_modified(SystemTime::now());
        (metadata.is_file() && is_ours(&metadata, OPEN_TO_OTHERS)).then_some(file)
    }

    /// Replaces a file atomically. It is not synced, because checksums detect a file that a crash
    /// damaged.
    pub fn replace(
        &self,
        name: &str,
        write: impl FnOnce(&File) -> io::Result<()>,
    ) -> Result<(), DiskCacheError> {
        let path = self.0.join(name);
        let replaced = tempfile::NamedTempFile::new_in(&self.0).and_then(|draft| {
            write(draft.as_file())?;
            Ok(draft.persist(&path)?)
        });
        let failed = |cause| DiskCacheError::Write { path, cause };
        replaced.map(drop).map_err(failed)
    }

    pub fn remove(&self, name: &str) {
        // It may never have been there, or another review has removed it.
        let _ = fs::remove_file(self.0.join(name));
    }

    /// Removes the least recently used files until the cache fits `limit`. Files whose names start
    /// with `favoured` are removed last.
    pub fn shrink_to(&self, limit: u64, favoured: &str) {
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let describe = |entry: fs::DirEntry| {
            let (name, metadata) = (
                entry.file_name().into_string().ok()?,
                entry.metadata().ok()?,
            );
            let rank = (name.starts_with(favoured), metadata.modified().ok()?);
            Some((Reverse(rank), metadata.len(), name))
        };
        let mut files: Vec<_> = entries.filter_map(describe).collect();
        files.sort_unstable();
        let (mut room, mut files_left) = (limit, MAX_FILES);
        for (_, size, name) in files {
            if size <= room && files_left > 0 {
                (room, files_left) = (room - size, files_left - 1);
            } else {
                self.remove(&name);
            }
        }
    }
}

fn is_ours(metadata: &Metadata, forbidden_modes: u32) -> bool {
    metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & forbidden_modes == 0
}
