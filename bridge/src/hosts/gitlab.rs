//! GitLab, where a pull request is a merge request.

use std::sync::Arc;

use axum::http::HeaderMap;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use tonic::async_trait;

use super::{
    Comment, Event, Host, Posted, PullRequest, Remote, State, Status, Suggestions,
    api::{Api, Session},
    header,
    secret::WebhookSecret,
    status_name,
};
use crate::{error::Error, queue::Key};

pub struct Gitlab {
    pub api: Arc<Api>,
    pub secret: WebhookSecret,
    pub token: String,
}

#[derive(Deserialize)]
struct Payload {
    project: Project,
    object_attributes: Attributes,
    #[serde(default)]
    changes: Value,
}

#[derive(Deserialize)]
struct Project {
    path_with_namespace: String,
}

#[derive(Deserialize)]
struct Attributes {
    iid: u32,
    /// The test button's event has none.
    action: Option<String>,
    /// Present when the update is a push.
    oldrev: Option<String>,
    last_commit: Option<Identified<String>>,
}

#[derive(Deserialize, PartialEq)]
struct Identified<Id> {
    id: Id,
}

#[async_trait]
impl Host for Gitlab {
    fn is_authentic(&self, headers: &HeaderMap, body: &[u8]) -> bool {
        self.secret.accepts_from_gitlab(headers, body)
    }

    fn event(&self, headers: &HeaderMap, body: &[u8]) -> serde_json::Result<Option<Event>> {
        if header(headers, "x-gitlab-event") != Some("Merge Request Hook") {
            return Ok(None);
        }
        let Payload {
            project,
            object_attributes: request,
            changes,
        } = serde_json::from_slice(body)?;
        let needs_review = match request.action.as_deref() {
            Some("open" | "reopen") => true,
            Some("update") => request.oldrev.is_some() || !changes["target_branch"].is_null(),
            _ => false,
        };
        let commit = request.last_commit.filter(|_| needs_review);
        Ok(commit.map(|commit| Event {
            repository: project.path_with_namespace,
            number: request.iid,
            head: commit.id,
        }))
    }

    async fn open(&self, key: &Key) -> Result<Option<Box<dyn PullRequest>>, Error> {
        let session = self.api.with(&self.token);
        let project = format!(
            "/projects/{}",
            key.repository.replace('/', "%2F").replace('+', "%2B")
        );
        let request = format!("{project}/merge_requests/{}", key.number);
        let described: Described = session.get(&request).await?;
        if described.state != "opened" {
            return Ok(None);
        }
        let account = session.get("/user").await?;
        Ok(Some(Box::new(MergeRequest {
            session,
            account,
            key: key.clone(),
            project,
            request,
            described,
        })))
    }
}

struct MergeRequest {
    session: Session,
    account: Identified<u64>,
    key: Key,
    /// The API paths of the project and of the merge request.
    project: String,
    request: String,
    described: Described,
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
struct Pipeline {
    id: u64,
    project_id: Option<u64>,
    sha: String,
    #[serde(rename = "ref")]
    branch: String,
}

#[derive(Deserialize)]
struct Note {
    id: u64,
    body: String,
    author: Identified<u64>,
}

impl MergeRequest {
    fn head_ref(&self) -> String {
        format!("refs/merge-requests/{}/head", self.key.number)
    }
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
            &self.key.repository,
            base,
            self.head_ref(),
            self.head(),
        )
    }

    fn suggestions(&self) -> Suggestions {
        Suggestions::ReachingUp
    }

    async fn set_status(&mut self, status: &Status) -> Result<(), Error> {
        let request = &self.described;
        // GitLab has no state for an error, so the description tells it from a failed gate.
        let state = match status.state {
            State::Pending => "running",
            State::Success => "success",
            State::Failure | State::Error => "failed",
            State::Superseded => "canceled",
        };
        let name = status_name(&request.target_branch);
        let mut body = json!({"state": state, "name": name, "description": status.description});
        // A status outside the merge request's pipeline would start a second one, and hide the first.
        let project = Some(request.target_project_id);
        match request
            .head_pipeline
            .as_ref()
            .filter(|it| it.sha == request.sha && it.project_id == project)
        {
            Some(pipeline) => {
                body["pipeline_id"] = json!(pipeline.id);
                body["ref"] = json!(pipeline.branch);
            }
            None if request.source_project_id == project => {
                body["ref"] = json!(request.source_branch)
            }
            None => body["ref"] = json!(self.head_ref()),
        }
        match self
            .session
            .post(&format!("{}/statuses/{}", self.project, self.head()), &body)
            .await
        {
            // An interrupted attempt left it running already.
            Err(Error::Refused { body, .. }) if body.contains("via :run from :running") => Ok(()),
            other => other,
        }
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
