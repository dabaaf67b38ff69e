//! Connections to a session's ports.

use std::net::TcpListener;

use futures_util::future::join_all;

use super::prelude::*;

#[tokio::test]
async fn many_connections_carry_their_own_bytes_both_ways_and_close_one_way_at_a_time() {
    let executor = Executor::start("");
    let session = Session::open(&executor.stub().await, "python").await;
    session.serve_echo("127.0.0.1", 8000).await;
    let exchange = async |(number, size): (u8, usize)| {
        let sent = Vec::from_iter((0..=number).cycle().take(size));
        let received = session
            .connect(8000)
            .await
            .unwrap()
            .finish(&sent)
            .await
            .unwrap();
        assert!(received == sent, "{number}: {} of {size}", received.len());
    };
    join_all(
        (1..)
            .zip([0, 1, 20 << 20].into_iter().chain([100_000; 30]))
            .map(exchange),
    )
    .await;

    let mut open = session.connect(8000).await.unwrap();
    open.send(b"hello");
    assert_eq!(
        open.responses.message().await.unwrap().unwrap().data,
        "hello"
    );
    drop(open);
    eventually("the server's side is closed too", async || {
        session.sh("ss -Ht state established").await.is_empty()
    })
    .await;
}

#[tokio::test]
async fn a_port_is_the_sessions_own_and_gives_it_no_network() {
    let executor = Executor::start("");
    let stub = executor.stub().await;
    let (session, neighbour) = (
        Session::open(&stub, "python").await,
        Session::open(&stub, "bash").await,
    );
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    session.serve_echo("0.0.0.0", 8000).await;
    let _open = session.connect(8000).await.unwrap();

    expect_reason(
        session.connect(port.into()).await,
        "PORT_CLOSED",
        &port.to_string(),
    );
    expect_reason(neighbour.connect(8000).await, "PORT_CLOSED", "8000");
    for port in [0, 65536] {
        expect_reason(
            session.connect(port).await,
            "INVALID_ARGUMENT",
            "start.port",
        );
    }
    assert!(
        !session
            .bash(&format!("echo > /dev/tcp/127.0.0.1/{port}"))
            .await
            .result
            .succeeded
    );
    assert!(listener.accept().is_err());
    assert_eq!(
        session.sh("ip -br link show up | cut -d ' ' -f 1").await,
        "lo\n"
    );
}

#[tokio::test]
async fn an_open_connection_or_attachment_does_not_hold_up_a_stop() {
    let executor = Executor::start("");
    let session = Session::open(&executor.stub().await, "python").await;
    // Some servers take `localhost` for this address alone.
    let server = session.serve_echo("::1", 8000).await;
    let mut following = session.attach(&server, 3, true).await.unwrap();
    let mut connection = session.connect(8000).await.unwrap();
    let stopping = crate::site::stop(executor.server);
    let ended = async move {
        expect_reason(following.message().await, "DRAINING", "");
        expect_reason(connection.responses.message().await, "DRAINING", "");
    };
    tokio::join!(stopping, ended);
}
