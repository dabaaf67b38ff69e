//! What the trail holds, and what `glovebox audit` makes of one that was tampered with.

use std::{fs, path::PathBuf};

use glovebox_client::pb;

use crate::{
    prelude::*,
    support::{self, stderr, stdout},
};

/// A closed trail of several files, with the service's log kept as `log`.
async fn busy_site(log_format: &str) -> Site {
    let site = Site::new(OPEN);
    let telemetry = format!("telemetry = {{ log_level = 'error', log_format = '{log_format}' }}");
    let server = site.reviewer(&format!("audit.file_size = '3KiB'\n{telemetry}"));
    let client = server.channel().await;
    for _ in 0..14 {
        review(&client, one_file("x = 1")).await.unwrap();
    }
    fs::write(site.path("log"), stop(server).await).unwrap();
    assert!(files(&site).len() >= 3);
    site
}

fn files(site: &Site) -> Vec<PathBuf> {
    let entries = fs::read_dir(site.path("audit/reviewer")).unwrap();
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.retain(|path| path.extension().is_some_and(|it| it == "jsonl"));
    files.sort();
    files
}

fn lines(path: &PathBuf) -> Vec<String> {
    fs::read_to_string(path)
        .unwrap()
        .split_inclusive('\n')
        .map(String::from)
        .collect()
}

#[track_caller]
fn assert_bad(site: &Site, args: &[&str], words: &str) {
    let output = site.verify(args);
    assert_eq!(
        output.status.code(),
        Some(1),
        "{}{}",
        stdout(&output),
        stderr(&output)
    );
    assert!(
        stdout(&output).contains(words),
        "no {words:?} in {}",
        stdout(&output)
    );
}

#[tokio::test]
async fn the_first_record_that_was_changed_removed_or_moved_is_named() {
    let site = busy_site("text").await;
    site.assert_verifies();
    let path = &files(&site)[1];
    let (good, before) = (lines(path), lines(&files(&site)[0]).len());
    let at = |line: usize, problem| {
        format!(
            "{}:{line}: record {} {problem}",
            path.display(),
            before + line
        )
    };
    let tamper = |change: fn(&mut Vec<String>)| {
        let mut lines = good.clone();
        change(&mut lines);
        fs::write(path, lines.concat()).unwrap();
    };

    tamper(|lines| lines[2] = lines[2].replace("\"time\":\"2", "\"time\":\"1"));
    assert_bad(&site, &[], &at(3, "was altered"));
    tamper(|lines| drop(lines.remove(1)));
    assert_bad(&site, &[], &at(2, "is missing"));
    tamper(|lines| lines.swap(1, 2));
    assert_bad(&site, &[], &at(2, "is missing"));
    tamper(|lines| lines.insert(2, lines[1].clone()));
    assert_bad(&site, &[], &at(3, "is missing"));
    tamper(|lines| lines.insert(1, "{}\n".into()));
    assert_bad(&site, &[], &at(2, "is damaged"));
    fs::remove_file(path).unwrap();
    assert_bad(&site, &[], &format!("record {} is missing", before + 1));

    fs::remove_file(&files(&site)[0]).unwrap();
    assert_bad(&site, &[], "record 1 is missing");
    assert!(site.verify(&["--pruned"]).status.success());
}

#[tokio::test]
async fn checkpoints_held_elsewhere_expose_truncation() {
    for log_format in ["text", "json"] {
        let site = busy_site(log_format).await;
        let log = site.path("log");
        let against_log = ["--checkpoints", log.to_str().unwrap()];
        assert!(site.verify(&against_log).status.success());

        let (path, records) = (files(&site).pop().unwrap(), site.show(&[]).len());
        fs::write(&path, lines(&path).split_last().unwrap().1.concat()).unwrap();
        let missing = format!("record {records} is missing");
        assert_bad(&site, &[], &missing);
        fs::remove_file(site.path("audit/reviewer/checkpoint")).unwrap();
        site.assert_verifies();
        assert_bad(&site, &against_log, &missing);

        // Even the key's holder cannot put other records in their place, or begin again.
        stop(site.reviewer("")).await;
        site.assert_verifies();
        assert_bad(
            &site,
            &against_log,
            &format!("record {records} differs from its checkpoint"),
        );
        fs::remove_dir_all(site.path("audit")).unwrap();
        stop(site.reviewer("")).await;
        assert_bad(&site, &against_log, "with all of the trail");
    }
}

