//! The calls that run code while their client waits.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::{FutureExt, TryFutureExt, stream::BoxStream};
use glovebox_common::pb;
use glovebox_runtime::status::invalid;
use glovebox_supervisor::message::TerminalSize;
use tokio::time::Instant;
use tonic::{Status, Streaming};

use super::Handlers;
use crate::{
    job::{self, Control, Event, Execution, Input, JobError},
    service::{
        audit::RequestDetails,
        client::StreamClient,
        executor::Executor,
        on_demand::ensure_image,
        stream::{self, Events},
        validate::{self, Validator},
    },
    session::{Lease, Session},
};

/// What `Interact` adds to `Execute`.
pub struct Interaction {
    terminal: Option<TerminalSize>,
    controls: BoxStream<'static, Result<Control, Status>>,
}

impl Handlers {
    pub(super) async fn run_interactively(
        &self,
        validator: &Validator<'_>,
        deadline: Option<Instant>,
        mut messages: Streaming<pb::InteractRequest>,
    ) -> Result<Events, Status> {
        let first = self.stall_budget().wait(messages.message()).await??;
        let (request, terminal) = validate::interact_start(first)?;
        let controls = validate::controls(messages, terminal.is_some());
        let interaction = Some(Interaction { terminal, controls });
        self.run(validator, deadline, request, interaction).await
    }

    pub(super) async fn run(
        &self,
        validator: &Validator<'_>,
        deadline: Option<Instant>,
        request: pb::ExecuteRequest,
        interaction: Option<Interaction>,
    ) -> Result<Events, Status> {
        let terminal = interaction
            .as_ref()
            .and_then(|interaction| interaction.terminal);
        let call = &validator.call;
        let stdin = match (request.seekable_stdin, &interaction) {
            (false, _) => request.stdin.clone(),
            (true, None) => Bytes::new(),
            (true, Some(_)) => {
                return Err(invalid("seekable_stdin", "a file cannot take live input"));
            }
        };
        let (execution, session, details) = self.check_run(validator, request, terminal, false)?;
        if session.is_none() {
            ensure_image(&self.executor, &execution.program.language).await?;
        }
        // A session's memory was set aside when it was created.
        let (lease, memory) = match &session {
            Some(session) if execution.program.uses_interpreter() => {
                let patience = self.executor.config.admission.queue_timeout;
                let turn = session.lease_interpreter(patience).err_into();
                (
                    Some(
                        self.stop_conditions(None, Some(session))
                            .enforce(turn)
                            .await?,
                    ),
                    0,
                )
            }
            Some(session) => (Some(session.lease().await?), 0),
            None => (None, execution.memory_bytes()),
        };
        let permit = self
            .executor
            .admission
            .admit(&execution.caller, memory)
            .await?;
        let recorder = details
            .into_recorder(call, &execution.program.language, &execution.limits)
            .await?;
        let stop = self.stop_conditions(deadline, session.as_deref());
        Ok(stream::spawn(stop, recorder, |executor, client| {
            async move {
                let _permit = permit;
                let input = match interaction {
                    Some(interaction) => Input::live(stdin, client.watch(interaction.controls)),
                    None => Input::fixed(stdin),
                };
                run_job(executor, lease, execution, input, client).await
            }
            .boxed()
        }))
    }

    /// `data` has the test data that the client of a `Judge` call sends.
    pub(super) async fn batch(
        &self,
        validator: &Validator<'_>,
        deadline: Option<Instant>,
        request: pb::ExecuteBatchRequest,
        data: Option<BoxStream<'static, Result<Bytes, Status>>>,
    ) -> Result<Events, Status> {
        let call = &validator.call;
        let details = RequestDetails::of_batch(call, &request);
        let cleared = self
            .clearance
            .batch(call, &self.executor.catalogue, &request)?;
        let details = details.cleared_by(cleared);
        let batch = validator.batch(request, data.is_some())?;
        self.check_ready(call)?;
        for each in batch.programs().collect::<Vec<_>>() {
            ensure_image(&self.executor, &each.program.language).await?;
        }
        let permit = self
            .executor
            .admission
            .admit(&batch.caller, batch.memory_bytes())
            .await?;
        let recorder = details
            .into_recorder(
                call,
                &batch.solution.program.language,
                &batch.solution.limits,
            )
            .await?;
        let latest = Instant::now() + self.executor.config.calls.batch_time.0;
        let stop = self.stop_conditions(
            Some(deadline.map_or(latest, |deadline| deadline.min(latest))),
            None,
        );
        Ok(stream::spawn(stop, recorder, |executor, client| {
            async move {
                let _permit = permit;
                if let Some(data) = data {
                    client.data = data;
                }
                let sandboxes =
                    executor.sandboxes(batch.isolation, &batch.caller, batch.reuse_key.as_ref());
                let context = executor.job_context(&*sandboxes);
                let result = job::run_batch(context, &batch, client).await?;
                tracing::info!(
                    language = batch.solution.program.language.name,
                    result.passed,
                    result.failed,
                    "judged"
                );
                Ok(Some(Event::BatchResult(result.into())))
            }
            .boxed()
        }))
    }

    /// What every run must pass, whether or not it is `detached`: its clearance, and validation.
    pub(super) fn check_run(
        &self,
        validator: &Validator<'_>,
        request: pb::ExecuteRequest,
        terminal: Option<TerminalSize>,
        detached: bool,
    ) -> Result<(Execution, Option<Arc<Session>>, RequestDetails), Status> {
        let call = &validator.call;
        let details = RequestDetails::of_execution(call, &request);
        let cleared = self
            .clearance
            .execution(call, &self.executor.catalogue, &request)?;
        let (execution, session) = validator.execution(request, terminal, detached)?;
        self.check_ready(call)?;
        Ok((execution, session, details.cleared_by(cleared)))
    }
}

/// Runs `execution` in the session of `lease`, or else in a sandbox of its own.
pub async fn run_job(
    executor: &Executor,
    lease: Option<Lease>,
    execution: Execution,
    input: Input,
    client: &mut StreamClient,
) -> Result<Option<Event>, JobError> {
    let (caller, key) = (execution.caller.clone(), execution.reuse_key.clone());
    let language = execution.program.language.clone();
    let sandboxes = executor.sandboxes(execution.isolation, &caller, key.as_ref());
    let context = executor.job_context(&*sandboxes);
    let result = match lease {
        Some(lease) => {
            lease
                .run(context, &executor.sessions, execution, input, client)
                .await?
        }
        None => job::execute(context, &execution, input, client).await?,
    };
    tracing::info!(language = language.name, outcome = ?result.outcome, "ran");
    Ok(Some(Event::Result(result.into())))
}
