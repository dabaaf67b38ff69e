//! Pairing findings with those of an earlier time, one to one.

use std::collections::VecDeque;

use foldhash::HashMap;
use glovebox_engine::Severity;

use super::identity::CodeHashes;

/// Among many identical lines, only this many are searched for one with the same severity and
/// suppression.
const MAX_CANDIDATES: usize = 100;

/// The properties by which a finding, or one of its flows, is matched with an earlier one.
#[derive(Clone, Copy)]
pub(super) struct MatchKey<'a> {
    pub rule_id: &'a str,
    pub path: &'a str,
    pub sink: CodeHashes,
    pub source: Option<CodeHashes>,
    /// A hash of every line of its trace.
    pub trace_hash: Option<u64>,
    pub severity: Severity,
    pub is_suppressed: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Partner {
    /// Its index among the earlier findings.
    pub index: usize,
    /// False if only the sink is the same.
    pub has_same_source: bool,
}

/// One way for two findings of a rule to be the same.
struct Criterion {
    in_same_file: bool,
    by: fn(CodeHashes) -> u64,
}

/// From the strictest to the loosest: the code is unchanged or re-indented, moved to another file,
/// wrapped differently, or has renamed variables.
const CRITERIA: [Criterion; 4] = [
    Criterion {
        in_same_file: true,
        by: |hashes| hashes.line,
    },
    Criterion {
        in_same_file: false,
        by: |hashes| hashes.line,
    },
    Criterion {
        in_same_file: true,
        by: |hashes| hashes.code,
    },
    Criterion {
        in_same_file: true,
        by: |hashes| hashes.shape,
    },
];

struct Pairing<'a> {
    before: &'a [MatchKey<'a>],
    after: &'a [MatchKey<'a>],
    is_taken: Vec<bool>,
    partners: Vec<Option<Partner>>,
}

/// The partner of each finding in `after`, if it has one.
pub(super) fn pair(before: &[MatchKey], after: &[MatchKey]) -> Vec<Option<Partner>> {
    let mut pairing = Pairing {
        before,
        after,
        is_taken: vec![false; before.len()],
        partners: vec![None; after.len()],
    };
    pairing.pair(&CRITERIA[0], true, |it| {
        it.trace_hash.or(it.source.map(|it| it.line))
    });
    for criterion in &CRITERIA {
        pairing.pair(criterion, true, |it| it.source.map(criterion.by));
    }
    for criterion in &CRITERIA {
        pairing.pair(criterion, false, |_| None);
    }
    pairing.partners
}

impl<'a> Pairing<'a> {
    /// Pairs, in order, the unpaired findings that match by `criterion` and `also_by`.
    fn pair(
        &mut self,
        criterion: &Criterion,
        has_same_source: bool,
        also_by: impl Fn(&MatchKey) -> Option<u64>,
    ) {
        let key = |it: &MatchKey<'a>| {
            let path = criterion.in_same_file.then_some(it.path);
            (it.rule_id, path, (criterion.by)(it.sink), also_by(it))
        };
        let mut unpaired: HashMap<_, VecDeque<usize>> = HashMap::default();
        for (index, old) in self.before.iter().enumerate() {
            if !self.is_taken[index] {
                unpaired.entry(key(old)).or_default().push_back(index);
            }
        }
        // Among identical lines, first pair those with the same suppression and severity.
        for must_agree in [true, false] {
            let pairs = self.after.iter().zip(&mut self.partners);
            for (new, partner) in pairs.filter(|(_, it)| it.is_none()) {
                let Some(candidates) = unpaired.get_mut(&key(new)) else {
                    continue;
                };
                let agrees = |old: &MatchKey| {
                    (old.is_suppressed, old.severity) == (new.is_suppressed, new.severity)
                };
                let mut nearest = candidates.iter().take(MAX_CANDIDATES);
                let found = nearest.position(|index| !must_agree || agrees(&self.before[*index]));
                if let Some(index) = found.and_then(|position| candidates.remove(position)) {
                    self.is_taken[index] = true;
                    *partner = Some(Partner {
                        index,
                        has_same_source,
                    });
                }
            }
        }
    }
}
