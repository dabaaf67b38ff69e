//! The documentation against the repository: what it names must be there.

mod links;
mod messages;
mod promises;
#[path = "../support/mod.rs"]
mod support;
mod transcripts;

use std::{fs, path::PathBuf};

use regex::Regex;

fn root() -> PathBuf {
    env!("CARGO_MANIFEST_DIR").into()
}

#[track_caller]
fn read(path: &str) -> String {
    fs::read_to_string(root().join(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}

/// The paths, from the root, of the files with this extension that git does not ignore.
fn files(extension: &str) -> Vec<String> {
    let walk = ignore::WalkBuilder::new(root()).require_git(false).build();
    let paths = walk.map(|entry| entry.unwrap().into_path());
    let wanted = paths.filter(|path| path.extension().is_some_and(|own| own == extension));
    let relative = |path: PathBuf| path.strip_prefix(root()).unwrap().display().to_string();
    wanted.map(relative).collect()
}

/// What the first group of `pattern` matches in `text`, each time.
fn matches<'a>(pattern: &str, text: &'a str) -> Vec<&'a str> {
    let pattern = Regex::new(pattern).unwrap();
    let found = pattern.captures_iter(text);
    found.map(|it| it.get(1).unwrap().as_str()).collect()
}

/// A page without its code blocks.
fn prose(page: &str) -> String {
    let fenced = Regex::new(r"(?ms)^ *```.*?^ *```").unwrap();
    fenced.replace_all(page, "").into()
}

/// Fails with every fault that `check` finds in any page.
#[track_caller]
fn check_pages(check: impl Fn(&str, &str) -> Vec<String>) {
    let pages = files("md");
    assert!(pages.contains(&"docs/SPEC.md".into()), "{pages:?}");
    let mut report = String::new();
    for path in pages {
        for fault in check(&path, &read(&path)) {
            report += &format!("\n{path}: {fault}");
        }
    }
    assert!(report.is_empty(), "{report}");
}
