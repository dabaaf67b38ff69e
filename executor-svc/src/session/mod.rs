//! Sessions: sandboxes whose files, and whose interpreter's state, last between runs.

mod error;
mod files;
mod kept_output;
mod lease;
mod live;
mod processes;
mod registry;
mod run;
mod settings;
mod snapshots;
mod upload;

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock, atomic::AtomicBool},
    time::{Duration, SystemTime},
};

use glovebox_common::{identity::Caller, units::TimeSpan};
use glovebox_supervisor::{HOME_DIR, TEMP_DIR};
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

pub use self::{
    error::SessionError,
    files::Found,
    kept_output::Kept,
    lease::Lease,
    live::Live,
    processes::DetachedProcess,
    registry::Sessions,
    settings::{SessionSettings, SnapshotSettings},
    snapshots::{Snapshot, Snapshots},
    upload::IncomingFile,
};
use crate::{
    admission::Permit,
    job::Replies,
    language::Language,
    limits::Limits,
    random,
    sandbox::{NetworkSettings, Sandbox},
    tasks::Tasks,
};

pub struct SessionSpec {
    pub caller: Caller,
    pub language: Arc<Language>,
    pub limits: Limits,
    /// Set if the request asked for it. Otherwise each run's CPU time follows its wall time.
    pub cpu_time: Option<TimeSpan>,
    pub network: Option<Arc<NetworkSettings>>,
    pub network_name: String,
    /// What it starts with.
    pub idle_timeout: Duration,
    pub live: bool,
    /// The snapshot that it starts from, or empty.
    pub snapshot_id: String,
    pub labels: BTreeMap<String, String>,
}

pub struct Session {
    pub id: String,
    pub spec: SessionSpec,
    /// Cancelled when the session is deleted, expires or loses its container.
    pub ended: CancellationToken,
    pub created: SystemTime,
    /// The id of its container's image, once that has started.
    image_id: OnceLock<String>,
    /// Held by the one call that is using the session or, if that is live, its interpreter. Empty
    /// until the container has started.
    state: Arc<tokio::sync::Mutex<Option<State>>>,
    /// Set while the lock is held only to clean up after a cancelled call.
    recovering: AtomicBool,
    /// Set in a live session, once its container has started.
    live: OnceLock<Live>,
    idleness: Mutex<Idleness>,
    /// Set before `ended` is cancelled. If it is not, the session was lost.
    end_reason: Arc<OnceLock<EndReason>>,
    /// Runs the clean-up after a cancelled call.
    tasks: Tasks,
    _memory: Permit,
}

struct Idleness {
    timeout: Duration,
    last_used: Instant,
    calls: usize,
}

/// Keeps a session from expiring. Its idle time counts from when this is dropped.
pub struct InUse(Arc<Session>);

/// Why a session is over.
#[derive(Clone, Copy)]
pub enum EndReason {
    Deleted,
    Expired,
    /// Its sandbox died.
    Lost,
    ShutDown,
}

struct State {
    sandbox: Sandbox,
    replies: Replies,
    interpreter_alive: bool,
    /// The interpreter died, and no result has said so yet.
    state_lost: bool,
}

impl Session {
    fn new(spec: SessionSpec, memory: Permit, tasks: Tasks) -> Self {
        Self {
            id: random::id(),
            created: SystemTime::now(),
            image_id: OnceLock::new(),
            live: OnceLock::new(),
            ended: CancellationToken::new(),
            state: Arc::default(),
            recovering: AtomicBool::new(false),
            idleness: Mutex::new(Idleness {
                timeout: spec.idle_timeout,
                last_used: Instant::now(),
                calls: 0,
            }),
            spec,
            end_reason: Arc::default(),
            tasks,
            _memory: memory,
        }
    }

    /// Waits until the session is over. The future does not keep the session alive.
    pub fn wait_for_end(&self) -> impl Future<Output = EndReason> + use<> {
        let (ended, reason) = (self.ended.clone(), self.end_reason.clone());
        async move {
            ended.cancelled().await;
            reason.get().copied().unwrap_or(EndReason::Lost)
        }
    }

    pub fn live(&self) -> Result<&Live, SessionError> {
        self.live.get().ok_or(SessionError::NotLive)
    }

    pub fn image_id(&self) -> &str {
        self.image_id.get().map_or("", String::as_str)
    }

    pub fn home(&self) -> &'static str {
        if self.spec.live { HOME_DIR } else { TEMP_DIR }
    }

    pub fn enter(self: &Arc<Self>) -> InUse {
        self.idleness.lock().calls += 1;
        InUse(self.clone())
    }

    /// Starts its idle time again, with a new `timeout` if there is one.
    pub fn extend(&self, timeout: Option<Duration>) {
        let mut idleness = self.idleness.lock();
        idleness.timeout = timeout.unwrap_or(idleness.timeout);
        idleness.last_used = Instant::now();
    }

    /// Its idle timeout, and how much of that is left.
    pub fn idle_times(&self) -> (Duration, Duration) {
        let Idleness {
            timeout,
            last_used,
            calls,
        } = *self.idleness.lock();
        let idle = if calls > 0 {
            Duration::ZERO
        } else {
            last_used.elapsed()
        };
        (timeout, timeout.saturating_sub(idle))
    }

    fn end(&self, reason: EndReason) {
        self.end_reason.get_or_init(|| reason);
        self.ended.cancel();
    }

    /// Ends a session that nobody is using if it has been idle too long or its container has died.
    fn is_over(&self) -> bool {
        let alive = match (self.live.get(), self.state.try_lock()) {
            (Some(live), _) => Some(live.channels.is_alive()),
            (None, Ok(mut state)) => {
                Some(state.as_mut().is_some_and(|state| state.sandbox.is_alive()))
            }
            (None, Err(_)) => None,
        };
        match alive {
            Some(false) => self.end(EndReason::Lost),
            Some(true) if self.idle_times().1.is_zero() => self.end(EndReason::Expired),
            _ => {}
        }
        self.ended.is_cancelled()
    }
}

impl InUse {
    pub fn session(&self) -> &Session {
        &self.0
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        self.0.extend(None);
        self.0.idleness.lock().calls -= 1;
    }
}

impl State {
    fn new(sandbox: Sandbox) -> Self {
        Self {
            sandbox,
            replies: Replies::default(),
            interpreter_alive: false,
            state_lost: false,
        }
    }

    fn note_interpreter(&mut self, was_running: bool, was_new: bool, alive: bool) {
        // In a live session, it can die between snippets.
        self.state_lost |= was_new && self.interpreter_alive;
        self.state_lost |= (was_running || self.interpreter_alive) && !alive;
        self.interpreter_alive = alive;
        if !alive {
            self.replies = Replies::default();
        }
    }
}
