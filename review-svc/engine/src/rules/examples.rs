//! The results of a rule's examples. `crate::examples` runs those of rules on code.

use serde::{Deserialize, Serialize};

use super::error::line_at;
use super::file::RuleFile;
use super::format;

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

/// Runs each of the rule's bad and good examples, and records each failure with its line.
pub fn tally(
    file: &RuleFile,
    rule: &format::Rule,
    try_bad: impl Fn(&str) -> Result<(), String>,
    try_good: impl Fn(&str) -> Result<(), String>,
) -> ExampleOutcome {
    let bad = rule.bad.iter().map(|it| (it, try_bad(it.get_ref())));
    let good = rule.good.iter().map(|it| (it, try_good(it.get_ref())));
    let mut outcome = ExampleOutcome {
        rule_id: rule.id.get_ref().clone(),
        passed: 0,
        failures: Vec::new(),
    };
    for (example, result) in bad.chain(good) {
        match result {
            Ok(()) => outcome.passed += 1,
            Err(message) => outcome.failures.push(ExampleFailure {
                file: file.path.clone(),
                line: line_at(&file.text, example.span().start),
                message,
            }),
        }
    }
    outcome
}