#[tokio::test]
async fn a_key_held_elsewhere_exposes_a_forged_trail_and_keys_can_be_changed() {
    let site = Site::new(OPEN);
    stop(site.reviewer("")).await;
    let records = site.show(&[]).len();
    site.pki.certs(&["signing-key", "next"]);
    fs::rename(
        site.pki.path("signing/next.key"),
        site.pki.path("signing/reviewer-audit.key"),
    )
    .unwrap();
    stop(site.reviewer("")).await;

    assert!(support::succeed(&mut site.audit("verify")).contains("Without --key"));
    assert_bad(
        &site,
        &[],
        &format!("record {} is signed with a key that is not", records + 1),
    );
    let next = site.pki.path("signing/next.pub");
    assert!(
        site.verify(&["--key", next.to_str().unwrap()])
            .status
            .success()
    );
}

#[test]
fn a_directory_with_no_trail_does_not_pass() {
    let site = Site::new(OPEN);
    assert_eq!(site.verify(&[]).status.code(), Some(2));
    fs::create_dir(site.path("audit")).unwrap();
    let output = site.verify(&[]);
    assert_eq!(output.status.code(), Some(2));
    assert!(stderr(&output).contains("there is no audit trail"));
}

#[tokio::test]
async fn show_filters_by_caller_time_and_id_and_prints_labels_inertly() {
    let site = Site::new(OPEN);
    let server = site.reviewer("");
    let label = "a\n\u{1b}[2J\u{9b}\u{202e}\",\"signature\":\"é";
    let mut ids = Vec::new();
    for name in ["ann", "bob", "ann"] {
        let request = pb::ReviewRequest {
            labels: [("user".into(), label.into())].into(),
            ..one_file("x = 1")
        };
        ids.push(
            review(&server.channel_as(name).await, request)
                .await
                .unwrap()
                .review_id,
        );
    }
    stop(server).await;
    site.assert_verifies();

    let shown = |filters: &[&str]| -> Vec<String> {
        site.show(filters)
            .iter()
            .filter_map(|record| Some(record["id"].as_str()?.to_owned()))
            .collect()
    };
    let second = site.show(&["--id", &ids[1]]).remove(0);
    let time = second["time"].as_str().unwrap();
    assert_eq!(
        shown(&["--caller", "spiffe://glovebox/client/bob"]),
        ids[1..2]
    );
    assert_eq!(shown(&["--since", time]), ids[1..]);
    assert_eq!(shown(&["--until", time]), ids[..1]);
    assert_eq!(shown(&["--caller", "ann", "--since", time]), ids[2..]);
    assert_eq!(shown(&["--since", "1h", "--until", "9999-01-01"]), ids);
    assert_eq!(second["labels"]["user"], label);
    let text = support::succeed(&mut site.audit("show"));
    assert!(!text.contains(['\u{1b}', '\u{9b}', '\u{202e}']));
}

#[tokio::test]
async fn a_flood_of_bad_requests_is_counted_and_never_quoted() {
    let site = Site::new(OPEN);
    let config = site.config("reviewer").replace("300ms", "1h") + "audit.refusals_per_interval = 5";
    let command = support::command(env!("CARGO_BIN_EXE_glovebox-review"));
    let server = support::Server::start_with(
        command,
        glovebox_client::Service::Reviewer,
        &config,
        site.pki.clone(),
    );
    let client = server.channel().await;
    let bad = || pb::ReviewRequest {
        files: vec![file("../hush", "")],
        ..Default::default()
    };
    for _ in 0..40 {
        review(&client, bad()).await.unwrap_err();
    }
    OpenReview::start(&server.channel_as("other").await)
        .await
        .unwrap()
        .finish(vec![bad()])
        .await
        .unwrap_err();
    stop(server).await;

    let refusals = site.records("refused");
    assert_eq!((refusals.len(), site.counted("INVALID_ARGUMENT")), (6, 35));
    assert_eq!(refusals[5]["rpc"], "ReviewStream");
    assert_eq!(refusals[5]["field"], "files");
    assert!(!support::succeed(&mut site.audit("show")).contains("hush"));
}
