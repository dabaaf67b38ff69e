//! Compiles once, and runs each case in a wiped sandbox. A case's input is sent only when its turn
//! comes, and expected output goes to no sandbox but the checker's.

use std::sync::Arc;

use bytes::Bytes;
use glovebox_common::{identity::Caller, path::RelativePath};
use glovebox_supervisor::BUILD_DIR;

use super::{
    Client, Comparison, Event, InitialFiles, Input, JobContext, JobError, Outcome, Process,
    Program, RunResult,
    compile::Compilation,
    compilers::Artifacts,
    count_run,
    event::{BatchResult, CaseResult},
    output::Captured,
};
use crate::{
    limits::Limits,
    sandbox::{File, ReuseKey, Sandbox, SandboxSpec},
};

/// How much of stdout, and of stderr, is returned, so that a case's result fits in one message.
const MAX_SHOWN_BYTES: usize = 384 << 10;
const MAX_FEEDBACK_BYTES: usize = 16 << 10;
const CHECKER_FILES: [&str; 3] = ["case/input", "case/output", "case/expected"];

pub struct Batch {
    pub caller: Caller,
    pub solution: BatchProgram,
    pub cases: Vec<Case>,
    pub judge: Judge,
    pub stop_on_failure: bool,
    pub reuse_key: Option<ReuseKey>,
}

/// A program that is run once for each case: the solution or the checker.
pub struct BatchProgram {
    pub program: Program,
    pub limits: Limits,
    pub compile_limits: Limits,
}

pub struct Case {
    pub stdin: Bytes,
    pub args: Vec<String>,
    pub expected_stdout: Option<Bytes>,
    pub files: Vec<File>,
}

pub enum Judge {
    Comparison(Comparison),
    Checker(Box<BatchProgram>),
}

impl Batch {
    /// The most memory that it has at any one time.
    pub fn memory_bytes(&self) -> u64 {
        let peak = |it: &BatchProgram| it.program.peak_memory(&it.limits, &it.compile_limits);
        match &self.judge {
            Judge::Comparison(_) => peak(&self.solution),
            Judge::Checker(checker) => peak(&self.solution)
                .max(peak(checker))
                .max(self.solution.limits.memory_bytes + checker.limits.memory_bytes),
        }
    }
}

pub async fn run_batch(
    context: JobContext<'_>,
    batch: &Batch,
    client: &mut impl Client,
) -> Result<BatchResult, JobError> {
    let reuse_key = batch.reuse_key.as_ref();
    let mut total = BatchResult {
        skipped: batch.cases.len(),
        ..BatchResult::default()
    };
    let mut solution =
        match Runner::prepare(context, batch, &batch.solution, Role::Solution, client).await? {
            Ok(runner) => runner,
            Err(failure) => {
                return Ok(BatchResult {
                    compile: Some(failure),
                    ..total
                });
            }
        };
    total.compile = solution.compile_result.take();
    let mut checker = match &batch.judge {
        Judge::Checker(checker) => {
            let prepared = Runner::prepare(context, batch, checker, Role::Checker, client).await?;
            Some(prepared.map_err(|failure| JobError::Checker(failure.message))?)
        }
        Judge::Comparison(_) => None,
    };

    for (index, case) in batch.cases.iter().enumerate() {
        let (result, output) = solution
            .run(client, &case.files, &[], &case.args, case.stdin.clone())
            .await?;
        count_run(&batch.solution.program.language, &result);
        let (stdout, stderr) = (Bytes::from(output.stdout), Bytes::from(output.stderr));
        let (passed, feedback) = match (&batch.judge, &mut checker, &case.expected_stdout) {
            _ if !result.succeeded() => (false, String::new()),
            (_, Some(checker), _) => checker.judge(client, index, case, stdout.clone()).await?,
            (Judge::Comparison(comparison), _, Some(expected)) => {
                let difference = comparison.difference(expected, &stdout);
                (difference.is_none(), difference.unwrap_or_default())
            }
            _ => (true, String::new()),
        };
        total.skipped -= 1;
        *(if passed {
            &mut total.passed
        } else {
            &mut total.failed
        }) += 1;
        let shown =
            |bytes: &Bytes| Bytes::copy_from_slice(&bytes[..bytes.len().min(MAX_SHOWN_BYTES)]);
        let output_truncated = stdout.len().max(stderr.len()) > MAX_SHOWN_BYTES;
        let (stdout, stderr) = (shown(&stdout), shown(&stderr));
        client
            .send(Event::Case(
                CaseResult {
                    index,
                    result,
                    stdout,
                    stderr,
                    passed,
                    output_truncated,
                    feedback,
                }
                .into(),
            ))
            .await?;
        if !passed && batch.stop_on_failure {
            break;
        }
    }
    if let Some((key, sandbox)) = reuse_key.zip(solution.wiped) {
        context.sandboxes.keep(key, sandbox);
    }
    Ok(total)
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Solution,
    /// Its sandbox holds the expected output, so it is never shared through a reuse key.
    Checker,
}

