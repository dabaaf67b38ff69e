//! The objects of GitLab's API that several modules read.

use serde::Deserialize;

#[derive(Clone, Deserialize)]
pub struct Pipeline {
    pub id: u64,
    pub project_id: Option<u64>,
    pub sha: String,
    #[serde(rename = "ref")]
    pub git_ref: String,
    pub source: Option<String>,
}

#[derive(Deserialize, PartialEq)]
pub(super) struct Identified<Id> {
    pub id: Id,
}

#[derive(Deserialize)]
pub(super) struct MergeRequestDetails {
    pub state: String,
    pub sha: String,
    pub source_branch: String,
    pub target_branch: String,
    /// `None` once the fork is deleted.
    pub source_project_id: Option<u64>,
    pub target_project_id: u64,
    /// GitLab computes these shortly after each push.
    pub diff_refs: Option<DiffRefs>,
    pub head_pipeline: Option<Pipeline>,
}

#[derive(Deserialize)]
pub(super) struct DiffRefs {
    pub base_sha: Option<String>,
    pub start_sha: Option<String>,
    pub head_sha: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Note {
    pub id: u64,
    pub body: String,
    pub author: Identified<u64>,
    /// `None` for a note that cannot be resolved, such as one of GitLab's own.
    pub resolved: Option<bool>,
}
