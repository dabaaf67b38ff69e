//! One open merge request, with the session that reads and writes it.

use super::model::{Identified, MergeRequestDetails, Pipeline};
use crate::hosts::api::Session;

pub(super) struct MergeRequest {
    pub session: Session,
    pub account: Identified<u64>,
    /// The project's name, as `group/name`.
    pub name: String,
    pub number: u32,
    /// The API paths of the project and of the merge request.
    pub project: String,
    pub request: String,
    /// The merge request as it was when the job began.
    pub details: MergeRequestDetails,
    /// The pipelines in which this job has left a running status.
    pub running_in: Vec<Pipeline>,
}
