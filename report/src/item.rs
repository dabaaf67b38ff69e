//! The findings that share a cause, which reports for people show as one item.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
};

use glovebox_common::pb::{Confidence, Finding, Location, Step};

use crate::finding::{by_importance, importance, is_quality, located};

/// The findings of one cause.
#[derive(Clone)]
pub struct Item<'a> {
    /// The finding that is shown in full.
    pub finding: &'a Finding,
    /// The most important first.
    pub others: Vec<&'a Finding>,
}

/// A flow of data into an item, other than the trace that is shown.
pub(crate) struct OtherFlow<'a> {
    pub location: &'a Location,
    pub source: Option<&'a Step>,
    pub confidence: Confidence,
    /// The finding that it reaches, unless that is the one that is shown in full.
    pub reaches: Option<&'a Finding>,
}

/// One item for each cause, the most important first. A finding with no cause is an item by itself.
pub fn items(findings: &[Finding]) -> Vec<Item<'_>> {
    let mut items: Vec<Item> = Vec::new();
    let mut indexes = HashMap::new();
    for finding in by_importance(findings) {
        let index = match finding.cause.as_str() {
            "" => items.len(),
            cause => *indexes
                .entry((cause, is_quality(finding)))
                .or_insert(items.len()),
        };
        match items.get_mut(index) {
            None => items.push(Item {
                finding,
                others: Vec::new(),
            }),
            // Among equals, the reviewer says which is the most important.
            Some(item)
                if finding.fingerprint == finding.cause
                    && importance(finding) == importance(item.finding) =>
            {
                item.others.insert(0, item.finding);
                item.finding = finding;
            }
            Some(item) => item.others.push(finding),
        }
    }
    items
}

impl<'a> Item<'a> {
    pub fn findings(&self) -> impl Iterator<Item = &'a Finding> + Clone {
        std::iter::once(self.finding).chain(self.others.iter().copied())
    }

    /// The same item with another of its findings shown in full.
    pub fn led_by(&self, finding: &'a Finding) -> Self {
        let others = self.findings().filter(|it| !std::ptr::eq(*it, finding));
        Self {
            finding,
            others: others.collect(),
        }
    }

    /// Each distinct flow, the most confident first. Another finding's trace counts as a flow if
    /// its source differs from the one that is shown.
    pub(crate) fn other_flows(&self) -> Vec<OtherFlow<'a>> {
        let given = self.findings().enumerate().flat_map(|(index, finding)| {
            finding.other_flows.iter().map(move |flow| OtherFlow {
                location: located(&flow.location),
                source: flow.trace.first(),
                confidence: flow.confidence(),
                reaches: (index > 0).then_some(finding),
            })
        });
        let traced = self.others.iter().filter_map(|finding| {
            let source = finding.trace.first()?;
            Some(OtherFlow {
                location: located(&source.location),
                source: Some(source),
                confidence: finding.confidence(),
                reaches: Some(*finding),
            })
        });
        let mut flows: Vec<OtherFlow> = given.chain(traced).collect();
        flows.sort_by_key(|flow| Reverse((flow.is_untrusted(), flow.confidence)));

        let source_of = |step: Option<&'a Step>| step.map(|it| located(&it.location));
        let trace = &self.finding.trace;
        let mut seen: HashSet<_> = (trace.iter())
            .map(|step| (located(&step.location), source_of(trace.first())))
            .collect();
        flows.retain(|flow| seen.insert((flow.location, source_of(flow.source))));
        flows
    }

    /// How many flows the reviewer only counted.
    pub(crate) fn unlisted_flows(&self) -> usize {
        self.findings().map(|it| it.unlisted_flows as usize).sum()
    }
}

impl OtherFlow<'_> {
    /// A flow of low confidence has no known taint source: its data is only known not to be
    /// constant.
    pub fn is_untrusted(&self) -> bool {
        self.confidence != Confidence::Low
    }
}
