//! The budget for background processes.

use super::prelude::*;

/// Prints the container's CPU quota in millicores, as its own cgroup shows it.
const QUOTA: &str = "read quota _ < <(cat /sys/fs/cgroup/cpu.max /sys/fs/cgroup/cpu/cpu.cfs_quota_us 2>&-); echo $((quota / 100))";

#[tokio::test]
async fn busy_sessions_share_a_budget_that_idle_ones_and_runs_do_not_use() {
    // So small that even a machine with other work has more to give.
    let executor = Executor::start("admission.background_millicores = 32");
    let stub = executor.stub().await;
    let open = async || Session::open(&stub, "bash").await;
    let (first, second, idle) = (open().await, open().await, open().await);
    let held_to = async |session: &Session, share: Option<u32>| {
        let quota = format!("{}\n", share.unwrap_or(1000));
        eventually(&format!("its share is {share:?}"), async || {
            session.get().await.unwrap().background_millicores == share
                && session.read(&["quota"], None).await.unwrap() == [&*quota]
        })
        .await;
    };
    // It spins while there is a file `spin`, and reads its quota without starting a process.
    let worker = "exec 3<> <(:); while :; do
        { read quota _ < /sys/fs/cgroup/cpu.max || read quota < /sys/fs/cgroup/cpu/cpu.cfs_quota_us; } 2>&-
        [ $quota = \"$last\" ] || echo $((quota / 100)) > quota; last=$quota
        [ -e spin ] || read -t 0.5 -u 3; done";
    first.start(detached(worker)).await.unwrap();
    second.sh(&format!("({worker}) &")).await;
    idle.start(detached(worker)).await.unwrap();

    first.write(&[("spin", b"")], false).await.unwrap();
    held_to(&first, Some(32)).await;
    second.write(&[("spin", b"")], false).await.unwrap();
    held_to(&first, Some(16)).await;
    held_to(&second, Some(16)).await;
    held_to(&idle, None).await;
    expect_reason(
        Session::create(&stub, live("bash")).await,
        "BACKGROUND_CPU_FULL",
        "32 millicores",
    );
    expect_reason(idle.start(detached(":")).await, "BACKGROUND_CPU_FULL", "");

    // A run that a call waits for gets its session's whole limit.
    first
        .sh(&format!(
            "until [ $({QUOTA}) = 1000 ]; do sleep 0.05; done; rm spin"
        ))
        .await;
    held_to(&first, None).await;
    held_to(&second, Some(32)).await;
    second.delete().await.unwrap();
    eventually("there is room again", async || {
        idle.start(detached(":")).await.is_ok()
    })
    .await;
}
