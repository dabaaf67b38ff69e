//! What the audit trail is told of one call, from before its code starts until it ends.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use glovebox_runtime::{audit::Entry, digest::Hasher, server::Call};
use glovebox_supervisor::message::Usage;
use serde_json::{Value, json};
use tonic::Status;

use crate::{
    job::{Event, Outcome, RunResult},
    limits::Limits,
    util::lock,
};

/// Dropping one that has begun records a cancellation.
pub struct Witness {
    call: Call,
    /// For the first record.
    details: Value,
    entry: Option<Entry>,
    /// Every image that the call has used, the first record's first.
    images: Vec<String>,
    /// Of a batch's cases together.
    case_usage: Option<Usage>,
    input: StreamedInput,
}

/// The bytes that a client streams in after its call has begun.
#[derive(Clone)]
pub struct StreamedInput(Option<Arc<Mutex<Tally>>>);

#[derive(Default)]
struct Tally {
    content: Hasher,
    bytes: usize,
    paths: Option<Hasher>,
}

impl Witness {
    pub fn new(call: &Call, details: Value) -> Self {
        Self {
            call: call.clone(),
            details,
            entry: None,
            images: Vec::new(),
            case_usage: None,
            input: StreamedInput(call.audit.is_on().then(Arc::default)),
        }
    }

    pub fn input(&self) -> StreamedInput {
        self.input.clone()
    }

    /// Comes before anything is done in a container of `image`. The first time, it waits until the
    /// record is on disk.
    pub async fn begin(&mut self, id: &str, image: &str) -> Result<(), Status> {
        if !self.images.iter().any(|known| known == image) {
            self.images.push(image.to_owned());
        }
        if self.entry.is_none() {
            self.details["image"] = image.into();
            self.entry = Some(self.call.begin(id, self.details.take()).await?);
        }
        Ok(())
    }

    pub fn observe(&mut self, event: &Event) {
        let Event::Case(case) = event else { return };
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
    pub fn finish(mut self, ending: Result<Option<&Event>, &Status>) {
        self.end(match ending {
            Ok(Some(Event::Result(result))) => run_result(result),
            Ok(Some(Event::BatchResult(total))) => {
                let compile = total.compile.as_ref();
                let compiled = compile.is_none_or(RunResult::succeeded);
                json!({
                    "outcome": if compiled { "judged" } else { Outcome::CompileFailed.name() },
                    "passed": total.passed,
                    "failed": total.failed,
                    "skipped": total.skipped,
                    "compile_usage": compile.and_then(|result| result.compile_usage).map(usage),
                })
            }
            Ok(_) => json!({ "outcome": "transferred" }),
            Err(status) => Entry::failure(status),
        });
    }

    /// Records an end that is not a call's, such as a session's.
    pub fn finish_as(mut self, outcome: &str) {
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
        self.input.update(|tally| {
            if tally.bytes > 0 || tally.paths.is_some() {
                details["input_sha256"] = json!(tally.content.finish());
                details["input_bytes"] = tally.bytes.into();
                details["paths_sha256"] = json!(tally.paths.as_ref().map(Hasher::finish));
            }
        });
        entry.end(details);
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        self.end(json!({ "outcome": "cancelled" }));
    }
}

impl StreamedInput {
    pub fn begin_file(&self, path: &str) {
        self.update(|tally| {
            tally
                .paths
                .get_or_insert_default()
                .bytes(path)
                .number(tally.bytes);
        });
    }

    pub fn add(&self, bytes: &[u8]) {
        self.update(|tally| {
            tally.content.raw(bytes);
            tally.bytes += bytes.len();
        });
    }

    fn update(&self, change: impl FnOnce(&mut Tally)) {
        if let Some(tally) = &self.0 {
            change(&mut lock(tally));
        }
    }
}

pub fn limits(limits: &Limits) -> Value {
    json!({
        "wall_time_us": microseconds(limits.wall_time),
        "cpu_time_us": microseconds(limits.cpu_time),
        "memory_bytes": limits.memory_bytes,
        "processes": limits.processes,
        "disk_bytes": limits.disk_bytes,
        "output_bytes": limits.output_bytes,
        "cpu_millicores": limits.cpu_millicores,
    })
}

/// Without the message, which may quote the program.
fn run_result(result: &RunResult) -> Value {
    json!({
        "outcome": result.outcome.name(),
        "exit_code": result.exit_code,
        "signal": result.signal,
        "usage": result.usage.map(usage),
        "compile_usage": result.compile_usage.map(usage),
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

fn microseconds(time: Duration) -> u64 {
    time.as_micros().try_into().unwrap_or(u64::MAX)
}
