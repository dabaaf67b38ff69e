//! Gates, settings, suppressions and metrics.

use crate::*;

/// A function of this cyclomatic complexity.
pub fn branchy(complexity: usize) -> String {
    let branches = (1..complexity).map(|n| format!("    if x == {n}: x += {n}\n"));
    format!(
        "def branchy(x):\n{}    return x\n",
        branches.collect::<String>()
    )
}

#[tokio::test]
async fn gates_go_by_severity_category_and_complexity() {
    let reviewer = Reviewer::start();
    let secret = format!("x = '{}'\n", token(1));
    let guessed = format!("password = '{}'\n", random_text(1, 24));
    let (complex, modest) = (branchy(25), branchy(8));
    for (file, config, findings, failure) in [
        (
            &secret,
            "",
            1,
            Some("1 secret of high or critical severity"),
        ),
        (&secret, "gates.severity = 'critical'", 1, None),
        (&secret, "gates.secret = 'off'", 1, None),
        (&secret, "gates.vulnerability = 'off'", 1, Some("1 secret")),
        (&secret, "min_severity = 'critical'", 1, Some("1 secret")),
        (&secret, "disable = ['secret.gitlab-token']", 0, None),
        (&secret, "exclude = ['src/']", 0, None),
        (
            &secret,
            "overrides = [{ paths = ['src'], disable = ['secret.*'] }]",
            0,
            None,
        ),
        (
            &secret,
            "overrides = [{ paths = ['lib'], disable = ['secret.*'] }]",
            1,
            Some("1 secret"),
        ),
        (&guessed, "", 1, None),
        (&guessed, "min_confidence = 'high'", 0, None),
        (
            &guessed,
            "[review.gates]\nsecret = 'medium'",
            1,
            Some("1 secret of medium severity or above"),
        ),
        (
            &guessed,
            "[gates]\nsecret = 'medium'\nmin_confidence = 'high'",
            1,
            None,
        ),
        (&complex, "", 1, None),
        (
            &complex,
            "gates.quality = 'low'",
            1,
            Some("1 quality finding"),
        ),
        (&complex, "quality.cyclomatic_complexity = 25", 0, None),
        (&modest, "gates.max_cyclomatic_complexity = 8", 0, None),
        (
            &modest,
            "gates.max_cyclomatic_complexity = 7",
            1,
            Some("1 measure above a complexity gate"),
        ),
        (
            &modest,
            "gates.max_cognitive_complexity = 6\ngates.max_nesting_depth = 0",
            2,
            Some("2 measures"),
        ),
    ] {
        let response = reviewer.review_with(config, &[("src/a.py", file)]).await;
        let summary = summary(&response);
        assert_eq!(
            (summary.findings, summary.passed),
            (findings, failure.is_none()),
            "{config}"
        );
        assert!(
            summary
                .failures
                .concat()
                .starts_with(failure.unwrap_or_default()),
            "{summary:?}"
        );
    }
}

#[tokio::test]
async fn a_suppression_is_counted_and_cannot_silence_malicious_code() {
    let reviewer = Reviewer::start();
    let rule = &reviewer.review(&[("a.py", INJECTION)]).await.findings[0].rule_id;
    let call = format!(
        "os.system(  # glovebox:ignore {rule} hosts come from a list\n        'ping ' + host)"
    );
    let silenced = INJECTION.replace("os.system('ping ' + host)", &call);
    let response = reviewer.review(&[("a.py", &silenced)]).await;
    assert_eq!(places(&response.findings), NOTHING);
    assert_eq!(
        (summary(&response).passed, summary(&response).suppressed),
        (true, 1)
    );
    assert_eq!(
        response.suppressed_findings[0].suppression_reason,
        "hosts come from a list"
    );

    let other_rule = silenced.replace(rule, "secret.private-key");
    assert!(!summary(&reviewer.review(&[("a.py", other_rule)]).await).passed);

    let hidden =
        "def is_\u{430}dmin(): pass  # glovebox:ignore malicious.look-alike-identifier trust me\n";
    let response = reviewer.review(&[("a.py", hidden)]).await;
    assert_eq!(
        response.findings[0].rule_id,
        "malicious.look-alike-identifier"
    );
    assert_eq!(
        (summary(&response).passed, summary(&response).suppressed),
        (false, 0)
    );
}

#[tokio::test]
async fn metrics_come_on_request_and_copies_are_found_across_files() {
    let reviewer = Reviewer::start();
    let files = [
        ("a.py", branchy(18)),
        ("b.py", format!("\n{}", branchy(18))),
    ];
    let response = reviewer.review(&files).await;
    assert_eq!(places(&response.findings), ["b.py:2"]);
    assert_eq!(response.findings[0].rule_id, "quality.duplicated-block");
    assert_eq!(
        (
            response.files[0].code_lines,
            response.files[0].functions.len()
        ),
        (19, 0)
    );

    let response = reviewer
        .call(ReviewRequest {
            include_metrics: true,
            ..request(&files)
        })
        .await
        .unwrap();
    let function = &response.files[1].functions[0];
    let measures = (
        function.cyclomatic_complexity,
        function.cognitive_complexity,
        function.nesting_depth,
    );
    assert_eq!((&*function.name, measures), ("branchy", (18, 17, 1)));
    assert_eq!(function.location.as_ref().unwrap().end_line, 20);
}
