//! Issuing, renewing, revoking and replacing certificates under a running service.

use std::{fs, os::unix::fs::PermissionsExt};

use glovebox_client::{Service, Target, pb};
use rcgen::{CertificateParams, ExtendedKeyUsagePurpose, Issuer, KeyPair, SanType};
use tonic::Code;

use crate::{
    prelude::*,
    support::{Pki, Server, clock::Clock, eventually},
};

/// Whether a new connection gets as far as an answer.
async fn gets_in(target: &Target) -> bool {
    list_rules(&target.connect_lazy().unwrap()).await.is_ok()
}

fn target(server: &Server, name: &str) -> Target {
    server.pki.target(Service::Reviewer, &server.address, name)
}

#[test]
fn private_keys_are_their_owners_alone_and_all_differ() {
    let pki = Pki::new();
    pki.certs(&["issue", "clearance"]);
    pki.certs(&["signing-key", "next"]);
    let entries = fs::read_dir(pki.dir())
        .unwrap()
        .chain(fs::read_dir(pki.path("signing")).unwrap());
    let paths = entries.map(|entry| entry.unwrap().path());
    let keys = paths
        .filter(|path| path.extension().is_some_and(|it| it == "key"))
        .map(|path| {
            assert_eq!(
                path.metadata().unwrap().permissions().mode() & 0o777,
                0o600,
                "{path:?}"
            );
            fs::read(path).unwrap()
        });
    assert_eq!(keys.collect::<std::collections::HashSet<_>>().len(), 9);
}

#[test]
fn tls_keys_are_on_p_256() {
    let pki = Pki::new();
    pki.certs(&["renew", "client"]);
    for name in ["ca", "executor", "reviewer", "client"] {
        let pem = fs::read_to_string(pki.path(&format!("{name}.key"))).unwrap();
        let key = KeyPair::from_pem(&pem).unwrap();
        assert!(key.is_compatible(&rcgen::PKCS_ECDSA_P256_SHA256), "{name}");
    }
}

#[tokio::test]
async fn a_revoked_caller_is_refused_even_on_an_open_connection() {
    let site = Site::new(OPEN);
    let server = site.reviewer("");
    let (leaver, stayer) = (server.channel_as("leaver").await, server.channel().await);
    list_rules(&leaver).await.unwrap();
    let open = OpenReview::start(&stayer).await.unwrap();
    // The certificate from before a renewal must be revoked too.
    for extension in ["pem", "key"] {
        fs::copy(
            site.pki.path(&format!("leaver.{extension}")),
            site.pki.path(&format!("copy.{extension}")),
        )
        .unwrap();
    }
    site.pki.certs(&["renew", "leaver"]);
    let leaver_again = server.channel_as("copy").await;

    site.pki.certs(&["revoke", "leaver"]);
    eventually("the list is loaded", async || {
        server.log().contains("reloaded the TLS files")
    })
    .await;
    assert_refused(
        list_rules(&leaver_again).await,
        Code::Unauthenticated,
        "CERTIFICATE_REFUSED",
    );
    assert!(list_rules(&leaver).await.is_err());
    assert!(!gets_in(&target(&server, "copy")).await);
    open.finish(vec![one_file("x = 1")]).await.unwrap();

    stop(server).await;
    assert_eq!(
        site.records("refused")[0]["caller"],
        "spiffe://glovebox/client/leaver"
    );
    assert!(site.counted("HANDSHAKE_REVOKED") >= 1);
}

#[tokio::test]
async fn a_certificate_that_expires_is_refused_on_an_open_connection() {
    let site = Site::new(OPEN);
    let clock = Clock::ahead_by(0);
    let server = site.reviewer_with(clock.command(REVIEWER), "");
    site.pki.certs(&["issue", "brief", "--lifetime", "1h"]);
    let brief = server.channel_as("brief").await;
    list_rules(&brief).await.unwrap();

    clock.set_ahead_by(2 * 3600);
    list_rules(&server.channel().await).await.unwrap();
    assert_refused(
        list_rules(&brief).await,
        Code::Unauthenticated,
        "CERTIFICATE_REFUSED",
    );
}

