//! The sessions that exist: creating, finding and ending them.

use std::{collections::HashMap, sync::Arc};

use glovebox_common::identity::Caller;
use glovebox_runtime::telemetry::metrics::{Gauge, on_scrape};
use parking_lot::Mutex;
use tokio::{sync::OwnedMutexGuard, time::Instant};
use tokio_util::sync::DropGuard;

use super::{EndReason, Session, SessionError, SessionSettings, SessionSpec, State};
use crate::{
    admission::Admission,
    job::{InitialFiles, Replies},
    sandbox::{Sandbox, SandboxProvider, SandboxSpec},
    tasks::Tasks,
};

pub struct Sessions {
    per_caller: usize,
    admission: Admission,
    tasks: Tasks,
    by_id: Arc<Mutex<HashMap<String, Arc<Session>>>>,
}

/// A session whose sandbox has started, but which no call can use until it is opened. Dropping it
/// ends the session.
pub struct NewSession {
    pub sandbox: Sandbox,
    end_on_drop: DropGuard,
    state: OwnedMutexGuard<Option<State>>,
    pub session: Arc<Session>,
}

impl Sessions {
    pub fn new(settings: &SessionSettings, admission: Admission, tasks: Tasks) -> Self {
        Self {
            per_caller: settings.per_caller,
            admission,
            tasks,
            by_id: Arc::default(),
        }
    }

    pub async fn create(
        &self,
        sandboxes: &dyn SandboxProvider,
        spec: SessionSpec,
    ) -> Result<NewSession, SessionError> {
        let memory = self.admission.reserve(spec.limits.memory_bytes)?;
        let session = Arc::new(Session::new(spec, memory, self.tasks.clone()));
        let state = session.state.clone().lock_owned().await;
        self.add(&session)?;
        // If the sandbox does not start or the call is cancelled, the session must not count against
        // its caller.
        let end_on_drop = session.ended.clone().drop_guard();
        let spec = SandboxSpec {
            network: session.spec.network.as_ref(),
            ..SandboxSpec::new(&session.spec.language, &session.spec.limits)
        };
        let sandbox = InitialFiles::default()
            .in_sandbox(sandboxes, spec, None)
            .await?
            .into_inner();
        Ok(NewSession {
            sandbox,
            end_on_drop,
            state,
            session,
        })
    }

    /// Another caller's session is not found, so that its id cannot be probed for.
    pub fn find(&self, caller: &Caller, id: &str) -> Result<Arc<Session>, SessionError> {
        let session = self.by_id.lock().get(id).cloned();
        session
            .filter(|session| session.spec.caller == *caller && !session.is_over())
            .ok_or(SessionError::NotFound)
    }

    pub fn delete(&self, session: &Session, reason: EndReason) {
        session.end(reason);
        self.by_id.lock().remove(&session.id);
    }

    /// Removes the sessions that have been idle too long or whose sandbox has died.
    pub fn expire(&self) {
        self.by_id.lock().retain(|_, session| !session.is_over());
    }

    /// Ends every session, because the executor is stopping.
    pub fn shut_down(&self) {
        self.by_id
            .lock()
            .drain()
            .for_each(|(_, session)| session.end(EndReason::ShutDown));
    }

    /// Reports the number of sessions at each scrape.
    pub fn export_gauges(&self) {
        let open = Gauge::new("sessions", "Open sessions", []);
        let sessions = Arc::downgrade(&self.by_id);
        on_scrape(move || {
            if let Some(sessions) = sessions.upgrade() {
                open.set([], sessions.lock().len() as f64);
            }
        });
    }

    fn add(&self, session: &Arc<Session>) -> Result<(), SessionError> {
        let mut sessions = self.by_id.lock();
        let own = sessions
            .values()
            .filter(|other| other.spec.caller == session.spec.caller && !other.is_over());
        if own.count() >= self.per_caller {
            return Err(SessionError::TooMany(self.per_caller));
        }
        sessions.insert(session.id.clone(), session.clone());
        Ok(())
    }
}

impl NewSession {
    /// Lets calls use the session. Its idle time counts from here.
    pub fn open(mut self) -> Arc<Session> {
        *self.state = Some(State {
            sandbox: self.sandbox,
            replies: Replies::default(),
            interpreter_alive: false,
            state_lost: false,
        });
        *self.session.last_used.lock() = Instant::now();
        self.end_on_drop.disarm();
        self.session
    }
}
