//! One line of a report, which is a JSON object. docs/languages.md describes the format.

use std::time::Duration;

use serde::Deserialize;

use crate::job::test_result::{TestResult, TestStatus};

const MAX_NAME_BYTES: usize = 1 << 10;
const MAX_MESSAGE_BYTES: usize = 4 << 10;
/// The reporters in `data/runtime/suites` cut every text just above this.
const MAX_DETAILS_BYTES: usize = 16 << 10;
/// No run lasts this long, and every client can hold it.
const MAX_DURATION: Duration = Duration::from_secs(u32::MAX as u64);

pub enum Line {
    Start(TestId),
    /// What was started is no longer running, and has no result for now.
    Stop(TestId),
    Result(TestId, TestResult),
    Incomplete(String),
    End,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct TestId {
    pub suite: String,
    pub name: String,
    pub truncated: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Start,
    Stop,
    Result,
    Incomplete,
    End,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Members {
    event: Option<Kind>,
    suite: String,
    name: String,
    status: Option<TestStatus>,
    seconds: f64,
    message: String,
    details: String,
    unfinished: bool,
}

impl Line {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let mut members: Members = serde_json::from_str(&String::from_utf8_lossy(bytes)).ok()?;
        let id = TestId {
            truncated: cut(&mut members.suite, MAX_NAME_BYTES)
                | cut(&mut members.name, MAX_NAME_BYTES),
            suite: members.suite,
            name: members.name,
        };
        let truncated = id.truncated
            | cut(&mut members.message, MAX_MESSAGE_BYTES)
            | cut(&mut members.details, MAX_DETAILS_BYTES);
        Some(match members.event? {
            Kind::Start => Self::Start(id),
            Kind::Stop => Self::Stop(id),
            Kind::Result => {
                let duration = Duration::try_from_secs_f64(members.seconds).unwrap_or_default();
                let result = TestResult {
                    suite: id.suite.clone(),
                    name: id.name.clone(),
                    status: match members.unfinished {
                        true => TestStatus::Error,
                        false => members.status?,
                    },
                    duration: duration.min(MAX_DURATION),
                    message: members.message,
                    details: members.details,
                    unfinished: members.unfinished,
                    truncated,
                };
                Self::Result(id, result)
            }
            Kind::Incomplete => Self::Incomplete(members.message),
            Kind::End => Self::End,
        })
    }
}

/// Says whether `text` was longer than `max_bytes`.
fn cut(text: &mut String, max_bytes: usize) -> bool {
    let is_long = text.len() > max_bytes;
    text.truncate(text.floor_char_boundary(max_bytes));
    text.shrink_to_fit();
    is_long
}