#[tokio::test]
async fn a_client_that_outlives_its_certificate_goes_on_with_the_renewed_one() {
    let site = Site::new(OPEN);
    let clock = Clock::ahead_by(0);
    let server = site.reviewer_with(clock.command(REVIEWER), "");
    site.pki.certs(&["issue", "brief", "--lifetime", "1h"]);
    let client = glovebox_client::reviewer(target(&server, "brief").balanced().unwrap());
    let list = async || {
        client
            .clone()
            .list_rules(pb::ListRulesRequest::default())
            .await
    };
    list().await.unwrap();

    clock.set_ahead_by(2 * 3600);
    for _ in 0..2 {
        assert_refused(list().await, Code::Unauthenticated, "CERTIFICATE_REFUSED");
    }
    site.pki.certs(&["renew", "brief", "--lifetime", "1d"]);
    eventually("the renewed files are used", async || list().await.is_ok()).await;
}

#[tokio::test]
async fn the_whole_authority_is_replaced_under_an_open_stream() {
    let site = Site::new(OPEN);
    let server = site.reviewer("");
    let open = OpenReview::start(&server.channel().await).await.unwrap();
    let next = Pki::new();
    let newcomer = next.target(Service::Reviewer, &server.address, "client");
    assert!(!gets_in(&newcomer).await);

    fs::copy(next.path("reviewer.pem"), site.pki.path("reviewer.pem")).unwrap();
    eventually("the mismatch is logged", async || {
        server.log().contains("cannot reload the TLS files")
    })
    .await;
    assert!(gets_in(&target(&server, "client")).await);

    fs::copy(next.path("reviewer.key"), site.pki.path("reviewer.key")).unwrap();
    for name in ["ca.pem", "crl.pem"] {
        let both = [site.pki.path(name), next.path(name)].map(|path| fs::read(path).unwrap());
        fs::write(site.pki.path(name), both.concat()).unwrap();
    }
    eventually("the new CA's client gets in", async || {
        gets_in(&newcomer).await
    })
    .await;
    assert!(gets_in(&target(&server, "client")).await);
    open.finish(vec![one_file("x = 1")]).await.unwrap();
}

#[tokio::test]
async fn the_caller_is_the_uri_and_otherwise_the_dns_name() {
    let site = Site::new(
        "'spiffe://example.org/ns/a/sa/b'.rpcs = ['*']\n'grader.example.org'.rpcs = ['*']",
    );
    let server = site.reviewer("");
    let read = |name| fs::read_to_string(site.pki.path(name)).unwrap();
    let issuer =
        Issuer::from_ca_cert_pem(&read("ca.pem"), KeyPair::from_pem(&read("ca.key")).unwrap())
            .unwrap();
    let uri = |text: &str| SanType::URI(text.try_into().unwrap());
    let dns = |text: &str| SanType::DnsName(text.try_into().unwrap());
    for (names, admitted) in [
        (
            vec![
                dns("other.example.org"),
                uri("spiffe://example.org/ns/a/sa/b"),
            ],
            true,
        ),
        (vec![dns("grader.example.org")], true),
        (
            vec![dns("grader.example.org"), uri("spiffe://example.org/other")],
            false,
        ),
        (
            vec![
                uri("spiffe://example.org/ns/a/sa/b"),
                uri("spiffe://example.org/other"),
            ],
            false,
        ),
        (vec![], false),
    ] {
        let (mut params, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
        params.subject_alt_names = names.clone();
        params.extended_key_usages = vec![
            ExtendedKeyUsagePurpose::ServerAuth,
            ExtendedKeyUsagePurpose::ClientAuth,
        ];
        fs::write(
            site.pki.path("foreign.pem"),
            params.signed_by(&key, &issuer).unwrap().pem(),
        )
        .unwrap();
        fs::write(site.pki.path("foreign.key"), key.serialize_pem()).unwrap();
        assert_eq!(
            gets_in(&target(&server, "foreign")).await,
            admitted,
            "{names:?}"
        );
    }
}
