//! What the analysis reports.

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
    /// The exact weakness first.
    pub cwes: Vec<u32>,
    /// How the data gets here, source first. Empty unless the rule follows data.
    pub trace: Vec<Step>,
    /// The call that hands the data on towards `location`, if it comes from another function.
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
    /// One of perhaps several such places, whose data is no longer told apart.
    Mixed,
    /// A value that is merely not constant.
    Guess,
}

/// A range of bytes in a file's decoded text; the end is exclusive.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// Offsets past 4 GiB saturate; [`crate::parse`] refuses files of that size.
    pub fn new(range: std::ops::Range<usize>) -> Self {
        let narrow = |offset| u32::try_from(offset).unwrap_or(u32::MAX);
        Self {
            start: narrow(range.start),
            end: narrow(range.end),
        }
    }

    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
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

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Category {
    #[default]
    Vulnerability,
    Malicious,
    Secret,
    Quality,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    #[default]
    Low,
    Medium,
    High,
    Critical,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Confidence {
    #[default]
    Low,
    Medium,
    High,
}
