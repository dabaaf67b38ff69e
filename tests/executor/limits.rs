//! Each limit has its own outcome, and what was written before it is delivered.

use super::prelude::*;

#[tokio::test]
async fn wall_time_ends_a_run_that_ignores_signals() {
    let request = bash("trap '' TERM INT; echo before; sleep 600")
        .with_limits(|limits| limits.wall_time = seconds(3.0));
    let run = Executor::start("").run(request).await;
    run.expect(Outcome::WallTimeLimit, "wall time limit of 3 s");
    assert_eq!(run.out(), "before\n");
    assert!(as_seconds(run.result.usage.unwrap().wall_time) >= 3.0);
}

#[tokio::test]
async fn cpu_time_counts_every_process_and_not_sleep() {
    let executor = Executor::start("");
    let limited = |code| bash(code).with_limits(|limits| limits.cpu_time = seconds(0.8));
    let run = executor
        .run(limited("echo before; while :; do :; done & sleep 600"))
        .await;
    run.expect(Outcome::CpuTimeLimit, "CPU time limit of 0.8 s");
    assert_eq!(run.out(), "before\n");
    assert!(as_seconds(run.result.usage.unwrap().cpu_time) >= 0.8);
    executor.run(limited("sleep 1.5")).await.ok();
}

#[tokio::test]
async fn running_out_of_memory_is_told_apart_from_other_kills() {
    let executor = Executor::start("");
    let hog = python("print('before')\nx = []\nwhile True: x.append(b'x' * 2**20)")
        .with_limits(|limits| limits.memory_bytes = Some(64 * MIB));
    let run = executor.run(hog).await;
    run.expect(Outcome::MemoryLimit, "memory limit of 64 MiB");
    assert_eq!(run.out(), "before\n");

    let exited = executor.run(bash("exit 137")).await.result;
    assert_eq!(
        (exited.outcome(), exited.exit_code),
        (Outcome::Exited, Some(137))
    );
    let killed = executor.run(bash("kill -9 $$")).await.result;
    assert_eq!(
        (killed.outcome(), killed.signal),
        (Outcome::Signaled, Some(9))
    );
}

#[tokio::test]
async fn a_busy_loop_that_fits_in_memory_is_over_its_time_only() {
    let busy = python("x = b'x' * (232 << 20)\nwhile True: pass")
        .with_limits(|limits| limits.cpu_time = seconds(3.0));
    let run = Executor::start("").run(busy).await;
    run.expect(Outcome::CpuTimeLimit, "CPU time limit of 3 s");
}

#[tokio::test]
async fn memory_that_no_process_holds_counts_too() {
    let hoard = "import os\nf = os.memfd_create('m')\nwhile True: os.write(f, b'x' * 2**20)";
    let request = python(hoard).with_limits(|limits| limits.memory_bytes = Some(48 * MIB));
    let run = Executor::start("").run(request).await;
    run.expect(Outcome::MemoryLimit, "48 MiB");
}

#[tokio::test]
async fn a_program_that_has_its_supervisor_killed_for_memory_is_still_to_blame() {
    // Smaller than the supervisor, and with the same score, so the OOM killer passes it over.
    let hoard = r#"#define _GNU_SOURCE
        #include <fcntl.h>
        #include <sys/mman.h>
        #include <unistd.h>
        int main() {
            static char page[4096];
            write(open("/proc/self/oom_score_adj", O_WRONLY), "0", 1);
            for (int file = memfd_create("m", 0);;) write(file, page, sizeof page);
        }"#;
    let request = snippet("c", hoard)
        .with_program(|program| program.compile_args = strings(&["-static"]))
        .with_limits(|limits| limits.memory_bytes = Some(32 * MIB));
    let run = Executor::start("").run(request).await;
    run.expect(Outcome::MemoryLimit, "32 MiB");
    // Only the supervisor measures that.
    assert_eq!(as_seconds(run.result.usage.unwrap().cpu_time), 0.0);
}

