//! Telling what a change introduces from what was there before.
//!
//! Both states of the project are reviewed whole, and their findings are paired off one to one.
//! So a finding in an untouched file is new if the change removed its sanitiser or gave it a new
//! caller, and a second copy of an old flaw is new too. Each flow into a sink is paired by itself,
//! so a second caller with untrusted data is new although the sink was already reported.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};

use bytes::Bytes;
use glovebox_engine::Category;
use glovebox_scan::settings::Settings;
use glovebox_scan::source::Source;

use super::Tree;
use super::identity::{self, Mark};
use super::locate::Found;
use super::outcome::{Coverage, Finding};

/// What the baseline says besides the earlier content of files.
#[derive(Debug, Default)]
pub struct Change {
    pub added: BTreeSet<String>,
    /// From new path to old path.
    pub renames: BTreeMap<String, String>,
}

/// One way for two findings of a rule to be the same.
struct Likeness {
    in_same_file: bool,
    by: fn(Mark) -> u64,
}

/// From the surest to the loosest: untouched or re-indented, moved to another file, wrapped
/// differently, and with other names.
const LIKENESSES: [Likeness; 4] = [
    Likeness {
        in_same_file: true,
        by: |mark| mark.line,
    },
    Likeness {
        in_same_file: false,
        by: |mark| mark.line,
    },
    Likeness {
        in_same_file: true,
        by: |mark| mark.code,
    },
    Likeness {
        in_same_file: true,
        by: |mark| mark.shape,
    },
];

/// Findings before and after, and which of them have been paired.
struct Pairing<'a> {
    change: &'a Change,
    before: &'a [Finding],
    after: &'a [Finding],
    is_taken: Vec<bool>,
    /// For each finding after, the index of its partner before.
    partners: Vec<Option<usize>>,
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
        after: &mut Found,
    ) -> usize {
        let mut pairing = Pairing {
            change: self,
            before,
            after: &after.findings,
            is_taken: vec![false; before.len()],
            partners: vec![None; after.findings.len()],
        };
        pairing.pair(&LIKENESSES[0], |finding| finding.identity.way());
        for likeness in &LIKENESSES {
            pairing.pair(likeness, |finding| finding.identity.source.map(likeness.by));
        }
        let same_source: Vec<bool> = pairing.partners.iter().map(Option::is_some).collect();
        for likeness in &LIKENESSES {
            pairing.pair(likeness, |_| None);
        }
        let Pairing {
            mut is_taken,
            partners,
            ..
        } = pairing;
        // With its untrusted data gone, a flaw is fixed, even if a doubt about the sink remains.
        for (new, partner) in after.findings.iter().zip(&partners) {
            if let Some(index) = partner.filter(|index| new.confidence < before[*index].confidence)
            {
                is_taken[index] = false;
            }
        }

        let mut old_lines = OldLines {
            change: self,
            base,
            files: HashMap::new(),
        };
        let mut pairs = partners.into_iter().zip(same_source);
        after.findings.retain_mut(|finding| {
            let (partner, same_source) = pairs.next().unwrap_or_default();
            let partner = partner.map(|index| &before[index]).filter(|old| {
                let (then, now) = (
                    (old.severity, old.confidence),
                    (finding.severity, finding.confidence),
                );
                // The same sink with other data is old only if that data was there before too.
                now < then || (now == then && (same_source || old_lines.hold_trace_of(finding)))
            });
            match (&mut finding.suppression, partner) {
                (None, partner) => partner.is_none(),
                (Some(_), Some(old)) if old.suppression.is_some() => false,
                // Whether the comment is new or has been given new code to cover.
                (Some(suppression), _) => {
                    suppression.is_honoured = settings.allow_new_suppressions;
                    true
                }
            }
        });

        // A sink is reported once, with the surest of its new flows.
        after.findings.dedup_by(|flow, first| {
            let joins = flow.joins(first);
            if joins && flow.confidence > first.confidence {
                std::mem::swap(flow, first);
            }
            joins
        });

        // What can no longer be seen has not been fixed.
        let unseen = after
            .files
            .iter()
            .filter(|file| file.coverage >= Coverage::Skipped);
        let mut unseen: HashSet<&str> = unseen.map(|file| self.old_path(&file.path)).collect();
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
                && !unseen.contains(&*old.place.path)
                && super::verdict::is_reported(settings, old)
        });
        gone.count()
    }

    fn old_path<'a>(&'a self, path: &'a str) -> &'a str {
        self.renames.get(path).map_or(path, String::as_str)
    }
}

impl Pairing<'_> {
    /// Pairs the findings that are still single and alike, in their order.
    fn pair(&mut self, likeness: &Likeness, also_by: impl Fn(&Finding) -> Option<u64>) {
        let key = |finding: &'_ Finding, path: &str| {
            // A secret has no variables: another value is another secret.
            let mark = match finding.category {
                Category::Secret => finding.identity.sink.code,
                _ => (likeness.by)(finding.identity.sink),
            };
            let path = likeness.in_same_file.then(|| path.to_owned());
            (finding.rule_id.clone(), path, mark, also_by(finding))
        };
        let mut singles: HashMap<_, VecDeque<usize>> = HashMap::new();
        for (index, old) in self
            .before
            .iter()
            .enumerate()
            .filter(|(index, _)| !self.is_taken[*index])
        {
            singles
                .entry(key(old, &old.place.path))
                .or_default()
                .push_back(index);
        }
        // Of identical lines, the one that is suppressed now is the one that was suppressed then.
        for must_agree in [true, false] {
            for (new, partner) in self
                .after
                .iter()
                .zip(&mut self.partners)
                .filter(|(_, it)| it.is_none())
            {
                let Some(candidates) =
                    singles.get_mut(&key(new, self.change.old_path(&new.place.path)))
                else {
                    continue;
                };
                let agrees = |old: &Finding| {
                    (old.suppression.is_some(), old.severity)
                        == (new.suppression.is_some(), new.severity)
                };
                let mut nearest = candidates.iter().take(100);
                let found = nearest.position(|index| !must_agree || agrees(&self.before[*index]));
                *partner = found.and_then(|position| candidates.remove(position));
                partner.inspect(|index| self.is_taken[*index] = true);
            }
        }
    }
}

/// The lines that files had before the change, hashed when first asked for.
struct OldLines<'a> {
    change: &'a Change,
    base: &'a Tree,
    files: HashMap<String, HashSet<u64>>,
}

impl OldLines<'_> {
    fn hold_trace_of(&mut self, finding: &Finding) -> bool {
        let mut steps = finding.trace.iter().zip(&finding.identity.steps);
        steps.all(|((place, _), line)| {
            let path = self.change.old_path(&place.path);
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
