//! Code patterns in custom rules, and their filters.

use glovebox_engine::{Budget, Language, RuleError, RuleSet};

use crate::project::{Project, with_stack};

fn load(language: &str, keys: &str) -> Result<RuleSet, RuleError> {
    let rule = "[[rule]]\nid = 'a'\nseverity = 'low'\nsummary = 'A'";
    let text = format!("languages = ['{language}']\n{rule}\n{keys}");
    RuleSet::with_custom(&[("mine.toml", &text)])
}

/// The lines that are reported, counted from 0.
fn reported(rules: &RuleSet, files: &str) -> Vec<usize> {
    let project = Project::new(files);
    let findings = project.review_with(rules, Budget::default()).findings;
    let own = findings.iter().filter(|it| it.rule_id == "a");
    own.map(|it| project.line(&it.location)).collect()
}

/// Each case is `=== LANGUAGE`, a rule's keys, `---`, and code in which some lines end in "found".
#[test]
fn each_form_finds_the_marked_lines_and_no_others() {
    let mut failures = Vec::new();
    for case in include_str!("code_patterns.txt").split("=== ").skip(1) {
        let (language, rest) = case.split_once('\n').unwrap();
        let (keys, code) = rest.split_once("---\n").unwrap();
        let marked = code
            .lines()
            .enumerate()
            .filter(|it| it.1.ends_with(" found"));
        let expected: Vec<_> = marked.map(|it| it.0).collect();
        let extension = Language::from_name(language).unwrap().extension();
        let found =
            load(language, keys).map(|it| reported(&it, &format!("--- a.{extension}\n{code}")));
        if found.as_ref() != Ok(&expected) {
            failures.push(format!(
                "{language}: {found:?}, not {expected:?}, for\n{keys}"
            ));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn paths_limit_a_rule_on_code() {
    let keys = "patterns = ['f()']\npaths = '^app/'\nnot_paths = '_test'";
    let files = "--- app/a.py\nf()\n--- app/a_test.py\n\nf()\n--- b.py\n\n\nf()";
    assert_eq!(reported(&load("python", keys).unwrap(), files), [0]);
}

#[test]
fn sources_and_sinks_are_narrowed_too() {
    let keys = "[[rule.sink]]\npatterns = ['run($X, ...)']\nargument = '$X'
not = ['run(..., safe=True)']
[[source]]\npatterns = ['$E.body']\ninside = ['def handle($E): ...']";
    let code = "--- a.py\ndef handle(event):\n    run(event.body)\n    run(event.body, safe=True)
    run(page.body)\ndef other(event):\n    run(event.body)";
    assert_eq!(reported(&load("python", keys).unwrap(), code), [1]);
}

#[test]
fn a_pattern_that_the_first_release_loaded_in_vain_loads_with_a_warning() {
    let project = Project::new("--- a.php\n<?php g();\n--- a.py\ng()");
    for (language, odd) in [("php", "f("), ("python", "get$A()"), ("python", "f($Name)")] {
        let rules = load(language, &format!("patterns = ['{odd}', 'g()']")).unwrap();
        let solution = project.review_with(&rules, Budget::default());
        let warning =
            format!("mine.toml:6: the pattern is not {language} code, so it matches nothing.");
        assert_eq!(solution.warnings, [warning]);
        assert_eq!(solution.findings.len(), 1);
        assert!(load(language, &format!("patterns = ['g()']\nnot = ['{odd}']")).is_err());
    }
}

#[test]
fn a_long_block_is_within_the_budget() {
    let rules = load(
        "python",
        r#"patterns = ['use($X)']
not_inside = ["check($X)\n...", "class $C: ..."]"#,
    )
    .unwrap();
    let pairs: String = (0..3000)
        .map(|it| format!("check(a{it})\nuse(a{it})\n"))
        .collect();
    assert_eq!(
        reported(&rules, &format!("--- a.py\n{pairs}use(b)")),
        [6000]
    );
}

#[test]
fn a_pattern_with_too_many_ways_to_match_fails_the_file() {
    let rules = load(
        "python",
        "patterns = ['f(..., $A, ..., $B, ..., $C, ..., $D, ..., 1)']",
    )
    .unwrap();
    let project = Project::new(&format!("--- a.py\nf({})", "a, ".repeat(300)));
    let lowered = with_stack(|| project.lower(&rules));
    assert!(
        lowered[0]
            .incomplete
            .as_ref()
            .unwrap()
            .contains("too many steps")
    );
}

#[test]
fn a_fault_is_an_error_on_its_line() {
    let faults = [
        ("patterns = ['f()']\nnot = ['f(']", 7, "not one python"),
        ("patterns = ['f($...A)']", 6, "write `$$$NAME`"),
        ("patterns = ['f(<... a ...>)']", 6, "under `inside`"),
        ("patterns = ['...']", 6, "not one python"),
        (
            "patterns = ['f($A)']\nwhere = { B = 'b' }",
            6,
            "has no `$B`",
        ),
        ("patterns = ['f($A)']\nwhere = { A = '(' }", 7, "unclosed"),
        ("patterns = ['f($A)']\nfocus = '$B'", 6, "has no `$B`"),
        (
            "not_inside = ['f()']\n[[rule.sink]]\ncalls = ['g']",
            6,
            "its own table has none",
        ),
    ];
    for (keys, line, message) in faults {
        let error = load("python", keys).unwrap_err();
        assert_eq!(error.line, line, "{error}");
        assert!(error.message.contains(message), "{error}");
    }
}
