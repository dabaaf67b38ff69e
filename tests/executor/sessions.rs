//! Sessions: files and interpreter state that last between runs.

use std::collections::BTreeMap;

use tonic::Status;

use crate::prelude::*;

struct Session {
    stub: Stub,
    id: String,
}

impl Session {
    async fn open(executor: &Executor, language: &str) -> Self {
        let request = pb::CreateSessionRequest {
            language: language.into(),
            ..Default::default()
        };
        Self::create(executor.stub().await, request).await.unwrap()
    }

    async fn create(mut stub: Stub, request: pb::CreateSessionRequest) -> Result<Self, Status> {
        let id = stub.create_session(request).await?.into_inner().session_id;
        Ok(Self { stub, id })
    }

    async fn send(&self, request: pb::ExecuteRequest) -> Result<Run, Status> {
        run(&mut self.stub.clone(), request.in_session(&self.id)).await
    }

    async fn run(&self, code: &str) -> Run {
        self.send(snippet("", code)).await.unwrap()
    }

    /// The value of the snippet's last expression.
    async fn value(&self, code: &str) -> String {
        let run = self.run(code).await;
        run.ok();
        String::from_utf8_lossy(run.displays.get("text/plain").map_or(&[], |text| text)).into()
    }

    async fn briefly(&self, code: &str) -> Run {
        let request = snippet("", code).with_limits(|limits| limits.wall_time = seconds(2.0));
        self.send(request).await.unwrap()
    }

    async fn write(&self, path: &str, data: &[u8], complete: bool) -> Result<(), Status> {
        let mut chunks: Vec<_> = data
            .chunks(512 << 10)
            .map(|data| pb::FileChunk {
                path: path.into(),
                data: data.to_vec().into(),
                ..Default::default()
            })
            .collect();
        chunks.last_mut().unwrap().last = complete;
        let id = self.id.clone();
        let requests = chunks.into_iter().map(move |chunk| pb::WriteFilesRequest {
            session_id: id.clone(),
            chunk: Some(chunk),
            ..Default::default()
        });
        self.stub
            .clone()
            .write_files(tokio_stream::iter(requests))
            .await
            .map(drop)
    }

    async fn read(&self, glob: &str) -> BTreeMap<String, Vec<u8>> {
        let request = pb::ReadFilesRequest {
            session_id: self.id.clone(),
            globs: strings(&[glob]),
            ..Default::default()
        };
        let mut responses = self
            .stub
            .clone()
            .read_files(request)
            .await
            .unwrap()
            .into_inner();
        let mut files = BTreeMap::<_, Vec<u8>>::new();
        while let Some(chunk) = responses.message().await.unwrap().and_then(|it| it.chunk) {
            files
                .entry(chunk.path)
                .or_default()
                .extend_from_slice(&chunk.data);
        }
        files
    }

    async fn delete(&self) -> Result<(), Status> {
        let request = pb::DeleteSessionRequest {
            session_id: self.id.clone(),
        };
        self.stub.clone().delete_session(request).await.map(drop)
    }
}

#[tokio::test]
async fn python_keeps_variables_and_imports_through_exceptions() {
    let executor = Executor::start("");
    let session = Session::open(&executor, "python").await;
    assert_eq!(session.value("import math\nx = 16").await, "");
    let failed = session.run("y = 2\n1 / 0").await;
    assert_eq!(
        (failed.result.exit_code, failed.result.state_lost),
        (Some(1), false)
    );
    assert!(failed.err().contains("ZeroDivisionError") && !failed.err().contains("interpreter.py"));
    assert_eq!(session.run("def (").await.result.exit_code, Some(1));
    assert_eq!(session.run("exit(3)").await.result.exit_code, Some(3));
    assert_eq!(
        session
            .value("import asyncio\nawait asyncio.sleep(0)\nmath.sqrt(x) + y")
            .await,
        "6.0"
    );
    for word in ["one", "two"] {
        let echoed = session
            .send(snippet("", "print(input())").with_stdin(word))
            .await;
        assert_eq!(echoed.unwrap().ok(), format!("{word}\n"));
    }
}

