//! One accepted finding, as a baseline file records it.

use glovebox_engine::{Confidence, Severity};

use super::identity::CodeHashes;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub path: String,
    pub rule_id: String,
    pub sink: CodeHashes,
    pub sources: Vec<CodeHashes>,
    pub severity: Severity,
    pub confidence: Confidence,
    pub only_in_history: bool,
}
