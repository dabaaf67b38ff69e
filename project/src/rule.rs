//! Rules that are written in Rust, and what they report.

use std::ops::Range;

use glovebox_source::Span;
use serde::{Deserialize, Serialize};

use crate::rating::{Category, Confidence, Severity};

/// A finding that concerns one span of one file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Alert {
    pub rule_id: String,
    pub category: Category,
    pub severity: Severity,
    pub confidence: Confidence,
    pub span: Span,
    pub message: String,
}

/// A built-in rule that is written in Rust, and not in a rule file.
pub struct Rule {
    pub id: &'static str,
    pub category: Category,
    pub severity: Severity,
    pub confidence: Confidence,
    pub cwe: Option<u32>,
    pub summary: &'static str,
    pub help: &'static str,
}

impl Rule {
    pub fn alert(&self, range: Range<usize>, message: impl Into<String>) -> Alert {
        Alert {
            rule_id: self.id.into(),
            category: self.category,
            severity: self.severity,
            confidence: self.confidence,
            span: Span::new(range),
            message: message.into(),
        }
    }
}
