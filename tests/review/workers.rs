//! Confinement, callers, and the cache.

use std::io::ErrorKind::{PermissionDenied, WouldBlock};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process};

use crate::*;

/// A filter holds for the thread that installs it, so the workers' own can be tried here.
#[test]
fn the_workers_filter_denies_files_the_network_and_programs() {
    let dir = tempfile::tempdir().unwrap();
    let (existing, new) = (dir.path().join("existing"), dir.path().join("new"));
    fs::write(&existing, "text").unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let attempt = || {
        let mut open = fs::File::open(&existing).unwrap();
        let mut read_open = move || std::io::Read::read(&mut open, &mut [0]).map(drop);
        let (existing, new) = (&existing, &new);
        move || {
            let results = [
                read_open(),
                fs::read(existing).map(drop),
                fs::metadata(existing).map(drop),
                fs::write(new, "text"),
                fs::remove_file(new),
                TcpStream::connect(address).map(drop),
                UdpSocket::bind("127.0.0.1:0").map(drop),
                std::process::Command::new("true")
                    .spawn()
                    .and_then(|mut it| it.wait())
                    .map(drop),
            ];
            results.map(|result| result.map_err(|error| error.kind()))
        }
    };

    let mut confined = attempt();
    let results = thread::scope(|scope| {
        let thread = scope.spawn(|| {
            glovebox_review::worker::confine::deny_system_calls().unwrap();
            confined()
        });
        thread.join().unwrap()
    });
    assert_eq!(results, [Err(PermissionDenied); 8]);
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), WouldBlock);
    assert_eq!(
        attempt()(),
        [Ok(()); 8],
        "without the filter, all of it works"
    );
}

#[tokio::test]
async fn a_real_worker_is_confined() {
    let reviewer = Reviewer::with("workers = { memory = '1G', count = 3 }");
    reviewer.review(&[("a.py", INJECTION)]).await;
    let worker = reviewer.workers()[0];
    let read = |pid, name| fs::read_to_string(format!("/proc/{pid}/{name}")).unwrap();
    let value = |pid, name, key: &str| {
        let text = read(pid, name);
        let line = text
            .lines()
            .find_map(|line| line.strip_prefix(key))
            .unwrap();
        line.split_whitespace()
            .next()
            .unwrap()
            .parse::<u64>()
            .unwrap()
    };
    let filters = |pid| value(pid, "status", "Seccomp_filters:");
    let threads = fs::read_dir(format!("/proc/{worker}/task")).unwrap();
    let threads = threads.map(|it| it.unwrap().file_name().to_str().unwrap().parse().unwrap());
    let threads: Vec<u32> = threads.collect();
    assert_eq!(threads.len(), 3);
    for thread in threads {
        assert_eq!(filters(thread), filters(reviewer.0.pid()) + 1);
        assert_eq!(value(thread, "status", "NoNewPrivs:"), 1);
    }
    assert_eq!(value(worker, "limits", "Max address space"), 1 << 30);
    let environment = read(worker, "environ");
    let mut variables = environment.split_terminator('\0');
    assert!(
        variables.all(|it| it.starts_with("MIMALLOC_")),
        "{environment}"
    );
}

#[tokio::test]
async fn a_small_worker_has_few_threads() {
    let reviewer = Reviewer::with("workers = { memory = '256M', count = 64 }");
    let response = reviewer.review(&[("a.py", INJECTION)]).await;
    assert_eq!(places(&response.findings), ["a.py:6"]);
    let threads = fs::read_dir(format!("/proc/{}/task", reviewer.workers()[0]));
    assert_eq!(threads.unwrap().count(), 2);
}

#[tokio::test]
async fn a_worker_that_is_killed_at_work_is_replaced_and_its_job_done_again() {
    let reviewer = Reviewer::with("workers.count = 1");
    reviewer.review(&[("a.py", INJECTION), ("b.py", "")]).await;
    // The first is in the cache, and so needs only solving. The second needs analysing.
    for path in ["a.py", "c.py"] {
        let [worker] = reviewer.workers()[..] else {
            panic!("one worker")
        };
        let signal = |signal| kill_process(Pid::from_raw(worker.cast_signed()).unwrap(), signal);
        signal(Signal::STOP).unwrap();
        support::eventually("the worker stopped", async || {
            let status = fs::read_to_string(format!("/proc/{worker}/status"));
            status.unwrap().contains("\nState:\tT")
        })
        .await;
        let kill = async {
            let jobs = fs::File::open(format!("/proc/{worker}/fd/0")).unwrap();
            let has_job = async || rustix::io::ioctl_fionread(&jobs).unwrap() > 0;
            support::eventually("the worker was sent a job", has_job).await;
            signal(Signal::KILL).unwrap();
        };
        let files = [(path, INJECTION)];
        let (response, ()) = tokio::join!(reviewer.review(&files), kill);
        assert_eq!(places(&response.findings), [format!("{path}:6")]);
        assert_eq!(coverage(&response, path).0, Coverage::Full);
    }
}

