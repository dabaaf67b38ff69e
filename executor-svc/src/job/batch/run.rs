//! Goes through a batch's plan, and reports each case and group.

use std::collections::HashMap;

use bytes::Bytes;

use super::{
    Batch, CaseInput, GroupRules,
    case::{CaseJudge, Judged},
    data::DataSource,
    grader,
    plan::Step,
    runner::Runner,
    tally::{OpenGroup, Tally},
};
use crate::{
    job::{
        Client, Event, Grade, JobContext, JobError, Verdict,
        event::{BatchResult, CaseResult},
    },
    sandbox::{RUNS_WORTH_A_SPARE, Streams},
};

/// How much of stdout, and of stderr, is returned, so that a case's result fits in one message.
const MAX_SHOWN_BYTES: usize = 384 << 10;

struct BatchRun<'a> {
    judge: CaseJudge<'a>,
    grader: Option<Runner<'a>>,
    /// For deduplication: the cases that have run, each with its index and without its output.
    earlier: HashMap<&'a CaseInput, (usize, Judged)>,
}

pub async fn run_batch(
    context: JobContext<'_>,
    batch: &Batch,
    client: &mut impl Client,
) -> Result<BatchResult, JobError> {
    let mut total = BatchResult {
        passed: 0,
        failed: 0,
        judge_errors: 0,
        skipped: batch.cases.len(),
        grade: Grade::new(Verdict::CompileError, 0.0),
        compile: None,
    };
    let mut solution = match Runner::for_solution(context, batch, client).await? {
        Ok(runner) => runner,
        Err(failure) => {
            total.compile = Some(failure);
            return Ok(total);
        }
    };
    total.compile = solution.compile_result.take();
    let mut run = BatchRun::new(context, batch, solution, client).await?;

    let mut tally = Tally::new(&batch.plan.groups[0], batch.stop_on_failure);
    for step in &batch.plan.steps {
        match *step {
            Step::Enter(group) => tally.enter(&batch.plan.groups[group]),
            Step::Case(_) if tally.skips_next() => tally.skip_case(),
            Step::Case(index) => {
                let case = run.case(client, index, tally.rules()).await?;
                total.skipped -= 1;
                *match case.grade.verdict {
                    Verdict::Accepted => &mut total.passed,
                    Verdict::JudgeError => &mut total.judge_errors,
                    _ => &mut total.failed,
                } += 1;
                tally.add_case(case.grade.clone());
                client.send(Event::Case(case.into())).await?;
            }
            Step::Leave => {
                let group = tally.leave();
                let grade = run.grade(client, &group).await?;
                tally.add_group(group.rules, grade.clone());
                let name = group.rules.name.clone();
                client.send(Event::Group { name, grade }).await?;
            }
        }
    }
    total.grade = run.grade(client, &tally.leave()).await?;
    run.judge.solution.finish();
    Ok(total)
}

impl<'a> BatchRun<'a> {
    async fn new(
        context: JobContext<'a>,
        batch: &'a Batch,
        solution: Runner<'a>,
        client: &mut impl Client,
    ) -> Result<Self, JobError> {
        let (checker, interactor) = (
            ("checker", &batch.checker),
            ("interactor", &batch.interactor),
        );
        let grader = ("grader", &batch.grader);
        Ok(Self {
            judge: CaseJudge {
                batch,
                data: DataSource {
                    store: context.test_data,
                    caller: &batch.caller,
                },
                solution,
                checker: Runner::for_judge(context, batch, checker, Streams::FROM_FILE, client)
                    .await?,
                interactor: Runner::for_judge(context, batch, interactor, Streams::PIPES, client)
                    .await?,
            },
            grader: Runner::for_judge(context, batch, grader, Streams::FROM_FILE, client).await?,
            earlier: HashMap::new(),
        })
    }

    async fn case(
        &mut self,
        client: &mut impl Client,
        index: usize,
        rules: &GroupRules,
    ) -> Result<CaseResult, JobError> {
        let batch = self.judge.batch;
        let case = &batch.cases[index];
        let earlier = self.earlier.get(&case.input);
        let earlier =
            earlier.filter(|(first, _)| batch.cases[*first].comparison == case.comparison);
        let (duplicate_of, judged) = match earlier {
            Some((first, judged)) => (Some(*first), judged.clone()),
            None => {
                let count = batch.cases.len();
                self.judge.solution.loads_ahead = count >= RUNS_WORTH_A_SPARE && index + 1 < count;
                (None, self.judge.judge(client, case).await?)
            }
        };
        if batch.deduplicate && duplicate_of.is_none() {
            let (stdout, stderr) = Default::default();
            let kept = Judged {
                stdout,
                stderr,
                ..judged.clone()
            };
            self.earlier.insert(&case.input, (index, kept));
        }
        let grade = rules.grade_case(&case.label, &judged.ruling);
        let shown =
            |bytes: &Bytes| Bytes::copy_from_slice(&bytes[..bytes.len().min(MAX_SHOWN_BYTES)]);
        Ok(CaseResult {
            index,
            result: judged.result,
            stdout: shown(&judged.stdout),
            stderr: shown(&judged.stderr),
            output_truncated: judged.stdout.len().max(judged.stderr.len()) > MAX_SHOWN_BYTES,
            feedback: match grade.verdict {
                Verdict::JudgeError => grade.fault.clone(),
                _ => judged.ruling.feedback,
            },
            grade,
            team_feedback: judged.ruling.team_feedback,
            passes: judged.passes,
            duplicate_of,
        })
    }

    async fn grade(
        &mut self,
        client: &mut impl Client,
        group: &OpenGroup<'_>,
    ) -> Result<Grade, JobError> {
        let OpenGroup { rules, members, .. } = group;
        let grade = match (
            &group.fault,
            self.grader.as_mut().zip(rules.grader_args.as_deref()),
        ) {
            _ if group.is_skipped => return Ok(Grade::new(Verdict::Skipped, 0.0)),
            (Some(fault), _) => return Ok(fault.clone()),
            (None, Some((grader, args))) => {
                grader::grade(grader, client, (rules, args), members).await?
            }
            (None, None) => rules.aggregate(members),
        };
        Ok(rules.check_score(grade))
    }
}
