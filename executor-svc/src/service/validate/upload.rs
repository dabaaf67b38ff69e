//! The chunks of a `WriteFiles` stream.

use glovebox_common::{path::RelativePath, pb, text::quote};
use glovebox_runtime::status::invalid;
use tonic::Status;

use crate::{sandbox::SandboxError, session::Session};

pub struct Upload {
    /// The file that has begun and has not had its last chunk.
    open: Option<RelativePath>,
    bytes: u64,
    disk_bytes: u64,
}

impl Upload {
    pub fn new(session: &Session) -> Self {
        Self {
            open: None,
            bytes: 0,
            disk_bytes: session.spec.limits.disk_bytes,
        }
    }

    /// Gives the chunk's path if it begins a file. Later chunks may leave the path out.
    pub fn accept(&mut self, chunk: &pb::FileChunk) -> Result<Option<RelativePath>, Status> {
        let path = match &self.open {
            Some(open) if chunk.path.is_empty() => open.clone(),
            _ => RelativePath::new(&chunk.path).map_err(|cause| invalid("chunk.path", cause))?,
        };
        if self.open.as_ref().is_some_and(|open| *open != path) {
            self.finish()?;
        }
        let begins = self.open.is_none();
        self.bytes = if begins { 0 } else { self.bytes } + chunk.data.len() as u64;
        // The supervisor would say so too, but only once the whole file had been sent.
        if self.bytes > self.disk_bytes {
            return Err(SandboxError::Write {
                path: path.to_string(),
                cause: rustix::io::Errno::NOSPC.into(),
            }
            .into());
        }
        self.open = (!chunk.last).then(|| path.clone());
        Ok(begins.then_some(path))
    }

    pub fn finish(&self) -> Result<(), Status> {
        match &self.open {
            Some(path) => Err(invalid(
                "chunk.last",
                format!(
                    "{} ended without a last chunk, and was not kept",
                    quote(path.as_str())
                ),
            )),
            None => Ok(()),
        }
    }
}