#[tokio::test]
async fn a_file_that_cannot_be_solved_in_time_is_named_with_a_remedy() {
    let reviewer = Reviewer::with("workers = { solve_time = '1ms', file_time = '10m' }");
    let function = |number| format!("def f{number}(x):\n    return f{}(x + 'a')\n", number / 2);
    let code: String = (0..20_000).map(function).collect();
    let response = reviewer
        .review(&[("a.py", &*code), ("b.txt", "text")])
        .await;
    let (failed, reason) = coverage(&response, "a.py");
    assert_eq!(failed, Coverage::Failed);
    assert!(reason.contains("raise `workers.solve_time`"), "{reason}");
    assert_eq!(
        summary(&response).failures,
        ["1 file could not be analysed: \"a.py\""]
    );
}

#[tokio::test]
async fn a_project_too_large_as_a_whole_is_solved_in_pieces_and_does_not_pass() {
    let reviewer = Reviewer::with("workers = { memory = '256M', file_time = '10m' }");
    // Each line takes about a hundred bytes in the worker that follows data.
    let settings = "a=b\n".repeat(200_000);
    let paths: Vec<_> = (0..16).map(|it| format!("{it}.properties")).collect();
    let mut files: Vec<_> = paths.iter().map(|path| (&**path, &*settings)).collect();
    files.push(("a.py", INJECTION));
    let response = reviewer.review_with("gates.severity = 'off'", &files).await;

    assert_eq!(places(&response.findings), ["a.py:6"]);
    for file in &response.files {
        assert_eq!(file.coverage(), Coverage::Partial, "{file:?}");
        assert!(file.reason.contains("only within its piece"), "{file:?}");
    }
    let [failure] = &summary(&response).failures[..] else {
        panic!("{:?}", summary(&response))
    };
    assert!(failure.contains("raise `workers.memory`"), "{failure}");
}

#[tokio::test]
async fn callers_share_neither_workers_nor_the_cache() {
    let reviewer = Reviewer::with("workers.count = 1");
    let review = async |caller, second: &str| {
        let files = [("a.py", INJECTION), ("b.py", second)];
        let response = reviewer.call_as(caller, request(&files)).await.unwrap();
        assert_eq!(places(&response.findings), ["a.py:6"]);
        cached_files(&reviewer, &response)
    };
    let bytes_read = |pid| fs::read_to_string(format!("/proc/{pid}/io")).unwrap();
    assert_eq!(review("ada", "x = 1").await, 0);
    let [first] = reviewer.workers()[..] else {
        panic!("one worker")
    };
    assert_eq!(review("ada", "x = 2").await, 1);
    assert_eq!(reviewer.workers(), [first]);

    let before = bytes_read(first);
    assert_eq!(review("ada", "x = 1").await, 2);
    assert_eq!(bytes_read(first), before, "nothing was solved again");
    assert_eq!(review("bob", "x = 2").await, 0);
    assert_eq!(reviewer.workers().len(), 2);
    assert_eq!(
        bytes_read(first),
        before,
        "the first caller's worker was sent nothing"
    );
}

/// How many of a review's files came from the cache, by the log.
pub fn cached_files(reviewer: &Reviewer, response: &ReviewResponse) -> u32 {
    let log = reviewer.0.log();
    let line = log
        .lines()
        .rfind(|line| line.contains(&response.review_id))
        .unwrap();
    let (_, rest) = line.rsplit_once("cached_files").unwrap();
    let mut numbers = rest.split(|c: char| !c.is_ascii_digit());
    numbers.find_map(|digits| digits.parse().ok()).unwrap()
}

#[tokio::test]
async fn a_cached_files_findings_follow_the_files_that_it_depends_on() {
    let reviewer = Reviewer::start();
    let view = "import os\nfrom flask import request\nfrom util import clean\ndef v():\n    os.system(clean(request.args['a']))\n";
    for (body, found) in [("int(x)", 0), ("x", 1), ("int(x)", 0)] {
        let util = format!("def clean(x):\n    return {body}\n");
        let response = reviewer
            .review(&[("view.py", view), ("util.py", &util)])
            .await;
        assert_eq!(response.findings.len(), found, "{body}");
    }
}

#[tokio::test]
async fn a_worker_that_died_idle_is_replaced_and_idle_ones_end() {
    let reviewer = Reviewer::start();
    reviewer.review(&[("a.py", "x = 1")]).await;
    let workers = reviewer.workers();
    assert!(!workers.is_empty());
    for worker in workers {
        kill_process(Pid::from_raw(worker.cast_signed()).unwrap(), Signal::KILL).unwrap();
    }
    support::eventually("the workers died", async || reviewer.workers().is_empty()).await;
    assert_eq!(
        places(&reviewer.review(&[("a.py", INJECTION)]).await.findings),
        ["a.py:6"]
    );

    let reviewer = Reviewer::with("workers.idle_time = '50ms'");
    reviewer.review(&[("a.py", "x = 1")]).await;
    support::eventually("the idle workers ended", async || {
        reviewer.workers().is_empty()
    })
    .await;
}
