//! Turns TCP connections into authenticated TLS connections.

use std::{
    collections::VecDeque,
    convert::Infallible,
    io,
    pin::Pin,
    sync::{Arc, Mutex, PoisonError, Weak},
    task::{Context, Poll},
    time::Duration,
};

use rustls::pki_types::{CertificateDer, UnixTime};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::{TcpListener, TcpStream},
    sync::{OwnedSemaphorePermit, Semaphore, mpsc},
    task::{AbortHandle, JoinSet},
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tokio_stream::{Stream, wrappers::ReceiverStream};
use tonic::transport::server::Connected;

use super::Settings;
use crate::{
    identity::{Caller, Subject},
    reload::Watched,
    tls::ServerTls,
};

/// Past this many unfinished handshakes the oldest is dropped, so peers that stall cannot keep out
/// those that do not.
const MAX_HANDSHAKES: usize = 512;
/// The pause after `accept` fails, which is usually for want of descriptors.
const ACCEPT_RETRY: Duration = Duration::from_millis(50);
/// How long one check of an open connection's chain holds, so that expiry is noticed.
const RECHECK_SECONDS: u64 = 1;

/// Accepts connections until the stream is dropped, and yields those whose handshake succeeds.
pub(super) fn connections(
    listener: TcpListener,
    tls: Arc<Watched<ServerTls>>,
    settings: &Settings,
) -> impl Stream<Item = Result<Connection, Infallible>> + use<> {
    let (sender, receiver) = mpsc::channel(16);
    let places = Arc::new(Semaphore::new(settings.max_connections.get() as usize));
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
            }
            let (sender, tls, places) = (sender.clone(), tls.current(), places.clone());
            oldest_first.push_back(handshakes.spawn(async move {
                let attempt = tokio::time::timeout(timeout, handshake(socket, &tls, places)).await;
                match attempt.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into())) {
                    Ok(connection) => drop(sender.send(Ok(connection)).await),
                    Err(error) => tracing::debug!(%address, %error, "refused a connection"),
                }
            }));
        }
    });
    ReceiverStream::new(receiver)
}

async fn handshake(
    socket: TcpStream,
    tls: &Arc<ServerTls>,
    places: Arc<Semaphore>,
) -> io::Result<Connection> {
    socket.set_nodelay(true)?;
    let stream = TlsAcceptor::from(tls.config.clone()).accept(socket).await?;
    let chain = stream
        .get_ref()
        .1
        .peer_certificates()
        .unwrap_or_default()
        .to_vec();
    let leaf = chain
        .first()
        .ok_or_else(|| io::Error::other("no client certificate"))?;
    let caller = Subject::read(leaf).map_err(io::Error::other)?.caller;
    let place = places
        .try_acquire_owned()
        .map_err(|_| io::Error::other("server.max_connections is reached"))?;
    let verified = Mutex::new((Arc::downgrade(tls), UnixTime::now()));
    Ok(Connection {
        stream,
        peer: Arc::new(Peer {
            caller,
            chain,
            verified,
        }),
        _place: place,
    })
}

/// The client at the other end of a connection.
pub(super) struct Peer {
    caller: Caller,
    chain: Vec<CertificateDer<'static>>,
    /// The TLS state that last accepted the chain, and when.
    verified: Mutex<(Weak<ServerTls>, UnixTime)>,
}

impl Peer {
    /// The caller, if its chain is still good: a connection can outlive a certificate.
    pub(super) fn verify(&self, tls: &Arc<ServerTls>) -> Result<&Caller, rustls::Error> {
        let now = UnixTime::now();
        let mut verified = self.verified.lock().unwrap_or_else(PoisonError::into_inner);
        let same_state = verified.0.as_ptr() == Arc::as_ptr(tls);
        if !same_state || now.as_secs().abs_diff(verified.1.as_secs()) >= RECHECK_SECONDS {
            tls.verifier
                .verify_client_cert(&self.chain[0], &self.chain[1..], now)?;
            *verified = (Arc::downgrade(tls), now);
        }
        Ok(&self.caller)
    }
}

pub(super) struct Connection {
    stream: TlsStream<TcpStream>,
    peer: Arc<Peer>,
    _place: OwnedSemaphorePermit,
}

impl Connected for Connection {
    type ConnectInfo = Arc<Peer>;

    fn connect_info(&self) -> Arc<Peer> {
        self.peer.clone()
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
