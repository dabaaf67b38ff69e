//! Rules on text by regular expression.

use glovebox_engine::{Category, RuleSet, Severity};

const START: &str = "[[rule]]\nid = 'team.a'\nseverity = 'low'\nsummary = 'A'\n";

fn load(keys: &str) -> RuleSet {
    RuleSet::with_custom(&[("team.toml", &format!("{START}{keys}"))]).unwrap()
}

fn found<'a>(keys: &str, path: &str, text: &'a str) -> Vec<&'a str> {
    let findings = load(keys).match_text(path, text);
    let spans = findings.iter().map(|it| it.location.span.range());
    spans.map(|span| &text[span]).collect()
}

#[test]
fn a_group_narrows_the_finding_and_the_message_quotes_nothing() {
    for group in ["1", "'key'"] {
        let keys = format!("category = 'secret'\nregexes = ['pin=(?<key>\\d+)']\ngroup = {group}");
        assert_eq!(found(&keys, "a.txt", "é pin=12 pin=3"), ["12", "3"]);
        let finding = load(&keys).match_text("a.txt", "pin=12").remove(0);
        assert_eq!(
            (finding.category, &*finding.message),
            (Category::Secret, "A")
        );
    }
}

#[test]
fn a_match_spans_lines_however_they_end() {
    let keys = r"regexes = ['^tls:\n +verify: no$']";
    let text = "a: 1\ntls:\n  verify: no\nb: 2\n";
    assert_eq!(found(keys, "a.yml", text), ["tls:\n  verify: no"]);
    let text = text.replace('\n', "\r\n");
    assert_eq!(found(keys, "a.yml", &text), ["tls:\r\n  verify: no"]);
}

#[test]
fn each_exclusion_removes_only_its_own_matches() {
    let text = "k_aaaa\nk_test\n# k_note\n[live] k_wxyz\n";
    let cases: [(&str, &[&str]); 8] = [
        ("not = ['test']", &["k_aaaa", "k_note", "k_wxyz"]),
        ("not_inside = ['^#.*']", &["k_aaaa", "k_test", "k_wxyz"]),
        (r"inside = ['^\[live\].*', '^#.*']", &["k_note", "k_wxyz"]),
        ("entropy = 2.5", &["k_note", "k_wxyz"]),
        ("entropy = 2", &["k_test", "k_note", "k_wxyz"]),
        (
            r"paths = '\.env$'",
            &["k_aaaa", "k_test", "k_note", "k_wxyz"],
        ),
        (r"paths = '\.yml$'", &[]),
        ("not_paths = '^ops/'", &[]),
    ];
    for (key, expected) in cases {
        let keys = format!("regexes = ['k_\\w+', 'k_a+']\n{key}");
        assert_eq!(found(&keys, "ops/a.env", text), expected, "{key}");
    }
}

#[test]
fn word_characters_are_ascii_so_large_counts_fit() {
    let keys = r"regexes = ['\bk_[\w-]{4,500}\b']";
    assert_eq!(found(keys, "a.md", "鍵k_ab-cd鍵 ok_abcd"), ["k_ab-cd"]);
}

#[test]
fn a_long_match_is_whole_but_a_far_alternative_is_not_sought() {
    let long = format!("k_{}", "a".repeat(100_000));
    assert_eq!(found("regexes = ['k_a+']", "a", &long), [&long]);
    let gap = |length| format!("k{};", " ".repeat(length));
    assert_eq!(found("regexes = ['k.*;|k']", "a", &gap(4000)), [gap(4000)]);
    assert_eq!(found("regexes = ['k.*;|k']", "a", &gap(9000)), ["k"]);
}

#[test]
fn of_too_many_findings_the_most_severe_are_kept() {
    let grave = START.replace("team.a", "team.b").replace("low", "high");
    let rules = load(&format!("regexes = ['x']\n{grave}regexes = ['y']"));
    let findings = rules.match_text("a", &("x".repeat(5000) + "y"));
    assert_eq!(findings.len(), 1001);
    assert_eq!(findings[1000].severity, Severity::High);
}

#[test]
fn a_rule_does_not_report_its_own_examples() {
    let keys = "regexes = ['k_\\d+']\nbad = ['k_1']";
    let edited = format!("{START}{keys}\ngood = ['k_2']");
    assert!(found(keys, "rules/team.toml", &edited).is_empty());
    assert_eq!(found(keys, "copy.toml", &(edited + "\n# k_4")), ["k_4"]);
    assert_eq!(found(keys, "app.toml", "'team.a' = 'k_3'"), ["k_3"]);
}

#[test]
fn examples_are_run_with_their_paths() {
    let keys = r#"regexes = ['^on$']
paths = '\.yml$'
bad = ['on', "--- a.yml\non", "--- a.txt\non"]
good = ['off', "--- a.txt\non", 'on']"#;
    let outcome = load(keys).test("team.a").unwrap();
    let failures = outcome
        .failures
        .iter()
        .map(|it| (it.line, &it.message[..5]));
    assert_eq!(failures.collect::<Vec<_>>(), [(7, "misse"), (8, "false")]);
    assert_eq!(outcome.passed, 4);
}

#[test]
fn a_fault_is_an_error_on_its_line() {
    let long = format!("regexes = ['{}']", "a".repeat(4097));
    let faults = [
        ("regexes = ['(']", 5, "unclosed group"),
        ("regexes = ['a*']", 5, "matches empty text"),
        ("regexes = ['(?<!a)b']", 5, "cannot look ahead"),
        ("regexes = ['(a{1000}){1000}']", 5, "over 2 MiB"),
        (&long, 5, "4096 bytes"),
        ("regexes = ['(a)']\ngroup = 2", 5, "no group `2`"),
        ("regexes = ['a']\nentropy = 9", 6, "in bits"),
        ("regexes = ['a']\npaths = 'src/*.py'", 6, "is a glob"),
        ("regexes = ['a']\npatterns = ['f()']", 2, "no `patterns`"),
        ("patterns = ['f()']", 1, "name at least one language"),
    ];
    for (keys, line, message) in faults {
        let error = RuleSet::with_custom(&[("a.toml", &format!("{START}{keys}"))]).unwrap_err();
        assert_eq!(error.line, line, "{error}");
        assert!(error.message.contains(message), "{error}");
    }
}
