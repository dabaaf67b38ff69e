//! What the user gives the command, and what it prints.

use std::{
    fs::File,
    io::{BufRead, BufReader, Write},
    process::Stdio,
};

use rustix::process::{Pid, Signal, kill_process};
use zip::{ZipWriter, write::SimpleFileOptions};

use crate::{
    executor::{Executor, need_images},
    harness::{Package, judge},
    support::{eventually, glovebox, stdout},
};

const GREETS: &str = "print('hello', input())\n";

#[test]
fn a_zip_is_judged_with_its_links() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("echo.zip");
    let (mut zip, options) = (
        ZipWriter::new(File::create(&path).unwrap()),
        SimpleFileOptions::default(),
    );
    let large = "1234567\n".repeat(400_000);
    for (name, content) in [
        ("echo/problem.yaml", "name: Echo\n"),
        ("echo/data/secret/1.in", &large),
        ("echo/submissions/accepted/cat.sh", "cat\n"),
        ("echo/submissions/wrong_answer/head.sh", "head -n 399999\n"),
    ] {
        zip.start_file(name, options).unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    }
    zip.add_symlink("echo/data/secret/1.ans", "1.in", options)
        .unwrap();
    zip.finish().unwrap();
    assert_eq!(
        judge(glovebox().arg("judge").arg(&path), 0).rows(&["verdict"]),
        ["accepted/cat.sh AC", "wrong_answer/head.sh WA"]
    );
}

