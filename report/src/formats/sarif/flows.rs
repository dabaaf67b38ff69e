//! A result's code flows: its trace, and then its other flows.

use glovebox_common::pb::{Confidence, Finding, Flow, Location};
use serde_json::{Value, json};

use super::objects::{message, physical_location};
use crate::{finding::located, words};

/// The most steps that GitHub shows for one result.
const MAX_STEPS_IN_RESULT: usize = 1_000;
/// GitHub accepts at most 10 MB, compressed, so the other flows of all results share these budgets
/// of steps.
const UNTRUSTED_STEPS_IN_RUN: usize = 50_000;
const LOW_STEPS_IN_RUN: usize = 10_000;

/// The steps that a run still has room for.
pub struct StepBudget {
    untrusted: usize,
    low: usize,
}

impl StepBudget {
    pub fn new() -> Self {
        Self {
            untrusted: UNTRUSTED_STEPS_IN_RUN,
            low: LOW_STEPS_IN_RUN,
        }
    }

    /// The code flows of `finding`, and how many of its flows are not among them.
    pub fn code_flows(&mut self, finding: &Finding) -> (Vec<Value>, usize) {
        let mut flows = Vec::new();
        if !finding.trace.is_empty() {
            let steps = finding.trace.iter();
            flows.push(code_flow(
                steps.map(|step| (located(&step.location), &*step.message)),
            ));
        }
        let mut in_result = MAX_STEPS_IN_RESULT.saturating_sub(finding.trace.len());
        let mut others = Vec::from_iter(&finding.other_flows);
        others.sort_by_key(|flow| flow.confidence() == Confidence::Low);
        let mut left_out = others.len() + finding.unlisted_flows as usize;
        for flow in others {
            let in_run = match flow.confidence() {
                Confidence::Low => &mut self.low,
                _ => &mut self.untrusted,
            };
            let steps = steps(flow, finding);
            if steps.len() > in_result.min(*in_run) {
                break;
            }
            in_result -= steps.len();
            *in_run -= steps.len();
            left_out -= 1;
            flows.push(code_flow(steps.into_iter()));
        }
        (flows, left_out)
    }
}

/// The steps of `flow`. If it lists only its source, its call and the finding are added as steps.
fn steps<'a>(flow: &'a Flow, finding: &'a Finding) -> Vec<(&'a Location, &'a str)> {
    let steps = flow.trace.iter();
    let mut steps = Vec::from_iter(steps.map(|step| (located(&step.location), &*step.message)));
    if steps.len() < 2 {
        steps.push((located(&flow.location), "is handed on"));
        steps.push((located(&finding.location), "arrives here"));
        steps.dedup_by_key(|(location, _)| *location);
    }
    steps
}

fn code_flow<'a>(steps: impl Iterator<Item = (&'a Location, &'a str)>) -> Value {
    let steps = steps.map(|(location, text)| {
        let text = words::with_cell(location, words::sentence(text));
        json!({"location": {"physicalLocation": physical_location(location), "message": message(&text)}})
    });
    json!({"threadFlows": [{"locations": Value::from_iter(steps)}]})
}
