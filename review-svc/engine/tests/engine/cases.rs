//! Small projects, kept in `cases/`, with every expected finding marked where it lies.
//!
//! `=== TITLE` begins a project and `--- PATH` one of its files. A line that ends in
//! `<- RULE` must have a finding of that rule, `<- RULE low` one of that confidence too, and any
//! other line must have none.

use std::collections::BTreeSet;

use glovebox_engine::{Budget, Category, RuleSet};

use crate::project::Project;

fn check(name: &str) {
    let root = env!("CARGO_MANIFEST_DIR");
    let text = std::fs::read_to_string(format!("{root}/tests/engine/cases/{name}.txt")).unwrap();
    let rules = RuleSet::builtin();
    let cases: Vec<_> = text.split("=== ").skip(1).collect();
    assert!(!cases.is_empty());
    let failures: Vec<_> = cases.iter().flat_map(|it| failures(it, &rules)).collect();
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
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

#[test]
fn names_are_resolved() {
    check("names");
}

#[test]
fn constants_and_parts_of_values_are_tracked() {
    check("values");
}

#[test]
fn data_is_carried_through_calls_and_files() {
    check("calls");
}

#[test]
fn cycles_and_shared_state_reach_a_fixpoint() {
    check("fixpoint");
}

#[test]
fn objects_are_told_apart_and_aliases_are_not() {
    check("objects");
}

#[test]
fn constant_and_default_arguments_pick_branches() {
    check("arguments");
}

#[test]
fn repairs_are_recognised_and_false_ones_are_not() {
    check("repairs");
}

#[test]
fn checks_count_when_they_are_made_indirectly() {
    check("checks");
}

#[test]
fn regular_expressions_prove_what_they_keep_out() {
    check("regexes");
}

#[test]
fn helpers_are_judged_by_their_bodies() {
    check("helpers");
}

#[test]
fn types_and_uses_decide_and_spellings_do_not() {
    check("types");
}

#[test]
fn libraries_are_reported_at_low_confidence() {
    check("libraries");
}

#[test]
fn python_frameworks_are_known() {
    check("python");
}

#[test]
fn java_frameworks_are_known() {
    check("java");
}

#[test]
fn javascript_and_typescript_frameworks_are_known() {
    check("javascript");
}

#[test]
fn go_frameworks_are_known() {
    check("go");
}

#[test]
fn php_frameworks_are_known() {
    check("php");
}

#[test]
fn ruby_frameworks_are_known() {
    check("ruby");
}

#[test]
fn c_and_cpp_buffers_and_streams_are_followed() {
    check("c");
}

#[test]
fn rust_frameworks_and_macros_are_known() {
    check("rust");
}

#[test]
fn bash_scripts_are_followed() {
    check("bash");
}
