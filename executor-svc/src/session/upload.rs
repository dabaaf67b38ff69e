//! One file on its way into a session.

use glovebox_supervisor::message::{Command, Root};

use super::Lease;
use crate::sandbox::{FileError, FileFailure, SandboxError};

pub struct IncomingFile {
    path: String,
    bytes: u64,
    /// Once this is set, the rest of the file is not sent on.
    error: Option<FileError>,
}

impl IncomingFile {
    /// Unless the session is live, `path` is a checked relative one.
    pub fn begin(lease: &mut Lease, path: String, executable: bool) -> Self {
        let target = match lease.session.spec.live {
            false => Ok((Root::Work, path.clone())),
            true if path.ends_with('/') => Err(FileError::IsDirectory),
            true => lease
                .session
                .absolute(&path)
                .map(|path| (Root::Writable, path)),
        };
        let begun = target.map(|(root, path)| lease.sandbox().begin_file(root, &path, executable));
        Self {
            path,
            bytes: 0,
            error: begun.err(),
        }
    }

    /// Whether it is already known to fail.
    pub fn has_failed(&self) -> bool {
        self.error.is_some()
    }

    pub async fn append(&mut self, lease: &mut Lease, data: &[u8]) -> Result<(), SandboxError> {
        self.bytes += data.len() as u64;
        // The supervisor would say so too, but only once the whole file had been sent.
        if self.bytes > lease.session.spec.limits.disk_bytes {
            self.error.get_or_insert(FileError::DiskFull);
        }
        match self.has_failed() {
            true => Ok(()),
            false => lease.sandbox().append(data).await,
        }
    }

    /// A file that fails is not kept, and leaves the one that it was to replace.
    pub async fn finish(self, lease: &mut Lease) -> Result<Option<FileFailure>, SandboxError> {
        if self.has_failed() {
            lease.sandbox().queue(&Command::Abandon, &[]);
        }
        let error = match lease.sandbox().sync().await {
            Err(SandboxError::Write { cause, .. }) => {
                Some(FileError::from_errno(cause.raw_os_error().unwrap_or(0)))
            }
            synced => synced.map(|()| self.error)?,
        };
        Ok(error.map(|error| error.at(self.path)))
    }
}
