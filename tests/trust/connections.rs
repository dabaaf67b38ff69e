//! Clients that stall, or that take all they can.

use std::io::ErrorKind::{ConnectionReset, UnexpectedEof};

use futures_util::future::join_all;
use glovebox_client::{Service, pb};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::timeout,
};
use tonic::Code;

use crate::{
    prelude::*,
    support::{HANG_TIMEOUT, eventually},
};

#[tokio::test]
async fn peers_that_stall_in_the_handshake_keep_nobody_out_and_are_only_counted() {
    let site = Site::new(OPEN);
    let server = site.reviewer("server.handshake_timeout = '5s'");
    let mut stalled = Vec::new();
    for _ in 0..600 {
        let mut socket = TcpStream::connect(&server.address).await.unwrap();
        // The start of a TLS record whose rest never comes.
        socket.write_all(b"\x16\x03\x01\x02\x00\x01").await.unwrap();
        stalled.push(socket);
    }
    list_rules(&server.channel().await).await.unwrap();

    for mut socket in stalled {
        let closed = timeout(HANG_TIMEOUT, socket.read(&mut [0]))
            .await
            .expect("the server hangs up");
        assert_eq!(closed.unwrap_or(0), 0);
    }
    stop(server).await;
    assert_eq!(site.counted("HANDSHAKE_STALLED"), 600);
    assert!(site.show(&[]).len() < 100);
}

#[tokio::test]
async fn a_client_that_never_speaks_http_is_dropped() {
    let site = Site::new(OPEN);
    let server = site.reviewer("");
    let [ca, cert, key] = ["ca.pem", "client.pem", "client.key"].map(|name| site.pki.path(name));
    let credentials = glovebox_common::tls::Credentials { ca, cert, key };
    let config = credentials
        .client(glovebox_common::identity::REVIEWER)
        .unwrap();
    let tls =
        rustls::ClientConnection::new(config.into(), "localhost".try_into().unwrap()).unwrap();
    let socket = std::net::TcpStream::connect(&server.address).unwrap();
    // Below the keep-alive's own limit.
    socket.set_read_timeout(Some(HANG_TIMEOUT / 3)).unwrap();
    let mut stream = rustls::StreamOwned::new(tls, socket);
    let ended = std::io::Read::read_to_end(&mut stream, &mut Vec::new());
    assert!(!stream.conn.is_handshaking(), "{ended:?}");
    // A timeout means that it was kept, and an alert that its certificate was refused.
    let kind = ended.map_or_else(|error| error.kind(), |_| UnexpectedEof);
    assert!(matches!(kind, UnexpectedEof | ConnectionReset), "{kind:?}");
}

#[tokio::test]
async fn one_caller_cannot_hold_every_connection() {
    let site = Site::new(OPEN);
    let server = site.reviewer("server.max_connections = 3\nserver.max_connections_per_caller = 2");
    let held = [server.channel().await, server.channel().await];
    for channel in &held {
        list_rules(channel).await.unwrap();
    }
    let third = site
        .pki
        .target(Service::Reviewer, &server.address, "client")
        .connect_lazy()
        .unwrap();
    assert!(list_rules(&third).await.is_err());
    list_rules(&server.channel_as("other").await).await.unwrap();

    drop(held);
    eventually("there is room again", async || {
        list_rules(&third).await.is_ok()
    })
    .await;
}

#[tokio::test]
async fn open_requests_take_only_their_callers_share_of_memory() {
    let site = Site::new(OPEN);
    let server = site.reviewer("server.max_request_memory_per_caller = '1MiB'");
    let (client, other) = (server.channel().await, server.channel_as("other").await);
    let part = |name| pb::ReviewRequest {
        files: vec![file(name, vec![0; 700 << 10])],
        ..Default::default()
    };
    let large = || part("a.bin");
    let open = OpenReview::start(&client).await.unwrap();
    // More than the buffers on the way can hold, so the server has seen the first part.
    for name in [
        "b.bin", "c.bin", "d.bin", "e.bin", "f.bin", "g.bin", "h.bin",
    ] {
        open.send(part(name)).await;
    }

    assert_refused(
        review(&client, large()).await,
        Code::ResourceExhausted,
        "CONCURRENCY_LIMITED",
    );
    review(&other, large()).await.unwrap();
    open.finish(Vec::new()).await.unwrap();
    review(&client, large()).await.unwrap();
}

#[tokio::test]
async fn thousands_of_streams_take_only_their_callers_share() {
    let site = Site::new(OPEN);
    let server = site.reviewer("server.max_calls_per_caller = 100\nlimits.queued_reviews = 200");
    let mut channels = Vec::new();
    for _ in 0..10 {
        channels.push(server.channel().await);
    }
    let attempts = join_all(channels.iter().cycle().take(3000).map(OpenReview::start)).await;
    assert_eq!(attempts.iter().flatten().count(), 100);
    for refusal in attempts.iter().filter_map(|attempt| attempt.as_ref().err()) {
        assert_eq!(refusal.code(), Code::ResourceExhausted, "{refusal}");
    }
    review(&server.channel_as("other").await, one_file("x = 1"))
        .await
        .unwrap();
}
