//! Removes the findings that a change did not introduce, and those that the project has accepted.

use std::sync::Arc;

use glovebox_common::text::quote;

use super::baseline::Change;
use super::context::Context;
use super::entry::Entry;
use super::finding::Finding;
use super::history::History;
use super::locate::TreeReport;
use super::outcome::Outcome;
use super::tree::Tree;
use super::{accepted, baseline, locate, verdict};

/// Which findings a project accepts.
pub enum Accepting {
    These(Vec<Entry>),
    /// All of them, which gives the entries for a new baseline file.
    All,
}

/// The project before the change under review.
pub(super) struct Before {
    pub change: Change,
    pub tree: Arc<Tree>,
    pub findings: Vec<Finding>,
}

pub(super) fn conclude(
    context: &Context,
    tree: Arc<Tree>,
    mut found: TreeReport,
    mut history: History,
    before: Option<Before>,
    accepting: Accepting,
) -> Outcome {
    let settings = &context.settings;
    let is_reported = |it: &Finding| verdict::is_reported(settings, it);
    history.add_earlier(before.as_ref().map_or(&[], |it| &it.findings));
    let mut removed = history.attach_commits(&mut found.findings);
    locate::number_duplicates(&mut removed);
    let of_head = found.findings.len();
    found.findings.extend(removed);

    let (given, written) = match accepting {
        Accepting::These(entries) => (entries, None),
        Accepting::All => (
            Vec::new(),
            Some(accepted::entries(&found.findings, is_reported)),
        ),
    };
    let entries: Vec<&Entry> = written.as_ref().unwrap_or(&given).iter().collect();
    let mut acceptance = accepted::apply(&entries, &found.findings);
    let has_whole_history = history.was_searched && before.is_none();
    let gone = accepted::gone(
        &given,
        &acceptance.is_used,
        settings,
        &found.unseen().collect(),
        has_whole_history,
    );
    let accepted = count_accepted(&found.findings, &acceptance.is_accepted, is_reported);

    let mut fixed = 0;
    if let Some(before) = &before {
        let mut removed = found.findings.split_off(of_head);
        baseline::refuse_hidden_code(&before.tree, &tree, &mut found);
        fixed = (before.change).keep_new(settings, &before.tree, &before.findings, &mut found);
        for suppression in removed.iter_mut().flat_map(|it| &mut it.suppression) {
            suppression.is_honoured = settings.allow_new_suppressions;
        }
        found.findings.extend(removed);
        // An entry that an old finding uses cannot accept a copy of it too.
        let used = accepted::apply(&entries, &before.findings).is_used;
        let spare = entries.iter().zip(used).filter(|(_, is_used)| !is_used);
        let spare: Vec<&Entry> = spare.map(|(entry, _)| *entry).collect();
        acceptance = accepted::apply(&spare, &found.findings);
        let added = found.findings.iter().zip(&acceptance.is_accepted);
        let added = added.filter(|(it, is_accepted)| **is_accepted && !it.only_in_history);
        found.warnings.extend(warn_of_added(added.map(|it| it.0)));
    }
    let mut is_accepted = acceptance.is_accepted.into_iter();
    found.findings.retain(|_| is_accepted.next() != Some(true));

    let mut outcome = verdict::decide(context, tree, before.as_ref().map(|it| &*it.tree), found);
    outcome.failures.extend(history.failure());
    Outcome {
        fixed,
        accepted,
        entries: written.unwrap_or_default(),
        gone,
        ..outcome
    }
}

/// Warns that the baseline file accepts a finding which the change adds. Otherwise an entry left
/// over from a fixed flaw would let that flaw come back unnoticed.
fn warn_of_added<'a>(mut accepted: impl Iterator<Item = &'a Finding>) -> Option<String> {
    let first = accepted.next()?;
    let (rule, region) = (&first.rule_id, &first.region);
    let more = match accepted.filter(|it| it.region != *region).count() {
        0 => String::new(),
        count => format!(", and {count} more"),
    };
    Some(format!(
        "The baseline file accepts a finding that this change adds: `{rule}` on line {} of {}{more}. \
         If that flaw was repaired earlier, delete its entry.",
        region.start.line,
        quote(&region.path),
    ))
}

/// Counts the sinks that would be reported if the baseline file did not accept all their flows.
fn count_accepted(
    flows: &[Finding],
    is_accepted: &[bool],
    is_reported: impl Fn(&Finding) -> bool,
) -> usize {
    let flows = flows.iter().zip(is_accepted);
    let flows: Vec<_> = flows
        .filter(|(it, _)| it.suppression.is_none() && is_reported(it))
        .collect();
    let sinks = flows.chunk_by(|(earlier, _), (flow, _)| flow.joins(earlier));
    sinks
        .filter(|flows| flows.iter().all(|(_, is_accepted)| **is_accepted))
        .count()
}
