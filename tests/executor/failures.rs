//! `glovebox test` shows a failed case's error, whatever the runtime prints after it.

use std::fs;

use tempfile::TempDir;

use crate::prelude::*;

/// Judges each `(file, source, summary)`, and looks for the summary in the case's row.
fn expect_summaries(programs: &[(&str, &str, &str)]) {
    let executor = Executor::start("");
    let dir = TempDir::new().unwrap();
    for file in ["1.in", "1.out"] {
        fs::write(dir.path().join(file), "1\n").unwrap();
    }
    for (file, source, summary) in programs {
        fs::write(dir.path().join(file), source).unwrap();
        let mut judge = executor.glovebox();
        judge.current_dir(&dir);
        let output = judge
            .args(["test", file, ".", "--wall-time=80s"])
            .output()
            .unwrap();
        let (table, log) = (stdout(&output), stderr(&output));
        let row = table.lines().find(|row| row.contains("runtime error"));
        assert!(
            row.is_some_and(|row| row.contains(summary)),
            "{source}\n{table}{log}"
        );
        assert_eq!(output.status.code(), Some(1));
    }
}

#[test]
fn python_and_bash() {
    expect_summaries(&[
        (
            "a.py",
            "1 / 0",
            r#"exit code 1: "ZeroDivisionError: division by zero""#,
        ),
        (
            "a.py",
            "try: 1 / 0\nexcept Exception: raise ValueError('first\\nsecond')",
            r#": "ValueError: first""#,
        ),
        (
            "a.py",
            "raise ExceptionGroup('both', [OSError(), KeyError()])",
            r#": "ExceptionGroup: both"#,
        ),
        ("a.py", "def f(:", r#": "SyntaxError: "#),
        (
            "a.py",
            "import sys; sys.exit('no input')",
            r#": "no input""#,
        ),
        (
            "a.py",
            "import sys; sys.exit('noise\\n' * 70_000 + 'no input')",
            "exit code 1; stderr was cut short",
        ),
        (
            "a.sh",
            "echo working >&2; absent",
            "line 1: absent: command not found",
        ),
        (
            "a.sh",
            "echo )",
            "line 1: syntax error near unexpected token",
        ),
    ]);
}

#[test]
fn javascript_and_typescript() {
    expect_summaries(&[
        (
            "a.js",
            "throw new RangeError('too big')",
            r#": "RangeError: too big""#,
        ),
        ("a.js", "throw 'plain'", r#": "plain""#),
        (
            "a.js",
            "let x = (\n",
            r#": "SyntaxError: Unexpected end of input""#,
        ),
        (
            "a.js",
            "require('absent')",
            r#": "Error: Cannot find module 'absent'""#,
        ),
        (
            "a.js",
            "require('fs').readFileSync('absent')",
            r#": "Error: ENOENT: "#,
        ),
        (
            "a.js",
            "require('assert').strictEqual('aaaaaaaaaaab', 'aaaaaaaaaaac')",
            r#": "AssertionError "#,
        ),
        (
            "a.mjs",
            "await Promise.reject(new Error('late'))",
            r#": "Error: late""#,
        ),
        (
            "a.ts",
            "const n: number = 1; throw new RangeError(`not ${n}`)",
            r#": "RangeError: not 1""#,
        ),
    ]);
}

#[test]
fn ruby_and_php() {
    expect_summaries(&[
        (
            "a.rb",
            "def f = 1 / 0\nf",
            r#": "divided by 0 (ZeroDivisionError)""#,
        ),
        (
            "a.rb",
            "begin; 1 / 0; rescue; raise 'bad'; end",
            r#": "bad (RuntimeError)""#,
        ),
        ("a.rb", "def (", "(SyntaxError)"),
        (
            "a.php",
            "<?php function f() { throw new Exception('bad'); } f();",
            r#": "Uncaught Exception: bad in "#,
        ),
        ("a.php", "<?php echo (;", r#": "syntax error, "#),
    ]);
}

#[test]
fn java_go_and_rust() {
    expect_summaries(&[
        (
            "Main.java",
            "class Main { public static void main(String[] a) { throw new IllegalStateException(\"bad\", new Error()); } }",
            r#": "java.lang.IllegalStateException: bad""#,
        ),
        (
            "a.go",
            "package main\nfunc main() { var a []int; _ = a[3] }",
            r#": "panic: runtime error: index out of range [3]"#,
        ),
        (
            "a.go",
            "package main\nfunc main() { select {} }",
            r#": "fatal error: all goroutines are asleep"#,
        ),
        (
            "a.rs",
            "fn main() { std::thread::spawn(|| panic!(\"bad\")).join().unwrap() }",
            r#": "bad""#,
        ),
    ]);
}

#[test]
fn c_and_cpp() {
    expect_summaries(&[
        (
            "a.c",
            "#include <assert.h>\nint main() { assert(1 == 2); }",
            "Assertion `1 == 2' failed.",
        ),
        (
            "a.cpp",
            "#include <stdexcept>\nint main() { throw std::runtime_error(\"bad\"); }",
            r#"killed by signal 6 (SIGABRT): "std::runtime_error: bad""#,
        ),
    ]);
}

#[test]
fn csharp_haskell_and_pascal() {
    expect_summaries(&[
        (
            "a.cs",
            "class A { static void Main() { throw new System.Exception(\"bad\"); } }",
            r#": "System.Exception: bad""#,
        ),
        ("a.hs", "main = error \"bad\"", r#": "bad""#),
        (
            "a.pas",
            "{$mode objfpc} uses SysUtils; begin raise Exception.Create('bad') end.",
            r#": "Exception: bad""#,
        ),
        (
            "a.pas",
            "var n: integer; begin ReadLn(n); WriteLn(1 div (n - 1)) end.",
            r#": "Runtime error 200""#,
        ),
    ]);
}

#[test]
fn lua_perl_r_and_sqlite() {
    expect_summaries(&[
        ("a.lua", "error('bad')", r#": "a.lua:1: bad""#),
        ("a.pl", "die 'bad'", r#": "bad at a.pl line 1.""#),
        (
            "a.R",
            "f <- function() stop('bad'); g <- function() f(); g()",
            r#": "Error in f() : bad""#,
        ),
        ("a.sql", "SELECT bad;", "no such column: bad"),
    ]);
}
