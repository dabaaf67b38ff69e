//! Findings that a project has accepted: the entries of its baseline file.
//!
//! Entries are matched to findings in the same way as the two sides of a change, by hashes that
//! reveal no code. An entry lists its taint sources, so a new caller of an accepted sink is not
//! accepted.

use foldhash::HashSet;
use glovebox_engine::{Provenance, Severity};
use glovebox_project::settings::Settings;

use super::entry::Entry;
use super::finding::Finding;
use super::identity::CodeHashes;
use super::pairing;
use super::pairing::MatchKey;

/// An entry keeps only these bits of a secret's hash. They are enough to notice that the secret was
/// replaced, and too few to confirm a guessed password.
const SECRET_BITS: u64 = 0xFFFF;

/// The flows into one sink that share a taint source and a caller.
struct Route<'a> {
    first: &'a Finding,
    source: Option<CodeHashes>,
    /// Their indices among all findings.
    flows: Vec<usize>,
}

/// The result of matching entries against findings.
pub(super) struct Acceptance {
    /// For each finding: whether an entry accepts it.
    pub is_accepted: Vec<bool>,
    /// For each entry: whether it was paired with a finding.
    pub is_used: Vec<bool>,
}

/// An entry for each finding, in an order that moving code does not change.
pub(super) fn entries(findings: &[Finding], is_wanted: impl Fn(&Finding) -> bool) -> Vec<Entry> {
    let entry = |routes: Vec<Route>| {
        let most_confident = routes.iter().map(|it| it.first).filter(|it| is_wanted(it));
        let most_confident = most_confident.max_by_key(|it| (it.severity, it.confidence))?;
        let mut sources: Vec<CodeHashes> = routes.iter().filter_map(|it| it.source).collect();
        sources.sort();
        Some(Entry {
            path: most_confident.region.path.clone(),
            rule_id: most_confident.rule_id.clone(),
            sink: sink_hashes(most_confident),
            sources,
            severity: most_confident.severity,
            confidence: most_confident.confidence,
            only_in_history: most_confident.only_in_history,
        })
    };
    let mut entries: Vec<Entry> = routes(findings).filter_map(entry).collect();
    entries.sort();
    entries
}

pub(super) fn apply(entries: &[&Entry], findings: &[Finding]) -> Acceptance {
    let mut acceptance = Acceptance {
        is_accepted: vec![false; findings.len()],
        is_used: vec![false; entries.len()],
    };
    if entries.is_empty() {
        return acceptance;
    }
    let (mut owners, mut before) = (Vec::new(), Vec::new());
    for (index, entry) in entries.iter().enumerate() {
        let sources = entry.sources.iter().copied().map(Some);
        for source in sources.chain(entry.sources.is_empty().then_some(None)) {
            owners.push(index);
            before.push(match_key(
                &entry.rule_id,
                &entry.path,
                entry.sink,
                source,
                entry.severity,
            ));
        }
    }
    let routes: Vec<Route> = routes(findings).flatten().collect();
    let after = routes.iter().map(|Route { first, source, .. }| {
        match_key(
            &first.rule_id,
            &first.region.path,
            sink_hashes(first),
            *source,
            first.severity,
        )
    });
    let partners = pairing::pair(&before, &after.collect::<Vec<_>>());

    for (route, partner) in routes.iter().zip(partners) {
        let Some(partner) = partner else {
            continue;
        };
        let entry = entries[owners[partner.index]];
        acceptance.is_used[owners[partner.index]] = true;
        for &index in &route.flows {
            let flow = &findings[index];
            acceptance.is_accepted[index] = (partner.has_same_source || route.source.is_none())
                && (flow.severity, flow.confidence) <= (entry.severity, entry.confidence)
                && (flow.only_in_history || !entry.only_in_history);
        }
    }
    acceptance
}

fn match_key<'a>(
    rule_id: &'a str,
    path: &'a str,
    sink: CodeHashes,
    source: Option<CodeHashes>,
    severity: Severity,
) -> MatchKey<'a> {
    MatchKey {
        rule_id,
        path,
        sink,
        source,
        trace_hash: None,
        severity,
        is_suppressed: false,
    }
}

/// The routes into each sink, without suppressed flows. Flows from a guessed source join the first
/// route, and form their own only if the sink has no other.
fn routes(findings: &[Finding]) -> impl Iterator<Item = Vec<Route<'_>>> {
    let mut indices = 0..;
    findings
        .chunk_by(|earlier, flow| flow.joins(earlier))
        .map(move |flows| {
            let flows = flows.iter().zip(indices.by_ref());
            let (guesses, mut known): (Vec<_>, Vec<_>) = flows
                .filter(|(flow, _)| flow.suppression.is_none())
                .partition(|(flow, _)| flow.provenance == Provenance::Guess);
            known.sort_by_key(|(flow, _)| flow.route());
            let route = |flows: &[(&'_ Finding, usize)]| flows.iter().map(|it| it.1).collect();
            let known = known.chunk_by(|a, b| a.0.route() == b.0.route());
            let mut routes: Vec<Route> = known
                .map(|flows| Route {
                    first: flows[0].0,
                    source: flows[0].0.identity.source,
                    flows: route(flows),
                })
                .collect();
            match (routes.first_mut(), guesses.first()) {
                (Some(first), _) => first.flows.extend(route(&guesses)),
                (None, Some(&(first, _))) => routes.push(Route {
                    first,
                    source: None,
                    flows: route(&guesses),
                }),
                (None, None) => {}
            }
            routes
        })
}

/// The hashes that identify a finding's sink. A secret matches by value within its own file, and by
/// value and line in another file.
fn sink_hashes(finding: &Finding) -> CodeHashes {
    let hashes = finding.identity.sink;
    match finding.identity.secret.map(|hash| hash & SECRET_BITS) {
        Some(bits) => CodeHashes {
            line: hashes.line ^ bits,
            shape: bits,
            code: bits,
        },
        None => hashes,
    }
}

/// The entries that matched no finding, except those whose file or history was not analysed.
pub(super) fn gone(
    entries: &[Entry],
    is_used: &[bool],
    settings: &Settings,
    unseen: &HashSet<&str>,
    has_whole_history: bool,
) -> Vec<Entry> {
    let unused = entries
        .iter()
        .zip(is_used)
        .filter(|(_, is_used)| !**is_used);
    let was_seen = |entry: &&Entry| match entry.only_in_history {
        true => has_whole_history,
        false => !unseen.contains(&*entry.path),
    };
    let unused = unused
        .map(|it| it.0)
        .filter(|it| !settings.is_disabled(&it.rule_id, &it.path));
    unused.filter(was_seen).cloned().collect()
}
