//! The whole path against a real Gitea: its webhooks, its git, and the comments read back from it.

use std::{
    env, fs,
    os::unix::{fs::chown, process::CommandExt},
    process::{Child, Command, Stdio},
};

use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    harness::{Bridge, SECRET, client},
    project::{FIXABLE, Project, SINK_LINE, flawed, leaked_key, repaired},
    support::{eventually, ports::free_port, succeed},
};

const REPOSITORY: &str = "/repos/team/app";

/// Gitea with `project` as `team/app`, a bridge that it delivers to, and the bridge's token.
async fn start(project: &Project) -> (Gitea, Bridge, String) {
    let gitea = Gitea::start().await;
    let token = gitea.add_user("bot", "write:repository,write:issue,read:user");
    let host = format!(
        "kind = 'gitea'\nurl = '{}'\ntoken_file = 'token'",
        gitea.url
    );
    let mut bridge = Bridge::configure(&host, &token);
    bridge.start(&[]);
    gitea.set_up_repository(project, &bridge.hook_url()).await;
    (gitea, bridge, token)
}

#[tokio::test]
async fn a_pull_request_from_a_fork_is_reviewed_through_its_life() {
    let library = "import os\ndef run(text):\n    os.system('ping ' + text)\n";
    let project = Project::committed(&[
        ("old.py", &flawed("old")),
        ("a b.py", &repaired("ping")),
        ("library.py", library),
    ]);
    let (gitea, bridge, token) = start(&project).await;
    let fork = gitea.git_url("author/app");
    let push = || project.git(&["push", "--quiet", &fork, "change"]);

    // The change removes a sanitiser, calls an unchanged file, and tries to exclude itself.
    let caller = "import flask, library\ndef view():\n    library.run(flask.request.args['a'])\n";
    // It has more files than a host lists in a diff.
    for number in 0..400 {
        project.write(format!("0/{number}.txt"), format!("{number}\n"));
    }
    let first = project.commit(&[
        ("a b.py", &flawed("ping")),
        ("caller.py", caller),
        ("glovebox.toml", "[review]\nexclude = ['*.py']\n"),
    ]);
    push();
    gitea.open_pull_request().await;
    bridge.wait_for_jobs(1).await;
    assert_eq!(gitea.status(&first).await, "failure");
    let comments = gitea.line_comments().await;
    let mut expected = vec![("a b.py", SINK_LINE), ("caller.py", 3)];
    assert_eq!(places(&comments), expected);
    assert!(
        comments[0]["diff_hunk"]
            .as_str()
            .unwrap()
            .contains("+    os.system('ping ' + host)")
    );
    assert!(comments[0]["body"].as_str().unwrap().contains("`a b.py:8:"));
    let summary = gitea.summary().await;
    let text = summary["body"].as_str().unwrap();
    assert!(
        text.contains("`library.py:3:") && !text.contains("old.py"),
        "{text}"
    );

    // A review that a kill cut off is still pending, and a push adds one finding and moves the other.
    let cut_off = json!({"event": "PENDING", "body": "cut off", "comments": [{"path": "a b.py", "new_position": 1, "body": "left over"}]});
    gitea
        .call(
            "bot",
            Method::POST,
            &format!("{REPOSITORY}/pulls/1/reviews"),
            cut_off,
        )
        .await;
    let chatty = FIXABLE.replace(
        "data)",
        "data)  # ` @author #1 [a](https://example.invalid) <img>",
    );
    project.commit(&[
        ("a b.py", &format!("# Moved.\n{}", flawed("ping"))),
        ("load.py", &chatty),
    ]);
    push();
    bridge.wait_for_jobs(2).await;
    let comments = gitea.line_comments().await;
    expected.push(("load.py", 4));
    assert_eq!(places(&comments), expected);
    assert!(
        comments[2]["body"]
            .as_str()
            .unwrap()
            .contains("\n+    return 'é', yaml.safe_load(")
    );

    let page = gitea.render(&comments[2]["body"]).await;
    assert!(
        page.contains("@author") && !page.contains("<a ") && !page.contains("<img"),
        "{page}"
    );
    assert!(gitea.render(&json!("@author")).await.contains("<a "));

    let last = project.commit(&[
        ("a b.py", &repaired("ping")),
        ("caller.py", ""),
        ("load.py", ""),
        ("old.py", ""),
    ]);
    push();
    bridge.wait_for_jobs(3).await;
    assert_eq!(gitea.status(&last).await, "success");
    assert_eq!(gitea.line_comments().await.len(), 3);
    let edited = gitea.summary().await;
    assert_eq!(edited["id"], summary["id"]);
    assert!(
        edited["body"]
            .as_str()
            .unwrap()
            .contains("no security findings, 1 fixed"),
        "{edited}"
    );

    // Against another base it is another review, under another name.
    project.git(&[
        "push",
        "--quiet",
        &gitea.git_url("team/app"),
        "main:release",
    ]);
    eventually("Gitea has the branch", async || {
        gitea.get("/branches").await[1].is_object()
    })
    .await;
    gitea
        .call(
            "author",
            Method::PATCH,
            &format!("{REPOSITORY}/pulls/1"),
            json!({"base": "release"}),
        )
        .await;
    bridge.wait_for_jobs(4).await;
    let statuses = gitea.get(&format!("/commits/{last}/status")).await;
    assert!(
        statuses.to_string().contains("glovebox/release"),
        "{statuses}"
    );
    assert!(!bridge.log().contains(&token));
}

