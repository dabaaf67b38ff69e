//! Commands that are killed, and commands that meet on a new engine.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use rustix::process::{Pid, Signal, kill_process};

use crate::{engine::*, support::*};

#[tokio::test]
async fn a_command_that_is_killed_leaves_no_container() {
    let engine = Engine::start(&[]).with_tiny();
    for signal in [Signal::HUP, Signal::KILL] {
        let mut run = run_tiny(&mut engine.glovebox(), "echo up; sleep 600")
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(run.stdout.take().unwrap()).lines();
        assert_eq!(lines.next().unwrap().unwrap(), "up");
        assert_eq!(engine.containers().len(), 1);
        kill_process(Pid::from_child(&run), signal).unwrap();
        run.wait().unwrap();
        eventually("the container is gone", async || {
            engine.containers().is_empty()
        })
        .await;
    }
}

#[test]
fn executors_that_fill_a_new_volume_together_all_run() {
    let engine = Engine::start(&[]).with_tiny();
    let run = || succeed(run_tiny(&mut engine.glovebox(), "cat /etc/hosts"));
    let mut volume = String::new();
    for _ in 0..4 {
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| assert_says(&run(), "localhost"));
            }
        });
        assert_eq!(engine.containers(), [""; 0]);
        volume = engine.list(&["volume", "ls", "--quiet"]).concat();
        succeed(engine.docker().args(["volume", "rm", &volume]));
    }

    // What an executor leaves if it is killed while it fills the volume.
    let carrier = format!("--name={volume}-carrier");
    succeed(engine.docker().args(["create", &carrier, "tiny", "none"]));
    assert_says(&run(), "localhost");
    assert_eq!(engine.containers(), [""; 0]);
}