#[test]
fn a_wrong_label_exits_1_and_the_table_says_why() {
    let package = Package::bare("graded")
        .with(
            "submissions/accepted/\x1b[2J.py",
            "print(min(int(input()), 10))\n",
        )
        .with("submissions/accepted/zero.py", "print(0)\n")
        .with("submissions/partially_accepted/all.py", "print(input())\n");
    let output = package.command().output().unwrap();
    let text = stdout(&output);
    assert_eq!(output.status.code(), Some(1), "{text}");
    let lines: Vec<_> = text
        .lines()
        .map(|it| it.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect();
    for (start, end) in [
        ("Time limit: 5 s, from problem.yaml", ""),
        (
            "SUBMISSION sample group1 group2 VERDICT SCORE TIME LABEL",
            "",
        ),
        ("accepted/zero.py WA WA WA WA 0 ", "s DOES NOT FIT"),
        (
            "partially_accepted/all.py AC AC 20 AC 80 AC 100 ",
            "s DOES NOT FIT",
        ),
        ("accepted/zero.py: it got WA, and not AC", ""),
        ("partially_accepted/all.py: it is fully accepted", ""),
        (
            "accepted/",
            "warning: it scores 40, and the best score is 100",
        ),
        ("Fitting their labels: 1 of 3 submissions", ""),
    ] {
        assert!(
            lines
                .iter()
                .any(|it| it.starts_with(start) && it.ends_with(end)),
            "{start}: {text}"
        );
    }
    assert!(!output.stdout.contains(&0x1b) && !output.stderr.contains(&0x1b));
}

#[test]
fn named_submissions_keep_their_labels_and_others_must_be_accepted() {
    let package = Package::copy("greeting").with("../mine.py", "print('hello bob')\n");
    let named = [
        "package/submissions/wrong_answer/only_ada.py",
        "accepted/plain.py",
        "mine.py",
    ];
    let judged = judge(
        package
            .command()
            .args(named)
            .args(["--language", "py=python"]),
        1,
    );
    assert_eq!(
        judged.rows(&["language", "label", "verdict", "matches"]),
        [
            "package/submissions/wrong_answer/only_ada.py python wrong_answer WA true",
            "accepted/plain.py python accepted AC true",
            "mine.py python null WA false",
        ]
    );
    assert_eq!(judged.report["time_limit"]["source"], "submissions");
}

#[test]
fn a_submission_is_judged_under_the_final_time_limit() {
    let busy =
        |seconds| format!("import time\nwhile time.process_time() < {seconds}: pass\n{GREETS}");
    // With two jobs, the second one starts while the limit is still 0.1 s.
    let package = Package::bare("greeting")
        .with(
            "problem.yaml",
            "limits: {time_resolution: 0.1, time_multiplier: 20}\n",
        )
        .with("submissions/accepted/busy.py", &busy(0.2))
        .with("submissions/time_limit_exceeded/busier.py", &busy(0.3));
    assert_eq!(
        package
            .judge(1, &["--jobs=2"])
            .rows(&["verdict", "matches"]),
        [
            "accepted/busy.py AC true",
            "time_limit_exceeded/busier.py AC false"
        ]
    );
}

#[test]
fn a_submission_that_keeps_timing_out_is_left_unless_all_cases_are_asked_for() {
    let late = "read -r name; [[ $name == eve ]] && exit; while :; do :; done\n";
    let package = Package::bare("greeting")
        .with("problem.yaml", "problem_format_version: 2025-09\n")
        .with("submissions/time_limit_exceeded/late.sh", late);
    assert_eq!(
        package
            .judge(0, &["--time-limit=300ms"])
            .rows(&["verdict", "stopped_early"]),
        ["time_limit_exceeded/late.sh TLE true"]
    );
    assert_eq!(
        package
            .judge(1, &["--time-limit=0.3", "--all-cases"])
            .rows(&["mismatch"]),
        ["time_limit_exceeded/late.sh secret/2 got WA, where only AC or TLE is permitted"]
    );
}

#[test]
fn an_output_limit_is_strict_only_if_the_package_states_it() {
    let noisy = "read -r name; echo hello $name; head -c 9M /dev/zero >&2\n";
    let package = Package::bare("greeting").with("submissions/accepted/noisy.sh", noisy);
    assert_eq!(
        package.judge(0, &[]).rows(&["warnings"]),
        [
            r#"accepted/noisy.sh ["it needs an output limit above the default; set `limits.output`"]"#
        ]
    );
    let package = package.with("problem.yaml", "limits: {output: 8}\n");
    assert_eq!(
        package.judge(1, &[]).rows(&["verdict", "cause"]),
        ["accepted/noisy.sh RTE output_limit"]
    );
}

#[test]
fn a_crash_may_rely_on_the_smaller_default_memory_limit() {
    let hoards = "name = input()\nhoard = name * (400 << 20)\nprint('hello', hoard[:3])\n";
    let package = Package::bare("greeting")
        .with("problem.yaml", "limits: {time_limit: 30}\n")
        .with("submissions/run_time_error/hoards.py", hoards);
    assert_eq!(
        package
            .judge(0, &["--language=py=python"])
            .rows(&["cause", "warnings"]),
        [
            r#"run_time_error/hoards.py memory_limit ["it fits only with 1 GiB of memory; set `limits.memory`"]"#
        ]
    );
}

#[tokio::test]
async fn a_server_judges_and_ctrl_c_stops_its_programs() {
    need_images(&["pypy"]);
    let executor = Executor::start("");
    let package = Package::bare("greeting")
        .with("submissions/accepted/plain.py", GREETS)
        .with(
            "submissions/time_limit_exceeded/sleeps.py",
            "import time\ntime.sleep(999)\n",
        );
    let mut client = executor.glovebox();
    client
        .arg("judge")
        .arg(package.path(""))
        .args(["--time-limit=140", "--jobs=2"]);
    let mut client = client
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(client.stderr.take().unwrap())
        .lines()
        .map(Result::unwrap);
    assert!(lines.any(|line| line.starts_with("[1/2] accepted/plain.py: AC")));
    eventually("a container runs", async || {
        !executor.containers().is_empty()
    })
    .await;
    kill_process(Pid::from_child(&client), Signal::INT).unwrap();
    assert_eq!(lines.last().unwrap(), "glovebox: interrupted");
    assert_eq!(client.wait().unwrap().code(), Some(2));
    executor.expect_no_containers().await;
}
