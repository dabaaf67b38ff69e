use std::{fs, path::Path, process::Command, time::SystemTime};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use ring::{
    hmac,
    signature::{RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey},
};
use serde_json::{Value, json};

use super::{
    Kind,
    forge::{Forge, Reply, Request},
};
use crate::{harness::SECRET, support::succeed};

/// The event of the latest push to the pull request.
pub fn push_event(forge: &Forge) -> Value {
    let url = &forge.claimed_url;
    json!({
        "action": "synchronize",
        "number": 1,
        "repository": {"full_name": "team/app", "url": url, "clone_url": url},
        "pull_request": pull(forge),
    })
}

pub fn delivery(name: &str, event: &Value) -> (Vec<(&'static str, String)>, String) {
    let payload = event.to_string();
    (
        vec![
            ("x-github-event", name.into()),
            ("x-hub-signature-256", sign(&payload)),
        ],
        payload,
    )
}

impl Forge {
    /// Adds the pull request to the merge queue. Gives the group's commit, which needs the required
    /// statuses in its turn, and the event that tells of it. The App takes `merge_group`, and
    /// the token's webhook the `push` that GitHub also sends.
    pub fn enqueue(&self) -> (String, &'static str, Value) {
        let base = self.project.git(&["rev-parse", "main"]);
        let group = format!("refs/heads/gh-readonly-queue/main/pr-1-{base}");
        let commit = self.merge_into(&group);
        let (name, mut event) = match self.kind {
            Kind::GithubApp => {
                let group = json!({"head_sha": commit, "head_ref": group, "base_sha": base, "base_ref": "refs/heads/main"});
                (
                    "merge_group",
                    json!({"action": "checks_requested", "merge_group": group}),
                )
            }
            _ => (
                "push",
                json!({"ref": group, "after": commit, "created": true, "deleted": false}),
            ),
        };
        event["repository"] = json!({"full_name": "team/app"});
        (commit, name, event)
    }
}

pub fn sign(body: &str) -> String {
    let tag = hmac::sign(
        &hmac::Key::new(hmac::HMAC_SHA256, SECRET.as_bytes()),
        body.as_bytes(),
    );
    format!("sha256={}", hex::encode(tag))
}

/// Writes a private key in the form that GitHub hands out, and returns its public key.
pub fn make_key(file: &Path) -> Vec<u8> {
    let public = file.with_extension("der");
    succeed(
        Command::new("openssl")
            .args(["genrsa", "-traditional", "-out"])
            .arg(file)
            .arg("2048"),
    );
    let export = ["rsa", "-RSAPublicKey_out", "-outform", "DER", "-in"];
    succeed(
        Command::new("openssl")
            .args(export)
            .arg(file)
            .arg("-out")
            .arg(&public),
    );
    fs::read(public).unwrap()
}

pub fn answer(forge: &mut Forge, request: &Request) -> Reply {
    if request.header("user-agent").is_empty() {
        return forge.violation(403, "a User-Agent is required");
    }
    let path: Vec<&str> = request.uri.path().split('/').skip(1).collect();
    let bearer = request
        .header("authorization")
        .strip_prefix("Bearer ")
        .unwrap_or_default();
    let is_app = forge.kind == Kind::GithubApp;
    match (request.method.as_str(), &path[..]) {
        ("GET", ["api", "v3", "repos", "team", "app", "installation"])
            if is_app_token(forge, bearer) =>
        {
            Reply::json(200, json!({"id": 5, "app_slug": "glovebox"}))
        }
        ("POST", ["api", "v3", "app", "installations", "5", "access_tokens"])
            if is_app_token(forge, bearer) && request.json["repositories"] == json!(["app"]) =>
        {
            Reply::json(201, json!({"token": forge.token()}))
        }
        _ if bearer != forge.token() => forge.violation(401, "bad credentials"),
        ("GET", ["api", "v3", "user"]) if !is_app => Reply::json(200, json!({"login": "glovebox"})),
        (method, ["api", "v3", "repos", "team", "app", rest @ ..]) => {
            repository(forge, request, method, rest)
        }
        _ => forge.violation(404, "no such endpoint"),
    }
}

fn repository(forge: &mut Forge, request: &Request, method: &str, path: &[&str]) -> Reply {
    let is_app = forge.kind == Kind::GithubApp;
    let body = &request.json;
    match (method, path) {
        ("GET", ["pulls", "1"]) => Reply::json(200, pull(forge)),
        ("GET", ["git", "ref", name @ ..]) => {
            let name = format!("refs/{}", name.join("/"));
            match &*forge
                .project
                .git(&["for-each-ref", "--format=%(objectname)", &name])
            {
                "" => Reply::json(404, json!({"message": "Not Found"})),
                sha => Reply::json(
                    200,
                    json!({"ref": name, "object": {"type": "commit", "sha": sha}}),
                ),
            }
        }
        ("GET", ["pulls", "1", "files"]) => {
            let files = forge
                .diff()
                .into_iter()
                .map(|(path, (_, patch))| json!({"filename": path, "patch": patch}));
            let mut files: Vec<Value> = files.collect();
            files.sort_by_key(Value::to_string);
            paged(forge, request, &files)
        }
        ("GET", [list @ ("pulls" | "issues"), "1", "comments"]) => {
            let own = if is_app { "glovebox[bot]" } else { "glovebox" };
            let comments = forge.comments.iter().enumerate();
            let comments: Vec<Value> = (comments.filter(|(_, it)| it.place.is_some() == (*list == "pulls")))
                .map(|(id, it)| json!({"id": id, "body": it.body, "user": {"login": if it.is_ours { own } else { "author" }}}))
                .collect();
            paged(forge, request, &comments)
        }
        ("POST", ["issues", "1", "comments"]) => forge.write(None, &body["body"], None),
        ("PATCH", ["issues", "comments", id]) => forge.write(Some(id), &body["body"], None),
        ("POST", ["pulls", "1", "reviews"]) => review(forge, body),
        ("POST", ["statuses", sha]) if !is_app => {
            let state = body["state"].as_str().unwrap_or_default();
            let is_valid = ["error", "failure", "pending", "success"].contains(&state)
                && body["context"] == "glovebox/main"
                && body["description"]
                    .as_str()
                    .is_some_and(|it| it.chars().count() <= 140);
            if !is_valid {
                return forge.violation(422, "invalid status");
            }
            forge.statuses.push(((*sha).into(), state.into()));
            Reply::json(201, json!({}))
        }
        ("GET", ["commits", sha, "check-runs"]) => {
            let runs: Vec<_> = forge
                .check_runs
                .iter()
                .filter(|run| run["head_sha"] == *sha)
                .collect();
            Reply::json(200, json!({"check_runs": runs}))
        }
        ("POST", ["check-runs"]) if is_app => {
            forge.check_runs.push(json!({"id": forge.check_runs.len()}));
            check_run(forge, forge.check_runs.len() - 1, body)
        }
        ("PATCH", ["check-runs", id]) if is_app => check_run(forge, id.parse().unwrap(), body),
        _ => forge.violation(404, "no such endpoint for this kind of token"),
    }
}

fn pull(forge: &Forge) -> Value {
    let url = &forge.claimed_url;
    json!({
        "state": if forge.is_open { "open" } else { "closed" },
        "url": url,
        "statuses_url": url,
        "base": {"ref": "main", "sha": forge.merge_base()},
        "head": {"ref": "change", "sha": forge.head, "repo": {"full_name": "author/app", "clone_url": url}},
    })
}

fn paged(forge: &Forge, request: &Request, items: &[Value]) -> Reply {
    match request.page(items) {
        (reply, Some(next)) => reply.with(
            "link",
            format!("<{}/?page={next}>; rel=\"next\"", forge.claimed_url),
        ),
        (reply, None) => reply,
    }
}

fn review(forge: &mut Forge, review: &Value) -> Reply {
    if review["event"] != "COMMENT"
        || review["commit_id"] != forge.head
        || !review["body"].is_string()
    {
        return forge.violation(
            422,
            "a review needs its commit, the event COMMENT and a body",
        );
    }
    for comment in review["comments"].as_array().unwrap() {
        let (path, line) = (
            comment["path"].as_str().unwrap(),
            comment["line"].as_u64().unwrap(),
        );
        let hunk = |line| forge.find_line(path, line).map(|(hunk, _)| hunk);
        let starts_well = (comment["start_line"].as_u64()).is_none_or(|start| {
            start < line && hunk(start) == hunk(line) && comment["start_side"] == "RIGHT"
        });
        if hunk(line).is_none() || !starts_well || comment["side"] != "RIGHT" {
            return forge.violation(422, "a comment's lines must lie within one hunk");
        }
        forge.write(None, &comment["body"], Some((path.into(), line)));
    }
    forge.reviews += 1;
    Reply::json(200, json!({}))
}

fn check_run(forge: &mut Forge, id: usize, changes: &Value) -> Reply {
    let run = &mut forge.check_runs[id];
    run.as_object_mut()
        .unwrap()
        .extend(changes.as_object().unwrap().clone());
    let run = run.clone();
    let fits = |field: &str, limit| {
        run["output"][field]
            .as_str()
            .is_some_and(|it| it.chars().count() <= limit)
    };
    let state = match (run["status"].as_str(), run["conclusion"].as_str()) {
        _ if !fits("title", 255) || !fits("summary", 65_535) || run["name"] != "glovebox/main" => {
            None
        }
        (Some("in_progress"), None) => Some("pending"),
        (Some("completed"), Some(end @ ("success" | "failure" | "cancelled"))) => Some(end),
        _ => None,
    };
    let Some((sha, state)) = run["head_sha"].as_str().zip(state) else {
        return forge.violation(422, "invalid check run");
    };
    forge.statuses.push((sha.into(), state.into()));
    Reply::json(200, run)
}

/// RS256, from App 7, issued in the past, and ending within ten minutes.
fn is_app_token(forge: &Forge, token: &str) -> bool {
    let [header, claims, signature] = token.split('.').collect::<Vec<_>>()[..] else {
        return false;
    };
    let decode = |part| BASE64_URL_SAFE_NO_PAD.decode(part).unwrap();
    let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, &forge.app_key);
    let is_signed = key
        .verify(format!("{header}.{claims}").as_bytes(), &decode(signature))
        .is_ok();
    let [header, claims] =
        [header, claims].map(|part| serde_json::from_slice::<Value>(&decode(part)).unwrap());
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    is_signed
        && header["alg"] == "RS256"
        && claims["iss"] == "7"
        && claims["iat"].as_u64().unwrap() <= now
        && (now..=now + 600).contains(&claims["exp"].as_u64().unwrap())
}
