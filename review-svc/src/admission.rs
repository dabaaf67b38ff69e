//! A bounded queue in front of a bounded number of reviews. Callers take turns.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use glovebox_common::identity::Caller;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::config::Limits;

pub struct Queue {
    capacity: usize,
    slots: Arc<Semaphore>,
    /// Each ticket holds its caller's lock, so the lock's reference count is the caller's number of
    /// tickets.
    callers: Mutex<HashMap<Caller, Weak<CallerLock>>>,
}

/// Only the review that holds this lock waits for a slot, so callers take turns.
type CallerLock = tokio::sync::Mutex<()>;

/// A review's entry in the queue. It counts against the capacity until the last clone is dropped.
#[derive(Clone)]
pub struct Ticket(Arc<TicketState>);

struct TicketState {
    caller_lock: Arc<CallerLock>,
    slots: Arc<Semaphore>,
}

impl Queue {
    pub fn new(limits: &Limits) -> Self {
        let active = limits.active_reviews.get();
        Self {
            capacity: active + limits.queued_reviews,
            slots: Arc::new(Semaphore::new(active)),
            callers: Mutex::default(),
        }
    }

    /// Returns `None` if the queue is full. A caller with no ticket yet is admitted up to twice the
    /// capacity, so that one caller's flood does not shut the others out.
    pub fn join(&self, caller: &Caller) -> Option<Ticket> {
        let mut callers = self.callers.lock();
        callers.retain(|_, caller_lock| caller_lock.strong_count() > 0);
        let taken: usize = callers.values().map(Weak::strong_count).sum();
        let own = callers.get(caller).and_then(Weak::upgrade);
        if taken >= self.capacity * if own.is_some() { 1 } else { 2 } {
            return None;
        }
        let caller_lock = own.unwrap_or_default();
        callers.insert(caller.clone(), Arc::downgrade(&caller_lock));
        Some(Ticket(Arc::new(TicketState {
            caller_lock,
            slots: self.slots.clone(),
        })))
    }
}

impl Ticket {
    /// Waits for this review's turn, which lasts until the permit is dropped.
    pub async fn turn(&self) -> OwnedSemaphorePermit {
        let _first_in_line = self.0.caller_lock.lock().await;
        let slot = self.0.slots.clone().acquire_owned().await;
        slot.expect("the semaphore is never closed")
    }
}
