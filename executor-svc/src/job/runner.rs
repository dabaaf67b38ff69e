//! Runs one of a batch's programs again and again, each time in a clean sandbox.

use std::{pin::pin, sync::Arc};

use bytes::Bytes;
use futures_util::{
    FutureExt,
    future::{BoxFuture, MaybeDone, maybe_done},
};
use glovebox_common::identity::Caller;

use super::{
    Client, InitialFiles, Input, JobContext, JobError, Process, Program, RunResult,
    compile::{CachedOutput, Compilation},
    compilers::Artifacts,
    output::Captured,
};
use crate::{
    limits::Limits,
    sandbox::{
        File, Isolation, Purpose, ReuseKey, SandboxError, SandboxGuard, SandboxProvider,
        SandboxSpec, StandbySpec,
    },
};

type Loaded = Result<SandboxGuard, SandboxError>;

/// A program that is run once for each case: the solution or the checker.
pub struct BatchProgram {
    pub program: Program,
    pub limits: Limits,
    pub compile_limits: Limits,
}

pub struct Runner<'a> {
    loader: Loader<'a>,
    pub compile_result: Option<RunResult>,
    cached_output: CachedOutput,
    /// Left by the last case, if that ended normally.
    wiped: Option<SandboxGuard>,
    /// The files of the case after the next.
    upcoming: Option<&'a [File]>,
    /// The next case's sandbox, if that began to load while the last case ran.
    loading: Option<MaybeDone<BoxFuture<'a, Loaded>>>,
    /// The compiler's container, which is removed once the last case has run.
    _compiler_sandbox: Option<SandboxGuard>,
}

/// Gets sandboxes with the program in them.
#[derive(Clone)]
struct Loader<'a> {
    sandboxes: &'a dyn SandboxProvider,
    batch_program: &'a BatchProgram,
    purpose: Purpose,
    reuse_key: Option<&'a ReuseKey>,
    standby: Option<Arc<StandbySpec>>,
    artifacts: Arc<Artifacts>,
}

impl<'a> Runner<'a> {
    /// The inner error is the compiler's failure.
    pub async fn prepare(
        context: JobContext<'a>,
        batch_program: &'a BatchProgram,
        purpose: Purpose,
        caller: &Caller,
        reuse_key: Option<&'a ReuseKey>,
        client: &mut impl Client,
    ) -> Result<Result<Self, RunResult>, JobError> {
        let program = &batch_program.program;
        let loader = Loader {
            sandboxes: context.sandboxes,
            batch_program,
            purpose,
            reuse_key,
            standby: program.standby(&batch_program.limits, false),
            artifacts: Arc::default(),
        };
        context.sandboxes.prepare(loader.spec()).await?;
        let compilation = Compilation {
            program,
            limits: &batch_program.compile_limits,
            caller,
            reuse_key,
            shown: purpose == Purpose::Program,
        };
        Ok(compilation.run(context, client).await?.map(|compiled| {
            let success = |usage| RunResult {
                exit_code: Some(0),
                usage: Some(usage),
                compile_usage: Some(usage),
                isolation: context.sandboxes.isolation(),
                ..RunResult::default()
            };
            Self {
                loader: Loader {
                    artifacts: compiled.artifacts,
                    ..loader
                },
                compile_result: compiled.usage.map(success),
                cached_output: compiled.cached_output,
                wiped: None,
                upcoming: None,
                loading: None,
                _compiler_sandbox: compiled.sandbox,
            }
        }))
    }

    /// Says which `files` the run after the next will have, so that its cell can be loaded meanwhile.
    pub fn expect_next(&mut self, files: Option<&'a [File]>) {
        self.upcoming = files.filter(|_| self.loader.sandboxes.isolation() == Isolation::Cell);
    }

    /// A solution has `files` in its working directory, and a checker in its build directory.
    pub async fn run(
        &mut self,
        client: &mut impl Client,
        files: &[File],
        args: &[String],
        stdin: Bytes,
    ) -> Result<(RunResult, Captured), JobError> {
        let BatchProgram {
            program, limits, ..
        } = self.loader.batch_program;
        let (language, sandboxes) = (&*program.language, self.loader.sandboxes);
        let mut output = Captured::default();
        let mut sandbox = match self.load(files).await {
            Err(error) if error.is_disk_full() => {
                let isolation = sandboxes.isolation();
                client
                    .begin(&sandboxes.image_id(language).await?, isolation)
                    .await?;
                self.cached_output.send(client).await?;
                return Ok((RunResult::did_not_fit(limits, isolation), output));
            }
            loaded => loaded?,
        };
        client
            .begin(sandbox.image_id(), sandbox.isolation())
            .await?;
        self.cached_output.send(client).await?;
        let mut launch = program.launch(program.entry(), limits, false, None);
        launch.argv.extend_from_slice(args);
        launch.suits_standby = sandbox.has_standby(self.loader.standby.as_ref());
        let run = Process::new(&mut sandbox, launch, limits, Input::fixed(stdin))
            .with_out_of_memory_message(language.out_of_memory.as_deref())
            .run(&mut output);
        let result = self.load_upcoming_during(run).await?;
        if result.sandbox_reusable {
            self.wiped = sandboxes.wipe(sandbox);
        }
        Ok((result, output))
    }

    /// Leaves its last sandbox for the next job with its reuse key.
    pub fn finish(self) {
        if let Some((key, sandbox)) = self.loader.reuse_key.zip(self.wiped) {
            self.loader.sandboxes.keep(key, sandbox);
        }
    }

    async fn load(&mut self, files: &[File]) -> Loaded {
        let ahead = match self.loading.take() {
            Some(MaybeDone::Future(loading)) => loading.await.ok(),
            Some(MaybeDone::Done(loaded)) => loaded.ok(),
            Some(MaybeDone::Gone) | None => None,
        };
        // It may have died or timed out between the cases. A lasting failure shows again now.
        match ahead.and_then(|mut sandbox| sandbox.is_alive().then_some(sandbox)) {
            Some(sandbox) => Ok(sandbox),
            None => self.loader.load(files, self.wiped.take()).await,
        }
    }

    async fn load_upcoming_during<T>(&mut self, run: impl Future<Output = T>) -> T {
        let mut run = pin!(run);
        if let Some(files) = self.upcoming.take() {
            let loader = self.loader.clone();
            let loading = async move { loader.load(files, None).await };
            tokio::select! {
                biased;
                outcome = &mut run => return outcome,
                () = self.loading.insert(maybe_done(loading.boxed())) => {}
            }
        }
        run.await
    }
}

impl Loader<'_> {
    fn spec(&self) -> SandboxSpec<'_> {
        let BatchProgram {
            program, limits, ..
        } = self.batch_program;
        SandboxSpec {
            reuse_key: self.reuse_key,
            purpose: self.purpose,
            standby: self.standby.as_ref(),
            ..SandboxSpec::new(&program.language, limits)
        }
    }

    async fn load(&self, case_files: &[File], wiped: Option<SandboxGuard>) -> Loaded {
        let (work_files, build_files) = match self.purpose {
            Purpose::Checker => (&[][..], case_files),
            Purpose::Program | Purpose::Compiler => (case_files, &[][..]),
        };
        let build = [&self.artifacts.files[..], build_files];
        let files = InitialFiles {
            work: &[&self.batch_program.program.files, work_files],
            build: if build.iter().all(|files| files.is_empty()) {
                &[]
            } else {
                &build
            },
        };
        files.in_sandbox(self.sandboxes, self.spec(), wiped).await
    }
}
