//! The result of one test of a suite, and the summary of them all.

use std::time::Duration;

use serde::Deserialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TestStatus {
    Passed,
    Failed,
    Error,
    Skipped,
}

#[derive(Debug)]
pub struct TestResult {
    pub suite: String,
    /// Empty if the result is that of `suite` itself.
    pub name: String,
    pub status: TestStatus,
    pub duration: Duration,
    pub message: String,
    pub details: String,
    /// The run ended during the test.
    pub unfinished: bool,
    pub truncated: bool,
}

#[derive(Debug, Clone, Default)]
pub struct TestSummary {
    pub passed: usize,
    pub failed: usize,
    pub errors: usize,
    pub skipped: usize,
    /// Why tests may be missing from the counts.
    pub incomplete: Option<String>,
}

impl TestSummary {
    /// For a suite that never started.
    pub(super) fn not_run(cause: &str) -> Self {
        Self {
            incomplete: Some(cause.into()),
            ..Self::default()
        }
    }

    pub(super) fn count(&mut self, status: TestStatus) {
        *match status {
            TestStatus::Passed => &mut self.passed,
            TestStatus::Failed => &mut self.failed,
            TestStatus::Error => &mut self.errors,
            TestStatus::Skipped => &mut self.skipped,
        } += 1;
    }

    pub(super) fn total(&self) -> usize {
        self.passed + self.failed + self.errors + self.skipped
    }

    pub(super) fn has_failures(&self) -> bool {
        self.failed + self.errors > 0
    }

    pub(super) fn is_pass(&self) -> bool {
        self.incomplete.is_none() && !self.has_failures()
    }
}
