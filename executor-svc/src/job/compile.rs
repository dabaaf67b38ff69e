//! Compiles in a sandbox of its own, in whose container no program ever runs, and caches what comes out.

use std::sync::Arc;

use bytes::Bytes;
use glovebox_common::{identity::Caller, units::ByteSize};
use glovebox_supervisor::message::{Launch, Mode, Root, Usage};
use ring::digest::{Context, SHA256};

use super::{
    Aborted, Client, Event, InitialFiles, Input, JobContext, JobError, Outcome, Process, Program,
    RunResult,
    compilers::Artifacts,
    output::{Output, Sink},
};
use crate::{
    limits::Limits,
    sandbox::{
        MAX_FETCHED_FILES, Purpose, ReuseKey, Sandbox, SandboxGuard, SandboxSpec, StandbySpec,
    },
};

const MAX_ARTIFACT_BYTES: ByteSize = ByteSize::mebibytes(128);

pub struct Compiled {
    pub artifacts: Arc<Artifacts>,
    pub cached_output: CachedOutput,
    /// All zero when the cache answered, and absent when there was nothing to compile.
    pub usage: Option<Usage>,
    /// The compiler's container, wiped. Holding it delays its removal, which would compete with
    /// the program for the CPU.
    pub sandbox: Option<SandboxGuard>,
}

impl Compiled {
    fn nothing(usage: Option<Usage>) -> Self {
        Self {
            artifacts: Arc::default(),
            cached_output: CachedOutput::default(),
            usage,
            sandbox: None,
        }
    }
}

/// What the compiler printed when it made a cached program. It waits until the program has a sandbox,
/// because only then can the call be recorded.
#[derive(Default)]
pub struct CachedOutput(Vec<Bytes>);

impl CachedOutput {
    /// Sends it, the first time.
    pub async fn send(&mut self, client: &mut impl Client) -> Result<(), Aborted> {
        for bytes in std::mem::take(&mut self.0) {
            client.send(Event::CompileOutput(bytes)).await?;
        }
        Ok(())
    }
}

pub struct Compilation<'a> {
    pub program: &'a Program,
    pub limits: &'a Limits,
    pub caller: &'a Caller,
    pub reuse_key: Option<&'a ReuseKey>,
    /// Whether the client is sent the compiler's output.
    pub shown: bool,
}

