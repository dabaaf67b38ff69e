//! `glovebox session forward`: each connection to a local port becomes one `ForwardPort` call.

use std::{io::ErrorKind, net::Ipv4Addr, time::Duration};

use anyhow::{Context, Result, ensure};
use bytes::BytesMut;
use glovebox_client::pb::{self, forward_port_request::Action};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::mpsc,
    task::JoinSet,
};
use tokio_stream::{StreamExt, wrappers::ReceiverStream};
use tonic::{Code, Status};

use super::lifecycle;
use crate::cli::{
    execute::connection::Executor,
    messages::{report, warn},
};

/// This is below the calls that an executor takes on one connection by default, and below the
/// usual limits on open files.
const MAX_CONNECTIONS: usize = 200;
const CHUNK_BYTES: usize = 64 << 10;
/// How long the local end has to close a connection after the session's end has. Closing a socket
/// with unread input resets it, and the peer could lose the end of the answer.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    id: String,
    /// The port on the session's loopback interface
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    port: u16,
    /// The port to listen on, or 0 for any free one [default: the same as PORT]
    #[arg(long, value_name = "PORT")]
    local_port: Option<u16>,
}

pub async fn run(executor: &mut Executor, args: Args) -> Result<()> {
    match lifecycle::get(executor, &args.id).await {
        Ok(session) => ensure!(
            session.live,
            "only a live session has ports; create one with --live"
        ),
        // A policy may grant `ForwardPort` without `GetSession`.
        Err(status) if status.code() == Code::PermissionDenied => {}
        Err(status) => return Err(status.into()),
    }
    let port = args.local_port.unwrap_or(args.port);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    let listener = listener
        .with_context(|| format!("cannot listen on port {port}; choose one with --local-port"))?;
    println!("http://{}/", listener.local_addr()?);
    let start = pb::ForwardPortStart {
        session_id: args.id,
        port: args.port.into(),
    };
    forward_connections(executor, listener, start).await
}

/// Carries each connection of `listener` to the session's port, until no later one could succeed.
pub async fn forward_connections(
    executor: &Executor,
    listener: TcpListener,
    start: pb::ForwardPortStart,
) -> Result<()> {
    let (mut connections, mut has_warned) = (JoinSet::new(), false);
    loop {
        tokio::select! {
            biased;
            Some(ended) = connections.join_next() => conclude(ended?)?,
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => {
                let socket = match accepted {
                    Err(error) if error.kind() == ErrorKind::ConnectionAborted => continue,
                    accepted => accepted.context("cannot accept a connection")?.0,
                };
                connections.spawn(serve(executor.clone(), start.clone(), socket));
                if connections.len() == MAX_CONNECTIONS && !std::mem::replace(&mut has_warned, true) {
                    warn(&format!("{MAX_CONNECTIONS} connections are open, and further ones wait"));
                }
            }
        }
    }
}

/// Reports how a connection ended, and fails if no later one could succeed.
fn conclude(outcome: Result<()>) -> Result<()> {
    let Err(error) = outcome else { return Ok(()) };
    match error.downcast_ref().map(Status::code) {
        Some(Code::NotFound | Code::PermissionDenied | Code::Unauthenticated) => return Err(error),
        Some(_) => report(&error),
        // Browsers often reset their connections.
        None => {}
    }
    Ok(())
}

async fn serve(
    executor: Executor,
    start: pb::ForwardPortStart,
    mut socket: TcpStream,
) -> Result<()> {
    socket.set_nodelay(true)?;
    let outcome = relay(executor, start, &mut socket).await;
    if outcome.is_err() {
        // A reset keeps part of an answer from looking like the whole of it.
        let _ = socket.set_zero_linger();
    }
    outcome
}

async fn relay(
    mut executor: Executor,
    start: pb::ForwardPortStart,
    socket: &mut TcpStream,
) -> Result<()> {
    let (sender, queued) = mpsc::channel(2);
    let actions = tokio_stream::once(Action::Start(start)).chain(ReceiverStream::new(queued));
    let requests = actions.map(|action| pb::ForwardPortRequest {
        action: Some(action),
    });
    let mut responses = executor.forward_port(requests).await?.into_inner();
    let (mut reader, mut writer) = socket.split();
    // When this ends it drops `sender`, which closes that direction alone.
    let mut upload = std::pin::pin!(async move {
        loop {
            let mut chunk = BytesMut::with_capacity(CHUNK_BYTES);
            if reader.read_buf(&mut chunk).await? == 0 {
                return anyhow::Ok(());
            }
            // Once the call has ended, the rest is read and thrown away.
            let _ = sender.send(Action::Data(chunk.freeze())).await;
        }
    });
    let mut download = std::pin::pin!(async {
        while let Some(response) = responses.message().await? {
            writer.write_all(&response.data).await?;
        }
        anyhow::Ok(writer.shutdown().await?)
    });
    tokio::select! {
        sent = &mut upload => {
            sent?;
            download.await
        }
        received = &mut download => {
            received?;
            let _ = tokio::time::timeout(CLOSE_TIMEOUT, upload).await;
            Ok(())
        }
    }
}
