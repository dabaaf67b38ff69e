//! The calls on a session's files.

use super::prelude::*;

const NONE: [&str; 0] = [];

async fn session() -> (Executor, Session) {
    let executor = Executor::start("");
    let request = live_with("bash", |it| it.disk_bytes = Some(8 * MIB));
    let session = Session::create(&executor.stub().await, request)
        .await
        .unwrap();
    (executor, session)
}

#[tokio::test]
async fn files_are_written_read_and_listed_in_every_writable_directory() {
    let (_executor, session) = session().await;
    let paths = [
        "a/b",
        "/work/c",
        "~/d",
        "/tmp/e",
        "/var/tmp/f/g",
        "/dev/shm/h",
        "a/../i j",
        "./~",
    ];
    let files = paths.map(|path| (path, path.as_bytes()));
    assert_eq!(session.write(&files, true).await.unwrap(), NONE);
    assert_eq!(session.read(&paths, None).await.unwrap(), paths);
    assert_eq!(
        session.sh("cat ~/d /tmp/f/g 'i j'").await,
        "~/d/var/tmp/f/ga/../i j"
    );

    assert_eq!(session.list("", 1).await.unwrap(), ["a", "c", "i j", "./~"]);
    assert_eq!(
        session.list("/var/tmp/", 9).await.unwrap(),
        ["/var/tmp/e", "/var/tmp/f", "/var/tmp/f/g"]
    );
    session
        .sh("mkdir many; cd many; seq 3000 | xargs touch; touch $'\\xff'; mkdir -m 0 shut")
        .await;
    let listed = session.list("many", 2).await.unwrap();
    assert_eq!(
        listed[3000..],
        [
            "many/shut",
            "many/shut: PermissionDenied",
            "many/\u{fffd}: InvalidPath"
        ]
    );

    session
        .sh("chmod 751 c; touch -d @1000000000.5 c; ln -s c link; mkfifo pipe")
        .await;
    let stat = session
        .stat(&["c", "link", "pipe", "/var/tmp", "absent"], false)
        .await
        .unwrap();
    use pb::FileKind::{Directory, File, Link, Other};
    assert_eq!(
        Vec::from_iter(stat.files.iter().map(|it| it.kind())),
        [File, Link, Other, Directory]
    );
    let (file, link) = (&stat.files[0], &stat.files[1]);
    assert_eq!(
        (file.size_bytes, file.mode, &*link.link_target),
        (7, 0o751, "c")
    );
    assert_eq!(
        file.modify_time.unwrap().to_string(),
        "2001-09-09T01:46:40.500Z"
    );
    assert_eq!(failed(&stat.failures), ["absent: NotFound"]);
    assert_eq!(
        session.stat(&["link"], true).await.unwrap().files[0].kind(),
        File
    );

    let script = pb::WriteFilesRequest {
        session_id: session.id.clone(),
        chunk: Some(pb::FileChunk {
            path: "a/b".into(),
            last: true,
            executable: true,
            ..Default::default()
        }),
        ..Default::default()
    };
    session.sh("chmod 640 a/b").await;
    session
        .stub
        .clone()
        .write_files(tokio_stream::once(script))
        .await
        .unwrap();
    assert_eq!(session.sh("stat -c %a a/b").await, "750\n");

    // As a program's own write would, this keeps the link and the file's mode.
    session.write(&[("link", b"new")], false).await.unwrap();
    assert_eq!(
        session.sh("cat c; stat -c ' %a' c; readlink link").await,
        "new 751\nc\n"
    );
}

