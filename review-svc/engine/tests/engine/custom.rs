//! Rules that users write.

use glovebox_engine::{Budget, Confidence, RuleSet};

use crate::project::{Project, with_stack};

const MANUAL: &str = include_str!("../../../../docs/rules.md");
const PORTING: &str = include_str!("../../../../docs/semgrep.md");

fn blocks(page: &'static str, language: &str) -> Vec<&'static str> {
    let blocks = page.split("```").skip(1).step_by(2);
    let blocks = blocks.filter_map(|it| it.strip_prefix(language));
    blocks.map(str::trim_start).collect()
}

/// The complete rule files among a documentation page's examples.
fn documented(page: &'static str) -> Vec<&'static str> {
    let mut blocks = blocks(page, "toml");
    blocks.retain(|it| it.starts_with("languages") || it.starts_with("[[rule]]"));
    blocks
}

#[test]
fn the_documented_rules_load_and_pass_their_examples() {
    for (page, examples) in [(MANUAL, 16), (PORTING, 21)] {
        let mut passed = 0;
        for text in documented(page) {
            let rules = RuleSet::with_custom(&[("rules.toml", text)]).unwrap();
            for rule in rules.catalogue().iter().filter(|it| it.custom) {
                let outcome = with_stack(|| rules.test(&rule.id)).unwrap();
                assert_eq!(outcome.failures, []);
                passed += outcome.passed;
            }
        }
        assert_eq!(passed, examples);
    }
}

#[test]
fn another_tools_file_is_named_for_what_it_is() {
    let message = |path, text| RuleSet::with_custom(&[(path, text)]).unwrap_err().message;
    let semgrep = blocks(PORTING, "yaml");
    assert_eq!(semgrep.len(), 6);
    let json = r#"{"rules": [{"id": "a", "message": "A", "pattern": "f()"}]}"#;
    for text in semgrep.into_iter().chain([json]) {
        assert!(message("a", text).starts_with("this is a Semgrep rule file"));
    }
    let mut gitleaks = blocks(PORTING, "toml");
    gitleaks.retain(|it| it.starts_with("[[rules]]"));
    for text in [gitleaks[0], "title = 'A'\n[extend]\nuseDefault = true"] {
        assert!(message("a.toml", text).starts_with("this is a gitleaks configuration"));
    }
    assert!(message("a.YML", "a: b").starts_with("this is YAML"));
    let slip = "[[rules]]\nid = 'a'\nsummary = 'A'\nregexes = ['a']";
    assert!(message("a.toml", slip).starts_with("unknown field `rules`"));
}

#[test]
fn custom_sources_sinks_and_sanitizers_join_the_built_in_rules() {
    let rules = RuleSet::with_custom(&[("rules.toml", documented(MANUAL)[4])]).unwrap();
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
fn a_custom_sanitizer_counts_although_its_body_can_be_read() {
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
