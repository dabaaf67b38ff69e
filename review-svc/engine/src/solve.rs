//! The data-flow analysis.

use serde::{Deserialize, Serialize};

use crate::{Finding, LoweredFile, RuleSet};

/// How much work the analysis may do. It counts steps, not time, so that a result does not
/// depend on the machine's load.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Budget {
    /// Steps allowed for each node of a file's intermediate form.
    pub steps_per_node: u32,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            steps_per_node: 400,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Solution {
    /// Sorted by path, position and rule.
    pub findings: Vec<Finding>,
    /// The paths of files whose analysis ran out of budget. They must not count as a pass.
    pub exhausted: Vec<String>,
}

/// Analyses the files of one project together.
pub fn solve(_files: &[&LoweredFile], _rules: &RuleSet, _budget: Budget) -> Solution {
    Solution::default()
}
