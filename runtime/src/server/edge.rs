//! What every call passes before its handler: authentication, draining, policy and quotas.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use glovebox_common::{identity::Caller, tls::ServerTls};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tonic::{
    Code, Status,
    body::Body,
    codegen::http::{Request, Response},
};
use tower::{Layer, Service};
use tracing::Instrument;

use super::{Call, Guard, Settings, bodies::InProgress, connection::Peer};
use crate::{
    policy::{self, Grant, Permit, Quotas},
    reload::Watched,
    status,
};

const HEALTH_PREFIX: &str = "/grpc.health.v1.Health/";
const REFLECTION_PREFIX: &str = "/grpc.reflection.";
const DRAINING_RETRY: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub(super) struct EdgeLayer(Arc<Gate>);

struct Gate {
    tls: Arc<Watched<ServerTls>>,
    refused_identities: Vec<String>,
    draining: CancellationToken,
    /// The calls that a drain waits for: all but health and reflection, which may never end.
    calls: TaskTracker,
    guard: Guard,
    quotas: Quotas,
    /// Separate quotas for health and reflection calls, which need no grant and do not count
    /// against one.
    standard_quotas: Quotas,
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
        guard: Guard,
    ) -> Self {
        let quotas = || {
            Quotas::new(
                settings.max_calls_per_caller,
                settings.max_request_memory_per_caller,
            )
        };
        let refused_identities = settings.refused_identities.clone();
        Self(Arc::new(Gate {
            tls,
            refused_identities,
            draining,
            calls: TaskTracker::new(),
            guard,
            quotas: quotas(),
            standard_quotas: quotas(),
        }))
    }

    pub(super) fn calls(&self) -> TaskTracker {
        self.0.calls.clone()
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
        let counted = (!is_standard(request.uri().path())).then(|| self.gate.calls.token());
        let (call, permit) = match self.gate.admit(&request) {
            Ok(admitted) => admitted,
            Err(refusal) => return Box::pin(async { Ok(refusal.into_http()) }),
        };
        let span = crate::telemetry::call_span(&request, &call.caller);
        request.extensions_mut().insert(call.caller.clone());
        request.extensions_mut().insert(call.clone());
        let call = InProgress::new(call, permit, counted);
        let response = self.inner.call(call.meter(request));
        let followed = async { Ok(call.follow(explain_oversized(response.await?))) };
        Box::pin(followed.instrument(span))
    }
}

impl Gate {
    fn admit(&self, request: &Request<Body>) -> Result<(Call, Permit), Status> {
        let peer = request.extensions().get::<Arc<Peer>>();
        let peer = peer.ok_or_else(|| unauthenticated("no client certificate"))?;
        let (caller, path) = (&peer.caller, request.uri().path());
        let rpc = policy::rpc_name(path);
        let admitted = self
            .authenticate(peer)
            .and_then(|()| self.authorise(caller, path));
        let audit = &self.guard.audit;
        let (grant, permit) =
            admitted.inspect_err(|refusal| audit.refused(caller, rpc, refusal, None))?;
        Ok((Call::new(caller.clone(), grant, audit.clone(), rpc), permit))
    }

    fn authenticate(&self, peer: &Peer) -> Result<(), Status> {
        let (tls, caller) = (self.tls.current(), &peer.caller);
        peer.verify(&tls).map_err(unauthenticated)?;
        let is_refused = self
            .refused_identities
            .iter()
            .any(|name| name == caller.as_str());
        if is_refused || *caller == tls.subject.caller {
            let message = format!("{caller} may not call this service");
            return Err(status::refuse(
                Code::PermissionDenied,
                "IDENTITY_REFUSED",
                message,
            ));
        }
        Ok(())
    }

    fn authorise(&self, caller: &Caller, path: &str) -> Result<(Arc<Grant>, Permit), Status> {
        if self.draining.is_cancelled() && !path.starts_with(HEALTH_PREFIX) {
            let message = "the server is stopping";
            return Err(status::retry_after(
                Code::Unavailable,
                "DRAINING",
                message,
                DRAINING_RETRY,
            ));
        }
        let (grant, quotas) = if is_standard(path) {
            (Arc::default(), &self.standard_quotas)
        } else {
            (
                self.guard.grant(caller, policy::rpc_name(path))?,
                &self.quotas,
            )
        };
        let permit = quotas.enter(caller, &grant)?;
        Ok((grant, permit))
    }
}

fn is_standard(path: &str) -> bool {
    path.starts_with(HEALTH_PREFIX) || path.starts_with(REFLECTION_PREFIX)
}

fn unauthenticated(cause: impl std::fmt::Display) -> Status {
    status::refuse(Code::Unauthenticated, "CERTIFICATE_REFUSED", cause)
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
