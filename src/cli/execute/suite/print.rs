//! Prints a suite's results. Every text in them comes from the code under test, and is escaped.

use std::io::{self, Write};

use glovebox_client::pb::{self, TestStatus};
use glovebox_common::text::{printable, printable_json};
use serde_json::json;

use crate::cli::execute::stream::seconds;

const MESSAGE_LINES: usize = 8;
/// How much of the framework's output is shown when no result says what went wrong.
const OUTPUT_LINES: usize = 20;

pub struct Finished<'a> {
    pub framework: &'a str,
    pub tests: &'a [pb::TestResult],
    pub summary: &'a pb::TestSummary,
    pub result: &'a pb::RunResult,
    pub stdout: &'a str,
    pub stderr: &'a str,
}

/// The lines of `reason` go beneath the row.
pub fn row(test: &pb::TestResult, reason: &[&str]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    let names = [&*test.suite, &*test.name];
    let names: Vec<_> = names.into_iter().filter(|it| !it.is_empty()).collect();
    let (status, time) = (status(test), seconds(test.duration));
    let row = format!("{status:7}  {time:6.3} s  {}", printable(&names.join(": ")));
    writeln!(out, "{}", row.trim_end())?;
    indented(&mut out, reason)
}

/// The start of the test's message.
pub fn message(test: &pb::TestResult) -> Vec<&str> {
    let mut lines = test.message.lines().filter(|line| !line.trim().is_empty());
    let mut shown: Vec<_> = lines.by_ref().take(MESSAGE_LINES).collect();
    shown.extend(lines.next().map(|_| "..."));
    shown
}

pub fn details(test: &pb::TestResult) -> Vec<&str> {
    let mark = test.truncated.then_some("...");
    test.details.lines().chain(mark).collect()
}

pub fn total(finished: &Finished<'_>) -> io::Result<()> {
    let (mut out, summary) = (io::stdout().lock(), finished.summary);
    let errors = if summary.errors == 1 {
        "error"
    } else {
        "errors"
    };
    writeln!(
        out,
        "{} passed, {} failed, {} {errors}, {} skipped",
        summary.passed, summary.failed, summary.errors, summary.skipped
    )?;
    if summary.complete {
        return Ok(());
    }
    writeln!(out, "incomplete: {}", printable(&summary.message))?;
    if summary.failed + summary.errors > 0 {
        return Ok(());
    }
    let output = finished.stdout.lines().chain(finished.stderr.lines());
    let lines: Vec<_> = output.filter(|line| !line.trim().is_empty()).collect();
    indented(&mut out, &lines[lines.len().saturating_sub(OUTPUT_LINES)..])
}

pub fn json(finished: &Finished<'_>) -> io::Result<()> {
    let (summary, result) = (finished.summary, finished.result);
    let test = |test: &pb::TestResult| {
        json!({
            "suite": test.suite,
            "name": test.name,
            "status": status(test),
            "seconds": seconds(test.duration),
            "message": test.message,
            "details": test.details,
            "unfinished": test.unfinished,
            "truncated": test.truncated,
        })
    };
    let outcome = result.outcome().as_str_name();
    let document = json!({
        "framework": finished.framework,
        "succeeded": result.succeeded,
        "outcome": outcome.trim_start_matches("OUTCOME_").to_lowercase(),
        "exit_code": result.exit_code,
        "summary": {
            "passed": summary.passed,
            "failed": summary.failed,
            "errors": summary.errors,
            "skipped": summary.skipped,
            "complete": summary.complete,
            "message": summary.message,
        },
        "tests": finished.tests.iter().map(test).collect::<Vec<_>>(),
        "stdout": finished.stdout,
        "stderr": finished.stderr,
    });
    writeln!(io::stdout(), "{}", printable_json(format!("{document:#}")))
}

fn status(test: &pb::TestResult) -> &'static str {
    match test.status() {
        TestStatus::Passed => "passed",
        TestStatus::Failed => "failed",
        TestStatus::Skipped => "skipped",
        TestStatus::Error | TestStatus::Unspecified => "error",
    }
}

fn indented(out: &mut impl Write, lines: &[&str]) -> io::Result<()> {
    lines.iter().try_for_each(|line| {
        let line = printable(&line.replace('\t', "    "));
        writeln!(out, "{}", format!("    {line}").trim_end())
    })
}
