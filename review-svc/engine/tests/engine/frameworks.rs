//! The lowerings that recognise frameworks do not fail on any text.

use glovebox_engine::{Budget, RuleSet};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};

use crate::project::Project;

const SAMPLES: [(&str, &str); 2] = [
    ("a.py", include_str!("cases/python-frameworks.txt")),
    ("a.go", include_str!("cases/go-frameworks.txt")),
];

/// The text without a few short stretches.
fn with_gaps(text: &str, gaps: &[(Index, usize)]) -> String {
    let mut bytes = text.as_bytes().to_vec();
    for (start, length) in gaps {
        let start = start.index(bytes.len());
        bytes.drain(start..bytes.len().min(start + length));
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

#[test]
fn code_with_gaps_is_reviewed_within_its_budget() {
    let rules = RuleSet::builtin();
    let config = Config {
        cases: 60,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    };
    proptest!(config, |(gaps in prop::collection::vec((any::<Index>(), 1..24_usize), 1..30))| {
        let files = SAMPLES.map(|(path, text)| (path.to_owned(), with_gaps(text, &gaps)));
        let solution = Project { files: files.into() }.review_with(&rules, Budget::default());
        prop_assert!(solution.exhausted.is_empty());
    });
}
