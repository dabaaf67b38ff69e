//! Turns requests into jobs, or into a refusal that names the field and the cause. No container is
//! touched before this is done.

mod batch;
mod cases;
mod fields;
mod groups;
mod interact;
mod judge;
mod port;
mod process;
mod program;
mod session;
mod suite;
mod upload;

use std::sync::Arc;

use glovebox_common::{
    identity::Caller,
    pb::{self, execute_request::Placement},
    text::quote,
    units::ByteSize,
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
    fields::{globs, labels, paths},
    interact::{controls, interact_start, signal},
    judge::{data_parts, judge_start},
    port::{port_data, port_start},
    process::{Detachment, input},
    upload::Upload,
};
use super::executor::Executor;
use crate::{
    job::{Execution, Program},
    language::Language,
    limits::{LimitChoices, Limits},
    sandbox::{Isolation, NetworkSettings, ReuseKey},
    session::Session,
};

const MAX_REUSE_KEY_BYTES: usize = 256;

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
        detached: bool,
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
        let mut program = self.program("program", message, language, session.as_deref())?;
        program.site.directory =
            Self::working_directory(session.as_deref(), &request.working_directory)?;
        let is_snippet = program.uses_interpreter() && !detached;
        let run_files = self.files(
            "run_files",
            request.run_files,
            &mut Self::paths_of(&program)?,
        )?;
        let asked = fields::limits("limits", request.limits)?;

        let (mut limits, compile_limits) = match &session {
            Some(session) => self.limits_in_session(session, &asked, detached)?,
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
        } else if terminal.is_some() && is_snippet {
            return Err(invalid(
                "start.terminal",
                "a session's snippets have no terminal; use `bash` or a `command`",
            ));
        } else if request.buffered_output && is_snippet {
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
