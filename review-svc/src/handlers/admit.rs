//! The middleware that puts each review in the queue, or refuses it with `QUEUE_FULL`.

use std::future::{Ready, ready};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::Either;
use glovebox_common::identity::Caller;
use glovebox_runtime::status;
use tonic::body::Body;
use tonic::codegen::{Service, http};
use tonic::server::NamedService;
use tonic::{Code, Status};

use crate::admission::{Queue, Ticket};
use crate::config::Limits;

const RETRY_DELAY: Duration = Duration::from_secs(1);

/// Gives each review a [`Ticket`] before its request is read, so that a refused review costs no
/// memory.
#[derive(Clone)]
pub struct Admission<S> {
    inner: S,
    queue: Arc<Queue>,
}

impl<S> Admission<S> {
    pub fn new(inner: S, limits: &Limits) -> Self {
        Self {
            inner,
            queue: Arc::new(Queue::new(limits)),
        }
    }
}

impl<S: NamedService> NamedService for Admission<S> {
    const NAME: &'static str = S::NAME;
}

impl<S> Service<http::Request<Body>> for Admission<S>
where
    S: Service<http::Request<Body>, Response = http::Response<Body>>,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = Either<S::Future, Ready<Result<S::Response, S::Error>>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, mut request: http::Request<Body>) -> Self::Future {
        if !request.uri().path().ends_with("/ListRules") {
            let caller = request.extensions().get::<Caller>();
            let Some(ticket) = caller.and_then(|caller| self.queue.join(caller)) else {
                let message = "the reviewer's queue is full";
                let full = status::retry_after(
                    Code::ResourceExhausted,
                    "QUEUE_FULL",
                    message,
                    RETRY_DELAY,
                );
                return Either::Right(ready(Ok(full.into_http())));
            };
            request.extensions_mut().insert(ticket);
        }
        Either::Left(self.inner.call(request))
    }
}

/// The ticket that [`Admission`] gave to this request.
pub fn ticket_of<T>(request: &tonic::Request<T>) -> Result<Ticket, Status> {
    let ticket = request.extensions().get::<Ticket>().cloned();
    ticket.ok_or_else(|| status::refuse(Code::Internal, "INTERNAL", "the call was not admitted"))
}
