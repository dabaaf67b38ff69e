//! A release's commands, flags and exit codes.

use std::{env, path::Path};

use crate::{
    release::{GLOVEBOX, in_repository, releases},
    support::{command, stderr, succeed},
};

fn binaries() -> &'static Path {
    Path::new(GLOVEBOX).parent().unwrap()
}

#[test]
fn every_command_flag_alias_value_and_default_is_still_there() {
    let lister = in_repository("tests/compatibility/lists/commands.py");
    let today = succeed(command("python3").arg(lister).arg(binaries()));
    for release in releases() {
        release.assert_still_listed("recorded/commands.txt", &today);
    }
}

#[test]
fn each_command_exits_as_it_did() {
    let path = format!("{}:{}", binaries().display(), env::var("PATH").unwrap());
    for release in releases() {
        let (executor, table) = (release.executor(), release.read("input/exit-codes.txt"));
        let rows: Vec<_> = table.lines().filter(|row| !row.starts_with('#')).collect();
        assert!(!rows.is_empty());
        for row in rows {
            let (code, line) = row.split_once(' ').unwrap();
            let mut shell = release.command("bash");
            shell.env("PATH", &path).envs(executor.client_env());
            let output = shell.args(["-c", line]).output().unwrap();
            assert_eq!(
                output.status.code(),
                Some(code.parse().unwrap()),
                "{line}: {}",
                stderr(&output)
            );
        }
    }
}
