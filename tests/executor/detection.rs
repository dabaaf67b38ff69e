//! Which language `glovebox run` takes a file for, where several could claim it.

use std::{fs, process::Command};

use tempfile::TempDir;

use crate::prelude::*;

/// Runs `target` in a directory of `files`.
fn output(mut glovebox: Command, files: &[(&str, &str)], target: &[&str]) -> String {
    let dir = TempDir::new().unwrap();
    for (name, text) in files {
        fs::write(dir.path().join(name), text).unwrap();
    }
    let run = glovebox.current_dir(&dir).args(["run", "--wall-time=80s"]);
    succeed(run.args(target))
}

#[test]
fn python_keeps_its_extension_and_its_directories() {
    let executor = Executor::start("");
    let code = "#!/usr/bin/env pypy3\nimport sys; print(sys.implementation.name)";
    let run = |files: &[_], target| output(executor.glovebox(), files, &[target]);
    assert_eq!(run(&[("a.py", code)], "a.py"), "cpython\n");
    assert_eq!(run(&[("a", code)], "a"), "pypy\n");
    let query = ("main.sql", "SELECT 1");
    assert_eq!(run(&[("a.py", code), query], "."), "cpython\n");
    assert_eq!(run(&[query], "."), "1\n");
}

#[test]
fn an_operators_language_keeps_an_extension_that_is_also_built_in() {
    let config = "[languages.prolog]\nimage = 'glovebox/bash'\nextensions = ['pl']\n\
                  snippet = 'a.pl'\nrun = ['echo', 'own']";
    let files = [("a.pl", "print 'perl'"), ("a.toml", config)];
    let local = output(glovebox(), &files, &["a.pl", "--config=a.toml"]);
    assert_eq!(local, "own\n");
    let executor = Executor::start(config);
    assert_eq!(output(executor.glovebox(), &files, &["a.pl"]), "own\n");
}

#[test]
fn a_multi_file_directory_starts_from_its_run_script() {
    let files = [("compile.sh", "echo made >a"), ("run.sh", "cat a")];
    let executor = Executor::start("");
    let printed = output(executor.glovebox(), &files, &[".", "-l", "multi-file"]);
    assert_eq!(printed, "made\n");

    let from_windows = [("compile", "echo made >a\r\n"), ("run", "cat a\r\n")];
    let arguments = [".", "-l", "multi-file"];
    let printed = output(executor.glovebox(), &from_windows, &arguments);
    assert_eq!(printed, "made\n");
}
