//! The parts of a response that both routes have.

use base64::{Engine, prelude::BASE64_STANDARD};
use glovebox_common::path::RelativePath;
use serde_json::{Value, json};

use crate::run::{Ending, Finished, SIGKILL, Usage};

pub fn status(ending: Ending) -> &'static str {
    if ending == Ending::Exited(0) {
        "Success"
    } else {
        "Failed"
    }
}

pub fn stage(ending: Ending, usage: Usage, stdout: &[u8], stderr: &[u8]) -> Value {
    let code = match ending {
        Ending::Exited(code) | Ending::CompileFailed(code) => Some(code),
        Ending::Signaled(signal) => Some(-signal),
        Ending::OutputLimit => Some(-SIGKILL),
        Ending::TimeLimit | Ending::CompileTimeLimit => None,
    };
    json!({
        "status": if code.is_some() { "Finished" } else { "TimeLimitExceeded" },
        "execution_time": usage.wall_time.as_secs_f64(),
        "return_code": code,
        "stdout": String::from_utf8_lossy(stdout),
        "stderr": String::from_utf8_lossy(stderr),
    })
}

/// The `files`, and a `message` that names those which exist and cannot be returned.
/// A file that is asked for under two spellings is returned once, so that an answer stays within limits.
pub fn fetched(finished: &mut Finished, wanted: &[(String, RelativePath)]) -> (Value, String) {
    let mut files = std::mem::take(&mut finished.files);
    let take = |(name, path): &(String, RelativePath)| {
        Some((
            name.clone(),
            BASE64_STANDARD.encode(files.remove(path.as_str())?),
        ))
    };
    let message = match finished.omitted_paths.as_slice() {
        [] => String::new(),
        paths => format!(
            "not fetched, for being too large or not a regular file: {}",
            paths.join(", ")
        ),
    };
    (wanted.iter().filter_map(take).collect(), message)
}

pub fn complete(mut response: Value, files: Value, message: &str) -> Value {
    response["files"] = files;
    response["message"] = message.into();
    response["executor_pod_name"] = Value::Null;
    response
}

/// It has the keys of both routes.
pub fn sandbox_error(message: &str) -> Value {
    let response = json!({ "status": "SandboxError", "compile_result": null, "run_result": null, "driver": null, "cells": [] });
    complete(response, json!({}), message)
}
