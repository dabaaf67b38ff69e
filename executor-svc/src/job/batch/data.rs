//! The content of a case's file: either in the request, or test data that is fetched when it is needed.

use std::sync::Arc;

use bytes::Bytes;
use glovebox_common::{identity::Caller, path::RelativePath, units::ByteSize};

use crate::{
    job::{Client, Event, JobError},
    sandbox::File,
    test_data::{DataId, Extent, TestDataError, TestDataStore},
};

/// How much of a stored file is in memory while it goes to a sandbox.
const PART_BYTES: u64 = 1 << 20;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Data {
    Inline(Bytes),
    Stored(DataId),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct DataFile {
    pub path: RelativePath,
    pub data: Data,
    pub executable: bool,
}

/// One caller's view of the store.
#[derive(Clone, Copy)]
pub struct DataSource<'a> {
    pub store: &'a TestDataStore,
    pub caller: &'a Caller,
}

/// Reads a [`Data`] from its start.
pub enum Reader {
    Inline(Bytes),
    Stored {
        extent: Arc<Extent>,
        offset: u64,
        size: u64,
    },
}

impl Data {
    pub fn size(&self) -> u64 {
        match self {
            Self::Inline(bytes) => bytes.len() as u64,
            Self::Stored(id) => id.size,
        }
    }
}

impl Default for Data {
    fn default() -> Self {
        Self::Inline(Bytes::new())
    }
}

impl From<File> for DataFile {
    fn from(file: File) -> Self {
        Self {
            path: file.path,
            data: Data::Inline(file.content),
            executable: file.executable,
        }
    }
}

impl DataSource<'_> {
    /// Asks the client for test data that the store lacks.
    pub async fn open(self, data: &Data, client: &mut impl Client) -> Result<Reader, JobError> {
        let id = match data {
            Data::Inline(bytes) => return Ok(Reader::Inline(bytes.clone())),
            Data::Stored(id) => *id,
        };
        let slot = self.store.slot(self.caller, id);
        let extent = slot.get_or_try_init(|| self.receive(id, client)).await?;
        Ok(Reader::Stored {
            extent: extent.clone(),
            offset: 0,
            size: id.size,
        })
    }

    async fn receive(self, id: DataId, client: &mut impl Client) -> Result<Arc<Extent>, JobError> {
        let mut upload = self.store.upload(id)?;
        client.send(Event::Wanted(id)).await?;
        while !upload.is_complete() {
            upload.append(client.receive_data().await?).await?;
        }
        Ok(upload.finish()?)
    }
}

impl Reader {
    /// The next part, or `None` at the end.
    pub async fn next(&mut self) -> Result<Option<Bytes>, TestDataError> {
        let part = self.read(PART_BYTES).await?;
        Ok((!part.is_empty()).then_some(part))
    }

    pub async fn all(mut self) -> Result<Bytes, TestDataError> {
        self.read(u64::MAX).await
    }

    async fn read(&mut self, most: u64) -> Result<Bytes, TestDataError> {
        match self {
            Self::Inline(bytes) => Ok(std::mem::take(bytes)),
            Self::Stored { offset, size, .. } if offset == size => Ok(Bytes::new()),
            Self::Stored {
                extent,
                offset,
                size,
            } => {
                let length = most.min(*size - *offset);
                let part = extent.read(*offset, ByteSize(length).as_usize()).await?;
                *offset += length;
                Ok(part)
            }
        }
    }
}
