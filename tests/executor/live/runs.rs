//! Runs that overlap, and what a limit does to the other processes.

use futures_util::future::join_all;

use super::prelude::*;

const ASK_SERVER: &str = "curl --silent --retry 60 --retry-connrefused --retry-delay 1 -o /dev/null -w '%{http_code}' localhost:8123";

fn value(run: &Run) -> String {
    run.ok();
    String::from_utf8_lossy(&run.displays["text/plain"]).into()
}

#[tokio::test]
async fn commands_overlap_and_snippets_take_turns() {
    let executor = Executor::start("");
    let session = Session::open(&executor.stub().await, "python").await;
    // None of them can end unless all are running.
    let meet = |number| {
        let code = format!(
            "touch at{number}; until [ $(ls at? | wc -l) = 5 ]; do sleep 0.01; done; echo {number}"
        );
        session.send(bash(&code))
    };
    let met = join_all((0..5).map(meet)).await;
    assert_eq!(
        String::from_iter(met.into_iter().map(|run| run.unwrap().ok())),
        "0\n1\n2\n3\n4\n"
    );

    let waiting =
        "import os, time\nprint('up')\nwhile not os.path.exists('go'): time.sleep(0.01)\nx = 1";
    let (run, events) = session.hold(python(waiting)).await;
    let (first, second, _) = tokio::join!(
        run.read_all(events),
        session.send(python("x + 1")),
        session.sh("touch go")
    );
    first.unwrap().ok();
    assert_eq!(value(&second.unwrap()), "2");
}

#[tokio::test]
async fn compiled_programs_overlap_too() {
    let executor = Executor::start("");
    let session = Session::open(&executor.stub().await, "c").await;
    let program = |own, other| {
        let code = format!(
            "#include <stdio.h>\n#include <unistd.h>\nint main() {{ fclose(fopen(\"{own}\", \"w\")); \
             while (access(\"{other}\", 0)) usleep(9999); puts(\"{own}\"); }}"
        );
        session.send(snippet("c", &code).with(|it| it.working_directory = "/tmp".into()))
    };
    let (first, second) = tokio::join!(program("a", "b"), program("b", "a"));
    assert_eq!(first.unwrap().ok() + &second.unwrap().ok(), "a\nb\n");
    eventually("only this run's build directory is left", async || {
        session.sh("ls -A /dev/shm | wc -l").await == "1\n"
    })
    .await;
}

#[tokio::test]
async fn background_processes_run_between_calls_and_may_print() {
    let executor = Executor::start("");
    let session = Session::open(&executor.stub().await, "python").await;
    session.sh("python3 -m http.server 8123 &").await;
    session
        .sh("(until [ -e go ]; do sleep 0.01; done; seq 500000; touch from-shell) &")
        .await;
    let thread = "import os, threading, time
def work():
    while not os.path.exists('go'): time.sleep(0.01)
    print('x' * 3000000); open('from-thread', 'w')
threading.Thread(target=work).start()";
    session.send(python(thread)).await.unwrap().ok();
    // No run is in progress from here on.
    session.write(&[("go", b"")], false).await.unwrap();
    eventually("both have finished", async || {
        session
            .stat(&["from-shell", "from-thread"], false)
            .await
            .unwrap()
            .failures
            .is_empty()
    })
    .await;
    assert_eq!(session.sh(ASK_SERVER).await, "200");
}

