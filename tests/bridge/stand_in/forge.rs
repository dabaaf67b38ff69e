//! What both stand-ins keep, and the faults that a test can have them show.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use axum::http::{HeaderMap, Method, Uri};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::{Kind, TOKEN, gitlab::Gitlab};
use crate::project::Project;

/// Hosts may give fewer than asked for. So few makes every list need paging.
const PAGE_SIZE: usize = 2;

pub struct Forge {
    pub kind: Kind,
    pub project: Project,
    pub head: String,
    pub is_open: bool,
    /// Files past the host's diff limits.
    pub withheld: Vec<&'static str>,
    /// What payloads and `Link` headers give as the host's address.
    pub claimed_url: String,
    pub comments: Vec<Comment>,
    pub reviews: usize,
    pub gitlab: Gitlab,
    /// On GitHub, each commit and state, in the order that they were set.
    pub statuses: Vec<(String, String)>,
    pub check_runs: Vec<Value>,
    /// Each request as `METHOD /path`, and when it came.
    pub requests: Vec<(String, Instant)>,
    /// Each applies once: to the first request whose `NUMBER METHOD /path` contains the text.
    pub faults: Vec<(String, Fault)>,
    pub violations: Vec<String>,
    pub(super) app_key: Vec<u8>,
    quiet_until: Instant,
}

#[derive(Clone, Debug, Default)]
pub struct Comment {
    pub is_ours: bool,
    pub body: String,
    /// The path and line of a comment on the diff.
    pub place: Option<(String, u64)>,
    /// `None` unless it starts a thread on GitLab.
    pub is_resolved: Option<bool>,
    pub reply: Option<&'static str>,
}

pub enum Fault {
    /// Turns the request away, and demands a second's quiet.
    RateLimit(u16),
    /// Answers with this status, and does nothing.
    Refuse(u16),
    Redirect(String),
    /// Does what was asked, and then answers 502.
    LoseAnswer,
    /// Does what was asked, and never answers.
    Hang,
    /// Does what was asked, and answers once the other end is dropped.
    Hold(oneshot::Receiver<()>),
}

pub struct Request {
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub json: Value,
}

pub struct Reply {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    pub held_until: Option<oneshot::Receiver<()>>,
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        let mut pairs = self
            .uri
            .query()?
            .split('&')
            .filter_map(|pair| pair.split_once('='));
        Some(pairs.find(|(key, _)| *key == name)?.1)
    }

    /// The page of `items` that was asked for, and the number of the next.
    pub fn page(&self, items: &[Value]) -> (Reply, Option<usize>) {
        let number = self.parameter("page").map_or(1, |it| it.parse().unwrap());
        let page = items.chunks(PAGE_SIZE).nth(number - 1).unwrap_or_default();
        (
            Reply::json(200, json!(page)),
            (items.len() > number * PAGE_SIZE).then_some(number + 1),
        )
    }
}

impl Reply {
    pub fn json(status: u16, body: Value) -> Self {
        Self {
            status,
            headers: Vec::new(),
            body: body.to_string().into(),
            held_until: None,
        }
    }

    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.into(), value.to_string()));
        self
    }
}

impl Forge {
    pub(super) fn new(kind: Kind, project: Project) -> Self {
        Self {
            kind,
            gitlab: Gitlab::new(project.git(&["rev-parse", "main"])),
            project,
            head: String::new(),
            is_open: true,
            withheld: Vec::new(),
            claimed_url: String::new(),
            comments: Vec::new(),
            reviews: 0,
            statuses: Vec::new(),
            check_runs: Vec::new(),
            requests: Vec::new(),
            faults: Vec::new(),
            violations: Vec::new(),
            app_key: Vec::new(),
            quiet_until: Instant::now(),
        }
    }

    /// As for a fork, the commit can be fetched only by the pull request's own ref.
    pub fn push(&mut self, files: &[(&str, &str)]) -> String {
        self.head = self.project.commit(files);
        let name = if self.kind == Kind::Gitlab {
            "merge-requests"
        } else {
            "pull"
        };
        self.project
            .git(&["update-ref", &format!("refs/{name}/1/head"), "HEAD"]);
        self.project
            .git(&["config", "transfer.hideRefs", "refs/heads/change"]);
        if let Some(trigger) = self.gitlab.on_push.filter(|_| self.kind == Kind::Gitlab) {
            self.run_pipeline(trigger, "success");
        }
        self.head.clone()
    }

    /// Points `git_ref` at a merge of the pull request into `main`, and returns that commit.
    pub fn merge_into(&self, git_ref: &str) -> String {
        let tree = self
            .project
            .git(&["merge-tree", "--write-tree", "main", &self.head]);
        let merge = [
            "commit-tree",
            &tree,
            "-p",
            "main",
            "-p",
            &self.head,
            "-m",
            "Merge",
        ];
        let commit = self.project.git(&merge);
        self.project.git(&["update-ref", git_ref, &commit]);
        commit
    }

    /// On GitHub, `glovebox/main` is a required status.
    pub fn can_merge(&self) -> bool {
        match self.kind {
            Kind::Gitlab => self.gitlab_can_merge(),
            _ => self.status() == "success",
        }
    }

    pub fn status_of(&self, commit: &str) -> &str {
        let latest = self.statuses.iter().rfind(|(sha, _)| sha == commit);
        latest.map_or("none", |(_, state)| state)
    }

    pub fn status(&self) -> &str {
        self.status_of(&self.head)
    }

