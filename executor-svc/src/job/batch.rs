//! Compiles once, and runs and judges each case in a clean sandbox. A case's stdin is sent only when
//! its turn comes, and expected output goes to no sandbox but the checker's.

use bytes::Bytes;
use glovebox_common::{identity::Caller, path::RelativePath};
use glovebox_supervisor::BUILD_DIR;

use super::{
    Client, Comparison, Event, JobContext, JobError, Outcome, count_run,
    event::{BatchResult, CaseResult},
    runner::{BatchProgram, Runner},
};
use crate::sandbox::{File, Isolation, Purpose, ReuseKey};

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
    pub isolation: Isolation,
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
    let (caller, key) = (&batch.caller, batch.reuse_key.as_ref());
    let mut total = BatchResult {
        skipped: batch.cases.len(),
        ..BatchResult::default()
    };
    let mut solution = match Runner::prepare(
        context,
        &batch.solution,
        Purpose::Program,
        caller,
        key,
        client,
    )
    .await?
    {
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
            // Its sandbox holds the expected output, so it is never shared through a reuse key.
            let prepared =
                Runner::prepare(context, checker, Purpose::Checker, caller, None, client).await?;
            Some(prepared.map_err(|failure| JobError::Checker(failure.message))?)
        }
        Judge::Comparison(_) => None,
    };

    for (index, case) in batch.cases.iter().enumerate() {
        solution.expect_next(batch.cases.get(index + 1).map(|next| &next.files[..]));
        let (result, output) = solution
            .run(client, &case.files, &case.args, case.stdin.clone())
            .await?;
        count_run(&batch.solution.program.language, &result);
        let (stdout, stderr) = (Bytes::from(output.stdout), Bytes::from(output.stderr));
        let (passed, feedback) = match (&batch.judge, &mut checker, &case.expected_stdout) {
            _ if !result.succeeded() => (false, String::new()),
            (_, Some(checker), _) => judge(checker, client, index, case, stdout.clone()).await?,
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
    solution.finish();
    Ok(total)
}

/// Runs the checker on one case. Gives whether it accepts, and what it printed.
async fn judge(
    checker: &mut Runner<'_>,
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
    let (result, printed) = checker.run(client, &files, &args, Bytes::new()).await?;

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
