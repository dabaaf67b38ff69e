//! The data-flow analysis. `docs/analysis.md` explains the design.
//!
//! Each module uses only those above it:
//!
//! | Module | Job |
//! |---|---|
//! | [`models`] | Names and encodings, as data |
//! | [`domain`] | What can be known of a value, and what a summary holds |
//! | [`index`] | The project's declarations |
//! | [`blob`] | Summaries as plain bytes |
//! | [`transfer`] | The pure analysis of one function |
//! | [`schedule`] | The fixpoint over all functions, on any number of threads |
//! | [`report`] | Findings from the analyses' diagnostics |
//! | [`unmatched`] | Warnings for the names in custom rules that match nothing |
//!
//! These terms are used throughout:
//!
//! | Term | Meaning |
//! |---|---|
//! | Routine | A function, a class body or a file's top level |
//! | Unit | A function together with the functions inside it, which are analysed in one task |
//! | Taint | One piece of data in a value, with its origin and the contexts that it is safe for |
//! | Fact | What a guard has proved about some data on the current path |
//! | Hit | A sink that a parameter reaches. It is part of a summary, and each call decides it |
//! | Action | Something that malicious code does, such as running a command |
//! | Store | State that functions share, such as a global variable or a table's column |
//! | Memo | A task's cached result, with digests of everything that the task read |

mod blob;
mod domain;
mod index;
mod memory;
mod models;
mod report;
mod schedule;
mod solution;
mod transfer;
mod unmatched;

use self::index::{Index, Settings};
pub use self::memory::Memory;
use self::report::NestedAnalysis;
pub use self::schedule::Threads;
pub use self::solution::{Budget, Solution};
use self::unmatched::Unmatched;
use crate::{Language, LoweredFile, RuleSet};

/// Analyses the files of one project together. Their order does not matter.
pub fn solve(files: &[&LoweredFile], rules: &RuleSet, budget: Budget) -> Solution {
    solve_once(
        files,
        &mut NestedAnalysis::outermost(rules, budget, solve_once),
    )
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
    let mut nesting = NestedAnalysis::outermost(rules, budget, solve_once);
    solve_within(files.to_vec(), memory, threads, &mut nesting)
}

fn solve_once(files: &[&LoweredFile], nesting: &mut NestedAnalysis) -> Solution {
    let files = files.iter().map(|file| (*file, [0; 32])).collect();
    solve_within(files, &mut Memory::default(), &|work| work(), nesting)
}

fn solve_within(
    mut files: Vec<(&LoweredFile, [u8; 32])>,
    memory: &mut Memory,
    threads: Threads,
    nesting: &mut NestedAnalysis,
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
        report::escalate_install_scripts(&mut solution.findings, &settings);
    }
    for findings in [&mut solution.findings, &mut solution.further_flows] {
        findings.retain(|it| nesting.rules.admits(it));
        findings.sort_by(|a, b| (&a.location, &a.rule_id).cmp(&(&b.location, &b.rule_id)));
    }
    report::merge_across_languages(&mut solution.findings);
    solution.warnings = unmatched.warnings();
    solution.exhausted.sort();
    solution.failed.sort();
    solution.bounded.sort();
    solution
}
