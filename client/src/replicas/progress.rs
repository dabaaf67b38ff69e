//! Whether a full service is getting through this client's calls.
//!
//! A client that sends a thousand runs at once fills the queue itself, and must wait for far longer
//! than its patience. So for a call that found the service full, patience counts only the time in
//! which none of the client's other calls got anywhere.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::time::Instant;

use super::lock;

/// The RPCs that wait in a service's queue. That others are answered says nothing about it.
const QUEUED: [&str; 5] = [
    "Execute",
    "Interact",
    "ExecuteBatch",
    "Review",
    "ReviewStream",
];
/// Refusals that come at once when there is no room.
const NO_ROOM: [&str; 3] = ["QUEUE_FULL", "CONCURRENCY_LIMITED", "RATE_LIMITED"];
const QUEUE_TIMEOUT: &str = "QUEUE_TIMEOUT";
/// However many calls are refused, together they are sent again about once in this time.
const RETRY_SPACING: Duration = Duration::from_millis(10);

#[derive(Clone, Default)]
pub(super) struct Progress(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// How many calls are in each [`Stage`].
    calls: [u32; 3],
    served_at: Option<Instant>,
    /// The service kept a call and then refused it, and has served none since.
    stalled: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Stage {
    /// Sent, and so probably in the queue.
    Sent,
    /// Accepted, with its caller waiting for more of the answer.
    Running,
    /// Refused, and to be sent again.
    Pausing,
}

/// Counts a call as being in a stage until this is dropped.
pub(super) struct InStage(Progress, Stage);

impl Progress {
    /// Where a call to the RPC at `path` reports: here, or to nobody if it does not queue.
    pub(super) fn of(&self, path: &str) -> Self {
        match path.rsplit_once('/') {
            Some((_, rpc)) if QUEUED.contains(&rpc) => self.clone(),
            _ => Self::default(),
        }
    }

    pub(super) fn enter(&self, stage: Stage) -> InStage {
        lock(&self.0).calls[stage as usize] += 1;
        InStage(self.clone(), stage)
    }

    pub(super) fn served(&self) {
        let mut state = lock(&self.0);
        (state.served_at, state.stalled) = (Some(Instant::now()), false);
    }

    /// Notes a refusal. If it was for lack of room, gives the last sign that room is being made.
    pub(super) fn refused(&self, reason: &str) -> Option<Instant> {
        let mut state = lock(&self.0);
        let no_room = NO_ROOM.contains(&reason);
        state.stalled |= !no_room;
        if !no_room && reason != QUEUE_TIMEOUT {
            return None;
        }
        let any = |stage| state.calls[stage as usize] > 0;
        if any(Stage::Running) || (any(Stage::Sent) && !state.stalled) {
            return Some(Instant::now());
        }
        state.served_at
    }

    /// The pause that keeps a crowd of refused calls from flooding the service.
    pub(super) fn shortest_pause(&self) -> Duration {
        RETRY_SPACING * lock(&self.0).calls[Stage::Pausing as usize]
    }
}

impl Drop for InStage {
    fn drop(&mut self) {
        lock(&self.0.0).calls[self.1 as usize] -= 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn queued_calls_are_progress_only_until_one_times_out() {
        let progress = Progress::default();
        assert_eq!(progress.refused("QUEUE_FULL"), None);
        let _queued = progress.enter(Stage::Sent);
        assert!(progress.refused("QUEUE_FULL").is_some());
        assert_eq!(progress.refused("QUEUE_TIMEOUT"), None);
        assert_eq!(progress.refused("QUEUE_FULL"), None);
    }

    #[test]
    fn a_run_in_progress_excuses_only_a_lack_of_room() {
        let progress = Progress::default();
        let listing = progress.of("/glovebox.v1.ExecutorService/ListLanguages");
        listing.served();
        assert_eq!(progress.refused("QUEUE_TIMEOUT"), None);
        let run = progress.of("/glovebox.v1.ExecutorService/Execute");
        let _running = run.enter(Stage::Running);
        assert!(progress.refused("QUEUE_TIMEOUT").is_some());
        assert_eq!(progress.refused("ENGINE_UNAVAILABLE"), None);
        assert_eq!(progress.refused("MEMORY_FULL"), None);
    }
}
