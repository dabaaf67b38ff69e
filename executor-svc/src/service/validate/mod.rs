//! Turns requests into jobs, or into a refusal that names the field and the cause. No container is
//! touched before this is done.

mod batch;
mod cases;
mod fields;
mod groups;
mod interact;
mod judge;
mod program;
mod suite;
mod upload;

use std::sync::Arc;

use glovebox_common::{
    identity::Caller,
    pb::{self, execute_request::Placement},
    text::quote,
    units::{ByteSize, TimeSpan},
};
use glovebox_runtime::{
    policy::DefaultIsolation,
    server::Call,
    status::{invalid, refuse},
};
use glovebox_supervisor::message::TerminalSize;
use prost::Message;
use tonic::{Code, Status};

use self::fields::{AskedLimits, sizes};
pub use self::{
    fields::globs,
    interact::{controls, interact_start},
    judge::{data_parts, judge_start},
    upload::Upload,
};
use super::executor::Executor;
use crate::{
    job::{Execution, Program},
    language::Language,
    limits::{LimitChoices, Limits},
    sandbox::{Isolation, NetworkSettings, ReuseKey},
    session::{Session, SessionSpec},
};

const MAX_REUSE_KEY_BYTES: usize = 256;
/// The language that any session can run besides its own.
const SHELL: &str = "bash";

pub struct Validator<'a> {
    pub executor: &'a Executor,
    pub call: Call,
    /// The most that this caller may ask for.
    pub ceiling: Limits,
}