struct Runner<'a> {
    context: JobContext<'a>,
    batch_program: &'a BatchProgram,
    reuse_key: Option<&'a ReuseKey>,
    artifacts: Arc<Artifacts>,
    compile_result: Option<RunResult>,
    /// Left by the last case, if that ended normally.
    wiped: Option<Sandbox>,
    /// The compiler's container, which is removed once the last case has run.
    _compiler_sandbox: Option<Sandbox>,
}

impl<'a> Runner<'a> {
    /// The inner error is the compiler's failure.
    async fn prepare(
        context: JobContext<'a>,
        batch: &'a Batch,
        batch_program: &'a BatchProgram,
        role: Role,
        client: &mut impl Client,
    ) -> Result<Result<Self, RunResult>, JobError> {
        let BatchProgram {
            program,
            limits,
            compile_limits,
        } = batch_program;
        let reuse_key = batch.reuse_key.as_ref().filter(|_| role == Role::Solution);
        if reuse_key.is_none() {
            let spec = SandboxSpec::new(&program.language, limits);
            context.sandboxes.prepare(spec).await?;
        }
        let shown = role == Role::Solution;
        let compilation = Compilation {
            program,
            limits: compile_limits,
            caller: &batch.caller,
            reuse_key,
            shown,
        };
        Ok(compilation.run(context, client).await?.map(|compiled| {
            let success = |usage| RunResult {
                exit_code: Some(0),
                usage: Some(usage),
                compile_usage: Some(usage),
                ..RunResult::default()
            };
            Self {
                context,
                batch_program,
                reuse_key,
                artifacts: compiled.artifacts,
                compile_result: compiled.usage.map(success),
                wiped: None,
                _compiler_sandbox: compiled.sandbox,
            }
        }))
    }

    async fn run(
        &mut self,
        client: &mut impl Client,
        work_files: &[File],
        build_files: &[File],
        args: &[String],
        stdin: Bytes,
    ) -> Result<(RunResult, Captured), JobError> {
        let BatchProgram {
            program, limits, ..
        } = self.batch_program;
        let language = &*program.language;
        let build = [&self.artifacts.files[..], build_files];
        let sandboxes = self.context.sandboxes;
        let spec = SandboxSpec {
            reuse_key: self.reuse_key,
            ..SandboxSpec::new(language, limits)
        };
        let files = InitialFiles {
            work: &[&program.files, work_files],
            build: if build.iter().all(|files| files.is_empty()) {
                &[]
            } else {
                &build
            },
        };
        let loaded = match files.in_sandbox(sandboxes, spec, self.wiped.take()).await {
            Err(error) if error.is_disk_full() => None,
            loaded => Some(loaded?),
        };
        let mut output = Captured::default();
        let Some(mut sandbox) = loaded else {
            client.begin(&sandboxes.image_id(language).await?).await?;
            return Ok((RunResult::did_not_fit(limits), output));
        };
        client.begin(sandbox.image_id()).await?;
        let mut launch = program.launch(program.entry(), limits, false, None);
        launch.argv.extend_from_slice(args);
        let process = Process::new(&mut sandbox, launch, limits, Input::fixed(stdin));
        let result = process
            .with_out_of_memory_message(language.out_of_memory.as_deref())
            .run(&mut output)
            .await?;
        if result.sandbox_reusable {
            self.wiped = sandboxes.wipe(sandbox);
        }
        Ok((result, output))
    }

    /// Runs the checker on one case. Gives whether it accepts, and what it printed.
    async fn judge(
        &mut self,
        client: &mut impl Client,
        index: usize,
        case: &Case,
        output: Bytes,
    ) -> Result<(bool, String), JobError> {
        let contents = [
            case.stdin.clone(),
            output,
            case.expected_stdout.clone().unwrap_or_default(),
        ];
        let file = |(name, content)| {
            Some(File {
                path: RelativePath::new(name).ok()?,
                content,
                executable: false,
            })
        };
        let files: Vec<File> = CHECKER_FILES
            .into_iter()
            .zip(contents)
            .filter_map(file)
            .collect();
        let args = CHECKER_FILES.map(|name| format!("{BUILD_DIR}/{name}"));
        let (result, printed) = self.run(client, &[], &files, &args, Bytes::new()).await?;

        let mut printed = [printed.stdout, printed.stderr].concat();
        printed.truncate(MAX_FEEDBACK_BYTES);
        let feedback = String::from_utf8_lossy(&printed).trim_end().to_owned();
        match (result.outcome, result.exit_code) {
            (Outcome::Exited, Some(code @ (0 | 1))) => Ok((code == 0, feedback)),
            (_, Some(code)) if result.message.is_empty() => Err(JobError::Checker(format!(
                "on case {index} it exited with code {code}: {feedback}"
            ))),
            _ => Err(JobError::Checker(format!(
                "on case {index}, {}",
                result.message
            ))),
        }
    }
}
