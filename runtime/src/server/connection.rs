//! An authenticated connection, and the limits on how many there are.

use std::{
    collections::HashMap,
    io,
    pin::Pin,
    sync::{Arc, Weak},
    task::{Context, Poll},
    time::Duration,
};

use glovebox_common::{
    identity::{Caller, Subject},
    tls::ServerTls,
};
use parking_lot::Mutex;
use rustls::pki_types::{CertificateDer, UnixTime};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    time::Sleep,
};
use tokio_rustls::server::TlsStream;
use tonic::transport::server::Connected;

use super::Settings;

/// How often an open connection's certificate chain is verified again, so that expiry is noticed.
const RECHECK_SECONDS: u64 = 1;
/// What an HTTP/2 client sends first. Until it has, no keep-alive ping watches the connection.
const PREFACE_BYTES: usize = 24;

/// Counts the open connections, so that no one caller can hold them all.
pub(super) struct ConnectionLimiter {
    max_total: u32,
    max_per_caller: u32,
    preface_timeout: Duration,
    open: Mutex<HashMap<Caller, u32>>,
}

impl ConnectionLimiter {
    pub(super) fn new(settings: &Settings) -> Arc<Self> {
        Arc::new(Self {
            max_total: settings.max_connections.get(),
            max_per_caller: settings.max_connections_per_caller.get(),
            preface_timeout: settings.handshake_timeout.0,
            open: Mutex::default(),
        })
    }

    /// Counts a connection whose certificate chain `tls` has just accepted, or refuses it over a
    /// limit.
    pub(super) fn admit(
        self: Arc<Self>,
        stream: TlsStream<TcpStream>,
        tls: &Arc<ServerTls>,
    ) -> io::Result<Connection> {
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
        let mut open = self.open.lock();
        let own = open.get(&caller).copied().unwrap_or(0);
        if own >= self.max_per_caller || open.values().sum::<u32>() >= self.max_total {
            return Err(io::ErrorKind::QuotaExceeded.into());
        }
        open.insert(caller.clone(), own + 1);
        drop(open);
        let verified = Mutex::new((Arc::downgrade(tls), UnixTime::now()));
        Ok(Connection {
            stream,
            peer: Arc::new(Peer {
                caller,
                chain,
                verified,
            }),
            preface_left: PREFACE_BYTES,
            preface_due: Box::pin(tokio::time::sleep(self.preface_timeout)),
            limiter: self,
        })
    }
}

/// The client at the other end of a connection.
pub(super) struct Peer {
    pub caller: Caller,
    chain: Vec<CertificateDer<'static>>,
    /// The TLS state that last accepted the chain, and when.
    verified: Mutex<(Weak<ServerTls>, UnixTime)>,
}

impl Peer {
    /// Checks that the chain is still good: a connection can outlive a certificate.
    pub(super) fn verify(&self, tls: &Arc<ServerTls>) -> Result<(), rustls::Error> {
        let now = UnixTime::now();
        let mut verified = self.verified.lock();
        let same_state = verified.0.as_ptr() == Arc::as_ptr(tls);
        if !same_state || now.as_secs().abs_diff(verified.1.as_secs()) >= RECHECK_SECONDS {
            tls.verifier
                .verify_client_cert(&self.chain[0], &self.chain[1..], now)?;
            *verified = (Arc::downgrade(tls), now);
        }
        Ok(())
    }
}

pub(super) struct Connection {
    stream: TlsStream<TcpStream>,
    peer: Arc<Peer>,
    preface_left: usize,
    preface_due: Pin<Box<Sleep>>,
    limiter: Arc<ConnectionLimiter>,
}

impl Drop for Connection {
    fn drop(&mut self) {
        let mut open = self.limiter.open.lock();
        if let Some(own @ 2..) = open.remove(&self.peer.caller) {
            open.insert(self.peer.caller.clone(), own - 1);
        }
    }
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
        let before = buffer.filled().len();
        let read = Pin::new(&mut self.stream).poll_read(context, buffer);
        self.preface_left = self
            .preface_left
            .saturating_sub(buffer.filled().len() - before);
        if read.is_pending() && self.preface_left > 0 {
            return self
                .preface_due
                .as_mut()
                .poll(context)
                .map(|()| Err(io::ErrorKind::TimedOut.into()));
        }
        read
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
