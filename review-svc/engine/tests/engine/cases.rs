//! Small projects, kept in `cases/`, with every expected finding marked where it lies.
//!
//! `=== TITLE` begins a project and `--- PATH` one of its files. A line that ends in
//! `<- RULE` must have a finding of that rule, `<- RULE low` one of that confidence too, and any
//! other line must have none.

use std::collections::BTreeSet;

use glovebox_engine::{Budget, Category, RuleSet};

use crate::project::Project;

/// `CASES=python` in the environment picks the files whose names hold that text.
#[test]
fn every_case_has_exactly_its_findings() {
    let wanted = std::env::var("CASES").unwrap_or_default();
    let (rules, mut all) = (RuleSet::builtin(), Vec::new());
    for (name, case) in read("cases", &wanted) {
        let found = failures(&case, &rules).into_iter();
        all.extend(found.map(|it| format!("{name}: {it}")));
    }
    assert!(all.is_empty(), "\n{}", all.join("\n"));
}

/// Each project in the folder's files whose names hold `wanted`, with its file's name.
pub fn read(folder: &str, wanted: &str) -> Vec<(String, String)> {
    let folder = format!("{}/tests/engine/{folder}", env!("CARGO_MANIFEST_DIR"));
    let mut cases = Vec::new();
    for entry in std::fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if name.contains(wanted) {
            let text = format!("\n{}", std::fs::read_to_string(entry.path()).unwrap());
            let projects = text.split("\n=== ").skip(1);
            cases.extend(projects.map(|it| (name.clone(), it.to_owned())));
        }
    }
    assert!(!cases.is_empty());
    cases
}

fn failures(case: &str, rules: &RuleSet) -> Vec<String> {
    let (title, files) = case.split_once('\n').unwrap();
    let project = Project::new(files);
    let solution = project.review_with(rules, Budget::default());
    assert!(solution.exhausted.is_empty(), "{title}");
    assert_eq!(solution.bounded, [], "{title}");
    let mut failures = Vec::new();
    for (path, text) in &project.files {
        for (index, line) in text.lines().enumerate() {
            let marks = line.split_once("<- ").map(|it| it.1.split(", "));
            let expected: BTreeSet<_> = marks.into_iter().flatten().map(String::from).collect();
            let found: BTreeSet<_> = (solution.findings.iter())
                .filter(|it| it.category == Category::Vulnerability)
                .filter(|it| it.location.path == *path && project.line(&it.location) == index)
                .map(|it| {
                    let rule = it.rule_id.split_once('.').unwrap().1;
                    match expected.contains(rule) {
                        true => rule.to_owned(),
                        false => format!("{rule} {:?}", it.confidence).to_lowercase(),
                    }
                })
                .collect();
            let line = line.trim();
            let missed = expected.difference(&found);
            failures.extend(missed.map(|_| format!("{title}: missed finding: {line}")));
            let extra = found.difference(&expected);
            failures.extend(extra.map(|it| format!("{title}: false alarm, {it}: {line}")));
        }
    }
    failures
}
