//! A release's audit trails verify, show the same records, and are carried on.

use std::{collections::BTreeSet, fs};

use glovebox_client::pb;
use serde_json::Value;

use crate::{
    calls::bash,
    executor::file,
    release::{CERTS, GLOVEBOX, Release, releases},
    site::stop,
    support::stdout,
};

/// The words that verify both trails against their keys and the checkpoints from the services' logs.
fn verify() -> String {
    format!(
        "audit verify recorded/audit --checkpoints recorded/checkpoints.txt \
         --key {CERTS}/signing/executor-audit.pub --key {CERTS}/signing/reviewer-audit.pub"
    )
}

fn records(lines: &str) -> Vec<Value> {
    let parse = |line| serde_json::from_str(line).unwrap();
    lines.lines().map(parse).collect()
}

fn shown(release: &Release, arguments: &str) -> Vec<Value> {
    records(&release.glovebox(&format!("audit show {arguments}")))
}

#[test]
fn the_trails_verify_and_show_every_record_as_the_release_showed_it() {
    for release in releases() {
        let then = records(&release.read("recorded/audit-shown.jsonl"));
        let events = BTreeSet::from_iter(then.iter().map(|it| it["event"].as_str().unwrap()));
        let of_format_1 = "checkpoint closed counts ended interrupted opened policy refused reviewed rotated started";
        assert!(
            events.is_superset(&of_format_1.split(' ').collect()),
            "{events:?}"
        );

        release.glovebox(&verify());
        assert_eq!(shown(&release, "recorded/audit"), then);
        let mut agents = then.clone();
        agents.retain(|it| it["caller"] == "spiffe://glovebox/client/agent");
        assert!(!agents.is_empty());
        let filters = "--caller agent --since 2020-01-01 --until 2020-01-02";
        assert_eq!(
            shown(&release, &format!("recorded/audit {filters}")),
            agents
        );
    }
}

#[test]
fn a_change_to_an_old_record_or_a_retained_source_is_still_found() {
    for release in releases() {
        let sources = fs::read_dir(release.path("recorded/audit/executor/sources"));
        for path in [
            release.path("recorded/audit/reviewer/audit-0000000000000001.jsonl"),
            sources.unwrap().next().unwrap().unwrap().path(),
        ] {
            let whole = fs::read_to_string(&path).unwrap();
            fs::write(&path, whole.replacen('{', "{ ", 1)).unwrap();
            let mut command = release.command(GLOVEBOX);
            let output = command.args(verify().split_whitespace()).output().unwrap();
            assert_eq!(output.status.code(), Some(1), "{path:?}: {output:?}");
            assert_eq!(stdout(&output).matches("BAD").count(), 1, "{output:?}");
            fs::write(&path, whole).unwrap();
        }
    }
}

#[tokio::test]
async fn both_services_add_to_their_old_trails() {
    for release in releases() {
        let trails = ["recorded/audit/executor", "recorded/audit/reviewer"];
        let before = trails.map(|trail| shown(&release, trail));

        let (executor, reviewer) = (release.executor(), release.reviewer());
        let run = executor.run(bash("echo hi")).await;
        let request = pb::ReviewRequest {
            files: vec![file("a.py", "x = 1")],
            ..Default::default()
        };
        let mut client = glovebox_client::reviewer(reviewer.channel().await);
        let review = client.review(request).await.unwrap().into_inner();
        stop(executor.server).await;
        stop(reviewer).await;

        release.glovebox(&verify());
        let ids = [run.execution_id, review.review_id];
        for ((trail, before), id) in trails.iter().zip(before).zip(ids) {
            let after = shown(&release, trail);
            let (old, new) = after.split_at(before.len());
            assert_eq!(old, before);
            assert_eq!(new[0]["sequence"], before.len() + 1);
            assert_eq!(
                new[0]["trail"].as_str(),
                Some(old[0]["trail"].as_str().unwrap())
            );
            assert!(new.iter().any(|record| record["id"] == id), "{new:?}");
        }
    }
}
