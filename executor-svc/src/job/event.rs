//! What a job sends to its client.

use bytes::Bytes;

use super::{Grade, RunResult, TestResult, replies::Display};
use crate::{sandbox::FileFailure, test_data::DataId};

pub enum Event {
    Started {
        execution_id: String,
    },
    CompileOutput(Bytes),
    Stdout(Bytes),
    Stderr(Bytes),
    Display(Display),
    Test(Box<TestResult>),
    File(FileChunk),
    /// Paths that matched a glob, but whose files were not sent.
    Omitted(Vec<String>),
    /// A file that was asked for by its path, and could not be sent.
    FileFailure(FileFailure),
    Result(Box<RunResult>),
    Case(Box<CaseResult>),
    Group {
        name: String,
        grade: Grade,
    },
    BatchResult(Box<BatchResult>),
    /// Test data that the client must send.
    Wanted(DataId),
}

pub struct FileChunk {
    pub path: String,
    pub data: Bytes,
    pub last: bool,
    pub executable: bool,
}

pub struct CaseResult {
    pub index: usize,
    pub result: RunResult,
    pub stdout: Bytes,
    pub stderr: Bytes,
    pub output_truncated: bool,
    pub grade: Grade,
    pub feedback: String,
    pub team_feedback: String,
    pub passes: u32,
    pub duplicate_of: Option<usize>,
}

pub struct BatchResult {
    pub passed: usize,
    pub failed: usize,
    pub judge_errors: usize,
    pub skipped: usize,
    pub grade: Grade,
    pub compile: Option<RunResult>,
}
