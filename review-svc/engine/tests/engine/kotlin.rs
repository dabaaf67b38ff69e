//! No text makes the lowering of Kotlin, Java or a MyBatis mapper panic, or exhausts the solver's
//! budget.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};

use crate::project::Project;

const SAMPLES: [(&str, &str); 3] = [
    ("a.kt", include_str!("cases/kotlin.txt")),
    ("a.java", include_str!("cases/java.txt")),
    ("a.xml", include_str!("cases/mybatis.txt")),
];

/// A stretch of the sample's words, some of them replaced by others from anywhere in it.
fn mutated(sample: &str, start: Index, changes: &[(Index, Index)]) -> String {
    let words = sample.split_inclusive(|it: char| !it.is_alphanumeric());
    let words: Vec<_> = words.collect();
    let stretch = words[start.index(words.len())..].iter().take(400);
    let mut stretch: Vec<_> = stretch.copied().collect();
    for (place, word) in changes {
        *place.get_mut(&mut stretch) = *word.get(&words);
    }
    stretch.concat()
}

#[test]
fn mutated_code_is_reviewed_to_its_end() {
    let config = Config {
        rng_seed: RngSeed::Fixed(7),
        cases: 200,
        failure_persistence: None,
        ..Config::default()
    };
    let rules = glovebox_engine::RuleSet::builtin();
    let changes = prop::collection::vec(any::<(Index, Index)>(), 0..12);
    proptest!(config, |(start in any::<Index>(), changes in changes)| {
        let files = SAMPLES.map(|(path, sample)| {
            let root = if path.ends_with("xml") { "<mapper namespace='é'>" } else { "" };
            (path.to_owned(), root.to_owned() + &mutated(sample, start, &changes))
        });
        let solution = Project { files: files.into() }.review_with(&rules, Default::default());
        prop_assert!(solution.exhausted.is_empty());
    });
}

#[test]
fn deeply_nested_kotlin_is_marked_incomplete() {
    let rules = glovebox_engine::RuleSet::builtin();
    for (open, close) in [("f(", ")"), ("a.let { ", " }"), ("f { ", " }"), ("", ".b")] {
        let is_incomplete = |depth| {
            let code = format!("val x = {}a{}\n", open.repeat(depth), close.repeat(depth));
            let project = Project::new(&format!("--- a.kt\n{code}"));
            crate::project::with_stack(|| project.lower(&rules).remove(0).incomplete.is_some())
        };
        assert_eq!(
            [100, 1100].map(is_incomplete),
            [false, true],
            "{open}{close}"
        );
    }
}
