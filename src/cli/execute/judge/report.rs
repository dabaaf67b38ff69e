//! The results of a package, as `--format json` prints them.

use glovebox_client::pb;
use glovebox_common::text::quote;
use glovebox_package::{
    Judgement, MEASURING_SECONDS, Package, Program, Submission, TimeLimit, TimeLimitSource, Verdict,
};
use serde::Serialize;

use super::runner::Judged;
use crate::cli::execute::failure::reported_error;

#[derive(Serialize)]
pub struct Report {
    pub format: &'static str,
    pub scoring: bool,
    pub time_limit: TimeLimit,
    pub cases: usize,
    pub groups: Vec<String>,
    pub submissions: Vec<Row>,
    pub warnings: Vec<String>,
    /// Why the results say nothing of the labels, such as a validator that failed.
    pub error: Option<String>,
}

#[derive(Default, Serialize)]
pub struct Row {
    pub path: String,
    pub label: Option<String>,
    pub language: String,
    pub verdict: Option<Verdict>,
    pub cause: Option<String>,
    pub matches: Option<bool>,
    /// How the result departs from the label.
    pub mismatch: Option<String>,
    pub score: Option<f64>,
    pub cpu_seconds: Option<f64>,
    pub cases_run: usize,
    /// Whether cases were left out that could have broken the label.
    pub stopped_early: bool,
    pub failed_case: Option<String>,
    pub message: Option<String>,
    pub groups: Vec<GroupRow>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct GroupRow {
    pub name: String,
    pub verdict: Verdict,
    pub score: Option<f64>,
    pub cpu_seconds: f64,
}

impl Report {
    /// `judged` has an item for each of the package's submissions.
    pub fn new(package: &Package, time_limit: TimeLimit, judged: &[Option<Judged>]) -> Self {
        let row = |(submission, judged): (_, &Option<Judged>)| match judged {
            Some(judged) => Row::judged(package, submission, judged, time_limit),
            None => Row::unjudged(submission),
        };
        let submissions: Vec<Row> = package.submissions.iter().zip(judged).map(row).collect();
        let mut warnings = package.warnings.clone();
        if time_limit.source == TimeLimitSource::Default {
            warnings.push(format!(
                "no accepted submission finished a case within {MEASURING_SECONDS} s, so the time \
                 limit could not be worked out; give --time-limit"
            ));
        }
        let failed = judged.iter().zip(&submissions).find_map(|(judged, row)| {
            let judgement = &judged.as_ref()?.judgement;
            (judgement.verdict() == Verdict::JudgeError)
                .then(|| judge_error(package, judgement, &row.path))
        });
        Self {
            format: package.format(),
            scoring: package.is_scoring(),
            time_limit,
            cases: package.case_names().count(),
            groups: package.groups().map(|(name, _)| name.into()).collect(),
            submissions,
            warnings,
            error: failed,
        }
    }
}

impl Row {
    fn unjudged(submission: &Submission) -> Self {
        Self {
            path: submission.path.clone(),
            label: Some(submission.label.name.clone()).filter(|it| !it.is_empty()),
            language: match &submission.program {
                Program::Runnable(program) => program.language().into(),
                Program::Absent(language) => language.clone(),
            },
            ..Self::default()
        }
    }

    fn judged(
        package: &Package,
        submission: &Submission,
        judged: &Judged,
        limit: TimeLimit,
    ) -> Self {
        let (judgement, label) = (&judged.judgement, &submission.label);
        let is_known = judgement.verdict() != Verdict::JudgeError;
        let mismatch = label
            .fault(judgement)
            .filter(|_| is_known && !judged.needs_extra_time);
        let mut row = Self {
            verdict: Some(judgement.verdict()),
            cause: Some(
                judgement
                    .cause()
                    .as_str_name()
                    .replace("VERDICT_", "")
                    .to_lowercase(),
            ),
            matches: is_known.then_some(mismatch.is_none()),
            mismatch,
            score: judgement.score(),
            cpu_seconds: judgement.cpu_seconds(),
            cases_run: judgement.cases.len(),
            stopped_early: is_known && !judgement.is_complete(),
            failed_case: judgement.failed_case().map(|it| it.name.clone()),
            message: Some(message(judgement)).filter(|it| !it.is_empty()),
            ..Self::unjudged(submission)
        };
        if row.matches == Some(true) {
            row.warnings = label.warnings(judgement, &package.timing, limit.seconds);
            if judgement.cause() == pb::Verdict::OutputLimit {
                row.warnings.push(
                    "it was killed at the output limit, which fits any label of a failure".into(),
                );
            }
        }
        if judged.needs_extra_time {
            let margin = package.timing.margin;
            row.warnings.push(format!(
                "it fits its label only with {margin} times the time limit"
            ));
        }
        row.warnings.extend(judged.concessions.iter().cloned());
        for (name, (low, high)) in package.groups() {
            let Some(group) = judgement.group(name) else {
                continue;
            };
            if let Some(score) = group
                .score
                .filter(|it| *it < low - 1e-6 || *it > high + 1e-6)
            {
                row.warnings.push(format!(
                    "it scores {score} in {name}, whose range is {low} to {high}"
                ));
            }
            row.groups
                .extend(Verdict::of(group.cause).map(|verdict| GroupRow {
                    name: name.into(),
                    verdict,
                    score: group.score,
                    cpu_seconds: group.cpu_seconds,
                }));
        }
        row
    }
}

/// The judgement's message, with what a crashed program said went wrong.
fn message(judgement: &Judgement) -> String {
    let stderr = judgement.failed_case().map_or("", |it| &it.stderr);
    match reported_error(stderr).or_else(|| Some(stderr.trim().lines().last()?.into())) {
        Some(error) => format!("{}: {}", judgement.message(), quote(&error)),
        None => judgement.message(),
    }
}

/// Names the file of the package that failed while `submission` was judged.
fn judge_error(package: &Package, judgement: &Judgement, submission: &str) -> String {
    let case = judgement
        .failed_case()
        .filter(|it| it.cause == pb::Verdict::JudgeError);
    let program = if case.is_some() {
        &package.validator
    } else {
        &package.grader
    };
    let file = program.as_ref().map_or("data", |it| &it.path);
    let case = case
        .map(|it| format!(" on data/{}.in", it.name))
        .unwrap_or_default();
    format!(
        "{file}: it failed{case} for {submission}: {}",
        judgement.message()
    )
}
