//! Why a job ended without a result.

use glovebox_common::text::quote;

use crate::{
    sandbox::{FileError, SandboxError},
    test_data::TestDataError,
};

#[derive(Debug, thiserror::Error)]
pub enum JobError {
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
    #[error(transparent)]
    Checker(#[from] JudgeFault),
    #[error(transparent)]
    TestData(#[from] TestDataError),
    /// The directory that a run was to start in, and what is wrong with it.
    #[error("{}: {}", quote(.0), .1)]
    Directory(String, FileError),
    #[error(transparent)]
    Aborted(#[from] Aborted),
}

/// A program that judges has failed.
#[derive(Debug, thiserror::Error)]
#[error("the {role} failed: {cause}")]
pub struct JudgeFault {
    /// "checker", "interactor" or "grader".
    pub role: &'static str,
    pub cause: String,
}

/// The job's client tells it to stop: for example, the connection is gone, or the audit trail cannot
/// be written. Whoever returns this to a job keeps the reason.
#[derive(Debug, thiserror::Error)]
#[error("the job was aborted")]
pub struct Aborted;