impl Compilation<'_> {
    /// The inner error is the result to report: the program does not compile.
    pub async fn run(
        &self,
        context: JobContext<'_>,
        client: &mut impl Client,
    ) -> Result<Result<Compiled, RunResult>, JobError> {
        let Self {
            program,
            limits,
            shown,
            ..
        } = *self;
        if let Some(defect) = &program.defect {
            let image = context.sandboxes.image_id(&program.language).await?;
            let isolation = context.sandboxes.isolation();
            client.begin(&image, isolation).await?;
            return Ok(Err(RunResult::cannot_start(defect.clone(), isolation)));
        }
        if !program.needs_compiling() {
            return Ok(Ok(Compiled::nothing(None)));
        }
        let mut launch = program.compiler_launch(limits);
        let image = context.sandboxes.image_id(&program.language).await?;
        let key = self.cache_key(&image, &launch);
        // A contest's submissions arrive together, all with the same checker.
        let _turn = match shown {
            true => None,
            false => Some(context.compilers.turn(key.clone()).await),
        };
        if let Some(artifacts) = context.compilers.cached(&key) {
            return Ok(Ok(Compiled {
                cached_output: CachedOutput(
                    artifacts.output.iter().filter(|_| shown).cloned().collect(),
                ),
                artifacts,
                usage: Some(Usage::default()),
                sandbox: None,
            }));
        }

        let _slot = context.compilers.slot().await;
        let defaults = program.default_files();
        let files = InitialFiles {
            work: &[&program.files, &defaults],
            build: &[&[]],
        };
        let standby = StandbySpec::for_compiler(&program.language, limits);
        let spec = SandboxSpec {
            purpose: Purpose::Compiler,
            standby: standby.as_ref(),
            ..SandboxSpec::new(&program.language, limits)
        };
        let mut sandbox = files.in_sandbox(context.sandboxes, spec, None).await?;
        let key = self.cache_key(sandbox.image_id(), &launch);
        launch.suits_standby = sandbox.has_standby(spec.standby);
        client
            .begin(sandbox.image_id(), sandbox.isolation())
            .await?;
        let mut sink = CompilerOutput {
            client: shown.then_some(client),
            kept: Vec::new(),
        };
        let mut result = Process::new(&mut sandbox, launch, limits, Input::fixed(Bytes::new()))
            .run(&mut sink)
            .await?;
        // A syntax check that reaches a limit has found no error. The run will show what is wrong.
        if !program.language.is_compiled() && result.outcome != Outcome::Exited {
            return Ok(Ok(Compiled::nothing(result.usage)));
        }
        if !result.succeeded() {
            if !shown {
                result.add_note(String::from_utf8_lossy(&sink.kept.concat()).trim());
            }
            return Ok(Err(result.into_compile_failure()));
        }
        let Some(files) = sandbox
            .fetch(Root::Build, |_| true, MAX_ARTIFACT_BYTES.0)
            .await?
        else {
            result.add_note(&format!("its output is over {MAX_ARTIFACT_BYTES} or {MAX_FETCHED_FILES} files, or cannot be read"));
            return Ok(Err(result.into_compile_failure()));
        };
        if let Some(name) = program.language.executable().filter(|_| program.strict)
            && !files
                .iter()
                .any(|file| file.executable && file.path.as_str() == name)
        {
            result.add_note("it made no program; is there a main function?");
            return Ok(Err(result.into_compile_failure()));
        }
        let artifacts = Arc::new(Artifacts {
            files,
            output: sink.kept,
        });
        context.compilers.store(key, artifacts.clone());
        Ok(Ok(Compiled {
            artifacts,
            cached_output: CachedOutput::default(),
            usage: result.usage,
            sandbox: context.sandboxes.wipe(sandbox),
        }))
    }

    /// The key includes the caller and the reuse key, because a shared hit would tell one user what
    /// another had compiled.
    fn cache_key(&self, image: &str, launch: &Launch) -> Vec<u8> {
        let mut digest = Context::new(&SHA256);
        let mut add = |field: &[u8]| {
            digest.update(&field.len().to_le_bytes());
            digest.update(field);
        };
        let key = self.reuse_key.map(|reuse| &reuse.key);
        add(format!(
            "{:?}",
            (
                self.caller,
                key,
                image,
                &self.program.language.name,
                &launch.argv,
                &launch.env,
                self.program.strict
            )
        )
        .as_bytes());
        for file in &self.program.files {
            add(file.path.as_str().as_bytes());
            add(&[file.executable.into()]);
            add(&file.content);
        }
        digest.finish().as_ref().into()
    }
}

/// Compiles in a session's own container, where its earlier files are. Nothing is cached, since
/// the caller's code has already run there.
pub async fn compile_in(
    sandbox: &mut Sandbox,
    program: &Program,
    limits: &Limits,
    client: &mut impl Client,
) -> Result<RunResult, JobError> {
    let launch = Launch {
        mode: Mode::Session,
        ..program.compiler_launch(limits)
    };
    let mut sink = CompilerOutput {
        client: Some(client),
        kept: Vec::new(),
    };
    let result = Process::new(sandbox, launch, limits, Input::fixed(Bytes::new()))
        .run(&mut sink)
        .await?;
    Ok(if result.succeeded() {
        result
    } else {
        result.into_compile_failure()
    })
}

struct CompilerOutput<'a, C> {
    client: Option<&'a mut C>,
    kept: Vec<Bytes>,
}

impl<C: Client> Sink for CompilerOutput<'_, C> {
    async fn accept(&mut self, output: Output) -> Result<(), Aborted> {
        let (Output::Stdout(bytes) | Output::Stderr(bytes)) = output else {
            return Ok(());
        };
        self.kept.push(Bytes::copy_from_slice(&bytes));
        match &mut self.client {
            Some(client) => client.send(Event::CompileOutput(bytes)).await,
            None => Ok(()),
        }
    }
}
