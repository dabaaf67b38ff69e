//! Refuses a request with too many list elements before it is decoded.
//!
//! An empty element is two bytes on the wire and up to a hundred in memory, so a limit on a
//! message's size does not bound what decoding it takes. The elements are counted as the bytes
//! arrive, for every repeated and map field that the contract's descriptors name.

mod counter;
mod fields;

use std::{
    collections::HashMap,
    sync::Arc,
    task::{Context, Poll},
};

use tonic::{body::Body, codegen::http::Request, server::NamedService};
use tower::Service;

use self::{counter::Counter, fields::Field};
use super::bodies::check_data;

/// The most words that fit in a program's `args`, the longest list that no setting governs.
const MAX_ARGUMENTS: usize = 32_768;

/// How many elements one message may have.
#[derive(Debug, Clone, Copy)]
pub struct ListLimits {
    each: usize,
    total: usize,
}

impl ListLimits {
    /// `longest` is the longest list that the service's configuration allows. A list may have twice
    /// that, so that one a little too long reaches its handler and is told its own limit. All the
    /// lists of a message together may have as much as `lists` such lists.
    pub fn above(longest: usize, lists: usize) -> Self {
        let each = longest.max(MAX_ARGUMENTS).saturating_mul(2);
        Self {
            each,
            total: each.saturating_mul(lists),
        }
    }
}

/// A service of the contract, whose requests are held to [`ListLimits`].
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
