//! Any text can be lowered and solved as C#, and read as Razor.

use std::time::{Duration, Instant};

use glovebox_engine::{Budget, RuleSet, Template};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::project::{Project, with_stack};

const VIEWS: &str = include_str!("cases/razor.txt");
const CODE: &str = include_str!("cases/csharp.txt");

/// The files of some cases, each with runs of its words replaced by runs from any of them.
fn mutants(
    cases: &'static str,
    extension: &'static str,
) -> impl Strategy<Value = (String, String)> {
    let mut files = Project::new(cases).files;
    files.retain(|it| it.0.ends_with(extension));
    let words = |text: &str| -> Vec<String> {
        let words = text.split_inclusive(|it: char| !it.is_alphanumeric());
        words.map(String::from).collect()
    };
    let all: Vec<_> = files.iter().flat_map(|it| words(&it.1)).collect();
    let edit = (any::<Index>(), 0..4_usize, any::<Index>(), 0..6_usize);
    let edits = prop::collection::vec(edit, 1..12);
    (prop::sample::select(files), edits).prop_map(move |((path, text), edits)| {
        let mut own = words(&text);
        for (at, removed, from, added) in edits {
            let at = at.index(own.len() + 1);
            let new = all.iter().skip(from.index(all.len())).take(added).cloned();
            own.splice(at..(at + removed).min(own.len()), new);
        }
        (path, own.concat())
    })
}

fn runner() -> TestRunner {
    TestRunner::new(Config {
        rng_seed: RngSeed::Fixed(12),
        failure_persistence: None,
        ..Config::default()
    })
}

#[test]
fn mutated_code_is_solved() {
    let rules = RuleSet::builtin();
    let outcome = runner().run(&mutants(CODE, ".cs"), |file| {
        let project = Project { files: vec![file] };
        let solution = project.review_with(&rules, Budget::default());
        prop_assert!(solution.exhausted.is_empty() && solution.failed.is_empty());
        for finding in &solution.findings {
            prop_assert!(
                project.files[0]
                    .1
                    .get(finding.location.span.range())
                    .is_some()
            );
        }
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn mutated_views_are_lowered() {
    let rules = RuleSet::builtin();
    let views = prop_oneof![mutants(VIEWS, ".cshtml"), mutants(VIEWS, ".razor")];
    let outcome = runner().run(&views, |(path, text)| {
        let deadline = Instant::now() + Duration::from_secs(600);
        let template = Template::read(&path, &text).unwrap();
        let lowered = with_stack(|| template.lower(&path, &rules, deadline).unwrap());
        prop_assert!(lowered.fault.is_none_or(|at| at <= text.len()));
        prop_assert!(lowered.files.iter().all(|it| it.incomplete.is_none()));
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn deep_nesting_is_marked_incomplete_and_shallower_nesting_is_not() {
    let rules = RuleSet::builtin();
    for (start, open, middle, close) in [
        ("x = ", "f(out var a, ", "1", ")"),
        ("x = ", "new A { B = ", "1", "}"),
        ("x = y is ", "{ A: ", "1", "}"),
        ("x = ", "y switch { _ => ", "1", "}"),
    ] {
        let project = |depth| {
            let (open, close) = (open.repeat(depth), close.repeat(depth));
            Project::new(&format!("--- a.cs\n{start}{open}{middle}{close};"))
        };
        assert_eq!(
            project(100)
                .review_with(&rules, Budget::default())
                .exhausted,
            [""; 0]
        );
        let is_incomplete =
            |depth| with_stack(|| project(depth).lower(&rules)[0].incomplete.is_some());
        assert_eq!([100, 1500].map(is_incomplete), [false, true], "{open}");
    }
}