#[tokio::test]
async fn javascript_keeps_variables_and_imports_through_exceptions() {
    let executor = Executor::start("");
    let session = Session::open(&executor, "javascript").await;
    session
        .run("const path = require('path'); let x = 1; function next() { return ++x }")
        .await
        .ok();
    let failed = session.run("throw new Error('thrown')").await;
    assert!(
        failed.result.exit_code == Some(1) && failed.err().contains("thrown"),
        "{failed:?}"
    );
    session
        .run("import os from 'node:os'; const y = await Promise.resolve(next())")
        .await
        .ok();
    assert_eq!(
        session
            .value("[path.basename('/a/b'), y, os.EOL.length]")
            .await,
        "[ 'b', 2, 1 ]"
    );
    assert_eq!(session.run("const y = 5; console.log(y)").await.ok(), "5\n");
    session
        .briefly("for (;;);")
        .await
        .expect(Outcome::WallTimeLimit, "");
    assert_eq!(session.value("6 * 7").await, "42");
}

#[tokio::test]
async fn a_timed_out_run_keeps_the_files_and_says_whether_state_was_lost() {
    let executor = Executor::start("");
    let session = Session::open(&executor, "python").await;
    session
        .run("import signal, time\nx = 1\nopen('f', 'w').write('kept')")
        .await
        .ok();
    let interrupted = session.briefly("time.sleep(600)").await;
    interrupted.expect(Outcome::WallTimeLimit, "");
    assert_eq!(
        session.run("x").await.result.succeeded,
        !interrupted.result.state_lost
    );

    let killed = session
        .briefly("import signal, time\nsignal.signal(2, signal.SIG_IGN); time.sleep(600)")
        .await;
    killed.expect(Outcome::WallTimeLimit, "variables are lost");
    assert!(killed.result.state_lost);
    assert_eq!(
        session.value("'x' in globals(), open('f').read()").await,
        "(False, 'kept')"
    );

    let hog = session
        .run("x = []\nwhile True: x.append(b'x' * 2**20)")
        .await;
    hog.expect(Outcome::MemoryLimit, "variables are lost");
    assert_eq!(session.value("open('f').read()").await, "'kept'");
}

#[tokio::test]
async fn plots_and_tables_come_as_displays() {
    let executor = Executor::start("");
    let session = Session::open(&executor, "python-data").await;
    let run = session
        .run("import pandas\nt = pandas.DataFrame({'a': [1, 3]})\nt.plot()\nt")
        .await;
    run.ok();
    assert_eq!(
        Vec::from_iter(run.displays.keys()),
        ["image/png", "text/html", "text/plain"]
    );
    let picture = &run.displays["image/png"];
    assert!(picture.starts_with(b"\x89PNG") && picture.ends_with(b"IEND\xae\x42\x60\x82"));

    let code = "import matplotlib.pyplot as plt, subprocess\nplt.switch_backend('agg')\n\
                for n in range(2): plt.plot([n, 5]); plt.show()\n\
                subprocess.check_call(['python', '-c', 'import pylab; pylab.figure()']);";
    let run = session.run(code).await;
    run.ok();
    let pictures = run.displays["image/png"].windows(4);
    assert_eq!(pictures.filter(|bytes| bytes == b"\x89PNG").count(), 2);
}

#[tokio::test]
async fn large_files_go_in_and_out_and_the_shell_shares_the_directory() {
    let executor = Executor::start("");
    let session = Session::open(&executor, "python").await;
    let data: Vec<u8> = (0..=250).cycle().take(40 << 20).collect();
    session.write("in/data", &data, true).await.unwrap();
    session
        .send(bash("mv in/data moved; echo 1 > note"))
        .await
        .unwrap()
        .ok();
    assert!(session.read("m*").await == [("moved".into(), data)].into());

    let changed = snippet("", "open('new', 'w').write(open('note').read());")
        .with(|it| it.collect = strings(&["**"]));
    assert_eq!(
        Vec::from_iter(session.send(changed).await.unwrap().files.keys()),
        ["new"]
    );
}

