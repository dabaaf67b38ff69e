//! Refuses a request with too many list elements before it is decoded.
//!
//! An empty element is two bytes on the wire and up to a hundred in memory, so a limit on a
//! message's size does not bound what decoding it takes. The elements are counted as the bytes
//! arrive, for every repeated and map field that the contract's descriptors name.

mod counter;
mod fields;
mod limits;

use std::{
    collections::HashMap,
    sync::Arc,
    task::{Context, Poll},
};

use tonic::{body::Body, codegen::http::Request, server::NamedService};
use tower::Service;

pub use self::limits::ListLimits;
use self::{counter::Counter, fields::Field};
use super::bodies::check_data;

/// Wraps a gRPC service, and refuses requests that exceed [`ListLimits`].
#[derive(Clone)]
pub struct LimitLists<S> {
    inner: S,
    limits: ListLimits,
    /// By the RPC's path.
    requests: Arc<HashMap<String, Arc<[Field]>>>,
}

impl<S> LimitLists<S> {
    pub fn new(inner: S, limits: ListLimits) -> Self {
        Self {
            inner,
            limits,
            requests: Arc::new(fields::of_requests()),
        }
    }
}

impl<S: NamedService> NamedService for LimitLists<S> {
    const NAME: &'static str = S::NAME;
}

impl<S: Service<Request<Body>>> Service<Request<Body>> for LimitLists<S> {
    type Response = S::Response;
    type Error = S::Error;
    type Future = S::Future;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<Body>) -> S::Future {
        // An RPC that the contract lacks is refused unread.
        let fields = self.requests.get(request.uri().path()).cloned();
        let mut counter = Counter::new(fields.unwrap_or_default(), self.limits);
        self.inner
            .call(check_data(request, move |data| counter.read(data)))
    }
}
