//! Runs one of a batch's programs again and again, each time in a clean sandbox.

use std::{pin::pin, sync::Arc};

use bytes::Bytes;
use futures_util::{
    FutureExt,
    future::{BoxFuture, MaybeDone, maybe_done},
};
use glovebox_supervisor::{
    frame::MAX_DATA_BYTES,
    message::{Launch, Root},
};

use super::{
    Batch, BatchProgram,
    data::DataSource,
    setup::{Finished, Setup},
};
use crate::{
    job::{
        Client, InitialFiles, Input, JobContext, JobError, Process, RunResult,
        compile::{CachedOutput, Compilation},
        compilers::Artifacts,
        error::JudgeFault,
        output::Captured,
    },
    sandbox::{
        Isolation, Purpose, ReuseKey, Sandbox, SandboxError, SandboxGuard, SandboxProvider,
        SandboxSpec, StandbySpec, Streams,
    },
};

type Loaded = Result<SandboxGuard, SandboxError>;

pub struct Runner<'a> {
    loader: Loader<'a>,
    data: DataSource<'a>,
    streams: Streams,
    pub compile_result: Option<RunResult>,
    cached_output: CachedOutput,
    /// Left by the last case, if that ended normally.
    wiped: Option<SandboxGuard>,
    /// Whether, during the next run, a cell is loaded for the run after it.
    pub loads_ahead: bool,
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
    pub async fn for_solution(
        context: JobContext<'a>,
        batch: &'a Batch,
        client: &mut impl Client,
    ) -> Result<Result<Self, RunResult>, JobError> {
        let streams = match batch.interactor {
            Some(_) => Streams::PIPES,
            None => Streams::FROM_FILE,
        };
        Self::prepare(
            context,
            batch,
            &batch.solution,
            Purpose::Program,
            streams,
            client,
        )
        .await
    }

    /// For the batch's checker, interactor or grader, if it has that.
    pub async fn for_judge(
        context: JobContext<'a>,
        batch: &'a Batch,
        (role, program): (&'static str, &'a Option<BatchProgram>),
        streams: Streams,
        client: &mut impl Client,
    ) -> Result<Option<Self>, JobError> {
        let Some(program) = program else {
            return Ok(None);
        };
        let prepared = Self::prepare(context, batch, program, Purpose::Checker, streams, client);
        let fault = |failure: RunResult| JudgeFault {
            role,
            cause: failure.message,
        };
        Ok(Some(prepared.await?.map_err(fault)?))
    }

    async fn prepare(
        context: JobContext<'a>,
        batch: &'a Batch,
        batch_program: &'a BatchProgram,
        purpose: Purpose,
        streams: Streams,
        client: &mut impl Client,
    ) -> Result<Result<Self, RunResult>, JobError> {
        let (program, is_solution) = (&batch_program.program, purpose == Purpose::Program);
        // A judge's sandbox holds the expected output, so it is never shared through a reuse key.
        let reuse_key = batch.reuse_key.as_ref().filter(|_| is_solution);
        let loader = Loader {
            sandboxes: context.sandboxes,
            batch_program,
            purpose,
            reuse_key,
            standby: program.standby(&batch_program.limits, streams),
            artifacts: Arc::default(),
        };
        context.sandboxes.prepare(loader.spec()).await?;
        let compilation = Compilation {
            program,
            limits: &batch_program.compile_limits,
            caller: &batch.caller,
            reuse_key,
            shown: is_solution,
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
                data: DataSource {
                    store: context.test_data,
                    caller: &batch.caller,
                },
                streams,
                compile_result: compiled.usage.map(success),
                cached_output: compiled.cached_output,
                wiped: None,
                loads_ahead: false,
                loading: None,
                _compiler_sandbox: compiled.sandbox,
            }
        }))
    }

    pub async fn run(
        &mut self,
        client: &mut impl Client,
        setup: &Setup,
    ) -> Result<Finished, JobError> {
        let (mut sandbox, launch) = match self.load(client, setup).await? {
            Ok(loaded) => loaded,
            Err(result) => return Ok(result.into()),
        };
        let mut output = Captured::default();
        let process = self.process(&mut sandbox, launch, Input::fixed(Bytes::new()));
        let result = self.load_next_during(process.run(&mut output)).await?;
        self.unload(sandbox, setup, result, output).await
    }

    /// A sandbox in which the program can start. The inner error says that its files do not fit.
    pub async fn load(
        &mut self,
        client: &mut impl Client,
        setup: &Setup,
    ) -> Result<Result<(SandboxGuard, Launch), RunResult>, JobError> {
        let BatchProgram {
            program, limits, ..
        } = self.loader.batch_program;
        let sandboxes = self.loader.sandboxes;
        let sandbox = match self.next_sandbox().await {
            Err(error) if error.is_disk_full() => None,
            loaded => Some(loaded?),
        };
        let (image, isolation) = match &sandbox {
            Some(sandbox) => (sandbox.image_id().to_owned(), sandbox.isolation()),
            None => (
                sandboxes.image_id(&program.language).await?,
                sandboxes.isolation(),
            ),
        };
        client.begin(&image, isolation).await?;
        self.cached_output.send(client).await?;
        let no_room = || Ok(Err(RunResult::did_not_fit(limits, isolation)));
        let Some(mut sandbox) = sandbox else {
            return no_room();
        };
        match self.write(&mut sandbox, setup, client).await {
            Err(JobError::Sandbox(error)) if error.is_disk_full() => return no_room(),
            written => written?,
        }
        let mut launch = program.launch(program.entry(), limits, self.streams, None);
        launch.argv.extend_from_slice(&setup.args);
        launch.suits_standby = sandbox.has_standby(self.loader.standby.as_ref());
        Ok(Ok((sandbox, launch)))
    }

    pub fn process<'s>(&self, sandbox: &'s mut Sandbox, launch: Launch, input: Input) -> Process<'s>
    where
        'a: 's,
    {
        let BatchProgram {
            program, limits, ..
        } = self.loader.batch_program;
        Process::new(sandbox, launch, limits, input)
            .with_out_of_memory_message(program.language.out_of_memory.as_deref())
    }

    /// Brings back the wanted files, and keeps the sandbox for the next run if it can be wiped.
    pub async fn unload(
        &mut self,
        mut sandbox: SandboxGuard,
        setup: &Setup,
        result: RunResult,
        output: Captured,
    ) -> Result<Finished, JobError> {
        let files = match setup.wanted {
            None => Some(Vec::new()),
            Some(_) if !result.sandbox_alive => None,
            Some((prefix, max_bytes)) => {
                let is_wanted = |path: &[u8]| path.starts_with(prefix.as_bytes());
                sandbox.fetch(Root::Build, is_wanted, max_bytes).await?
            }
        };
        if result.sandbox_reusable {
            self.wiped = self.loader.sandboxes.wipe(sandbox);
        }
        Ok(Finished {
            result,
            output,
            files,
        })
    }

    /// Leaves its last sandbox for the next job with its reuse key.
    pub fn finish(self) {
        if let Some((key, sandbox)) = self.loader.reuse_key.zip(self.wiped) {
            self.loader.sandboxes.keep(key, sandbox);
        }
    }

    async fn write(
        &mut self,
        sandbox: &mut Sandbox,
        setup: &Setup,
        client: &mut impl Client,
    ) -> Result<(), JobError> {
        let root = match self.loader.purpose {
            Purpose::Checker => Root::Build,
            Purpose::Program | Purpose::Compiler | Purpose::LiveSession => Root::Work,
        };
        if let Some(path) = setup.directory {
            sandbox.make_directory(root, path);
        }
        for file in &setup.files {
            let mut reader = self.data.open(&file.data, client).await?;
            sandbox.begin_file(root, file.path.as_str(), file.executable);
            while let Some(part) = reader.next().await? {
                sandbox.append(&part).await?;
            }
        }
        let mut reader = self.data.open(&setup.stdin, client).await?;
        while let Some(part) = reader.next().await? {
            sandbox.append_stdin(&part).await?;
        }
        // The program's clock must not start while these are still on their way.
        if !setup.files.is_empty() || setup.stdin.size() > MAX_DATA_BYTES as u64 {
            sandbox.sync().await?;
        }
        Ok(())
    }

    async fn next_sandbox(&mut self) -> Loaded {
        let ahead = match self.loading.take() {
            Some(MaybeDone::Future(loading)) => loading.await.ok(),
            Some(MaybeDone::Done(loaded)) => loaded.ok(),
            Some(MaybeDone::Gone) | None => None,
        };
        // It may have died or timed out between the cases. A lasting failure shows again now.
        match ahead.and_then(|mut sandbox| sandbox.is_alive().then_some(sandbox)) {
            Some(sandbox) => Ok(sandbox),
            None => self.loader.load(self.wiped.take()).await,
        }
    }

    /// With cells, the next one is loaded while the program runs.
    async fn load_next_during<T>(&mut self, run: impl Future<Output = T>) -> T {
        let mut run = pin!(run);
        if self.loads_ahead && self.loader.sandboxes.isolation() == Isolation::Cell {
            let loader = self.loader.clone();
            let loading = async move { loader.load(None).await };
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

    async fn load(&self, wiped: Option<SandboxGuard>) -> Loaded {
        let artifacts = &self.artifacts.files[..];
        let has_build = !artifacts.is_empty() || self.purpose == Purpose::Checker;
        let files = InitialFiles {
            work: &[&self.batch_program.program.files],
            build: if has_build { &[artifacts] } else { &[] },
        };
        files.in_sandbox(self.sandboxes, self.spec(), wiped).await
    }
}
