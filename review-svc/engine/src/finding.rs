//! What the analysis reports.

pub use glovebox_project::{Category, Confidence, Severity};
pub use glovebox_source::Span;
use serde::{Deserialize, Serialize};

/// One problem in the reviewed code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub rule_id: String,
    pub category: Category,
    pub severity: Severity,
    pub confidence: Confidence,
    /// May quote names from the reviewed code, so it is untrusted text.
    pub message: String,
    pub location: Location,
    /// CWE numbers, the most specific first.
    pub cwes: Vec<u32>,
    /// How the data gets here, source first. Empty unless the rule follows data.
    pub trace: Vec<Step>,
    /// The call that passes the data towards `location`, if the data comes from another function.
    pub caller: Option<Location>,
    pub provenance: Provenance,
    /// Edits that together remove the finding. Empty unless the repair is mechanical and safe.
    pub fix: Vec<Edit>,
    /// What an encoded constant turned out to be. Untrusted, and not yet redacted.
    pub decoded: Option<String>,
}

/// What the first step of a trace stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Provenance {
    /// The place where the data enters.
    #[default]
    Source,
    /// One of possibly several sources, whose data the solver has merged.
    Mixed,
    /// A value that is not constant but has no known source.
    Guess,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Location {
    /// The path that the file was lowered with.
    pub path: String,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    pub location: Location,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edit {
    pub location: Location,
    pub replacement: String,
}
