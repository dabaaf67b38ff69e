//! Where a suppression may stand, why one has no effect, and other scanners' comments.

use crate::*;

const IGNORE: &str = concat!("glovebox", ":ignore");
const RULE: &str = "python.command-injection";
const FOREIGN: &str = "foreign_suppressions = true";

/// `code` with a comment at the end of a line.
fn commented(code: &str, number: usize, comment: &str) -> String {
    let line = |(index, line)| match index + 1 == number {
        true => format!("{line}  # {comment}\n"),
        false => format!("{line}\n"),
    };
    code.lines().enumerate().map(line).collect()
}

fn ignoring(code: &str, number: usize, rule: &str) -> String {
    commented(
        code,
        number,
        &format!("{IGNORE} {rule} checked by the proxy"),
    )
}

#[tokio::test]
async fn one_at_the_source_silences_that_data_and_no_other() {
    let reviewer = Reviewer::start();
    let code = ignoring(INJECTION, 5, RULE) + "    os.system('dig ' + host)\n";
    let response = reviewer.review(&[("a.py", &code)]).await;
    assert_eq!(places(&response.findings), NOTHING);
    assert_eq!(places(&response.suppressed_findings), ["a.py:6", "a.py:7"]);

    let code = code + "    port = request.args['port']\n    os.system('nc ' + host + port)\n";
    let response = reviewer.review(&[("a.py", code)]).await;
    assert_eq!(places(&response.findings), ["a.py:9"]);
    assert_eq!(
        response.findings[0].trace[0]
            .location
            .as_ref()
            .unwrap()
            .start_line,
        8
    );
}

#[tokio::test]
async fn one_at_a_caller_leaves_the_other_callers() {
    let code = "import os\nfrom flask import request\ndef run(text):\n    os.system('ping ' + text)\n\
                def view():\n    host = request.args['a']\n    run(host)\n    run(host + '.org')\n";
    let reviewer = Reviewer::start();
    let one = ignoring(code, 7, RULE);
    let response = reviewer.review(&[("a.py", &one)]).await;
    assert_eq!(places(&response.findings), ["a.py:4"]);
    assert_eq!(response.findings[0].other_flows, []);
    let response = reviewer.review(&[("a.py", ignoring(&one, 8, RULE))]).await;
    assert_eq!(places(&response.findings), NOTHING);
}

#[tokio::test]
async fn one_without_effect_says_why() {
    let code = INJECTION.replace(
        "    os.system('ping ' + host)",
        "    line = 'ping ' + host\n    os.system(line)",
    );
    let reviewer = Reviewer::start();
    for (line, rule, config, reason) in [
        (7, "python.comand-injection", "", "there is no rule"),
        (
            1,
            "python.comand-injection",
            "",
            "The nearest is `python.command-injection`",
        ),
        (
            7,
            "python.sql-injection",
            "",
            "the finding here is `python.command-injection`",
        ),
        (1, RULE, "", "is on line 7"),
        (6, RULE, "", "only passes here"),
        (1, "python.sql-injection", "", "finds nothing on line 1"),
        (7, "malicious.off-screen-code", "", "cannot silence"),
        (7, RULE, "disable = ['python.*']", "the settings disable"),
    ] {
        let response = reviewer
            .review_with(config, &[("a.py", ignoring(&code, line, rule))])
            .await;
        let mut unused = response.findings.iter();
        let unused = unused.find(|it| it.rule_id == "quality.unused-suppression");
        let message = &unused.unwrap_or_else(|| panic!("{reason}")).message;
        assert!(message.contains(reason), "{message}");
    }
}

#[tokio::test]
async fn other_scanners_comments_count_only_if_the_settings_say_so() {
    let key = format!("KEY = '{}'", token(1));
    let files = [
        ("a.py", commented(INJECTION, 6, "nosec B605")),
        ("b.py", commented(INJECTION, 6, "nosemgrep: some.rule")),
        (
            "c.py",
            INJECTION.replace("    os.", "    # nosemgrep\n    os."),
        ),
        ("d.py", commented(&key, 1, "gitleaks:allow")),
        ("e.py", commented(INJECTION, 6, "gitleaks:allow")),
        ("f.py", commented(INJECTION, 4, "nosec")),
        (
            "h.py",
            INJECTION.replace("    os.", "    # We removed nosemgrep here.\n    os."),
        ),
        ("g.py", INJECTION.replace("'ping '", "'# nosec '")),
    ];
    let reviewer = Reviewer::start();
    assert_eq!(reviewer.review(&files).await.findings.len(), files.len());
    let response = reviewer.review_with(FOREIGN, &files).await;
    assert_eq!(
        places(&response.findings),
        ["e.py:6", "f.py:6", "g.py:6", "h.py:7"]
    );
    assert_eq!(
        response.suppressed_findings[0].suppression_reason,
        "nosec B605"
    );
}

#[tokio::test]
async fn a_change_cannot_silence_itself_at_the_source_or_in_other_words() {
    let reviewer = Reviewer::start();
    for code in [
        ignoring(INJECTION, 5, RULE),
        commented(INJECTION, 6, "nosec"),
    ] {
        for (before, passes) in [("", false), (INJECTION, false), (&*code, true)] {
            let baseline = pb::Baseline {
                files: source_files(&[("a.py", before)]),
                ..Default::default()
            };
            let request = ReviewRequest {
                config: FOREIGN.into(),
                baseline: Some(baseline),
                ..request(&[("a.py", &code)])
            };
            let response = reviewer.call(request).await.unwrap();
            assert_eq!(summary(&response).passed, passes, "{before} to {code}");
        }
    }
}
