//! The data-flow analysis.
//!
//! Each function is interpreted once, over abstract [`value::Value`]s, when it is first called or
//! else in turn. Its parameters hold symbolic taints, so what comes out is a summary: what it
//! returns, what it changes, and which sinks each parameter reaches. A call applies the summary
//! to its arguments. That keeps the time near linear in the code.

mod alphabets;
mod calls;
mod characters;
mod checks;
mod classes;
mod collections;
mod conditions;
mod control;
mod decode;
mod dialects;
mod effects;
mod environment;
mod expressions;
mod guards;
mod malice;
mod members;
mod modules;
mod names;
mod partials;
mod patterns;
mod program;
mod regexes;
mod replacements;
mod report;
mod routes;
mod routines;
mod shape;
mod sinks;
mod sources;
mod strings;
mod summary;
mod taint;
mod trace;
mod value;
mod variables;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use self::names::{Name, Names, Symbol};
use self::program::{Program, Routine};
use self::routines::{Frame, State};
use self::trace::{Place, Traces};
use self::value::Value;
use crate::ir::Identifier;
use crate::rules::model::Model;
use crate::{Finding, Language, LoweredFile, RuleSet, Span};

/// Added to every file's size, so that a tiny file can afford calls into large ones.
const SMALLEST_FILE: usize = 2000;

/// How much work the analysis may do. It counts steps, not time, so that a result does not
/// depend on the machine's load.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Budget {
    /// Steps allowed for each node of a file's intermediate form.
    pub steps_per_node: u32,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            steps_per_node: 400,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Solution {
    /// Sorted by path, position and rule.
    pub findings: Vec<Finding>,
    /// Other ways by which a source reaches one of those findings, each as a finding of its own.
    pub further_flows: Vec<Finding>,
    /// The paths of files whose analysis ran out of budget. They must not count as a pass.
    pub exhausted: Vec<String>,
    /// The paths of files that hide more than can be decoded, each with the reason. They must
    /// not count as a pass.
    pub failed: Vec<(String, String)>,
    /// The paths of files in which the analysis reached a bound, each with the reason.
    pub bounded: Vec<(String, String)>,
}

/// What earlier analyses worked out (function summaries), for one rule set. Results never depend
/// on it.
#[derive(Default)]
pub struct Memory {}

impl Memory {
    pub fn to_bytes(&self) -> Vec<u8> {
        Vec::new()
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        bytes.is_empty().then(Self::default)
    }
}

/// Runs the closure once on each of its threads, at the same time, and returns when all have
/// ended. Each has [`crate::STACK_BYTES`] of stack, or at least 8 MiB.
pub type Threads<'a> = &'a dyn Fn(&(dyn Fn() + Sync));

/// As [`solve`]. A file's digest must change whenever the lowered file does.
pub fn solve_with(
    files: &[(&LoweredFile, [u8; 32])],
    rules: &RuleSet,
    budget: Budget,
    _memory: &mut Memory,
    _threads: Threads,
) -> Solution {
    let files: Vec<_> = files.iter().map(|(file, _)| *file).collect();
    solve(&files, rules, budget)
}

/// Analyses the files of one project together. Their order does not matter.
pub fn solve(files: &[&LoweredFile], rules: &RuleSet, budget: Budget) -> Solution {
    solve_within(
        files,
        budget,
        &mut malice::Nesting::outermost(rules, budget),
    )
}

fn solve_within(files: &[&LoweredFile], budget: Budget, nesting: &mut malice::Nesting) -> Solution {
    let rules = nesting.rules;
    let mut files = files.to_vec();
    files.sort_by_key(|file| &file.path);
    let mut settings = Settings::default();
    for (key, value) in files.iter().flat_map(|file| &file.settings) {
        settings.entry(key).or_default().push(value);
    }
    let mut solution = Solution::default();
    for family in Language::ALL {
        let in_family = |file: &&LoweredFile| file.language.map(Language::family) == Some(family);
        let members: Vec<_> = files.iter().copied().filter(in_family).collect();
        if members.is_empty() {
            continue;
        }
        let model = rules.model(family);
        let mut names = Names::new(model);
        let program = Program::new(&members, &mut names);
        let mut solver = Solver::new(model, &program, &settings, names, budget);
        solver.analyse_all();
        solver.conclude(&mut solution);
        solver.conclude_malice(nesting, &mut solution);
    }
    (solution.findings).sort_by(|a, b| (&a.location, &a.rule_id).cmp(&(&b.location, &b.rule_id)));
    solution.exhausted.sort();
    solution.failed.sort();
    solution
}

/// The values that configuration files give each key.
type Settings<'a> = FxHashMap<&'a str, Vec<&'a Arc<str>>>;

/// The analysis of one language's files. Its methods are spread over this module's files by topic.
struct Solver<'a> {
    model: &'a Model,
    program: &'a Program<'a>,
    settings: &'a Settings<'a>,
    names: Names<'a>,
    traces: Traces,
    /// The function being interpreted.
    frame: Frame<'a>,
    states: Vec<State>,
    classes: classes::Classes,
    imports: FxHashMap<(u32, Identifier, Identifier), (Name, value::Target)>,
    /// Which of the model's storing sinks each variable or field name matches.
    telling_names: FxHashMap<(usize, Symbol), bool>,
    reports: report::Reports,
    malice: malice::Malice,
    /// For each file. Negative once it is exhausted.
    steps_left: Vec<isize>,
    /// How many evaluations are open, through all functions in progress.
    depth: usize,
    /// The value of which nothing is known but that it is constant.
    nothing: Value,
}

impl<'a> Solver<'a> {
    fn new(
        model: &'a Model,
        program: &'a Program<'a>,
        settings: &'a Settings<'a>,
        names: Names<'a>,
        budget: Budget,
    ) -> Self {
        let allowance = |file: &program::File| {
            let size = file.lowered.nodes.len() + SMALLEST_FILE;
            isize::try_from(size.saturating_mul(budget.steps_per_node as usize))
                .unwrap_or(isize::MAX)
        };
        Self {
            model,
            program,
            settings,
            names,
            traces: Traces::default(),
            frame: Frame::new(program, Routine(0)),
            states: program.routines().map(|_| State::default()).collect(),
            classes: classes::Classes::default(),
            imports: FxHashMap::default(),
            telling_names: FxHashMap::default(),
            reports: report::Reports::default(),
            malice: malice::Malice::new(model),
            steps_left: program.files.iter().map(allowance).collect(),
            depth: 0,
            nothing: Value::default(),
        }
    }

    /// Spends the current file's budget. Returns whether any is left.
    fn spend(&mut self, steps: usize) -> bool {
        let left = &mut self.steps_left[self.frame.file_index as usize];
        *left = left.saturating_sub_unsigned(steps);
        *left >= 0
    }

    fn place(&self, span: Span) -> Place {
        Place {
            file: self.frame.file_index,
            span,
        }
    }
}
