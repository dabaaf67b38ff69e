//! Runs the data-flow analysis of a whole project in a worker.

use std::collections::BTreeMap;

use glovebox_engine::{Finding, Solution};

use super::context::Context;
use super::pieces;
use super::pieces::{Attempt, Division, Member};
use super::tree::Tree;
use crate::disk::DiskCache;
use crate::worker::{Digest, Failure, Lowered, Preference, Solved, digest};

const TIME_SETTING: &str = "workers.solve_time";
const EXHAUSTED: &str =
    "following its data took more steps than the budget allows; split the file, or exclude it";

#[derive(Default)]
pub(super) struct Flows {
    pub findings: Vec<Finding>,
    /// The other flows into the sinks of those findings.
    pub further_flows: Vec<Finding>,
    pub gaps: Gaps,
}

/// Where data was not followed, or not all the way.
#[derive(Default)]
pub(super) struct Gaps {
    /// The files whose data flow is not known, each with the reason.
    pub failed: BTreeMap<String, String>,
    /// The files whose data flow is known in part, each with the reasons.
    pub partial: BTreeMap<String, Vec<String>>,
    /// Why the project was solved in pieces, if it was.
    pub divided: Option<String>,
    /// Warnings about names in custom rules that match nothing in the project.
    pub warnings: Vec<String>,
}

pub(super) async fn tree(context: &Context, tree: &Tree) -> Result<Flows, Failure> {
    let (paths, files) = with_code(tree);
    let failure = match attempt(context, &files, Retry::AnyCrash).await? {
        Ok(solution) => return Ok(Flows::from(solution)),
        Err(failure) => failure,
    };

    let members = paths.iter().zip(&files).map(|(path, (_, file))| Member {
        path,
        language: file.analysis.language,
        size: file.frame.len(),
    });
    let members: Vec<Member> = members.collect();
    let solver = Subsets {
        context,
        files: &files,
    };
    let Division { pieces, culprits } = pieces::divide(&members, failure.clone(), solver).await?;
    let count = pieces.len();
    let (solved, solutions): (Vec<_>, Vec<_>) = pieces.into_iter().unzip();
    let mut flows = Flows::from(merge(solutions));
    for (index, failure) in culprits {
        let reason = failure.with_remedy(TIME_SETTING, "the file");
        let reason = format!("while following its data, {reason}");
        flows.gaps.failed.insert(paths[index].into(), reason);
    }
    if count > 1 {
        let reason = format!("data was followed only within its piece, one of {count}");
        for index in solved.into_iter().flatten() {
            let reasons = flows.gaps.partial.entry(paths[index].into()).or_default();
            reasons.insert(0, reason.clone());
        }
        let cause = failure.with_remedy(TIME_SETTING, "generated, vendored or test code");
        flows.gaps.divided = Some(format!(
            "the project was analysed in {count} pieces, and no data was followed between them: as a whole, {cause}"
        ));
    }
    Ok(flows)
}

/// Takes the summaries from the worker that solved `tree`, for the cache on disk.
pub(super) async fn remember(context: &Context, tree: &Tree) {
    if context.cache.disk.is_none() {
        return;
    }
    let (_, files) = with_code(tree);
    if let Some(disk) = disk_for_memory(context, &files)
        && let Some(mut worker) = context.pool.lease_holder(&context.caller, &files).await
        && let Ok(Some(memory)) = worker.export_memory(&context.rules).await
    {
        disk.set_memory(rules_key(context), memory);
    }
}

fn with_code(tree: &Tree) -> (Vec<&str>, Vec<Lowered>) {
    tree.iter()
        .filter(|(_, file)| !file.analysed.lowered.is_empty())
        .map(|(path, file)| (path.as_str(), (file.key, file.analysed.clone())))
        .unzip()
}

/// After which worker failures the same files are retried in a new worker.
#[derive(Clone, Copy)]
enum Retry {
    /// Retry after any crash, since state left from earlier jobs may have caused it.
    AnyCrash,
    IfKilled,
}

