//! Sessions: sandboxes whose files, and whose interpreter's state, last between runs.

mod lease;
mod run;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, OnceLock, atomic::AtomicBool},
    time::Duration,
};

use glovebox_common::{identity::Caller, units::TimeSpan};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

pub use self::lease::Lease;
use crate::{
    admission::Permit,
    error::Error,
    executor::Executor,
    job::{Load, Replies},
    language::Language,
    limits::Limits,
    sandbox::{NetworkSettings, Sandbox},
    util::{lock, random_id},
    witness::Witness,
};

pub struct SessionSpec {
    pub caller: Caller,
    pub language: Arc<Language>,
    pub limits: Limits,
    /// If it was asked for. Otherwise each run's follows its wall time.
    pub cpu_time: Option<TimeSpan>,
    pub network: Option<Arc<NetworkSettings>>,
    pub idle_timeout: Duration,
}

#[derive(Default)]
pub struct Sessions(Mutex<HashMap<String, Arc<Session>>>);

pub struct Session {
    pub id: String,
    pub spec: SessionSpec,
    /// Cancelled when the session is deleted, expires or loses its container.
    pub ended: CancellationToken,
    /// Held by the one call that is using the session. Empty until the container has started.
    state: Arc<tokio::sync::Mutex<Option<State>>>,
    /// Set while the lock is held only to clean up after a cancelled call.
    recovering: AtomicBool,
    last_used: Mutex<Instant>,
    /// Set, unless it was lost, before `ended` is cancelled.
    ending: Arc<OnceLock<Ending>>,
    _memory: Permit,
}

/// Why a session is over.
#[derive(Clone, Copy)]
pub enum Ending {
    Deleted,
    Expired,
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

impl Executor {
    pub async fn create_session(
        &self,
        spec: SessionSpec,
        mut witness: Witness,
    ) -> Result<Arc<Session>, Error> {
        let session = Arc::new(Session {
            id: random_id(),
            _memory: self.admission.reserve(spec.limits.memory_bytes)?,
            spec,
            ended: CancellationToken::new(),
            ending: Arc::default(),
            state: Arc::default(),
            recovering: AtomicBool::new(false),
            last_used: Mutex::new(Instant::now()),
        });
        let mut state = session.state.lock().await;
        self.sessions
            .add(&session, self.config.sessions.per_caller)?;
        // Its place is given back if the container does not start or the call is dropped.
        let unless_started = session.ended.clone().drop_guard();
        let SessionSpec {
            language,
            limits,
            network,
            ..
        } = &session.spec;
        let load = Load {
            network: network.as_ref(),
            ..Load::new(language, limits)
        };
        let sandbox = load.into_sandbox(self, None).await?;
        witness
            .begin(&session.id, &sandbox.shape().image.id)
            .await?;
        let (ended, ending) = (session.ended.clone(), session.ending.clone());
        self.engine.spawn(async move {
            ended.cancelled().await;
            witness.finish_as(match ending.get() {
                Some(Ending::Deleted) => "deleted",
                Some(Ending::Expired) => "expired",
                Some(Ending::ShutDown) => "shut_down",
                Some(Ending::Lost) | None => "lost",
            });
        });
        *state = Some(State {
            sandbox,
            replies: Replies::default(),
            interpreter_alive: false,
            state_lost: false,
        });
        *lock(&session.last_used) = Instant::now();
        unless_started.disarm();
        drop(state);
        Ok(session)
    }
}

impl Sessions {
    /// Another caller's session is not found, so that its id cannot be probed for.
    pub fn find(&self, caller: &Caller, id: &str) -> Result<Arc<Session>, Error> {
        let session = lock(&self.0).get(id).cloned();
        session
            .filter(|session| session.spec.caller == *caller && !session.is_over())
            .ok_or(Error::SessionNotFound)
    }

    pub fn delete(&self, session: &Session, ending: Ending) {
        session.end(ending);
        lock(&self.0).remove(&session.id);
    }

    pub fn count(&self) -> usize {
        lock(&self.0).len()
    }

    pub fn expire(&self) {
        lock(&self.0).retain(|_, session| !session.is_over());
    }

    pub fn clear(&self) {
        lock(&self.0)
            .drain()
            .for_each(|(_, session)| session.end(Ending::ShutDown));
    }

    fn add(&self, session: &Arc<Session>, per_caller: usize) -> Result<(), Error> {
        let mut sessions = lock(&self.0);
        let own = sessions
            .values()
            .filter(|other| other.spec.caller == session.spec.caller && !other.is_over());
        if own.count() >= per_caller {
            return Err(Error::TooManySessions(per_caller));
        }
        sessions.insert(session.id.clone(), session.clone());
        Ok(())
    }
}

impl Session {
    fn end(&self, ending: Ending) {
        self.ending.get_or_init(|| ending);
        self.ended.cancel();
    }

    /// Ends a session that nobody is using if it has been idle too long or its container has died.
    fn is_over(&self) -> bool {
        if let Ok(mut state) = self.state.try_lock() {
            let alive = state.as_mut().is_some_and(|state| state.sandbox.is_alive());
            if !alive {
                self.end(Ending::Lost);
            } else if lock(&self.last_used).elapsed() >= self.spec.idle_timeout {
                self.end(Ending::Expired);
            }
        }
        self.ended.is_cancelled()
    }
}

impl State {
    fn note_interpreter(&mut self, was_running: bool, alive: bool) {
        self.state_lost |= (was_running || self.interpreter_alive) && !alive;
        self.interpreter_alive = alive;
        if !alive {
            self.replies = Replies::default();
        }
    }
}