#[tokio::test]
async fn a_limit_or_a_cancellation_ends_its_own_runs_processes_and_no_others() {
    let executor = Executor::start("");
    let session = Session::open(&executor.stub().await, "python").await;
    session.sh("sleep 601 & setsid nohup sleep 602 &").await;
    let popen =
        |time| format!("import subprocess, time; kept = subprocess.Popen(['sleep', '{time}'])");
    session.send(python(&popen(603))).await.unwrap().ok();
    let beside = session.hold(bash("echo up; sleep 604")).await;
    let others = "601 602 603 604";
    sleepers_become(&session, others).await;

    let escaping = "sleep 701 & setsid sleep 702 & (env -i setsid sleep 703 &)";
    type Limit = fn(&mut pb::Limits);
    let limited: [(&str, Limit, Outcome); 3] = [
        (
            "sleep 704",
            |it| it.wall_time = seconds(1.0),
            Outcome::WallTimeLimit,
        ),
        (
            "(while :; do :; done)",
            |it| it.cpu_time = seconds(0.3),
            Outcome::CpuTimeLimit,
        ),
        (
            "yes",
            |it| it.output_bytes = Some(MIB),
            Outcome::OutputLimit,
        ),
    ];
    for (code, limit, outcome) in limited {
        let run = session
            .send(bash(&format!("{escaping}; {code}")).with_limits(limit))
            .await
            .unwrap();
        run.expect(outcome, "limit");
        assert_eq!(run.result.other_processes_killed, 0);
        sleepers_become(&session, others).await;
    }
    for request in [
        bash(&format!("{escaping}; echo up; wait")),
        python(&format!("{}; print('up'); time.sleep(600)", popen(705))),
    ] {
        drop(session.hold(request).await);
        sleepers_become(&session, others).await;
    }

    // It ignores the interrupt, so the interpreter itself is killed.
    let stubborn = format!(
        "import signal; signal.signal(2, signal.SIG_IGN); {}; time.sleep(600)",
        popen(706)
    );
    let run = session
        .send(python(&stubborn).with_limits(|it| it.wall_time = seconds(3.0)))
        .await
        .unwrap();
    run.expect(Outcome::WallTimeLimit, "variables are lost");
    sleepers_become(&session, others).await;
    drop(beside);
}

#[tokio::test]
async fn a_run_is_not_charged_for_another_processs_cpu_time_or_files() {
    let executor = Executor::start("");
    let request = live_with("bash", |it| it.disk_bytes = Some(8 * MIB));
    let session = Session::create(&executor.stub().await, request)
        .await
        .unwrap();
    let bystander =
        bash("mkfifo done; echo up; read < done").with_limits(|it| it.cpu_time = seconds(0.5));
    let (run, events) = session.hold(bystander).await;

    let busy = bash("while :; do :; done").with_limits(|it| it.cpu_time = seconds(1.0));
    let busy = session.send(busy).await.unwrap();
    assert!(
        as_seconds(busy.result.usage.unwrap().cpu_time) >= 1.0,
        "{busy:?}"
    );
    let filling = session
        .bash("for at in /work /tmp ~; do head -c 7M /dev/zero > $at/large; done; sleep 600")
        .await;
    filling.expect(Outcome::DiskLimit, "8 MiB");
    let stalled = bash("sleep 600").with_limits(|it| it.wall_time = seconds(0.1));
    session
        .send(stalled)
        .await
        .unwrap()
        .expect(Outcome::WallTimeLimit, "delete some");
    session.sh("rm -f {/work,/tmp,~}/large; echo > done").await;
    run.read_all(events).await.unwrap().ok();
}

#[tokio::test]
async fn what_is_killed_in_the_background_is_reported_by_the_next_result() {
    let executor = Executor::start("");
    let request = live_with("python", |it| {
        it.memory_bytes = Some(128 * MIB);
        it.processes = Some(32);
    });
    let session = Session::create(&executor.stub().await, request)
        .await
        .unwrap();
    let next_report = async |words: &str| {
        eventually(words, async || {
            let result = session.bash(":").await.result;
            result.other_processes_killed > 0 && result.message.contains(words)
        })
        .await;
    };
    session.sh("sleep 601 &").await;
    let hog = "python3 -c 'b\"x\" * (1 << 30)'";
    session
        .bash(hog)
        .await
        .expect(Outcome::MemoryLimit, "128 MiB");
    session
        .sh(&format!("(until [ -e eat ]; do sleep 0.01; done; {hog}) &"))
        .await;
    session.write(&[("eat", b"")], false).await.unwrap();
    next_report("killed at its memory limit").await;

    session
        .sh("(until [ -e fork ]; do sleep 0.01; done; while :; do sleep 700 & done) &")
        .await;
    session.write(&[("fork", b"")], false).await.unwrap();
    next_report("filled the process limit").await;
    sleepers_become(&session, "601").await;

    session.send(python("x = 1")).await.unwrap().ok();
    session
        .sh("pkill -KILL python3; while pgrep python3; do sleep 0.01; done")
        .await;
    assert!(session.send(python("1")).await.unwrap().result.state_lost);
    assert!(!session.send(python("1")).await.unwrap().result.state_lost);
}