#[tokio::test]
async fn the_process_limit_is_exact() {
    let forks = "import os, time\nn = 1\ntry:\n    while os.fork(): n += 1\n    time.sleep(600)\nfinally:\n    print(n)";
    let request = python(forks).with_limits(|limits| limits.processes = Some(5));
    let run = Executor::start("").run(request).await;
    run.expect(Outcome::ProcessLimit, "process limit of 5");
    assert_eq!(run.out(), "5\n");
}

#[tokio::test]
async fn a_program_that_takes_all_its_processes_and_cpu_is_still_ended() {
    let executor = Executor::start("");
    let forks = "import os\nwhile True:\n    try: os.fork()\n    except OSError: pass";
    let request = python(forks).with_limits(|limits| {
        limits.wall_time = seconds(2.0);
        limits.cpu_time = seconds(60.0);
        limits.processes = Some(16);
    });
    executor
        .run(request)
        .await
        .expect(Outcome::WallTimeLimit, "2 s");
    executor.expect_no_containers().await;
}

#[tokio::test]
async fn disk_is_limited_in_bytes_in_files_and_across_directories() {
    let executor = Executor::start("");
    for code in [
        "open('big', 'wb').write(b'x' * 9 * 2**20)",
        "for n in range(10**6): open(f'/tmp/{n}', 'w').close()",
        "for d in ('/work', '/tmp', '/dev/shm'): open(d + '/part', 'wb').write(b'x' * 6 * 2**20)",
    ] {
        let request = python(code).with_limits(|limits| limits.disk_bytes = Some(8 * MIB));
        executor
            .run(request)
            .await
            .expect(Outcome::DiskLimit, "disk limit of 8 MiB");
    }
}

#[tokio::test]
async fn output_is_delivered_up_to_its_limit_exactly() {
    let executor = Executor::start("");
    let run = executor.run(bash("yes out & yes err >&2")).await;
    run.expect(Outcome::OutputLimit, "output limit of 1 MiB");
    assert_eq!((run.stdout.len() + run.stderr.len()) as u64, MIB);

    let five = |code| bash(code).with_limits(|limits| limits.output_bytes = Some(5));
    assert_eq!(executor.run(five("printf 12345")).await.ok(), "12345");
    let over = executor.run(five("printf 123456")).await;
    over.expect(Outcome::OutputLimit, "");
    assert_eq!(over.out(), "12345");
}

#[tokio::test]
async fn the_share_of_the_processor_is_set_on_the_cgroup() {
    let read =
        "cd /sys/fs/cgroup; cat cpu.max 2>/dev/null || echo $(cat cpu/cpu.cfs_{quota,period}_us)";
    let request = bash(read).with_limits(|limits| limits.cpu_millicores = Some(500));
    assert_eq!(
        Executor::start("").run(request).await.ok(),
        "50000 100000\n"
    );
}

#[tokio::test]
async fn usage_is_the_programs_own() {
    let executor = Executor::start("");
    let work = "import time\nx = b'x' * 80 * 2**20\nopen('f', 'wb').write(x[:5 * 2**20])\nopen('f', 'rb').read()\n\
                while time.process_time() < 0.5: pass";
    let run = executor.run(python(work)).await;
    run.ok();
    let usage = run.result.usage.unwrap();
    assert!(as_seconds(usage.cpu_time) >= 0.45, "{usage:?}");
    assert!(
        (80 * MIB..120 * MIB).contains(&usage.peak_memory_bytes),
        "{usage:?}"
    );
    for bytes in [usage.read_bytes, usage.written_bytes, usage.disk_bytes] {
        assert!((5 * MIB..6 * MIB).contains(&bytes), "{usage:?}");
    }

    // Neither the files that it was given nor the supervisor's work on them count.
    let idle = bash(":").with_program(|it| it.files = vec![file("data", vec![0; 20 << 20])]);
    let usage = executor.run(idle).await.result.usage.unwrap();
    assert!(
        usage.peak_memory_bytes < 16 * MIB && usage.read_bytes < MIB,
        "{usage:?}"
    );
    assert_eq!(usage.written_bytes, 0);
}
