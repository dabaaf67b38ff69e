//! Reads a project, or a change to one, and sends it to the reviewer. The command line and the
//! bridge share this, so that both review a change in the same way.
//!
//! Nothing here runs a program that a repository names, or follows one of its links.

pub mod baseline;
mod blobs;
mod disk;
mod error;
mod git;
mod history;
mod policy;
mod renames;
mod request;
mod submission;
mod tree;
mod unread;

pub use disk::Listing;
pub use error::Error;
pub use git::Git;
pub use policy::{CONFIG_FILE, Policy};
pub use submission::Submission;
pub use tree::Tree;
