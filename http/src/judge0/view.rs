//! A stored submission, as Judge0's JSON.

use serde_json::{Value, json};
use time::{OffsetDateTime, macros::format_description};

use super::{
    languages::Languages,
    settings::Limit,
    store::Record,
    submission::{Data, Submission},
};
use crate::json::whole;

pub const NOT_UTF8: &str = "some attributes for this submission cannot be converted to UTF-8, use base64_encoded=true query parameter";

const DEFAULT: [&str; 8] = [
    "stdout",
    "time",
    "memory",
    "stderr",
    "token",
    "compile_output",
    "message",
    "status",
];
const OTHER_RESULTS: [&str; 6] = [
    "status_id",
    "created_at",
    "finished_at",
    "exit_code",
    "exit_signal",
    "wall_time",
];
const REQUEST: [&str; 13] = [
    "source_code",
    "language_id",
    "language",
    "stdin",
    "expected_output",
    "additional_files",
    "compiler_options",
    "command_line_arguments",
    "callback_url",
    "redirect_stderr_to_stdout",
    "enable_network",
    "enable_per_process_and_thread_time_limit",
    "enable_per_process_and_thread_memory_limit",
];

pub struct View {
    fields: Vec<&'static str>,
    pub base64: bool,
}

impl View {
    /// `fields` is the query parameter.
    pub fn new(fields: Option<&str>, base64: bool) -> Result<Self, String> {
        let all = || {
            DEFAULT
                .into_iter()
                .chain(OTHER_RESULTS)
                .chain(REQUEST)
                .chain(Limit::ALL.map(Limit::name))
        };
        let asked = fields.unwrap_or_default().split(',').map(str::trim);
        let asked: Vec<_> = asked.filter(|name| !name.is_empty()).collect();
        let is_unknown = |name: &&str| *name != "*" && all().all(|known| known != *name);
        let unknown: Vec<_> = asked.iter().copied().filter(is_unknown).collect();
        if !unknown.is_empty() {
            return Err(format!("invalid fields: [{}]", unknown.join(", ")));
        }
        if asked.is_empty() {
            return Ok(Self::default_fields(base64));
        }
        let fields = all()
            .filter(|name| asked.contains(name) || asked.contains(&"*"))
            .collect();
        Ok(Self { fields, base64 })
    }

    pub fn default_fields(base64: bool) -> Self {
        Self {
            fields: DEFAULT.into(),
            base64,
        }
    }

    /// A poll seldom does, and the request may be large.
    pub fn needs_request(&self) -> bool {
        self.fields
            .iter()
            .any(|name| !DEFAULT.contains(name) && !OTHER_RESULTS.contains(name))
    }

    /// Gives nothing if a field is not text, and base64 was not asked for.
    pub fn show(&self, record: &Record, languages: &Languages) -> Option<Value> {
        let field = |name: &&str| Some(((*name).to_owned(), self.field(name, record, languages)?));
        self.fields
            .iter()
            .map(field)
            .collect::<Option<_>>()
            .map(Value::Object)
    }

    fn field(&self, name: &str, record: &Record, languages: &Languages) -> Option<Value> {
        let verdict = &record.verdict;
        let seconds = |time: Option<f64>| json!(time.map(|time| format!("{time:.3}")));
        Some(match name {
            "token" => json!(record.token),
            "status" => verdict.status.to_json(),
            "status_id" => json!(verdict.status.id()),
            "stdout" => self.data(&verdict.stdout)?,
            "stderr" => self.data(&verdict.stderr)?,
            "compile_output" => self.data(&verdict.compile_output)?,
            "message" => self.data(&verdict.message.clone().map(|text| Data(text.into())))?,
            "exit_code" => json!(verdict.exit_code),
            "exit_signal" => json!(verdict.exit_signal),
            "time" => seconds(verdict.time),
            "wall_time" => seconds(verdict.wall_time),
            "memory" => json!(verdict.memory),
            "created_at" => json!(timestamp(record.created_at)),
            "finished_at" => json!(record.finished_at.and_then(timestamp)),
            _ => self.request_field(name, record.submission.as_ref()?, languages)?,
        })
    }

    fn request_field(
        &self,
        name: &str,
        submission: &Submission,
        languages: &Languages,
    ) -> Option<Value> {
        let id = submission.language_id;
        Some(match name {
            "source_code" => self.data(&submission.source_code)?,
            "stdin" => self.data(&submission.stdin)?,
            "expected_output" => self.data(&submission.expected_output)?,
            "additional_files" => json!(submission.additional_files),
            "language_id" => json!(id),
            "language" => {
                json!({ "id": id, "name": languages.find(submission.edition, id).map(|found| found.name) })
            }
            "compiler_options" => json!(submission.compiler_options),
            "command_line_arguments" => json!(submission.command_line_arguments),
            "callback_url" => json!(submission.callback_url),
            "redirect_stderr_to_stdout" => json!(submission.redirect_stderr_to_stdout),
            "enable_network" => json!(submission.enable_network),
            "enable_per_process_and_thread_time_limit" => {
                json!(submission.enable_per_process_and_thread_time_limit)
            }
            "enable_per_process_and_thread_memory_limit" => {
                json!(submission.enable_per_process_and_thread_memory_limit)
            }
            _ => match Limit::ALL.into_iter().find(|limit| limit.name() == name)? {
                limit if limit.is_time() => json!(format!("{:?}", submission.limit(limit))),
                limit => json!(whole(submission.limit(limit))),
            },
        })
    }

    fn data(&self, data: &Option<Data>) -> Option<Value> {
        match data {
            Some(data) if !self.base64 => str::from_utf8(&data.0).ok().map(Value::from),
            data => Some(json!(data)),
        }
    }
}

/// The official client needs the fraction, even when it is zero.
fn timestamp(milliseconds: i64) -> Option<String> {
    let format =
        format_description!("[year]-[month]-[day]T[hour]:[minute]:[second].[subsecond digits:3]Z");
    let time = OffsetDateTime::from_unix_timestamp_nanos(i128::from(milliseconds) * 1_000_000);
    time.ok()?.format(format).ok()
}
