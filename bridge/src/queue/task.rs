//! What a job is to do, and which jobs must take turns.

use serde::{Deserialize, Serialize};

/// Names a job. The queue holds at most one for each key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key {
    pub host: String,
    pub repository: String,
    pub task: Task,
}

/// Stored as JSON, so these names are part of the queue's format.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    /// Review a pull request.
    Review(u32),
    /// Review the commit that a merge queue has put on `branch`, to become the tip of `base`.
    MergeGroup { branch: String, base: String },
    /// Post a pull request's last verdict again, because the host may have lost it.
    Restore(u32),
    /// The same, for each pull request from this branch.
    RestoreBranch(String),
}

impl Task {
    /// A review takes minutes and uses the mirror; any other task is a few requests.
    pub fn is_review(&self) -> bool {
        matches!(self, Self::Review(_) | Self::MergeGroup { .. })
    }

    pub fn pull_request(&self) -> Option<u32> {
        match self {
            Self::Review(number) | Self::Restore(number) => Some(*number),
            Self::MergeGroup { .. } | Self::RestoreBranch(_) => None,
        }
    }
}

impl Key {
    /// Another task in the same repository.
    pub fn with(&self, task: Task) -> Self {
        Self {
            task,
            ..self.clone()
        }
    }

    /// Reviews of one repository share its mirror, and jobs of one pull request share its status.
    pub(super) fn must_wait_for(&self, other: &Self) -> bool {
        let (own, others) = (&self.task, &other.task);
        (&self.host, &self.repository) == (&other.host, &other.repository)
            && (own == others
                || (own.is_review() && others.is_review())
                || (own.pull_request()).is_some_and(|it| others.pull_request() == Some(it)))
    }
}
