//! The budget of an analysis, and its result.

use serde::{Deserialize, Serialize};

use crate::Finding;

/// Added to every size, so that a tiny function can afford calls of large ones.
const SMALLEST_SIZE: usize = 2000;

/// A limit on work. It counts steps, not time, so that a result does not depend on the machine's
/// load.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Budget {
    /// Steps allowed for each node of the intermediate form, in each function and in each file.
    pub steps_per_node: u32,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            steps_per_node: 400,
        }
    }
}

impl Budget {
    pub(super) fn steps_for(self, nodes: usize) -> usize {
        (nodes + SMALLEST_SIZE).saturating_mul(self.steps_per_node as usize)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Solution {
    /// Sorted by path, position and rule.
    pub findings: Vec<Finding>,
    /// Other ways by which a source reaches one of those findings, each as a finding of its own.
    pub further_flows: Vec<Finding>,
    /// The paths of files whose analysis ran out of budget. They must not count as a pass.
    pub exhausted: Vec<String>,
    /// The paths of files whose encoded content exceeds the limits on decoding, each with the
    /// reason. They must not count as a pass.
    pub failed: Vec<(String, String)>,
    /// The paths of files in which some data was not followed to its end, each with the bound.
    pub bounded: Vec<(String, String)>,
    /// A sentence for each name in a custom rule file that matches nothing in these files.
    pub warnings: Vec<String>,
}
