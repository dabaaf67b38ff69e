//! Room on disk for many files, in one sparse file that has no name. It takes one descriptor, and
//! nothing is left behind if the executor is killed.

use std::{fs::File, io, os::unix::fs::FileExt, path::PathBuf, sync::Arc};

use bytes::Bytes;
use parking_lot::Mutex;
use rustix::fs::{FallocateFlags, fallocate};
use tokio::task::spawn_blocking;

/// A new file is begun at this length, which is well below what file systems allow.
const MAX_FILE_BYTES: u64 = 1 << 40;
/// Only whole blocks can be given back.
const BLOCK_BYTES: u64 = 4096;

pub struct Spool {
    directory: PathBuf,
    /// The file in use, and where its next extent begins.
    current: Mutex<Option<(Arc<File>, u64)>>,
}

/// A part of the spool. Dropping it gives its blocks back.
pub struct Extent {
    file: Arc<File>,
    start: u64,
    room: u64,
}

impl Spool {
    pub fn new(directory: PathBuf) -> Self {
        Self {
            directory,
            current: Mutex::default(),
        }
    }

    pub fn allocate(&self, bytes: u64) -> io::Result<Arc<Extent>> {
        let mut current = self.current.lock();
        let (file, start) = match current.take().filter(|(_, end)| *end < MAX_FILE_BYTES) {
            Some(usable) => usable,
            None => (tempfile::tempfile_in(&self.directory)?.into(), 0),
        };
        let room = bytes.next_multiple_of(BLOCK_BYTES);
        *current = Some((file.clone(), start + room));
        Ok(Arc::new(Extent { file, start, room }))
    }
}

impl Extent {
    pub async fn write(self: &Arc<Self>, offset: u64, data: Bytes) -> io::Result<()> {
        let extent = self.clone();
        spawn_blocking(move || extent.file.write_all_at(&data, extent.start + offset)).await?
    }

    pub async fn read(self: &Arc<Self>, offset: u64, length: usize) -> io::Result<Bytes> {
        let extent = self.clone();
        let read = move || {
            let mut data = vec![0; length];
            extent
                .file
                .read_exact_at(&mut data, extent.start + offset)?;
            Ok(data.into())
        };
        spawn_blocking(read).await?
    }
}

impl Drop for Extent {
    fn drop(&mut self) {
        let flags = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        if let Err(error) = fallocate(&self.file, flags, self.start, self.room) {
            tracing::error!(%error, "cannot free the disk space of a stored file");
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::MetadataExt;

    use super::*;

    #[tokio::test]
    async fn a_dropped_extent_frees_its_blocks_and_spares_its_neighbours() {
        let spool = Spool::new(std::env::temp_dir());
        let [before, large, after] = [3, 4 << 20, 3].map(|bytes| spool.allocate(bytes).unwrap());
        before.write(0, "abc".into()).await.unwrap();
        large.write(0, vec![1; 4 << 20].into()).await.unwrap();
        after.write(0, "xyz".into()).await.unwrap();
        let used = || after.file.metadata().unwrap().blocks() * 512;
        assert!(used() > 4 << 20);
        drop(large);
        assert!(used() < 1 << 20);
        assert_eq!(before.read(1, 2).await.unwrap(), "bc");
        assert_eq!(after.read(0, 3).await.unwrap(), "xyz");
    }
}
