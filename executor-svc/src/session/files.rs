//! The calls on a session's files. A path that fails is a result, and leaves the others to be served.

use bytes::Bytes;
use glovebox_common::{
    path::{MAX_PATH_BYTES, PathError},
    units::ByteSize,
};
use glovebox_supervisor::{
    WORK_DIR,
    message::{Command, FileCommand, FileInfo},
};

use super::{Lease, Session};
use crate::{
    job::{Client, Event, FileChunk, JobError},
    sandbox::{FileError, FileFailure, FileReply, Sandbox, SandboxError},
};

/// What is at a path, which is spelled as the caller did.
pub type Found = Result<(String, FileInfo), FileFailure>;

/// A directory that is being listed.
pub struct Listing<'a> {
    sandbox: &'a mut Sandbox,
    path: &'a str,
    entries_left: u64,
}

/// The answer to a command that has at most one `Described` and one `Failed`.
#[derive(Default)]
struct Answer {
    info: Option<FileInfo>,
    error: Option<FileError>,
    at_destination: bool,
}

impl Session {
    /// The absolute form of a session path. Only the sandbox can tell where it really leads.
    pub fn absolute(&self, path: &str) -> Result<String, FileError> {
        let invalid = |cause: PathError| Err(FileError::InvalidPath(cause.to_string()));
        match path {
            "" => invalid(PathError::Empty),
            _ if path.len() > MAX_PATH_BYTES => invalid(PathError::TooLong),
            _ if path.contains('\0') => invalid(PathError::Nul),
            _ if path.starts_with('/') => Ok(path.into()),
            _ if path == "~" || path.starts_with("~/") => Ok(path.replacen('~', self.home(), 1)),
            _ => Ok(format!("{WORK_DIR}/{path}")),
        }
    }
}

impl Lease {
    pub async fn stat(&mut self, path: &str, follow: bool) -> Result<Found, SandboxError> {
        let answer = self
            .ask(path, |path| FileCommand::Stat { path, follow })
            .await?;
        match (answer.error, answer.info) {
            (Some(error), _) => Ok(Err(error.at(path))),
            (None, Some(info)) => Ok(Ok((path.into(), info))),
            (None, None) => Err(SandboxError::Unexpected),
        }
    }

    /// Gives the command that `command` makes of the absolute path.
    pub async fn change(
        &mut self,
        path: &str,
        command: impl FnOnce(String) -> FileCommand,
    ) -> Result<Option<FileFailure>, SandboxError> {
        Ok(self
            .ask(path, command)
            .await?
            .error
            .map(|error| error.at(path)))
    }

    pub async fn rename(
        &mut self,
        from: &str,
        to: &str,
        overwrite: bool,
    ) -> Result<Option<FileFailure>, SandboxError> {
        let destination = match self.session.absolute(to) {
            Ok(destination) => destination,
            Err(error) => return Ok(Some(error.at(to))),
        };
        let answer = self
            .ask(from, |source| FileCommand::Move {
                source,
                destination,
                overwrite,
            })
            .await?;
        let at_fault = if answer.at_destination { to } else { from };
        Ok(answer.error.map(|error| error.at(at_fault)))
    }

    /// An empty `path` is the working directory.
    pub fn list<'a>(&'a mut self, path: &'a str, depth: u32) -> Result<Listing<'a>, FileFailure> {
        let absolute = self
            .session
            .absolute(if path.is_empty() { "." } else { path });
        let command = FileCommand::List {
            path: absolute.map_err(|error| error.at(path))?,
            depth,
        };
        let sandbox = self.sandbox();
        let entries_left = sandbox.max_listed_entries();
        sandbox.queue(&Command::Files(command), &[]);
        Ok(Listing {
            sandbox,
            path,
            entries_left,
        })
    }

