//! The cache on disk.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::project::{Project, flawed, repaired};
use crate::{Review, support};

const SIZE: &str = "GLOVEBOX_REVIEWER__LIMITS__CACHE_SIZE";
const RULE: &str = "languages = ['python']\n[[rule]]\nid = 'shop.wait'\nseverity = 'low'\n\
                    summary = 'Waits'\npatterns = ['wait()']\n";

/// A user's cache directory.
struct Home(TempDir);

impl Home {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn command(&self, project: &Project) -> Command {
        using(self.0.path(), project, support::glovebox())
    }

    /// Reviews, with no warning and with the same report as without a cache.
    #[track_caller]
    fn review(&self, project: &Project, arguments: &[&str]) -> Review {
        let (review, warnings) = run(self.command(project).args(arguments));
        assert_eq!(warnings, "");
        assert_eq!(content(&review), content(&project.review(arguments)));
        review
    }

    fn dir(&self) -> PathBuf {
        self.0.path().join("glovebox/reviews")
    }

    fn files(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.dir()).into_iter().flatten();
        let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        files.sort();
        files
    }

    /// Changes whenever a file is written, since a new one takes its place.
    fn versions(&self) -> Vec<(u64, Vec<u8>)> {
        let version = |file: &PathBuf| (file.metadata().unwrap().ino(), fs::read(file).unwrap());
        self.files().iter().map(version).collect()
    }

    fn size(&self) -> usize {
        self.versions().iter().map(|(_, bytes)| bytes.len()).sum()
    }
}

pub fn using(cache: &Path, project: &Project, mut command: Command) -> Command {
    command.env_remove("GLOVEBOX_NO_CACHE");
    command.env("XDG_CACHE_HOME", cache);
    command.current_dir(project.dir());
    command.args(["review", "--format=json"]);
    command
}

#[track_caller]
fn run(command: &mut Command) -> (Review, String) {
    let output = command.output().unwrap();
    let warnings = support::stderr(&output);
    (Review::from(output), warnings)
}

fn content(review: &Review) -> [&Value; 3] {
    ["summary", "findings", "files"].map(|part| &review.report[part])
}

/// One flawed view, and as many sound ones.
fn views(sound: usize) -> Project {
    let project = Project::new();
    project.write("a.py", flawed("a"));
    for number in 0..sound {
        project.write(format!("v{number}.py"), repaired(&format!("v{number}")));
    }
    project
}

#[test]
fn an_unchanged_project_is_answered_from_a_private_cache() {
    let (home, project) = (Home::new(), views(1));
    assert_eq!(home.review(&project, &[]).flagged(), ["a.py"]);
    let mode = |path: &PathBuf| path.metadata().unwrap().mode() & 0o777;
    assert_eq!(mode(&home.dir()), 0o700);
    assert_eq!(
        home.files().iter().map(mode).collect::<Vec<_>>(),
        [0o600; 2]
    );

    let versions = home.versions();
    assert_eq!(home.review(&project, &[]).flagged(), ["a.py"]);
    assert_eq!(home.versions(), versions, "nothing was analysed");
}

#[test]
fn findings_follow_each_change_and_a_small_one_writes_little() {
    let (home, project) = (Home::new(), views(100));
    let view = "import os\nfrom flask import request\nfrom util import clean\ndef v():\n    os.system(clean(request.args['a']))\n";
    project.write("a.py", view);
    let mut bases = Vec::new();
    for (body, found) in [("int(x)", 0), ("x", 1), ("int(x)", 0)] {
        project.write("util.py", format!("def clean(x):\n    return {body}\n"));
        assert_eq!(home.review(&project, &[]).flagged().len(), found);
        bases.push(home.versions().remove(0));
    }
    assert!(bases.iter().all(|base| *base == bases[0]));
}

#[test]
fn what_no_review_uses_is_dropped() {
    let (home, project) = (Home::new(), Project::new());
    let is_held = |text: &str| {
        let (_, base) = home.versions().remove(0);
        base.windows(text.len()).any(|it| it == text.as_bytes())
    };
    for number in 0..4 {
        project.write("a.py", format!("x = 'version {number}'\n"));
        run(&mut home.command(&project));
    }
    assert!(is_held("version 3") && !is_held("version 0"));
}

