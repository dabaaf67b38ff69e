//! The GitHub Action, the GitLab job and the pre-commit hook: each file is checked against its
//! schema, and its own commands are run in a clone, as its runner would run them.

use std::{
    env, fs,
    os::unix::fs::PermissionsExt,
    path::Path,
    process::{Command, Output},
};

use serde_json::Value;

use crate::{
    project::{Project, flawed, git, repaired},
    support::{self, stderr, stdout, succeed},
};

fn load(file: &str, schema: Option<&str>) -> Value {
    const TO_JSON: &str =
        "import json, sys, ruamel.yaml as y; print(json.dumps(y.YAML().load(open(sys.argv[1]))))";
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(file);
    if let Some(schema) = schema {
        succeed(
            Command::new("check-jsonschema")
                .args(["--builtin-schema", schema])
                .arg(&file),
        );
    }
    serde_json::from_str(&succeed(
        Command::new("python3").args(["-c", TO_JSON]).arg(file),
    ))
    .unwrap()
}

fn path_with_glovebox() -> String {
    let directory = Path::new(env!("CARGO_BIN_EXE_glovebox")).parent().unwrap();
    format!("{}:{}", directory.display(), env::var("PATH").unwrap())
}

/// Runs `script` in a clone of a change that adds the flawed `new.py` beside the flawed `old.py`.
fn run_in_clone(script: &str, variables: &[(&str, &str)]) -> (Output, Project) {
    let origin = Project::committed(&[("old.py", &flawed("old"))]);
    origin.commit(&[("new.py", &flawed("new"))]);
    let clone = Project::new();
    clone.git(&["clone", "--quiet", origin.dir().to_str().unwrap(), "."]);
    let mut shell = support::command("bash");
    shell
        .current_dir(clone.dir())
        .args(["-eo", "pipefail", "-c", script]);
    let output = shell
        .env("PATH", path_with_glovebox())
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1), "{}", stderr(&output));
    (output, clone)
}

#[test]
fn the_action_annotates_a_pull_request_and_writes_its_summary_and_sarif() {
    let action = load("action.yml", Some("vendor.github-actions"));
    let script = action["runs"]["steps"].as_array().unwrap().last().unwrap()["run"]
        .as_str()
        .unwrap();
    let run = |base_branch| {
        let variables = [
            ("GITHUB_BASE_REF", base_branch),
            ("GITHUB_STEP_SUMMARY", "summary.md"),
            ("INPUT_BINARY", "glovebox"),
            ("INPUT_PATH", "."),
            ("INPUT_SARIF_FILE", "a $(b).sarif"),
        ];
        run_in_clone(script, &variables)
    };
    let (output, clone) = run("main");
    assert!(
        stdout(&output).starts_with("::error file=new.py,line=9,")
            && !stdout(&output).contains("old.py")
    );
    for report in ["summary.md", "a $(b).sarif"] {
        assert!(
            fs::read_to_string(clone.dir().join(report))
                .unwrap()
                .contains("new.py")
        );
    }
    assert!(
        stdout(&run("").0).contains("::error file=old.py,"),
        "a push is reviewed whole"
    );
}

#[test]
fn the_gitlab_job_leaves_a_code_quality_report() {
    let job = &load("deploy/ci/gitlab-ci.yml", Some("vendor.gitlab-ci"))["glovebox"];
    let lines: Vec<&str> = job["script"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(Value::as_str)
        .collect();
    let (_, clone) = run_in_clone(
        &lines.join("\n"),
        &[("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "main")],
    );
    let report = clone
        .dir()
        .join(job["artifacts"]["reports"]["codequality"].as_str().unwrap());
    let entries: Vec<Value> = serde_json::from_slice(&fs::read(report).unwrap()).unwrap();
    assert_eq!(
        (entries.len(), &entries[0]["location"]["path"]),
        (1, &"new.py".into())
    );
}

#[test]
fn the_hook_stops_a_commit_that_adds_a_flaw() {
    let hooks = load(".pre-commit-hooks.yaml", None);
    assert_eq!(hooks[0]["entry"], hooks[1]["entry"]);
    let project = Project::committed(&[("old.py", &flawed("old")), ("app.py", "")]);
    project.write(
        ".git/hooks/pre-commit",
        format!("#!/bin/sh\nexec {}\n", hooks[0]["entry"].as_str().unwrap()),
    );
    let hook = project.dir().join(".git/hooks/pre-commit");
    fs::set_permissions(hook, fs::Permissions::from_mode(0o755)).unwrap();

    // With --all, what is being committed is in a temporary index.
    let commit = |content: String| {
        project.write("app.py", content);
        let mut command = git(project.dir());
        command
            .env("PATH", path_with_glovebox())
            .args(["commit", "--all", "--message=Change"])
            .output()
            .unwrap()
    };
    let refused = commit(flawed("ping"));
    assert!(!refused.status.success() && stderr(&refused).contains("--> app.py:9:"));
    assert!(commit(repaired("ping")).status.success());
}
