//! One run in a container of its own, or in one that its reuse key has used before.

use std::sync::Arc;

use glovebox_common::identity::Caller;
use glovebox_supervisor::message::{Launch, TerminalSize};

use super::{
    Client, Collection, Globs, Input, Load, Process, Program, RunResult, compile::Compilation,
};
use crate::{
    error::Error,
    executor::Executor,
    limits::Limits,
    reuse::ReuseKey,
    sandbox::{NetworkSettings, Sandbox},
};

pub struct Execution {
    pub caller: Caller,
    pub program: Program,
    pub limits: Limits,
    pub compile_limits: Limits,
    pub collect: Globs,
    pub terminal: Option<TerminalSize>,
    pub network: Option<Arc<NetworkSettings>>,
    pub reuse_key: Option<ReuseKey>,
}

impl Execution {
    /// The most memory that it has at any one time.
    pub fn memory_bytes(&self) -> u64 {
        self.program.peak_memory(&self.limits, &self.compile_limits)
    }

    /// `entry` is where the entry point is in `sandbox`.
    pub fn launch(&self, entry: &str, sandbox: &Sandbox) -> Launch {
        let mut launch = self
            .program
            .launch(entry, &self.limits, true, sandbox.proxy());
        if self.terminal.is_some() {
            launch.terminal = self.terminal;
            launch
                .env
                .insert(0, ("TERM".into(), "xterm-256color".into()));
        }
        launch
    }

    pub fn collection(&self, executor: &Executor) -> Collection<'_> {
        let calls = &executor.config.calls;
        Collection::new(&self.collect, calls.collect_files, calls.collect_bytes.0)
    }
}

pub async fn execute(
    executor: &Executor,
    execution: &Execution,
    input: Input,
    client: &mut Client,
) -> Result<RunResult, Error> {
    let Execution {
        program,
        limits,
        caller,
        ..
    } = execution;
    let (language, network, reuse_key) = (
        &*program.language,
        execution.network.as_ref(),
        execution.reuse_key.as_ref(),
    );
    if program.needs_compiling() && reuse_key.is_none() {
        executor
            .pool
            .anticipate(&executor.shape(language, limits, network).await?);
    }
    let compilation = Compilation {
        program,
        limits: &execution.compile_limits,
        caller,
        reuse_key,
        shown: true,
    };
    let compiled = match compilation.run(executor, client).await? {
        Ok(compiled) => compiled,
        Err(failure) => return Ok(failure),
    };

    let build: &[&[_]] = if program.needs_compiling() {
        &[&compiled.artifacts.files]
    } else {
        &[]
    };
    let load = Load {
        language,
        limits,
        network,
        reuse_key,
        work: &[&program.files],
        build,
    };
    let mut sandbox = match load.into_sandbox(executor, None).await {
        Err(error) if error.is_disk_full() => {
            client
                .begin(&executor.shape(language, limits, None).await?.image)
                .await?;
            return Ok(RunResult {
                compile_usage: compiled.usage,
                ..RunResult::did_not_fit(limits)
            });
        }
        loaded => loaded?,
    };
    client.begin(&sandbox.shape().image).await?;
    let launch = execution.launch(program.entry(), &sandbox);
    let process = Process::new(&mut sandbox, launch, limits, input);
    let mut result = process
        .with_out_of_memory_message(language.out_of_memory.as_deref())
        .run(client)
        .await?;
    result.compile_usage = compiled.usage;
    execution
        .collection(executor)
        .finish(&mut sandbox, client, &mut result)
        .await?;

    if let Some(key) = reuse_key.filter(|_| result.ordinary)
        && let Some(sandbox) = executor.reuse.wipe(sandbox)
    {
        executor.reuse.keep(key.clone(), sandbox);
    }
    Ok(result)
}
