//! What the bridge needs of a code host. Each kind of host is a module.

mod api;
mod gitea;
mod github;
mod gitlab;
mod secret;
mod site;

use std::{ops::RangeInclusive, path::PathBuf};

use axum::http::HeaderMap;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
pub use site::Site;
use tonic::async_trait;

use crate::{error::Error, queue::Task};

#[async_trait]
pub trait Host: Send + Sync {
    /// Whether a delivery proves knowledge of the webhook's secret. Compares in constant time.
    fn is_authentic(&self, headers: &HeaderMap, body: &[u8]) -> bool;

    /// The work that a delivery calls for, if any.
    fn event(&self, headers: &HeaderMap, body: &[u8]) -> serde_json::Result<Option<Event>>;

    /// The pull request as it is now, or `None` if it is closed.
    async fn open(&self, repository: &str, number: u32) -> Result<Opened, Error>;

    /// The merge group on `branch`, as a pull request without a conversation, or `None` if it has
    /// left the merge queue.
    async fn open_merge_group(
        &self,
        _repository: &str,
        _branch: &str,
        _base: &str,
    ) -> Result<Opened, Error> {
        Ok(None)
    }

    /// The open pull requests from `branch`, on a host that can lose their verdicts.
    async fn opened_from(&self, _repository: &str, _branch: &str) -> Result<Vec<u32>, Error> {
        Ok(Vec::new())
    }
}

pub type Opened = Option<Box<dyn PullRequest>>;

#[async_trait]
pub trait PullRequest: Send + Sync {
    /// The id of its latest commit.
    fn head(&self) -> &str;

    fn remote(&self) -> Remote;

    fn suggestions(&self) -> Suggestions;

    async fn set_status(&mut self, status: &Status) -> Result<(), Error>;

    /// The state last set for this commit and base branch, on a host where we keep a record of it.
    async fn recorded_state(&self) -> Result<Option<State>, Error> {
        Ok(None)
    }

    /// Every comment that our account has made on it.
    async fn posted(&self) -> Result<Vec<Posted>, Error>;

    /// Posts one review, and returns the fingerprints of the comments that the host could place.
    async fn post_comments(&self, comments: Vec<Comment>) -> Result<Vec<String>, Error>;

    /// Adds a comment to the conversation, or edits the `existing` one.
    async fn write_summary(&self, existing: Option<u64>, body: &str) -> Result<(), Error>;
}

/// The only data that the bridge takes from a webhook delivery.
pub struct Event {
    pub repository: String,
    pub task: Task,
    pub head: String,
    /// Whether to review even a commit that has a verdict.
    pub afresh: bool,
}

impl Event {
    fn new(repository: String, task: Task, head: String) -> Self {
        Self {
            repository,
            task,
            head,
            afresh: false,
        }
    }
}

/// Where git finds a pull request. Hosts keep a fork's commits in the base repository too.
pub struct Remote {
    pub url: String,
    pub authorization: String,
    pub ca_file: Option<PathBuf>,
    pub object_format: &'static str,
    pub base_branch: String,
    pub head_ref: String,
}

/// How a host's comments can offer a change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Suggestions {
    Unsupported,
    /// The comment spans the lines to replace.
    Spanning,
    /// The comment is on the last line, and says how many above it to replace.
    ReachingUp,
}

pub struct Status {
    pub state: State,
    /// One short line.
    pub description: String,
    /// Markdown, for a host that has room for it.
    pub details: String,
}

impl Status {
    pub fn new(state: State, description: &str) -> Self {
        Self {
            state,
            description: description.to_owned(),
            details: description.to_owned(),
        }
    }

    /// A status that says no more than its state.
    pub fn plain(state: State) -> Self {
        let description = match state {
            State::Pending => "Reviewing",
            State::Success => "The review passed",
            State::Failure => "The review failed",
            State::Error => "The review could not be made",
            State::Superseded => "Superseded by a newer push",
        };
        Self::new(state, description)
    }

    /// As much of the description as every host takes.
    fn short_description(&self) -> String {
        self.description.chars().take(140).collect()
    }

    /// The body of a commit status, which GitHub and Gitea take in the same form.
    fn as_commit_status(&self, base_branch: &str) -> serde_json::Value {
        let state = match self.state {
            State::Pending => "pending",
            State::Success => "success",
            State::Failure => "failure",
            State::Error | State::Superseded => "error",
        };
        let description = self.short_description();
        serde_json::json!({"state": state, "context": status_name(base_branch), "description": description})
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Pending,
    Success,
    /// A gate failed.
    Failure,
    /// The review could not be made.
    Error,
    Superseded,
}

/// The status's name includes the base branch, because a status belongs to a commit and not to a
/// pull request. Otherwise an author could get a success by proposing the same commit to a branch
/// with a weaker configuration.
fn status_name(base_branch: &str) -> String {
    format!("glovebox/{base_branch}")
}

/// A comment to post on lines of the new file.
pub struct Comment {
    pub fingerprint: String,
    pub path: String,
    pub old_path: String,
    pub lines: RangeInclusive<u32>,
    /// The last line's number in the old file, if the change does not touch that line.
    pub old_line: Option<u32>,
    pub body: String,
}

pub struct Posted {
    pub id: u64,
    pub body: String,
}

/// A comment as GitHub and Gitea list it.
#[derive(Deserialize)]
struct ListedComment {
    id: u64,
    body: String,
    /// `None` for a deleted account.
    user: Option<Account>,
}

fn written_by(account: &Account, comments: Vec<ListedComment>) -> Vec<Posted> {
    let own = comments
        .into_iter()
        .filter(|comment| comment.user.as_ref() == Some(account));
    own.map(|ListedComment { id, body, .. }| Posted { id, body })
        .collect()
}

#[derive(Deserialize, PartialEq, Eq)]
struct Account {
    login: String,
}

/// The body of a review, which hosts show above its line comments.
const REVIEW_BODY: &str = "Glovebox has comments on this change.";

/// A pull request as GitHub and Gitea both describe it.
#[derive(Deserialize)]
struct PullRequestDetails {
    state: String,
    base: Branch,
    head: Branch,
}

#[derive(Deserialize)]
struct Branch {
    #[serde(rename = "ref")]
    name: String,
    sha: String,
}

#[derive(Deserialize)]
struct Repository {
    full_name: String,
}

/// Reads the pull-request event that GitHub and Gitea share.
fn pull_request_event(body: &[u8]) -> serde_json::Result<Option<Event>> {
    #[derive(Deserialize)]
    struct Payload {
        action: String,
        number: u32,
        repository: Repository,
        pull_request: PullRequestDetails,
        #[serde(default)]
        changes: serde_json::Value,
    }

    let payload: Payload = serde_json::from_slice(body)?;
    let needs_review = match payload.action.as_str() {
        "opened" | "reopened" | "synchronize" | "synchronized" => true,
        // Of the edits, only a change of base matters.
        "edited" => ["base", "ref"]
            .iter()
            .any(|key| !payload.changes[key].is_null()),
        _ => false,
    };
    Ok(needs_review.then_some(Event::new(
        payload.repository.full_name,
        Task::Review(payload.number),
        payload.pull_request.head.sha,
    )))
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// `text` as one segment of a URL's path, or one value in its query.
fn encoded(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(text, RESERVED).to_string()
}
