//! Other people's servers as child processes, and this repository's scripts.

use std::{path::PathBuf, process::Child};

use crate::prelude::*;

pub const EXECUTOR: &str = env!("CARGO_BIN_EXE_glovebox-executor");
pub const REVIEWER: &str = env!("CARGO_BIN_EXE_glovebox-review");
pub const HTTP: &str = env!("CARGO_BIN_EXE_glovebox-http");

/// A Flask view whose request parameter reaches a shell.
pub const INJECTION: &str = "\
import os
from flask import request

def ping():
    os.system('ping ' + request.args['host'])
";

/// A file of this repository.
pub fn repo(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A script of this repository, told to use the binaries under test.
pub fn script(path: &str) -> Command {
    let mut script = command(repo(path));
    script.env("GLOVEBOX_BINARIES", Path::new(EXECUTOR).parent().unwrap());
    script
}

pub fn json_lines(text: &str) -> Vec<Value> {
    let parse = |line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"));
    text.lines().map(parse).collect()
}

pub fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

#[track_caller]
pub fn text(string: &Value) -> &str {
    string.as_str().expect("a string")
}

pub fn review_of(path: &str, code: &str) -> pb::ReviewRequest {
    pb::ReviewRequest {
        files: vec![file(path, code)],
        ..Default::default()
    }
}

/// The status and the JSON with which `glovebox-http` answers a POST of `body`, or else a GET.
pub fn ask(url: &str, body: Option<&Value>) -> (u16, Value) {
    let rest = url.strip_prefix("http://127.0.0.1:").expect("a local URL");
    let (port, path) = rest.split_once('/').unwrap();
    let (method, body) = body.map_or(("GET", String::new()), |body| ("POST", body.to_string()));
    let request = format!(
        "{method} /{path} HTTP/1.0\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );
    let (status, answer) = exchange(port.parse().unwrap(), &request);
    (status, serde_json::from_str(&answer).unwrap_or_default())
}

/// A Judge0 submission in Bash, which prints 42.
pub fn submission() -> Value {
    json!({"language_id": 46, "source_code": "echo $((6 * 7))"})
}

/// Runs [`submission`] at the base URL `url`, and gives the answer.
#[track_caller]
pub fn judge(url: &str) -> Value {
    let (status, answer) = ask(&format!("{url}/submissions?wait=true"), Some(&submission()));
    assert_eq!(
        (status, &answer["stdout"]),
        (201, &json!("42\n")),
        "{answer}"
    );
    answer
}

/// A child process that is killed on drop.
pub struct Daemon {
    child: Child,
    log: tempfile::NamedTempFile,
}

impl Daemon {
    pub fn start(command: &mut Command) -> Self {
        let log = tempfile::NamedTempFile::new().unwrap();
        let output = || log.as_file().try_clone().unwrap();
        let child = command.stdout(output()).stderr(output()).spawn();
        let child = child.unwrap_or_else(|error| panic!("{command:?}: {error}"));
        Self { child, log }
    }

    /// Its stdout and stderr.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).unwrap()).into()
    }

    /// Waits until `ready` holds, which it must before the process ends.
    pub async fn wait_until(&mut self, mut ready: impl FnMut() -> bool) {
        eventually("the server is ready", async || {
            assert_eq!(self.child.try_wait().unwrap(), None);
            ready()
        })
        .await;
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let log = self.log();
            let end = log.ceil_char_boundary(log.len().saturating_sub(3000));
            eprintln!("--- end of a log ---\n{}", &log[end..]);
        }
    }
}
