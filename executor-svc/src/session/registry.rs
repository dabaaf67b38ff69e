//! The sessions that exist: creating, finding and ending them.

use std::{collections::HashMap, sync::Arc};

use glovebox_common::identity::Caller;
use glovebox_runtime::telemetry::metrics::{Gauge, on_scrape};
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;
use tokio_util::sync::DropGuard;

use super::{
    EndReason, Live, Session, SessionError, SessionSettings, SessionSpec, Snapshot, State,
};
use crate::{
    admission::{Admission, AdmissionError},
    cpu_budget::CpuBudget,
    job::InitialFiles,
    sandbox::{Sandbox, SandboxProvider, SandboxSpec},
    tasks::Tasks,
};

pub struct Sessions {
    per_caller: usize,
    admission: Admission,
    cpu_budget: CpuBudget,
    tasks: Tasks,
    by_id: Arc<Mutex<HashMap<String, Arc<Session>>>>,
}

/// A session whose sandbox has started, but which no call can use until it is opened. Dropping it
/// ends the session.
pub struct NewSession {
    sandbox: Sandbox,
    live: Option<Live>,
    end_on_drop: DropGuard,
    state: OwnedMutexGuard<Option<State>>,
    pub session: Arc<Session>,
}

impl Sessions {
    pub fn new(
        settings: &SessionSettings,
        admission: Admission,
        cpu_budget: CpuBudget,
        tasks: Tasks,
    ) -> Self {
        Self {
            per_caller: settings.per_caller,
            admission,
            cpu_budget,
            tasks,
            by_id: Arc::default(),
        }
    }

    pub async fn create(
        &self,
        sandboxes: &dyn SandboxProvider,
        spec: SessionSpec,
        snapshot: Option<&Snapshot>,
    ) -> Result<NewSession, SessionError> {
        if spec.live {
            self.admit_background_work(&spec.caller)?;
        }
        let memory = self.admission.reserve(spec.limits.memory_bytes)?;
        let session = Arc::new(Session::new(spec, memory, self.tasks.clone()));
        let state = session.state.clone().lock_owned().await;
        self.add(&session)?;
        // If the sandbox does not start or the call is cancelled, the session must not count against
        // its caller.
        let end_on_drop = session.ended.clone().drop_guard();
        let SessionSpec {
            language,
            limits,
            network,
            ..
        } = &session.spec;
        let spec = SandboxSpec {
            network: network.as_ref(),
            ..match session.spec.live {
                true => SandboxSpec::for_live_session(language, limits),
                false => SandboxSpec::new(language, limits),
            }
        };
        let sandbox = InitialFiles::default()
            .in_sandbox(sandboxes, spec, None)
            .await?
            .into_inner();
        let (mut sandbox, live) = if session.spec.live {
            let live = Live::new(
                sandbox,
                self.cpu_budget
                    .join(&session.spec.caller, limits.cpu_millicores),
            );
            (live.channels.open()?.1, Some(live))
        } else {
            (sandbox, None)
        };
        if let Some(snapshot) = snapshot {
            snapshot.restore(&mut sandbox).await?;
        }
        Ok(NewSession {
            sandbox,
            live,
            end_on_drop,
            state,
            session,
        })
    }

    /// Refuses if the caller's sessions that are busy in the background would each get too little CPU.
    pub fn admit_background_work(&self, caller: &Caller) -> Result<(), AdmissionError> {
        let full = AdmissionError::BackgroundCpuFull(self.cpu_budget.millicores);
        self.cpu_budget.has_room(caller).then_some(()).ok_or(full)
    }

    /// The caller's sessions that have started, oldest first.
    pub fn list(&self, caller: &Caller) -> Vec<Arc<Session>> {
        let is_own = |it: &&Arc<Session>| {
            it.spec.caller == *caller && it.image_id.get().is_some() && !it.is_over()
        };
        let mut own: Vec<_> = self.by_id.lock().values().filter(is_own).cloned().collect();
        own.sort_by_key(|session| session.created);
        own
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
        self.cpu_budget.export_gauges();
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
    pub fn image_id(&self) -> &str {
        self.sandbox.image_id()
    }

    /// Lets calls use the session. Its idle time counts from here.
    pub fn open(mut self) -> Arc<Session> {
        self.session.extend(None);
        if let Some(live) = self.live {
            self.session.live.get_or_init(|| live);
        }
        self.session
            .image_id
            .get_or_init(|| self.sandbox.image_id().into());
        *self.state = Some(State::new(self.sandbox));
        self.end_on_drop.disarm();
        self.session
    }
}
