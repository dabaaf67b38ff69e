//! `--config` either has its effect, or the command says that it has none.

use std::{
    fs,
    io::Write,
    process::{Command, Output},
};

use tempfile::TempDir;

use crate::prelude::*;

const WARNING: &str = "glovebox: warning: --config ";

/// Runs `command` in a directory that has `config` in `a.toml`, a program and a case.
fn run_with(config: &str, mut command: Command, arguments: &[&str]) -> Output {
    let dir = TempDir::new().unwrap();
    for (name, text) in [
        ("a.toml", config),
        ("a.sh", "echo 1"),
        ("1.in", ""),
        ("1.out", "1"),
    ] {
        fs::write(dir.path().join(name), text).unwrap();
    }
    command.current_dir(&dir).args(arguments).output().unwrap()
}

#[test]
fn every_command_says_that_the_file_does_not_reach_a_server() {
    let executor = Executor::start("languages.bash.limits.wall_time = '80s'");
    for (command, failure) in [
        (&["run", "a.sh"][..], 125),
        (&["test", "a.sh", "."], 2),
        (&["languages"], 2),
        (&["mcp"], 2),
        (&["doctor"], 0),
    ] {
        let run = |flags: &[&str]| {
            run_with(
                "calls.files = 9",
                executor.glovebox(),
                &[command, flags].concat(),
            )
        };
        let output = run(&["--config", "a.toml"]);
        assert_eq!(output.status.code(), Some(0), "{output:?}");
        let warning =
            format!("{WARNING}a.toml: this does not configure the executor that GLOVEBOX_EXECUTOR");
        assert!(stderr(&output).starts_with(&warning), "{output:?}");

        let output = run(&["--config", "absent.toml"]);
        assert_eq!(output.status.code(), Some(failure), "{output:?}");
        assert!(stderr(&output).contains("absent.toml"), "{output:?}");
        assert!(!stderr(&run(&[])).contains(WARNING));
    }
}

#[test]
fn a_command_without_a_server_names_the_keys_that_only_a_server_uses() {
    let arguments = ["languages", "--config", "a.toml"];
    let config =
        "policy.file = 'p.toml'\naudit.dir = 'trail'\npool = { warm = [], max_reused = 1 }";
    let output = run_with(config, glovebox(), &arguments);
    assert_eq!(output.status.code(), Some(0), "{output:?}");
    let warning = format!("{WARNING}a.toml: ignoring `policy`, `audit`, `pool.warm`, because");
    assert!(stderr(&output).starts_with(&warning), "{output:?}");
    assert_eq!(
        stderr(&run_with("pool.max_reused = 1", glovebox(), &arguments)),
        ""
    );
}

#[test]
fn a_file_that_comes_through_a_pipe_is_both_used_and_checked() {
    let (reader, mut writer) = std::io::pipe().unwrap();
    let config = "audit.dir = 'trail'\nlanguages.bash.limits.wall_time = '77s'";
    writer.write_all(config.as_bytes()).unwrap();
    drop(writer);
    let mut command = glovebox();
    command.stdin(reader);
    let output = run_with("", command, &["languages", "--config", "/dev/stdin"]);
    assert!(stdout(&output).contains("77 s"), "{output:?}");
    assert!(stderr(&output).contains("ignoring `audit`"), "{output:?}");
}

#[test]
fn dev_names_the_keys_that_it_sets_itself() {
    // With no engine it stops after the warning.
    let config = "engine.host = 'unix://absent.sock'\nserver.listen = '127.0.0.1:1'\nserver.max_connections = 9";
    let output = run_with(config, glovebox(), &["dev", "--config", "a.toml"]);
    let warning = format!("{WARNING}a.toml: ignoring `server.listen`, because `glovebox dev`");
    assert!(stderr(&output).starts_with(&warning), "{output:?}");
}
