//! What the bridge accepts, and whom it talks to.

use std::{fs, io::ErrorKind, net::TcpListener, time::SystemTime};

use base64::{Engine, prelude::BASE64_STANDARD};
use ring::hmac;

use crate::{
    harness::{Bridge, SECRET},
    project::flawed,
    stand_in::{Fault, Kind, Scene, sign},
    support::stderr,
};

#[tokio::test]
async fn a_delivery_is_verified_before_it_is_parsed() {
    for (kind, proof) in [
        (Kind::GithubToken, "x-hub-signature-256"),
        (Kind::Gitlab, "x-gitlab-token"),
    ] {
        let scene = Scene::new(kind, &[]).await;
        scene.forge().push(&[]);
        for wrong in [
            None,
            Some(""),
            Some(&SECRET[1..]),
            Some(&sign("another body")),
        ] {
            for body in [scene.delivery().1, "not JSON".into()] {
                let mut headers = scene.delivery().0;
                headers.remove(proof);
                if let Some(wrong) = wrong {
                    headers.insert(proof, wrong.parse().unwrap());
                }
                assert_eq!(scene.send((headers, body)).await, 401);
            }
        }
        assert!(scene.forge().requests.is_empty());
    }
}

#[tokio::test]
async fn a_signed_delivery_must_still_name_a_pull_request_that_needs_a_review() {
    let mut scene = Scene::new(Kind::GithubToken, &[]).await;
    scene
        .bridge
        .start(&[("HOSTS__TEST__REPOSITORIES", "['Team/*']")]);
    scene.forge().push(&[]);
    let edits = [
        ("team/app", "team/../../user", 400),
        ("team/app", "team/app?x=", 400),
        ("\"number\":1", "\"number\":-1", 400),
        ("team/app", "teammate/app", 200),
        ("synchronize", "labeled", 200),
        ("synchronize", "edited", 200),
    ];
    for (from, to, status) in edits {
        let (mut headers, body) = scene.delivery();
        let body = body.replace(from, to);
        headers.insert("x-hub-signature-256", sign(&body).parse().unwrap());
        assert_eq!(scene.send((headers, body)).await, status, "{to}");
    }
    assert_eq!(
        scene
            .send((scene.delivery().0, " ".repeat((5 << 20) + 1)))
            .await,
        413
    );
    assert!(scene.forge().requests.is_empty());
    scene.announce().await;
}

#[tokio::test]
async fn a_gitlab_signing_token_demands_a_fresh_signature() {
    let mut scene = Scene::new(Kind::Gitlab, &[]).await;
    let token = format!("whsec_{}", BASE64_STANDARD.encode(SECRET));
    fs::write(scene.bridge.path("secret"), &token).unwrap();
    scene.bridge.start(&[]);
    scene.forge().push(&[]);
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    for (key, time, status) in [
        ("another key", now, 401),
        (SECRET, now - 3_600, 401),
        (SECRET, now, 202),
    ] {
        let (mut headers, body) = scene.delivery();
        let key = hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes());
        let tag = BASE64_STANDARD.encode(hmac::sign(&key, format!("id.{time}.{body}").as_bytes()));
        headers.insert("x-gitlab-token", token.parse().unwrap());
        headers.insert("webhook-id", "id".parse().unwrap());
        headers.insert("webhook-timestamp", time.into());
        headers.insert(
            "webhook-signature",
            format!("v1,AAAA v1,{tag}").parse().unwrap(),
        );
        assert_eq!(scene.send((headers, body)).await, status);
    }
}

#[tokio::test]
async fn no_payload_link_or_redirect_leads_it_to_another_server() {
    let elsewhere = TcpListener::bind("127.0.0.1:0").unwrap();
    elsewhere.set_nonblocking(true).unwrap();
    let url = format!("http://{}", elsewhere.local_addr().unwrap());
    for kind in [Kind::GithubToken, Kind::Gitlab] {
        let scene = Scene::new(kind, &[]).await;
        scene.forge().claimed_url.clone_from(&url);
        scene.forge().faults = ["/user", "/info/refs"]
            .map(|path| (path.into(), Fault::Redirect(url.clone())))
            .into();
        scene
            .review(&[("a.py", &flawed("a")), ("b.py", ""), ("c.py", "")])
            .await;
        let forge = scene.forge();
        assert_eq!((forge.faults.len(), forge.places().len()), (0, 1));
    }
    assert_eq!(
        elsewhere.accept().unwrap_err().kind(),
        ErrorKind::WouldBlock
    );
}

#[test]
fn a_bad_configuration_stops_it_with_the_key_at_fault() {
    let bridge = Bridge::configure(
        "kind = 'forgejo'\nurl = 'http://127.0.0.1'\ntoken_file = 'token'",
        "short",
    );
    for (key, value, complaint) in [
        ("HOSTS__TEST__URL", "ftp://127.0.0.1", "hosts.test.url"),
        (
            "HOSTS__TEST__TOKEN_FILE",
            "missing",
            "hosts.test.token_file: missing",
        ),
        ("HOSTS__TEST__WEBHOOK_SECRET_FILE", "token", "at least 16"),
        ("LIMITS__WORKER", "1", "limits.worker"),
    ] {
        let output = bridge
            .command()
            .env(format!("GLOVEBOX_BRIDGE__{key}"), value)
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(stderr(&output).contains(complaint), "{}", stderr(&output));
    }
}
