//! The supervisor's answers to a [`FileCommand`](glovebox_supervisor::message::FileCommand), and why
//! one fails.

use std::{fmt, io};

use bytes::Bytes;
use glovebox_supervisor::message::{self, Event, FileInfo};
use rustix::io::Errno;

use super::{Sandbox, SandboxError};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum FileError {
    NotFound,
    PermissionDenied,
    IsDirectory,
    NotDirectory,
    AlreadyExists,
    NotEmpty,
    Outside,
    NotRegular,
    InvalidPath(String),
    DiskFull,
    /// With the limit, as text.
    TooLarge(String),
    Other(Errno),
}

pub struct FileFailure {
    /// As the caller spelled it.
    pub path: String,
    pub error: FileError,
}

/// A path here is beneath the command's own, and need not be UTF-8.
pub enum FileReply {
    Described(Bytes, FileInfo),
    Content(Bytes),
    Failed {
        path: Bytes,
        error: FileError,
        at_destination: bool,
    },
    Done,
}

impl Sandbox {
    pub async fn file_reply(&mut self) -> Result<FileReply, SandboxError> {
        Ok(match self.reply().await? {
            (Event::Described(info), path) => FileReply::Described(path, info),
            (Event::Content, data) if !data.is_empty() => FileReply::Content(data),
            (
                Event::Failed {
                    errno,
                    at_destination,
                },
                path,
            ) => FileReply::Failed {
                path,
                error: FileError::from_errno(errno),
                at_destination,
            },
            (Event::Done { .. }, _) => FileReply::Done,
            _ => return Err(self.distrust(SandboxError::Unexpected)),
        })
    }
}

impl FileError {
    pub fn from_errno(number: i32) -> Self {
        let errno =
            Errno::from_io_error(&io::Error::from_raw_os_error(number)).unwrap_or(Errno::IO);
        match errno {
            _ if number == message::OUTSIDE => Self::Outside,
            _ if number == message::NOT_REGULAR => Self::NotRegular,
            Errno::NOENT => Self::NotFound,
            Errno::ACCESS | Errno::PERM => Self::PermissionDenied,
            Errno::ISDIR => Self::IsDirectory,
            Errno::NOTDIR => Self::NotDirectory,
            Errno::EXIST => Self::AlreadyExists,
            Errno::NOTEMPTY => Self::NotEmpty,
            Errno::NOSPC => Self::DiskFull,
            Errno::FBIG => Self::TooLarge(String::new()),
            Errno::LOOP => Self::InvalidPath("the path leads through too many links".into()),
            Errno::NAMETOOLONG => Self::InvalidPath("the path is too long or too deep".into()),
            Errno::INVAL => Self::InvalidPath("a directory cannot be moved into itself".into()),
            other => Self::Other(other),
        }
    }

    pub fn at(self, path: impl Into<String>) -> FileFailure {
        let path = path.into();
        FileFailure { path, error: self }
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::NotFound => "no such file or directory",
            Self::PermissionDenied => "permission denied",
            Self::IsDirectory => "it is a directory",
            Self::NotDirectory => "not a directory",
            Self::AlreadyExists => "it already exists",
            Self::NotEmpty => "the directory is not empty",
            Self::Outside => "it leads outside the session's writable directories",
            Self::NotRegular => "it is a pipe or a socket, and not a regular file",
            Self::InvalidPath(cause) => cause,
            Self::DiskFull => "the session's disk limit leaves no room for it",
            Self::TooLarge(limit) => return write!(formatter, "it is larger than {limit}"),
            Self::Other(errno) => return errno.fmt(formatter),
        })
    }
}
