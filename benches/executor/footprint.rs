//! What an idle executor and its sandboxes cost.

use std::{fs, time::Duration};

use crate::{
    executor::docker,
    service::{Service, print_one},
    table,
};

const WATCH_SECONDS: u32 = 10;

pub async fn idle() {
    let service = Service::start("python").await;
    service.time(print_one()).await;
    service.settle().await;
    let container = &service.executor.containers()[0];
    let supervisor = docker(&["inspect", "--format", "{{.State.Pid}}", container]);
    for (name, pid) in [
        ("executor", service.executor.pid()),
        ("supervisor", supervisor.trim().parse().unwrap()),
    ] {
        let before = cpu_time(pid);
        tokio::time::sleep(Duration::from_secs(WATCH_SECONDS.into())).await;
        let used = (cpu_time(pid) - before) / WATCH_SECONDS;
        let cost = format!(
            "{}, {:.2} ms of CPU a second",
            memory(pid, "VmRSS"),
            used.as_secs_f64() * 1e3
        );
        table::alone(&format!("Idle {name}"), cost);
    }
}

/// A size from /proc/PID/status.
pub fn memory(pid: u32, field: &str) -> String {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    let kibibytes: f64 = line.split_whitespace().nth(1).unwrap().parse().unwrap();
    format!("{:.1} MiB", kibibytes / 1024.0)
}

/// Of the threads that it has now, if any.
pub fn cpu_time(pid: u32) -> Duration {
    let threads = fs::read_dir(format!("/proc/{pid}/task"))
        .into_iter()
        .flatten()
        .flatten();
    let of_thread = |thread: fs::DirEntry| {
        let statistics = fs::read_to_string(thread.path().join("schedstat")).ok()?;
        let nanoseconds = statistics.split(' ').next()?.parse().ok()?;
        Some(Duration::from_nanos(nanoseconds))
    };
    threads.filter_map(of_thread).sum()
}
