//! Compiles in a sandbox of its own, in whose container no program ever runs, and caches what comes out.

use std::sync::Arc;

use bytes::Bytes;
use glovebox_common::{identity::Caller, path::RelativePath, units::ByteSize};
use glovebox_supervisor::message::{Launch, Listing, Mode, Root, Usage};
use ring::digest::{Context, SHA256};

use super::{
    Aborted, Client, Event, InitialFiles, Input, JobContext, JobError, Process, Program, RunResult,
    compilers::Artifacts,
    output::{Output, Sink},
};
use crate::{
    limits::Limits,
    sandbox::{
        File, Part, Purpose, ReuseKey, Sandbox, SandboxError, SandboxGuard, SandboxSpec,
        StandbySpec,
    },
};

const MAX_ARTIFACT_BYTES: ByteSize = ByteSize::mebibytes(128);
const MAX_ARTIFACT_FILES: usize = 10_000;

pub struct Compiled {
    pub artifacts: Arc<Artifacts>,
    pub cached_output: CachedOutput,
    /// All zero when the cache answered, and absent when there was nothing to compile.
    pub usage: Option<Usage>,
    /// The compiler's container, wiped. Holding it delays its removal, which would compete with
    /// the program for the CPU.
    pub sandbox: Option<SandboxGuard>,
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
        if !program.needs_compiling() {
            return Ok(Ok(Compiled {
                artifacts: Arc::default(),
                cached_output: CachedOutput::default(),
                usage: None,
                sandbox: None,
            }));
        }
        let mut launch = program.compiler_launch(limits);
        let image = context.sandboxes.image_id(&program.language).await?;
        if let Some(artifacts) = context.compilers.cached(&self.cache_key(&image, &launch)) {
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
        if !result.succeeded() {
            if !shown {
                result.add_note(String::from_utf8_lossy(&sink.kept.concat()).trim());
            }
            return Ok(Err(result.into_compile_failure()));
        }
        let Some(files) = fetch_artifacts(&mut sandbox).await? else {
            result.add_note(&format!("its output is over {MAX_ARTIFACT_BYTES} or {MAX_ARTIFACT_FILES} files, or cannot be read"));
            return Ok(Err(result.into_compile_failure()));
        };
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
                &launch.env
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

async fn fetch_artifacts(sandbox: &mut Sandbox) -> Result<Option<Vec<File>>, SandboxError> {
    let (mut listed, mut bytes, mut usable) = (Vec::new(), 0u64, true);
    let visit = |path: &[u8], entry: glovebox_supervisor::message::Entry| {
        bytes = bytes.saturating_add(entry.size);
        match str::from_utf8(path)
            .ok()
            .and_then(|path| RelativePath::new(path).ok())
        {
            Some(path) if entry.regular && listed.len() < MAX_ARTIFACT_FILES => {
                listed.push((path, entry))
            }
            _ => usable = false,
        }
    };
    if !sandbox.list(Root::Build, Listing::Plain, visit).await?
        || !usable
        || bytes > MAX_ARTIFACT_BYTES.0
    {
        return Ok(None);
    }
    let mut files = Vec::new();
    for (path, entry) in listed {
        let mut content = Vec::with_capacity(ByteSize(entry.size).as_usize());
        let mut reader = sandbox.read(Root::Build, &path, entry.size);
        loop {
            match reader.next().await? {
                Part::Data(bytes) => content.extend_from_slice(&bytes),
                Part::End => break,
                Part::Failed => return Ok(None),
            }
        }
        files.push(File {
            path,
            content: content.into(),
            executable: entry.executable,
        });
    }
    Ok(Some(files))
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
