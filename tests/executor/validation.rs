//! Requests that are refused before a container is touched, and source as people save it.

use glovebox_client::never_started;

use crate::prelude::*;

#[tokio::test]
async fn a_bad_request_names_its_field_and_touches_no_container() {
    let good = || python("print(1)");
    let with_paths = |paths: &[&str]| {
        good().with_program(|it| it.files = paths.iter().map(|path| file(path, "")).collect())
    };
    let saved_as =
        |bytes: &[u8]| python("").with_program(|program| program.files = vec![file("a.py", bytes)]);
    let variable = |name: &str, value: &str| {
        good().with_program(|program| program.env = [(name.into(), value.into())].into())
    };
    let many: Vec<_> = (0..1001)
        .map(|number| file(&number.to_string(), ""))
        .collect();
    let cases = [
        (pb::ExecuteRequest::default(), "program: it is missing"),
        (
            snippet("cobol", "x"),
            "program.language: unknown language \"cobol\"; there are bash",
        ),
        (python(""), "program.code: there is nothing to run"),
        (with_paths(&["/etc/passwd"]), "program.files[0].path"),
        (with_paths(&["a/../../b"]), "program.files[0].path"),
        (with_paths(&["a\0b"]), "program.files[0].path"),
        (with_paths(&[""]), "program.files[0].path"),
        (with_paths(&[&"n".repeat(256)]), "program.files[0].path"),
        (with_paths(&["a", "a"]), "program.files[1].path"),
        (with_paths(&["a", "a/b"]), "program.files[1].path"),
        (with_paths(&["a/b", "a"]), "program.files[1].path"),
        (with_paths(&["main.py"]), "program.files[0].path"),
        (
            good().with_program(|it| it.files = many),
            "above the limit of 1000",
        ),
        (
            good().with_program(|it| it.entrypoint = "b.py".into()),
            "program.entrypoint",
        ),
        (
            good().with_program(|it| it.args = strings(&["a\0"])),
            "program.args[0]",
        ),
        (
            good().with_program(|it| it.args = vec!["a".repeat(1 << 17)]),
            "program.args[0]",
        ),
        (
            good().with_program(|it| it.command = strings(&[""])),
            "program.command[0]",
        ),
        (
            good().with_program(|it| it.compile_args = strings(&["-O2"])),
            "program.compile_args",
        ),
        (saved_as(b"x = 1\n'\xe9'"), "line 2 is not valid UTF-8"),
        (saved_as(b"x\0=\x001\0"), "UTF-16 without a byte-order mark"),
        (variable("A=B", ""), "program.env"),
        (variable("", ""), "program.env"),
        (variable("A", "\0"), "program.env"),
        (
            good().with_stdin(vec![0; 33 << 20]),
            "above the limit of 32 MiB",
        ),
        (
            good().with_limits(|it| it.wall_time = seconds(0.0)),
            "limits.wall_time",
        ),
        (
            good().with_limits(|it| it.wall_time = seconds(301.0)),
            "above the ceiling",
        ),
        (
            good().with_limits(|it| {
                it.cpu_time = Some(prost_types::Duration {
                    seconds: -1,
                    nanos: 0,
                })
            }),
            "limits.cpu_time",
        ),
        (
            good().with_limits(|it| it.memory_bytes = Some(0)),
            "limits.memory_bytes",
        ),
        (
            good().with_limits(|it| it.memory_bytes = Some(u64::MAX)),
            "limits.memory_bytes",
        ),
        (
            good().with_limits(|it| it.processes = Some(0)),
            "limits.processes",
        ),
        (
            good().with_limits(|it| it.disk_bytes = Some(u64::MAX)),
            "limits.disk_bytes",
        ),
        (
            good().with_limits(|it| it.output_bytes = Some(0)),
            "limits.output_bytes",
        ),
        (
            good().with_limits(|it| it.cpu_millicores = Some(u32::MAX)),
            "limits.cpu_millicores",
        ),
        (
            good().with(|it| it.collect = strings(&["[a"])),
            "collect[0]: not a glob",
        ),
        (
            good().with(|it| it.collect = strings(&["a", "../*"])),
            "collect[1]",
        ),
        (
            good().with(|it| it.network = "host".into()),
            "network: no network is called",
        ),
        (good().with_key(&"k".repeat(257)), "reuse_key"),
    ];
    // With a pool, a container that was touched would be followed by others that stay.
    let executor = Executor::start("[pool]");
    executor.expect_no_containers().await;
    for (request, words) in cases {
        let status = executor.refusal(request).await;
        expect_status(&status, Code::InvalidArgument, words);
        assert!(never_started(&status));
    }
    assert!(executor.containers().is_empty());
}

#[tokio::test]
async fn source_as_people_save_it_runs_like_the_clean_file() {
    let executor = Executor::start("");
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(bytes)
            .collect::<Vec<_>>()
    };
    for (language, name, clean) in [
        (
            "PYTHON",
            "a.py",
            "#!/usr/bin/env python3\nif 1:\n    print('''é\n''')\n",
        ),
        ("sh", "a.sh", "#!/bin/bash\nif :; then\n  echo 'é\n'\nfi\n"),
    ] {
        let crlf = clean.replace('\n', "\r\n");
        for saved in [
            format!("\u{feff}{clean}").into_bytes(),
            utf16(&crlf, u16::to_le_bytes),
            utf16(clean, u16::to_be_bytes),
            crlf.into_bytes(),
        ] {
            let request =
                snippet(language, "").with_program(|it| it.files = vec![file(name, saved)]);
            assert_eq!(executor.run(request.with_key("k")).await.ok(), "é\n\n");
        }
    }
    let latin = file("a.py", b"# -*- coding: latin-1 -*-\r\nprint('\xe9')\r\n");
    let request = python("").with_program(|program| program.files = vec![latin]);
    assert_eq!(executor.run(request).await.ok(), "é\n");
}

#[tokio::test]
async fn data_files_and_stdin_are_never_altered() {
    let data = b"\xef\xbb\xbfa\r\n\xff\0";
    let request = bash("cat data.csv -")
        .with_stdin(data)
        .with_program(|program| program.files = vec![file("data.csv", data)]);
    let run = Executor::start("").run(request).await;
    assert_eq!(run.stdout, data.repeat(2));
}
