//! Other ways to run a program in a sandbox.

use std::{
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use crate::support::{command, succeed};

/// The executor's default limits, as far as Docker's flags reach.
const SAME_LIMITS: &str = "--network none --read-only --user 65534:65534 --cap-drop ALL \
    --security-opt no-new-privileges --memory 256m --memory-swap 256m --pids-limit 64 --cpus 1 \
    --tmpfs /work:size=64m --tmpfs /tmp:size=64m --log-driver none";

pub fn docker_run(language: &str, argv: &[&str]) -> Command {
    let mut docker = command("docker");
    docker
        .args(["run", "--rm"])
        .args(SAME_LIMITS.split_whitespace())
        .arg(format!("glovebox/{language}"))
        .args(argv);
    docker
}

/// Bubblewrap in `root`, to which the caller adds flags and a command.
pub fn bubblewrap(root: &Path) -> Command {
    let mut bwrap = command("bwrap");
    bwrap
        .env_clear()
        .env("PATH", "/usr/local/bin:/usr/bin:/bin")
        .env("LANG", "C.UTF-8")
        .arg("--bind")
        .args([root, Path::new("/")])
        .args(["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]);
    bwrap
}

/// For a command that prints `1`.
pub fn time(command: &mut Command) -> Duration {
    let start = Instant::now();
    assert_eq!(succeed(command), "1\n");
    start.elapsed()
}

/// Each of `lanes` threads does `work` `runs` times.
pub fn time_in_lanes(lanes: u32, runs: u32, work: impl Fn() + Sync) -> Duration {
    let start = Instant::now();
    std::thread::scope(|scope| {
        for _ in 0..lanes {
            scope.spawn(|| (0..runs).for_each(|_| work()));
        }
    });
    start.elapsed()
}
