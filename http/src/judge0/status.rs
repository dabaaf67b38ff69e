//! Judge0's statuses.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    InQueue = 1,
    Processing,
    Accepted,
    WrongAnswer,
    TimeLimitExceeded,
    CompilationError,
    Sigsegv,
    Sigxfsz,
    Sigfpe,
    Sigabrt,
    NonZeroExit,
    OtherSignal,
    InternalError,
    ExecFormatError,
}

/// In the order of their ids, which begin at 1.
const DESCRIPTIONS: [&str; 14] = [
    "In Queue",
    "Processing",
    "Accepted",
    "Wrong Answer",
    "Time Limit Exceeded",
    "Compilation Error",
    "Runtime Error (SIGSEGV)",
    "Runtime Error (SIGXFSZ)",
    "Runtime Error (SIGFPE)",
    "Runtime Error (SIGABRT)",
    "Runtime Error (NZEC)",
    "Runtime Error (Other)",
    "Internal Error",
    "Exec Format Error",
];

impl Status {
    pub fn id(self) -> usize {
        self as usize
    }

    pub fn description(self) -> &'static str {
        DESCRIPTIONS[self.id() - 1]
    }

    pub fn to_json(self) -> Value {
        describe(self.id())
    }

    pub fn all_as_json() -> Value {
        (1..=DESCRIPTIONS.len()).map(describe).collect()
    }
}

fn describe(id: usize) -> Value {
    json!({ "id": id, "description": DESCRIPTIONS[id - 1] })
}
