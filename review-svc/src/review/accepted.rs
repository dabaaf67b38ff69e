//! Findings that a project has accepted: the entries of its baseline file.
//!
//! Entries are paired with findings as the two sides of a change are, by hashes that hold no code.
//! An entry lists the sources of its data, so a new caller of an accepted sink is not accepted.

use foldhash::HashSet;
use glovebox_engine::{Confidence, Provenance, Severity};
use glovebox_scan::settings::Settings;

use super::identity::Mark;
use super::outcome::Finding;
use super::pairing::{self, Likeness};

/// An entry keeps these bits of a secret's hash. They tell its successor from it, and are too few
/// to single out a password among guesses.
const SECRET_BITS: u64 = 0xFFFF;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub path: String,
    pub rule_id: String,
    pub sink: Mark,
    pub sources: Vec<Mark>,
    pub severity: Severity,
    pub confidence: Confidence,
    pub only_in_history: bool,
}

/// The flows into one sink that come from one place through one caller.
struct Route<'a> {
    first: &'a Finding,
    source: Option<Mark>,
    /// Their indices among all findings.
    flows: Vec<usize>,
}

/// What some entries make of some findings.
pub(super) struct Acceptance {
    /// For each finding.
    pub is_accepted: Vec<bool>,
    /// For each entry: whether it was paired with a finding.
    pub is_used: Vec<bool>,
}

/// An entry for each finding, in an order that moving code does not change.
pub(super) fn entries(findings: &[Finding], is_wanted: impl Fn(&Finding) -> bool) -> Vec<Entry> {
    let entry = |routes: Vec<Route>| {
        let surest = routes.iter().map(|it| it.first).filter(|it| is_wanted(it));
        let surest = surest.max_by_key(|it| (it.severity, it.confidence))?;
        let mut sources: Vec<Mark> = routes.iter().filter_map(|it| it.source).collect();
        sources.sort();
        Some(Entry {
            path: surest.place.path.clone(),
            rule_id: surest.rule_id.clone(),
            sink: sink_mark(surest),
            sources,
            severity: surest.severity,
            confidence: surest.confidence,
            only_in_history: surest.only_in_history,
        })
    };
    let mut entries: Vec<Entry> = routes(findings).filter_map(entry).collect();
    entries.sort();
    entries
}

pub(super) fn judge(entries: &[&Entry], findings: &[Finding]) -> Acceptance {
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
            before.push(likeness(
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
        likeness(
            &first.rule_id,
            &first.place.path,
            sink_mark(first),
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

fn likeness<'a>(
    rule_id: &'a str,
    path: &'a str,
    sink: Mark,
    source: Option<Mark>,
    severity: Severity,
) -> Likeness<'a> {
    Likeness {
        rule_id,
        path,
        sink,
        source,
        way: None,
        severity,
        is_suppressed: false,
    }
}

/// The routes into each sink, less suppressed flows. Guesses have no route of their own unless the
/// sink has no other.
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

/// A secret is the same in its own file whatever its line says, and elsewhere on the same line.
fn sink_mark(finding: &Finding) -> Mark {
    let mark = finding.identity.sink;
    match finding.identity.secret.map(|hash| hash & SECRET_BITS) {
        Some(bits) => Mark {
            line: mark.line ^ bits,
            shape: bits,
            code: bits,
        },
        None => mark,
    }
}

/// The entries that no finding used, less those whose findings could not have been seen.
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
