//! A bounded queue in front of a bounded number of reviews.

use std::future::{Ready, ready};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::Either;
use glovebox_common::status;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tonic::body::Body;
use tonic::codegen::{Service, http};
use tonic::server::NamedService;
use tonic::{Code, Status};

use crate::config::Limits;

const RETRY_DELAY: Duration = Duration::from_secs(1);

/// Gives each review a [`Place`] before its request is read, so that a refused one costs no memory.
#[derive(Clone)]
pub struct Admission<S> {
    inner: S,
    places: Arc<Semaphore>,
    slots: Arc<Semaphore>,
}

/// A place in the queue, kept until the review ends.
#[derive(Clone)]
pub struct Place {
    _permit: Arc<OwnedSemaphorePermit>,
    slots: Arc<Semaphore>,
}

impl<S> Admission<S> {
    pub fn new(inner: S, limits: &Limits) -> Self {
        let active = limits.active_reviews.get();
        Self {
            inner,
            places: Arc::new(Semaphore::new(active + limits.queued_reviews)),
            slots: Arc::new(Semaphore::new(active)),
        }
    }
}

impl Place {
    pub fn of<T>(request: &tonic::Request<T>) -> Result<Self, Status> {
        let place = request.extensions().get::<Self>().cloned();
        place.ok_or_else(|| status::refuse(Code::Internal, "INTERNAL", "the call was not admitted"))
    }

    /// Waits for this review's turn, which lasts until the permit is dropped.
    pub async fn turn(&self) -> OwnedSemaphorePermit {
        let slot = self.slots.clone().acquire_owned().await;
        slot.expect("the semaphore is never closed")
    }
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
            let Ok(permit) = self.places.clone().try_acquire_owned() else {
                let message = "the reviewer's queue is full";
                let full = status::retry_after(
                    Code::ResourceExhausted,
                    "QUEUE_FULL",
                    message,
                    RETRY_DELAY,
                );
                return Either::Right(ready(Ok(full.into_http())));
            };
            request.extensions_mut().insert(Place {
                _permit: Arc::new(permit),
                slots: self.slots.clone(),
            });
        }
        Either::Left(self.inner.call(request))
    }
}

impl<S: NamedService> NamedService for Admission<S> {
    const NAME: &'static str = S::NAME;
}
