//! GitHub and GitHub Enterprise Server, as an App or with a token.

mod app;
mod merge_group;

use std::{collections::HashMap, sync::Arc};

pub use app::App;
use axum::http::HeaderMap;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use tonic::async_trait;

use super::{
    Account, Branch, Comment, Event, Host, ListedComment, Opened, Posted, PullRequest,
    PullRequestDetails, REVIEW_BODY, Remote, State, Status, Suggestions,
    api::{Api, Session},
    encoded, header, pull_request_event,
    secret::WebhookSecret,
    status_name, written_by,
};
use crate::{diff::Hunks, error::Error};

pub struct Github {
    pub api: Arc<Api>,
    pub secret: WebhookSecret,
    pub credential: Credential,
}

pub enum Credential {
    Token(String),
    App(Box<App>),
}

#[async_trait]
impl Host for Github {
    fn is_authentic(&self, headers: &HeaderMap, body: &[u8]) -> bool {
        let signature =
            header(headers, "x-hub-signature-256").and_then(|it| it.strip_prefix("sha256="));
        signature.is_some_and(|signature| self.secret.signed(body, signature))
    }

    fn event(&self, headers: &HeaderMap, body: &[u8]) -> serde_json::Result<Option<Event>> {
        match header(headers, "x-github-event") {
            Some("pull_request") => pull_request_event(body),
            Some("merge_group") => merge_group::requested(body),
            Some("push") => merge_group::pushed(body),
            _ => Ok(None),
        }
    }

    async fn open(&self, name: &str, number: u32) -> Result<Opened, Error> {
        let access = self.sign_in(name).await?;
        let path = format!("{}/pulls/{number}", access.repository);
        let details: PullRequestDetails = access.session.get(&path).await?;
        let is_open = details.state == "open";
        let pull = Pull {
            access,
            check_run: None,
            number: Some(number),
            base_branch: details.base.name,
            head: Branch {
                name: format!("refs/pull/{number}/head"),
                sha: details.head.sha,
            },
        };
        Ok(is_open.then(|| Box::new(pull) as _))
    }

    async fn open_merge_group(
        &self,
        name: &str,
        branch: &str,
        base: &str,
    ) -> Result<Opened, Error> {
        #[derive(Deserialize)]
        struct Reference {
            object: Object,
        }
        #[derive(Deserialize)]
        struct Object {
            sha: String,
        }

        let access = self.sign_in(name).await?;
        let segments: Vec<String> = branch.split('/').map(encoded).collect();
        let path = format!("{}/git/ref/heads/{}", access.repository, segments.join("/"));
        let sha = match access.session.get::<Reference>(&path).await {
            Err(error) if error.has_status(StatusCode::NOT_FOUND) => return Ok(None),
            reference => reference?.object.sha,
        };
        Ok(Some(Box::new(Pull {
            access,
            check_run: None,
            number: None,
            base_branch: base.to_owned(),
            head: Branch {
                name: format!("refs/heads/{branch}"),
                sha,
            },
        })))
    }
}

impl Github {
    async fn sign_in(&self, name: &str) -> Result<Access, Error> {
        let ((session, account), app_id) = match &self.credential {
            Credential::App(app) => (app.sign_in(&self.api, name).await?, Some(app.id)),
            Credential::Token(token) => {
                let session = self.api.with(token);
                let account = session.get("/user").await?;
                ((session, account), None)
            }
        };
        Ok(Access {
            session,
            account,
            app_id,
            name: name.to_owned(),
            repository: format!("/repos/{name}"),
        })
    }
}

/// An authenticated session for one repository.
struct Access {
    session: Session,
    account: Account,
    /// An App reports in a check run; a token cannot, and sets a commit status.
    app_id: Option<u64>,
    /// As `owner/name`, and as an API path.
    name: String,
    repository: String,
}

struct Pull {
    access: Access,
    check_run: Option<u64>,
    /// `None` for a merge group, which has nowhere to put a comment.
    number: Option<u32>,
    base_branch: String,
    /// Its `name` is the full ref, such as `refs/pull/7/head`.
    head: Branch,
}

#[derive(Deserialize)]
struct CheckRun {
    id: u64,
    name: String,
    status: String,
}

#[async_trait]
impl PullRequest for Pull {
    fn head(&self) -> &str {
        &self.head.sha
    }

    fn remote(&self) -> Remote {
        self.access.session.remote(
            "x-access-token",
            &self.access.name,
            &self.base_branch,
            self.head.name.clone(),
            self.head(),
        )
    }

    fn suggestions(&self) -> Suggestions {
        Suggestions::Spanning
    }

    async fn set_status(&mut self, status: &Status) -> Result<(), Error> {
        if let Some(app_id) = self.access.app_id {
            return self.set_check_run(app_id, status).await;
        }
        let path = format!("{}/statuses/{}", self.access.repository, self.head());
        self.access
            .session
            .post(&path, &status.as_commit_status(&self.base_branch))
            .await
    }

