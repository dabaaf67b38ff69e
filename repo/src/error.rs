//! What can go wrong between a repository and the reviewer.

use std::{io, path::PathBuf};

/// Why a review could not be made.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot run git: {0}; install it, or put it on the PATH")]
    GitMissing(io::Error),
    #[error("git {command} failed: {message}")]
    Git { command: String, message: String },
    #[error("`{0}` names no commit here; in CI, fetch the base branch first")]
    UnknownRevision(String),
    #[error(
        "the base and the change share no commit; in a shallow clone, run `git fetch --unshallow`"
    )]
    NoMergeBase,
    #[error("this shallow clone lacks part of the history to search; run `git fetch --unshallow`")]
    Shallow,
    #[error("cannot read {path} of commit {commit}: {cause}")]
    History {
        path: String,
        commit: String,
        cause: Box<Error>,
    },
    #[error("the history has more than {0} versions of files; search a part of it with --base")]
    TooManyVersions(usize),
    #[error("the reviewer is of an earlier version, which knows no {0}; upgrade it")]
    Outdated(&'static str),
    #[error("{}: {cause}", .path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("{origin}: {cause}")]
    Config { origin: String, cause: String },
    #[error("the project has more than {0} files, or their list is over 256 MiB")]
    TooManyFiles(usize),
    #[error("two files are both named `{0}`")]
    DuplicatePath(String),
    #[error("the reviewer answered {:?}: {}", .0.code(), .0.message())]
    Reviewer(#[from] tonic::Status),
}

impl Error {
    pub(crate) fn reading(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        let path = path.into();
        |cause| Self::Read { path, cause }
    }
}
