//! Reports, exit codes, and the remote reviewer.

use std::fs;

use glovebox_client::Service;
use glovebox_report::Format;

use crate::{
    Review,
    project::{Project, flawed, repaired},
    support::{self, Server, stdout},
};

#[test]
fn a_flaw_is_underlined_and_fails_and_its_repair_passes() {
    let project = Project::new();
    project.write("app.py", flawed("ping"));
    let output = project.run(&[]);
    let text = stdout(&output);
    assert_eq!(output.status.code(), Some(1));
    for part in [
        "--> app.py:9:",
        "9 |     os.system('ping ' + host)\n",
        "^^^^",
        "1. app.py:8:",
    ] {
        assert!(text.contains(part), "{part} in {text}");
    }
    assert!(!text.contains('\x1b') && output.stderr.is_empty());
    assert!(stdout(&project.run(&["--color=always"])).contains('\x1b'));

    project.write("app.py", repaired("ping"));
    assert_eq!(project.run(&[]).status.code(), Some(0));
}

#[test]
fn mistakes_exit_with_2_and_name_their_cause() {
    let project = Project::new();
    assert!(project.refusal(&[]).contains("no file to review"));
    project.write("app.py", "");
    assert!(project.refusal(&["missing.py"]).contains("missing.py"));
    assert!(project.refusal(&["--format=xml"]).contains("sarif"));
    assert!(
        project
            .refusal(&["--output=no/such/file"])
            .contains("no/such/file")
    );
    project.write(".glovebox/rules/bad.toml", "\n\nnonsense");
    assert!(project.refusal(&[]).contains("bad.toml:3"));
    project.write("glovebox.toml", "[review]\nexclud = []\n");
    let complaint = project.refusal(&[]);
    assert!(
        complaint.contains("glovebox.toml") && complaint.contains("exclud"),
        "{complaint}"
    );
}

#[test]
fn no_report_shows_a_secret_that_shares_a_line_with_a_finding() {
    let secret = [
        "xoxb",
        "2914736508213",
        "5820194736452",
        "Kq7ZpW3vNr8TbY2mHx5LcJ9d",
    ]
    .join("-");
    let project = Project::new();
    let code = flawed("ping").replace("host)", &format!("host); token = '{secret}'"));
    let cell = serde_json::json!({"cell_type": "code", "source": code, "outputs": []});
    project.write("app.py", code);
    project.write(
        "plot.ipynb",
        serde_json::json!({"nbformat": 4, "metadata": {}, "cells": [cell]}).to_string(),
    );
    let reports = Project::new();
    let also =
        Format::NAMED.map(|(name, _)| format!("--also={name}={}/{name}", reports.dir().display()));
    let text = stdout(&project.run(&also.each_ref().map(String::as_str)));
    assert!(
        text.contains("plot.ipynb:cell 1:9:") && text.contains("token = '"),
        "{text}"
    );
    for (name, _) in Format::NAMED {
        let report = fs::read_to_string(reports.dir().join(name)).unwrap();
        assert!(
            report.contains("app.py") && !report.contains(&secret[34..]),
            "{name}: {report}"
        );
    }
}

#[test]
fn every_caller_with_untrusted_data_is_named_under_the_one_finding_in_its_helper() {
    let project = Project::new();
    project.write(
        "shell.py",
        "import os\ndef run(command):\n    os.system(command)\n",
    );
    let callers = ["first.py", "second.py", "third.py"];
    for path in callers {
        project.write(
            path,
            "import flask, shell\nshell.run(flask.request.args['command'])\n",
        );
    }
    assert_eq!(project.review(&[]).flagged(), ["shell.py"]);
    for (format, _) in Format::NAMED {
        let report = stdout(&project.run(&["--format", format]));
        for path in callers {
            assert!(report.contains(path), "{format}: {path} in {report}");
        }
    }
}

