//! One suppression comment, and the findings that it silences.

use glovebox_engine::{Category, Span};
use serde::{Deserialize, Serialize};

/// Markers past this many in one file silence nothing.
pub const MAX_SUPPRESSIONS: usize = 1_000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Suppression {
    pub rule_ids: Vec<String>,
    /// Another scanner's comment names none of our rules, and stands for these categories.
    pub categories: Vec<Category>,
    pub marker: Span,
    pub reason: Span,
    /// Findings that start in here, or whose data enters here, are silenced.
    pub covers: Span,
}

impl Suppression {
    pub fn is_foreign(&self) -> bool {
        !self.categories.is_empty()
    }

    /// A finding of malicious code is never silenced, since its author would add the comment too.
    pub fn applies_to(&self, rule_id: &str, category: Category) -> bool {
        category != Category::Malicious
            && (self.categories.contains(&category) || self.rule_ids.iter().any(|it| it == rule_id))
    }
}
