//! Separates the findings that a change introduces from those that were there before.
//!
//! Both states of the project are reviewed whole, and their findings are paired off one to one.
//! So a finding in an untouched file is new if the change removed its sanitiser or gave it a new
//! caller, and a second copy of an old flaw is new too. Each flow into a sink is paired by itself,
//! so a second caller with untrusted data is new although the sink was already reported.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use bytes::Bytes;
use glovebox_project::settings::Settings;
use glovebox_scan::source::Source;

use super::finding::Finding;
use super::identity::CodeHashes;
use super::locate::TreeReport;
use super::outcome::Coverage;
use super::pairing::{MatchKey, Partner};
use super::tree::Tree;
use super::{identity, pairing};

/// What the baseline says besides the earlier content of files.
#[derive(Debug, Default)]
pub struct Change {
    pub added: BTreeSet<String>,
    /// From new path to old path.
    pub renames: BTreeMap<String, String>,
}

impl Change {
    /// The project before the change, and the files of it that must still be analysed under the
    /// path that they had then: a path decides a file's language and whether it was excluded.
    pub(super) fn base_tree(&self, head: &Tree, mut earlier: Tree) -> (Tree, Vec<(String, Bytes)>) {
        let old_paths: BTreeSet<&String> = self.renames.values().collect();
        let mut moved = Vec::new();
        for (new, old) in &self.renames {
            // Earlier content may be given under either path, or not at all if it is the same.
            if !earlier.contains_key(old) {
                let given = if old_paths.contains(new) {
                    None
                } else {
                    earlier.remove(new)
                };
                let file = given.as_ref().or(head.get(new));
                moved.extend(file.map(|file| (old.clone(), file.content.clone())));
            }
        }
        let is_new = |path| self.added.contains(path) || self.renames.contains_key(path);
        let unchanged = head.iter().filter(|(path, _)| !is_new(*path));
        let mut base: Tree = unchanged
            .map(|(path, file)| (path.clone(), file.clone()))
            .collect();
        base.extend(earlier);
        (base, moved)
    }

    /// Leaves in `after` only the findings that the change introduces or newly suppresses, and
    /// counts those that it fixed.
    pub(super) fn keep_new(
        &self,
        settings: &Settings,
        base: &Tree,
        before: &[Finding],
        after: &mut TreeReport,
    ) -> usize {
        let old: Vec<_> = before
            .iter()
            .map(|it| match_key(it, &it.region.path))
            .collect();
        let new = after.findings.iter();
        let new: Vec<_> = new
            .map(|it| match_key(it, self.old_path(&it.region.path)))
            .collect();
        let partners = pairing::pair(&old, &new);
        let mut is_taken = vec![false; before.len()];
        // A flaw counts as fixed once its untrusted data is gone, even if the sink keeps a finding
        // of lower confidence.
        for (new, partner) in after.findings.iter().zip(&partners) {
            if let Some(Partner { index, .. }) = *partner {
                is_taken[index] = new.confidence >= before[index].confidence;
            }
        }

        let mut old_lines = OldLines {
            change: self,
            base,
            files: HashMap::new(),
        };
        let mut partners = partners.into_iter();
        after.findings.retain_mut(|finding| {
            let partner = partners.next().flatten();
            let same_source = partner.is_some_and(|it| it.has_same_source);
            let partner = partner.map(|it| &before[it.index]).filter(|old| {
                let (then, now) = (
                    (old.severity, old.confidence),
                    (finding.severity, finding.confidence),
                );
                // The same sink with other data is old only if that data was there before too.
                now < then || (now == then && (same_source || old_lines.contain_trace_of(finding)))
            });
            match (&mut finding.suppression, partner) {
                (None, partner) => partner.is_none(),
                (Some(_), Some(old)) if old.suppression.is_some() => false,
                // The suppression is new, or covers new code.
                (Some(suppression), _) => {
                    suppression.is_honoured = settings.allow_new_suppressions;
                    true
                }
            }
        });

        // A finding in a file that is no longer analysed does not count as fixed.
        let mut unseen: HashSet<&str> = after.unseen().map(|path| self.old_path(path)).collect();
        let hidden = self
            .renames
            .iter()
            .filter(|(new, _)| settings.is_excluded(new));
        unseen.extend(hidden.map(|(_, old)| old.as_str()));
        let before: Vec<_> = before.iter().zip(is_taken).collect();
        let sinks = before.chunk_by(|(earlier, _), (flow, _)| flow.joins(earlier));
        let gone = sinks.filter(|flows| {
            let old = flows[0].0;
            let remains = |(flow, is_taken): &(&Finding, bool)| {
                *is_taken && flow.confidence >= old.confidence
            };
            !flows.iter().any(remains)
                && old.suppression.is_none()
                && !unseen.contains(&*old.region.path)
                && super::verdict::is_reported(settings, old)
        });
        gone.count()
    }

    fn old_path<'a>(&'a self, path: &'a str) -> &'a str {
        self.renames.get(path).map_or(path, String::as_str)
    }
}

/// Fails each file that is too large to analyse and may be code, unless the base had the same
/// content. Otherwise a change could hide its code by padding it.
pub(super) fn refuse_hidden_code(base: &Tree, head: &Tree, after: &mut TreeReport) {
    let old = base
        .values()
        .filter(|file| file.analysed.analysis.hides_code);
    let old: HashSet<_> = old.map(|file| file.key).collect();
    for file in &mut after.files {
        if file.hides_code && !old.contains(&head[&file.path].key) {
            file.coverage = Coverage::Failed;
            file.reason += ", and this change adds or alters it; if it is generated, exclude it in the base's settings";
        }
    }
}

fn match_key<'a>(finding: &'a Finding, path: &'a str) -> MatchKey<'a> {
    let identity = &finding.identity;
    // A secret is matched by its value alone.
    let value = identity.secret.map(|hash| CodeHashes {
        line: hash,
        shape: hash,
        code: hash,
    });
    MatchKey {
        rule_id: &finding.rule_id,
        path,
        sink: value.unwrap_or(identity.sink),
        source: identity.source,
        trace_hash: identity.trace_hash(),
        severity: finding.severity,
        is_suppressed: finding.suppression.is_some(),
    }
}

/// The lines that files had before the change, hashed when first asked for.
struct OldLines<'a> {
    change: &'a Change,
    base: &'a Tree,
    files: HashMap<String, HashSet<u64>>,
}

impl OldLines<'_> {
    fn contain_trace_of(&mut self, finding: &Finding) -> bool {
        let mut steps = finding.trace.iter().zip(&finding.identity.steps);
        steps.all(|((region, _), line)| {
            let path = self.change.old_path(&region.path);
            let lines = self.files.entry(path.to_owned()).or_insert_with(|| {
                let source = self
                    .base
                    .get(path)
                    .and_then(|file| Source::read(path, &file.content).ok());
                source
                    .map(|source| hash_lines(source.text()))
                    .unwrap_or_default()
            });
            lines.contains(line)
        })
    }
}

fn hash_lines(text: &str) -> HashSet<u64> {
    let lines = text.lines().map(str::trim_start);
    lines.map(|line| identity::hash_line(line, 0)).collect()
}
