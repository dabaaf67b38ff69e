//! Which files are reviewed, and under which names.

use std::{
    ffi::OsStr,
    fs,
    os::unix::{
        ffi::OsStrExt,
        fs::{PermissionsExt, symlink},
        net::UnixListener,
    },
};

use crate::{
    Review,
    project::{Project, flawed, git},
    support,
};

#[test]
fn ignored_files_are_left_out_unless_git_tracks_them() {
    let code = flawed("ping");
    let project = Project::committed(&[("build/tracked.py", &code), (".github/tool.py", &code)]);
    project.commit(&[(".gitignore", "build/\n")]);
    project.write("build/untracked.py", &code);
    project.write("new.py", &code);
    assert_eq!(
        project.review(&[]).flagged(),
        [".github/tool.py", "build/tracked.py", "new.py"]
    );
    assert_eq!(project.review(&["--no-ignore"]).flagged().len(), 4);
    assert_eq!(
        project.review(&["build/untracked.py"]).flagged(),
        ["build/untracked.py"]
    );
}

#[test]
fn an_ignored_directory_is_reviewed_when_it_is_named() {
    let project = Project::committed(&[(".gitignore", "vendor\n")]);
    project.write("vendor/lib/a.py", flawed("ping"));
    assert_eq!(project.review(&["vendor"]).flagged(), ["vendor/lib/a.py"]);
}

#[test]
fn outside_git_the_ignore_file_still_counts_and_nested_repositories_are_asked() {
    let project = Project::new();
    for path in [".hidden/a.py", "ignored/b.py", "nested/c.py", "nested/d.py"] {
        project.write(path, flawed("ping"));
    }
    project.write(".gitignore", "\u{feff}ignored/\r\n");
    project.git(&["-C", "nested", "init", "--quiet"]);
    project.git(&["-C", "nested", "add", "c.py"]);
    project.write("nested/.gitignore", "*.py\n");
    let review = project.review(&[]);
    assert_eq!(review.flagged(), [".hidden/a.py", "nested/c.py"]);
    assert!(!review.report["files"].to_string().contains(".git/"));
}

#[test]
fn a_part_of_a_project_is_named_and_configured_from_the_root() {
    let code = flawed("ping");
    let project = Project::committed(&[
        ("glovebox.toml", "[review]\nexclude = ['src/generated/']\n"),
        ("src/a.py", &code),
        ("src/generated/b.py", &code),
        ("src2/c.py", &code),
    ]);
    let mut command = support::glovebox();
    command
        .current_dir(project.dir().join("src"))
        .args(["review", "--format=json"]);
    let review = Review::from(command.output().unwrap());
    assert_eq!(review.flagged(), ["src/a.py"]);
    assert_eq!(review.files("SKIPPED"), ["src/generated/b.py"]);
}

#[test]
fn links_and_special_files_are_listed_and_never_opened() {
    let outside = Project::new();
    outside.write("a.py", flawed("ping"));
    let project = Project::committed(&[("moved/a.py", ""), ("kept.py", "")]);
    fs::remove_dir_all(project.dir().join("moved")).unwrap();
    symlink(outside.dir(), project.dir().join("moved")).unwrap();
    symlink(outside.dir().join("a.py"), project.dir().join("link.py")).unwrap();
    let review = project.review(&[]);
    assert_eq!(
        (review.flagged(), review.files("SKIPPED")),
        (vec![], vec!["link.py", "moved"])
    );

    fs::remove_dir_all(project.dir().join(".git")).unwrap();
    let _socket = UnixListener::bind(project.dir().join("socket.py")).unwrap();
    assert_eq!(
        project.review(&[]).files("SKIPPED"),
        ["link.py", "moved", "socket.py"]
    );
}

#[test]
fn any_file_name_is_reviewed() {
    let project = Project::committed(&[]);
    for name in [&b"-a b\n\"c\".py"[..], b"caf\xe9.py", "имя.PY".as_bytes()] {
        project.write(OsStr::from_bytes(name), flawed("ping"));
    }
    project.commit(&[]);
    for arguments in [
        &[][..],
        &["--base", "main"],
        &["--staged", "--base", "main"],
    ] {
        assert_eq!(
            project.review(arguments).flagged(),
            ["-a b\n\"c\".py", "caf%E9.py", "имя.PY"]
        );
    }
}

#[test]
fn nothing_that_a_repository_configures_is_run() {
    let project = Project::committed(&[
        (".gitattributes", "* filter=probe diff=probe\n"),
        ("a.py", ""),
    ]);
    project.commit(&[("b.py", &flawed("ping"))]);
    project.write("a.py", "changed = True\n");
    let (probe, mark) = (
        project.dir().join(".git/probe"),
        project.dir().join(".git/ran"),
    );
    fs::write(
        &probe,
        format!("#!/bin/sh\ntouch '{}'\nexit 1\n", mark.display()),
    )
    .unwrap();
    fs::set_permissions(&probe, fs::Permissions::from_mode(0o755)).unwrap();
    for key in [
        "core.fsmonitor",
        "core.pager",
        "filter.probe.clean",
        "diff.probe.textconv",
        "diff.external",
    ] {
        project.git(&["config", key, probe.to_str().unwrap()]);
    }
    symlink(&probe, project.dir().join(".git/hooks/post-index-change")).unwrap();

    for arguments in [
        &[][..],
        &["--base", "main"],
        &["--staged", "--base", "main"],
        &["b.py"],
    ] {
        assert_eq!(project.review(arguments).flagged(), ["b.py"]);
    }
    assert!(!mark.exists());
    project.git(&["status"]);
    assert!(mark.exists(), "plain git does run the probe");
}

#[test]
fn a_missing_object_is_an_error_and_is_not_fetched() {
    let project = Project::committed(&[("a.py", "first = 1\n")]);
    let blob = project.git(&["rev-parse", "main:a.py"]);
    project.commit(&[("a.py", "second = 2\n")]);
    fs::remove_file(
        project
            .dir()
            .join(format!(".git/objects/{}/{}", &blob[..2], &blob[2..])),
    )
    .unwrap();
    let settings = [
        ("url", "."),
        ("promisor", "true"),
        ("uploadpack", "touch ran; false"),
    ];
    for (key, value) in settings {
        project.git(&["config", &format!("remote.origin.{key}"), value]);
    }
    assert!(
        project
            .refusal(&["--base", "main"])
            .contains("partial clone")
    );
    assert!(!project.dir().join("ran").exists());
    git(project.dir())
        .args(["cat-file", "-p", &blob])
        .output()
        .unwrap();
    assert!(project.dir().join("ran").exists(), "plain git does fetch");
}

#[test]
fn a_file_in_which_a_bound_is_reached_is_partial_and_says_which() {
    let names: Vec<_> = (0..50).map(|it| format!("v{it}")).collect();
    let (all, later) = (names.join(", "), names[1..].join(", "));
    let code = format!(
        "def shift(text):\n    {} = ''\n    while more():\n        {all} = {later}, text\n",
        names.join(" = ")
    );
    let project = Project::new();
    project.write("long.py", code);
    project.write("short.py", "print(1)\n");
    let review = project.review(&[]);
    assert_eq!(review.files("PARTIAL"), ["long.py"]);
    assert_eq!(
        review.report["files"][0]["reason"],
        "data is followed round a loop 32 times, and no further"
    );
}
