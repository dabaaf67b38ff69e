//! One cause, one item.

use glovebox_common::pb::{Confidence, Finding, ReviewResponse, Severity};
use glovebox_report::{Format, Markdown, NoSources, TextOptions};

use crate::sample::*;

/// Three hundred sinks that one source feeds, and a finding by itself.
fn many_sinks() -> ReviewResponse {
    let mut findings = Vec::from_iter((1..300).map(|line| sink("view.py", line)));
    findings[0].severity = Severity::Low.into();
    let first = Finding {
        cause: injection().fingerprint,
        ..injection()
    };
    findings.extend([first, fixable()]);
    response(findings)
}

fn verbose(response: &ReviewResponse) -> String {
    let options = TextOptions {
        verbose: true,
        ..TextOptions::PLAIN
    };
    glovebox_report::render(Format::Text(options), response, &[], &NoSources)
}

#[test]
fn a_cause_is_shown_once_with_a_count_and_its_other_places() {
    let review = many_sinks();
    for format in ["text", "markdown", "html", "github"] {
        let report = render(format, &review);
        assert_eq!(
            report.matches("Request data reaches").count(),
            1,
            "{report}"
        );
        for part in [
            "301 security findings (299 high, 1 medium, 1 low) with 2 causes",
            "300 findings have this cause",
            "view.py:2:1",
            "This loader builds",
        ] {
            assert!(report.contains(part), "{format}: {part} in {report}");
        }
        let is_whole = format == "html";
        assert_eq!(report.contains("view.py:299:1"), is_whole, "{format}");
        assert_eq!(report.contains("and 289 more"), !is_whole, "{format}");
    }
    let text = render("text", &review);
    assert!(
        text.contains("--> app.py:3:17") && text.lines().count() < 45,
        "{text}"
    );
    assert_eq!(verbose(&review).matches("- view.py:").count(), 299);
}

#[test]
fn formats_that_a_host_filters_by_line_keep_every_finding() {
    let entries = parsed("gitlab", &many_sinks());
    assert_eq!(entries.as_array().unwrap().len(), 301 + 1);
    let description = |index: usize| entries[index]["description"].as_str().unwrap();
    assert!(description(0).ends_with("300 findings have this cause."));
    assert!(description(1).ends_with("the same cause as the finding at app.py:3:17."));
    let report = parsed("rdjson", &many_sinks());
    assert_eq!(report["diagnostics"].as_array().unwrap().len(), 301 + 1);
}

#[test]
fn a_caller_with_untrusted_data_is_never_cut_for_one_without() {
    let low = (2..1_000).map(|line| flow("lib.py", line, Confidence::Low));
    let first = Finding {
        other_flows: low.chain([flow("form.py", 7, Confidence::Low)]).collect(),
        unlisted_flows: 4_000,
        ..sink("a.py", 1)
    };
    let second = Finding {
        other_flows: Vec::from_iter((2..=9).map(|line| flow("form.py", line, Confidence::Medium))),
        unlisted_flows: 5,
        ..sink("a.py", 2)
    };
    let own_source = Finding {
        trace: flow("cookie.py", 1, Confidence::High).trace,
        ..sink("a.py", 3)
    };
    let review = response(vec![first, second, own_source]);
    for format in ["text", "markdown", "html", "github"] {
        let report = render(format, &review);
        for part in [
            "5012 other flows, 9 with untrusted data",
            "cookie.py:1:1",
            "form.py:9:1",
            "and 4005 more that the reviewer only counted",
        ] {
            assert!(report.contains(part), "{format}: {part} in {report}");
        }
        assert_eq!(report.matches("form.py:7:1").count(), 1, "{format}");
        assert_eq!(report.contains("lib.py"), format == "html", "{format}");
    }
    let line = "- form.py:7:1: from form.py:1:1: comes from a form, and reaches a.py:2:1\n";
    assert!(render("text", &review).contains(line));
    assert_eq!(verbose(&review).matches("- lib.py:").count(), 998);
    for format in ["gitlab", "rdjson"] {
        assert!(render(format, &review).contains("form.py:2:1"), "{format}");
    }
}

#[test]
fn the_summary_lists_the_places_of_a_cause_that_has_its_comment() {
    let review = many_sinks();
    let summary = Markdown::new(&review, &[], &NoSources).summary(&|_| true);
    assert!(summary.contains("- `view.py:2:1`"), "{summary}");
    assert!(!summary.contains("How the data gets here"), "{summary}");
}

#[test]
fn suppressions_that_have_no_effect_stand_apart_from_the_quality_findings() {
    let about = |rule: &str| Finding {
        rule_id: format!("quality.{rule}-suppression"),
        severity: Severity::Low.into(),
        ..quality(99)
    };
    let findings = (1..50).map(quality).chain(["invalid", "unused"].map(about));
    let review = response(findings.collect());
    for (format, quality) in [
        ("text", "Quality:\n"),
        ("markdown", "<summary>Quality"),
        ("html", "<summary>Quality"),
    ] {
        let report = render(format, &review);
        let (before, rest) = report.split_once(quality).unwrap();
        // The other quality findings are cut short in a terminal, and folded elsewhere.
        let shown = match format {
            "text" => rest.split_once("\n\n").unwrap().1,
            _ => before,
        };
        for part in [
            "that have no effect",
            "invalid-suppression",
            "unused-suppression",
        ] {
            assert!(shown.contains(part), "{format}: {part} in {report}");
        }
    }
}
