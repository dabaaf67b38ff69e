//! Tracks whether a full service is still serving this client's calls.
//!
//! A client that sends a thousand runs at once fills the queue itself, and must wait far longer
//! than its retry timeout. So when the service is full, the timeout counts only the time in which
//! none of the client's other calls made progress.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;

/// The RPCs that wait in a service's queue. An answer to any other RPC says nothing about the
/// queue.
const QUEUED: [&str; 6] = [
    "Execute",
    "Interact",
    "ExecuteBatch",
    "Judge",
    "Review",
    "ReviewStream",
];
/// Refusals that come at once when there is no room.
const NO_ROOM: [&str; 3] = ["QUEUE_FULL", "CONCURRENCY_LIMITED", "RATE_LIMITED"];
const QUEUE_TIMEOUT: &str = "QUEUE_TIMEOUT";
/// However many calls are refused, the client retries about one of them in this interval.
const RETRY_SPACING: Duration = Duration::from_millis(10);

#[derive(Clone, Default)]
pub(super) struct Progress(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// For each [`Stage`], when the calls that are in it entered it.
    calls: [Vec<Instant>; 3],
    served_at: Option<Instant>,
    /// Whether the service queued a call and then refused it, and has served no call since.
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
pub(super) struct InStage {
    progress: Progress,
    stage: Stage,
    since: Instant,
}

impl Progress {
    /// The tracker for a call to the RPC at `path`. An RPC that does not queue gets a throwaway
    /// one.
    pub(super) fn of(&self, path: &str) -> Self {
        match path.rsplit_once('/') {
            Some((_, rpc)) if QUEUED.contains(&rpc) => self.clone(),
            _ => Self::default(),
        }
    }

    pub(super) fn enter(&self, stage: Stage) -> InStage {
        let since = Instant::now();
        self.0.lock().calls[stage as usize].push(since);
        InStage {
            progress: self.clone(),
            stage,
            since,
        }
    }

    pub(super) fn served(&self) {
        let mut state = self.0.lock();
        (state.served_at, state.stalled) = (Some(Instant::now()), false);
    }

    /// Records the refusal of a call that was sent at `sent`. If the service was full, returns when
    /// it last made progress on this client's calls.
    pub(super) fn refused(&self, reason: &str, sent: Instant) -> Option<Instant> {
        let mut state = self.0.lock();
        let no_room = NO_ROOM.contains(&reason);
        // A call that was sent earlier and has not timed out must have left the queue, and is
        // starting.
        let is_behind = state.calls[Stage::Sent as usize]
            .iter()
            .any(|at| *at < sent);
        state.stalled |= !no_room && !is_behind;
        if !no_room && reason != QUEUE_TIMEOUT {
            return None;
        }
        let any = |stage| !state.calls[stage as usize].is_empty();
        if any(Stage::Running) || (any(Stage::Sent) && !state.stalled) {
            return Some(Instant::now());
        }
        state.served_at
    }

    /// The pause that keeps a crowd of refused calls from flooding the service.
    pub(super) fn shortest_pause(&self) -> Duration {
        let pausing = self.0.lock().calls[Stage::Pausing as usize].len();
        RETRY_SPACING * u32::try_from(pausing).unwrap_or(u32::MAX)
    }
}

impl Drop for InStage {
    fn drop(&mut self) {
        let calls = &mut self.progress.0.lock().calls[self.stage as usize];
        if let Some(index) = calls.iter().position(|since| *since == self.since) {
            calls.swap_remove(index);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn queued_calls_are_progress_only_until_the_oldest_times_out() {
        let (progress, start) = (Progress::default(), Instant::now());
        assert_eq!(progress.refused("QUEUE_FULL", start), None);
        let _queued = progress.enter(Stage::Sent);
        assert!(progress.refused("QUEUE_FULL", start).is_some());
        let later = Instant::now() + Duration::from_secs(1);
        assert!(progress.refused("QUEUE_TIMEOUT", later).is_some());
        assert_eq!(progress.refused("QUEUE_TIMEOUT", start), None);
        assert_eq!(progress.refused("QUEUE_FULL", start), None);
    }

    #[test]
    fn a_run_in_progress_excuses_only_a_lack_of_room() {
        let (progress, start) = (Progress::default(), Instant::now());
        let listing = progress.of("/glovebox.v1.ExecutorService/ListLanguages");
        listing.served();
        assert_eq!(progress.refused("QUEUE_TIMEOUT", start), None);
        let run = progress.of("/glovebox.v1.ExecutorService/Execute");
        let _running = run.enter(Stage::Running);
        assert!(progress.refused("QUEUE_TIMEOUT", start).is_some());
        assert_eq!(progress.refused("ENGINE_UNAVAILABLE", start), None);
        assert_eq!(progress.refused("MEMORY_FULL", start), None);
    }
}
