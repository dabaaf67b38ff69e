//! The test data that callers have sent, kept on disk by its content so that it is sent only once.

use std::{io, path::PathBuf, sync::Arc};

use bytes::Bytes;
use glovebox_common::{
    identity::Caller,
    units::{ByteSize, TimeSpan},
};
use moka::{policy::EvictionPolicy, sync::Cache};
use ring::digest::{Context, SHA256};
use serde::Deserialize;
use tokio::sync::OnceCell;

pub use crate::spool::Extent;
use crate::spool::Spool;

/// The cache weighs each file in whole units of this size.
const UNIT_BYTES: u64 = 4096;

/// The `[test_data]` table.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TestDataSettings {
    pub directory: PathBuf,
    /// Past this, the files that were used longest ago are dropped.
    pub size: ByteSize,
    pub idle_timeout: TimeSpan,
}

impl Default for TestDataSettings {
    fn default() -> Self {
        Self {
            // /tmp is often held in memory.
            directory: "/var/tmp".into(),
            size: ByteSize::mebibytes(8192),
            idle_timeout: TimeSpan::seconds(6 * 3600),
        }
    }
}

/// Names a file that is not empty.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct DataId {
    pub sha256: [u8; 32],
    pub size: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum TestDataError {
    #[error("what was sent is not the test data {} of {} bytes", hex::encode(.0.sha256), .0.size)]
    Mismatch(DataId),
    #[error("the executor cannot keep test data in its `test_data.directory`: {0}")]
    Disk(#[from] io::Error),
}

/// Empty until a call has received the file. Other calls that need it wait for that one.
type Slot = Arc<OnceCell<Arc<Extent>>>;

pub struct TestDataStore {
    spool: Spool,
    /// The key has the caller, so that nobody can use a file of which they only know the digest.
    slots: Cache<(Caller, DataId), Slot>,
}

/// A file that is being received.
pub struct Upload {
    id: DataId,
    extent: Arc<Extent>,
    received: u64,
    digest: Context,
}

impl TestDataStore {
    pub fn new(settings: &TestDataSettings) -> Self {
        let weigh = |(_, id): &(Caller, DataId), _: &Slot| {
            u32::try_from(id.size.div_ceil(UNIT_BYTES)).unwrap_or(u32::MAX)
        };
        Self {
            spool: Spool::new(settings.directory.clone()),
            slots: Cache::builder()
                .max_capacity(settings.size.0 / UNIT_BYTES)
                .weigher(weigh)
                .eviction_policy(EvictionPolicy::lru())
                .time_to_idle(settings.idle_timeout.0)
                .build(),
        }
    }

    pub fn slot(&self, caller: &Caller, id: DataId) -> Slot {
        self.slots.get_with((caller.clone(), id), Slot::default)
    }

    pub fn upload(&self, id: DataId) -> Result<Upload, TestDataError> {
        self.expire();
        Ok(Upload {
            id,
            extent: self.spool.allocate(id.size)?,
            received: 0,
            digest: Context::new(&SHA256),
        })
    }

    /// Drops the files that have been idle too long, or that there is no room for.
    pub fn expire(&self) {
        self.slots.run_pending_tasks();
    }
}

impl Upload {
    pub fn is_complete(&self) -> bool {
        self.received == self.id.size
    }

    pub async fn append(&mut self, data: Bytes) -> Result<(), TestDataError> {
        let offset = self.received;
        self.received += data.len() as u64;
        if self.received > self.id.size {
            return Err(TestDataError::Mismatch(self.id));
        }
        self.digest.update(&data);
        Ok(self.extent.write(offset, data).await?)
    }

    pub fn finish(self) -> Result<Arc<Extent>, TestDataError> {
        if self.digest.finish().as_ref() != self.id.sha256 {
            return Err(TestDataError::Mismatch(self.id));
        }
        Ok(self.extent)
    }
}
