//! What a request gets, and what is refused.

use glovebox_common::pb::{Baseline, Category, ListRulesRequest, ReportFormat, Severity};
use tonic::Code;
use tonic_types::StatusExt;

use crate::*;

#[tokio::test]
async fn a_flaw_comes_with_its_place_its_trace_and_a_rule_that_is_listed() {
    let reviewer = Reviewer::start();
    let response = reviewer
        .review(&[("./app//views.py", INJECTION), ("README", "hello")])
        .await;
    assert_eq!(places(&response.findings), ["app/views.py:6"]);
    let finding = &response.findings[0];
    assert_eq!(
        (finding.category(), finding.cwes[0]),
        (Category::Vulnerability, 78)
    );
    assert!(finding.severity() >= Severity::High);
    assert_eq!(finding.trace[0].location.as_ref().unwrap().start_line, 5);
    assert_eq!(
        (summary(&response).passed, summary(&response).findings),
        (false, 1)
    );
    assert_eq!(coverage(&response, "app/views.py"), (Coverage::Full, ""));
    assert_eq!(coverage(&response, "README").0, Coverage::Partial);
    assert!(reviewer.0.log().contains(&response.review_id));

    let mut client = glovebox_client::reviewer(reviewer.0.channel().await);
    let rules = client
        .list_rules(ListRulesRequest {})
        .await
        .unwrap()
        .into_inner()
        .rules;
    assert!(rules.iter().any(|rule| rule.id == finding.rule_id));
    assert!(
        rules.is_sorted_by(|a, b| a.id < b.id),
        "ids are sorted and unique"
    );
    assert!(
        rules
            .iter()
            .all(|rule| !rule.summary.is_empty() && !rule.help.is_empty())
    );
}

#[tokio::test]
async fn a_bad_request_is_refused_with_its_field_and_cause() {
    let reviewer = Reviewer::with("limits.files = 3");
    let files = |paths: &[&str]| request(&paths.iter().map(|path| (*path, "")).collect::<Vec<_>>());
    let with = |change: &dyn Fn(&mut ReviewRequest)| {
        let mut request = files(&["a.py"]);
        change(&mut request);
        request
    };
    let baseline = |earlier: &[&str], added: &[&str]| {
        with(&|it| {
            it.baseline = Some(Baseline {
                files: files(earlier).files,
                added_paths: added.iter().map(|path| (*path).into()).collect(),
                ..Default::default()
            });
        })
    };
    for (request, field, cause) in [
        (files(&[]), "files", "nothing to review"),
        (files(&["a", "b", "c", "d"]), "files", "more than 3"),
        (files(&["a", "/etc/b"]), "files[1].path", "absolute"),
        (files(&["../a"]), "files[0].path", "`..`"),
        (files(&["a\0"]), "files[0].path", "NUL"),
        (files(&["a", "./a"]), "files[1].path", "duplicate"),
        (
            files(&["a", "a/b"]),
            "files[1].path",
            "both a file and a directory",
        ),
        (
            baseline(&["b", "b"], &[]),
            "baseline.files[1].path",
            "duplicate",
        ),
        (
            baseline(&["a.py"], &["a.py"]),
            "baseline.added_paths",
            "earlier content",
        ),
        (
            with(&|it| it.config = "\nexlude = []".into()),
            "config",
            "line 2: unknown field `exlude`",
        ),
        (
            with(&|it| it.config = "disable = ['secrets.*']".into()),
            "config",
            "matches no rule",
        ),
        (
            with(&|it| it.rules = source_files(&[("r.toml", "\n\n[[rule")])),
            "rules",
            "r.toml:3",
        ),
        (
            with(&|it| it.report_format = -1),
            "report_format",
            "not a format",
        ),
        (
            with(&|it| it.labels = (0..99).map(|n| (n.to_string(), String::new())).collect()),
            "labels",
            "more than",
        ),
    ] {
        let status = reviewer.call(request).await.unwrap_err();
        assert_eq!(status.code(), Code::InvalidArgument, "{status:?}");
        let violation = &status.get_details_bad_request().unwrap().field_violations[0];
        assert_eq!(violation.field, field);
        assert!(violation.description.contains(cause), "{status:?}");
    }
}

#[tokio::test]
async fn a_format_of_a_later_version_is_not_ignored() {
    let reviewer = Reviewer::start();
    let later_format = ReviewRequest {
        report_format: 99,
        ..request(&[("a.py", "")])
    };
    assert_eq!(
        reviewer.call(later_format).await.unwrap_err().code(),
        Code::Unimplemented
    );
}

#[tokio::test]
async fn a_review_past_its_size_limit_is_refused() {
    let reviewer = Reviewer::with("limits.review_size = '10K'");
    let status = reviewer
        .call(request(&[("a.py", "x = 1\n".repeat(3000))]))
        .await
        .unwrap_err();
    assert_eq!(
        glovebox_client::reason(&status).unwrap(),
        "REVIEW_TOO_LARGE"
    );
}

#[tokio::test]
async fn a_report_is_rendered_on_request() {
    let request = ReviewRequest {
        report_format: ReportFormat::Sarif.into(),
        ..request(&[("a.py", INJECTION)])
    };
    let response = Reviewer::start().call(request).await.unwrap();
    let sarif: serde_json::Value = serde_json::from_slice(&response.report).unwrap();
    assert_eq!(
        sarif["runs"][0]["results"][0]["ruleId"],
        response.findings[0].rule_id
    );
}

#[tokio::test]
async fn fingerprints_are_unique_and_outlast_unrelated_edits() {
    let reviewer = Reviewer::start();
    let twice = format!("{INJECTION}    os.system('ping ' + host)\n");
    let edited = format!(
        "# a comment\n\n{}",
        twice.replace("    ", "\t").replace("host)", "host)  # why")
    );
    let fingerprints = async |text: &str| {
        let findings = reviewer.review(&[("a.py", text)]).await.findings;
        findings
            .into_iter()
            .map(|it| it.fingerprint)
            .collect::<Vec<_>>()
    };
    let before = fingerprints(&twice).await;
    assert_ne!(before[0], before[1]);
    assert_eq!(before, fingerprints(&edited).await);
}
