//! Custom rules, in requests and with `glovebox rules`.

use std::fs;

use support::{glovebox, stderr, stdout, succeed};
use tonic::Code;

use crate::*;

const RULE: &str = r#"languages = ["python"]

[[rule]]
id = "shop.raw-refund"
severity = "high"
cwes = [20]
summary = "A refund of an unchecked amount"
help = "Check the amount first."
sources = ["request"]
bad = ["import shop, flask\nshop.refund(flask.request.args['n'])"]
good = ["import shop\nshop.refund(1)"]

[[rule.sink]]
calls = ["shop.refund"]
argument = "0"
"#;

const CODE: &str =
    "from shop import refund\nfrom flask import request\nrefund(request.form['n'])\n";

fn with_rule(rule: impl AsRef<[u8]>) -> ReviewRequest {
    ReviewRequest {
        rules: source_files(&[("shop.toml", rule)]),
        ..request(&[("a.py", CODE)])
    }
}

#[tokio::test]
async fn a_requests_rules_hold_for_that_request_alone() {
    let reviewer = Reviewer::with("workers.count = 1");
    let as_windows_saves = format!("\u{FEFF}{}", RULE.replace('\n', "\r\n"));
    let as_windows_saves: Vec<u8> = as_windows_saves
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let switched_off = ReviewRequest {
        config: "disable = ['shop.*']".into(),
        ..with_rule(RULE)
    };
    for (request, expected) in [
        (with_rule(RULE), "shop.raw-refund"),
        (request(&[("a.py", CODE)]), ""),
        (with_rule(as_windows_saves), "shop.raw-refund"),
        (with_rule(RULE.replace("shop.refund", "shop.charge")), ""),
        (switched_off, ""),
    ] {
        let findings = reviewer.call(request).await.unwrap().findings;
        assert_eq!(
            findings
                .into_iter()
                .map(|it| it.rule_id)
                .collect::<String>(),
            expected
        );
    }
}

#[tokio::test]
async fn a_bad_rule_is_refused_with_its_file_and_line() {
    let reviewer = Reviewer::start();
    for (rule, place) in [
        (
            RULE.replace("\"high\"", "\"grave\""),
            "rules: shop.toml:5: ",
        ),
        (
            RULE.replace("shop.raw-refund", "secret.private-key"),
            "rules: shop.toml:4: ",
        ),
    ] {
        let status = reviewer.call(with_rule(rule)).await.unwrap_err();
        assert_eq!(status.code(), Code::InvalidArgument);
        assert!(status.message().starts_with(place), "{status:?}");
    }
}

#[tokio::test]
async fn rules_are_loaded_under_a_workers_limits() {
    let reviewer = Reviewer::with("workers.file_time = '20ms'");
    let (header, rule) = RULE.split_once('\n').unwrap();
    let many: String = (0..10_000)
        .map(|n| rule.replace("raw-refund", &format!("rule-{n}")))
        .collect();
    let status = reviewer
        .call(with_rule(format!("{header}{many}")))
        .await
        .unwrap_err();
    assert_eq!(status.code(), Code::InvalidArgument);
    assert!(status.message().contains("of CPU time"), "{status:?}");
}

#[test]
fn the_command_lists_explains_and_tests_a_projects_rules() {
    let project = tempfile::tempdir().unwrap();
    let (checks, source) = (project.path().join("checks"), project.path().join("src"));
    fs::create_dir(&checks).unwrap();
    fs::create_dir(&source).unwrap();
    fs::write(
        project.path().join("glovebox.toml"),
        "[review]\nrules = ['checks']",
    )
    .unwrap();
    fs::write(checks.join("shop.toml"), RULE).unwrap();
    let rules = |arguments: &[&str]| {
        let mut command = glovebox();
        command.current_dir(&source).arg("rules").args(arguments);
        command
    };

    let listed = succeed(&mut rules(&["list", "--lang", "python"]));
    assert!(listed.contains("shop.raw-refund") && listed.contains("secret.npm-token"));
    assert!(!succeed(&mut rules(&["list", "--lang", "go"])).contains("shop.raw-refund"));
    let explained = succeed(&mut rules(&["explain", "shop.raw-refund"]));
    assert!(explained.contains("CWE-20") && explained.contains("Check the amount first."));
    assert_eq!(succeed(&mut rules(&["test"])), "2 passed, 0 failed\n");

    fs::write(
        source.join("wrong.toml"),
        RULE.replace("shop.refund\"]", "shop.charge\"]"),
    )
    .unwrap();
    let output = rules(&["test", "wrong.toml"]).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(
        stdout(&output).starts_with("wrong.toml:10: missed finding"),
        "{}",
        stdout(&output)
    );

    fs::write(source.join("broken.toml"), "\n[[rule").unwrap();
    for (arguments, message) in [
        (["test", "broken.toml"], "broken.toml:2: "),
        (["test", "absent.toml"], "absent.toml"),
        (["explain", "no.such-rule"], "there is no rule"),
    ] {
        let output = rules(&arguments).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(stderr(&output).contains(message), "{}", stderr(&output));
    }
}
