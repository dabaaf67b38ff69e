//! The chunks of a `WriteFiles` stream.

use glovebox_common::{
    path::{PathError, RelativePath},
    pb,
    text::quote,
};
use glovebox_runtime::status::invalid;
use tonic::Status;

use super::fields;
use crate::session::Session;

pub struct Upload {
    /// The file that has begun and has not had its last chunk.
    open: Option<String>,
    /// In a live session a path is the sandbox's to judge.
    live: bool,
}

impl Upload {
    pub fn new(session: &Session) -> Self {
        Self {
            open: None,
            live: session.spec.live,
        }
    }

    /// Gives the chunk's path if it begins a file. Later chunks may leave the path out.
    pub fn accept(&mut self, chunk: &pb::FileChunk) -> Result<Option<String>, Status> {
        let path = match &self.open {
            Some(open) if chunk.path.is_empty() => open.clone(),
            _ if self.live => {
                fields::paths("chunk.path", [&chunk.path], 1).map(|()| chunk.path.clone())?
            }
            _ => RelativePath::new(&chunk.path)
                .map_err(|cause| match cause {
                    PathError::Absolute => {
                        invalid("chunk.path", format!("{cause}, which needs a live session"))
                    }
                    _ => invalid("chunk.path", cause),
                })?
                .to_string(),
        };
        if self.open.as_ref().is_some_and(|open| *open != path) {
            self.finish()?;
        }
        let begins = self.open.is_none();
        self.open = (!chunk.last).then(|| path.clone());
        Ok(begins.then_some(path))
    }

    pub fn finish(&self) -> Result<(), Status> {
        match &self.open {
            Some(path) => Err(invalid(
                "chunk.last",
                format!(
                    "{} ended without a last chunk, and was not kept",
                    quote(path)
                ),
            )),
            None => Ok(()),
        }
    }
}
