//! GitLab, where a pull request is a merge request.
//!
//! No single GitLab setting can block every merge request, so the verdict is posted in three forms:
//! a [`thread`], a job in the head [`pipeline`], and an external [`status_check`].

mod event;
mod merge_request;
mod model;
mod pipeline;
mod status_check;
mod thread;

use std::sync::Arc;

use axum::http::HeaderMap;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::json;
use tonic::async_trait;

use self::{
    merge_request::MergeRequest,
    model::{DiffRefs, MergeRequestDetails, Note},
};
use super::{
    Comment, Event, Host, Opened, Posted, PullRequest, Remote, State, Status, Suggestions,
    api::Api, encoded, header, secret::WebhookSecret,
};
use crate::error::Error;

pub struct Gitlab {
    pub api: Arc<Api>,
    pub secret: WebhookSecret,
    pub token: String,
}

#[async_trait]
impl Host for Gitlab {
    fn is_authentic(&self, headers: &HeaderMap, body: &[u8]) -> bool {
        // An external status check is signed in a way of its own.
        match header(headers, "x-gitlab-signature") {
            Some(signature) => self.secret.signed(body, signature),
            None => self.secret.accepts_from_gitlab(headers, body),
        }
    }

    fn event(&self, _: &HeaderMap, body: &[u8]) -> serde_json::Result<Option<Event>> {
        event::parse(body)
    }

    async fn open(&self, name: &str, number: u32) -> Result<Opened, Error> {
        let session = self.api.with(&self.token);
        let project = project_path(name);
        let request = format!("{project}/merge_requests/{number}");
        let details: MergeRequestDetails = session.get(&request).await?;
        if details.state != "opened" {
            return Ok(None);
        }
        let account = session.get("/user").await?;
        Ok(Some(Box::new(MergeRequest {
            session,
            account,
            name: name.to_owned(),
            number,
            project,
            request,
            details,
            running_in: Vec::new(),
        })))
    }

    async fn opened_from(&self, name: &str, branch: &str) -> Result<Vec<u32>, Error> {
        #[derive(Deserialize)]
        struct Listed {
            iid: u32,
            source_project_id: Option<u64>,
            target_project_id: u64,
        }

        let path = format!(
            "{}/merge_requests?state=opened&source_branch={}&per_page=100",
            project_path(name),
            encoded(branch)
        );
        let listed = self.api.with(&self.token).list::<Listed>(&path).await?;
        // A fork's branch may have the same name.
        let own = listed
            .iter()
            .filter(|it| it.source_project_id == Some(it.target_project_id));
        Ok(own.map(|it| it.iid).collect())
    }
}

fn project_path(name: &str) -> String {
    format!("/projects/{}", encoded(name))
}

#[async_trait]
impl PullRequest for MergeRequest {
    fn head(&self) -> &str {
        &self.details.sha
    }

    fn remote(&self) -> Remote {
        let base = &self.details.target_branch;
        self.session.remote(
            "oauth2",
            &self.name,
            base,
            format!("refs/merge-requests/{}/head", self.number),
            self.head(),
        )
    }

    fn suggestions(&self) -> Suggestions {
        Suggestions::ReachingUp
    }

    async fn set_status(&mut self, status: &Status) -> Result<(), Error> {
        // A thread is not tied to a commit, so check that no push or change of target has outdated
        // the verdict.
        let now: MergeRequestDetails = self.session.get(&self.request).await?;
        let is_current =
            (&now.sha, &now.target_branch) == (&self.details.sha, &self.details.target_branch);
        if !is_current || status.state == State::Superseded {
            return self.set_pipeline(None, status).await;
        }
        // Any of the three may be what blocks the merge, so try all of them even if one fails.
        let thread = self.set_thread(status.state).await;
        let pipeline = self.set_pipeline(Some(&now), status).await;
        let status_check = self.set_status_check(status.state).await;
        thread.and(pipeline).and(status_check)
    }

    async fn recorded_state(&self) -> Result<Option<State>, Error> {
        self.state_in_thread().await
    }

    async fn posted(&self) -> Result<Vec<Posted>, Error> {
        let path = format!(
            "{}/notes?per_page=100&order_by=created_at&sort=asc",
            self.request
        );
        let notes = self.session.list::<Note>(&path).await?.into_iter();
        let own = notes.filter(|note| note.author == self.account);
        Ok(own
            .map(|Note { id, body, .. }| Posted { id, body })
            .collect())
    }

    async fn post_comments(&self, comments: Vec<Comment>) -> Result<Vec<String>, Error> {
        let is_current = |refs: &&DiffRefs| refs.head_sha.as_deref() == Some(self.head());
        let refs = self.details.diff_refs.as_ref().filter(is_current);
        let refs =
            refs.ok_or_else(|| Error::Unexpected("it has not prepared the diff yet".into()))?;
        let mut placed = Vec::new();
        for comment in comments {
            let mut position = json!({
                "position_type": "text",
                "base_sha": refs.base_sha,
                "start_sha": refs.start_sha,
                "head_sha": refs.head_sha,
                "old_path": comment.old_path,
                "new_path": comment.path,
                "new_line": comment.lines.end(),
            });
            if let Some(line) = comment.old_line {
                position["old_line"] = json!(line);
            }
            let discussion = json!({"body": comment.body, "position": position});
            match self
                .session
                .post(&format!("{}/discussions", self.request), &discussion)
                .await
            {
                Ok(()) => placed.push(comment.fingerprint),
                // The line is not in GitLab's own diff, which leaves out large changes.
                Err(error) if error.has_status(StatusCode::BAD_REQUEST) => {
                    tracing::warn!(%error, "a finding goes in the summary");
                }
                Err(error) => return Err(error),
            }
        }
        Ok(placed)
    }

    async fn write_summary(&self, existing: Option<u64>, body: &str) -> Result<(), Error> {
        let (method, path) = match existing {
            Some(id) => (Method::PUT, format!("{}/notes/{id}", self.request)),
            None => (Method::POST, format!("{}/notes", self.request)),
        };
        self.session
            .edit(method, &path, &json!({"body": body}))
            .await
    }
}
