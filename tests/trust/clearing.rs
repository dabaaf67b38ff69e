//! Which programs the reviewer clears.

use glovebox_client::{Channel, pb};
use tonic::Code;

use crate::prelude::*;

fn project(language: &str, files: Vec<pb::SourceFile>) -> pb::Program {
    pb::Program {
        files,
        ..program(language, "")
    }
}

async fn assert_cleared(client: &Channel, program: pb::Program) {
    let response = review_program(client, &program).await.unwrap();
    assert!(
        !response.clearance.is_empty(),
        "{program:?}: {:?}",
        response.summary
    );
}

async fn assert_not_cleared(client: &Channel, program: pb::Program, words: &str) {
    let response = review_program(client, &program).await.unwrap();
    let summary = response.summary.unwrap();
    assert!(
        response.clearance.is_empty() && !summary.passed,
        "{program:?}"
    );
    assert!(
        summary.failures.join("; ").contains(words),
        "no {words:?} in {summary:?}"
    );
}

#[tokio::test]
async fn an_ordinary_program_is_cleared_however_it_was_saved() {
    let site = Site::new(OPEN);
    let server = site.reviewer("");
    let client = server.channel().await;
    let utf16: Vec<u8> = "\u{feff}print('é')\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for program in [
        program("Python3", "print(1)"),
        program(
            "java",
            "public class Hello { public static void main(String[] args) {} }",
        ),
        program("c++", "int main() {}"),
        project(
            "python",
            vec![file("./a.py", utf16), file("data.csv", "a,b\n")],
        ),
        project("sh", vec![file("run", "#!/bin/sh\necho hi\n")]),
    ] {
        assert_cleared(&client, program).await;
    }
    assert!(
        review(&client, one_file("x = 1"))
            .await
            .unwrap()
            .clearance
            .is_empty()
    );
}

#[tokio::test]
async fn a_request_cannot_loosen_the_gate() {
    let site = Site::new(OPEN);
    let server = site.reviewer("");
    let client = server.channel().await;

    let suppressed = format!("{FLAWED}  # glovebox:ignore secret.aws-access-key-id meant");
    assert!(
        review(&client, one_file(&suppressed))
            .await
            .unwrap()
            .summary
            .unwrap()
            .passed
    );
    assert_not_cleared(&client, program("python", &suppressed), "secret").await;
    let off = "[review.gates]\nseverity = 'off'";
    let with_settings = project(
        "python",
        vec![file("a.py", FLAWED), file("glovebox.toml", off)],
    );
    assert_not_cleared(&client, with_settings, "secret").await;

    let plain = || pb::ReviewRequest {
        program: Some(program("python", "x = 1")),
        ..Default::default()
    };
    for request in [
        pb::ReviewRequest {
            config: off.into(),
            ..plain()
        },
        pb::ReviewRequest {
            baseline: Some(Default::default()),
            ..plain()
        },
        pb::ReviewRequest {
            rules: vec![file("a.toml", "")],
            ..plain()
        },
        pb::ReviewRequest {
            files: vec![file("b.py", "")],
            ..plain()
        },
    ] {
        assert_refused(
            review(&client, request).await,
            Code::InvalidArgument,
            "INVALID_ARGUMENT",
        );
    }
    let baseline = pb::ReviewRequest {
        baseline: Some(Default::default()),
        ..Default::default()
    };
    for parts in [vec![plain(), baseline], vec![one_file(""), plain()]] {
        let outcome = OpenReview::start(&client)
            .await
            .unwrap()
            .finish(parts)
            .await;
        assert_refused(outcome, Code::InvalidArgument, "INVALID_ARGUMENT");
    }
}

#[tokio::test]
async fn what_will_run_must_have_been_read_as_it_will_run() {
    let site = Site::new(OPEN);
    let server = site.reviewer("clearance.review.exclude = ['vendor/']");
    let client = server.channel().await;
    let main = || file("main.py", "import helper");
    let notebook = r#"{"cells": [], "nbformat": 4, "metadata": {"kernelspec": {"language": "bash", "name": "bash"}}}"#;
    let unmarked = [b"id\n\n".to_vec(), b"#\0 \0".repeat(99)].concat();
    for (program, words) in [
        (
            project("python", vec![file("main.txt", FLAWED)]),
            "not analysed as python",
        ),
        (project("bash", vec![main()]), "not analysed as bash"),
        (
            project("bash", vec![file("a.ipynb", notebook)]),
            "not analysed as bash",
        ),
        (
            pb::Program {
                entrypoint: "b.txt".into(),
                ..project("python", vec![main(), file("b.txt", "")])
            },
            "b.txt",
        ),
        (program("python", "def f(:"), "not fully analysed"),
        (
            project("bash", vec![file("a.sh", unmarked)]),
            "not fully analysed",
        ),
        (
            project("bash", vec![file("a.sh", "\u{feff}\u{feff}id\n")]),
            "more than one byte-order mark",
        ),
        (
            program("c", "// a \\\r\r\nint main() {}\n"),
            "two carriage returns",
        ),
        (
            project("python", vec![main(), file("helper.py", "def f(:")]),
            "helper.py",
        ),
        (
            project(
                "python",
                vec![main(), file("helper.pyc", [0, 1, 2].repeat(99))],
            ),
            "binary",
        ),
        (
            project("python", vec![main(), file("vendor/helper.py", "")]),
            "excluded",
        ),
        (
            project("python", vec![file("a.py", "# coding: utf-7\n")]),
            "could not be analysed",
        ),
    ] {
        assert_not_cleared(&client, program, words).await;
    }
}

#[tokio::test]
async fn the_operator_sets_the_gate_and_the_allow_lists() {
    let site = Site::new(OPEN);
    let server = site.reviewer(
        "clearance.review.gates.secret = 'off'
        clearance.commands = [['pytest', '-q']]
        clearance.compile_args = ['-O2', '-std=*']
        clearance.env = ['TZ', 'MODE=test']
        clearance.languages.python-ml = 'python'",
    );
    let client = server.channel().await;
    let words = |text: &str| text.split(' ').map(String::from).collect();
    let plain = || program("python", "x = 1");
    let command = |text| pb::Program {
        command: words(text),
        ..plain()
    };
    let flags = |text| pb::Program {
        compile_args: words(text),
        ..program("c", "int main() {}")
    };
    let env = |name: &str, value: &str| pb::Program {
        env: [(name.into(), value.into())].into(),
        ..plain()
    };

    for program in [
        program("python-ml", FLAWED),
        command("pytest -q"),
        flags("-O2 -std=c11"),
        env("TZ", "UTC"),
        env("MODE", "test"),
    ] {
        assert_cleared(&client, program).await;
    }
    for program in [
        command("pytest"),
        command("pytest -q --pdb"),
        flags("-O2 -Dmain=x"),
        env("PYTHONINSPECT", "1"),
        env("MODE", "live"),
    ] {
        assert_not_cleared(&client, program, "allow-list").await;
    }
    assert_refused(
        review_program(&client, &program("cobol", "x")).await,
        Code::InvalidArgument,
        "INVALID_ARGUMENT",
    );
}
