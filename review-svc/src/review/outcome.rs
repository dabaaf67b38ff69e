//! The result of a review. Every text in it has been redacted.

use std::sync::Arc;

use glovebox_engine::{Category, Confidence, Language, Severity};
use glovebox_scan::source::Position;

use super::Tree;
use super::identity::Identity;
pub(crate) use crate::worker::Coverage;

pub struct Outcome {
    /// Sorted by path, position and rule.
    pub findings: Vec<Finding>,
    pub suppressed: Vec<Finding>,
    pub files: Vec<FileReport>,
    /// The gates that failed, in words.
    pub failures: Vec<String>,
    pub fixed: usize,
    /// The reviewed files, for a report to quote. These are not redacted.
    pub tree: Arc<Tree>,
}

#[derive(Clone)]
pub struct Finding {
    pub rule_id: String,
    pub category: Category,
    pub severity: Severity,
    pub confidence: Confidence,
    pub message: String,
    pub place: Place,
    pub cwes: Vec<u32>,
    /// Each place with its message.
    pub trace: Vec<(Place, String)>,
    /// Each place with its replacement.
    pub fix: Vec<(Place, String)>,
    pub fingerprint: String,
    pub suppression: Option<Suppression>,
    /// A function past one of the complexity gates.
    pub(super) is_over_gate: bool,
    /// Another flow into the sink of the finding before it. Only a baseline's pairing sees these.
    pub(super) is_further_flow: bool,
    pub(super) identity: Identity,
}

impl Finding {
    /// Whether this is one more flow into the sink that `first` reports.
    pub(super) fn joins(&self, first: &Self) -> bool {
        self.is_further_flow && (&self.place, &self.rule_id) == (&first.place, &first.rule_id)
    }
}

#[derive(Clone)]
pub struct Suppression {
    pub reason: String,
    /// False if the change under review added it and the settings do not allow that.
    pub(super) is_honoured: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub path: String,
    pub start: Position,
    pub end: Position,
}

pub struct FileReport {
    pub path: String,
    pub language: Option<Language>,
    pub coverage: Coverage,
    pub reason: String,
    pub code_lines: u32,
    pub functions: Vec<FunctionReport>,
}

pub struct FunctionReport {
    pub name: String,
    pub place: Place,
    pub cyclomatic: u32,
    pub cognitive: u32,
    pub nesting: u32,
}
