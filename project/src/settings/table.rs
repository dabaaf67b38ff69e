//! The `[review]` table as it is written.

use std::num::NonZeroU32;

use serde::Deserialize;
use toml::Spanned;

use crate::rating::{Category, Confidence, Severity};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct File {
    pub review: Table,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Table {
    pub exclude: Vec<Spanned<String>>,
    pub rules: Option<Vec<Spanned<String>>>,
    pub disable: Vec<Spanned<String>>,
    pub min_severity: Option<Severity>,
    pub min_confidence: Option<Confidence>,
    pub allow_new_suppressions: bool,
    pub foreign_suppressions: bool,
    pub baseline: Option<Spanned<String>>,
    pub overrides: Vec<Override>,
    pub gates: Gates,
    pub quality: Thresholds,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Override {
    pub paths: Vec<Spanned<String>>,
    pub disable: Vec<Spanned<String>>,
}

/// What fails a review.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Gates {
    /// For the three security categories, unless one has its own.
    severity: Option<Level>,
    vulnerability: Option<Level>,
    malicious: Option<Level>,
    secret: Option<Level>,
    quality: Option<Level>,
    pub min_confidence: Option<Confidence>,
    /// Whether source code that has no analysis fails.
    pub unanalysed_source: bool,
    pub max_cyclomatic_complexity: Option<u32>,
    pub max_cognitive_complexity: Option<u32>,
    pub max_nesting_depth: Option<u32>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Low,
    Medium,
    High,
    Critical,
    Off,
}

impl Gates {
    /// The least severity that fails in a category, or `None` if nothing does.
    pub fn failing_severity(&self, category: Category) -> Option<Severity> {
        let security = |own: Option<Level>| own.or(self.severity).unwrap_or(Level::High);
        let level = match category {
            Category::Vulnerability => security(self.vulnerability),
            Category::Malicious => security(self.malicious),
            Category::Secret => security(self.secret),
            Category::Quality => self.quality.unwrap_or(Level::Off),
        };
        match level {
            Level::Low => Some(Severity::Low),
            Level::Medium => Some(Severity::Medium),
            Level::High => Some(Severity::High),
            Level::Critical => Some(Severity::Critical),
            Level::Off => None,
        }
    }
}

/// The most that a function may measure without a finding, and the shortest reported copy.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Thresholds {
    pub cyclomatic_complexity: u32,
    pub cognitive_complexity: u32,
    pub nesting_depth: u32,
    pub duplicate_lines: NonZeroU32,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self {
            cyclomatic_complexity: 20,
            cognitive_complexity: 30,
            nesting_depth: 5,
            duplicate_lines: const { NonZeroU32::new(15).unwrap() },
        }
    }
}
