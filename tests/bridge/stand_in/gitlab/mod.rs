//! GitLab's API and webhooks.

mod ci;

use ci::PROJECT;
pub use ci::{Gitlab, Trigger};
use serde_json::{Value, json};

use super::forge::{Forge, Reply, Request};
use crate::harness::SECRET;

const OURS: u64 = 1;
const AUTHOR: u64 = 2;

/// The event of the latest push.
pub fn push_event(forge: &Forge) -> Value {
    let mut event = forge.merge_request_event("update");
    event["object_attributes"]["oldrev"] = json!(forge.merge_base());
    event
}

pub fn delivery(event: &Value) -> (Vec<(&'static str, String)>, String) {
    let name = match event["object_kind"].as_str() {
        Some("pipeline") => "Pipeline Hook",
        _ => "Merge Request Hook",
    };
    (
        vec![
            ("x-gitlab-event", name.into()),
            ("x-gitlab-token", SECRET.into()),
        ],
        event.to_string(),
    )
}

impl Forge {
    pub fn merge_request_event(&self, action: &str) -> Value {
        let url = &self.claimed_url;
        json!({
            "object_kind": "merge_request",
            "project": {"id": PROJECT, "path_with_namespace": "team/app", "web_url": url, "git_http_url": url},
            "object_attributes": {
                "iid": 1,
                "action": action,
                "last_commit": {"id": self.head},
                "source": {"git_http_url": url},
                "blocking_discussions_resolved": !self.has_blocking_threads(),
            },
            "changes": {},
        })
    }

    /// What an author may do on their own merge request (`NotePolicy`).
    pub fn resolve_all_threads(&mut self) {
        for id in 0..self.comments.len() {
            self.resolve(id);
        }
    }

    /// `ResolvedDiscussionNotificationService`: only the last open thread causes an event.
    fn resolve(&mut self, id: usize) {
        if self.comments[id].is_resolved == Some(false) {
            self.comments[id].is_resolved = Some(true);
            if !self.has_open_threads() {
                let event = self.merge_request_event("update");
                self.gitlab.events.push_back(event);
            }
        }
    }
}

pub fn answer(forge: &mut Forge, request: &Request) -> Reply {
    if request.header("authorization") != format!("Bearer {}", forge.token()) {
        return forge.violation(401, "bad credentials");
    }
    let path: Vec<&str> = request.uri.path().split('/').skip(1).collect();
    match (request.method.as_str(), &path[..]) {
        ("GET", ["api", "v4", "user"]) => Reply::json(200, json!({"id": OURS})),
        ("GET", ["api", "v4", "version"]) => {
            let version = if forge.gitlab.is_old {
                "16.11.10-ee"
            } else {
                "18.6.0"
            };
            Reply::json(200, json!({"version": version}))
        }
        (method, ["api", "v4", "projects", "team%2Fapp", rest @ ..]) => {
            project(forge, request, method, rest)
        }
        _ => forge.violation(404, "no such endpoint"),
    }
}

fn project(forge: &mut Forge, request: &Request, method: &str, path: &[&str]) -> Reply {
    let pipelines = forge.gitlab.pipelines.iter().enumerate();
    let pipelines = pipelines.filter(|(_, it)| it.project == PROJECT);
    match (method, path) {
        ("GET", []) => Reply::json(
            200,
            json!({"only_allow_merge_if_all_discussions_are_resolved": forge.gitlab.threads_must_be_resolved}),
        ),
        ("POST", ["statuses", sha]) => forge.post_commit_status(sha, &request.json),
        ("GET", ["pipelines"]) => {
            let newest_first = pipelines.rev().map(|(id, it)| it.describe(id));
            paged(request, &Vec::from_iter(newest_first))
        }
        ("GET", ["repository", "commits", sha, "statuses"]) => {
            let jobs = pipelines.filter(|(_, it)| it.sha == *sha).flat_map(|(id, it)| {
                it.jobs.iter().map(move |job| {
                    json!({"name": job.name, "status": job.status, "pipeline_id": id, "author": user(job.is_ours)})
                })
            });
            paged(request, &Vec::from_iter(jobs))
        }
        ("GET", ["repository", "commits", sha]) => {
            let parents = forge.project.git(&["rev-parse", &format!("{sha}^@")]);
            Reply::json(200, json!({"parent_ids": Vec::from_iter(parents.lines())}))
        }
        ("GET", ["merge_requests"]) => {
            let is_listed = request
                .parameter("source_branch")
                .is_none_or(|it| it == "change")
                && (forge.is_open || request.parameter("state") != Some("opened"));
            paged(request, &Vec::from_iter(is_listed.then(|| describe(forge))))
        }
        (_, ["merge_requests", "1", rest @ ..]) => merge_request(forge, request, method, rest),
        _ => forge.violation(404, "no such endpoint"),
    }
}

fn merge_request(forge: &mut Forge, request: &Request, method: &str, path: &[&str]) -> Reply {
    let body = &request.json;
    let threads = || (0..forge.comments.len()).map(|id| notes(forge, id));
    match (method, path) {
        ("GET", []) => Reply::json(200, describe(forge)),
        ("GET", ["notes"]) => paged(request, &Vec::from_iter(threads().flatten())),
        ("GET", ["discussions"]) => {
            let threads = threads().enumerate();
            let threads = threads.map(|(id, notes)| json!({"id": id.to_string(), "notes": notes}));
            paged(request, &Vec::from_iter(threads))
        }
        ("POST", ["notes"]) => forge.write(None, &body["body"], None),
        ("PUT", ["notes", id] | ["discussions", _, "notes", id]) => {
            forge.write(Some(id), &body["body"], None)
        }
        ("POST", ["discussions"]) => discussion(forge, body),
        ("PUT", ["discussions", id]) => {
            let id: usize = id.parse().unwrap();
            match (forge.comments[id].is_resolved, body["resolved"].as_bool()) {
                (Some(_), Some(true)) => forge.resolve(id),
                (Some(_), Some(false)) => forge.comments[id].is_resolved = Some(false),
                _ => return forge.violation(403, "that cannot be resolved"),
            }
            Reply::json(200, json!({}))
        }
        ("GET", ["status_checks"]) => match forge.status_check() {
            Some(status) => paged(
                request,
                &[
                    json!({"id": 8, "name": "Licences", "status": "passed"}),
                    json!({"id": 9, "name": "Glovebox", "status": status}),
                ],
            ),
            // This is how a tier without them answers.
            None => Reply::json(401, json!({"message": "401 Unauthorized"})),
        },
        ("POST", ["status_check_responses"]) => {
            let status = body["status"].as_str().unwrap_or_default();
            let is_valid = body["external_status_check_id"] == 9
                && ["passed", "failed", "pending"].contains(&status);
            match &mut forge.gitlab.status_check {
                Some(_) if body["sha"] != forge.head => Reply::json(409, json!({})),
                Some(responses) if is_valid => {
                    responses.push((forge.head.clone(), status.into()));
                    Reply::json(201, json!({}))
                }
                _ => forge.violation(404, "no such status check"),
            }
        }
        _ => forge.violation(404, "no such endpoint"),
    }
}

fn describe(forge: &Forge) -> Value {
    let gitlab = &forge.gitlab;
    json!({
        "iid": 1,
        "state": if forge.is_open { "opened" } else { "merged" },
        "sha": forge.head,
        "source_branch": "change",
        "target_branch": gitlab.target_branch,
        "source_project_id": gitlab.source_project(),
        "target_project_id": PROJECT,
        "diff_refs": diff_refs(forge),
        "head_pipeline": gitlab.head_pipeline.map(|id| gitlab.pipelines[id].describe(id)),
    })
}

/// A comment, and the reply to it.
fn notes(forge: &Forge, id: usize) -> Vec<Value> {
    let comment = &forge.comments[id];
    let note = |id, body, is_ours| {
        let mut note = json!({"id": id, "body": body, "author": user(is_ours), "system": false});
        note["resolvable"] = json!(comment.is_resolved.is_some());
        if let Some(is_resolved) = comment.is_resolved {
            note["resolved"] = json!(is_resolved);
        }
        note
    };
    let reply = comment.reply.map(|reply| note(1_000 + id, reply, false));
    [note(id, comment.body.as_str(), comment.is_ours)]
        .into_iter()
        .chain(reply)
        .collect()
}

fn user(is_ours: bool) -> Value {
    json!({"id": if is_ours { OURS } else { AUTHOR }})
}

fn paged(request: &Request, items: &[Value]) -> Reply {
    let (reply, next) = request.page(items);
    reply.with(
        "x-next-page",
        next.map(|it| it.to_string()).unwrap_or_default(),
    )
}

fn diff_refs(forge: &Forge) -> Value {
    json!({"base_sha": forge.merge_base(), "start_sha": forge.project.git(&["rev-parse", "main"]), "head_sha": forge.head})
}

fn discussion(forge: &mut Forge, body: &Value) -> Reply {
    let position = &body["position"];
    if position.is_null() {
        return start_thread(forge, body, None);
    }
    let (path, line) = (
        position["new_path"].as_str().unwrap(),
        position["new_line"].as_u64().unwrap(),
    );
    if forge.withheld.contains(&path) {
        return Reply::json(400, json!({"message": "line_code can't be blank"}));
    }
    let Some((_, old_line)) = forge.find_line(path, line) else {
        return forge.violation(400, "the line is not in the diff");
    };
    let is_valid = position["position_type"] == "text"
        && diff_refs(forge)
            .as_object()
            .unwrap()
            .iter()
            .all(|(name, sha)| position[name] == *sha)
        && position["old_path"] == forge.diff()[path].0
        && position["old_line"].as_u64() == old_line;
    if !is_valid {
        return forge.violation(400, "the position does not match the latest diff");
    }
    start_thread(forge, body, Some((path.into(), line)))
}

fn start_thread(forge: &mut Forge, body: &Value, place: Option<(String, u64)>) -> Reply {
    let id = forge.comments.len();
    let reply = forge.write(None, &body["body"], place);
    let Some(comment) = forge.comments.get_mut(id) else {
        return reply;
    };
    comment.is_resolved = Some(false);
    Reply::json(
        201,
        json!({"id": id.to_string(), "notes": notes(forge, id)}),
    )
}
