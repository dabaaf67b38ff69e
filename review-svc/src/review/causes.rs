//! Merges the flows into each sink into one finding, and groups the findings that share a cause.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use glovebox_engine::{Category, Provenance};

use super::finding::{Finding, Flow, Region};

/// How many of a finding's other flows keep their whole trace.
const TRACED_FLOWS: usize = 10;
const LISTED_FLOWS: usize = 1_000;

/// Merges the flows into each sink into one finding, which shows the most severe and most confident
/// flow. The finding is suppressed only if all its flows are.
pub(super) fn join_flows(flows: Vec<Finding>) -> Vec<Finding> {
    let mut flows = flows.into_iter().peekable();
    let next_sink = || {
        let mut sink = vec![flows.next()?];
        while let Some(flow) = flows.next_if(|it| it.joins(&sink[0])) {
            sink.push(flow);
        }
        if !sink.iter().all(Finding::is_silenced) {
            sink.retain(|flow| !flow.is_silenced());
        }
        sink.sort_by_key(|it| {
            (
                Reverse((it.severity, it.confidence)),
                it.provenance == Provenance::Guess,
            )
        });
        let mut routes = HashSet::default();
        let is_first: Vec<bool> = sink.iter().map(|it| routes.insert(it.route())).collect();
        let mut flows = sink
            .into_iter()
            .zip(is_first)
            .filter(|it| it.1)
            .map(|it| it.0);
        let mut finding = flows.next()?;
        let listed = flows.by_ref().take(LISTED_FLOWS).enumerate();
        finding.other_flows = listed
            .map(|(index, it)| as_flow(it, index < TRACED_FLOWS))
            .collect();
        finding.unlisted_flows = flows.count();
        Some(finding)
    };
    std::iter::from_fn(next_sink).collect()
}

fn as_flow(mut finding: Finding, is_traced: bool) -> Flow {
    if !is_traced {
        finding.trace.truncate(1);
    }
    let source = finding.trace.first().map(|(region, _)| region.clone());
    Flow {
        region: finding.caller.or(source).unwrap_or(finding.region),
        confidence: finding.confidence,
        trace: finding.trace,
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Cause<'a> {
    Secret(u64),
    /// A file, a cell and a line.
    Source(&'a str, Option<u32>, u32),
    /// The sink inside a helper function, for findings that are reported at the helper's callers.
    Sink(&'a Region),
    Own(usize),
}

/// Gives each finding the fingerprint of the most important one with its rule and its cause.
pub(super) fn name_causes(findings: &mut [Finding]) {
    let mut order: Vec<usize> = (0..findings.len()).collect();
    order.sort_by_key(|index| Reverse((findings[*index].severity, findings[*index].confidence)));
    let mut leaders = HashMap::default();
    let mut named = Vec::with_capacity(order.len());
    for index in order {
        let finding = &findings[index];
        let key = (
            &finding.rule_id,
            cause(finding).unwrap_or(Cause::Own(index)),
        );
        named.push((index, *leaders.entry(key).or_insert(index)));
    }
    for (index, leader) in named {
        findings[index].cause = findings[leader].fingerprint.clone();
    }
}

fn cause(finding: &Finding) -> Option<Cause<'_>> {
    if finding.category == Category::Secret {
        return finding.identity.secret.map(Cause::Secret);
    }
    let ((source, _), (sink, _)) = finding.trace.first().zip(finding.trace.last())?;
    Some(match finding.provenance {
        Provenance::Guess if *sink != finding.region => Cause::Sink(sink),
        _ => Cause::Source(&source.path, source.start.cell, source.start.line),
    })
}