    /// Where our line comments are, in order of path.
    pub fn places(&self) -> Vec<(&str, u64)> {
        let own = self.comments.iter().filter(|it| it.is_ours);
        let mut places: Vec<_> = own
            .filter_map(|it| it.place.as_ref())
            .map(|(path, line)| (&**path, *line))
            .collect();
        places.sort_unstable();
        places
    }

    /// Our one comment in the conversation that is not a thread.
    #[track_caller]
    pub fn summary(&self) -> &str {
        let own: Vec<_> = self
            .comments
            .iter()
            .filter(|it| it.is_ours && it.place.is_none() && it.is_resolved.is_none())
            .collect();
        assert_eq!(own.len(), 1, "{own:?}");
        &own[0].body
    }

    pub(super) fn token(&self) -> String {
        match self.kind {
            Kind::GithubApp => "installation-token-".repeat(30),
            _ => TOKEN.into(),
        }
    }

    pub(super) fn violation(&mut self, status: u16, rule: &str) -> Reply {
        self.violations
            .push(format!("{}: {rule}", self.requests.last().unwrap().0));
        Reply::json(status, json!({"message": rule}))
    }

    /// Adds our comment, or edits the one with `id`.
    pub(super) fn write(
        &mut self,
        id: Option<&str>,
        body: &Value,
        place: Option<(String, u64)>,
    ) -> Reply {
        let Some(body) = body
            .as_str()
            .filter(|it| (1..=65_536).contains(&it.chars().count()))
        else {
            return self.violation(422, "a body has 1 to 65,536 characters");
        };
        if body.lines().any(|line| line.starts_with('/')) {
            return self.violation(400, "a line would run as a quick action");
        }
        let comment = Comment {
            is_ours: true,
            body: body.into(),
            place,
            ..Comment::default()
        };
        match id.map(|id| id.parse::<usize>().unwrap()) {
            None => self.comments.push(comment),
            Some(id) if self.comments[id].is_ours && self.comments[id].place.is_none() => {
                self.comments[id].body = comment.body
            }
            Some(_) => return self.violation(403, "that is not your comment in the conversation"),
        }
        Reply::json(201, json!({}))
    }

    pub(super) fn merge_base(&self) -> String {
        self.project.git(&["merge-base", "main", &self.head])
    }

    /// The host's diff, by new path: the old path, and the patch unless it is withheld.
    pub(super) fn diff(&self) -> HashMap<String, (String, Option<String>)> {
        let diff = self
            .project
            .git(&["diff", "--find-renames", &self.merge_base(), &self.head]);
        let files = diff.split("diff --git a/").skip(1).map(|file| {
            let (old, new) = file.lines().next().unwrap().split_once(" b/").unwrap();
            let patch = file.find("\n@@").map(|start| file[start + 1..].to_owned());
            (
                new.to_owned(),
                (
                    old.to_owned(),
                    patch.filter(|_| !self.withheld.contains(&new)),
                ),
            )
        });
        files.collect()
    }

    /// Where the diff shows `line` of `path`: the hunk, and the line's old number if it has one.
    pub(super) fn find_line(&self, path: &str, line: u64) -> Option<(usize, Option<u64>)> {
        let (_, patch) = self.diff().remove(path)?;
        format!("\n{}", patch?)
            .split("\n@@ -")
            .skip(1)
            .enumerate()
            .find_map(|(index, hunk)| {
                let start = |text: &str| {
                    text.split([',', ' '])
                        .next()
                        .unwrap()
                        .parse::<u64>()
                        .unwrap()
                };
                let (old, new) = hunk.split_once(" +").unwrap();
                let rows: Vec<&str> = hunk.lines().skip(1).collect();
                let mut kept = (0..rows.len()).filter(|row| rows[*row].starts_with([' ', '+']));
                let row = kept.nth(line.checked_sub(start(new))?.try_into().unwrap())?;
                let earlier = rows[..row]
                    .iter()
                    .filter(|it| it.starts_with([' ', '-']))
                    .count();
                Some((
                    index,
                    rows[row]
                        .starts_with(' ')
                        .then(|| start(old) + earlier as u64),
                ))
            })
    }

    /// `None` means that no answer is ever sent.
    pub(super) fn answer(
        &mut self,
        request: &Request,
        act: impl FnOnce(&mut Self) -> Reply,
    ) -> Option<Reply> {
        let line = format!("{} {}", request.method, request.uri.path());
        let numbered = format!("#{} {line}", self.requests.len());
        self.requests.push((line, Instant::now()));
        if Instant::now() < self.quiet_until {
            return Some(self.violation(429, "the rate limit still holds"));
        }
        let fault = self
            .faults
            .iter()
            .position(|(text, _)| numbered.contains(text));
        let empty = |status| Reply::json(status, json!({}));
        match fault.map(|index| self.faults.remove(index).1) {
            None => Some(act(self)),
            Some(Fault::Refuse(status)) => Some(empty(status)),
            Some(Fault::Redirect(url)) => {
                Some(empty(307).with("location", format!("{url}{}", request.uri)))
            }
            Some(Fault::RateLimit(status)) => {
                self.quiet_until = Instant::now() + Duration::from_secs(1);
                Some(empty(status).with("retry-after", 1))
            }
            Some(Fault::Hold(release)) => Some(Reply {
                held_until: Some(release),
                ..act(self)
            }),
            Some(fault) => {
                act(self);
                matches!(fault, Fault::LoseAnswer).then(|| empty(502))
            }
        }
    }
}
