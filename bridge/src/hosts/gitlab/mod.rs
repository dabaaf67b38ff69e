//! GitLab, where a pull request is a merge request.
//!
//! No one merge setting covers every merge request, so a verdict is given in three forms: a
//! [`thread`], a job in the head [`pipeline`], and an external [`status_check`].

mod event;
mod pipeline;
mod status_check;
mod thread;

use std::sync::Arc;

use axum::http::HeaderMap;
use pipeline::Pipeline;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::json;
use tonic::async_trait;

use super::{
    Comment, Event, Host, Opened, Posted, PullRequest, Remote, State, Status, Suggestions,
    api::{Api, Session},
    encoded, header,
    secret::WebhookSecret,
};
use crate::error::Error;

pub struct Gitlab {
    pub api: Arc<Api>,
    pub secret: WebhookSecret,
    pub token: String,
}

#[derive(Deserialize, PartialEq)]
struct Identified<Id> {
    id: Id,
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
        let described: Described = session.get(&request).await?;
        if described.state != "opened" {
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
            described,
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

struct MergeRequest {
    session: Session,
    account: Identified<u64>,
    /// The project's, as `group/name`.
    name: String,
    number: u32,
    /// The API paths of the project and of the merge request.
    project: String,
    request: String,
    /// As it was when the job began.
    described: Described,
    /// The pipelines in which this job has left a running status.
    running_in: Vec<Pipeline>,
}

#[derive(Deserialize)]
struct Described {
    state: String,
    sha: String,
    source_branch: String,
    target_branch: String,
    /// `None` once the fork is deleted.
    source_project_id: Option<u64>,
    target_project_id: u64,
    /// Worked out a moment after each push.
    diff_refs: Option<DiffRefs>,
    head_pipeline: Option<Pipeline>,
}

#[derive(Deserialize)]
struct DiffRefs {
    base_sha: Option<String>,
    start_sha: Option<String>,
    head_sha: Option<String>,
}

#[derive(Deserialize)]
struct Note {
    id: u64,
    body: String,
    author: Identified<u64>,
    /// `None` for a note that cannot be resolved, such as one of GitLab's own.
    resolved: Option<bool>,
}

#[async_trait]
impl PullRequest for MergeRequest {
    fn head(&self) -> &str {
        &self.described.sha
    }

    fn remote(&self) -> Remote {
        let base = &self.described.target_branch;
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
        // A thread belongs to no commit, so a verdict must not outlive a push or a new target.
        let now: Described = self.session.get(&self.request).await?;
        let is_current =
            (&now.sha, &now.target_branch) == (&self.described.sha, &self.described.target_branch);
        if !is_current || status.state == State::Superseded {
            return self.set_pipeline(None, status).await;
        }
        // Each may be the one that blocks, so a failure of one does not hold the others back.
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
        let refs = self.described.diff_refs.as_ref().filter(is_current);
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
