//! What a policy grants at the executor.

use glovebox_client::pb::{self, Outcome};
use tonic::Code;

use crate::{prelude::*, support::eventually};

#[track_caller]
fn assert_denied<T: std::fmt::Debug>(outcome: Result<T, tonic::Status>, reason: &str) {
    assert_refused(outcome, Code::PermissionDenied, reason);
}

#[tokio::test]
async fn every_rpc_needs_its_own_grant() {
    let site = Site::new("'~client' = { rpcs = ['Execute'], languages = ['*'] }\n'~mute' = {}");
    let executor = site.executor("");
    let (client, mute) = (executor.stub().await, executor.stub_as("mute").await);
    let stranger = executor.stub_as("stranger").await;

    assert_denied(execute(&stranger, bash(":")).await, "CALLER_DENIED");
    assert_denied(execute(&mute, bash(":")).await, "RPC_DENIED");
    for outcome in [
        Held::start(client.clone(), waiting()).await.map(drop),
        (judge(&client, echo_batch(program("bash", "cat"), &["a"])).await).map(drop),
        open_session(&client, "bash").await.map(drop),
        upload(&client, "any", "a", "a").await,
        download(&client, "any").await.map(drop),
        delete_session(&client, "any").await,
        languages(&client).await.map(drop),
    ] {
        assert_denied(outcome, "RPC_DENIED");
    }
    assert!(site.records("started").is_empty());
    assert_eq!(executor.run(bash("echo hi")).await.ok(), "hi\n");
}

#[tokio::test]
async fn a_language_is_denied_under_any_name_and_in_any_call() {
    let site = Site::new("'~client' = { rpcs = ['*'], languages = ['python'] }");
    let executor = site.executor("");
    let client = executor.stub().await;
    let session = open_session(&client, "PY").await.unwrap();
    let with_checker = pb::ExecuteBatchRequest {
        checker: Some(program("bash", ":")),
        ..echo_batch(program("python", "pass"), &["a"])
    };

    for outcome in [
        execute(&client, snippet("SH", ":")).await.map(drop),
        Held::start(client.clone(), waiting()).await.map(drop),
        (judge(&client, echo_batch(program("bash", "cat"), &["a"])).await).map(drop),
        judge(&client, with_checker).await.map(drop),
        open_session(&client, "bash").await.map(drop),
        (execute(&client, bash(":").in_session(&session)).await).map(drop),
    ] {
        assert_denied(outcome, "LANGUAGE_DENIED");
    }
    let listed = languages(&client).await.unwrap();
    assert_eq!(Vec::from_iter(listed.iter().map(|it| &it.name)), ["python"]);
    let allowed = snippet("python3", "print(1)").in_session(&session);
    assert_eq!(executor.run(allowed).await.ok(), "1\n");
}

#[tokio::test]
async fn a_network_needs_the_policy_and_its_own_list_to_agree() {
    need_images(&["proxy"]);
    let site = Site::new(
        "'~client' = { rpcs = ['*'], languages = ['*'], networks = ['shared', 'private'] }
        '~offline' = { rpcs = ['*'], languages = ['*'] }",
    );
    let executor = site.executor(
        "pool.reuse_idle_timeout = '1h'
        networks.shared = { allow = ['allowed.invalid'] }
        networks.private = { allow = ['allowed.invalid'], callers = ['spiffe://glovebox/client/offline'] }",
    );
    let (client, offline) = (executor.stub().await, executor.stub_as("offline").await);
    let on =
        |network: &str| bash("echo ${http_proxy:+proxied}").with(|it| it.network = network.into());

    // One that does not exist is denied too, so that names cannot be probed for.
    for network in ["shared", "private", "absent"] {
        assert_denied(execute(&offline, on(network)).await, "NETWORK_DENIED");
    }
    assert_denied(execute(&client, on("private")).await, "NETWORK_DENIED");
    let session = pb::CreateSessionRequest {
        language: "bash".into(),
        network: "shared".into(),
        ..Default::default()
    };
    assert_denied(
        offline.clone().create_session(session).await,
        "NETWORK_DENIED",
    );
    assert_eq!(
        executor.run(on("shared").with_key("key")).await.ok(),
        "proxied\n"
    );
    let run = executor.run(on("shared").in_cell()).await;
    assert_eq!(run.ok(), "proxied\n");
    assert_eq!(run.result.isolation(), pb::Isolation::Container);
    // Its proxy cannot be wiped, so it is not kept for the key or the caller.
    executor.expect_no_containers().await;
    assert_eq!(site.records("started")[0]["network"], "shared");
}

