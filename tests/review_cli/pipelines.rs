//! The GitHub Action and the GitLab job: each file is checked against its schema, and its own
//! commands are run in a clone, as its runner would run them. The hook runs in pre-commit itself.

use std::{
    env, fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
    process::{Command, Output},
};

use serde_json::Value;

use crate::{
    project::{Project, flawed, git, leaked_key, repaired},
    support::{self, stderr, stdout, succeed},
};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn load(file: &str, schema: &str) -> Value {
    const TO_JSON: &str =
        "import json, sys, ruamel.yaml as y; print(json.dumps(y.YAML().load(open(sys.argv[1]))))";
    let file = Path::new(ROOT).join(file);
    succeed(
        Command::new("check-jsonschema")
            .args(["--builtin-schema", schema])
            .arg(&file),
    );
    serde_json::from_str(&succeed(
        Command::new("python3").args(["-c", TO_JSON]).arg(file),
    ))
    .unwrap()
}

fn path_with_glovebox() -> String {
    let directory = Path::new(env!("CARGO_BIN_EXE_glovebox")).parent().unwrap();
    format!("{}:{}", directory.display(), env::var("PATH").unwrap())
}

/// A change that adds the flawed `new.py` beside the flawed `old.py`.
fn change() -> Project {
    let origin = Project::committed(&[("old.py", &flawed("old"))]);
    origin.commit(&[("new.py", &flawed("new"))]);
    origin
}

fn clone_of(origin: &Project, options: &[&str]) -> Project {
    let (clone, url) = (Project::new(), format!("file://{}", origin.dir().display()));
    clone.git(&[&["clone", "--quiet"], options, &[&url, "."]].concat());
    clone
}

/// Runs `script` with nothing of this machine's own CI in its environment.
fn run_in(clone: &Project, script: &str, variables: &[(&str, &str)]) -> Output {
    Command::new("bash")
        .current_dir(clone.dir())
        .args(["-eo", "pipefail", "-c", script])
        .env_clear()
        .env("PATH", path_with_glovebox())
        .env("GLOVEBOX_NO_CACHE", "1")
        .envs(variables.iter().copied())
        .output()
        .unwrap()
}

/// Runs the Action's fetch and review, which must fail, and gives its annotations.
fn run_action(clone: &Project, event: &[(&str, &str)]) -> String {
    let action = load("action.yml", "vendor.github-actions");
    let [.., fetch, review] = &action["runs"]["steps"].as_array().unwrap()[..] else {
        panic!("{action}");
    };
    let inputs = [
        ("GITHUB_SERVER_URL", "https://github.invalid"),
        ("GITHUB_STEP_SUMMARY", "summary.md"),
        ("INPUT_BINARY", "glovebox"),
        ("INPUT_PATH", "."),
        ("INPUT_SARIF_FILE", "a $(b).sarif"),
    ];
    let run = |step: &Value, code| {
        // A step has only the runner's variables and those that it asks for.
        let mut variables = [&inputs, event].concat();
        variables.retain(|(name, _)| name.starts_with("GITHUB_") || step["env"][name].is_string());
        let output = run_in(clone, step["run"].as_str().unwrap(), &variables);
        assert_eq!(output.status.code(), Some(code), "{}", stderr(&output));
        stdout(&output).to_owned()
    };
    run(fetch, 0) + &run(review, 1)
}

#[test]
fn the_action_annotates_a_pull_request_or_merge_group_and_writes_its_summary_and_sarif() {
    let origin = change();
    for event in [
        ("GITHUB_BASE_REF", "main"),
        ("MERGE_GROUP_BASE_REF", "refs/heads/main"),
    ] {
        let clone = clone_of(&origin, &["--depth=1"]);
        let annotations = run_action(&clone, &[event]);
        assert!(
            annotations.starts_with("::error file=new.py,line=9,")
                && !annotations.contains("old.py"),
            "{annotations}"
        );
        for report in ["summary.md", "a $(b).sarif"] {
            let report = fs::read_to_string(clone.dir().join(report)).unwrap();
            assert!(report.contains("new.py"));
        }
    }
    assert!(
        run_action(&clone_of(&origin, &[]), &[]).contains("::error file=old.py,"),
        "a push is reviewed whole"
    );
}

