//! Live sessions and snapshots on two executors, through the Rust client and the command line.

use std::process::{Output, Stdio};

use glovebox_client::{never_started, reason};
use rustix::process::Signal;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    sync::watch,
};

use crate::{
    prelude::*,
    replicas::{Client, Fleet},
};

/// `glovebox session`, which is a new client each time.
fn session(fleet: &Fleet, address: &str, words: &str) -> Command {
    let mut command = fleet.replicas[0].server.glovebox();
    command.env("GLOVEBOX_EXECUTOR", address).arg("session");
    command.args(words.split(' '));
    command
}

fn ids(output: &Output, key: &str) -> Vec<String> {
    let rows: Value = serde_json::from_slice(&output.stdout).unwrap();
    items(&rows)
        .iter()
        .map(|row| text(&row[key]).into())
        .collect()
}

async fn open_live(client: &mut Client, snapshot_id: &str) -> pb::CreateSessionResponse {
    let request = pb::CreateSessionRequest {
        language: "bash".into(),
        live: true,
        snapshot_id: snapshot_id.into(),
        ..Default::default()
    };
    client.create_session(request).await.unwrap().into_inner()
}

async fn start_cat(client: &mut Client, id: &str) -> String {
    let request = pb::StartProcessRequest {
        request: Some(endless(snippet("bash", "cat; exit 3")).in_session(id)),
        keep_stdin_open: true,
        ..Default::default()
    };
    let started = client.start_process(request).await.unwrap().into_inner();
    started.process.unwrap().process_id
}

