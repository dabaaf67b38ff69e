//! Who may call what, how often and how many at once. Both services share this layer.

use std::time::Duration;

use tonic::Code;
use tonic_types::StatusExt;

use crate::{
    prelude::*,
    support::{self, eventually},
};

#[tokio::test]
async fn whatever_is_not_granted_is_denied_and_recorded() {
    let site = Site::new("'~client'.rpcs = ['ListRules']");
    let server = site.reviewer("");
    let (client, stranger) = (server.channel().await, server.channel_as("stranger").await);

    list_rules(&client).await.unwrap();
    assert_refused(
        review(&client, one_file("x = 1")).await,
        Code::PermissionDenied,
        "RPC_DENIED",
    );
    assert_refused(
        list_rules(&stranger).await,
        Code::PermissionDenied,
        "CALLER_DENIED",
    );
    assert!(is_serving(&stranger).await);

    stop(server).await;
    let refusals = site.records("refused");
    let refusals: Vec<_> = refusals
        .iter()
        .map(|it| format!("{} {} {}", it["caller"], it["rpc"], it["reason"]))
        .collect();
    assert_eq!(
        refusals,
        [
            r#""spiffe://glovebox/client/client" "Review" "RPC_DENIED""#,
            r#""spiffe://glovebox/client/stranger" "ListRules" "CALLER_DENIED""#
        ]
    );
}

#[tokio::test]
async fn a_reload_drops_no_stream_and_a_bad_one_changes_nothing() {
    let site = Site::new(OPEN);
    let server = site.reviewer("");
    let client = server.channel().await;
    let open = OpenReview::start(&client).await.unwrap();

    site.set_policy("'~client'.rpcs = ['ListRulez']");
    eventually("the fault is logged", async || {
        server.log().contains("ListRulez")
    })
    .await;
    assert!(server.log().contains("the old state stays in force"));
    list_rules(&client).await.unwrap();

    site.set_policy("");
    eventually("the client is denied", async || {
        list_rules(&client).await.is_err()
    })
    .await;
    assert!(
        open.finish(vec![one_file("x = 1")])
            .await
            .unwrap()
            .summary
            .unwrap()
            .passed
    );

    stop(server).await;
    let digests = site.records("policy");
    let file = support::succeed(support::command("sha256sum").arg(site.path("policy.toml")));
    assert_eq!(digests.len(), 2);
    assert_eq!(digests[1]["policy_sha256"], file[..64]);
}

#[tokio::test]
async fn a_rate_holds_for_each_caller_across_connections_and_is_only_counted() {
    let site = Site::new("'~*' = { rpcs = ['*'], rate = '2/h' }");
    let server = site.reviewer("");
    for _ in 0..2 {
        list_rules(&server.channel().await).await.unwrap();
    }
    let client = server.channel().await;
    for _ in 0..50 {
        let refusal = assert_refused(
            list_rules(&client).await,
            Code::ResourceExhausted,
            "RATE_LIMITED",
        );
        let delay = refusal
            .get_details_retry_info()
            .unwrap()
            .retry_delay
            .unwrap();
        assert!((1500..=1800).contains(&delay.as_secs()));
    }
    list_rules(&server.channel_as("other").await).await.unwrap();

    stop(server).await;
    assert_eq!(
        (site.counted("RATE_LIMITED"), site.records("refused").len()),
        (50, 0)
    );
}

#[tokio::test]
async fn a_stream_holds_its_place_until_it_ends_however_it_ends() {
    let site = Site::new("'~*' = { rpcs = ['*'], concurrency = 1 }");
    let server = site.reviewer("");
    let client = server.channel().await;

    let open = OpenReview::start(&client).await.unwrap();
    assert_refused(
        list_rules(&client).await,
        Code::ResourceExhausted,
        "CONCURRENCY_LIMITED",
    );
    assert!(is_serving(&client).await);
    list_rules(&server.channel_as("other").await).await.unwrap();
    open.finish(vec![one_file("x = 1")]).await.unwrap();

    drop(OpenReview::start(&client).await.unwrap());
    eventually("the place is free", async || {
        list_rules(&client).await.is_ok()
    })
    .await;
}

#[tokio::test]
async fn a_flood_of_reviews_neither_shuts_another_caller_out_nor_keeps_it_waiting() {
    let site = Site::new(OPEN);
    let server = site.reviewer("limits = { active_reviews = 1, queued_reviews = 8 }");
    let (flooder, other) = (server.channel().await, server.channel_as("other").await);
    let mut flood = Vec::new();
    for _ in 0..9 {
        let open = OpenReview::start(&flooder).await.unwrap();
        open.send(one_file("x = 1")).await;
        flood.push(open);
    }
    assert_refused(
        review(&flooder, one_file("x = 1")).await,
        Code::ResourceExhausted,
        "QUEUE_FULL",
    );

    // Each of the flood keeps the one slot until it is finished, and the last is never finished.
    let mut waiting = std::pin::pin!(review(&other, one_file("x = 1")));
    for (open, seconds) in flood.drain(..8).zip([1, 1, 2, 4, 8, 16, 32, 32]) {
        let answer = tokio::time::timeout(Duration::from_secs(seconds), &mut waiting);
        if let Ok(answer) = answer.await {
            return assert!(answer.unwrap().summary.unwrap().passed);
        }
        drop(open);
    }
    panic!("the other caller waited for the whole flood");
}

#[test]
fn a_service_does_not_start_on_a_bad_policy_or_key() {
    let site = Site::new("'~client'.rpc = ['*']");
    let pki = |name: &str| site.pki.path(name);
    let tls = format!(
        "server.tls = {{ ca = {:?}, cert = {:?}, key = {:?} }}",
        pki("ca.pem"),
        pki("reviewer.pem"),
        pki("reviewer.key")
    );
    let (trail, audit_key) = (site.path("audit"), pki("signing/reviewer-audit.key"));
    for (config, fault) in [
        (site.config("reviewer"), "unknown field `rpc`"),
        ("policy.file = 'absent.toml'".into(), "absent.toml"),
        (format!("audit.dir = {trail:?}"), "audit.key"),
        (
            format!(
                "audit.dir = {trail:?}\naudit.key = {:?}",
                pki("reviewer.key")
            ),
            "not an Ed25519 key",
        ),
        (
            format!("{}clearance.key = {audit_key:?}", site.config("reviewer")),
            "must differ from audit.key",
        ),
        (
            format!("clearance.key = {audit_key:?}\nclearance.review.gate = 1"),
            "clearance.review",
        ),
    ] {
        std::fs::write(
            site.path("config.toml"),
            format!("server.listen = '127.0.0.1:0'\n{tls}\n{config}"),
        )
        .unwrap();
        let mut reviewer = support::command(env!("CARGO_BIN_EXE_glovebox-review"));
        let output = reviewer
            .arg("--config")
            .arg(site.path("config.toml"))
            .output()
            .unwrap();
        assert!(!output.status.success());
        assert!(
            support::stderr(&output).contains(fault),
            "{}",
            support::stderr(&output)
        );
    }
}
