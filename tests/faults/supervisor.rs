//! A supervisor that has been taken over: it sends garbage, too much, lies, or nothing.

use std::time::Duration;

use futures_util::future::join_all;
use glovebox_supervisor::{
    frame::{self, MAX_DATA_BYTES, MAX_EVENT_BYTES},
    message::{Event, Exit, Killed, Report, Stream, Usage},
};
use tokio::time::timeout;

use crate::{
    live_session::Session,
    prelude::*,
    proxy::{Impostor, Proxy, Then},
};

const GARBAGE: &[u8] = b"\x05\0\0\0\xff\xff\xff\xff\xff";

fn frames(events: &[Event], data: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for event in events {
        frame::encode(&mut bytes, event, data);
    }
    bytes
}

fn says(bytes: impl Into<Vec<u8>>, then: Then) -> Impostor {
    Impostor {
        cue: String::new(),
        stream: 1,
        bytes: bytes.into(),
        then,
    }
}

/// Runs one program for each of `impostors`, which takes over as it starts, beside one that is left
/// alone. Afterwards their containers must be gone, although they had a reuse key.
async fn face<const N: usize>(
    mut impostors: [Impostor; N],
    wall_time: f64,
) -> [Result<Run, Status>; N] {
    let (site, proxy) = (Site::new(OPEN), Proxy::new());
    for (number, impostor) in impostors.iter_mut().enumerate() {
        impostor.cue = format!("cue-{number}-");
    }
    proxy.impersonate(impostors.to_vec());
    let executor = site.executor(&(proxy.config() + "pool.reuse_idle_timeout = '1h'"));
    let client = executor.stub().await;
    let bystander = Held::start(client.clone(), waiting()).await.unwrap();
    let runs = impostors.map(|impostor| {
        let request = bash(":")
            .with_key("key")
            .with_program(|program| program.args = vec![impostor.cue])
            .with_limits(|limits| limits.wall_time = seconds(wall_time));
        execute(&client, request)
    });
    let outcomes = timeout(HANG_TIMEOUT, join_all(runs)).await.unwrap();

    assert_eq!(bystander.finish("on\n").await.unwrap().ok(), "up\non\n");
    executor.expect_no_containers().await;
    assert!(executor.memory_bytes("VmHWM") < 200 * MIB);
    assert!(!stop(executor.server).await.contains("panicked"));
    assert_eq!(site.records("ended").len(), N + 1);
    site.assert_verifies();
    outcomes.try_into().unwrap()
}

#[tokio::test]
async fn a_broken_protocol_fails_that_call_alone() {
    let oversized = frames(&[Event::Output(Stream::Stdout)], &vec![0; MAX_EVENT_BYTES]);
    let impostors = [
        says(GARBAGE, Then::Wait),
        says([0xff; 4096], Then::Repeat),
        says(oversized, Then::Wait),
        says(frames(&[Event::Synced(None)], b""), Then::Wait),
        says(&GARBAGE[..6], Then::Close),
        Impostor {
            stream: 2,
            ..says([b'!'; 4096], Then::Repeat)
        },
    ];
    for outcome in face(impostors, 300.0).await {
        assert_broke_off(outcome, &["SANDBOX_FAILED"]);
    }
}

#[tokio::test]
async fn the_wall_time_holds_whether_it_says_nothing_or_never_stops_talking() {
    let excuse = Event::Times {
        run: Duration::ZERO,
        waited: Duration::MAX,
    };
    let chatter = [Event::Taken(u32::MAX), Event::Output(Stream::Stdout)];
    let impostors = [
        says([], Then::Wait),
        says(&GARBAGE[..6], Then::Wait),
        says(frames(&chatter, b"").repeat(100), Then::Repeat),
        says(frames(&[excuse], b"").repeat(100), Then::Repeat),
    ];
    for outcome in face(impostors, 1.0).await {
        outcome.unwrap().expect(Outcome::WallTimeLimit, "1 s");
    }
}