    async fn posted(&self) -> Result<Vec<Posted>, Error> {
        let Some(number) = self.number else {
            return Ok(Vec::new());
        };
        let path = |list| {
            format!(
                "{}/{list}/{number}/comments?per_page=100",
                self.access.repository
            )
        };
        let mut comments: Vec<ListedComment> = self.access.session.list(&path("issues")).await?;
        comments.extend(self.access.session.list(&path("pulls")).await?);
        Ok(written_by(&self.access.account, comments))
    }

    async fn post_comments(&self, mut comments: Vec<Comment>) -> Result<Vec<String>, Error> {
        let Some(number) = self.number else {
            return Ok(Vec::new());
        };
        let pull = format!("{}/pulls/{number}", self.access.repository);
        // GitHub rejects the whole review if one comment is outside its own diff, and that diff
        // leaves out large files and every file after the 3,000th.
        let shown = self.shown_lines(&pull).await?;
        comments.retain(|it| {
            shown
                .get(&it.path)
                .is_some_and(|hunks| hunks.shows(&it.lines))
        });
        if comments.is_empty() {
            return Ok(Vec::new());
        }
        let review = json!({
            "commit_id": self.head(),
            "event": "COMMENT",
            "body": REVIEW_BODY,
            "comments": Value::from_iter(comments.iter().map(placed)),
        });
        match self
            .access
            .session
            .post(&format!("{pull}/reviews"), &review)
            .await
        {
            Err(error) if error.has_status(StatusCode::UNPROCESSABLE_ENTITY) => {
                tracing::warn!(%error, "the findings go in the summary");
                Ok(Vec::new())
            }
            posted => posted.map(|()| comments.into_iter().map(|it| it.fingerprint).collect()),
        }
    }

    async fn write_summary(&self, existing: Option<u64>, body: &str) -> Result<(), Error> {
        let Some(number) = self.number else {
            return Ok(());
        };
        self.access
            .session
            .write_issue_comment(&self.access.repository, number, existing, body)
            .await
    }
}

impl Pull {
    async fn shown_lines(&self, pull: &str) -> Result<HashMap<String, Hunks>, Error> {
        #[derive(Deserialize)]
        struct File {
            filename: String,
            patch: Option<String>,
        }

        let files: Vec<File> = match self
            .access
            .session
            .list(&format!("{pull}/files?per_page=100"))
            .await
        {
            // This is how GitHub says that the diff takes it too long.
            Err(error) if error.has_status(StatusCode::UNPROCESSABLE_ENTITY) => Vec::new(),
            files => files?,
        };
        Ok(files
            .into_iter()
            .filter_map(|file| Some((file.filename, Hunks::parse(&file.patch?))))
            .collect())
    }

    /// The run has no annotations: GitHub appends them at each update, so a retry would repeat them.
    async fn set_check_run(&mut self, app_id: u64, status: &Status) -> Result<(), Error> {
        let name = status_name(&self.base_branch);
        let output = json!({"title": status.description, "summary": status.details});
        let mut run = json!({"name": name, "status": "completed", "output": output});
        match status.state {
            State::Pending => run["status"] = json!("in_progress"),
            State::Success => run["conclusion"] = json!("success"),
            State::Failure | State::Error => run["conclusion"] = json!("failure"),
            State::Superseded => run["conclusion"] = json!("cancelled"),
        }
        if self.check_run.is_none() {
            self.check_run = self.unfinished_run(app_id, &name).await?;
        }
        let path = format!("{}/check-runs", self.access.repository);
        if let Some(id) = self.check_run {
            return self
                .access
                .session
                .edit(Method::PATCH, &format!("{path}/{id}"), &run)
                .await;
        }
        run["head_sha"] = json!(self.head());
        self.check_run = Some(
            self.access
                .session
                .send::<CheckRun>(Method::POST, &path, &run)
                .await?
                .id,
        );
        Ok(())
    }

    /// The run that an interrupted attempt began.
    async fn unfinished_run(&self, app_id: u64, name: &str) -> Result<Option<u64>, Error> {
        #[derive(Deserialize)]
        struct Runs {
            check_runs: Vec<CheckRun>,
        }

        let path = format!(
            "{}/commits/{}/check-runs?app_id={app_id}&per_page=100",
            self.access.repository,
            self.head()
        );
        let runs = self.access.session.get::<Runs>(&path).await?.check_runs;
        Ok(runs
            .iter()
            .find(|run| run.name == name && run.status != "completed")
            .map(|run| run.id))
    }
}

fn placed(comment: &Comment) -> Value {
    let (first, last) = (comment.lines.start(), comment.lines.end());
    let mut placed =
        json!({"path": comment.path, "line": last, "side": "RIGHT", "body": comment.body});
    if first < last {
        placed["start_line"] = json!(first);
        placed["start_side"] = json!("RIGHT");
    }
    placed
}
