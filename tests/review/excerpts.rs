//! Text that is only searched for secrets, and baseline entries, as any client sends them.

use crate::*;

fn excerpt(text: String, start_line: u32, commit: &str) -> pb::Excerpt {
    pb::Excerpt {
        path: "data.csv".into(),
        text,
        start_line,
        commit: commit.into(),
        ..Default::default()
    }
}

fn with_excerpts(excerpts: Vec<pb::Excerpt>) -> ReviewRequest {
    ReviewRequest {
        excerpts,
        ..request(&[("a.py", "")])
    }
}

#[tokio::test]
async fn a_secret_in_overlapping_excerpts_is_reported_once_at_its_line() {
    let row = format!("b,{}\n", token(1));
    let excerpts = vec![
        excerpt(format!("a\n{row}"), 1, ""),
        excerpt(row + "c\n", 2, ""),
    ];
    let response = Reviewer::start()
        .call(with_excerpts(excerpts))
        .await
        .unwrap();
    assert_eq!(places(&response.findings), ["data.csv:2"]);
    assert_eq!(coverage(&response, "data.csv").0, Coverage::Partial);
    assert_eq!(summary(&response).excerpts, 2);
}

#[tokio::test]
async fn code_that_is_too_large_to_parse_is_searched_and_passes() {
    let line = "x=1;     ".repeat(1 << 20);
    let files = [("a.js", format!("{line}\nkey = '{}'\n", token(1)))];
    let response = Reviewer::start()
        .review_with("gates.secret = 'off'", &files)
        .await;
    assert_eq!(places(&response.findings), ["a.js:2"]);
    let (coverage, reason) = coverage(&response, "a.js");
    assert!(coverage == Coverage::Partial && reason.contains("a line is longer than 8 MiB"));
    assert!(summary(&response).passed && response.files[0].too_large);
}

#[tokio::test]
async fn a_bad_excerpt_is_refused_with_its_field() {
    let reviewer = Reviewer::start();
    let twin = pb::Excerpt {
        path: "a.py".into(),
        ..excerpt("x".into(), 1, "")
    };
    for (excerpt, cause) in [
        (excerpt("x".into(), 1, "main"), "excerpts.commit"),
        (excerpt("x".repeat((8 << 20) + 1), 1, ""), "excerpts.text"),
        (twin, "a.py"),
    ] {
        let status = reviewer
            .call(with_excerpts(vec![excerpt]))
            .await
            .unwrap_err();
        assert_eq!(status.code(), tonic::Code::InvalidArgument);
        assert!(status.message().contains(cause), "{status}");
    }
}

#[tokio::test]
async fn the_entries_of_one_response_accept_its_findings_in_the_next() {
    let reviewer = Reviewer::start();
    let writing = ReviewRequest {
        write_baseline: true,
        ..request(&[("a.py", INJECTION)])
    };
    let entries = reviewer.call(writing).await.unwrap().baseline_entries;
    for (code, accepted, gone) in [(INJECTION, 1, &[][..]), ("", 0, &entries)] {
        let accepting = ReviewRequest {
            baseline_entries: entries.clone(),
            ..request(&[("a.py", code)])
        };
        let response = reviewer.call(accepting).await.unwrap();
        assert!(summary(&response).passed);
        assert_eq!(
            (summary(&response).accepted, &*response.gone_entries),
            (accepted, gone)
        );
    }
}
