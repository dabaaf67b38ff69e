//! Files into and out of a sandbox. They travel over the link: the host opens no path of a job's.

use bytes::Bytes;
use glovebox_common::path::RelativePath;
use glovebox_supervisor::{
    frame::MAX_DATA_BYTES,
    message::{Command, Entry, Event, Listing, Root},
};

use super::{Sandbox, SandboxError};

/// How much is queued before it is sent.
const FLUSH_BYTES: usize = 256 << 10;

#[derive(Debug, Clone)]
pub struct File {
    pub path: RelativePath,
    pub content: Bytes,
    pub executable: bool,
}

impl Sandbox {
    /// Sends files. Whether they were written is known at the next [`Self::sync`].
    pub async fn put(&mut self, root: Root, files: &[File]) -> Result<(), SandboxError> {
        for file in files {
            self.begin_file(root, &file.path, file.executable);
            self.append(&file.content).await?;
        }
        Ok(())
    }

    pub fn begin_file(&mut self, root: Root, path: &RelativePath, executable: bool) {
        self.queue(
            &Command::Create {
                root,
                path: path.to_string(),
                executable,
            },
            &[],
        );
    }

    pub async fn append(&mut self, data: &[u8]) -> Result<(), SandboxError> {
        for part in data.chunks(MAX_DATA_BYTES) {
            self.queue(&Command::Append, part);
            if self.link.queued_bytes() >= FLUSH_BYTES {
                self.flush().await?;
            }
        }
        Ok(())
    }

    /// Waits until all that was sent is done. After this the supervisor is known to be alive.
    pub async fn sync(&mut self) -> Result<(), SandboxError> {
        self.queue(&Command::Sync, &[]);
        match self.reply().await?.0 {
            Event::Synced(None) => Ok(()),
            Event::Synced(Some(failure)) => Err(SandboxError::Write {
                path: failure.path,
                cause: std::io::Error::from_raw_os_error(failure.errno),
            }),
            _ => Err(self.distrust(SandboxError::Unexpected)),
        }
    }

    /// Calls `visit` for everything beneath `root` but directories. Returns whether the listing is
    /// complete.
    pub async fn list(
        &mut self,
        root: Root,
        purpose: Listing,
        mut visit: impl FnMut(&[u8], Entry),
    ) -> Result<bool, SandboxError> {
        self.queue(&Command::List(root, purpose), &[]);
        // More than the file system has inodes for.
        let most = (self.shape.disk_bytes / 1024).max(16 << 10);
        for _ in 0..most {
            match self.reply().await? {
                (Event::Entry(entry), path) => visit(&path, entry),
                (Event::Done { complete }, _) => return Ok(complete),
                _ => break,
            }
        }
        Err(self.distrust(SandboxError::Unexpected))
    }

    /// Begins to read a regular file that was listed with `size` bytes.
    pub fn read(&mut self, root: Root, path: &RelativePath, size: u64) -> Reader<'_> {
        self.queue(
            &Command::Read {
                root,
                path: path.to_string(),
            },
            &[],
        );
        Reader {
            sandbox: self,
            bytes_left: size,
        }
    }
}

pub struct Reader<'a> {
    sandbox: &'a mut Sandbox,
    bytes_left: u64,
}

pub enum Part {
    Data(Bytes),
    End,
    /// The file cannot be read, or is no longer a regular one.
    Failed,
}

impl Reader<'_> {
    pub async fn next(&mut self) -> Result<Part, SandboxError> {
        match self.sandbox.reply().await? {
            (Event::Content, data) if !data.is_empty() => {
                let left = self.bytes_left.checked_sub(data.len() as u64);
                self.bytes_left =
                    left.ok_or_else(|| self.sandbox.distrust(SandboxError::Unexpected))?;
                Ok(Part::Data(data))
            }
            (Event::Done { complete: true }, _) => Ok(Part::End),
            (Event::Done { complete: false }, _) => Ok(Part::Failed),
            _ => Err(self.sandbox.distrust(SandboxError::Unexpected)),
        }
    }
}
