//! A run in a session: a snippet for its interpreter, or a process beside it.

use std::collections::HashSet;

use glovebox_supervisor::{
    BUILD_DIR,
    message::{Launch, Listing, Mode, Root},
};
use serde_json::json;

use super::{EndReason, Lease, Sessions};
use crate::{
    job::{
        Client, Collection, Execution, InitialFiles, Input, JobContext, JobError, Process, Program,
        RunResult, compile_in, count_run,
    },
    sandbox::{File, Sandbox, SandboxError},
};

impl Lease {
    /// If the sandbox dies with the program, the session is removed from `sessions`.
    pub async fn run(
        mut self,
        context: JobContext<'_>,
        sessions: &Sessions,
        execution: &Execution,
        input: Input,
        client: &mut impl Client,
    ) -> Result<RunResult, JobError> {
        let mut result = self.run_program(context, execution, input, client).await?;
        let runs_interpreter = self.runs_interpreter;
        let state = self.state();
        state.note_interpreter(runs_interpreter, result.interpreter_alive);
        result.state_lost = std::mem::take(&mut state.state_lost);
        if !result.sandbox_alive {
            result.add_note("the session has ended, because its sandbox went with the program");
            sessions.delete(&self.session, EndReason::Lost);
        } else if result.state_lost {
            result.add_note("the interpreter's variables are lost; the session's files are kept");
        }
        self.release();
        count_run(&execution.program.language, &result);
        Ok(result)
    }

    async fn run_program(
        &mut self,
        context: JobContext<'_>,
        execution: &Execution,
        input: Input,
        client: &mut impl Client,
    ) -> Result<RunResult, JobError> {
        let Execution {
            program, limits, ..
        } = execution;
        let language = &*program.language;
        let interpreted = program.uses_interpreter();
        self.runs_interpreter = interpreted;
        let state = self.state();
        let sandbox = &mut state.sandbox;

        // Recorded before its files are written, since they outlast the call.
        client
            .record(sandbox.image_id(), sandbox.isolation())
            .await?;
        // A snippet that is only run, not compiled or named by a command, is not left among the files.
        let transient =
            program.snippet_is_entry() && program.command.is_empty() && !language.is_compiled();
        let (snippet, files) = program.files.split_at(usize::from(transient));
        let defaults = missing_default_files(sandbox, program).await?;
        let build: &[&[File]] = if program.needs_compiling() || (transient && !interpreted) {
            &[snippet]
        } else {
            &[]
        };
        InitialFiles {
            work: &[files, &defaults, &execution.run_files],
            build,
        }
        .write(sandbox)
        .await?;
        let mut collection = Collection::new(&execution.collect, context.collect_limits);
        collection.take_baseline(sandbox).await?;

        client
            .begin(sandbox.image_id(), sandbox.isolation())
            .await?;
        let mut compile_usage = None;
        if program.needs_compiling() {
            let _slot = context.compilers.slot().await;
            let compiled = compile_in(sandbox, program, &execution.compile_limits, client).await?;
            if !compiled.succeeded() {
                return Ok(compiled);
            }
            compile_usage = compiled.usage;
        }
        let process = if interpreted {
            let code = snippet
                .first()
                .map(|snippet| String::from_utf8_lossy(&snippet.content));
            let path = if transient { "" } else { program.entry() };
            let request = json!({ "code": code.unwrap_or_default(), "path": path, "args": program.args, "env": program.env });
            let launch = program.interpreter_launch(limits, sandbox.proxy());
            Process::new(
                sandbox,
                launch,
                limits,
                input.after_request(format!("{request}\n").into()),
            )
            .with_replies(&mut state.replies)
        } else {
            let entry = if transient {
                &format!("{BUILD_DIR}/{}", program.entry())
            } else {
                program.entry()
            };
            let launch = Launch {
                mode: Mode::Session,
                ..execution.launch(entry, sandbox)
            };
            Process::new(sandbox, launch, limits, input)
        };
        let mut result = process
            .with_out_of_memory_message(language.out_of_memory.as_deref())
            .run(client)
            .await?;
        result.compile_usage = compile_usage;
        collection
            .finish(&mut state.sandbox, client, &mut result)
            .await?;
        Ok(result)
    }
}

/// The language's default files that neither the request nor the session has.
async fn missing_default_files(
    sandbox: &mut Sandbox,
    program: &Program,
) -> Result<Vec<File>, SandboxError> {
    let mut defaults = if program.needs_compiling() {
        program.default_files()
    } else {
        Vec::new()
    };
    if !defaults.is_empty() {
        let mut present = HashSet::new();
        let note = |path: &[u8], _| {
            present.extend(
                defaults
                    .iter()
                    .position(|file| file.path.as_str().as_bytes() == path),
            )
        };
        sandbox.list(Root::Work, Listing::Plain, note).await?;
        defaults = (0..)
            .zip(defaults)
            .filter(|(index, _)| !present.contains(index))
            .map(|(_, file)| file)
            .collect();
    }
    Ok(defaults)
}
