//! Prints a report for people: a table of submissions by group, and then what needs attention.

use glovebox_common::text::printable;
use glovebox_package::{TimeLimitSource, Verdict};

use super::{
    progress::counted,
    report::{Report, Row},
};

/// How many lines of a compiler's or a validator's message are shown. The JSON has them all.
const MESSAGE_LINES: usize = 8;

pub fn render(report: &Report) -> String {
    let mut lines = vec![time_limit(report), String::new()];
    lines.extend(table(report));
    let notes: Vec<String> = report.submissions.iter().flat_map(notes).collect();
    if !notes.is_empty() {
        lines.push(String::new());
        lines.extend(notes);
    }
    lines.push(String::new());
    lines.extend(summary(report));
    lines
        .iter()
        .map(|line| printable(line.trim_end()) + "\n")
        .collect()
}

fn time_limit(report: &Report) -> String {
    let source = match report.time_limit.source {
        TimeLimitSource::Flag => "from --time-limit",
        TimeLimitSource::ProblemYaml => "from problem.yaml",
        TimeLimitSource::DomjudgeIni => "from domjudge-problem.ini",
        TimeLimitSource::TimeLimitFile => "from .timelimit",
        TimeLimitSource::Submissions => "worked out from the submissions",
        TimeLimitSource::Default => "a default, as no accepted submission could be measured",
    };
    format!("Time limit: {} s, {source}", report.time_limit.seconds)
}

fn table(report: &Report) -> Vec<String> {
    let groups = columns(&report.groups);
    let mut header = vec!["SUBMISSION".to_owned()];
    header.extend(
        groups
            .iter()
            .map(|it| it.trim_start_matches("secret/").into()),
    );
    header.push("VERDICT".into());
    header.extend(report.scoring.then(|| "SCORE".into()));
    header.extend(["TIME".into(), "LABEL".into()]);
    let rows = report
        .submissions
        .iter()
        .map(|row| cells(row, &groups, report));
    let rows: Vec<Vec<String>> = std::iter::once(header)
        .chain(rows)
        .map(|row| row.iter().map(|cell| printable(cell)).collect())
        .collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: Vec<usize> = (0..rows[0].len()).filter_map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths);
        cells
            .map(|(cell, width)| format!("{cell:width$}  "))
            .collect()
    };
    rows.iter().map(line).collect()
}

/// The samples, and the groups directly in `secret`, or `secret` itself if it has none.
fn columns(groups: &[String]) -> Vec<&str> {
    let is_divided = groups.iter().any(|it| it.starts_with("secret/"));
    let is_column = |name: &&str| match name.strip_prefix("secret/") {
        Some(inner) => !inner.contains('/'),
        None => *name == "sample" || (*name == "secret" && !is_divided),
    };
    groups
        .iter()
        .map(String::as_str)
        .filter(is_column)
        .collect()
}

fn cells(row: &Row, groups: &[&str], report: &Report) -> Vec<String> {
    let group = |name: &&str| {
        let group = row.groups.iter().find(|it| it.name == *name)?;
        Some(
            match group.score.filter(|it| *it != 0.0 && *name != "sample") {
                Some(points) => format!("{} {}", group.verdict, score(points)),
                None => group.verdict.to_string(),
            },
        )
    };
    let mut cells = vec![Some(row.path.clone())];
    cells.extend(groups.iter().map(group));
    cells.push(row.verdict.map(|it| it.to_string()));
    cells.extend(report.scoring.then(|| row.score.map(score)));
    cells.push(row.cpu_seconds.map(|it| format!("{it:.2} s")));
    cells.push(Some(match (row.matches, row.verdict) {
        (Some(true), _) => "fits".into(),
        (Some(false), _) => "DOES NOT FIT".into(),
        (None, Some(_)) => "judge error".into(),
        (None, None) => format!("not judged: {} is absent", row.language),
    }));
    cells
        .into_iter()
        .map(|it| it.unwrap_or("-".into()))
        .collect()
}

fn score(points: f64) -> String {
    ((points * 100.0).round() / 100.0).to_string()
}

fn notes(row: &Row) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(mismatch) = &row.mismatch {
        notes.push(format!("{}: {mismatch}", row.path));
        let mut message = row.message.iter().flat_map(|it| it.lines());
        if let Some(case) = &row.failed_case {
            let first = message.next().map(|line| format!(": {line}"));
            notes.push(format!("  {case}{}", first.unwrap_or_default()));
        }
        notes.extend(
            message
                .by_ref()
                .take(MESSAGE_LINES)
                .map(|line| format!("  {line}")),
        );
        notes.extend(
            message
                .next()
                .map(|_| "  ... (--format json has more)".into()),
        );
    }
    notes.extend(
        row.warnings
            .iter()
            .map(|it| format!("{}: warning: {it}", row.path)),
    );
    notes
}

fn summary(report: &Report) -> Vec<String> {
    let count = |test: fn(&Row) -> bool| report.submissions.iter().filter(|it| test(it)).count();
    let mut lines = Vec::new();
    let stopped = count(|it| it.stopped_early);
    if stopped > 0 {
        let stopped = counted(stopped, "submission");
        lines.push(format!(
            "{stopped} kept timing out and did not run every case; --all-cases runs them."
        ));
    }
    let mut total = format!(
        "Fitting their labels: {} of {}",
        count(|it| it.matches == Some(true)),
        counted(count(|it| it.matches.is_some()), "submission"),
    );
    for (count, why) in [
        (
            count(|it| it.verdict.is_none()),
            "not judged for lack of a language",
        ),
        (
            count(|it| it.verdict == Some(Verdict::JudgeError)),
            "with a judge error",
        ),
    ] {
        if count > 0 {
            total += &format!("; {count} {why}");
        }
    }
    lines.push(total);
    lines
}
