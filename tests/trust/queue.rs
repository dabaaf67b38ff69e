//! The executor's queue: turns between callers, and memory.

use futures_util::future::join_all;
use glovebox_client::pb;
use tokio::task::JoinHandle;
use tonic::{Code, Status};

use crate::prelude::*;

fn send(stub: &Stub, request: pb::ExecuteRequest) -> JoinHandle<Result<Run, Status>> {
    let stub = stub.clone();
    tokio::spawn(async move { execute(&stub, request).await })
}

#[tokio::test]
async fn a_flood_that_fills_the_queue_neither_shuts_another_caller_out_nor_keeps_it_waiting() {
    let site = Site::new(OPEN);
    let executor = site.executor("admission = { slots = 1, queue = 20 }");
    let (flooder, other) = (executor.stub().await, executor.stub_as("other").await);
    let quick = || bash("echo hi").with_key("key");
    let held = Held::start(flooder.clone(), waiting().with_key("key")).await;
    let flood: Vec<_> = (0..20).map(|_| send(&flooder, quick())).collect();
    gauge_reaches(&executor, "queue_depth", 20).await;
    let refusal = execute(&flooder, quick()).await;
    assert_refused(refusal, Code::ResourceExhausted, "QUEUE_FULL");

    // The flood gives up one place to the newcomer.
    let newcomer = send(&other, quick());
    let (displaced, _, flood) = futures_util::future::select_all(flood).await;
    assert_refused(displaced.unwrap(), Code::ResourceExhausted, "QUEUE_FULL");
    held.unwrap().finish("").await.unwrap();
    let id = newcomer.await.unwrap().unwrap().execution_id;
    for run in join_all(flood).await {
        assert_eq!(run.unwrap().unwrap().ok(), "hi\n");
    }
    let started = site.records("started");
    let place = started.iter().position(|record| record["id"] == id);
    assert!(place.unwrap() <= 2, "it ran at place {place:?} of 21");
}

#[tokio::test]
async fn the_memory_granted_never_adds_up_to_more_than_there_is() {
    let site = Site::new(OPEN);
    let executor = site.executor("admission = { slots = 8, memory = '1GiB' }");
    let client = executor.stub().await;
    let of = |size: u64| waiting().with_limits(|limits| limits.memory_bytes = Some(size * MIB));
    let session = |size: u64| pb::CreateSessionRequest {
        language: "bash".into(),
        limits: of(size).limits,
        ..Default::default()
    };
    let refusal = executor.refusal(of(1025)).await;
    expect_status(&refusal, Code::InvalidArgument, "limits.memory_bytes");

    let first = Held::start(client.clone(), of(600)).await.unwrap();
    let refusal = client.clone().create_session(session(600)).await;
    assert_refused(refusal, Code::ResourceExhausted, "MEMORY_FULL");
    let second = send(&client, of(600));
    gauge_reaches(&executor, "queue_depth", 1).await;
    assert_eq!(site.records("started").len(), 1);
    first.finish("").await.unwrap();
    assert_eq!(second.await.unwrap().unwrap().ok(), "up\n");

    // A session may last for hours, so its memory is not waited for.
    client.clone().create_session(session(600)).await.unwrap();
    let refusal = execute(&client, of(600)).await;
    assert_refused(refusal, Code::ResourceExhausted, "MEMORY_FULL");
}
