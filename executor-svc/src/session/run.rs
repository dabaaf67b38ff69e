//! A run in a session: a snippet for its interpreter, or a process beside it.

use std::collections::HashSet;

use futures_util::future::OptionFuture;
use glovebox_common::units::ByteSize;
use glovebox_supervisor::{
    HOME_DIR, WORK_DIR, build_dir_of,
    message::{FileCommand, Killed, Launch, Listing, Mode, Root},
};
use serde_json::json;

use super::{EndReason, Lease, Sessions};
use crate::{
    job::{
        Client, Collection, Execution, InitialFiles, Input, JobContext, JobError, Outcome, Process,
        Program, Replies, RunResult, compile_in, count_run,
    },
    language::Placeholders,
    sandbox::{File, Isolation, Sandbox, SandboxError, Streams, language_environment},
};

impl Lease {
    /// If the sandbox dies with the program, the session is removed from `sessions`.
    pub async fn run(
        mut self,
        context: JobContext<'_>,
        sessions: &Sessions,
        mut execution: Execution,
        input: Input,
        client: &mut impl Client,
    ) -> Result<RunResult, JobError> {
        let live = self.session.live().ok();
        let _foreground = live
            .filter(|_| !self.is_detached())
            .map(|it| it.cpu.begin_run());
        if live.is_some() {
            self.prepare_site(&mut execution);
        }
        let mut result = self.run_program(context, &execution, input, client).await?;
        note_killed(&mut result);
        let files = result.usage.map_or(0, |usage| usage.disk_bytes);
        if result.outcome == Outcome::WallTimeLimit && files > execution.limits.disk_bytes {
            let files = ByteSize(files);
            result.add_note(&format!(
                "the session's files take {files} of its memory, which may stall it; delete some"
            ));
        }
        count_run(&execution.program.language, &result);
        if !result.sandbox_alive
            && self
                .session
                .live()
                .is_ok_and(|live| live.channels.is_alive())
        {
            // The session's other processes may be starving its supervisor. Dropping the lease ends
            // the run as soon as that gets its turn.
            result.add_note("the session was too busy to confirm that the run has stopped");
            return Ok(result);
        }
        let runs_interpreter = self.runs_interpreter;
        let state = self.state();
        state.note_interpreter(
            runs_interpreter,
            result.new_interpreter,
            result.interpreter_alive,
        );
        result.state_lost = std::mem::take(&mut state.state_lost);
        if !result.sandbox_alive {
            result.add_note("the session has ended, because its sandbox went with the program");
            sessions.delete(&self.session, EndReason::Lost);
        } else if result.state_lost {
            result.add_note("the interpreter's variables are lost; the session's files are kept");
        }
        self.release();
        Ok(result)
    }

    /// Gives a run in a live session its home, its build directory, and the variables of the
    /// session's language, so that a program behaves alike whether or not a shell starts it.
    fn prepare_site(&self, execution: &mut Execution) {
        let (own, program) = (&self.session.spec.language, &mut execution.program);
        if own.name != program.language.name {
            let streams = if execution.buffered_output {
                Streams::PIPES
            } else {
                Streams::LIVE
            };
            program.site.env =
                language_environment(own, &Placeholders::new(&execution.limits), streams);
        }
        program.site.env.push(("HOME".into(), HOME_DIR.into()));
        if let Some(channel) = self.channel {
            program.site.build_dir = build_dir_of(channel);
        }
    }

    /// Writes the run's files, and checks its directory, which they may have made.
    async fn write_files(
        &mut self,
        execution: &Execution,
        transient: bool,
    ) -> Result<(), JobError> {
        let (program, interpreted) = (&execution.program, self.runs_interpreter);
        let (snippet, files) = program.files.split_at(usize::from(transient));
        let sandbox = self.sandbox();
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
        let Some(directory) = &program.site.directory else {
            return Ok(());
        };
        let failure = self.change(directory, FileCommand::CheckDirectory).await?;
        failure.map_or(Ok(()), |it| Err(JobError::Directory(it.path, it.error)))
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
        let (session, detached) = (self.session.clone(), self.is_detached());
        let interpreted = program.uses_interpreter() && !detached;
        self.runs_interpreter = interpreted;

        // Recorded before its files are written, since they outlast the call.
        client
            .record(session.image_id(), Isolation::Container)
            .await?;
        let compiling = session.live().ok().filter(|_| program.needs_compiling());
        let compiling = OptionFuture::from(compiling.map(|live| live.compiling.lock())).await;
        // A snippet that is only run, not compiled or named by a command, is not left among the files.
        let transient =
            program.snippet_is_entry() && program.command.is_empty() && !language.is_compiled();
        self.write_files(execution, transient).await?;
        let state = self.state();
        let sandbox = &mut state.sandbox;
        let mut collection = Collection::new(&execution.collect, context.collect_limits);
        collection.take_baseline(sandbox).await?;

        client
            .begin(sandbox.image_id(), sandbox.isolation())
            .await?;
        let mut compiled = RunResult::default();
        if program.needs_compiling() {
            let _slot = context.compilers.slot().await;
            compiled = compile_in(sandbox, program, &execution.compile_limits, client).await?;
            if !compiled.succeeded() {
                return Ok(compiled);
            }
        }
        drop(compiling);
        let process = if interpreted {
            let (code, path) = match transient {
                true => (String::from_utf8_lossy(&program.files[0].content), ""),
                false => ("".into(), program.entry()),
            };
            let cwd = program.site.directory.as_deref().unwrap_or_default();
            let request = json!({ "code": code, "path": path, "args": program.args, "env": program.env, "cwd": cwd });
            let launch = program.interpreter_launch(limits, sandbox.proxy());
            if session.spec.live {
                // The rest of a line that was begun has been dropped meanwhile.
                state.replies = Replies::default();
            }
            Process::new(
                sandbox,
                launch,
                limits,
                input.after_request(format!("{request}\n").into()),
            )
            .with_replies(&mut state.replies)
        } else {
            let entry = match (transient, &program.site.directory) {
                (true, _) => format!("{}/{}", program.site.build_dir, program.entry()),
                (false, Some(_)) => format!("{WORK_DIR}/{}", program.entry()),
                (false, None) => program.entry().into(),
            };
            let launch = Launch {
                mode: if detached {
                    Mode::Detached
                } else {
                    Mode::Session
                },
                ..execution.launch(&entry, sandbox)
            };
            Process::new(sandbox, launch, limits, input)
        };
        let mut result = process
            .with_out_of_memory_message(language.out_of_memory.as_deref())
            .run(client)
            .await?;
        result.compile_usage = compiled.usage;
        result.killed = result.killed.plus(compiled.killed);
        collection
            .finish(&mut state.sandbox, client, &mut result)
            .await?;
        Ok(result)
    }
}

fn note_killed(result: &mut RunResult) {
    let Killed {
        with_run,
        for_memory,
        for_processes,
    } = result.killed;
    for (count, what) in [
        (
            with_run,
            "that earlier runs had left were killed with this run; in a live session they would go on",
        ),
        (for_memory, "of the session were killed at its memory limit"),
        (
            for_processes,
            "that an earlier run had left were killed, because they filled the process limit",
        ),
    ] {
        if count > 0 {
            result.add_note(&format!("{count} process(es) {what}"));
        }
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
