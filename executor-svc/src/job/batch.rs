//! Compiles once, and runs each case in a wiped sandbox. A case's input is sent only when its turn
//! comes, and expected output goes to no sandbox but the checker's.

use std::sync::Arc;

use bytes::Bytes;
use glovebox_common::{identity::Caller, path::RelativePath};
use glovebox_supervisor::BUILD_DIR;

use super::{
    Client, Comparison, Event, Input, Load, Outcome, Process, Program, RunResult,
    compile::{Artifacts, Compilation},
    process::Captured,
};
use crate::{
    error::Error,
    executor::Executor,
    limits::Limits,
    reuse::ReuseKey,
    sandbox::{File, Sandbox},
};

/// Of each stream, so that a case's result fits in one message.
const MAX_SHOWN_BYTES: usize = 384 << 10;
const MAX_FEEDBACK_BYTES: usize = 16 << 10;
const CHECKER_FILES: [&str; 3] = ["case/input", "case/output", "case/expected"];

pub struct Batch {
    pub caller: Caller,
    pub solution: Contestant,
    pub cases: Vec<Case>,
    pub judge: Judge,
    pub stop_on_failure: bool,
    pub reuse_key: Option<ReuseKey>,
}

/// A program that is run once for each case.
pub struct Contestant {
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
    Checker(Box<Contestant>),
}

pub struct CaseResult {
    pub index: usize,
    pub result: RunResult,
    pub stdout: Bytes,
    pub stderr: Bytes,
    pub passed: bool,
    pub output_truncated: bool,
    pub feedback: String,
}

#[derive(Default)]
pub struct BatchResult {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
    pub compile: Option<RunResult>,
}

impl Batch {
    /// The most memory that it has at any one time.
    pub fn memory_bytes(&self) -> u64 {
        let peak = |side: &Contestant| side.program.peak_memory(&side.limits, &side.compile_limits);
        match &self.judge {
            Judge::Comparison(_) => peak(&self.solution),
            Judge::Checker(checker) => peak(&self.solution)
                .max(peak(checker))
                .max(self.solution.limits.memory_bytes + checker.limits.memory_bytes),
        }
    }
}

pub async fn run_batch(
    executor: &Executor,
    batch: &Batch,
    client: &mut Client,
) -> Result<BatchResult, Error> {
    let reuse_key = batch.reuse_key.as_ref();
    let mut total = BatchResult {
        skipped: batch.cases.len(),
        ..BatchResult::default()
    };
    let mut solution =
        match Runner::prepare(executor, batch, &batch.solution, Role::Solution, client).await? {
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
            let prepared = Runner::prepare(executor, batch, checker, Role::Checker, client).await?;
            Some(prepared.map_err(|failure| Error::Checker(failure.message))?)
        }
        Judge::Comparison(_) => None,
    };

    for (index, case) in batch.cases.iter().enumerate() {
        let (result, output) = solution
            .run(client, &case.files, &[], &case.args, case.stdin.clone())
            .await?;
        crate::metrics::ran(&batch.solution.program.language, &result);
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
        executor.reuse.keep(key.clone(), sandbox);
    }
    Ok(total)
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Solution,
    /// Its sandbox holds answers, so it neither comes from a reuse key nor goes to one.
    Checker,
}

struct Runner<'a> {
    executor: &'a Executor,
    contestant: &'a Contestant,
    reuse_key: Option<&'a ReuseKey>,
    artifacts: Arc<Artifacts>,
    compile_result: Option<RunResult>,
    /// Left by the last case, if that ended in the ordinary way.
    wiped: Option<Sandbox>,
    /// The compiler's container, which is removed once the last case has run.
    _spent: Option<Sandbox>,
}

impl<'a> Runner<'a> {
    /// The inner error is the compiler's failure.
    async fn prepare(
        executor: &'a Executor,
        batch: &'a Batch,
        contestant: &'a Contestant,
        role: Role,
        client: &mut Client,
    ) -> Result<Result<Self, RunResult>, Error> {
        let Contestant {
            program,
            limits,
            compile_limits,
        } = contestant;
        let reuse_key = batch.reuse_key.as_ref().filter(|_| role == Role::Solution);
        if reuse_key.is_none() {
            executor
                .pool
                .anticipate(&executor.shape(&program.language, limits, None).await?);
        }
        let shown = role == Role::Solution;
        let compilation = Compilation {
            program,
            limits: compile_limits,
            caller: &batch.caller,
            reuse_key,
            shown,
        };
        Ok(compilation.run(executor, client).await?.map(|compiled| {
            let success = |usage| RunResult {
                exit_code: Some(0),
                usage: Some(usage),
                compile_usage: Some(usage),
                ..RunResult::default()
            };
            Self {
                executor,
                contestant,
                reuse_key,
                artifacts: compiled.artifacts,
                compile_result: compiled.usage.map(success),
                wiped: None,
                _spent: compiled.spent,
            }
        }))
    }

    async fn run(
        &mut self,
        client: &mut Client,
        work_files: &[File],
        build_files: &[File],
        args: &[String],
        stdin: Bytes,
    ) -> Result<(RunResult, Captured), Error> {
        let Contestant {
            program, limits, ..
        } = self.contestant;
        let language = &*program.language;
        let build = [&self.artifacts.files[..], build_files];
        let load = Load {
            reuse_key: self.reuse_key,
            work: &[&program.files, work_files],
            build: if build.iter().all(|files| files.is_empty()) {
                &[]
            } else {
                &build
            },
            ..Load::new(language, limits)
        };
        let loaded = match load.into_sandbox(self.executor, self.wiped.take()).await {
            Err(error) if error.is_disk_full() => None,
            loaded => Some(loaded?),
        };
        let mut output = Captured::default();
        let Some(mut sandbox) = loaded else {
            client
                .begin(&self.executor.shape(language, limits, None).await?.image)
                .await?;
            return Ok((RunResult::did_not_fit(limits), output));
        };
        client.begin(&sandbox.shape().image).await?;
        let mut launch = program.launch(program.entry(), limits, false, None);
        launch.argv.extend_from_slice(args);
        let process = Process::new(&mut sandbox, launch, limits, Input::fixed(stdin));
        let result = process
            .with_out_of_memory_message(language.out_of_memory.as_deref())
            .run(&mut output)
            .await?;
        if result.ordinary {
            self.wiped = self.executor.reuse.wipe(sandbox);
        }
        Ok((result, output))
    }

    /// Runs the checker on one case. Gives whether it accepts, and what it printed.
    async fn judge(
        &mut self,
        client: &mut Client,
        index: usize,
        case: &Case,
        output: Bytes,
    ) -> Result<(bool, String), Error> {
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
            (_, Some(code)) if result.message.is_empty() => Err(Error::Checker(format!(
                "on case {index} it exited with code {code}: {feedback}"
            ))),
            _ => Err(Error::Checker(format!(
                "on case {index}, {}",
                result.message
            ))),
        }
    }
}
