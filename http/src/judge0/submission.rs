//! A submission and its verdict. Their JSON is what the store keeps, so a change here is a change of
//! the store's format.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{languages::Edition, settings::Limit, status::Status};

#[derive(Serialize, Deserialize)]
pub struct Submission {
    pub edition: Edition,
    pub language_id: u64,
    pub source_code: Option<Data>,
    pub stdin: Option<Data>,
    pub expected_output: Option<Data>,
    pub additional_files: Option<Data>,
    pub compiler_options: Option<String>,
    pub command_line_arguments: Option<String>,
    pub callback_url: Option<String>,
    /// Every limit, with the defaults filled in.
    pub limits: BTreeMap<Limit, f64>,
    pub redirect_stderr_to_stdout: bool,
    pub enable_network: bool,
    pub enable_per_process_and_thread_time_limit: bool,
    pub enable_per_process_and_thread_memory_limit: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Verdict {
    pub status: Status,
    pub stdout: Option<Data>,
    pub stderr: Option<Data>,
    pub compile_output: Option<Data>,
    pub message: Option<String>,
    pub exit_code: Option<i32>,
    pub exit_signal: Option<i32>,
    /// In seconds.
    pub time: Option<f64>,
    pub wall_time: Option<f64>,
    /// In KB.
    pub memory: Option<u64>,
}

/// Bytes, which JSON holds as base64.
#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Data(pub Bytes);

impl Submission {
    pub fn limit(&self, limit: Limit) -> f64 {
        self.limits.get(&limit).copied().unwrap_or_default()
    }
}

impl Verdict {
    /// One with no run behind it.
    pub fn bare(status: Status) -> Self {
        Self {
            status,
            stdout: None,
            stderr: None,
            compile_output: None,
            message: None,
            exit_code: None,
            exit_signal: None,
            time: None,
            wall_time: None,
            memory: None,
        }
    }

    pub fn internal_error(message: String) -> Self {
        Self {
            message: Some(message),
            ..Self::bare(Status::InternalError)
        }
    }
}

impl Data {
    /// Judge0 gives null for empty output.
    pub fn unless_empty(bytes: Vec<u8>) -> Option<Self> {
        (!bytes.is_empty()).then(|| Self(bytes.into()))
    }
}

impl From<Data> for String {
    fn from(data: Data) -> Self {
        BASE64_STANDARD.encode(data.0)
    }
}

impl TryFrom<String> for Data {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Ok(Self(BASE64_STANDARD.decode(text)?.into()))
    }
}
