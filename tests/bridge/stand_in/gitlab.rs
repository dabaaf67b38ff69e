use serde_json::{Value, json};

use super::forge::{Forge, Reply, Request};
use crate::harness::SECRET;

pub fn delivery(forge: &Forge) -> (Vec<(&'static str, String)>, String) {
    let url = &forge.claimed_url;
    let payload = json!({
        "object_kind": "merge_request",
        "project": {"id": 3, "path_with_namespace": "team/app", "web_url": url, "git_http_url": url},
        "object_attributes": {
            "iid": 1,
            "action": "update",
            "oldrev": forge.merge_base(),
            "last_commit": {"id": forge.head},
            "source": {"git_http_url": url},
        },
    });
    (
        vec![
            ("x-gitlab-event", "Merge Request Hook".into()),
            ("x-gitlab-token", SECRET.into()),
        ],
        payload.to_string(),
    )
}

pub fn answer(forge: &mut Forge, request: &Request) -> Reply {
    if request.header("authorization") != format!("Bearer {}", forge.token()) {
        return forge.violation(401, "bad credentials");
    }
    let path: Vec<&str> = request.uri.path().split('/').skip(1).collect();
    let (method, body) = (request.method.as_str(), &request.json);
    let in_request = match (method, &path[..]) {
        ("GET", ["api", "v4", "user"]) => return Reply::json(200, json!({"id": 1})),
        ("POST", ["api", "v4", "projects", "team%2Fapp", "statuses", sha]) => {
            return status(forge, sha, body);
        }
        (
            _,
            [
                "api",
                "v4",
                "projects",
                "team%2Fapp",
                "merge_requests",
                "1",
                rest @ ..,
            ],
        ) => rest,
        _ => return forge.violation(404, "no such endpoint"),
    };
    match (method, in_request) {
        ("GET", []) => Reply::json(
            200,
            json!({
                "state": if forge.is_open { "opened" } else { "merged" },
                "sha": forge.head,
                "source_branch": "change",
                "target_branch": "main",
                "source_project_id": 4,
                "target_project_id": 3,
                "diff_refs": diff_refs(forge),
                "head_pipeline": null,
            }),
        ),
        ("GET", ["notes"]) => {
            let notes = forge.comments.iter().enumerate();
            let notes: Vec<Value> = notes
                .map(|(id, it)| json!({"id": id, "body": it.body, "author": {"id": if it.is_ours { 1 } else { 2 }}}))
                .collect();
            let (reply, next) = request.page(&notes);
            reply.with(
                "x-next-page",
                next.map(|it| it.to_string()).unwrap_or_default(),
            )
        }
        ("POST", ["notes"]) => forge.write(None, &body["body"], None),
        ("PUT", ["notes", id]) => forge.write(Some(id), &body["body"], None),
        ("POST", ["discussions"]) => discussion(forge, body),
        _ => forge.violation(404, "no such endpoint"),
    }
}

fn diff_refs(forge: &Forge) -> Value {
    json!({"base_sha": forge.merge_base(), "start_sha": forge.project.git(&["rev-parse", "main"]), "head_sha": forge.head})
}

fn discussion(forge: &mut Forge, body: &Value) -> Reply {
    let position = &body["position"];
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
    forge.write(None, &body["body"], Some((path.into(), line)))
}

/// Records states under GitHub's names, so that one test serves both hosts.
fn status(forge: &mut Forge, sha: &str, body: &Value) -> Reply {
    let state = match body["state"].as_str() {
        // A fork's commit is on no branch of this project, so GitLab cannot work out the ref.
        _ if !body["ref"].is_string() => {
            return forge.violation(404, "references for commit not found");
        }
        _ if body["name"] != "glovebox/main" => return forge.violation(400, "unexpected name"),
        Some("running") if forge.status_of(sha) == "pending" => {
            return Reply::json(
                400,
                json!({"message": "Cannot transition status via :run from :running"}),
            );
        }
        Some("running") => "pending",
        Some("success") => "success",
        Some("failed") => "failure",
        Some("canceled") => "cancelled",
        _ => return forge.violation(400, "invalid state"),
    };
    forge.statuses.push((sha.into(), state.into()));
    Reply::json(201, json!({}))
}