/// Runs the GitLab job, and gives its exit code and the paths in its Code Quality report.
fn run_gitlab_job(clone: &Project, variables: &[(&str, &str)]) -> (i32, Vec<String>) {
    let job = &load("deploy/ci/gitlab-ci.yml", "vendor.gitlab-ci")["glovebox"];
    let lines = job["script"].as_array().unwrap().iter();
    let lines: Vec<&str> = lines.map(|line| line.as_str().unwrap()).collect();
    let commit = clone.git(&["rev-parse", "HEAD"]);
    let variables = [variables, &[("CI_COMMIT_SHA", &commit)]].concat();
    let output = run_in(clone, &lines.join("\n"), &variables);
    let report = job["artifacts"]["reports"]["codequality"].as_str().unwrap();
    let report =
        fs::read(clone.dir().join(report)).unwrap_or_else(|_| panic!("{}", stderr(&output)));
    let entries: Vec<Value> = serde_json::from_slice(&report).unwrap();
    let paths = entries
        .iter()
        .map(|it| it["location"]["path"].as_str().unwrap().to_owned());
    (output.status.code().unwrap(), paths.collect())
}

const MERGE_REQUEST: [(&str, &str); 3] = [
    ("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "main"),
    ("CI_MERGE_REQUEST_PROJECT_ID", "3"),
    ("CI_PROJECT_ID", "3"),
];

#[test]
fn the_gitlab_job_reports_what_is_new_in_a_shallow_clone_and_in_merged_results() {
    let origin = change();
    origin.git(&["checkout", "--quiet", "main"]);
    origin.commit(&[("later.py", &flawed("later"))]);
    origin.git(&["checkout", "--quiet", "-b", "merged"]);
    origin.git(&["merge", "--quiet", "--no-edit", "change"]);
    for options in [
        &["--branch=change"][..],
        &["--branch=change", "--depth=1"],
        &["--branch=merged", "--depth=1"],
    ] {
        let outcome = run_gitlab_job(&clone_of(&origin, options), &MERGE_REQUEST);
        assert_eq!(outcome, (1, vec!["new.py".to_owned()]), "{options:?}");
    }
}

#[test]
fn the_action_and_the_gitlab_job_find_a_key_that_a_shallow_clone_has_left_behind() {
    let origin = change();
    origin.commit(&[("deploy.py", &leaked_key())]);
    origin.commit(&[("deploy.py", "")]);
    let clone = || clone_of(&origin, &["--depth=1"]);
    for (history, is_found) in [("true", true), ("false", false)] {
        let event = [("GITHUB_BASE_REF", "main"), ("INPUT_HISTORY", history)];
        let annotations = run_action(&clone(), &event);
        assert_eq!(annotations.contains("deploy.py"), is_found, "{annotations}");
    }
    let (code, paths) = run_gitlab_job(&clone(), &MERGE_REQUEST);
    assert!(
        code == 1 && paths.contains(&"deploy.py".to_owned()),
        "{paths:?}"
    );
}

#[test]
fn the_gitlab_job_leaves_the_target_branch_a_report_to_compare_with() {
    let clone = clone_of(&change(), &["--branch=main"]);
    assert_eq!(run_gitlab_job(&clone, &[]), (0, vec![]));
}

#[test]
fn the_gitlab_job_in_a_fork_does_not_compare_with_the_forks_old_copy_of_the_target() {
    let fork = Project::committed(&[]);
    let merge_base = fork.commit(&[("old.py", &flawed("old"))]);
    let target = Project::new();
    target.git(&[
        "clone",
        "--quiet",
        "--bare",
        fork.dir().to_str().unwrap(),
        "app.git",
    ]);
    target.git(&["-C", "app.git", "branch", "--force", "main", &merge_base]);
    fork.commit(&[("new.py", &flawed("new"))]);

    // The second stands for a project that the job's token may not read.
    for (name, merge_base) in [("app", ""), ("private", &merge_base)] {
        let url = format!("file://{}/{name}", target.dir().display());
        let in_fork = [
            ("CI_PROJECT_ID", "4"),
            ("CI_MERGE_REQUEST_PROJECT_URL", &url),
            ("CI_MERGE_REQUEST_DIFF_BASE_SHA", merge_base),
        ];
        let outcome = run_gitlab_job(&clone_of(&fork, &[]), &[MERGE_REQUEST, in_fork].concat());
        assert_eq!(outcome, (1, vec!["new.py".to_owned()]), "{name}");
    }
}

/// The hook's own files, around a crate that only runs the `glovebox` under test, so that the
/// hook's release build takes a second.
fn hook_repository(rust_version: &str) -> Project {
    let manifest = format!(
        "[package]\nname = \"glovebox\"\nversion = \"0.1.0\"\nedition = \"2024\"\n\
         rust-version = \"{rust_version}\"\n[workspace]\n"
    );
    let main = format!(
        "use std::os::unix::process::CommandExt;\nfn main() {{\n\
         panic!(\"{{}}\", std::process::Command::new({:?}).args(std::env::args().skip(1)).exec());\n}}\n",
        env!("CARGO_BIN_EXE_glovebox")
    );
    let lock = "version = 4\n\n[[package]]\nname = \"glovebox\"\nversion = \"0.1.0\"\n";
    let hooks = Project::committed(&[
        ("Cargo.toml", &manifest),
        ("Cargo.lock", lock),
        ("src/main.rs", &main),
    ]);
    for file in [".pre-commit-hooks.yaml", HOOK] {
        hooks.write(file, "");
        fs::copy(Path::new(ROOT).join(file), hooks.dir().join(file)).unwrap();
    }
    hooks.commit(&[]);
    hooks
}

const HOOK: &str = "deploy/ci/pre-commit-hook";

#[test]
fn each_hook_stops_a_commit_that_adds_a_flaw_in_old_and_new_pre_commit() {
    let hooks = hook_repository(env!("CARGO_PKG_RUST_VERSION"));
    let (url, revision) = (hooks.dir().display(), hooks.git(&["rev-parse", "HEAD"]));
    for pre_commit in ["pre-commit-3.0.4", "pre-commit-4.6.2"] {
        for (id, path) in [
            ("glovebox", env::var("PATH").unwrap()),
            ("glovebox-system", path_with_glovebox()),
        ] {
            let config =
                format!("repos:\n- repo: {url}\n  rev: '{revision}'\n  hooks:\n  - id: {id}\n");
            let project = Project::committed(&[
                ("old.py", &flawed("old")),
                ("app.py", ""),
                (".pre-commit-config.yaml", &config),
            ]);
            let cache = Project::new();
            let mut install = support::command(pre_commit);
            succeed(
                install
                    .arg("install")
                    .current_dir(project.dir())
                    .env("PRE_COMMIT_HOME", cache.dir()),
            );

            // With --all, what is being committed is in a temporary index.
            let commit = |content: String| {
                project.write("app.py", content);
                let for_cargo = |name: &str| name.ends_with("HOME") || name == "RUSTUP_TOOLCHAIN";
                git(project.dir())
                    .envs(env::vars().filter(|(name, _)| for_cargo(name)))
                    .envs([("PATH", path.as_str()), ("GLOVEBOX_NO_CACHE", "1")])
                    .env("PRE_COMMIT_HOME", cache.dir())
                    .args(["commit", "--all", "--message=Change"])
                    .output()
                    .unwrap()
            };
            let refused = commit(flawed("ping"));
            let said = stderr(&refused);
            assert!(
                !refused.status.success()
                    && said.contains("--> app.py:9:")
                    && !said.contains("[WARNING]"),
                "{pre_commit} {id}: {said}"
            );
            assert!(commit(repaired("ping")).status.success());
        }
    }
}

#[test]
fn the_hook_builds_only_from_the_lock_file_and_with_a_recent_enough_rust() {
    let hooks = hook_repository(env!("CARGO_PKG_RUST_VERSION"));
    hooks.write("Cargo.lock", "version = 4\n");
    let output = support::command(hooks.dir().join(HOOK)).output().unwrap();
    assert!(
        !output.status.success() && stderr(&output).contains("--locked"),
        "{}",
        stderr(&output)
    );

    // A machine with this cargo, and at first no rustup.
    let (hooks, programs) = (hook_repository("1.999"), Project::new());
    symlink(env!("CARGO"), programs.dir().join("cargo")).unwrap();
    for name in ["cut", "dirname", "sed", "sort"] {
        let path = env::var_os("PATH").unwrap();
        let found = env::split_paths(&path)
            .map(|it| it.join(name))
            .find(|it| it.is_file());
        symlink(found.unwrap(), programs.dir().join(name)).unwrap();
    }
    let run = || {
        support::command(hooks.dir().join(HOOK))
            .env("PATH", programs.dir())
            .output()
            .unwrap()
    };
    let output = run();
    assert_eq!(output.status.code(), Some(2));
    assert!(
        stderr(&output).contains("Rust 1.999 or later (found: 1."),
        "{}",
        stderr(&output)
    );

    programs.write("rustup", "#!/bin/sh\necho \"$@\"\n[ $1 = toolchain ]\n");
    fs::set_permissions(
        programs.dir().join("rustup"),
        fs::Permissions::from_mode(0o755),
    )
    .unwrap();
    assert!(stdout(&run()).contains("\nrun 1.999 cargo build --locked"));
}
