//! Rules as data.

use serde::{Deserialize, Serialize};

use crate::{Category, Language, Severity};

/// The built-in rules, and any custom ones.
#[derive(Debug)]
pub struct RuleSet {}

/// A rule as the catalogue lists it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RuleInfo {
    pub id: String,
    pub languages: Vec<Language>,
    pub category: Category,
    pub severity: Severity,
    pub cwes: Vec<u32>,
    pub summary: String,
    /// Markdown: the risk, a bad example and its repair.
    pub help: String,
    /// Whether it came from a custom rule file.
    pub custom: bool,
}

/// A fault in a rule file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{file}:{line}: {message}")]
pub struct RuleError {
    pub file: String,
    pub line: u32,
    pub message: String,
}

/// The result of running one rule's examples.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExampleOutcome {
    pub rule_id: String,
    pub passed: u32,
    pub failures: Vec<ExampleFailure>,
}

/// An example that did not behave as its rule says.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{file}:{line}: {message}")]
pub struct ExampleFailure {
    /// The rule file, and the example's line in it.
    pub file: String,
    pub line: u32,
    /// Starts with "missed finding", "false alarm", "bad fix" or "syntax error".
    pub message: String,
}

impl RuleSet {
    /// The built-in rules. Cheap: a language's rules are read when first needed.
    pub fn builtin() -> Self {
        Self {}
    }

    /// The built-in rules and those of the given `(path, text)` rule files.
    pub fn with_custom(_files: &[(&str, &str)]) -> Result<Self, RuleError> {
        Ok(Self {})
    }

    /// Every rule, sorted by id.
    pub fn catalogue(&self) -> Vec<RuleInfo> {
        Vec::new()
    }

    /// Runs a rule's examples; `None` if there is no such rule.
    pub fn test(&self, _rule_id: &str) -> Option<ExampleOutcome> {
        None
    }
}
