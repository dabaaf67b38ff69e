//! The data-flow analysis. `docs/analysis.md` explains the design.
//!
//! Each module uses only those above it:
//!
//! | Module | Job |
//! |---|---|
//! | [`models`] | Names and encodings, as data |
//! | [`domain`] | What can be known of a value, and what a summary holds |
//! | [`index`] | The project's declarations |
//! | [`stored`] | Summaries as plain bytes |
//! | [`transfer`] | The pure analysis of one function |
//! | [`schedule`] | The fixpoint over all functions, on any number of threads |
//! | [`report`] | Findings from what the analyses noted |
//! | [`unmatched`] | Warnings for the names in custom rules that match nothing |

mod domain;
mod index;
mod memory;
mod models;
mod report;
mod schedule;
mod solution;
mod stored;
mod transfer;
mod unmatched;

use self::index::{Index, Settings};
pub use self::memory::Memory;
use self::report::Nesting;
pub use self::schedule::Threads;
pub use self::solution::{Budget, Solution};
use self::unmatched::Unmatched;
use crate::{Language, LoweredFile, RuleSet};

/// Analyses the files of one project together. Their order does not matter.
pub fn solve(files: &[&LoweredFile], rules: &RuleSet, budget: Budget) -> Solution {
    solve_once(files, &mut Nesting::outermost(rules, budget, solve_once))
}

/// The same, in less time: on several threads, and without repeating what `memory` holds. Each
/// file comes with a digest that changes whenever the lowered file does.
pub fn solve_with(
    files: &[(&LoweredFile, [u8; 32])],
    rules: &RuleSet,
    budget: Budget,
    memory: &mut Memory,
    threads: Threads,
) -> Solution {
    let mut nesting = Nesting::outermost(rules, budget, solve_once);
    solve_within(files.to_vec(), memory, threads, &mut nesting)
}

fn solve_once(files: &[&LoweredFile], nesting: &mut Nesting) -> Solution {
    let files = files.iter().map(|file| (*file, [0; 32])).collect();
    solve_within(files, &mut Memory::default(), &|work| work(), nesting)
}

fn solve_within(
    mut files: Vec<(&LoweredFile, [u8; 32])>,
    memory: &mut Memory,
    threads: Threads,
    nesting: &mut Nesting,
) -> Solution {
    let mut next = 0;
    while let Some(&(file, digest)) = files.get(next) {
        files.extend(file.embedded.iter().map(|it| (it, digest)));
        next += 1;
    }
    files.sort_by_key(|file| &file.0.path);
    let seed = memory.prepare(nesting.budget);
    let settings = Settings::new(files.iter().map(|it| it.0), seed);
    let mut solution = Solution::default();
    let mut unmatched = Unmatched::default();
    for family in Language::ALL {
        let in_family =
            |it: &(&LoweredFile, _)| it.0.language.map(Language::family) == Some(family);
        let members: Vec<_> = files.iter().copied().filter(in_family).collect();
        if members.is_empty() {
            continue;
        }
        let (model, index) = (
            nesting.rules.model(family),
            Index::new(&members, &settings, seed),
        );
        let results = schedule::run(model, &index, nesting.budget, memory.memos(family), threads);
        report::conclude(model, &index, &results, nesting, &mut solution);
        if nesting.is_outermost() {
            unmatched.examine(model, &index, &results, &solution);
        }
        memory.keep(family, results.memos);
    }
    if nesting.is_outermost() {
        report::stress_installation(&mut solution.findings, &settings);
    }
    for findings in [&mut solution.findings, &mut solution.further_flows] {
        findings.retain(|it| nesting.rules.admits(it));
        findings.sort_by(|a, b| (&a.location, &a.rule_id).cmp(&(&b.location, &b.rule_id)));
    }
    report::merge_hosts(&mut solution.findings);
    solution.warnings = unmatched.warnings();
    solution.exhausted.sort();
    solution.failed.sort();
    solution.bounded.sort();
    solution
}
