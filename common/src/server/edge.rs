//! What every call passes before its handler: authentication, and refusal while draining.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use tokio_util::sync::CancellationToken;
use tonic::{
    Code, Status,
    body::Body,
    codegen::http::{Request, Response},
};
use tower::{Layer, Service};
use tracing::Instrument;

use super::{Settings, accept::Peer};
use crate::{identity::Caller, reload::Watched, status, tls::ServerTls};

const HEALTH_PREFIX: &str = "/grpc.health.v1.Health/";
const DRAINING_RETRY: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub(super) struct EdgeLayer(Arc<Gate>);

struct Gate {
    tls: Arc<Watched<ServerTls>>,
    refused_identities: Vec<String>,
    draining: CancellationToken,
}

#[derive(Clone)]
pub(super) struct Edge<S> {
    inner: S,
    gate: Arc<Gate>,
}

impl EdgeLayer {
    pub(super) fn new(
        tls: Arc<Watched<ServerTls>>,
        settings: &Settings,
        draining: CancellationToken,
    ) -> Self {
        let refused_identities = settings.refused_identities.clone();
        Self(Arc::new(Gate {
            tls,
            refused_identities,
            draining,
        }))
    }
}

impl<S> Layer<S> for EdgeLayer {
    type Service = Edge<S>;

    fn layer(&self, inner: S) -> Edge<S> {
        Edge {
            inner,
            gate: self.0.clone(),
        }
    }
}

impl<S> Service<Request<Body>> for Edge<S>
where
    S: Service<Request<Body>, Response = Response<Body>>,
    S::Future: Send + 'static,
{
    type Response = Response<Body>;
    type Error = S::Error;
    type Future = Pin<Box<dyn Future<Output = Result<Response<Body>, S::Error>> + Send>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, mut request: Request<Body>) -> Self::Future {
        let caller = match self.gate.admit(&request) {
            Ok(caller) => caller,
            Err(refusal) => return Box::pin(async { Ok(refusal.into_http()) }),
        };
        let span = crate::telemetry::call_span(&request, &caller);
        request.extensions_mut().insert(caller);
        let response = self.inner.call(request);
        Box::pin(async { response.await.map(explain_oversized) }.instrument(span))
    }
}

impl Gate {
    fn admit(&self, request: &Request<Body>) -> Result<Caller, Status> {
        let unauthenticated = |cause: &dyn std::fmt::Display| {
            status::refuse(Code::Unauthenticated, "CERTIFICATE_REFUSED", cause)
        };
        let tls = self.tls.current();
        let peer = request.extensions().get::<Arc<Peer>>();
        let peer = peer.ok_or_else(|| unauthenticated(&"no client certificate"))?;
        let caller = peer.verify(&tls).map_err(|cause| unauthenticated(&cause))?;
        if *caller == tls.subject.caller
            || self
                .refused_identities
                .iter()
                .any(|name| name == caller.as_str())
        {
            let message = format!("{caller} may not call this service");
            return Err(status::refuse(
                Code::PermissionDenied,
                "IDENTITY_REFUSED",
                message,
            ));
        }
        if self.draining.is_cancelled() && !request.uri().path().starts_with(HEALTH_PREFIX) {
            let message = "the server is stopping";
            return Err(status::retry_after(
                Code::Unavailable,
                "DRAINING",
                message,
                DRAINING_RETRY,
            ));
        }
        Ok(caller.clone())
    }
}

/// tonic refuses a message over the size limit with a bare OUT_OF_RANGE. Callers get what any other
/// bad request gets.
pub(super) fn explain_oversized(response: Response<Body>) -> Response<Body> {
    match Status::from_header_map(response.headers()) {
        Some(refusal) if refusal.code() == Code::OutOfRange && refusal.details().is_empty() => {
            let cause = refusal.message().trim_start_matches("Error, decoded ");
            status::invalid("request", cause).into_http()
        }
        _ => response,
    }
}
