//! The Rust client, with more runs than the executor takes.

use std::time::Duration;

use futures_util::future::join_all;
use glovebox_client::{
    Code, Replicas, Service, Status, never_started,
    pb::executor_service_client::ExecutorServiceClient, reason,
};
use tonic::Request;

use crate::{
    executor::{Executor, Run, With, seconds, snippet},
    site::{OPEN, Site, assert_refused, stop},
    support::HANG_TIMEOUT,
};

pub const SMALL_QUEUE: &str = "admission = { slots = 1, queue = 2, queue_timeout = '100ms' }\n\
                               languages.bash.limits.wall_time = '80s'";

type Client = ExecutorServiceClient<Replicas>;

fn client(executor: &Executor, patience: Duration) -> Client {
    let target = (executor.pki).target(Service::Executor, &executor.address, "client");
    glovebox_client::executor(target.patience(patience).balanced().unwrap())
}

async fn run(mut client: Client, script: String) -> Result<String, Status> {
    // With a reuse key, a run takes milliseconds.
    let events = client
        .execute(snippet("bash", &script).with_key("flood"))
        .await?;
    Ok(Run::default().read_all(events.into_inner()).await?.ok())
}

/// Takes the only slot until it is dropped.
async fn hold(executor: &Executor) -> impl Sized {
    let sleeper = snippet("bash", "sleep 270").with_limits(|it| it.wall_time = seconds(280.0));
    executor.stub().await.execute(sleeper).await.unwrap()
}

#[tokio::test]
async fn gathered_runs_all_give_their_results() {
    let executor = Executor::start(SMALL_QUEUE);
    // The first run alone outlasts the client's patience.
    let mut client = client(&executor, Duration::from_secs(2));
    let first = client.execute(snippet("bash", "sleep 3")).await.unwrap();
    let others = (0..12).map(|number| run(client.clone(), format!("echo {number}")));
    let (first, others) = tokio::join!(
        Run::default().read_all(first.into_inner()),
        join_all(others)
    );
    first.unwrap().ok();
    for (number, output) in others.into_iter().enumerate() {
        assert_eq!(output.unwrap(), format!("{number}\n"));
    }
}

#[tokio::test]
async fn a_thousand_runs_at_once_all_give_their_results() {
    let executor = Executor::start("admission = { slots = 4, queue_timeout = '1s' }");
    let client = client(&executor, HANG_TIMEOUT / 3);
    let runs = (0..1000).map(|number| run(client.clone(), format!("echo {number}")));
    for (number, output) in join_all(runs).await.into_iter().enumerate() {
        assert_eq!(output.unwrap(), format!("{number}\n"));
    }
}

#[tokio::test]
async fn time_in_the_queue_is_not_taken_from_patience() {
    let site = Site::new(OPEN);
    let executor = site.executor("admission.slots = 1\nadmission.queue_timeout = '2s'");
    let held = hold(&executor).await;
    let refusal = run(client(&executor, Duration::from_secs(1)), ":".into()).await;
    assert_refused(refusal, Code::ResourceExhausted, "QUEUE_TIMEOUT");
    drop(held);
    stop(executor.server).await;
    let tries = site.counted("QUEUE_TIMEOUT") + site.records("refused").len() as u64;
    assert_eq!(tries, 2);
}

#[tokio::test]
async fn a_stuck_executor_is_an_error_and_a_deadline_holds() {
    let executor = Executor::start(SMALL_QUEUE);
    let _held = hold(&executor).await;
    let hasty = client(&executor, Duration::from_secs(1));
    for outcome in join_all((0..20).map(|_| run(hasty.clone(), ":".into()))).await {
        let refusal = outcome.unwrap_err();
        assert!(never_started(&refusal), "{refusal:?}");
        assert!(
            reason(&refusal).unwrap().starts_with("QUEUE_"),
            "{refusal:?}"
        );
    }

    let mut request = Request::new(snippet("bash", ":"));
    request.set_timeout(Duration::from_millis(800));
    let mut patient = client(&executor, Duration::MAX);
    let outcome = tokio::time::timeout(HANG_TIMEOUT, patient.execute(request)).await;
    // The deadline may pass in a pause or in the queue, where either side may notice it first.
    let ends = [
        Code::ResourceExhausted,
        Code::DeadlineExceeded,
        Code::Cancelled,
    ];
    assert!(ends.contains(&outcome.unwrap().unwrap_err().code()));
}
