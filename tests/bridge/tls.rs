//! HTTPS, from the host and to it.

use std::{fs, sync::Arc};

use glovebox_common::tls::{provider, read_pem};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::{
    harness::client,
    project::flawed,
    stand_in::{Kind, Scene},
    support::Pki,
};

#[tokio::test]
async fn it_can_serve_webhooks_over_tls() {
    let mut scene = Scene::new(Kind::Gitlab, &[]).await;
    let pki = scene.bridge.reviewer.pki.clone();
    let [cert, key] =
        ["reviewer.pem", "reviewer.key"].map(|name| pki.path(name).display().to_string());
    scene
        .bridge
        .start(&[("SERVER__TLS__CERT", &cert), ("SERVER__TLS__KEY", &key)]);
    let ca = reqwest::Certificate::from_pem(&fs::read(pki.path("ca.pem")).unwrap()).unwrap();
    let client = client().tls_certs_only([ca]).build().unwrap();
    let address = scene.bridge.address.replace("127.0.0.1", "localhost");
    assert_eq!(
        client
            .get(format!("https://{address}/healthz"))
            .send()
            .await
            .unwrap()
            .status(),
        200
    );
    assert!(
        client
            .get(format!("http://{address}/healthz"))
            .send()
            .await
            .is_err()
    );
}

#[tokio::test]
async fn the_api_and_git_reach_a_host_over_tls_only_if_its_ca_is_trusted() {
    let mut scene = Scene::new(Kind::Gitlab, &[]).await;
    let (pki, other) = (Pki::new(), Pki::new());
    let url = add_tls(&scene.url, &pki).await;
    for (trusted, is_reached) in [(&other, false), (&pki, true)] {
        let ca = trusted.path("ca.pem").display().to_string();
        scene.bridge.start(&[
            ("HOSTS__TEST__URL", &url),
            ("HOSTS__TEST__CA_FILE", &ca),
            ("LIMITS__MAX_ATTEMPTS", "1"),
        ]);
        scene.review(&[("a.py", &flawed("ping"))]).await;
        let forge = scene.forge();
        assert_eq!(
            (forge.places().len(), forge.requests.is_empty()),
            (usize::from(is_reached), !is_reached)
        );
    }
}

/// The address of a proxy that adds TLS to `plain`.
async fn add_tls(plain: &str, pki: &Pki) -> String {
    let key = read_pem(&pki.path("reviewer.key")).unwrap().remove(0);
    let config = rustls::ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(read_pem(&pki.path("reviewer.pem")).unwrap(), key);
    let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!(
        "https://localhost:{}",
        listener.local_addr().unwrap().port()
    );
    let plain = plain.replace("http://", "");
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let (handshake, plain) = (acceptor.accept(socket), plain.clone());
            tokio::spawn(async move {
                let mut inner = TcpStream::connect(plain).await?;
                tokio::io::copy_bidirectional(&mut handshake.await?, &mut inner).await
            });
        }
    });
    url
}
