//! Reads the body of `execute`, or a WebSocket's `init`, with Piston's words for each fault.

use std::time::Duration;

use glovebox_common::{path::RelativePath, text::quote};
use serde_json::Value;

use super::runtimes::Runtimes;
use crate::{
    access::Account,
    api::Api,
    json::{self, Object},
    languages::Mapping,
    run::{File, Job, seconds},
};

pub struct Request<'a> {
    /// The runtime's own name, whichever alias was used.
    pub language: &'a str,
    pub mapping: &'a Mapping,
    /// Without its input.
    pub job: Job,
    pub stdin: String,
}

pub fn read<'a>(
    mut body: Object,
    runtimes: &'a Runtimes,
    account: &Account,
) -> Result<Request<'a>, String> {
    let required = |key: &str| {
        let text = body
            .get(key)
            .and_then(Value::as_str)
            .filter(|text| !text.is_empty());
        text.map(String::from)
            .ok_or(format!("{key} is required as a string"))
    };
    let (language, version) = (required("language")?, required("version")?);
    let Some(Value::Array(files)) = body.remove("files") else {
        return Err("files is required as an array".into());
    };
    let found = runtimes.find(account, &language, &version);
    let (language, mapping) = found.ok_or(format!("{language}-{version} runtime is unknown"))?;

    let wall_time = time(&body, "run_timeout", runtimes)?.unwrap_or(runtimes.default_timeout);
    let mut job = Job::new(Api::Piston, mapping, read_files(files, mapping)?, wall_time);
    job.cpu_time = time(&body, "run_cpu_time", runtimes)?;
    job.memory_bytes = number(&body, "run_memory_limit")?
        .filter(|bytes| *bytes > 0.0)
        .map(json::whole);
    // The compiler has the executor's limits.
    time(&body, "compile_timeout", runtimes)?;
    time(&body, "compile_cpu_time", runtimes)?;
    number(&body, "compile_memory_limit")?;
    job.args = match body.remove("args").unwrap_or(Value::Array(Vec::new())) {
        Value::Array(args) => args.into_iter().map(text).collect(),
        _ => None,
    }
    .ok_or("If specified, args must be an array of strings")?;
    let stdin = body.remove("stdin").map_or(Some(String::new()), text);
    Ok(Request {
        language,
        mapping,
        job,
        stdin: stdin.ok_or("If specified, stdin must be a string")?,
    })
}

/// With the first text file, which is the entry point, first.
fn read_files(values: Vec<Value>, mapping: &Mapping) -> Result<Vec<File>, String> {
    let (mut files, mut entry) = (Vec::new(), None);
    for (index, mut value) in values.into_iter().enumerate() {
        let at = |key: &str, cause: &dyn std::fmt::Display| format!("files[{index}].{key} {cause}");
        let Some(Value::String(content)) = value.get_mut("content").map(Value::take) else {
            return Err(at("content", &"is required as a string"));
        };
        let name = value["name"].as_str().filter(|name| !name.is_empty());
        let name = name.map_or(format!("file{index}.code"), String::from);
        let path = |name: &str| {
            RelativePath::new(name)
                .map_err(|cause| at("name", &format!("is {}: {cause}", quote(name))))
        };
        let mut file = File::new(path(&name)?, "");
        file.content = match value["encoding"].as_str() {
            Some("base64") => json::base64(&content)
                .map_err(|cause| at("content", &cause))?
                .into(),
            Some("hex") => hex::decode(content.trim())
                .map_err(|cause| at("content", &format!("is not hex: {cause}")))?
                .into(),
            _ => {
                entry = entry.or(Some(index));
                if let Some(extension) = &mapping.extension
                    && file.path.extension().is_none_or(|own| own == "code")
                {
                    file.path = path(&format!("{name}.{extension}"))?;
                }
                content.into()
            }
        };
        files.push(file);
    }
    let entry = entry.ok_or("files must include at least one utf8 encoded file")?;
    files[..=entry].rotate_right(1);
    Ok(files)
}

/// Zero means the default, as an absent key does.
fn time(body: &Object, key: &str, runtimes: &Runtimes) -> Result<Option<Duration>, String> {
    let time = |milliseconds: f64| seconds(milliseconds / 1000.0);
    match number(body, key)? {
        Some(..0.0) => Err(format!("{key} must be non-negative")),
        Some(asked) if time(asked) > runtimes.max_timeout => Err(format!(
            "{key} cannot exceed the configured limit of {}",
            runtimes.max_timeout.as_millis()
        )),
        asked => Ok(asked.filter(|asked| *asked > 0.0).map(time)),
    }
}

fn number(body: &Object, key: &str) -> Result<Option<f64>, String> {
    let number = |value: &Value| {
        value
            .as_f64()
            .ok_or(format!("If specified, {key} must be a number"))
    };
    body.get(key).map(number).transpose()
}

fn text(value: Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}
