//! A host that cannot make cells, and supervisors that die while they hold one.

use serde_json::{Value, json};

use crate::{
    prelude::*,
    proxy::{Edit, Proxy},
};

/// With part of its /proc hidden, the kernel refuses a container a new one.
const MASK_PROC: Edit = Edit {
    path: "/containers/create",
    request: |container| container["HostConfig"]["MaskedPaths"] = json!(["/proc/keys"]),
    response: |_: &mut Value| {},
};

#[tokio::test]
async fn where_the_host_refuses_cells_each_run_and_case_gets_a_new_container() {
    let (site, proxy) = (Site::new(OPEN), Proxy::new());
    proxy.edit(MASK_PROC);
    let executor = site.executor(&proxy.config());
    let stub = executor.stub().await;
    // In a wiped container, process ids would go on counting.
    let is_new = "(($$ < 100)) && cat; for _ in {1..100}; do (:); done";
    for _ in 0..2 {
        let request = bash(is_new).with_stdin("new").with_key("k").in_cell();
        let run = execute(&stub, request).await.unwrap();
        assert_eq!(run.ok(), "new");
        assert_eq!(run.result.isolation(), pb::Isolation::Container);
    }
    let mut batch = echo_batch(program("bash", is_new), &["a", "b"]);
    batch.set_isolation(pb::Isolation::Cell);
    assert_eq!(judge(&stub, batch).await.unwrap().1.passed, 2);
    executor.expect_no_containers().await;

    let log = stop(executor.server).await;
    assert!(log.contains("a cell cannot mount /proc"), "{log}");
    let records = site.records("started");
    let recorded: Vec<_> = records.iter().map(|it| &it["isolation"]).collect();
    assert_eq!(recorded, ["container"; 3]);
}

#[test]
fn doctor_says_why_there_are_no_cells_and_what_to_do() {
    let (site, proxy) = (Site::new(OPEN), Proxy::new());
    std::fs::write(site.path("executor.toml"), proxy.config()).unwrap();
    let cells = || {
        let report = succeed(
            glovebox()
                .args(["doctor", "--config"])
                .arg(site.path("executor.toml")),
        );
        report
            .lines()
            .find(|line| line.contains(" cells "))
            .unwrap()
            .to_owned()
    };
    assert!(cells().starts_with("ok"));
    proxy.edit(MASK_PROC);
    let line = cells();
    for words in ["warn", "cannot mount /proc", "user.max_user_namespaces"] {
        assert!(line.contains(words), "{line}");
    }
}

#[tokio::test]
async fn a_supervisor_that_dies_fails_its_own_run_and_its_container_is_replaced() {
    let executor = Executor::start("");
    let stub = executor.stub().await;
    let request = endless(waiting().with_program(|it| it.args = strings(&["victim"]))).in_cell();
    for of_the_cell in [true, false] {
        let held = Held::start(stub.clone(), request.clone()).await.unwrap();
        let container = executor.container_of("victim");
        kill_supervisor(&container, of_the_cell);
        assert_broke_off(held.outcome().await, &["SANDBOX_FAILED"]);
        assert_eq!(executor.run(bash("echo on").in_cell()).await.ok(), "on\n");
        eventually("its container is removed", async || {
            !executor.containers().contains(&container)
        })
        .await;
    }
}

#[tokio::test]
async fn if_the_executor_is_killed_its_cells_die_too() {
    let executor = Executor::start("");
    executor.run(snippet("python", "pass").in_cell()).await.ok();
    let _held = Held::start(executor.stub().await, endless(waiting()).in_cell())
        .await
        .unwrap();
    assert_eq!(executor.containers().len(), 2);
    executor.signal(rustix::process::Signal::KILL);
    executor.expect_no_containers().await;
}
