//! Writes the two audit records of one call: the first before its code starts, and the second when
//! it ends.

use std::{sync::Arc, time::Duration};

use glovebox_runtime::{audit::Entry, digest::Hasher, server::Call};
use glovebox_supervisor::message::Usage;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tonic::Status;

use crate::{
    job::{Event, Outcome, RunResult},
    sandbox::Isolation,
    session::EndReason,
};

/// If it is dropped between `begin` and `finish`, it records a cancellation.
pub struct AuditRecorder {
    call: Call,
    /// The members of the first record.
    details: Value,
    entry: Option<Entry>,
    /// Every image that the call has used, in order. The first record names the first one.
    images: Vec<String>,
    /// Likewise. There are two if the host stopped making cells during the call.
    isolations: Vec<&'static str>,
    /// The usage of a batch's cases together.
    case_usage: Option<Usage>,
    input: StreamedInput,
}

/// Hashes the bytes that a client streams in after its call has begun, if there is an audit trail.
#[derive(Clone)]
pub struct StreamedInput(Option<Arc<Mutex<InputHashes>>>);

#[derive(Default)]
struct InputHashes {
    content: Hasher,
    bytes: usize,
    paths: Option<Hasher>,
}

impl AuditRecorder {
    pub fn new(call: &Call, details: Value) -> Self {
        Self {
            call: call.clone(),
            details,
            entry: None,
            images: Vec::new(),
            isolations: Vec::new(),
            case_usage: None,
            input: StreamedInput(call.audit.is_on().then(Arc::default)),
        }
    }

    pub fn input(&self) -> StreamedInput {
        self.input.clone()
    }

    /// Comes before anything is done in a sandbox of `image`. The first time, it waits until the
    /// record is on disk.
    pub async fn begin(
        &mut self,
        id: &str,
        image: &str,
        isolation: Isolation,
    ) -> Result<(), Status> {
        if !self.isolations.contains(&isolation.name()) {
            self.isolations.push(isolation.name());
        }
        if !self.images.iter().any(|known| known == image) {
            self.images.push(image.to_owned());
        }
        if self.entry.is_none() {
            self.details["image"] = image.into();
            self.details["isolation"] = isolation.name().into();
            self.begin_without_sandbox(id).await?;
        }
        Ok(())
    }

    pub async fn begin_without_sandbox(&mut self, id: &str) -> Result<(), Status> {
        self.entry = Some(self.call.begin(id, self.details.take()).await?);
        Ok(())
    }

    /// Sets a member of the first record.
    pub fn note(&mut self, member: &str, value: impl Into<Value>) {
        self.details[member] = value.into();
    }

    /// Adds up the usage of a batch's cases.
    pub fn observe(&mut self, event: &Event) {
        let Event::Case(case) = event else { return };
        if case.duplicate_of.is_some() {
            return;
        }
        let (total, usage) = (
            self.case_usage.get_or_insert_default(),
            case.result.usage.unwrap_or_default(),
        );
        // The figures come from inside the sandbox, so they may be anything.
        total.wall_time = total.wall_time.saturating_add(usage.wall_time);
        total.cpu_time = total.cpu_time.saturating_add(usage.cpu_time);
        total.cpu_wait_time = total.cpu_wait_time.saturating_add(usage.cpu_wait_time);
        total.read_bytes = total.read_bytes.saturating_add(usage.read_bytes);
        total.written_bytes = total.written_bytes.saturating_add(usage.written_bytes);
        total.peak_memory_bytes = total.peak_memory_bytes.max(usage.peak_memory_bytes);
        total.disk_bytes = total.disk_bytes.max(usage.disk_bytes);
    }