    /// Sends the file at `path` to `client`, or its failure.
    pub async fn send_file(
        &mut self,
        path: &str,
        max_bytes: u64,
        client: &mut impl Client,
    ) -> Result<(), JobError> {
        let failure = |error: FileError| Event::FileFailure(error.at(path));
        let command = match self.session.absolute(path) {
            Ok(path) => FileCommand::Read { path, max_bytes },
            Err(error) => return Ok(client.send(failure(error)).await?),
        };
        let sandbox = self.sandbox();
        sandbox.queue(&Command::Files(command), &[]);
        let (mut bytes_left, mut executable, mut failed) = (None, false, None);
        // One part is held back, since only the next shows whether it was the last.
        let mut held: Option<Bytes> = None;
        loop {
            let chunk = |data, last| {
                Event::File(FileChunk {
                    path: path.into(),
                    data,
                    last,
                    executable,
                })
            };
            match (sandbox.file_reply().await?, bytes_left) {
                (FileReply::Described(_, info), None) => {
                    (bytes_left, executable) = (Some(max_bytes), info.mode & 0o100 != 0);
                }
                (FileReply::Content(data), Some(left)) if data.len() as u64 <= left => {
                    bytes_left = Some(left - data.len() as u64);
                    if let Some(earlier) = held.replace(data) {
                        client.send(chunk(earlier, false)).await?;
                    }
                }
                (FileReply::Failed { error, .. }, _) if failed.is_none() => failed = Some(error),
                (FileReply::Done, _) => {
                    let last = match failed {
                        Some(FileError::TooLarge(_)) => {
                            failure(FileError::TooLarge(ByteSize(max_bytes).to_string()))
                        }
                        Some(error) => failure(error),
                        None => chunk(held.unwrap_or_default(), true),
                    };
                    return Ok(client.send(last).await?);
                }
                _ => return Err(SandboxError::Unexpected.into()),
            }
        }
    }

    async fn ask(
        &mut self,
        path: &str,
        command: impl FnOnce(String) -> FileCommand,
    ) -> Result<Answer, SandboxError> {
        let mut answer = Answer::default();
        match self.session.absolute(path) {
            Ok(absolute) => self
                .sandbox()
                .queue(&Command::Files(command(absolute)), &[]),
            Err(error) => {
                return Ok(Answer {
                    error: Some(error),
                    ..answer
                });
            }
        }
        loop {
            match self.sandbox().file_reply().await? {
                FileReply::Described(_, info) if answer.info.is_none() => answer.info = Some(info),
                FileReply::Failed {
                    error,
                    at_destination,
                    ..
                } if answer.error.is_none() => {
                    (answer.error, answer.at_destination) = (Some(error), at_destination);
                }
                FileReply::Done => return Ok(answer),
                _ => return Err(SandboxError::Unexpected),
            }
        }
    }
}

impl Listing<'_> {
    pub async fn next(&mut self) -> Result<Option<Found>, SandboxError> {
        self.entries_left = self
            .entries_left
            .checked_sub(1)
            .ok_or(SandboxError::Unexpected)?;
        Ok(Some(match self.sandbox.file_reply().await? {
            FileReply::Described(path, info) if str::from_utf8(&path).is_ok() => {
                Ok((self.spell(&path), info))
            }
            FileReply::Described(path, _) => {
                Err(FileError::InvalidPath("the name is not UTF-8".into()).at(self.spell(&path)))
            }
            FileReply::Failed { path, error, .. } => Err(error.at(self.spell(&path))),
            FileReply::Done => return Ok(None),
            FileReply::Content(_) => return Err(SandboxError::Unexpected),
        }))
    }

    /// A path that the other calls take for the same file.
    fn spell(&self, beneath: &[u8]) -> String {
        let beneath = String::from_utf8_lossy(beneath);
        match self.path {
            _ if beneath.is_empty() => self.path.into(),
            "" if beneath == "~" || beneath.starts_with("~/") => format!("./{beneath}"),
            "" => beneath.into(),
            path => format!("{}/{beneath}", path.trim_end_matches('/')),
        }
    }
}