impl Validator<'_> {
    pub fn execution(
        &self,
        request: pb::ExecuteRequest,
        terminal: Option<TerminalSize>,
    ) -> Result<(Execution, Option<Arc<Session>>), Status> {
        let size = request.encoded_len();
        fields::labels(&request.labels)?;
        let (reuse_key, session) = match &request.placement {
            Some(Placement::ReuseKey(key)) => (self.reuse_key(key)?, None),
            Some(Placement::SessionId(id)) => (None, Some(self.find_session(id)?)),
            None => (None, None),
        };
        let mut message = request
            .program
            .ok_or_else(|| invalid("program", "it is missing"))?;
        let language = match &session {
            Some(session) => self.session_language(session, &message.language)?,
            None => self.language("program.language", &message.language)?,
        };
        self.check_size(
            size,
            session
                .as_ref()
                .map_or(&language, |session| &session.spec.language),
            "a session takes larger files",
        )?;
        let is_suite = !request.test_framework.is_empty();
        if is_suite {
            if session.is_some() {
                return Err(invalid(
                    "test_framework",
                    "a test suite needs a new sandbox, and cannot run in a session",
                ));
            }
            if terminal.is_some() {
                return Err(invalid("start.terminal", "a test suite has no terminal"));
            }
            message.command = suite::command(&request.test_framework, &message, &language)?;
        }
        let mut program = self.program("program", message, language, session.is_some())?;
        let run_files = self.files(
            "run_files",
            request.run_files,
            &mut Self::paths_of(&program)?,
        )?;
        let asked = fields::limits("limits", request.limits)?;

        let (mut limits, compile_limits) = match &session {
            Some(session) => self.limits_in_session(session, &asked)?,
            None => self.limits(&program, &asked)?,
        };
        if is_suite {
            program.fill_in_command(&limits);
        }
        let stdin_file = request.seekable_stdin.then_some(request.stdin);
        if session.is_none() {
            fields::check_fit("program.files", sizes(&program.files), &limits)?;
            fields::check_fit(
                "run_files",
                sizes(&program.files).chain(sizes(&run_files)),
                &limits,
            )?;
            limits = limits.with_stdin_file(stdin_file.as_ref().map_or(0, |it| it.len() as u64));
        } else if request.seekable_stdin {
            return Err(invalid("seekable_stdin", "a session's stdin is a pipe"));
        } else if !request.network.is_empty() {
            return Err(invalid(
                "network",
                "a session's network is chosen when it is created",
            ));
        } else if terminal.is_some() && program.uses_interpreter() {
            return Err(invalid(
                "start.terminal",
                "a session's snippets have no terminal; use `bash` or a `command`",
            ));
        } else if request.buffered_output && program.uses_interpreter() {
            return Err(invalid(
                "buffered_output",
                "a session's snippets are not buffered; use `bash` or a `command`",
            ));
        }
        if session.is_some() && request.isolation == i32::from(pb::Isolation::Cell) {
            return Err(invalid(
                "isolation",
                "a run in a session uses the session's container",
            ));
        }
        let isolation = self.isolation(request.isolation)?;
        // A cell cannot be joined to a network. A container that has one serves a single run.
        let needs_container = session.is_some() || !request.network.is_empty();
        let execution = Execution {
            isolation: if needs_container {
                Isolation::Container
            } else {
                isolation
            },
            caller: self.call.caller.clone(),
            program,
            limits,
            compile_limits,
            run_files,
            stdin_file,
            buffered_output: request.buffered_output,
            is_suite,
            collect: globs("collect", &request.collect)?,
            terminal,
            network: self.network(&request.network)?,
            reuse_key,
        };
        Ok((execution, session))
    }

    pub fn session(&self, request: pb::CreateSessionRequest) -> Result<SessionSpec, Status> {
        fields::labels(&request.labels)?;
        let language = self.language("language", &request.language)?;
        self.call.grant.check_language(&language.name)?;
        let asked = fields::limits("limits", request.limits)?;
        let limits = language.toolchain_limits(&asked.choices, &self.ceiling);
        let settings = &self.executor.config.sessions;
        let idle_timeout =
            fields::time("idle_timeout", request.idle_timeout)?.unwrap_or(settings.idle_timeout);
        if idle_timeout < TimeSpan::seconds(1) || idle_timeout > settings.max_idle_timeout {
            return Err(invalid(
                "idle_timeout",
                format!("it must be from 1 s to {}", settings.max_idle_timeout),
            ));
        }
        Ok(SessionSpec {
            caller: self.call.caller.clone(),
            limits: asked.complete(limits)?,
            cpu_time: asked.choices.cpu_time,
            language,
            network: self.network(&request.network)?,
            idle_timeout: idle_timeout.0,
        })
    }

    pub fn find_session(&self, id: &str) -> Result<Arc<Session>, Status> {
        if id.is_empty() {
            return Err(invalid("session_id", "it is empty"));
        }
        Ok(self.executor.sessions.find(&self.call.caller, id)?)
    }

    fn language(&self, field: &str, name: &str) -> Result<Arc<Language>, Status> {
        let catalogue = &self.executor.catalogue;
        let unknown = || {
            invalid(
                field,
                format!(
                    "unknown language {}; there are {}",
                    quote(name),
                    catalogue.names()
                ),
            )
        };
        catalogue.find(name).cloned().ok_or_else(unknown)
    }

    /// A session also accepts a language that its own extends: one of `python-data` accepts `python`.
    fn session_language(&self, session: &Session, name: &str) -> Result<Arc<Language>, Status> {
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

    /// `remedy` says what takes more.
    fn check_size(&self, bytes: usize, language: &Language, remedy: &str) -> Result<(), Status> {
        let limit = language
            .request_bytes
            .unwrap_or(self.executor.config.calls.request_bytes);
        if bytes > limit.as_usize() {
            let size = ByteSize(bytes as u64);
            return Err(invalid(
                "request",
                format!("its size of {size} is above the limit of {limit}; {remedy}"),
            ));
        }
        Ok(())
    }

    /// The limits for the program, and for its compiler.
    fn limits(&self, program: &Program, asked: &AskedLimits) -> Result<(Limits, Limits), Status> {
        let language = &program.language;
        let limits = if program.command.is_empty() {
            language.run_limits(&asked.choices, &self.ceiling)
        } else {
            language.toolchain_limits(&asked.choices, &self.ceiling)
        };
        // The compiler's limits are the operator's choice, not the caller's.
        let compile_limits =
            language.toolchain_limits(&LimitChoices::default(), &self.executor.ceiling);
        Ok((
            asked.complete(limits)?,
            compile_limits.map_err(fields::limit_refusal)?,
        ))
    }

    /// Time and output may differ from run to run. The rest are the container's.
    fn limits_in_session(
        &self,
        session: &Session,
        asked: &AskedLimits,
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
        let granted = own
            .grant(&defaults, &times, &self.ceiling)
            .map_err(fields::limit_refusal)?;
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

    fn isolation(&self, asked: i32) -> Result<Isolation, Status> {
        let grant = &self.call.grant;
        match (fields::enumeration("isolation", asked)?, grant.isolation) {
            (pb::Isolation::Cell, _) | (pb::Isolation::Unspecified, DefaultIsolation::Cell) => {
                grant.check_cells().map(|()| Isolation::Cell)
            }
            (pb::Isolation::Container | pb::Isolation::Unspecified, _) => Ok(Isolation::Container),
        }
    }

    fn reuse_key(&self, key: &str) -> Result<Option<ReuseKey>, Status> {
        if key.len() > MAX_REUSE_KEY_BYTES {
            return Err(invalid(
                "reuse_key",
                format!("it is longer than {MAX_REUSE_KEY_BYTES} bytes"),
            ));
        }
        // An empty key, such as a user's id that was never filled in, must not put users together.
        Ok((!key.is_empty()).then(|| ReuseKey {
            caller: self.call.caller.clone(),
            key: key.into(),
        }))
    }

    fn network(&self, name: &str) -> Result<Option<Arc<NetworkSettings>>, Status> {
        if name.is_empty() {
            return Ok(None);
        }
        self.call.grant.check_network(name)?;
        let network = self.executor.networks.get(name);
        let network = network
            .ok_or_else(|| invalid("network", format!("no network is called {}", quote(name))))?;
        // If a policy has allowed the network, an empty `callers` list adds no restriction.
        let by_policy = !self.call.grant.is_implicit && network.callers.is_empty();
        if !by_policy && !network.admits(&self.call.caller) && self.call.caller != Caller::local() {
            let message = format!("network: {} may not use {}", self.call.caller, quote(name));
            return Err(refuse(Code::PermissionDenied, "NETWORK_DENIED", message));
        }
        Ok(Some(network.clone()))
    }
}