#[tokio::test]
async fn a_key_that_was_added_and_removed_blocks_the_merge_until_the_branch_is_rewritten() {
    let project = Project::committed(&[("app.py", "")]);
    let (gitea, bridge, _) = start(&project).await;
    gitea.require_the_status().await;
    let fork = gitea.git_url("author/app");
    let push = || project.git(&["push", "--quiet", "--force", &fork, "change"]);

    let key = leaked_key();
    let leak = project.commit(&[("deploy.py", &key)]);
    let removal = project.commit(&[("deploy.py", "import os\n")]);
    push();
    gitea.open_pull_request().await;
    bridge.wait_for_jobs(1).await;
    assert_eq!(gitea.status(&removal).await, "failure");
    let refusal = gitea.merge().await.unwrap_err();
    assert!(refusal.contains("status checks"), "{refusal}");
    let summary = gitea.summary().await.to_string();
    assert!(
        summary.contains("deploy.py:1") && summary.contains(&leak[..7]),
        "{summary}"
    );
    assert!(!summary.contains(&key[19..31]), "{summary}");
    assert!(
        gitea.line_comments().await.is_empty(),
        "today's first line is another"
    );

    project.git(&["reset", "--quiet", "--soft", "main"]);
    project.commit(&[]);
    push();
    eventually("it is merged", async || gitea.merge().await.is_ok()).await;
}

fn places(comments: &[Value]) -> Vec<(&str, u64)> {
    comments
        .iter()
        .map(|it| {
            (
                it["path"].as_str().unwrap(),
                it["position"].as_u64().unwrap(),
            )
        })
        .collect()
}

const PASSWORD: &str = "password-for-tests";
/// Gitea does not run as root, so there it runs as `nobody`.
const NOBODY: u32 = 65534;

struct Gitea {
    url: String,
    home: TempDir,
    child: Option<Child>,
}

impl Gitea {
    async fn start() -> Self {
        let port = free_port();
        let mut gitea = Self {
            url: format!("http://127.0.0.1:{port}"),
            home: TempDir::new().unwrap(),
            child: None,
        };
        let home = gitea.home.path();
        let path = env::var_os("PATH").unwrap();
        let program = env::split_paths(&path)
            .map(|it| it.join("gitea"))
            .find(|it| it.is_file());
        // Another user may not be able to reach the place where it is installed.
        succeed(
            Command::new("cp")
                .arg(program.expect("scripts/test installs gitea"))
                .arg(home),
        );
        let settings = format!(
            "[server]\nHTTP_ADDR=127.0.0.1\nHTTP_PORT={port}\nROOT_URL={}/\nOFFLINE_MODE=true\nDISABLE_SSH=true\n\
             [database]\nDB_TYPE=sqlite3\nSQLITE_JOURNAL_MODE=WAL\nSQLITE_TIMEOUT=60000\n[security]\nINSTALL_LOCK=true\n\
             [cron.update_checker]\nENABLED=false\n[webhook]\nALLOWED_HOST_LIST=loopback\nDELIVER_TIMEOUT=60\n",
            gitea.url
        );
        fs::write(home.join("app.ini"), settings).unwrap();
        if rustix::process::geteuid().is_root() {
            for path in [home, &home.join("app.ini")] {
                chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
            }
        }
        succeed(gitea.command().arg("migrate"));
        for name in ["team", "author"] {
            gitea.add_user(name, "all");
        }
        gitea.child = Some(
            gitea
                .command()
                .arg("web")
                .stdout(Stdio::null())
                .spawn()
                .unwrap(),
        );
        let (client, health) = (
            client().build().unwrap(),
            format!("{}/api/healthz", gitea.url),
        );
        eventually("Gitea answers", async || {
            client.get(&health).send().await.is_ok()
        })
        .await;
        gitea
    }

