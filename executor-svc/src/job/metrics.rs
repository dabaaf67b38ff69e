//! The metrics of runs. docs/monitoring.md lists them.

use std::sync::LazyLock;

use glovebox_runtime::telemetry::metrics::{Counter, Histogram, SECONDS};

use super::RunResult;
use crate::language::Language;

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
    wall: Histogram<1>,
    cpu: Counter<1>,
    memory: Histogram<1>,
    read: Counter<1>,
    written: Counter<1>,
}

pub fn count_run(language: &Language, result: &RunResult) {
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
