//! The verdict as an external status check, which GitLab Ultimate can require.

use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::json;

use super::merge_request::MergeRequest;
use crate::{error::Error, hosts::State};

const NAME: &str = "glovebox";
/// The answers of a tier without status checks, and of a role that may not see them.
const UNAVAILABLE: [StatusCode; 3] = [
    StatusCode::UNAUTHORIZED,
    StatusCode::FORBIDDEN,
    StatusCode::NOT_FOUND,
];

#[derive(Deserialize)]
struct Check {
    id: u64,
    name: String,
    status: String,
}

impl MergeRequest {
    pub(super) async fn set_status_check(&self, state: State) -> Result<(), Error> {
        let path = format!("{}/status_checks?per_page=100", self.request);
        let checks: Vec<Check> = match self.session.list(&path).await {
            Err(error) if UNAVAILABLE.iter().any(|it| error.has_status(*it)) => return Ok(()),
            checks => checks?,
        };
        let Some(check) = checks.iter().find(|it| it.name.eq_ignore_ascii_case(NAME)) else {
            return Ok(());
        };
        // Each commit's check starts as pending, which blocks. Some GitLab versions do not let us
        // set it back to pending.
        let wanted = match state {
            State::Success => "passed",
            State::Pending if check.status != "passed" => return Ok(()),
            _ => "failed",
        };
        if check.status == wanted {
            return Ok(());
        }
        let path = format!("{}/status_check_responses", self.request);
        let response = json!({"external_status_check_id": check.id, "sha": self.details.sha, "status": wanted});
        match self.session.post(&path, &response).await {
            // There is a newer commit, which gets its own review.
            Err(error) if error.has_status(StatusCode::CONFLICT) => Ok(()),
            posted => posted,
        }
    }
}
