//! Following data across a project, in a worker.

use std::collections::BTreeMap;
use std::sync::Arc;

use glovebox_engine::{Finding, Solution};

use super::{Context, Tree};
use crate::worker::{Analysed, Digest, Failure, digest};

/// Enough to single out two files among a hundred thousand.
const MAX_ATTEMPTS: usize = 70;

#[derive(Default)]
pub(super) struct Solved {
    pub findings: Vec<Finding>,
    /// The other flows into the sinks of those findings, which matter only to a baseline.
    pub further_flows: Vec<Finding>,
    /// The files whose data flow is not known, each with the reason.
    pub failed: BTreeMap<String, String>,
}

type Lowered = (Digest, Arc<Analysed>);

pub(super) async fn tree(context: &Context, tree: &Tree) -> Result<Solved, Failure> {
    let with_code = || {
        tree.iter()
            .filter(|(_, file)| !file.analysed.lowered.is_empty())
    };
    let paths: Vec<&String> = with_code().map(|(path, _)| path).collect();
    let files: Vec<Lowered> = with_code()
        .map(|(_, file)| (file.key, file.analysed.clone()))
        .collect();

    let mut failures = vec![None; files.len()];
    let mut solution = attempt(context, &files).await?;
    if let Err(failure) = &solution {
        blame(context, &files, failure, &mut failures).await?;
        if failures.iter().any(Option::is_some) {
            let rest = files
                .iter()
                .zip(&failures)
                .filter(|(_, failure)| failure.is_none());
            let rest: Vec<Lowered> = rest.map(|(file, _)| file.clone()).collect();
            solution = attempt(context, &rest).await?;
        }
    }
    let solution = solution.unwrap_or_else(|failure| {
        for unblamed in failures.iter_mut().filter(|it| it.is_none()) {
            *unblamed = Some(failure.clone());
        }
        Solution::default()
    });

    let exhausted = "following its data took more steps than the budget allows";
    let exhausted = solution
        .exhausted
        .into_iter()
        .map(|path| (path, exhausted.into()));
    let crashed = paths
        .into_iter()
        .zip(failures)
        .filter_map(|(path, failure)| {
            Some((
                path.clone(),
                format!("while following its data, {}", failure?),
            ))
        });
    Ok(Solved {
        findings: solution.findings,
        further_flows: solution.further_flows,
        failed: exhausted.chain(solution.failed).chain(crashed).collect(),
    })
}

/// The outer error is the service's fault; the inner one is the files'.
async fn attempt(
    context: &Context,
    files: &[Lowered],
) -> Result<Result<Solution, Failure>, Failure> {
    if files.is_empty() {
        return Ok(Ok(Solution::default()));
    }
    let key = digest(files.iter().map(|(key, _)| &key[..]));
    if let Some(known) = context.cache.solutions.get(&key) {
        return Ok(Ok(Solution::clone(&known)));
    }
    let mut worker = context.pool.lease(&context.caller).await?;
    let solution = worker.solve(&context.rules, files).await;
    Ok(solution.inspect(|it| context.cache.solutions.insert(key, it.clone().into())))
}

/// Halves a set that kills the solver until the files at fault are alone, so that one hostile
/// file does not take the findings of all the others with it.
async fn blame(
    context: &Context,
    files: &[Lowered],
    failure: &Failure,
    failures: &mut [Option<Failure>],
) -> Result<(), Failure> {
    let mut suspects = vec![(0..files.len(), failure.clone())];
    let mut attempts = 0;
    while let Some((range, failure)) = suspects.pop() {
        if range.len() == 1 || attempts >= MAX_ATTEMPTS {
            failures[range].fill(Some(failure));
            continue;
        }
        let middle = range.start.midpoint(range.end);
        for half in [range.start..middle, middle..range.end] {
            attempts += 1;
            if let Err(failure) = attempt(context, &files[half.clone()]).await? {
                suspects.push((half, failure));
            }
        }
    }
    Ok(())
}
