//! A verdict does not depend on the neighbours.

use futures_util::future::join_all;

use super::prelude::*;

/// Runs `count` of `request` at once, under the default configuration.
async fn crowd(request: pb::ExecuteRequest, count: usize) -> Vec<Run> {
    let executor = Executor::start("[pool]");
    join_all((0..count).map(|_| executor.run(request.clone()))).await
}

/// Pins a Bash script and all that it starts to one processor, so that eight of them are a crowd
/// on any machine. They share the first that the container may use.
fn on_one_processor(script: &str, wall_time: f64) -> pb::ExecuteRequest {
    let first = "$(grep -oP 'Cpus_allowed_list:\\s*\\K\\d+' /proc/self/status)";
    let code = format!("exec taskset --cpu-list {first} bash -c \"$1\"");
    snippet("python", "")
        .with_program(|program| program.command = strings(&["bash", "-c", &code, "bash", script]))
        .with_limits(|limits| limits.wall_time = seconds(wall_time))
}

#[tokio::test]
async fn time_spent_waiting_for_a_processor_is_not_wall_time() {
    let one_process = "exec python3 -c 'import time\nwhile time.process_time() < 1.5: pass'";
    // The 16th field of `stat` is the ended children's user time, and the 17th their system time.
    let many_processes =
        "while read -ra s < /proc/$$/stat; ((s[15] + s[16] < 100)); do /bin/true; done";
    for script in [one_process, many_processes] {
        let mut waited = 0.0;
        for run in crowd(on_one_processor(script, 5.0), 8).await {
            run.ok();
            let usage = run.result.usage.unwrap();
            assert!(as_seconds(usage.cpu_time) > 0.9, "{usage:?}");
            waited += as_seconds(usage.cpu_wait_time);
        }
        assert!(waited > 8.0, "{waited}");
    }
}

#[tokio::test]
async fn a_crowd_excuses_neither_sleep_nor_work() {
    let (sleepers, spinners) = tokio::join!(
        crowd(on_one_processor("sleep 600", 1.0), 2),
        crowd(on_one_processor("while :; do :; done", 1.0), 4),
    );
    for run in sleepers.iter().chain(&spinners) {
        // Not the limit on CPU time, which is a second more.
        run.expect(Outcome::WallTimeLimit, "wall time limit of 1 s");
    }
}

#[tokio::test]
async fn a_program_is_not_excused_for_its_own_threads_or_its_small_share() {
    let executor = Executor::start("");
    let spin = "for _ in {1..8}; do while :; do :; done & done; wait";
    for millicores in [1000, 100] {
        let request = bash(spin).with_limits(|limits| {
            limits.wall_time = seconds(2.0);
            limits.cpu_millicores = Some(millicores);
            // Twice what its share gives in that time.
            limits.cpu_time = seconds(4.0 * f64::from(millicores) / 1000.0);
        });
        executor
            .run(request)
            .await
            .expect(Outcome::WallTimeLimit, "2 s");
    }
}