#[test]
fn other_rules_and_another_executable_start_afresh() {
    let (home, project) = (Home::new(), views(0));
    project.write("b.py", "wait()\n");
    assert_eq!(home.review(&project, &[]).flagged(), ["a.py"]);
    project.write(".glovebox/rules/own.toml", RULE);
    assert_eq!(home.review(&project, &[]).flagged(), ["a.py", "b.py"]);

    let copy = home.0.path().join("copy");
    let binary = env!("CARGO_BIN_EXE_glovebox");
    support::succeed(support::command("cp").arg(binary).arg(&copy));
    let versions = home.versions();
    let (review, _) = run(&mut using(home.0.path(), &project, support::command(copy)));
    assert_eq!(review.flagged(), ["a.py", "b.py"]);
    assert_ne!(home.versions(), versions);
}

#[test]
fn a_damaged_cache_is_ignored() {
    let (home, project) = (Home::new(), views(3));
    home.review(&project, &[]);
    let damages: [fn(&mut Vec<u8>); 3] = [
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| {
            bytes
                .iter_mut()
                .rev()
                .step_by(2)
                .take(600)
                .for_each(|it| *it ^= 1)
        },
        |bytes| bytes.fill(0xff),
    ];
    for damage in damages {
        for file in home.files() {
            let mut bytes = fs::read(&file).unwrap();
            damage(&mut bytes);
            fs::write(file, bytes).unwrap();
        }
        assert_eq!(home.review(&project, &[]).flagged(), ["a.py"]);
    }
}

#[test]
fn a_cache_that_the_project_or_another_user_could_write_is_not_used() {
    let (home, project) = (Home::new(), views(0));
    symlink(home.0.path(), project.dir().join("out")).unwrap();
    symlink(project.dir(), home.0.path().join("in")).unwrap();
    let inside = project.dir();
    for cache in [
        inside.join("c"),
        inside.join("out"),
        home.0.path().join("in"),
    ] {
        let (review, warnings) = run(&mut using(&cache, &project, support::glovebox()));
        assert_eq!(review.flagged(), ["a.py"]);
        assert!(
            warnings.contains("inside the reviewed project"),
            "{cache:?}"
        );
        assert!(!cache.join("glovebox").exists());
    }

    fs::create_dir_all(home.dir()).unwrap();
    let outer = home.0.path().join("glovebox");
    for modes in [[0o777, 0o700], [0o700, 0o770], [0o700, 0o755]] {
        for (path, mode) in [&outer, &home.dir()].into_iter().zip(modes) {
            fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
        }
        let (review, warnings) = run(&mut home.command(&project));
        assert_eq!(review.flagged(), ["a.py"]);
        assert!(warnings.contains("open to other users"), "{modes:?}");
        assert_eq!(home.size(), 0);
    }
}

#[test]
fn the_cache_can_be_switched_off() {
    let (home, project) = (Home::new(), views(0));
    run(home.command(&project).arg("--no-cache"));
    run(home.command(&project).env("GLOVEBOX_NO_CACHE", "1"));
    run(home.command(&project).env(SIZE, "0"));
    assert_eq!(fs::read_dir(home.0.path()).unwrap().count(), 0);
}

#[test]
fn the_cache_keeps_to_its_size_and_says_when_a_project_does_not_fit() {
    let (home, projects) = (Home::new(), [views(5), views(5), views(5), views(5)]);
    home.review(&projects[0], &[]);
    let one = home.size();
    let limit = one * 5 / 2;
    for project in &projects[1..] {
        let (_, warnings) = run(home.command(project).env(SIZE, limit.to_string()));
        assert_eq!(warnings, "");
        assert!((one..=limit).contains(&home.size()));
    }
    let versions = home.versions();
    home.review(&projects[3], &[]);
    assert_eq!(home.versions(), versions, "the latest project was kept");

    let (review, warnings) = run(home.command(&views(5)).env(SIZE, "1K"));
    assert_eq!(review.flagged(), ["a.py"]);
    assert!(warnings.contains(SIZE), "{warnings}");
    assert!(home.size() <= 1024);
}
