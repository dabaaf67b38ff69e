//! Pairing findings with those of an earlier time, one to one.

use std::collections::VecDeque;

use foldhash::HashMap;
use glovebox_engine::Severity;

use super::identity::Mark;

/// Of very many identical lines, so many are searched for one that agrees in everything.
const NEAREST: usize = 100;

/// What a finding, or one flow into it, is known by.
#[derive(Clone, Copy)]
pub(super) struct Likeness<'a> {
    pub rule_id: &'a str,
    pub path: &'a str,
    pub sink: Mark,
    pub source: Option<Mark>,
    /// All the lines that its data passes.
    pub way: Option<u64>,
    pub severity: Severity,
    pub is_suppressed: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Partner {
    /// Among the earlier findings.
    pub index: usize,
    /// False if only the sink is the same.
    pub has_same_source: bool,
}

/// One way for two findings of a rule to be the same.
struct Test {
    in_same_file: bool,
    by: fn(Mark) -> u64,
}

/// From the surest to the loosest: untouched or re-indented, moved to another file, wrapped
/// differently, and with other names.
const TESTS: [Test; 4] = [
    Test {
        in_same_file: true,
        by: |mark| mark.line,
    },
    Test {
        in_same_file: false,
        by: |mark| mark.line,
    },
    Test {
        in_same_file: true,
        by: |mark| mark.code,
    },
    Test {
        in_same_file: true,
        by: |mark| mark.shape,
    },
];

struct Pairing<'a> {
    before: &'a [Likeness<'a>],
    after: &'a [Likeness<'a>],
    is_taken: Vec<bool>,
    partners: Vec<Option<Partner>>,
}

/// The partner of each finding in `after`, if it has one.
pub(super) fn pair(before: &[Likeness], after: &[Likeness]) -> Vec<Option<Partner>> {
    let mut pairing = Pairing {
        before,
        after,
        is_taken: vec![false; before.len()],
        partners: vec![None; after.len()],
    };
    pairing.pair(&TESTS[0], true, |it| it.way.or(it.source.map(|it| it.line)));
    for test in &TESTS {
        pairing.pair(test, true, |it| it.source.map(test.by));
    }
    for test in &TESTS {
        pairing.pair(test, false, |_| None);
    }
    pairing.partners
}

impl<'a> Pairing<'a> {
    /// Pairs the findings that are still single and alike, in their order.
    fn pair(
        &mut self,
        test: &Test,
        has_same_source: bool,
        also_by: impl Fn(&Likeness) -> Option<u64>,
    ) {
        let key = |it: &Likeness<'a>| {
            let path = test.in_same_file.then_some(it.path);
            (it.rule_id, path, (test.by)(it.sink), also_by(it))
        };
        let mut singles: HashMap<_, VecDeque<usize>> = HashMap::default();
        for (index, old) in self.before.iter().enumerate() {
            if !self.is_taken[index] {
                singles.entry(key(old)).or_default().push_back(index);
            }
        }
        // Of identical lines, the one that is suppressed now is the one that was suppressed then.
        for must_agree in [true, false] {
            let pairs = self.after.iter().zip(&mut self.partners);
            for (new, partner) in pairs.filter(|(_, it)| it.is_none()) {
                let Some(candidates) = singles.get_mut(&key(new)) else {
                    continue;
                };
                let agrees = |old: &Likeness| {
                    (old.is_suppressed, old.severity) == (new.is_suppressed, new.severity)
                };
                let mut nearest = candidates.iter().take(NEAREST);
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
