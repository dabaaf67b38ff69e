//! What a job sends to its client.

use bytes::Bytes;
use glovebox_common::path::RelativePath;

use super::{RunResult, replies::Display};

pub enum Event {
    Started {
        execution_id: String,
    },
    CompileOutput(Bytes),
    Stdout(Bytes),
    Stderr(Bytes),
    Display(Display),
    File(FileChunk),
    /// Paths that matched a glob, but whose files were not sent.
    Omitted(Vec<String>),
    Result(Box<RunResult>),
    Case(Box<CaseResult>),
    BatchResult(Box<BatchResult>),
}

pub struct FileChunk {
    pub path: RelativePath,
    pub data: Bytes,
    pub last: bool,
    pub executable: bool,
}

pub struct CaseResult {
    pub index: usize,
    pub result: RunResult,
    pub stdout: Bytes,
    pub stderr: Bytes,
    pub passed: bool,
    pub output_truncated: bool,
    pub feedback: String,
}

#[derive(Default)]
pub struct BatchResult {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
    pub compile: Option<RunResult>,
}
