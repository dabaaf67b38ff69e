//! The reviewer's metrics. Rule ids are not used as labels, because callers can define their own
//! rules.

use std::sync::LazyLock;
use std::time::Duration;

use glovebox_common::pb;
use glovebox_runtime::telemetry::metrics::{Counter, Histogram, SECONDS, enum_label as label};

static METRICS: LazyLock<Metrics> = LazyLock::new(|| Metrics {
    reviews: Counter::new("reviews", "Reviews that ended, by result", ["result"]),
    duration: Histogram::new(
        "review_duration_seconds",
        "Time from a review's call to its result",
        [],
        SECONDS,
    ),
    files: Counter::new(
        "reviewed_files",
        "Files in reviews, by coverage",
        ["coverage"],
    ),
    findings: Counter::new(
        "findings",
        "Findings reported, by category and severity",
        ["category", "severity"],
    ),
});

struct Metrics {
    reviews: Counter<1>,
    duration: Histogram<0>,
    files: Counter<1>,
    findings: Counter<2>,
}

/// Counts a review; `response` is `None` if it ended in an error.
pub fn record(response: Option<&pb::ReviewResponse>, time: Duration) {
    let Some(response) = response else {
        return METRICS.reviews.increment(["error"]);
    };
    let passed = response
        .summary
        .as_ref()
        .is_some_and(|summary| summary.passed);
    METRICS
        .reviews
        .increment([if passed { "passed" } else { "failed" }]);
    METRICS.duration.observe_time([], time);
    for file in &response.files {
        METRICS
            .files
            .increment([&label(file.coverage().as_str_name())]);
    }
    for finding in &response.findings {
        let (category, severity) = (
            finding.category().as_str_name(),
            finding.severity().as_str_name(),
        );
        METRICS
            .findings
            .increment([&label(category), &label(severity)]);
    }
}
