//! Gitea, and Forgejo, which has the same API.

use std::sync::Arc;

use axum::http::HeaderMap;
use serde::Deserialize;
use serde_json::{Value, json};
use tonic::async_trait;

use super::{
    Account, Comment, Event, Host, ListedComment, Opened, Posted, PullRequest, PullRequestDetails,
    REVIEW_BODY, Remote, Status, Suggestions,
    api::{Api, Session},
    header, pull_request_event,
    secret::WebhookSecret,
    written_by,
};
use crate::error::Error;

pub struct Gitea {
    pub api: Arc<Api>,
    pub secret: WebhookSecret,
    pub token: String,
}

#[async_trait]
impl Host for Gitea {
    fn is_authentic(&self, headers: &HeaderMap, body: &[u8]) -> bool {
        own_header(headers, "signature")
            .is_some_and(|signature| self.secret.signed(body, signature))
    }

    fn event(&self, headers: &HeaderMap, body: &[u8]) -> serde_json::Result<Option<Event>> {
        match own_header(headers, "event") {
            Some("pull_request") => pull_request_event(body),
            _ => Ok(None),
        }
    }

    async fn open(&self, name: &str, number: u32) -> Result<Opened, Error> {
        let session = self.api.with(&self.token);
        let repository = format!("/repos/{name}");
        let pull = format!("{repository}/pulls/{number}");
        let details: PullRequestDetails = session.get(&pull).await?;
        if details.state != "open" {
            return Ok(None);
        }
        let account = session.get("/user").await?;
        Ok(Some(Box::new(Pull {
            session,
            account,
            name: name.to_owned(),
            number,
            repository,
            pull,
            details,
        })))
    }
}

fn own_header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    header(headers, &format!("x-forgejo-{name}")).or(header(headers, &format!("x-gitea-{name}")))
}

struct Pull {
    session: Session,
    account: Account,
    /// The repository's name, as `owner/name`.
    name: String,
    number: u32,
    /// The API paths of the repository and of the pull request.
    repository: String,
    pull: String,
    details: PullRequestDetails,
}

#[derive(Deserialize)]
struct Review {
    id: u64,
    state: String,
    user: Option<Account>,
}

#[async_trait]
impl PullRequest for Pull {
    fn head(&self) -> &str {
        &self.details.head.sha
    }

    fn remote(&self) -> Remote {
        let head_ref = format!("refs/pull/{}/head", self.number);
        let base = &self.details.base.name;
        self.session
            .remote(&self.account.login, &self.name, base, head_ref, self.head())
    }

    fn suggestions(&self) -> Suggestions {
        Suggestions::Unsupported
    }

    async fn set_status(&mut self, status: &Status) -> Result<(), Error> {
        let path = format!("{}/statuses/{}", self.repository, self.head());
        self.session
            .post(&path, &status.as_commit_status(&self.details.base.name))
            .await
    }

    async fn posted(&self) -> Result<Vec<Posted>, Error> {
        let conversation = format!(
            "{}/issues/{}/comments?limit=50",
            self.repository, self.number
        );
        let mut comments: Vec<ListedComment> = self.session.list(&conversation).await?;
        let reviews: Vec<Review> = self
            .session
            .list(&format!("{}/reviews?limit=50", self.pull))
            .await?;
        for review in reviews
            .iter()
            .filter(|review| review.user.as_ref() == Some(&self.account))
        {
            let path = format!("{}/reviews/{}", self.pull, review.id);
            // Gitea stores a review comment by comment. One that was cut off stays pending, unseen
            // by others, and the next review would publish its comments along with their repeats.
            if review.state == "PENDING" {
                self.session.delete(&path).await?;
            } else {
                comments.extend(
                    self.session
                        .get::<Vec<ListedComment>>(&format!("{path}/comments"))
                        .await?,
                );
            }
        }
        Ok(written_by(&self.account, comments))
    }

    async fn post_comments(&self, comments: Vec<Comment>) -> Result<Vec<String>, Error> {
        let placed = comments
            .iter()
            .map(|it| json!({"path": it.path, "new_position": it.lines.end(), "body": it.body}));
        let review = json!({
            "commit_id": self.head(),
            "event": "COMMENT",
            "body": REVIEW_BODY,
            "comments": Value::from_iter(placed),
        });
        self.session
            .post(&format!("{}/reviews", self.pull), &review)
            .await?;
        Ok(comments
            .into_iter()
            .map(|comment| comment.fingerprint)
            .collect())
    }

    async fn write_summary(&self, existing: Option<u64>, body: &str) -> Result<(), Error> {
        self.session
            .write_issue_comment(&self.repository, self.number, existing, body)
            .await
    }
}
