//! One run in a new sandbox, or in one that its reuse key has used before.

use std::sync::Arc;

use bytes::Bytes;
use glovebox_common::identity::Caller;
use glovebox_supervisor::message::{Launch, Mode, Stdin, TerminalSize};

use super::{
    Client, Collection, Event, Globs, InitialFiles, Input, JobContext, JobError, Process, Program,
    RunResult, TestSummary, compile::Compilation, count_run, suite::SuiteReport,
};
use crate::{
    limits::Limits,
    sandbox::{File, Isolation, NetworkSettings, ReuseKey, Sandbox, SandboxSpec, Streams},
};

pub struct Execution {
    pub caller: Caller,
    pub program: Program,
    pub limits: Limits,
    pub compile_limits: Limits,
    /// For the working directory. The compiler does not see them.
    pub run_files: Vec<File>,
    /// The program's stdin, if that is a regular file.
    pub stdin_file: Option<Bytes>,
    pub buffered_output: bool,
    /// Whether the program's `command` is a test framework's, which reports each test.
    pub is_suite: bool,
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
            .launch(entry, &self.limits, self.streams(), sandbox.proxy());
        if self.terminal.is_some() {
            launch.terminal = self.terminal;
            launch
                .env
                .insert(0, ("TERM".into(), "xterm-256color".into()));
        }
        if self.is_suite {
            // Only an interpreter is given the descriptor 4 that the report is written to.
            launch.mode = Mode::Interpreter;
        }
        launch
    }

    fn streams(&self) -> Streams {
        Streams {
            stdin: self
                .stdin_file
                .as_ref()
                .map_or(Stdin::Pipe, |_| Stdin::File),
            unbuffered: !self.buffered_output,
        }
    }
}

pub async fn execute(
    context: JobContext<'_>,
    execution: &Execution,
    input: Input,
    client: &mut impl Client,
) -> Result<RunResult, JobError> {
    let mut result = compile_and_run(context, execution, input, client).await?;
    if execution.is_suite && result.tests.is_none() {
        result.tests = Some(TestSummary::not_run(&result.message));
    }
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
    let standby = program.standby(limits, execution.streams());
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

    let build: &[&[_]] = if program.needs_compiling() {
        &[&compiled.artifacts.files]
    } else {
        &[]
    };
    let files = InitialFiles {
        work: &[&program.files, &execution.run_files],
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
    launch.suits_standby = sandbox.has_standby(spec.standby);
    if let Some(stdin) = &execution.stdin_file {
        sandbox.append_stdin(stdin).await?;
    }
    let mut suite = execution.is_suite.then(SuiteReport::default);
    let process = Process::new(&mut sandbox, launch, limits, input);
    let mut result = process
        .with_out_of_memory_message(language.out_of_memory.as_deref())
        .with_suite(suite.as_mut())
        .run(client)
        .await?;
    if let Some(suite) = suite {
        let (unfinished, summary) = suite.finish(&result);
        for test in unfinished {
            client.send(Event::Test(test.into())).await?;
        }
        result.tests = Some(summary);
        // What an interpreter leaves running is only suspended, and a wipe would not end it.
        result.sandbox_reusable = false;
    }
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
