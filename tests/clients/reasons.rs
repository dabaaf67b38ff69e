//! The services' refusals, against the table of reasons in `docs/SPEC.md`.

use glovebox_client::{Service, never_started, pb, reason};
use tonic::Status;
use tonic_types::StatusExt;

use crate::{executor::*, support::Server};

/// `status` must have this reason, and the code and advice on retrying that its row gives.
#[track_caller]
fn assert_as_specified(status: &Status, name: &str) {
    assert_eq!(reason(status).as_deref(), Some(name), "{status:?}");
    let mut lines = include_str!("../../docs/SPEC.md").lines();
    let row = lines.find(|line| line.starts_with(&format!("| `{name}` |")));
    let cells = Vec::from_iter(
        row.unwrap()
            .split('|')
            .map(|cell| cell.trim_matches([' ', '`'])),
    );
    let code = format!("{:?}", status.code()).to_uppercase();
    assert_eq!(cells[2].replace('_', ""), code, "{name}");
    assert_eq!(
        cells[3] == "yes",
        status.get_details_retry_info().is_some(),
        "{name}"
    );
    assert_eq!(status.get_details_error_info().unwrap().domain, "glovebox");
}

#[track_caller]
fn assert_refused(status: &Status, name: &str) {
    assert_as_specified(status, name);
    assert!(never_started(status), "{status:?}");
}

#[tokio::test]
async fn refusals_have_the_specified_code_reason_and_trailer() {
    let executor = Executor::start(
        "admission = { slots = 1, queue_timeout = '200ms', memory = '1600MiB' }\n\
         sessions.per_caller = 1\n\
         languages.absent = { extends = 'bash', image = 'glovebox-test/absent' }",
    );
    let mut stub = executor.stub().await;
    let bash = |code| snippet("bash", code);
    let memory = |mebibytes| pb::Limits {
        memory_bytes: Some(mebibytes * MIB),
        disk_bytes: Some(MIB),
        ..patient()
    };
    let session = |mebibytes| pb::CreateSessionRequest {
        language: "bash".into(),
        limits: Some(memory(mebibytes)),
        ..Default::default()
    };
    let created = stub.create_session(session(1024)).await.unwrap();
    let id = &created.get_ref().session_id;
    for (mebibytes, name) in [(64, "TOO_MANY_SESSIONS"), (1024, "MEMORY_FULL")] {
        assert_refused(
            &stub.create_session(session(mebibytes)).await.unwrap_err(),
            name,
        );
    }

    let small = |request: pb::ExecuteRequest| request.with(|it| it.limits = Some(memory(64)));
    for (request, name) in [
        (bash(""), "INVALID_ARGUMENT"),
        (bash(":").in_session("none"), "SESSION_NOT_FOUND"),
        (small(snippet("absent", ":")), "IMAGE_MISSING"),
    ] {
        assert_refused(&executor.refusal(request).await, name);
    }

    executor.run(bash("mkdir taken").in_session(id)).await.ok();
    for (path, size, name) in [
        ("large", 2 << 20, "DISK_FULL"),
        ("taken", 1, "WRITE_FAILED"),
    ] {
        let upload = pb::WriteFilesRequest {
            session_id: id.clone(),
            chunk: Some(pb::FileChunk {
                path: path.into(),
                data: vec![0; size].into(),
                last: true,
                executable: false,
            }),
            ..Default::default()
        };
        let written = stub.write_files(tokio_stream::once(upload)).await;
        assert_refused(&written.unwrap_err(), name);
    }

    let long = bash("echo up; sleep 600").in_session(id);
    let mut events = stub.execute(long).await.unwrap().into_inner();
    Run::default().read_until(&mut events, "up").await;
    assert_refused(
        &executor.refusal(bash(":").in_session(id)).await,
        "SESSION_BUSY",
    );
    assert_refused(&executor.refusal(small(bash(":"))).await, "QUEUE_TIMEOUT");

    // Deleting a session ends its run, which has started, and so must not be sent again.
    let session_id = id.clone();
    stub.delete_session(pb::DeleteSessionRequest { session_id })
        .await
        .unwrap();
    let status = Run::default().read_all(events).await.unwrap_err();
    assert_as_specified(&status, "SESSION_NOT_FOUND");
    assert!(!never_started(&status));
}

#[tokio::test]
async fn identities_keys_and_deadlines_fail_as_specified() {
    let reviewer = Server::start(
        env!("CARGO_BIN_EXE_glovebox-review"),
        Service::Reviewer,
        "server.refused_identities = ['spiffe://glovebox/client/banned']",
    );
    let application = pb::ReviewRequest {
        program: Some(program("bash", ":")),
        ..Default::default()
    };
    for (caller, name) in [
        ("banned", "IDENTITY_REFUSED"),
        ("client", "CLEARANCE_UNAVAILABLE"),
    ] {
        let mut stub = glovebox_client::reviewer(reviewer.channel_as(caller).await);
        assert_refused(&stub.review(application.clone()).await.unwrap_err(), name);
    }

    let mistaken = (reviewer.pki).target(Service::Executor, &reviewer.address, "client");
    let mut stub = glovebox_client::executor(mistaken.balanced().unwrap());
    assert_refused(
        &stub.execute(snippet("bash", ":")).await.unwrap_err(),
        "UNREACHABLE",
    );

    let executor = Executor::start("calls.batch_time = '1s'");
    let batch = pb::ExecuteBatchRequest {
        program: Some(program("bash", "sleep 600")),
        cases: vec![pb::Case::default()],
        limits: Some(patient()),
        ..Default::default()
    };
    let judged = async {
        let mut events = executor
            .stub()
            .await
            .execute_batch(batch)
            .await?
            .into_inner();
        while events.message().await?.is_some() {}
        Ok(())
    };
    assert_as_specified(&judged.await.unwrap_err(), "DEADLINE_EXCEEDED");
}
