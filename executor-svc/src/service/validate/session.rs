//! Sessions and snapshots: making one, finding one, and what a run in a session may ask for.

use std::{sync::Arc, time::Duration};

use glovebox_common::{pb, units::TimeSpan};
use glovebox_runtime::status::invalid;
use tonic::Status;

use super::{
    Validator,
    fields::{self, AskedLimits},
};
use crate::{
    language::Language,
    limits::{LimitChoices, Limits},
    session::{Session, SessionSpec, Snapshot},
};

/// The language that any session can run besides its own.
const SHELL: &str = "bash";
/// What stands for no limit, for a detached process.
const NO_TIME_LIMIT: Duration = Duration::from_secs(365 * 86_400);

impl Validator<'_> {
    pub fn session(
        &self,
        request: pb::CreateSessionRequest,
    ) -> Result<(SessionSpec, Option<Arc<Snapshot>>), Status> {
        fields::labels(&request.labels)?;
        let snapshot = Some(&request.snapshot_id).filter(|id| !id.is_empty());
        let snapshot = snapshot.map(|id| self.find_snapshot(id)).transpose()?;
        let language = match &snapshot {
            Some(snapshot) if request.language.is_empty() => snapshot.language.clone(),
            _ => self.language("language", &request.language)?,
        };
        self.call.grant.check_language(&language.name)?;
        let live = request.live || snapshot.as_ref().is_some_and(|it| it.live);
        if live {
            self.call.grant.check_live_sessions()?;
        }
        let asked = fields::limits("limits", request.limits)?;
        let defaults = LimitChoices {
            cpu_time: snapshot.as_ref().and_then(|it| it.cpu_time),
            ..LimitChoices::default()
        };
        let limits = match &snapshot {
            Some(snapshot) => snapshot
                .limits
                .grant(&defaults, &asked.choices, &self.ceiling),
            None if live => language.live_limits(&asked.choices, &self.ceiling),
            None => language.toolchain_limits(&asked.choices, &self.ceiling),
        };
        let settings = &self.executor.config.sessions;
        let idle_timeout = self.idle_timeout(request.idle_timeout)?;
        let spec = SessionSpec {
            caller: self.call.caller.clone(),
            limits: asked.complete(limits)?,
            cpu_time: asked.choices.cpu_time.or(defaults.cpu_time),
            language,
            network: self.network(&request.network)?,
            network_name: request.network,
            idle_timeout: idle_timeout
                .unwrap_or(settings.idle_timeout.min(settings.max_idle_timeout).0),
            live,
            snapshot_id: request.snapshot_id,
            labels: request.labels,
        };
        Ok((spec, snapshot))
    }

    pub fn idle_timeout(
        &self,
        asked: Option<prost_types::Duration>,
    ) -> Result<Option<Duration>, Status> {
        bounded_time(
            "idle_timeout",
            asked,
            self.executor.config.sessions.max_idle_timeout,
        )
    }

    pub fn snapshot_lifetime(
        &self,
        asked: Option<prost_types::Duration>,
    ) -> Result<Duration, Status> {
        let settings = &self.executor.config.snapshots;
        let lifetime = bounded_time("lifetime", asked, settings.max_lifetime)?;
        Ok(lifetime.unwrap_or(settings.lifetime.min(settings.max_lifetime).0))
    }

    /// For a call that uses it. The policy may have changed since it was created.
    pub fn find_session(&self, id: &str) -> Result<Arc<Session>, Status> {
        let session = self.own_session(id)?;
        if session.spec.live {
            self.call.grant.check_live_sessions()?;
        }
        Ok(session)
    }

    /// For a call that only describes or deletes it.
    pub fn own_session(&self, id: &str) -> Result<Arc<Session>, Status> {
        if id.is_empty() {
            return Err(invalid("session_id", "it is empty"));
        }
        Ok(self.executor.sessions.find(&self.call.caller, id)?)
    }

    pub fn find_snapshot(&self, id: &str) -> Result<Arc<Snapshot>, Status> {
        if id.is_empty() {
            return Err(invalid("snapshot_id", "it is empty"));
        }
        Ok(self.executor.snapshots.find(&self.call.caller, id)?)
    }

    /// A session also accepts a language that its own extends: one of `python-data` accepts `python`.
    pub(super) fn session_language(
        &self,
        session: &Session,
        name: &str,
    ) -> Result<Arc<Language>, Status> {
        let own = &session.spec.language;
        if name.is_empty() {
            return Ok(own.clone());
        }
        let asked = self.language("program.language", name)?;
        let mut ancestry = std::iter::successors(Some(own), |language| {
            self.executor.catalogue.parent(language)
        });
        if ancestry.any(|language| language.name == asked.name) {
            Ok(own.clone())
        } else if asked.name == SHELL {
            Ok(asked)
        } else {
            Err(invalid(
                "program.language",
                format!(
                    "this session runs {} and {SHELL}, not {}",
                    own.name, asked.name
                ),
            ))
        }
    }

    /// Time and output may differ from run to run. The rest are the container's.
    pub(super) fn limits_in_session(
        &self,
        session: &Session,
        asked: &AskedLimits,
        detached: bool,
    ) -> Result<(Limits, Limits), Status> {
        let own = session.spec.limits;
        let same_stack = asked.stack_bytes.or(own.stack_bytes) == own.stack_bytes;
        let asked = &asked.choices;
        let wanted = own.with(asked);
        for (field, same) in [
            ("memory_bytes", wanted.memory_bytes == own.memory_bytes),
            ("stack_bytes", same_stack),
            ("processes", wanted.processes == own.processes),
            ("disk_bytes", wanted.disk_bytes == own.disk_bytes),
            (
                "cpu_millicores",
                wanted.cpu_millicores == own.cpu_millicores,
            ),
        ] {
            if !same {
                return Err(invalid(
                    format!("limits.{field}"),
                    "in a session, it is set when the session is created",
                ));
            }
        }
        let times = LimitChoices {
            wall_time: asked.wall_time,
            cpu_time: asked.cpu_time,
            output: asked.output,
            ..LimitChoices::default()
        };
        let defaults = LimitChoices {
            cpu_time: session.spec.cpu_time,
            ..LimitChoices::default()
        };
        let granted = if detached {
            let ceiling = Limits {
                wall_time: NO_TIME_LIMIT,
                cpu_time: NO_TIME_LIMIT * own.cores(),
                ..self.ceiling
            };
            ceiling.grant(&LimitChoices::default(), &times, &ceiling)
        } else {
            own.grant(&defaults, &times, &self.ceiling)
        };
        let granted = granted.map_err(fields::limit_refusal)?;
        let per_run = |of: Limits| Limits {
            wall_time: of.wall_time,
            cpu_time: of.cpu_time,
            output_bytes: of.output_bytes,
            ..own
        };
        let compiler = session
            .spec
            .language
            .toolchain_limits(&LimitChoices::default(), &self.executor.ceiling);
        Ok((
            per_run(granted),
            per_run(compiler.map_err(fields::limit_refusal)?),
        ))
    }

    /// The absolute form of a run's `path`, if it has one.
    pub(super) fn working_directory(
        session: Option<&Session>,
        path: &str,
    ) -> Result<Option<String>, Status> {
        if path.is_empty() {
            return Ok(None);
        }
        let refusal = |cause: &dyn std::fmt::Display| invalid("working_directory", cause);
        let session = session.filter(|session| session.spec.live);
        let session = session.ok_or_else(|| refusal(&"it is only for a run in a live session"))?;
        session
            .absolute(path)
            .map(Some)
            .map_err(|error| refusal(&error))
    }
}

fn bounded_time(
    field: &str,
    asked: Option<prost_types::Duration>,
    most: TimeSpan,
) -> Result<Option<Duration>, Status> {
    match fields::time(field, asked)? {
        Some(time) if time < TimeSpan::seconds(1) || time > most => {
            Err(invalid(field, format!("it must be from 1 s to {most}")))
        }
        time => Ok(time.map(|time| time.0)),
    }
}