#[tokio::test]
async fn ceilings_refuse_what_is_above_them_and_lower_the_defaults() {
    let site = Site::new(
        "[callers.'~client']
        rpcs = ['*']
        languages = ['bash']
        ceilings = { wall_time = '80s', cpu_time = '40s', memory = '64MiB', processes = 40, disk = '8MiB', output = '1KiB', cpu_millicores = 900 }
        [callers.'~greedy']
        rpcs = ['*']
        languages = ['bash']
        ceilings.wall_time = '1h'",
    );
    let executor = site.executor("");
    let client = executor.stub().await;
    type Raise = fn(&mut pb::Limits);
    let above: [(&str, Raise); 7] = [
        ("wall_time", |it| it.wall_time = seconds(81.0)),
        ("cpu_time", |it| it.cpu_time = seconds(41.0)),
        ("memory_bytes", |it| it.memory_bytes = Some(65 * MIB)),
        ("processes", |it| it.processes = Some(41)),
        ("disk_bytes", |it| it.disk_bytes = Some(9 * MIB)),
        ("output_bytes", |it| it.output_bytes = Some(KIB + 1)),
        ("cpu_millicores", |it| it.cpu_millicores = Some(901)),
    ];
    for (field, raise) in above {
        let request = bash(":").with_limits(raise);
        let batch = pb::ExecuteBatchRequest {
            limits: request.limits,
            ..echo_batch(program("bash", "cat"), &["a"])
        };
        let session = pb::CreateSessionRequest {
            language: "bash".into(),
            limits: request.limits,
            ..Default::default()
        };
        for refusal in [
            execute(&client, request).await.unwrap_err(),
            judge(&client, batch).await.unwrap_err(),
            client.clone().create_session(session).await.unwrap_err(),
        ] {
            expect_status(&refusal, Code::InvalidArgument, &format!("limits.{field}"));
        }
    }
    let long = bash(":").with_limits(|limits| limits.wall_time = seconds(301.0));
    let refusal = execute(&executor.stub_as("greedy").await, long).await;
    expect_status(&refusal.unwrap_err(), Code::InvalidArgument, "wall_time");

    let flood = executor.run(bash("yes")).await;
    flood.expect(Outcome::OutputLimit, "1 KiB");
    let hog = executor.run(bash("head -c 99M /dev/zero | tail")).await;
    hog.expect(Outcome::MemoryLimit, "64 MiB");
    let most = languages(&client).await.unwrap()[0].max_limits.unwrap();
    assert_eq!((most.processes, most.disk_bytes), (Some(40), Some(8 * MIB)));
}

#[tokio::test]
async fn concurrency_and_rate_hold_for_each_caller() {
    let site = Site::new(
        "'~*' = { rpcs = ['*'], languages = ['*'], concurrency = 1 }
        '~slow' = { rpcs = ['*'], languages = ['*'], rate = '1/h' }",
    );
    let executor = site.executor("");
    let quick = || bash("echo hi").with_key("key");
    let held = Held::start(executor.stub().await, waiting().with_key("key")).await;
    let refusal = execute(&executor.stub().await, quick()).await;
    assert_refused(refusal, Code::ResourceExhausted, "CONCURRENCY_LIMITED");

    let slow = executor.stub_as("slow").await;
    assert_eq!(execute(&slow, quick()).await.unwrap().ok(), "hi\n");
    for _ in 0..20 {
        let refusal = execute(&slow, quick()).await;
        assert_refused(refusal, Code::ResourceExhausted, "RATE_LIMITED");
    }
    held.unwrap().finish("").await.unwrap().ok();
    assert_eq!(executor.run(quick()).await.ok(), "hi\n");

    stop(executor.server).await;
    let counts = ["RATE_LIMITED", "CONCURRENCY_LIMITED"].map(|reason| site.counted(reason));
    assert_eq!((counts, site.records("refused").len()), ([20, 1], 0));
}

#[tokio::test]
async fn policy_and_certificates_reload_under_a_run_and_a_revoked_caller_is_refused() {
    let site = Site::new(OPEN);
    let executor = site.executor("");
    let (client, other) = (executor.stub().await, executor.stub_as("other").await);
    let held = Held::start(client.clone(), waiting()).await.unwrap();
    let session = open_session(&other, "bash").await.unwrap();
    let in_session = async || execute(&other, bash(":").in_session(&session)).await;

    site.set_policy("'*'.rpcs = 'all'");
    let is_logged = async || executor.log().contains("the old state stays in force");
    eventually("the fault is logged", is_logged).await;
    in_session().await.unwrap().ok();

    site.set_policy("'*' = { rpcs = ['*'], languages = ['python'] }");
    site.pki.certs(&["renew", "executor"]);
    site.pki.certs(&["revoke", "client"]);
    let probe = async || delete_session(&client, "none").await;
    eventually("both have taken effect", async || {
        in_session().await.is_err() && probe().await.unwrap_err().code() != Code::NotFound
    })
    .await;
    assert_denied(in_session().await, "LANGUAGE_DENIED");
    assert_refused(probe().await, Code::Unauthenticated, "CERTIFICATE_REFUSED");
    assert_eq!(held.finish("on\n").await.unwrap().ok(), "up\non\n");
    // A policy's record is not waited for, so the trail is read once it is closed.
    stop(executor.server).await;
    assert_eq!(site.records("policy").len(), 2);
}
