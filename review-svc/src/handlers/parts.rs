//! Splitting a response into parts of under 1 MiB.

use std::cmp::Reverse;

use glovebox_common::pb::{FileReport, Finding, ReviewResponse};
use prost::Message;

/// Leaves room for the framing of the fields and of the enclosing message.
const PART_BYTES: usize = 1000 << 10;
/// A field's tag and length take at most this.
const FRAMING_BYTES: usize = 6;

/// The parts add up to the response, and the last alone has the summary.
pub fn split(mut whole: ReviewResponse) -> impl Iterator<Item = ReviewResponse> {
    whole.files.iter_mut().for_each(fit);
    (whole
        .findings
        .iter_mut()
        .chain(&mut whole.suppressed_findings))
    .for_each(fit_flows);
    let empty = ReviewResponse::default;
    let findings = groups(whole.findings).map(move |findings| ReviewResponse {
        findings,
        ..empty()
    });
    let suppressed =
        groups(whole.suppressed_findings).map(move |suppressed_findings| ReviewResponse {
            suppressed_findings,
            ..empty()
        });
    let files = groups(whole.files).map(move |files| ReviewResponse { files, ..empty() });
    let entries = groups(whole.baseline_entries).map(move |baseline_entries| ReviewResponse {
        baseline_entries,
        ..empty()
    });
    let gone = groups(whole.gone_entries).map(move |gone_entries| ReviewResponse {
        gone_entries,
        ..empty()
    });
    let mut rest = whole.report;
    let report = std::iter::from_fn(move || {
        let report = rest.split_to(rest.len().min(PART_BYTES));
        (!report.is_empty()).then(|| ReviewResponse { report, ..empty() })
    });
    let last = ReviewResponse {
        summary: whole.summary,
        clearance: whole.clearance,
        review_id: whole.review_id,
        ..empty()
    };
    findings
        .chain(suppressed)
        .chain(files)
        .chain(entries)
        .chain(gone)
        .chain(report)
        .chain([last])
}

fn groups<T: Message>(items: Vec<T>) -> impl Iterator<Item = Vec<T>> {
    let mut items = items.into_iter().peekable();
    std::iter::from_fn(move || {
        let mut group = vec![items.next()?];
        let mut size = group[0].encoded_len();
        let mut fits = |item: &T| {
            size += item.encoded_len() + FRAMING_BYTES;
            size <= PART_BYTES
        };
        while let Some(item) = items.next_if(&mut fits) {
            group.push(item);
        }
        Some(group)
    })
}

/// A finding cannot be split between parts, so the flows that do not fit are dropped and counted.
fn fit_flows(finding: &mut Finding) {
    let mut size = finding.encoded_len();
    while size > PART_BYTES
        && let Some(flow) = finding.other_flows.pop()
    {
        size -= flow.encoded_len();
        finding.unlisted_flows += 1;
    }
}

/// A file's report cannot be split, so of very many functions it keeps the most complex.
fn fit(file: &mut FileReport) {
    if file.encoded_len() <= PART_BYTES {
        return;
    }
    let total = file.functions.len();
    let mut functions = std::mem::take(&mut file.functions);
    functions.sort_by_key(|function| Reverse(function.cyclomatic_complexity));
    let mut size = file.encoded_len();
    let fitting = functions.into_iter().take_while(|function| {
        size += function.encoded_len() + FRAMING_BYTES;
        size <= PART_BYTES
    });
    file.functions = fitting.collect();
    file.functions.sort_by_key(|it| {
        it.location
            .as_ref()
            .map(|at| (at.cell, at.start_line, at.start_column))
    });
    let note = format!(
        "metrics are given for the {} most complex of {total} functions",
        file.functions.len()
    );
    file.reason = match file.reason.is_empty() {
        true => note,
        false => format!("{}; {note}", file.reason),
    };
}
