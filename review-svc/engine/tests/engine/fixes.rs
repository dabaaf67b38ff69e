//! Small projects, kept in `fixes/`, as they are before and after their fixes.
//!
//! `=== TITLE` begins a project and `--- PATH` one of its files. A line that begins with `- ` is
//! only in the flawed code, and one that begins with `+ ` only in the fixed code, which must parse.
//! A line that ends in `<- stays` has a finding that must not be fixed. No other may be left.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use glovebox_engine::{Category, Finding, Language};

use crate::project::Project;

/// `CASES=python` in the environment picks the files whose names hold that text.
#[test]
fn every_fix_gives_the_expected_code_which_parses_and_is_quiet() {
    let wanted = std::env::var("CASES").unwrap_or_default();
    let cases = crate::cases::read("fixes", &wanted);
    let failures = cases.iter().filter_map(|(name, case)| {
        let (title, files) = case.split_once('\n').unwrap();
        check(files)
            .err()
            .map(|it| format!("{name}: {title}: {it}"))
    });
    let failures: Vec<_> = failures.collect();
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

#[test]
fn a_file_that_takes_too_much_work_keeps_its_findings_and_gets_only_its_first_fixes() {
    let view =
        "q = \"SELECT 1 FROM t WHERE name = '\" + request.args['n'] + \"'\"\ndb.execute(q)\n";
    let head = "--- app.py\nimport sqlite3\nfrom flask import request\ndb = sqlite3.connect('x')\n";
    let findings = flaws(&Project::new(&format!("{head}{}", view.repeat(600))));
    assert_eq!(findings.len(), 600);
    assert!(!findings[0].fix.is_empty() && findings[599].fix.is_empty());
}

fn check(files: &str) -> Result<(), String> {
    let (mut project, expected) = (version(files, "- ", "+ "), version(files, "+ ", "- "));
    let findings = flaws(&project);
    let edits = findings.iter().flat_map(|it| &it.fix);
    let edits: BTreeSet<_> = edits.map(|it| (&it.location, &it.replacement)).collect();
    for (location, replacement) in edits.into_iter().rev() {
        let file = project.files.iter_mut().find(|it| it.0 == location.path);
        (file.unwrap().1).replace_range(location.span.range(), replacement);
    }
    for ((path, text), (_, expected)) in project.files.iter().zip(&expected.files) {
        if text != expected {
            let only = |one: &str, other: &str| {
                let lines = one
                    .lines()
                    .filter(|line| !other.lines().any(|it| it == *line));
                lines.collect::<Vec<_>>().join("\n")
            };
            let (got, wanted) = (only(text, expected), only(expected, text));
            return Err(format!("{path} has\n{got}\nin place of\n{wanted}\n"));
        }
        let extension = path.rsplit('.').next().unwrap();
        if let Some(language) = Language::ALL
            .into_iter()
            .find(|it| it.extension() == extension)
        {
            let deadline = Instant::now() + Duration::from_secs(600);
            let tree = glovebox_engine::parse(language, path, text, deadline).unwrap();
            assert!(!tree.root_node().has_error(), "{text}");
        }
    }
    let left = flaws(&project);
    let mut failures = Vec::new();
    for (path, marked) in &pick(files, "+ ", "- ").files {
        for (index, line) in marked.lines().enumerate() {
            let is_here =
                |it: &&Finding| it.location.path == *path && project.line(&it.location) == index;
            match (left.iter().find(is_here), line.ends_with(STAYS)) {
                (Some(found), false) => failures.push(format!("{}: {line}", found.message)),
                (None, true) => failures.push(format!("no finding: {line}")),
                _ => {}
            }
        }
    }
    match (&failures[..], findings.len()) {
        ([], 1..) => Ok(()),
        _ => Err(format!("after the fixes:\n{}\n", failures.join("\n"))),
    }
}

const STAYS: &str = " <- stays";

fn version(files: &str, kept: &str, dropped: &str) -> Project {
    pick(&files.replace(STAYS, ""), kept, dropped)
}

fn pick(files: &str, kept: &str, dropped: &str) -> Project {
    let lines = files.lines().filter(|it| !it.starts_with(dropped));
    let lines: Vec<_> = lines
        .map(|it| it.strip_prefix(kept).unwrap_or(it))
        .collect();
    Project::new(&lines.join("\n"))
}

fn flaws(project: &Project) -> Vec<Finding> {
    let mut findings = project.review().findings;
    findings.retain(|it| it.category == Category::Vulnerability);
    findings
}