#[tokio::test]
async fn the_output_limit_holds_and_absurd_figures_break_nothing() {
    let flood = frames(
        &[Event::Output(Stream::Stdout)],
        &vec![b'y'; MAX_DATA_BYTES],
    );
    let report = Report {
        exit: Exit::Signal(i32::MIN),
        stopped: None,
        usage: Usage {
            wall_time: Duration::MAX,
            cpu_time: Duration::MAX,
            cpu_wait_time: Duration::MAX,
            peak_memory_bytes: u64::MAX,
            read_bytes: u64::MAX,
            written_bytes: u64::MAX,
            disk_bytes: u64::MAX,
        },
        out_of_memory: false,
        denied_a_process: false,
        disk_full: false,
        interpreter_alive: true,
        new_interpreter: true,
        warm_start: true,
        killed: Killed {
            with_run: u32::MAX,
            for_memory: u32::MAX,
            for_processes: u32::MAX,
        },
    };
    let lie = frames(&[Event::Ended(report)], b"");
    let [flooded, lied] = face([says(flood, Then::Repeat), says(lie, Then::Wait)], 80.0).await;
    let flooded = flooded.unwrap();
    flooded.expect(Outcome::OutputLimit, "1 MiB");
    assert_eq!(flooded.stdout.len() as u64, MIB);
    let result = lied.unwrap().result;
    assert!(!result.succeeded && result.usage.unwrap().wall_time.unwrap().seconds <= 80);
}

#[tokio::test]
async fn a_live_sessions_channels_hold_no_more_than_their_windows() {
    // The interpreter's channel is the first, and nobody reads it. The run's is the second.
    let (idle, own) = (Event::Channel(1), Event::Channel(2));
    let load = Event::BackgroundLoad {
        millicores: u32::MAX,
    };
    let cases = [
        (frames(std::slice::from_ref(&idle), b"x"), false),
        (frames(&[idle], b""), false),
        (frames(&[own], GARBAGE), false),
        (frames(&[Event::Synced(None)], b""), false),
        (frames(&[Event::Channel(9)], b"x"), true),
        (frames(&[load], b""), true),
    ];
    let (site, proxy) = (Site::new(OPEN), Proxy::new());
    let cue = |number| format!("cue-{number}-");
    let impostors = cases
        .iter()
        .enumerate()
        .map(|(number, (bytes, _))| Impostor {
            cue: cue(number),
            ..says(bytes.repeat(100), Then::Repeat)
        });
    proxy.impersonate(impostors.collect());
    let executor = site.executor(&proxy.config());
    let client = executor.stub().await;
    for (number, (_, only_chatters)) in cases.into_iter().enumerate() {
        let session = Session::open(&client, "bash").await;
        let request = bash(":")
            .with_program(|program| program.args = vec![cue(number)])
            .with_limits(|limits| {
                limits.wall_time = seconds(if only_chatters { 0.1 } else { 300.0 })
            });
        let outcome = timeout(HANG_TIMEOUT, session.send(request)).await.unwrap();
        match only_chatters {
            true => outcome.unwrap().expect(Outcome::WallTimeLimit, "too busy"),
            false => assert_broke_off(outcome, &["SANDBOX_FAILED", "SESSION_NOT_FOUND"]),
        }
        // Some are lost already.
        let _ = session.delete().await;
    }
    executor.expect_no_containers().await;
    assert!(executor.memory_bytes("VmHWM") < 200 * MIB);
    assert!(!stop(executor.server).await.contains("panicked"));
}

#[tokio::test]
async fn one_that_is_bad_from_the_start_gets_no_code() {
    let (site, proxy) = (Site::new(OPEN), Proxy::new());
    let executor = site.executor(&(proxy.config() + "engine.timeout = '20s'"));
    let client = executor.stub().await;
    for impostor in [
        says(GARBAGE, Then::Wait),
        says(frames(&[Event::Taken(0)], b""), Then::Repeat),
        says([], Then::Wait),
    ] {
        proxy.impersonate(vec![impostor]);
        let outcome = timeout(HANG_TIMEOUT, execute(&client, bash(":"))).await;
        assert_refused(outcome.unwrap(), Code::Unavailable, "SANDBOX_FAILED");
    }
    assert!(site.records("started").is_empty());
    proxy.impersonate(Vec::new());
    assert_eq!(executor.run(bash("echo hi")).await.ok(), "hi\n");
    executor.expect_no_containers().await;
}
