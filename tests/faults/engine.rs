//! An engine that stops, hangs, restarts, or cannot enforce a limit.

use serde_json::{Value, json};
use tokio::time::timeout;

use crate::{
    prelude::*,
    proxy::{Edit, Proxy},
};

/// Ready containers, and time limits so long that only noticing the fault can end a call.
const CONFIG: &str = "engine.timeout = '10m'\n[pool]\nmin_ready = 3\nmax_ready = 3";

/// Every kind of call that needs a container is refused as never started.
async fn assert_all_are_refused(client: &Stub) {
    let batch = echo_batch(program("bash", "cat"), &["a"]);
    let calls = async {
        tokio::join!(
            execute(client, endless(bash(":"))),
            judge(client, batch),
            open_session(client, "bash"),
        )
    };
    let (run, batch, session) = timeout(HANG_TIMEOUT, calls).await.expect("no call hangs");
    for outcome in [run.map(drop), batch.map(drop), session.map(drop)] {
        assert_refused(outcome, Code::Unavailable, "ENGINE_UNAVAILABLE");
    }
}

/// Gives the containers that there are, once the pool has filled beside the `busy` ones.
async fn fill_pool(executor: &Executor, busy: usize) -> Vec<String> {
    let label = format!("label=dev.glovebox.instance={}", executor.instance);
    let running = || {
        docker(&["ps", "--quiet", "--filter", &label])
            .lines()
            .count()
    };
    eventually("the pool is full", async || running() >= busy + 3).await;
    executor.containers()
}

async fn assert_recovers(executor: &Executor, old: &[String]) {
    health_becomes(executor, true).await;
    assert_eq!(executor.run(bash("echo back")).await.ok(), "back\n");
    let are_gone = async || !executor.containers().iter().any(|id| old.contains(id));
    eventually("the old containers are removed", are_gone).await;
}

#[tokio::test]
async fn when_the_engine_stops_calls_fail_and_say_whether_code_ran_and_it_recovers_alone() {
    let (site, mut proxy) = (Site::new(OPEN), Proxy::new());
    let executor = site.executor(&(proxy.config() + CONFIG));
    let client = executor.stub().await;
    let session = open_session(&client, "bash").await.unwrap();
    let held = Held::start(client.clone(), endless(waiting()))
        .await
        .unwrap();
    let id = held.run.execution_id.clone();
    let old = fill_pool(&executor, 2).await;

    proxy.stop();
    let outcome = timeout(HANG_TIMEOUT, held.outcome()).await.unwrap();
    assert_broke_off(outcome, &["ENGINE_UNAVAILABLE"]);
    assert_all_are_refused(&client).await;
    health_becomes(&executor, false).await;
    assert_all_are_refused(&client).await;

    proxy.start();
    assert_recovers(&executor, &old).await;
    let lost = execute(&client, bash(":").in_session(&session)).await;
    assert_refused(lost, Code::NotFound, "SESSION_NOT_FOUND");
    stop(executor.server).await;
    assert_eq!(site.show(&["--id", &id])[1]["code_started"], true);
    assert_eq!(site.show(&["--id", &session])[1]["outcome"], "lost");
}

#[tokio::test]
async fn when_the_engine_hangs_no_call_hangs_with_it_and_it_recovers_alone() {
    let (site, proxy) = (Site::new(OPEN), Proxy::new());
    let executor = site.executor(&(proxy.config() + CONFIG));
    let client = executor.stub().await;
    let held = Held::start(client.clone(), endless(waiting()))
        .await
        .unwrap();
    let old = fill_pool(&executor, 1).await;

    proxy.set_hung(true);
    // Each of these takes a ready container before anyone knows.
    let (outcome, ()) = tokio::join!(
        timeout(HANG_TIMEOUT, held.outcome()),
        assert_all_are_refused(&client)
    );
    assert_broke_off(outcome.unwrap(), &["ENGINE_UNAVAILABLE"]);
    health_becomes(&executor, false).await;
    assert_all_are_refused(&client).await;

    proxy.set_hung(false);
    assert_recovers(&executor, &old).await;
}

#[tokio::test]
async fn after_a_restart_too_quick_to_notice_no_dead_container_is_served() {
    let (site, mut proxy) = (Site::new(OPEN), Proxy::new());
    let executor = site.executor(&(proxy.config() + CONFIG));
    let keyed = || bash("echo hi").with_key("key");
    executor.run(keyed()).await.ok();
    let old = fill_pool(&executor, 1).await;

    proxy.stop();
    proxy.start();
    for request in [keyed(), bash("echo hi")] {
        // A check of the engine may have fallen in the gap.
        health_becomes(&executor, true).await;
        assert_eq!(executor.run(request).await.ok(), "hi\n");
    }
    assert_recovers(&executor, &old).await;
}

#[test]
fn it_refuses_to_start_on_an_engine_that_cannot_enforce_a_limit() {
    let (pki, proxy) = (Pki::new(), Proxy::new());
    let config = pki.path("executor.toml");
    let server = "[server]\nlisten = '127.0.0.1:0'\ntls = { ca = 'ca.pem', cert = 'executor.pem', key = 'executor.key' }";
    std::fs::write(&config, proxy.config() + server).unwrap();
    let keep: fn(&mut Value) = |_| {};
    let info = |response| Edit {
        path: "/info",
        request: keep,
        response,
    };
    let create = |request, response| Edit {
        path: "/containers/create",
        request,
        response,
    };
    for (edit, words) in [
        (info(|it| it["MemoryLimit"] = false.into()), "memory limits"),
        (info(|it| it["SwapLimit"] = false.into()), "swap limits"),
        (info(|it| it["CpuCfsQuota"] = false.into()), "CPU quotas"),
        (info(|it| it["PidsLimit"] = false.into()), "process limits"),
        (info(|it| it["SecurityOptions"] = json!([])), "seccomp"),
        (
            create(keep, |it| it["Warnings"] = json!(["Limitation discarded."])),
            "discarded",
        ),
        // It says nothing, and leaves the limit out. Only the supervisor runs in such a container.
        (
            create(|it| it["HostConfig"]["PidsLimit"] = 0.into(), keep),
            "its process limit",
        ),
        (
            create(
                |it| {
                    (it["HostConfig"]["Memory"], it["HostConfig"]["MemorySwap"]) =
                        (0.into(), 0.into())
                },
                keep,
            ),
            "its memory limit",
        ),
    ] {
        proxy.edit(edit);
        let mut start = command("timeout");
        start.args(["90", EXECUTOR, "--config"]).arg(&config);
        let output = start.current_dir(pki.dir()).output().unwrap();
        let said = stderr(&output);
        assert_eq!(
            (output.status.code(), stdout(&output)),
            (Some(2), String::new()),
            "{said}"
        );
        assert!(
            said.contains("cannot enforce") && said.contains(words),
            "{said}"
        );
    }
}
