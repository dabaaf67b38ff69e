//! Turns TCP connections into authenticated TLS connections.

use std::{collections::VecDeque, convert::Infallible, io, sync::Arc, time::Duration};

use glovebox_common::tls::ServerTls;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::mpsc,
    task::{AbortHandle, JoinSet},
};
use tokio_rustls::TlsAcceptor;
use tokio_stream::{Stream, wrappers::ReceiverStream};

use super::{
    Settings,
    connection::{Connection, ConnectionLimiter},
};
use crate::{audit::Audit, reload::Watched};

/// Past this many unfinished handshakes the oldest is dropped, so stalled peers cannot lock others
/// out.
const MAX_HANDSHAKES: usize = 512;
/// The pause after `accept` fails, usually because the process is out of file descriptors.
const ACCEPT_RETRY: Duration = Duration::from_millis(50);
const STALLED: &str = "HANDSHAKE_STALLED";

/// Accepts connections until the stream is dropped, and yields those whose handshake succeeds.
pub(super) fn connections(
    listener: TcpListener,
    tls: Arc<Watched<ServerTls>>,
    settings: &Settings,
    audit: Audit,
) -> impl Stream<Item = Result<Connection, Infallible>> + use<> {
    let (sender, receiver) = mpsc::channel(16);
    let limiter = ConnectionLimiter::new(settings);
    let timeout = settings.handshake_timeout.0;
    tokio::spawn(async move {
        let mut handshakes = JoinSet::new();
        let mut oldest_first = VecDeque::<AbortHandle>::new();
        loop {
            let accepted = tokio::select! {
                accepted = listener.accept() => accepted,
                Some(_) = handshakes.join_next() => continue,
                () = sender.closed() => return,
            };
            let Ok((socket, address)) = accepted else {
                tokio::time::sleep(ACCEPT_RETRY).await;
                continue;
            };
            oldest_first.retain(|task| !task.is_finished());
            if oldest_first.len() >= MAX_HANDSHAKES
                && let Some(oldest) = oldest_first.pop_front()
            {
                oldest.abort();
                audit.count(STALLED);
            }
            let (sender, tls) = (sender.clone(), tls.current());
            let (limiter, audit) = (limiter.clone(), audit.clone());
            oldest_first.push_back(handshakes.spawn(async move {
                let attempt = tokio::time::timeout(timeout, handshake(socket, &tls, limiter)).await;
                match attempt.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into())) {
                    Ok(connection) => drop(sender.send(Ok(connection)).await),
                    Err(error) => {
                        tracing::debug!(%address, %error, "refused a connection");
                        audit.count(reason(&error));
                    }
                }
            }));
        }
    });
    ReceiverStream::new(receiver)
}

async fn handshake(
    socket: TcpStream,
    tls: &Arc<ServerTls>,
    limiter: Arc<ConnectionLimiter>,
) -> io::Result<Connection> {
    socket.set_nodelay(true)?;
    let stream = TlsAcceptor::from(tls.config.clone()).accept(socket).await?;
    limiter.admit(stream, tls)
}

/// What a failed handshake is counted under in the audit trail.
fn reason(error: &io::Error) -> &'static str {
    use rustls::Error::{InvalidCertificate, NoCertificatesPresented};
    match (
        error.kind(),
        error.get_ref().and_then(|cause| cause.downcast_ref()),
    ) {
        (io::ErrorKind::TimedOut, _) => STALLED,
        (io::ErrorKind::QuotaExceeded, _) => "TOO_MANY_CONNECTIONS",
        (_, Some(InvalidCertificate(rustls::CertificateError::Revoked))) => "HANDSHAKE_REVOKED",
        (_, Some(InvalidCertificate(_) | NoCertificatesPresented)) => "HANDSHAKE_BAD_CERTIFICATE",
        _ => "HANDSHAKE_FAILED",
    }
}
