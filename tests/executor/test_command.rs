//! `glovebox test`.

use std::{fs, process::Output};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{cli::directory, prelude::*};

fn test(dir: &TempDir, args: &[&str]) -> Output {
    let mut command = glovebox();
    command.current_dir(dir).args(["test", "--timeout=60s"]);
    command.args(args).output().unwrap()
}

/// The JSON report of a command that must exit with `code`.
fn report(dir: &TempDir, args: &[&str], code: i32) -> Value {
    let output = test(dir, &[&["--format=json"], args].concat());
    assert_eq!(output.status.code(), Some(code), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

fn column(rows: &Value, name: &str) -> Value {
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| row[name].clone())
        .collect()
}

#[test]
fn it_prints_a_verdict_table_with_the_first_difference() {
    let dir = directory(&[
        ("solve.py", "print(0); print(12 // int(input()))"),
        ("cases/2.in", "\u{feff}3\r\n"),
        ("cases/2.out", "\u{feff}0\r\n4\r\n"),
        ("cases/3.in", "0"),
        ("cases/3.ans", ""),
        ("cases/10.in", "2"),
        ("cases/10.out", "0\n7\n"),
    ]);
    let output = test(&dir, &["solve.py", "cases"]);
    let table = stdout(&output);
    let rows: Vec<_> = table.lines().collect();
    assert_eq!(
        (output.status.code(), rows.len()),
        (Some(1), 5),
        "{output:?}"
    );
    assert_eq!(
        rows[0].split_whitespace().collect::<Vec<_>>(),
        ["CASE", "VERDICT", "CPU", "WALL", "MEMORY"]
    );
    assert!(rows[1].starts_with("2     passed"), "{table}");
    assert!(
        rows[2].contains("runtime error") && rows[2].contains("ZeroDivisionError"),
        "{table}"
    );
    assert!(
        rows[3].contains("wrong answer") && rows[3].ends_with(r#"line 2: expected "7", got "6""#),
        "{table}"
    );
    assert!(rows[4].starts_with("1 of 3 cases passed"), "{table}");
}

#[test]
fn subfolders_are_groups_and_cpu_time_is_apart_from_wall_time() {
    let dir = directory(&[
        ("nap.sh", "read -r time; sleep $time; echo Done"),
        ("data/z.in", "1"),
        ("data/z.ans", "done"),
        ("data/secret/10/a.in", "0"),
        ("data/secret/10/a.ans", "never"),
        ("data/secret/9/a.in", "0"),
        ("data/secret/9/a.ans", "DONE"),
        ("data/build/a.out", ""),
        ("data/.git/a.in", ""),
    ]);
    let report = report(&dir, &["nap.sh", "data", "--ignore-case"], 1);
    assert_eq!(
        column(&report["cases"], "name"),
        json!(["z", "secret/9/a", "secret/10/a"])
    );
    assert_eq!(
        column(&report["groups"], "name"),
        json!(["secret/9", "secret/10", "secret"])
    );
    assert_eq!(
        column(&report["groups"], "verdict"),
        json!(["passed", "wrong_answer", "wrong_answer"])
    );
    let seconds = |name: &str| report["cases"][0][name].as_f64().unwrap();
    assert!(seconds("cpu_seconds") < seconds("wall_seconds"), "{report}");

    std::os::unix::fs::symlink("..", dir.path().join("data/secret/up")).unwrap();
    let looped = test(&dir, &["nap.sh", "data"]);
    assert!(
        looped.status.code() == Some(2) && stderr(&looped).contains("secret/up"),
        "{looped:?}"
    );
}

#[test]
fn input_from_windows_is_converted_unless_it_is_to_stay_raw() {
    let dir = directory(&[
        ("a.py", "print(input()[::-1])"),
        ("1.in", "abc\r\n"),
        ("1.out", "cba\r\n"),
    ]);
    assert_eq!(report(&dir, &["a.py", "."], 0)["verdict"], "passed");
    assert_eq!(
        report(&dir, &["a.py", ".", "--raw-cases"], 1)["verdict"],
        "wrong_answer"
    );
}

#[test]
fn cases_and_answers_may_be_larger_than_a_request() {
    let dir = directory(&[("copy.sh", "cat")]);
    for digit in ["1", "2"] {
        for kind in ["in", "out"] {
            fs::write(
                dir.path().join(format!("{digit}.{kind}")),
                digit.repeat(9_000_000),
            )
            .unwrap();
        }
    }
    assert_eq!(report(&dir, &["copy.sh", "."], 0)["passed"], 2);
}

#[test]
fn a_checker_that_includes_testlib_gets_the_header_and_its_convention() {
    let checker = "#include \"testlib.h\"
        int main(int count, char **paths) { return verdict(fgetc(fopen(paths[2], \"r\"))); }";
    let header = "#include <stdio.h>\nint verdict(int digit) { return digit - '0'; }";
    let dir = directory(&[
        ("copy.sh", "cat"),
        ("check.c", checker),
        ("lib/testlib.h", header),
        ("cases/ok.in", "0"),
        ("cases/garbled.in", "2"),
    ]);
    let args = [
        "copy.sh",
        "cases",
        "--checker=check.c",
        "--checker-time=60s",
        "--testlib=lib",
    ];
    let lacking = test(&dir, &args[..3]);
    assert!(
        lacking.status.code() == Some(2) && stderr(&lacking).contains("--testlib"),
        "{lacking:?}"
    );
    assert_eq!(
        column(&report(&dir, &args, 1)["cases"], "verdict"),
        json!(["wrong_answer", "passed"])
    );

    fs::rename(
        dir.path().join("lib/testlib.h"),
        dir.path().join("testlib.h"),
    )
    .unwrap();
    fs::write(dir.path().join("cases/garbled.in"), "3").unwrap();
    let report = report(&dir, &args[..4], 2);
    assert_eq!(
        (&report["failed"], &report["judge_errors"]),
        (&json!(0), &json!(1))
    );
    assert!(
        report["cases"][0]["message"]
            .as_str()
            .unwrap()
            .contains("on case \"garbled\"")
    );
}