fn input(id: &str, process: &str, text: &'static str) -> pb::SendInputRequest {
    pb::SendInputRequest {
        session_id: id.into(),
        process_id: process.into(),
        stdin: text.into(),
        close_stdin: false,
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn every_call_finds_the_executor_that_holds_its_session_or_snapshot() {
    let fleet = Fleet::start(2, "");
    let mut client = fleet.client(&fleet.addresses());
    let made = open_live(&mut client, "").await;
    let id = made.session_id.as_str();
    let process = start_cat(&mut client, id).await;

    // Attaching returns before the process has anything to say.
    let attach = pb::AttachProcessRequest {
        session_id: id.into(),
        process_id: process.clone(),
        follow: true,
        ..Default::default()
    };
    let mut output = client.attach_process(attach).await.unwrap().into_inner();
    client.send_input(input(id, &process, "a")).await.unwrap();
    assert_eq!(output.message().await.unwrap().unwrap().next_offset, 1);
    let unknown = client.send_input(input(id, "none", "")).await.unwrap_err();
    assert_eq!(reason(&unknown).unwrap(), "PROCESS_NOT_FOUND");
    let save = pb::CreateSnapshotRequest {
        session_id: id.into(),
        ..Default::default()
    };
    let saved = client.create_snapshot(save).await.unwrap().into_inner();
    let snapshot = saved.snapshot.unwrap().snapshot_id;
    let copy = open_live(&mut client, &snapshot).await;
    assert_eq!(copy.executor_address, made.executor_address);
    for replica in &fleet.replicas {
        for reason in ["SESSION_NOT_FOUND", "SNAPSHOT_NOT_FOUND"] {
            let series = format!(r#"glovebox_errors_total{{reason="{reason}"}}"#);
            assert_eq!(metric(replica.probes, &series), 0.0);
        }
    }

    // Each command knows neither executor, and asks one of them first at random.
    let command = |words: &str| session(&fleet, &fleet.addresses(), words);
    for words in [
        "show ID",
        "extend ID",
        "mkdir ID /tmp/a",
        "put ID Cargo.toml --to /tmp/a",
        "mv ID /tmp/a /tmp/b",
        "ls ID /tmp/b",
        "stat ID /tmp/b/Cargo.toml",
        "rm ID -r /tmp/b",
        "ps ID",
        &format!("signal ID {process} CONT"),
        &format!("attach ID {process} --no-follow"),
        &format!("create --from {snapshot}"),
        &format!("snapshot delete {snapshot}"),
    ] {
        succeed(&mut command(&words.replace("ID", id)));
    }
    let again = command(&format!("snapshot delete {snapshot}"))
        .output()
        .unwrap();
    assert!(stderr(&again).contains("SNAPSHOT_NOT_FOUND"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_list_has_every_executors_entries_or_says_that_it_does_not() {
    let mut fleet = Fleet::start(2, "");
    let (mut sessions, mut snapshots) = (Vec::new(), Vec::new());
    for replica in fleet.replicas.iter().rev() {
        let line = |words: &str| {
            let printed = succeed(&mut session(&fleet, &replica.server.address, words));
            printed.trim().to_owned()
        };
        let id = line("create -l bash");
        snapshots.push(line(&format!("snapshot create {id}")));
        sessions.push(id);
    }
    let both = fleet.addresses();
    let list = |fleet: &Fleet, address: &str, what: &str| {
        let words = format!("{what} --format json");
        session(fleet, address, &words).output().unwrap()
    };
    let twice = format!("{both},127.0.0.1:{}", fleet.replicas[0].port);
    let whole = list(&fleet, &twice, "list");
    assert_eq!((whole.status.code(), stderr(&whole)), (Some(0), "".into()));
    assert_eq!(ids(&whole, "session_id"), sessions);
    assert_eq!(
        ids(&list(&fleet, &both, "snapshot list"), "snapshot_id"),
        snapshots
    );

    let (_wire, whole) = watch::channel(Wire::Whole);
    let balancer = relay(fleet.replicas[0].port, whole).await;
    assert!(stderr(&list(&fleet, &balancer, "list")).contains("behind a balancer"));

    let stopped = &mut fleet.replicas[1];
    stopped.server.signal(Signal::TERM);
    stopped.server.wait(HANG_TIMEOUT).unwrap();
    let missing = stopped.port.to_string();
    let part = list(&fleet, &both, "list");
    assert_eq!(part.status.code(), Some(2));
    assert_eq!(ids(&part, "session_id"), sessions[1..]);
    assert!(stderr(&part).contains("incomplete") && stderr(&part).contains(&missing));
    let lost = session(&fleet, &both, &format!("show {}", sessions[0]))
        .output()
        .unwrap();
    assert!(stderr(&lost).contains("SESSION_NOT_FOUND") && stderr(&lost).contains(&missing));
}

#[derive(Clone, Copy, PartialEq)]
enum Wire {
    Whole,
    /// Requests arrive, and their answers are held back.
    OneWay,
    Cut,
}

/// A way to `port` that the test can break. Gives its address.
async fn relay(port: u16, wire: watch::Receiver<Wire>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("localhost:{}", listener.local_addr().unwrap().port());
    let carry = move |mut near: TcpStream, mut wire: watch::Receiver<Wire>| async move {
        let mut far = TcpStream::connect(("127.0.0.1", port)).await?;
        let ((mut questions, mut back), (mut answers, mut onward)) = (near.split(), far.split());
        let state = wire.clone();
        let answer = async {
            let mut buffer = [0; 4096];
            while let count @ 1.. = answers.read(&mut buffer).await? {
                if *state.borrow() == Wire::Whole {
                    back.write_all(&buffer[..count]).await?;
                }
            }
            std::io::Result::Ok(())
        };
        tokio::select! {
            biased;
            _ = wire.wait_for(|wire| *wire == Wire::Cut) => Ok(()),
            _ = tokio::io::copy(&mut questions, &mut onward) => Ok(()),
            ended = answer => ended,
        }
    };
    tokio::spawn(async move {
        while let Ok((near, _)) = listener.accept().await {
            tokio::spawn(carry(near, wire.clone()));
        }
    });
    address
}

#[tokio::test(flavor = "multi_thread")]
async fn after_a_dropped_connection_attaching_resumes_and_input_is_not_repeated() {
    let fleet = Fleet::start(2, "");
    let [holder, other] = &fleet.replicas[..] else {
        unreachable!()
    };
    let mut direct = fleet.client(&holder.server.address);
    let id = open_live(&mut direct, "").await.session_id;
    let process = start_cat(&mut direct, &id).await;
    let (wire, state) = watch::channel(Wire::Whole);
    let addresses = format!(
        "{},{}",
        relay(holder.port, state).await,
        other.server.address
    );

    let attach = session(&fleet, &addresses, &format!("attach {id} {process}"));
    let mut attach = tokio::process::Command::from(attach);
    attach.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut attach = attach.kill_on_drop(true).spawn().unwrap();
    let mut lines = BufReader::new(attach.stdout.take().unwrap()).lines();
    let mut client = fleet.client(&addresses);
    client
        .send_input(input(&id, &process, "one\n"))
        .await
        .unwrap();
    assert_eq!(lines.next_line().await.unwrap().unwrap(), "one");

    wire.send_replace(Wire::OneWay);
    let request = input(&id, &process, "two\n");
    let sending = tokio::spawn(async move { client.send_input(request).await });
    eventually("the input has arrived", async || {
        let request = pb::ListProcessesRequest {
            session_id: id.clone(),
        };
        let listed = direct.list_processes(request).await.unwrap().into_inner();
        listed.processes[0].end_offset == 8
    })
    .await;
    let misses = || {
        metric(
            other.probes,
            r#"glovebox_errors_total{reason="SESSION_NOT_FOUND"}"#,
        )
    };
    let before = misses();
    wire.send_replace(Wire::Cut);
    assert!(!never_started(&sending.await.unwrap().unwrap_err()));
    eventually("the other executor has been asked", async || {
        misses() > before
    })
    .await;
    wire.send_replace(Wire::Whole);

    let last = pb::SendInputRequest {
        close_stdin: true,
        ..input(&id, &process, "three\n")
    };
    direct.send_input(last).await.unwrap();
    let mut rest = String::new();
    lines.into_inner().read_to_string(&mut rest).await.unwrap();
    let ended = attach.wait_with_output().await.unwrap();
    assert_eq!(rest, "two\nthree\n", "{}", stderr(&ended));
    assert_eq!(ended.status.code(), Some(3));
    assert!(stderr(&ended).contains("attaching again at offset 4"));
}
