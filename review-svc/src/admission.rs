//! A bounded queue in front of a bounded number of reviews. Callers take turns.

use std::collections::HashMap;
use std::future::{Ready, ready};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::Either;
use glovebox_common::identity::Caller;
use glovebox_runtime::status;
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
    queue: Arc<Queue>,
}

struct Queue {
    places: usize,
    slots: Arc<Semaphore>,
    /// Each of a caller's places holds its turnstile, so their number is the turnstile's count.
    callers: Mutex<HashMap<Caller, Weak<Turnstile>>>,
}

/// Lets one of a caller's reviews at a time wait for a slot, so that callers take turns.
type Turnstile = tokio::sync::Mutex<()>;

/// A place in the queue, kept until the review ends.
#[derive(Clone)]
pub struct Place(Arc<Seat>);

struct Seat {
    turnstile: Arc<Turnstile>,
    slots: Arc<Semaphore>,
}

impl<S> Admission<S> {
    pub fn new(inner: S, limits: &Limits) -> Self {
        let active = limits.active_reviews.get();
        let queue = Queue {
            places: active + limits.queued_reviews,
            slots: Arc::new(Semaphore::new(active)),
            callers: Mutex::default(),
        };
        Self {
            inner,
            queue: Arc::new(queue),
        }
    }
}

impl Queue {
    /// So that a flood shuts nobody out, a full queue has as many places again for callers who
    /// hold none.
    fn join(&self, caller: &Caller) -> Option<Place> {
        let mut callers = self.callers.lock().unwrap_or_else(PoisonError::into_inner);
        callers.retain(|_, turnstile| turnstile.strong_count() > 0);
        let taken: usize = callers.values().map(Weak::strong_count).sum();
        let own = callers.get(caller).and_then(Weak::upgrade);
        if taken >= self.places * if own.is_some() { 1 } else { 2 } {
            return None;
        }
        let turnstile = own.unwrap_or_default();
        callers.insert(caller.clone(), Arc::downgrade(&turnstile));
        Some(Place(Arc::new(Seat {
            turnstile,
            slots: self.slots.clone(),
        })))
    }
}

impl Place {
    pub fn of<T>(request: &tonic::Request<T>) -> Result<Self, Status> {
        let place = request.extensions().get::<Self>().cloned();
        place.ok_or_else(|| status::refuse(Code::Internal, "INTERNAL", "the call was not admitted"))
    }

    /// Waits for this review's turn, which lasts until the permit is dropped.
    pub async fn turn(&self) -> OwnedSemaphorePermit {
        let _first_in_line = self.0.turnstile.lock().await;
        let slot = self.0.slots.clone().acquire_owned().await;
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
            let caller = request.extensions().get::<Caller>();
            let Some(place) = caller.and_then(|caller| self.queue.join(caller)) else {
                let message = "the reviewer's queue is full";
                let full = status::retry_after(
                    Code::ResourceExhausted,
                    "QUEUE_FULL",
                    message,
                    RETRY_DELAY,
                );
                return Either::Right(ready(Ok(full.into_http())));
            };
            request.extensions_mut().insert(place);
        }
        Either::Left(self.inner.call(request))
    }
}

impl<S: NamedService> NamedService for Admission<S> {
    const NAME: &'static str = S::NAME;
}