#[tokio::test]
async fn a_run_starts_in_its_working_directory_and_a_bad_one_is_named() {
    let executor = Executor::start("");
    let stub = executor.stub().await;
    let session = Session::open(&stub, "python").await;
    let within = |path: &str, request: pb::ExecuteRequest| {
        request.with(|it| it.working_directory = path.into())
    };
    for (path, expected) in [
        ("/usr/bin", "/usr/bin"),
        ("~", "/home/sandbox"),
        ("made/here", "/work/made/here"),
    ] {
        let request = request(project(
            "bash",
            &[("made/here/a.sh", "echo $PWD $(/bin/pwd)")],
        ));
        assert_eq!(
            session.send(within(path, request)).await.unwrap().ok(),
            format!("{expected} {expected}\n")
        );
    }
    let ask = || python("import os; os.getcwd()");
    assert_eq!(
        value(&session.send(within("/tmp", ask())).await.unwrap()),
        "'/tmp'"
    );
    assert_eq!(value(&session.send(ask()).await.unwrap()), "'/work'");

    for (path, cause) in [
        ("absent", "no such file"),
        ("made/here/a.sh", "not a directory"),
        ("/root", "permission denied"),
        ("a\0", "NUL"),
    ] {
        for request in [bash("touch /work/ran"), python("open('/work/ran', 'w')")] {
            expect_reason(
                session.send(within(path, request)).await,
                "INVALID_ARGUMENT",
                cause,
            );
        }
    }
    assert_eq!(session.list("", 1).await.unwrap(), ["made"]);
    expect_reason(
        run(&mut stub.clone(), within("/tmp", bash(":"))).await,
        "INVALID_ARGUMENT",
        "live session",
    );
}

#[tokio::test]
async fn a_command_has_a_home_long_arguments_and_the_sessions_variables() {
    let executor = Executor::start("");
    let session = Session::open(&executor.stub().await, "python").await;
    session.sh("mkdir -p ~/.local/bin; echo 'echo $# $PYTHONUNBUFFERED' > ~/.local/bin/own; chmod +x ~/.local/bin/own").await;
    assert_eq!(session.sh("bash --login -c own").await, "0 1\n");
    let with_arguments =
        |count| bash("own \"$@\"").with_program(|it| it.args = vec!["x".repeat(64 << 10); count]);
    assert_eq!(
        session.send(with_arguments(17)).await.unwrap().ok(),
        "17 1\n"
    );
    expect_reason(
        session.send(with_arguments(25)).await,
        "INVALID_ARGUMENT",
        "1536 KiB",
    );
}

#[tokio::test]
async fn a_client_that_does_not_read_holds_up_no_other_call() {
    let executor = Executor::start("");
    let session = Session::open(&executor.stub().await, "bash").await;
    // On a connection of its own, whose window the flood may fill.
    let slow = Session {
        stub: executor.stub().await,
        ..session.clone()
    };
    let flood = bash("echo up; head -c 40M /dev/zero; touch ended")
        .with_limits(|it| it.output_bytes = Some(64 * MIB));
    let (run, events) = slow.hold(flood).await;
    for _ in 0..20 {
        assert_eq!(
            session
                .sh("head -c 300K /dev/zero | tr '\\0' x")
                .await
                .len(),
            300 << 10
        );
    }
    assert_eq!(session.sh("ls").await, "");
    assert_eq!(
        run.read_all(events).await.unwrap().ok().len(),
        (40 << 20) + 3
    );
}

#[tokio::test]
async fn another_session_keeps_a_servers_output_open_and_says_when_a_limit_kills_it() {
    let executor = Executor::start("");
    let session = Session::create(&executor.stub().await, plain("python"))
        .await
        .unwrap();
    let timing_out = || bash("sleep 600 & sleep 600").with_limits(|it| it.wall_time = seconds(1.0));
    assert_eq!(
        session
            .send(timing_out())
            .await
            .unwrap()
            .result
            .other_processes_killed,
        0
    );

    session.sh("python3 -m http.server 8123 &").await;
    assert_eq!(
        session.sh(&format!("{ASK_SERVER}; {ASK_SERVER}")).await,
        "200200"
    );
    session.send(python("x = 1")).await.unwrap().ok();
    let run = session.send(timing_out()).await.unwrap();
    run.expect(
        Outcome::WallTimeLimit,
        "1 process(es) that earlier runs had left were killed",
    );
    assert_eq!(
        (run.result.other_processes_killed, run.result.state_lost),
        (1, false)
    );
}