#[tokio::test]
async fn each_file_that_fails_has_its_reason_and_the_rest_are_served() {
    let (_executor, session) = session().await;
    session.sh("mkdir dir; echo -n old | tee file dir/inner locked >/dev/null; chmod 0 locked; mkfifo pipe; ln -s loop loop").await;
    let long = "x".repeat(1025);
    let bad = [
        "dir",
        "file/x",
        "locked",
        "pipe",
        "loop",
        "",
        "a\0",
        &long[..256],
        &long,
        "/etc/passwd",
    ];
    let reasons = [
        "IsDirectory",
        "NotDirectory",
        "PermissionDenied",
        "NotRegular",
        "InvalidPath",
        "InvalidPath",
        "InvalidPath",
        "InvalidPath",
        "InvalidPath",
        "Outside",
    ];
    let expected = Vec::from_iter(
        bad.iter()
            .zip(reasons)
            .map(|(path, reason)| format!("{path}: {reason}")),
    );
    let mut files = bad.map(|path| (path, &b"new"[..])).to_vec();
    files.push(("good", b"new"));
    assert_eq!(session.write(&files, true).await.unwrap(), expected);
    let read = session
        .read(&[&bad[..], &["absent", "good"]].concat(), None)
        .await
        .unwrap();
    assert_eq!(
        read,
        [expected, strings(&["absent: NotFound", "new"])].concat()
    );
    assert_eq!(
        session.read(&["file"], Some(2)).await.unwrap(),
        ["file: TooLarge"]
    );
    expect_reason(
        session.write(&[("dir", b""), ("later", b"")], false).await,
        "WRITE_FAILED",
        "is a directory",
    );

    // The limit is for all the directories together, and a file that does not fit replaces nothing.
    let large = vec![b'x'; 5 << 20];
    let files = [
        ("/tmp/large", &large[..]),
        ("~/large", &large),
        ("file", &large.repeat(2)),
        ("small", b"a"),
    ];
    assert_eq!(
        session.write(&files, true).await.unwrap(),
        ["~/large: DiskFull", "file: DiskFull"]
    );
    assert_eq!(session.sh("cat file small; ls -A ~").await, "olda");

    assert_eq!(
        session
            .make_directories(&["x/y/z", "dir", "file", "file/x", "/opt/x"])
            .await
            .unwrap(),
        [
            "file: AlreadyExists",
            "file/x: NotDirectory",
            "/opt/x: Outside"
        ]
    );
    assert_eq!(
        session.list("file", 1).await.unwrap(),
        ["file: NotDirectory"]
    );
    let removed = session
        .remove(&["dir", "absent", "x/y/z", "pipe", "loop"], false)
        .await
        .unwrap();
    assert_eq!(removed, ["dir: NotEmpty", "absent: NotFound"]);
    let removed = session
        .remove(&["/work", "/var/tmp", "x/..", "~", "dir"], true)
        .await
        .unwrap();
    assert_eq!(
        removed,
        ["/work", "/var/tmp", "x/..", "~"].map(|path| format!("{path}: PermissionDenied"))
    );
    assert_eq!(
        session.list("", 9).await.unwrap(),
        ["file", "good", "locked", "small", "x", "x/y"]
    );

    expect_reason(
        session.remove(&["a"; 201], false).await,
        "INVALID_ARGUMENT",
        "limit of 200",
    );
    expect_reason(
        session.stat(&[&long.repeat(999)], false).await,
        "INVALID_ARGUMENT",
        "longer than",
    );
}

#[tokio::test]
async fn no_call_goes_through_a_link_to_the_outside() {
    let (_executor, session) = session().await;
    session.sh("ln -s /etc etc; ln -s ../etc/passwd file; ln -s /proc/1/fd/1 link; ln -s /proc/self/root/etc root; \
                mkdir -p tree /tmp/kept; touch /tmp/kept/a; ln -s /tmp/kept tree/in; ln -s /etc tree/out; ln -s /dev/null null").await;
    let outside = [
        "etc/passwd",
        "file",
        "link",
        "root/passwd",
        "null",
        "../etc/passwd",
        "/proc/1/environ",
        "/",
        "/absent/a",
    ];
    let expected = outside.map(|path| format!("{path}: Outside"));
    assert_eq!(session.read(&outside, None).await.unwrap(), expected);
    assert_eq!(
        failed(&session.stat(&outside, true).await.unwrap().failures),
        expected
    );
    let written = session
        .write(&outside.map(|path| (path, &b"x"[..])), true)
        .await
        .unwrap();
    assert_eq!(
        written,
        expected.map(|it| it.replace("/: Outside", "/: IsDirectory"))
    );
    assert_eq!(session.list("etc", 1).await.unwrap(), ["etc: Outside"]);
    assert_eq!(
        session.list("tree", 9).await.unwrap(),
        ["tree/in", "tree/out"]
    );
    let moved = session
        .rename(&[("etc/passwd", "a"), ("file", "etc/a")], false)
        .await
        .unwrap();
    assert_eq!(moved, ["etc/passwd: Outside", "etc/a: Outside"]);
    assert_eq!(
        session
            .remove(&["etc/passwd", "etc", "tree"], true)
            .await
            .unwrap(),
        ["etc/passwd: Outside"]
    );
    assert_eq!(session.list("/tmp/kept", 1).await.unwrap(), ["/tmp/kept/a"]);

    // A name that is a directory one moment and a link the next.
    let swap = "mkdir dir; echo -n inside > dir/passwd; ln -s /etc out; while :; do mv -T dir racing; mv -T racing dir; mv -T out racing; mv -T racing out; done";
    session.start(detached(swap)).await.unwrap();
    let mut seen = std::collections::BTreeSet::new();
    eventually("it has been seen as both", async || {
        seen.extend(session.read(&["racing/passwd"; 200], None).await.unwrap());
        seen.contains("inside") && seen.contains("racing/passwd: Outside")
    })
    .await;
    seen.retain(|it| it != "inside" && !it.starts_with("racing/passwd: "));
    assert_eq!(seen.len(), 0, "{seen:?}");
}

