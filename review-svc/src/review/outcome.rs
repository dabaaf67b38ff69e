//! The result of a review. Every text in it has been redacted.

use std::sync::Arc;

use glovebox_engine::Language;

use super::entry::Entry;
use super::finding::{Finding, Region};
use super::tree::Tree;
pub(crate) use crate::worker::Coverage;

pub struct Outcome {
    /// Sorted by path, position and rule.
    pub findings: Vec<Finding>,
    pub suppressed: Vec<Finding>,
    pub files: Vec<FileReport>,
    /// The gates that failed, in words.
    pub failures: Vec<String>,
    pub warnings: Vec<String>,
    pub fixed: usize,
    pub accepted: usize,
    /// The entries of a new baseline file, if one was asked for.
    pub entries: Vec<Entry>,
    pub gone: Vec<Entry>,
    /// The reviewed files, for a report to quote. These are not redacted.
    pub tree: Arc<Tree>,
}

pub struct FileReport {
    pub path: String,
    pub language: Option<Language>,
    pub coverage: Coverage,
    pub reason: String,
    pub code_lines: u32,
    pub functions: Vec<FunctionReport>,
    pub unanalysed_language: Option<String>,
    pub is_too_large: bool,
    /// Whether the file seems to be code that was not analysed only because of its size.
    pub hides_code: bool,
    pub custom_secrets: Vec<Region>,
}

pub struct FunctionReport {
    pub name: String,
    pub region: Region,
    pub cyclomatic: u32,
    pub cognitive: u32,
    pub nesting: u32,
}
