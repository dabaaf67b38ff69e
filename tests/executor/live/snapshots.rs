//! Snapshots of a session's files.

use super::prelude::*;

#[tokio::test]
async fn each_new_session_gets_the_files_as_they_were() {
    let executor = Executor::start("");
    let stub = executor.stub().await;
    let request = live_with("python", |it| {
        it.processes = Some(77);
        it.disk_bytes = Some(16 * MIB);
    });
    let session = Session::create(&stub, request).await.unwrap();
    session.sh("mkdir -p a/b/empty ~/.config shut; head -c 3M /dev/urandom > a/random; ln a/random hard; ln -s /etc/passwd soft
        echo home > ~/.config/x; echo temp > /var/tmp/t; touch $'\\xff\\n'; touch -d @1000000000.25 a/b; chmod 751 a/b
        truncate -s 1G sparse; echo -n x | dd of=sparse bs=1 seek=999999 conv=notrunc status=none
        echo secret > shut/s; chmod 0 shut/s shut; mkfifo pipe").await;
    let describe = "find /work /tmp ~ ! -type p \\( -type l -printf '%p %l\\n' -o -printf '%p %m %n %T@\\n' \\) 2>&1 | sort
        cat a/random ~/.config/x /tmp/t | sha256sum; stat -c '%s %b' sparse; head -c 2M sparse | sha256sum";
    let before = session.sh(describe).await;
    let snapshot = session.snapshot(None).await.unwrap();
    assert_eq!(session.sh(describe).await, before);
    assert!(
        (3 * MIB..4 * MIB).contains(&snapshot.size_bytes),
        "{snapshot:?}"
    );
    session.delete().await.unwrap();

    for _ in 0..2 {
        let copy = Session::create(&stub, from_snapshot(&snapshot.snapshot_id))
            .await
            .unwrap();
        assert_eq!(copy.sh(describe).await, before);
        assert_eq!(
            copy.sh("chmod -R 700 shut; cat shut/s; rm -r a ~/.config")
                .await,
            "secret\n"
        );
        let described = copy.get().await.unwrap();
        assert_eq!(
            (
                described.live,
                &*described.language,
                described.limits.unwrap().processes
            ),
            (true, "python", Some(77))
        );
    }
    let small = pb::CreateSessionRequest {
        limits: Some(pb::Limits {
            disk_bytes: Some(MIB),
            ..Default::default()
        }),
        ..from_snapshot(&snapshot.snapshot_id)
    };
    expect_reason(Session::create(&stub, small).await, "DISK_FULL", "snapshot");
    assert_eq!(session_ids(&stub).await.unwrap().len(), 2);
}

#[tokio::test]
async fn a_snapshot_is_its_callers_alone_bounded_and_expiring() {
    let executor = Executor::start(
        "snapshots = { per_caller = 2, size_per_caller = '5MiB', size = '7MiB', max_lifetime = '1h' }",
    );
    let (stub, other) = (executor.stub().await, executor.stub_as("other").await);
    let (session, theirs) = (
        Session::create(&stub, plain("bash")).await.unwrap(),
        Session::open(&other, "bash").await,
    );
    session.sh("head -c 3M /dev/urandom > large").await;
    theirs.sh("head -c 4500K /dev/urandom > large").await;
    let id = session.snapshot(None).await.unwrap().snapshot_id;

    expect_reason(
        Session::create(&other, from_snapshot(&id)).await,
        "SNAPSHOT_NOT_FOUND",
        "",
    );
    expect_reason(delete_snapshot(&other, &id).await, "SNAPSHOT_NOT_FOUND", "");
    assert_eq!(snapshot_ids(&other).await.unwrap().len(), 0);
    expect_reason(
        theirs.snapshot(None).await,
        "SNAPSHOTS_FULL",
        "the executor has no room",
    );
    expect_reason(session.snapshot(None).await, "SNAPSHOTS_FULL", "5 MiB");
    expect_reason(
        session.snapshot(seconds(3601.0)).await,
        "INVALID_ARGUMENT",
        "lifetime",
    );
    session.sh("rm large").await;
    let second = session.snapshot(None).await.unwrap().snapshot_id;
    expect_reason(
        session.snapshot(None).await,
        "SNAPSHOTS_FULL",
        "2 snapshots",
    );
    assert_eq!(snapshot_ids(&stub).await.unwrap(), [&*id, &second]);

    let copy = Session::create(&stub, from_snapshot(&id)).await.unwrap();
    assert_eq!(copy.sh("wc -c < large").await, "3145728\n");
    assert!(!copy.get().await.unwrap().live);
    delete_snapshot(&stub, &id).await.unwrap();
    let brief = theirs.snapshot(seconds(1.0)).await.unwrap().snapshot_id;
    eventually("it expires", async || {
        snapshot_ids(&other).await.unwrap().is_empty()
    })
    .await;
    expect_reason(
        Session::create(&other, from_snapshot(&brief)).await,
        "SNAPSHOT_NOT_FOUND",
        "expired",
    );

    theirs
        .sh("rm large; mkdir -p $(printf 'd/%.0s' {1..200})")
        .await;
    expect_reason(theirs.snapshot(None).await, "SNAPSHOT_FAILED", "too deep");
}
