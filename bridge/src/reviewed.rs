//! A finished review of a pull request, with what is needed to comment on it.

use std::sync::Arc;

use glovebox_client::pb::{ReviewResponse, Rule};
use glovebox_repo::Submission;

use crate::diff::Change;

pub struct Reviewed {
    pub change: Change,
    pub submission: Arc<Submission>,
    pub response: ReviewResponse,
    pub(crate) rules: Vec<Rule>,
}