#[tokio::test]
async fn a_move_keeps_a_tree_whole_even_between_file_systems_and_loses_nothing_if_it_fails() {
    let (_executor, session) = session().await;
    let describe =
        "find . -printf '%p %y %m %n %l\\n' -type f -printf '%s %T@\\n' | sort; cat sub/a";
    session.sh("mkdir -p tree/sub; cd tree; seq 99999 > sub/a; ln sub/a hard; ln -s sub/a soft; chmod 750 sub/a; chmod 500 sub").await;
    let before = session.sh(&format!("cd tree; {describe}")).await;
    let moves = [
        ("tree", "new/tree"),
        ("new/tree", "/tmp/tree"),
        ("/tmp/tree", "~/deep/tree"),
    ];
    assert_eq!(session.rename(&moves, false).await.unwrap(), NONE);
    assert_eq!(
        session
            .sh(&format!(
                "ls -A /tmp /work/new | grep tree; cd ~/deep/tree; {describe}"
            ))
            .await,
        before
    );

    session
        .sh("echo -n a > a; echo -n b | tee b /tmp/b; head -c 5M /dev/zero > large")
        .await;
    let moves = [
        ("a", "b"),
        ("a", "/tmp/b"),
        ("absent", "c"),
        ("new", "new/inner"),
        ("large", "/tmp/large"),
        ("/work", "/tmp/w"),
    ];
    assert_eq!(
        session.rename(&moves, false).await.unwrap(),
        [
            "b: AlreadyExists",
            "/tmp/b: AlreadyExists",
            "absent: NotFound",
            "new/inner: InvalidPath",
            "/tmp/large: DiskFull",
            "/work: PermissionDenied"
        ]
    );
    assert_eq!(
        session
            .rename(&[("a", "/tmp/b"), ("b", "~/deep")], true)
            .await
            .unwrap(),
        ["~/deep: IsDirectory"]
    );
    assert_eq!(
        session.sh("cat b /tmp/b; ls -A . /tmp ~ | xargs").await,
        "ba.: b large new /home/sandbox: deep /tmp: b\n"
    );
}

#[tokio::test]
async fn a_session_that_is_not_live_has_the_calls_on_files_but_not_the_others() {
    let executor = Executor::start("");
    let session = Session::create(&executor.stub().await, plain("bash"))
        .await
        .unwrap();
    let refused = session
        .use_in_every_way()
        .await
        .into_iter()
        .filter_map(|(name, outcome)| {
            outcome
                .is_err()
                .then(|| expect_reason(outcome, "SESSION_NOT_LIVE", "live"))
                .map(|()| name)
        });
    assert_eq!(
        Vec::from_iter(refused).join(" "),
        "WriteFiles StartProcess ListProcesses AttachProcess SendInput SignalProcess ForwardPort"
    );
    session.sh("echo -n a > ~/a").await;
    assert_eq!(session.rename(&[("~/a", "b")], false).await.unwrap(), NONE);
    assert_eq!(
        session.read(&["/work/b", "/tmp/a"], None).await.unwrap(),
        ["a", "/tmp/a: NotFound"]
    );
    expect_reason(
        session.write(&[("/tmp/a", b"")], false).await,
        "INVALID_ARGUMENT",
        "absolute",
    );
}