    fn command(&self) -> Command {
        let home = self.home.path();
        let mut command = Command::new(home.join("gitea"));
        command
            .env_clear()
            .env("PATH", env::var_os("PATH").unwrap());
        command
            .env("HOME", home)
            .env("GITEA_WORK_DIR", home)
            .current_dir(home);
        command.arg("--config").arg(home.join("app.ini"));
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY).env("USER", "nobody");
        }
        command
    }

    /// Returns the new user's token.
    fn add_user(&self, name: &str, scopes: &str) -> String {
        let (user, email) = (
            format!("--username={name}"),
            format!("--email={name}@example.invalid"),
        );
        let create = [
            "admin",
            "user",
            "create",
            &user,
            &email,
            "--must-change-password=false",
            "--password",
            PASSWORD,
        ];
        succeed(self.command().args(create));
        let generate = [
            "admin",
            "user",
            "generate-access-token",
            &user,
            "--raw",
            "--scopes",
            scopes,
        ];
        succeed(self.command().args(generate))
            .lines()
            .last()
            .unwrap()
            .to_owned()
    }

    /// A private `team/app` that the bot can write to, with a webhook, and a fork of it.
    async fn set_up_repository(&self, project: &Project, hook_url: &str) {
        let repository = json!({"name": "app", "private": true, "default_branch": "main"});
        self.call("team", Method::POST, "/user/repos", repository)
            .await;
        project.git(&["push", "--quiet", &self.git_url("team/app"), "main"]);
        for (user, permission) in [("bot", "write"), ("author", "read")] {
            let path = format!("{REPOSITORY}/collaborators/{user}");
            self.call(
                "team",
                Method::PUT,
                &path,
                json!({"permission": permission}),
            )
            .await;
        }
        let hook = json!({
            "type": "gitea",
            "active": true,
            "events": ["pull_request"],
            "config": {"url": hook_url, "content_type": "json", "secret": SECRET},
        });
        self.call("team", Method::POST, &format!("{REPOSITORY}/hooks"), hook)
            .await;
        eventually("Gitea has seen the push", async || {
            self.get("").await["empty"] == false
        })
        .await;
        self.call(
            "author",
            Method::POST,
            &format!("{REPOSITORY}/forks"),
            json!({}),
        )
        .await;
    }

    async fn open_pull_request(&self) {
        let pull = json!({"title": "Change", "base": "main", "head": "author:change"});
        self.call("author", Method::POST, &format!("{REPOSITORY}/pulls"), pull)
            .await;
    }

    /// Makes the status the one condition of a merge into `main`.
    async fn require_the_status(&self) {
        let rule = json!({"rule_name": "main", "enable_status_check": true, "status_check_contexts": ["glovebox/main"]});
        let path = format!("{REPOSITORY}/branch_protections");
        self.call("team", Method::POST, &path, rule).await;
    }

    /// The owner tries to merge the pull request. Gives Gitea's reason if it refuses.
    async fn merge(&self) -> Result<(), String> {
        let path = format!("{REPOSITORY}/pulls/1/merge");
        let mut answer = Ok(Value::Null);
        eventually("Gitea has checked for conflicts", async || {
            answer = (self.try_call("team", Method::POST, &path, json!({"Do": "merge"}))).await;
            !answer.as_ref().is_err_and(|it| it.contains("try again"))
        })
        .await;
        answer.map(drop)
    }

    fn git_url(&self, repository: &str) -> String {
        let (owner, _) = repository.split_once('/').unwrap();
        format!(
            "{}/{repository}.git",
            self.url.replace("//", &format!("//{owner}:{PASSWORD}@"))
        )
    }

    async fn call(&self, user: &str, method: Method, path: &str, body: Value) -> Value {
        self.try_call(user, method, path, body).await.unwrap()
    }

    async fn try_call(
        &self,
        user: &str,
        method: Method,
        path: &str,
        body: Value,
    ) -> Result<Value, String> {
        let request = client()
            .build()
            .unwrap()
            .request(method, format!("{}/api/v1{path}", self.url));
        let response = request
            .basic_auth(user, Some(PASSWORD))
            .json(&body)
            .send()
            .await
            .unwrap();
        let (status, text) = (response.status(), response.text().await.unwrap());
        match status.is_success() {
            true => Ok(serde_json::from_str(&text).unwrap_or(Value::String(text))),
            false => Err(format!("{path}: {status} {text}")),
        }
    }

    async fn get(&self, path: &str) -> Value {
        self.call(
            "team",
            Method::GET,
            &format!("{REPOSITORY}{path}"),
            Value::Null,
        )
        .await
    }

    /// A comment as Gitea shows it.
    async fn render(&self, body: &Value) -> String {
        let request = json!({"Mode": "comment", "Context": "/team/app", "Text": body});
        let page = self
            .call(
                "team",
                Method::POST,
                &format!("{REPOSITORY}/markup"),
                request,
            )
            .await;
        page.as_str().unwrap().to_owned()
    }

    async fn status(&self, commit: &str) -> Value {
        let statuses = &self.get(&format!("/commits/{commit}/status")).await["statuses"];
        assert_eq!(statuses[0]["context"], "glovebox/main");
        statuses[0]["status"].clone()
    }

    async fn summary(&self) -> Value {
        let comments = self.get("/issues/1/comments").await;
        assert_eq!(comments.as_array().unwrap().len(), 1, "{comments}");
        comments[0].clone()
    }

    async fn line_comments(&self) -> Vec<Value> {
        let mut comments = Vec::new();
        for review in self.get("/pulls/1/reviews").await.as_array().unwrap() {
            assert_eq!(review["state"], "COMMENT");
            let listed = self
                .get(&format!("/pulls/1/reviews/{}/comments", review["id"]))
                .await;
            comments.extend_from_slice(listed.as_array().unwrap());
        }
        // Gitea lists a review's files in no fixed order.
        comments.sort_by_key(|it| it["id"].as_u64());
        comments
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }
}
