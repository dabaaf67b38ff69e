//! Reads a project, or a change to one, and sends it to the reviewer. The command line and the
//! bridge share this, so that both review a change in the same way.
//!
//! Nothing here runs a program that a repository names, or follows one of its links.

pub mod baseline;
mod blobs;
mod disk;
mod git;
mod history;
mod outbox;
mod policy;
mod renames;
mod submission;
mod tree;
mod unread;

use std::{io, path::PathBuf};

pub use disk::Listing;
pub use git::Git;
pub use policy::{CONFIG_FILE, Policy};
pub use submission::Submission;
pub use tree::Tree;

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
    #[error(
        "the history has more than {} versions of files; search a part of it with --base",
        history::MAX_VERSIONS
    )]
    TooManyVersions,
    #[error("the reviewer is of an earlier version, which knows no {0}; upgrade it")]
    Outdated(&'static str),
    #[error("{}: {cause}", .path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("{origin}: {cause}")]
    Config { origin: String, cause: String },
    #[error(
        "the project has more than {} files, or their list is over 256 MiB",
        tree::MAX_FILES
    )]
    TooManyFiles,
    #[error("two files are both named `{0}`")]
    DuplicatePath(String),
    #[error("the reviewer answered {:?}: {}", .0.code(), .0.message())]
    Reviewer(#[from] tonic::Status),
}

impl Error {
    fn reading(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        let path = path.into();
        |cause| Self::Read { path, cause }
    }
}