/// The outer error is the service's fault; the inner one is the files'.
async fn attempt(context: &Context, files: &[Lowered], retry: Retry) -> Result<Attempt, Failure> {
    if files.is_empty() {
        return Ok(Ok(Solution::default()));
    }
    let key = digest(files.iter().map(|(key, _)| &key[..]));
    if let Some(known) = context.cache.solution(&key) {
        return Ok(Ok(known.solution));
    }
    let mut solved = in_warm_worker(context, files).await?;
    if solved.as_ref().is_err_and(|failure| match retry {
        Retry::AnyCrash => failure.is_retryable(),
        Retry::IfKilled => failure.is_kill(),
    }) {
        let mut worker = context.pool.lease(&context.caller, Preference::New).await?;
        solved = worker.solve(&context.rules, files).await;
    }
    let solved = solved.inspect(|it| context.cache.keep_solution(key, it));
    Ok(solved.map(|it| it.solution))
}

async fn in_warm_worker(
    context: &Context,
    files: &[Lowered],
) -> Result<Result<Solved, Failure>, Failure> {
    let preference = Preference::Holding(files);
    let mut worker = context.pool.lease(&context.caller, preference).await?;
    let solve = async {
        if !worker.has_memory(&context.rules)
            && let Some(disk) = disk_for_memory(context, files)
            && let Some(memory) = disk.memory(&rules_key(context))
        {
            worker.import_memory(&context.rules, memory).await?;
        }
        worker.solve(&context.rules, files).await
    };
    Ok(tokio::join!(solve, context.pool.release_idle()).0)
}

fn disk_for_memory<'a>(context: &'a Context, files: &[Lowered]) -> Option<&'a DiskCache> {
    let disk = context.cache.disk.as_deref()?;
    let size = files.iter().map(|(_, file)| file.frame.len() as u64).sum();
    disk.suits_memory(&rules_key(context), size).then_some(disk)
}

fn rules_key(context: &Context) -> Digest {
    context.rules.digest.unwrap_or_default()
}

struct Subsets<'a> {
    context: &'a Context,
    files: &'a [Lowered],
}

impl pieces::Solver for Subsets<'_> {
    async fn solve(&mut self, indices: &[usize]) -> Result<Attempt, Failure> {
        let files: Vec<Lowered> = indices.iter().map(|it| self.files[*it].clone()).collect();
        attempt(self.context, &files, Retry::IfKilled).await
    }
}

/// Manifests are solved with every piece, so several pieces may report one finding. Warnings are
/// dropped, since what one piece lacks may be in another.
fn merge(solutions: Vec<Solution>) -> Solution {
    let mut whole = Solution::default();
    for piece in solutions {
        whole.findings.extend(piece.findings);
        whole.further_flows.extend(piece.further_flows);
        whole.exhausted.extend(piece.exhausted);
        whole.failed.extend(piece.failed);
        whole.bounded.extend(piece.bounded);
    }
    fn region(finding: &Finding) -> impl Ord {
        (&finding.location, &finding.rule_id)
    }
    let weight = |finding: &Finding| (finding.severity, finding.confidence);
    (whole.findings).sort_by(|a, b| region(a).cmp(&region(b)).then(weight(b).cmp(&weight(a))));
    whole.findings.dedup_by(|a, b| region(a) == region(b));
    whole
}

impl From<Solution> for Flows {
    fn from(mut solution: Solution) -> Self {
        let mut gaps = Gaps {
            warnings: solution.warnings,
            ..Gaps::default()
        };
        let exhausted = solution.exhausted.into_iter();
        let exhausted = exhausted.map(|path| (path, EXHAUSTED.into()));
        gaps.failed = exhausted.chain(solution.failed).collect();
        solution.bounded.sort();
        solution.bounded.dedup();
        for (path, reason) in solution.bounded {
            gaps.partial.entry(path).or_default().push(reason);
        }
        Self {
            findings: solution.findings,
            further_flows: solution.further_flows,
            gaps,
        }
    }
}
