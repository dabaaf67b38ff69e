//! The executor's metrics. docs/monitoring.md lists them.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use glovebox_runtime::telemetry::metrics::{Counter, Gauge, Histogram, SECONDS, on_scrape};

use crate::{executor::Executor, job::RunResult, language::Language};

const MIB: f64 = 1_048_576.0;
const MEMORY: &[f64] = &[
    4.0 * MIB,
    16.0 * MIB,
    32.0 * MIB,
    64.0 * MIB,
    128.0 * MIB,
    256.0 * MIB,
    512.0 * MIB,
    1024.0 * MIB,
    4096.0 * MIB,
];

static METRICS: LazyLock<Metrics> = LazyLock::new(|| Metrics {
    runs: Counter::new(
        "runs",
        "Runs and batch cases that reached a result",
        ["language", "outcome"],
    ),
    queue_wait: Histogram::new(
        "queue_wait_seconds",
        "Time spent waiting for a slot",
        [],
        SECONDS,
    ),
    start_latency: Histogram::new(
        "start_latency_seconds",
        "Time from having a slot to starting code",
        [],
        SECONDS,
    ),
    sandboxes: Counter::new(
        "sandboxes",
        "Containers taken, by where they came from",
        ["source"],
    ),
    wall: Histogram::new(
        "run_wall_seconds",
        "Wall time of a run",
        ["language"],
        SECONDS,
    ),
    cpu: Counter::new(
        "run_cpu_seconds",
        "CPU time of programs and compilers",
        ["language"],
    ),
    memory: Histogram::new(
        "run_peak_memory_bytes",
        "Peak memory of a run",
        ["language"],
        MEMORY,
    ),
    read: Counter::new("run_read_bytes", "Bytes that programs read", ["language"]),
    written: Counter::new(
        "run_written_bytes",
        "Bytes that programs wrote",
        ["language"],
    ),
});

struct Metrics {
    runs: Counter<2>,
    queue_wait: Histogram<0>,
    start_latency: Histogram<0>,
    sandboxes: Counter<1>,
    wall: Histogram<1>,
    cpu: Counter<1>,
    memory: Histogram<1>,
    read: Counter<1>,
    written: Counter<1>,
}

/// Reports `executor`'s present state at each scrape.
pub fn watch(executor: &Arc<Executor>) {
    Gauge::new("slots", "Calls that may run at once", [])
        .set([], executor.config.admission.slots.get() as f64);
    let in_use = Gauge::new("slots_in_use", "Calls that are running", []);
    let queue = Gauge::new("queue_depth", "Calls that are waiting for a slot", []);
    let sessions = Gauge::new("sessions", "Open sessions", []);
    let created = Gauge::new(
        "image_created_timestamp_seconds",
        "When the image in use was built",
        ["language"],
    );
    let executor = Arc::downgrade(executor);
    on_scrape(move || {
        let Some(executor) = executor.upgrade() else {
            return;
        };
        let (free_slots, waiting) = executor.admission.load();
        in_use.set(
            [],
            (executor.config.admission.slots.get() - free_slots) as f64,
        );
        queue.set([], waiting as f64);
        sessions.set([], executor.sessions.count() as f64);
        for language in executor.catalogue.all() {
            if let Some(time) = executor
                .images
                .known(&language.tag)
                .and_then(|image| image.created)
            {
                created.set([&language.name], time.unix_timestamp() as f64);
            }
        }
    });
}

pub fn admitted(wait: Duration) {
    METRICS.queue_wait.observe_time([], wait);
}

pub fn started(latency: Duration) {
    METRICS.start_latency.observe_time([], latency);
}

pub fn took_sandbox(source: &'static str) {
    METRICS.sandboxes.increment([source]);
}

pub fn ran(language: &Language, result: &RunResult) {
    let name = language.name.as_str();
    METRICS.runs.increment([name, result.outcome.name()]);
    if let Some(usage) = result.compile_usage {
        METRICS.cpu.add([name], usage.cpu_time.as_secs_f64());
    }
    if let Some(usage) = result.usage {
        METRICS.wall.observe_time([name], usage.wall_time);
        METRICS.cpu.add([name], usage.cpu_time.as_secs_f64());
        METRICS
            .memory
            .observe([name], usage.peak_memory_bytes as f64);
        METRICS.read.add([name], usage.read_bytes as f64);
        METRICS.written.add([name], usage.written_bytes as f64);
    }
}
