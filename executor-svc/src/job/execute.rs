//! One run in a new sandbox, or in one that its reuse key has used before.

use std::sync::Arc;

use bytes::Bytes;
use glovebox_common::identity::Caller;
use glovebox_supervisor::{
    BUILD_DIR,
    message::{Launch, TerminalSize},
};

use super::{
    Client, Collection, Event, Globs, InitialFiles, Input, JobContext, JobError, Process, Program,
    RunResult, compile::Compilation, count_run,
};
use crate::{
    limits::Limits,
    sandbox::{File, Isolation, NetworkSettings, ReuseKey, Sandbox, SandboxSpec},
};

pub struct Execution {
    pub caller: Caller,
    pub program: Program,
    pub limits: Limits,
    pub compile_limits: Limits,
    /// Put in the build directory, and given to the program in place of a pipe.
    pub stdin_file: Option<File>,
    pub collect: Globs,
    pub terminal: Option<TerminalSize>,
    pub network: Option<Arc<NetworkSettings>>,
    pub reuse_key: Option<ReuseKey>,
    pub isolation: Isolation,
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
}

pub async fn execute(
    context: JobContext<'_>,
    execution: &Execution,
    input: Input,
    client: &mut impl Client,
) -> Result<RunResult, JobError> {
    let result = compile_and_run(context, execution, input, client).await?;
    count_run(&execution.program.language, &result);
    Ok(result)
}

async fn compile_and_run(
    context: JobContext<'_>,
    execution: &Execution,
    input: Input,
    client: &mut impl Client,
) -> Result<RunResult, JobError> {
    let Execution {
        program,
        limits,
        caller,
        ..
    } = execution;
    let (language, reuse_key) = (&*program.language, execution.reuse_key.as_ref());
    let sandboxes = context.sandboxes;
    let standby = program.standby(limits, true);
    let spec = SandboxSpec {
        network: execution.network.as_ref(),
        reuse_key,
        standby: standby.as_ref().filter(|_| execution.terminal.is_none()),
        ..SandboxSpec::new(language, limits)
    };
    if program.needs_compiling() {
        // The program's sandbox starts while the compiler runs.
        sandboxes.prepare(spec).await?;
    }
    let compilation = Compilation {
        program,
        limits: &execution.compile_limits,
        caller,
        reuse_key,
        shown: true,
    };
    let mut compiled = match compilation.run(context, client).await? {
        Ok(compiled) => compiled,
        Err(failure) => return Ok(failure),
    };

    let stdin_file = execution.stdin_file.as_slice();
    let build: &[&[_]] = if program.needs_compiling() || !stdin_file.is_empty() {
        &[&compiled.artifacts.files, stdin_file]
    } else {
        &[]
    };
    let files = InitialFiles {
        work: &[&program.files],
        build,
    };
    let mut sandbox = match files.in_sandbox(sandboxes, spec, None).await {
        Err(error) if error.is_disk_full() => {
            let isolation = sandboxes.isolation();
            client
                .begin(&sandboxes.image_id(language).await?, isolation)
                .await?;
            compiled.cached_output.send(client).await?;
            return Ok(RunResult {
                compile_usage: compiled.usage,
                ..RunResult::did_not_fit(limits, isolation)
            });
        }
        loaded => loaded?,
    };
    client
        .begin(sandbox.image_id(), sandbox.isolation())
        .await?;
    compiled.cached_output.send(client).await?;
    if program.needs_compiling() && input.is_live() {
        // A program may wait for input without printing anything first.
        client.send(Event::CompileOutput(Bytes::new())).await?;
    }
    let mut launch = execution.launch(program.entry(), &sandbox);
    let path = |file: &File| format!("{BUILD_DIR}/{}", file.path);
    launch.stdin_file = stdin_file.first().map(path);
    // A standby already has a pipe as its stdin.
    launch.suits_standby = stdin_file.is_empty() && sandbox.has_standby(spec.standby);
    let process = Process::new(&mut sandbox, launch, limits, input);
    let mut result = process
        .with_out_of_memory_message(language.out_of_memory.as_deref())
        .run(client)
        .await?;
    result.compile_usage = compiled.usage;
    Collection::new(&execution.collect, context.collect_limits)
        .finish(&mut sandbox, client, &mut result)
        .await?;

    if let Some(key) = reuse_key.filter(|_| result.sandbox_reusable)
        && let Some(sandbox) = sandboxes.wipe(sandbox)
    {
        sandboxes.keep(key, sandbox);
    }
    Ok(result)
}
