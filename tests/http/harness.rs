//! Both services together, and the requests that many tests make.

use std::io::{Cursor, Write};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use zip::{ZipWriter, write::SimpleFileOptions};

use crate::{
    executor::Executor,
    http::{Caller, Http},
    support::eventually,
};

/// Judge0's ids.
pub const BASH: u32 = 46;
pub const C: u32 = 50;
pub const PYTHON: u32 = 71;

/// Time limits that a loaded machine does not reach.
pub const PATIENT: &str = "judge0.maximums = { wall_time_limit = 300, cpu_time_limit = 60 }\n\
                           judge0.defaults = { wall_time_limit = 80, cpu_time_limit = 60 }\n\
                           piston.run_timeout = '80s'\n";

pub struct Services {
    pub http: Http,
    pub caller: Caller,
    pub executor: Executor,
}

impl Services {
    /// `config` is further lines of dotted keys for `glovebox-http`.
    pub fn start(config: &str) -> Self {
        let executor = Executor::start("");
        let http = Http::start(&executor, &format!("{PATIENT}{config}"));
        Self {
            caller: http.caller(),
            http,
            executor,
        }
    }
}

pub fn submission(language: u32, source: &str) -> Value {
    json!({ "language_id": language, "source_code": source })
}

/// `base`, with the members of `more` laid over it.
pub fn and(mut base: Value, more: Value) -> Value {
    for (key, value) in more.as_object().unwrap() {
        base[key] = value.clone();
    }
    base
}

impl Caller {
    /// Judge0's finished submission, with every field.
    pub async fn judge(&self, submission: Value) -> Value {
        let answer = self.post("/submissions?wait=true&fields=*", &submission);
        answer.await.with(201)
    }

    /// Gives the submission's token.
    pub async fn submit(&self, submission: Value) -> String {
        let answer = self.post("/submissions", &submission).await.with(201);
        answer["token"].as_str().unwrap().into()
    }

    /// Polls until the submission's status is `least` or a later one, and gives it.
    pub async fn poll(&self, token: &str, least: u64) -> Value {
        let mut shown = Value::Null;
        eventually("the submission has moved on", async || {
            shown = self.get(&format!("/submissions/{token}")).await.with(200);
            shown["status"]["id"].as_u64().unwrap() >= least
        })
        .await;
        shown
    }

    /// Piston's answer for one file with no name.
    pub async fn execute(&self, language: &str, code: &str, more: Value) -> Value {
        let request = and(execution(language, code), more);
        self.post("/api/v2/execute", &request).await.with(200)
    }

    /// SandboxFusion's answer.
    pub async fn run_code(&self, language: &str, code: &str, more: Value) -> Value {
        let request = and(code_to_run(language, code), more);
        self.post("/run_code", &request).await.with(200)
    }
}

pub fn execution(language: &str, code: &str) -> Value {
    json!({ "language": language, "version": "*", "files": [{ "content": code }] })
}

pub fn code_to_run(language: &str, code: &str) -> Value {
    json!({ "language": language, "code": code, "compile_timeout": 80, "run_timeout": 80 })
}

/// `actual` must have every member of `expected`, at any depth.
#[track_caller]
pub fn assert_holds(actual: &Value, expected: Value) {
    fn holds(actual: &Value, expected: &Value) -> bool {
        match expected.as_object() {
            Some(members) => members
                .iter()
                .all(|(key, value)| actual.get(key).is_some_and(|own| holds(own, value))),
            None => actual == expected,
        }
    }
    assert!(holds(actual, &expected), "{actual}\nlacks {expected}");
}

/// `text` must be a string that holds `words`.
#[track_caller]
pub fn assert_says(text: &Value, words: &str) {
    let says = text.as_str().is_some_and(|text| text.contains(words));
    assert!(says, "{text} lacks {words:?}");
}

pub fn base64(bytes: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(bytes)
}

/// In base64.
pub fn zip(files: &[(&str, &str)]) -> String {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files {
        let options = SimpleFileOptions::default();
        archive.start_file(*name, options).unwrap();
        archive.write_all(content.as_bytes()).unwrap();
    }
    base64(archive.finish().unwrap().into_inner())
}