    /// Records the call's last event, or its failure.
    pub fn finish(mut self, outcome: Result<Option<&Event>, &Status>) {
        self.end(match outcome {
            Ok(Some(Event::Result(result))) => run_result(result),
            Ok(Some(Event::BatchResult(total))) => {
                let compile = total.compile.as_ref();
                let compiled = compile.is_none_or(RunResult::succeeded);
                json!({
                    "outcome": if compiled { "judged" } else { Outcome::CompileFailed.name() },
                    "passed": total.passed,
                    "failed": total.failed,
                    "skipped": total.skipped,
                    "judge_errors": (total.judge_errors > 0).then_some(total.judge_errors),
                    "verdict": total.grade.verdict.name(),
                    "score": total.grade.score,
                    "compile_usage": compile.and_then(|result| result.compile_usage).map(usage),
                })
            }
            Ok(_) => json!({ "outcome": "transferred" }),
            Err(status) => Entry::failure(status),
        });
    }

    /// Records the end of a call that ran no code.
    pub fn finish_call<T>(mut self, outcome: &Result<T, Status>) {
        let done = |_: &T| json!({ "outcome": "done" });
        self.end(outcome.as_ref().map_or_else(Entry::failure, done));
    }

    /// Records the end of a session.
    pub fn finish_session(mut self, reason: EndReason) {
        let outcome = match reason {
            EndReason::Deleted => "deleted",
            EndReason::Expired => "expired",
            EndReason::Lost => "lost",
            EndReason::ShutDown => "shut_down",
        };
        self.end(json!({ "outcome": outcome }));
    }

    fn end(&mut self, mut details: Value) {
        let Some(entry) = self.entry.take() else {
            return;
        };
        if let Some(total) = self.case_usage {
            details["usage"] = usage(total);
        }
        if self.images.len() > 1 {
            details["images"] = json!(self.images);
        }
        if self.isolations.len() > 1 {
            details["isolations"] = json!(self.isolations);
        }
        self.input.update(|hashes| {
            if hashes.bytes > 0 || hashes.paths.is_some() {
                details["input_sha256"] = json!(hashes.content.finish());
                details["input_bytes"] = hashes.bytes.into();
                details["paths_sha256"] = json!(hashes.paths.as_ref().map(Hasher::finish));
            }
        });
        entry.end(details);
    }
}

impl Drop for AuditRecorder {
    fn drop(&mut self) {
        self.end(json!({ "outcome": "cancelled" }));
    }
}

impl StreamedInput {
    pub fn begin_file(&self, path: &str) {
        self.update(|hashes| {
            hashes
                .paths
                .get_or_insert_default()
                .bytes(path)
                .number(hashes.bytes);
        });
    }

    pub fn add(&self, bytes: &[u8]) {
        self.update(|hashes| {
            hashes.content.raw(bytes);
            hashes.bytes += bytes.len();
        });
    }

    fn update(&self, change: impl FnOnce(&mut InputHashes)) {
        if let Some(hashes) = &self.0 {
            change(&mut hashes.lock());
        }
    }
}

/// Leaves out the result's message, which may quote the program.
fn run_result(result: &RunResult) -> Value {
    json!({
        "outcome": result.outcome.name(),
        "exit_code": result.exit_code,
        "signal": result.signal,
        "usage": result.usage.map(usage),
        "other_processes_killed": Some(result.killed.total()).filter(|count| *count > 0),
        "compile_usage": result.compile_usage.map(usage),
        "tests": result.tests.as_ref().map(|tests| json!({
            "passed": tests.passed,
            "failed": tests.failed,
            "errors": tests.errors,
            "skipped": tests.skipped,
            "complete": tests.incomplete.is_none(),
        })),
    })
}

fn usage(usage: Usage) -> Value {
    json!({
        "wall_time_us": microseconds(usage.wall_time),
        "cpu_time_us": microseconds(usage.cpu_time),
        "cpu_wait_time_us": microseconds(usage.cpu_wait_time),
        "peak_memory_bytes": usage.peak_memory_bytes,
        "read_bytes": usage.read_bytes,
        "written_bytes": usage.written_bytes,
        "disk_bytes": usage.disk_bytes,
    })
}

pub fn microseconds(time: Duration) -> u64 {
    time.as_micros().try_into().unwrap_or(u64::MAX)
}