#[test]
fn every_format_shows_history_unread_code_and_idle_comments_and_no_secret() {
    let rule = "[[rule]]\nid = 'shop.token'\ncategory = 'secret'\nseverity = 'high'\n\
                summary = 'A token'\nregexes = ['shop_[0-9a-f]{12}']\n\
                bad = ['shop_000000000000']\ngood = ['shop']\n";
    let project = Project::committed(&[(".glovebox/rules/shop.toml", rule)]);
    let [old, new] = ["3fa91c07be52", "77d0e41b9ac3"].map(|digits| format!("shop_{digits}"));
    let commit = project.commit(&[("notes.txt", &format!("send {old}\n"))]);
    let comment = ["glovebox", "ignore python.sql-injection it is a constant"].join(":");
    project.commit(&[
        ("notes.txt", "an innocent line\n"),
        (
            "app.py",
            &flawed("ping").replace("host)", &format!("host)  # {new}")),
        ),
        ("quiet.py", &format!("x = 1  # {comment}\n")),
        ("a.ex", "IO.puts(1)\n"),
    ]);
    for (format, _) in Format::NAMED.into_iter().filter(|it| it.0 != "json") {
        let report = stdout(&project.run(&["--history", "--format", format]));
        for part in [
            &commit[..12],
            "1 Elixir file was not analysed",
            "unused-suppression",
        ] {
            assert!(report.contains(part), "{format}: {part} in {report}");
        }
        for part in [&old[5..], &new[5..], "innocent"] {
            assert!(!report.contains(part), "{format}: {part} in {report}");
        }
    }
}

#[test]
fn sarif_has_githubs_line_hash_except_near_a_secret() {
    let project = Project::new();
    let key = ["AKIA", "Q3RT7ZK2MW5XB4NV"].concat();
    project.write("app.py", flawed("ping"));
    project.write("keys.py", format!("key = '{key}'\n"));
    let report = Review::from(project.run(&["--format=sarif"])).report;
    let results = report["runs"][0]["results"].as_array().unwrap();
    let hash_in = |path: &str| {
        let uri = "/locations/0/physicalLocation/artifactLocation/uri";
        let result = results.iter().find(|it| it.pointer(uri).unwrap() == path);
        result.unwrap()["partialFingerprints"]["primaryLocationLineHash"].as_str()
    };
    assert!(hash_in("app.py").unwrap().ends_with(":1"));
    assert_eq!(hash_in("keys.py"), None);
}

#[test]
fn a_remote_reviewer_gives_the_embedded_result_for_a_project_of_many_parts() {
    let project = Project::committed(&[("old.py", &flawed("ping"))]);
    for number in 0..3 {
        project.write(format!("data{number}.bin"), vec![0; 2 << 20]);
    }
    project.write("new.py", flawed("dig"));
    let embedded = project.review(&["--base=main"]);
    assert_eq!(embedded.flagged(), ["new.py"]);

    let server = Server::start(env!("CARGO_BIN_EXE_glovebox-review"), Service::Reviewer, "");
    let mut command = server.glovebox();
    command
        .current_dir(project.dir())
        .args(["review", "--base=main", "--format=json"]);
    let remote = Review::from(command.output().unwrap());
    for field in ["findings", "files", "summary"] {
        assert_eq!(remote.report[field], embedded.report[field]);
    }

    // With the reviewer gone there is an error, and no quiet fall back to the embedded one.
    let _certificates = server.pki.clone();
    drop(server);
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(support::stderr(&output).contains("cannot connect"));
}

#[test]
fn a_secret_is_masked_where_another_file_repeats_it() {
    let (project, password) = (Project::new(), crate::support::secrets::random_text(1, 20));
    project.write("settings.py", format!("DB_PASSWORD = '{password}'\n"));
    project.write(
        "a.py",
        flawed("ping").replace("'ping '", &format!("'login {password} '")),
    );
    for format in ["text", "markdown", "html", "sarif", "rdjson"] {
        let report = stdout(&project.run(&["--format", format]));
        assert!(
            report.contains("a.py") && !report.contains(&password),
            "{format}"
        );
    }
}