#[tokio::test]
async fn a_failed_upload_loses_nothing_and_follows_no_link() {
    let executor = Executor::start("");
    let limits = Some(pb::Limits {
        disk_bytes: Some(2 * MIB),
        ..patient()
    });
    let request = pb::CreateSessionRequest {
        language: "bash".into(),
        limits,
        ..Default::default()
    };
    let session = Session::create(executor.stub().await, request)
        .await
        .unwrap();
    session.run("echo old > a; ln -s /tmp link").await.ok();
    expect_status(
        &session.write("a", b"new", false).await.unwrap_err(),
        Code::InvalidArgument,
        "last chunk",
    );
    expect_status(
        &session
            .write("a", &vec![0; 3 << 20], true)
            .await
            .unwrap_err(),
        Code::ResourceExhausted,
        "\"a\"",
    );
    expect_status(
        &session.write("../a", b"x", true).await.unwrap_err(),
        Code::InvalidArgument,
        "chunk.path",
    );
    expect_status(
        &session.write("link/a", b"x", true).await.unwrap_err(),
        Code::FailedPrecondition,
        "link/a",
    );
    assert_eq!(
        session.run("cat a; ls -A . | xargs; ls /tmp").await.ok(),
        "old\na link\n"
    );
}

#[tokio::test]
async fn a_compiled_language_keeps_its_files() {
    let executor = Executor::start("");
    let session = Session::open(&executor, "c").await;
    session.write("n.h", b"#define N 7\n", true).await.unwrap();
    let code = "#include <stdio.h>\n#include \"n.h\"\nint main() { fprintf(fopen(\"log\", \"a\"), \"%d\", N); }";
    session.run(code).await.ok();
    session
        .run("int main(")
        .await
        .expect(Outcome::CompileFailed, "");
    session.run(code).await.ok();
    assert_eq!(session.read("log").await["log"], b"77");
}

#[tokio::test]
async fn go_compiles_files_that_a_session_has_had_for_long() {
    let executor = Executor::start("");
    let session = Session::open(&executor, "go").await;
    let script = "echo 'package main; func main() { println(7) }' >a.go\n\
                  echo 'module m' >go.mod; touch -d yesterday *";
    session.send(bash(script)).await.unwrap().ok();
    let old = snippet("", "").with_program(|program| program.entrypoint = "a.go".into());
    let run = session.send(old).await.unwrap();
    assert_eq!((&*run.err(), &*run.compile_output), ("7\n", &b""[..]));
}

#[tokio::test]
async fn one_run_at_a_time_and_a_cancelled_one_leaves_the_session_usable() {
    let executor = Executor::start("");
    let session = Session::open(&executor, "bash").await;
    let long = endless(bash("touch f; echo up; sleep 600")).in_session(&session.id);
    let mut events = session
        .stub
        .clone()
        .execute(long)
        .await
        .unwrap()
        .into_inner();
    Run::default().read_until(&mut events, "up").await;
    expect_status(
        &session.send(bash("ls")).await.unwrap_err(),
        Code::Aborted,
        "busy",
    );
    drop(events);
    let listed = async || {
        session
            .send(bash("ls"))
            .await
            .is_ok_and(|run| run.ok() == "f\n")
    };
    eventually("the session is free", listed).await;
}

#[tokio::test]
async fn sessions_belong_to_their_creator_are_capped_and_expire() {
    let executor = Executor::start("sessions.per_caller = 1");
    let session = Session::open(&executor, "bash").await;
    let stranger = Session {
        stub: executor.stub_as("stranger").await,
        id: session.id.clone(),
    };
    for refusal in [
        stranger.send(bash("ls")).await.map(drop),
        stranger.write("a", b"a", true).await,
        stranger.delete().await,
    ] {
        expect_status(&refusal.unwrap_err(), Code::NotFound, "no such session");
    }
    let brief = pb::CreateSessionRequest {
        language: "bash".into(),
        idle_timeout: seconds(1.0),
        ..Default::default()
    };
    let second = Session::create(session.stub.clone(), brief.clone()).await;
    expect_status(
        &second.map(drop).unwrap_err(),
        Code::ResourceExhausted,
        "already has 1",
    );
    let more = bash("ls").with_limits(|limits| limits.memory_bytes = Some(99 * MIB));
    expect_status(
        &session.send(more).await.unwrap_err(),
        Code::InvalidArgument,
        "limits.memory_bytes",
    );
    session.delete().await.unwrap();

    let second = Session::create(session.stub.clone(), brief).await.unwrap();
    executor.expect_no_containers().await;
    for gone in [session, second] {
        expect_status(
            &gone.send(bash("ls")).await.unwrap_err(),
            Code::NotFound,
            "no such session",
        );
    }
}
