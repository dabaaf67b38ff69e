//! What goes into one run of a batch's program, and what comes out.

use super::{Data, DataFile};
use crate::{
    job::{RunResult, output::Captured},
    sandbox::File,
};

/// What the solution and its judges are given.
#[derive(PartialEq, Eq, Hash)]
pub struct CaseInput {
    pub stdin: Data,
    pub args: Vec<String>,
    pub files: Vec<DataFile>,
    pub expected_stdout: Option<Data>,
    pub checker_args: Vec<String>,
}

/// What one run is given, besides the program.
#[derive(Default)]
pub struct Setup {
    /// A solution has them in its working directory, and a judge in its build directory.
    pub files: Vec<DataFile>,
    /// A directory to make beside the files.
    pub directory: Option<&'static str>,
    /// Unused if stdin is a pipe.
    pub stdin: Data,
    pub args: Vec<String>,
    /// The files to bring back from the build directory: how their paths begin, and how large they
    /// may be together.
    pub wanted: Option<(&'static str, u64)>,
}

/// A run that has ended.
pub struct Finished {
    pub result: RunResult,
    pub output: Captured,
    /// The files that were wanted, or `None` if they are too large or cannot be read.
    pub files: Option<Vec<File>>,
}

/// For a program that never started.
impl From<RunResult> for Finished {
    fn from(result: RunResult) -> Self {
        Self {
            result,
            output: Captured::default(),
            files: None,
        }
    }
}
