//! Follows a report line by line, and decides whether it is complete.

use std::collections::BTreeMap;

use bytes::BytesMut;
use glovebox_common::text::quote;
use tokio::time::Instant;

use super::line::{Line, TestId};
use crate::job::{
    result::{Outcome, RunResult},
    test_result::{TestResult, TestStatus, TestSummary},
};

const MAX_LINE_BYTES: usize = 1 << 20;
const MAX_TESTS: usize = 100_000;
const MAX_RUNNING: usize = 1000;

#[derive(Default)]
pub struct SuiteReport {
    partial_line: BytesMut,
    /// With the time at which each started.
    running: BTreeMap<TestId, Instant>,
    summary: TestSummary,
    has_ended: bool,
}

impl SuiteReport {
    /// The results that `bytes` complete.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<TestResult> {
        let mut results = Vec::new();
        for part in bytes.split_inclusive(|byte| *byte == b'\n') {
            if self.partial_line.len() <= MAX_LINE_BYTES {
                self.partial_line.extend_from_slice(part);
            }
            if part.ends_with(b"\n") {
                let line = self.partial_line.split();
                results.extend(self.read(&line));
            }
        }
        results
    }

    /// Gives a result for each test that `run` ended during, and the summary.
    pub fn finish(mut self, run: &RunResult) -> (Vec<TestResult>, TestSummary) {
        let ending = match run.exit_code {
            Some(code) if run.message.is_empty() => {
                format!("the tests exited early, with code {code}")
            }
            _ => run.message.clone(),
        };
        let mut running = std::mem::take(&mut self.running);
        // A file or a class is to blame only if none of its tests is.
        if running.keys().any(|id| !id.name.is_empty()) {
            running.retain(|id, _| !id.name.is_empty());
        }
        let was_cut_short = !self.has_ended || !running.is_empty();
        if run.outcome != Outcome::Exited {
            self.summary.incomplete = Some(ending.clone());
        } else if was_cut_short {
            self.note_gap(&ending);
        } else if !self.partial_line.is_empty() {
            self.note_gap("the report goes on after its end");
        } else if self.summary.total() == 0 {
            self.note_gap("no tests were found");
        } else if self.summary.total() == self.summary.skipped {
            self.note_gap("every test was skipped");
        } else if let Some(code @ 1..) = run.exit_code.filter(|_| !self.summary.has_failures()) {
            self.note_gap(&format!(
                "no test failed, but the framework exited with code {code}"
            ));
        }

        let unfinished = running.into_iter().map(|(id, started)| TestResult {
            suite: id.suite,
            name: id.name,
            status: TestStatus::Error,
            duration: started.elapsed(),
            message: ending.clone(),
            details: String::new(),
            unfinished: true,
            truncated: id.truncated,
        });
        let results = unfinished.filter_map(|test| self.count(test)).collect();
        (results, self.summary)
    }

    fn read(&mut self, bytes: &[u8]) -> Option<TestResult> {
        if self.has_ended {
            self.note_gap("the report goes on after its end");
        }
        if bytes.len() > MAX_LINE_BYTES {
            self.note_gap("a line of the report is longer than 1 MiB");
            return None;
        }
        match Line::parse(bytes) {
            Some(Line::Start(_)) if self.running.len() >= MAX_RUNNING => {
                self.note_gap(&format!("more than {MAX_RUNNING} tests ran at once"));
            }
            Some(Line::Start(id)) => drop(self.running.insert(id, Instant::now())),
            Some(Line::Stop(id)) => drop(self.running.remove(&id)),
            Some(Line::Result(id, test)) => {
                self.running.remove(&id);
                return self.count(test);
            }
            Some(Line::Incomplete(cause)) => self.note_gap(&cause),
            Some(Line::End) => self.has_ended = true,
            None => self.note_gap("a line of the report cannot be read"),
        }
        None
    }

    /// Gives `test` back unless there are too many.
    fn count(&mut self, mut test: TestResult) -> Option<TestResult> {
        if self.summary.total() >= MAX_TESTS {
            self.summary.incomplete =
                Some(format!("only the first {MAX_TESTS} tests are reported"));
            return None;
        }
        if test.unfinished {
            const CAUSE: &str = "the tests exited early";
            self.note_gap(CAUSE);
            if test.message.is_empty() {
                test.message = CAUSE.into();
            }
        } else if test.name.is_empty() && test.status != TestStatus::Skipped {
            test.status = TestStatus::Error;
            self.note_gap(&match test.suite.as_str() {
                "" => "there was an error outside the tests".into(),
                suite => format!("{} had an error outside its tests", quote(suite)),
            });
        }
        self.summary.count(test.status);
        Some(test)
    }

    /// Makes the report incomplete. The first cause is kept.
    fn note_gap(&mut self, cause: &str) {
        self.summary.incomplete.get_or_insert_with(|| cause.into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: &str = "{\"event\":\"start\",\"name\":\"a\"}\n";
    const PASS: &str = "{\"event\":\"result\",\"name\":\"a\",\"status\":\"passed\"}\n";
    const END: &str = "{\"event\":\"end\"}\n";

    fn read(report: &str, exit_code: i32) -> (Vec<TestResult>, TestSummary) {
        let mut reader = SuiteReport::default();
        let parts = report.as_bytes().chunks(7);
        let mut tests: Vec<_> = parts.flat_map(|part| reader.push(part)).collect();
        let (unfinished, summary) = reader.finish(&RunResult {
            exit_code: Some(exit_code),
            ..RunResult::default()
        });
        tests.extend(unfinished);
        assert_eq!(tests.len(), summary.total());
        (tests, summary)
    }

    #[test]
    fn a_report_with_any_gap_is_not_a_pass() {
        assert!(read(&[START, PASS, END].concat(), 0).1.is_pass());
        let long = " ".repeat(MAX_LINE_BYTES) + PASS;
        let many = PASS.repeat(MAX_TESTS + 1);
        let crowd = (0..=MAX_RUNNING).map(|n| START.replace("\"a\"", &format!("\"{n}\"")));
        let crowd: String = crowd.collect();
        let skip = PASS.replace("passed", "skipped");
        let nameless = PASS.replace("\"a\"", "\"\"");
        for (lines, exit_code, cause) in [
            (&[PASS][..], 0, "exited early, with code 0"),
            (&[PASS, START, END], 0, "exited early"),
            (&[END], 0, "no tests"),
            (&[&skip, END], 0, "every test was skipped"),
            (&[PASS, END], 3, "exited with code 3"),
            (&[PASS, END, PASS], 0, "after its end"),
            (&[PASS, END, "{"], 0, "after its end"),
            (&[PASS, "{}\n", END], 0, "cannot be read"),
            (&[PASS, &nameless, END], 0, "outside the tests"),
            (&[PASS, &long, END], 0, "longer than 1 MiB"),
            (&[&many, END], 0, "first 100000 tests"),
            (&[&crowd, END], 0, "1000 tests ran at once"),
        ] {
            let (_, summary) = read(&lines.concat(), exit_code);
            assert!(!summary.is_pass() && summary.total() <= MAX_TESTS);
            let found = summary.incomplete.unwrap();
            assert!(found.contains(cause), "{found}, and not {cause}");
        }
    }

    #[test]
    fn long_texts_are_cut_between_characters_and_marked() {
        let long = "€".repeat(20_000);
        let line = serde_json::json!({
            "event": "result", "status": "failed", "seconds": -1,
            "suite": long, "name": long, "message": long, "details": long,
        });
        let (tests, summary) = read(&format!("{line}\n{END}"), 1);
        let test = &tests[0];
        let lengths = [&test.suite, &test.name, &test.message, &test.details].map(String::len);
        assert_eq!(lengths, [1023, 1023, 4095, 16383]);
        assert!(test.truncated && summary.incomplete.is_none());
    }
}
