//! GitHub and GitHub Enterprise Server, as an App or with a token.

mod app;

use std::{collections::HashMap, sync::Arc};

pub use app::App;
use axum::http::HeaderMap;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use tonic::async_trait;

use super::{
    Account, Comment, Described, Event, Host, Listed, Posted, PullRequest, REVIEW_BODY, Remote,
    State, Status, Suggestions,
    api::{Api, Session},
    header, pull_request_event,
    secret::WebhookSecret,
    status_name, written_by,
};
use crate::{diff::Hunks, error::Error, queue::Key};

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
            _ => Ok(None),
        }
    }

    async fn open(&self, key: &Key) -> Result<Option<Box<dyn PullRequest>>, Error> {
        let ((session, account), app_id) = match &self.credential {
            Credential::App(app) => (app.sign_in(&self.api, &key.repository).await?, Some(app.id)),
            Credential::Token(token) => {
                let session = self.api.with(token);
                let account = session.get("/user").await?;
                ((session, account), None)
            }
        };
        let repository = format!("/repos/{}", key.repository);
        let pull = format!("{repository}/pulls/{}", key.number);
        let described: Described = session.get(&pull).await?;
        let is_open = described.state == "open";
        let key = key.clone();
        let pull = Pull {
            session,
            account,
            app_id,
            check_run: None,
            key,
            repository,
            pull,
            described,
        };
        Ok(is_open.then(|| Box::new(pull) as _))
    }
}

struct Pull {
    session: Session,
    account: Account,
    /// An App reports in a check run; a token cannot, and sets a commit status.
    app_id: Option<u64>,
    check_run: Option<u64>,
    key: Key,
    /// The API paths of the repository and of the pull request.
    repository: String,
    pull: String,
    described: Described,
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
        &self.described.head.sha
    }

    fn remote(&self) -> Remote {
        let head_ref = format!("refs/pull/{}/head", self.key.number);
        let base = &self.described.base.name;
        self.session.remote(
            "x-access-token",
            &self.key.repository,
            base,
            head_ref,
            self.head(),
        )
    }

    fn suggestions(&self) -> Suggestions {
        Suggestions::Spanning
    }

    async fn set_status(&mut self, status: &Status) -> Result<(), Error> {
        if let Some(app_id) = self.app_id {
            return self.set_check_run(app_id, status).await;
        }
        let path = format!("{}/statuses/{}", self.repository, self.head());
        self.session
            .post(&path, &status.as_commit_status(&self.described.base.name))
            .await
    }

    async fn posted(&self) -> Result<Vec<Posted>, Error> {
        let conversation = format!(
            "{}/issues/{}/comments?per_page=100",
            self.repository, self.key.number
        );
        let mut comments: Vec<Listed> = self.session.list(&conversation).await?;
        comments.extend(
            self.session
                .list(&format!("{}/comments?per_page=100", self.pull))
                .await?,
        );
        Ok(written_by(&self.account, comments))
    }

    async fn post_comments(&self, mut comments: Vec<Comment>) -> Result<Vec<String>, Error> {
        // One comment outside GitHub's own diff would cost the whole review, and that diff leaves
        // out large files and all after the 3,000th.
        let shown = self.shown_lines().await?;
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
            .session
            .post(&format!("{}/reviews", self.pull), &review)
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
        self.session
            .write_issue_comment(&self.repository, self.key.number, existing, body)
            .await
    }
}

impl Pull {
    async fn shown_lines(&self) -> Result<HashMap<String, Hunks>, Error> {
        #[derive(Deserialize)]
        struct File {
            filename: String,
            patch: Option<String>,
        }

        let files: Vec<File> = match self
            .session
            .list(&format!("{}/files?per_page=100", self.pull))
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
        let name = status_name(&self.described.base.name);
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
        let path = format!("{}/check-runs", self.repository);
        if let Some(id) = self.check_run {
            return self
                .session
                .edit(Method::PATCH, &format!("{path}/{id}"), &run)
                .await;
        }
        run["head_sha"] = json!(self.head());
        self.check_run = Some(
            self.session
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
            self.repository,
            self.head()
        );
        let runs = self.session.get::<Runs>(&path).await?.check_runs;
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
