//! Rules that users write.

use glovebox_engine::{Budget, Confidence, RuleSet};

use crate::project::{Project, with_stack};

const MANUAL: &str = include_str!("../../../../docs/rules.md");

/// The manual's complete rule files.
fn documented() -> Vec<&'static str> {
    let blocks = MANUAL.split("```toml\n").skip(1);
    let blocks = blocks.map(|it| it.split_once("```").unwrap().0);
    blocks.filter(|it| it.starts_with("languages")).collect()
}

#[test]
fn the_manuals_rules_load_and_pass_their_examples() {
    let mut passed = 0;
    for text in documented() {
        let rules = RuleSet::with_custom(&[("rules.toml", text)]).unwrap();
        for rule in rules.catalogue().iter().filter(|it| it.custom) {
            let outcome = with_stack(|| rules.test(&rule.id)).unwrap();
            assert_eq!(outcome.failures, []);
            passed += outcome.passed;
        }
    }
    assert_eq!(passed, 5);
}

#[test]
fn custom_sources_sinks_and_repairs_join_the_built_in_rules() {
    let rules = RuleSet::with_custom(&[("rules.toml", documented()[2])]).unwrap();
    let project = Project::new(
        r#"
--- worker.py
from shop import bus, db, names
def work():
    table = bus.receive().table
    db.raw_query("SELECT * FROM " + table)
    db.raw_query("SELECT * FROM " + names.quote(table))
    if names.is_table(table):
        db.raw_query(table)
"#,
    );
    let findings = project.review_with(&rules, Budget::default()).findings;
    let found: Vec<_> = (findings.iter())
        .map(|it| (&*it.rule_id, project.line(&it.location), it.confidence))
        .collect();
    assert_eq!(found, [("python.sql-injection", 3, Confidence::High)]);
}

#[test]
fn a_custom_repair_counts_although_its_body_can_be_read() {
    let text = "languages = ['python']\n[[sanitizer]]\nnames = ['*.tidy']\ncontexts = ['shell']";
    let rules = RuleSet::with_custom(&[("rules.toml", text)]).unwrap();
    let project = Project::new(
        r#"
--- app.py
import os
def tidy(text):
    return text.lower()
def view(request):
    os.system(tidy(request.GET["a"]))
"#,
    );
    assert_eq!(project.review_with(&rules, Budget::default()).findings, []);
}

#[test]
fn a_fault_is_an_error_with_its_file_and_line() {
    let start = "languages = ['python']\n[[rule]]\nid = 'a'\nseverity = 'low'\nsummary = 'A'\n";
    let faults = [
        ("pattern = ['f()']", 6, "unknown field `pattern`"),
        ("patterns = ['f(']", 6, "not one python expression"),
        (
            "sources = ['post']\npatterns = ['f()']",
            6,
            "`post` is not a kind of source",
        ),
        ("[[rule.sink]]\ncalls = ['f(x)']", 7, "not a dotted name"),
        ("[[rule.sink]]\ncalls = ['f']\npaths = '('", 8, "unclosed"),
        (
            "patterns = ['f()']\n[syntax]\nsql = 'ab'",
            8,
            "must be a class",
        ),
        (
            "patterns = ['f()']\n[[parameter]]\ntaken_for = 'a'",
            7,
            "needs `reads`",
        ),
        ("", 3, "can match nothing"),
    ];
    for (rest, line, message) in faults {
        let error = RuleSet::with_custom(&[("mine.toml", &format!("{start}{rest}"))]).unwrap_err();
        assert_eq!((&*error.file, error.line), ("mine.toml", line), "{error}");
        assert!(error.message.contains(message), "{error}");
    }
}
