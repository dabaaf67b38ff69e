//! The rules of one language, in the form that the analysis consults.

use std::sync::{Arc, OnceLock};

use regex::{Regex, RegexBuilder};
use rustc_hash::{FxHashMap, FxHashSet};

pub use super::action_kind::{Does, Encoding, Fold};
use super::characters::Characters;
use super::code_pattern::CodePattern;
pub use super::context::{self, Contexts};
pub use super::format::{
    Effect, Form, Literal, Operation, Parameter, SafeWhen, Sort, Sought, Topic,
};
use super::name_pattern::NamePattern;
pub use super::role::Role;
use super::selector::Selector;
use crate::{Category, Confidence, Language, Severity};

#[derive(Debug, Default)]
pub struct Model {
    pub rules: Vec<Rule>,
    pub sources: Vec<Source>,
    pub sinks: Vec<Sink>,
    pub sanitizers: Vec<Sanitizer>,
    pub guards: Vec<Guard>,
    pub functions: Vec<Function>,
    pub replacements: Vec<Replacement>,
    pub parameters: Vec<Parameter>,
    pub callbacks: Vec<Callback>,
    pub actions: Vec<Action>,
    pub signs: Vec<Sign>,
    pub storage: Storage,
    pub aliases: Vec<String>,
    pub constants: Vec<Arc<str>>,
    /// How many [`Role::Listed`] lists there are.
    pub lists: usize,
    pub code_patterns: Vec<CodePattern>,
    /// The sinks with a `stored_as`.
    pub storing_sinks: Vec<usize>,
    /// The sinks that select `<outer>`.
    pub nesting_sinks: Vec<usize>,
    pub patterns: Vec<(NamePattern, Role)>,
    /// Indexes into `patterns`, by their last segment.
    pub by_last_segment: FxHashMap<Box<str>, Vec<usize>>,
    pub ending_in_glob: Vec<usize>,
    /// The first two segments of every anchored pattern, and the first alone with "".
    pub known_starts: FxHashSet<(Box<str>, Box<str>)>,
    pub own_names: super::own_names::OwnNames,
    /// The patterns that load although they are not code. They match nothing.
    pub text_patterns: Vec<(super::own_names::Written, Language)>,
    pub kinds: Vec<String>,
    /// The kinds that are an attacker's input to some rule, and not marks of how an object was set up.
    pub inputs: Kinds,
    pub contexts: Vec<String>,
    /// The characters that data needs to do harm in a context.
    pub syntax: Vec<(Contexts, Characters)>,
}

impl Model {
    /// Whether a user's rule file declares the repair, which is then no guess however it is named.
    pub fn is_custom_repair(&self, role: Role) -> bool {
        match role {
            Role::Sanitizer(index) => self.sanitizers[index].custom,
            Role::Guard(index) => self.guards[index].custom,
            _ => false,
        }
    }

    /// Whether a function with this role is not read, even if its code is in the project. A user's
    /// own rule or sanitiser must not hide that code from the other rules.
    pub fn stands_for_body(&self, role: Role) -> bool {
        match role {
            Role::Function(_) => true,
            Role::Sanitizer(index) => !self.sanitizers[index].custom,
            Role::CallSink(index) => !self.sinks[index].custom,
            _ => false,
        }
    }

    pub fn add_name(&mut self, pattern: NamePattern, role: Role) {
        let (last, index) = (pattern.last(), self.patterns.len());
        match last.is_glob() {
            true => self.ending_in_glob.push(index),
            false => (self.by_last_segment.entry(last.text.clone()).or_default()).push(index),
        }
        if pattern.anchored {
            let first = &pattern.segments[0].text;
            self.known_starts.insert((first.clone(), "".into()));
            if let Some(second) = pattern.segments.get(1) {
                self.known_starts
                    .insert((first.clone(), second.text.clone()));
            }
        }
        self.patterns.push((pattern, role));
    }

    pub fn rule_named(&self, id: &str) -> Option<usize> {
        self.rules.iter().position(|rule| rule.id == id)
    }
}

/// A set of kinds of data, one bit for each of [`Model::kinds`].
pub type Kinds = u64;

#[derive(Debug, Default)]
pub struct Rule {
    pub id: String,
    pub languages: Vec<Language>,
    pub category: Category,
    pub severity: Severity,
    pub cwes: Vec<u32>,
    pub message: String,
    /// Empty for a rule that no sanitiser satisfies.
    pub context: Contexts,
    pub sources: Kinds,
    pub report_at_source: bool,
}

#[derive(Debug, Default)]
pub struct Source {
    pub kind: Kinds,
    pub label: String,
    pub confidence: Confidence,
    /// The names of the parameters that can be the data; any, if there are none.
    pub only: Vec<String>,
    pub fills: Option<Selector>,
    pub harmless_in: Contexts,
    pub unlikely_in: Contexts,
    /// Whether a route's placeholder holds no slash, unless the route says so.
    pub segments: bool,
    pub conditions: Conditions,
}

impl Source {
    pub fn is_limited(&self) -> bool {
        self.harmless_in | self.unlikely_in != 0
    }
}

#[derive(Debug, Default)]
pub struct Sink {
    pub rule: usize,
    /// Whether a user's rule file declares it.
    pub custom: bool,
    /// Without one, meeting the conditions is the finding.
    pub argument: Option<Selector>,
    pub conditions: Conditions,
    /// Whether a condition is about the call's result.
    pub awaits_result: bool,
    pub needs: Form,
    /// When data of unknown origin is reported too.
    pub unknown: Option<Form>,
    pub command_line: bool,
    /// Whether it passes over flows that rest on a guess.
    pub certain: bool,
    pub sources: Kinds,
    pub confidence: Confidence,
    pub stored_as: Option<LazyRegex>,
    pub paths: Option<LazyRegex>,
    pub fix: Option<Fix>,
}

impl Sink {
    /// Whether a mark that an earlier statement puts on an object can make it harmless.
    pub fn has_switch(&self) -> bool {
        self.conditions.unless.iter().any(|it| it.carries.is_some())
    }
}

#[derive(Debug)]
pub struct Fix {
    pub argument: Option<Selector>,
    pub with: String,
}

#[derive(Debug)]
pub struct Sanitizer {
    pub custom: bool,
    pub contexts: Contexts,
    pub conditions: Conditions,
}

#[derive(Debug)]
pub struct Guard {
    pub custom: bool,
    pub subject: Selector,
    pub safe_when: SafeWhen,
    pub contexts: Contexts,
    pub after: Contexts,
    pub conditions: Conditions,
}

#[derive(Debug)]
pub struct Function {
    pub effect: Effect,
    /// The position of the subject; `None` for the receiver.
    pub subject: Option<usize>,
    pub fold: Option<String>,
}

#[derive(Debug)]
pub struct Replacement {
    pub text: Selector,
    pub old: Selector,
    pub new: Option<Selector>,
    pub sought: Sought,
    pub first: bool,
    pub conditions: Conditions,
}

#[derive(Debug)]
pub struct Callback {
    pub parameters: Vec<String>,
    pub further_parameters: bool,
    pub conditions: Conditions,
}

/// Every `when` must hold, and no `unless`.
#[derive(Debug, Default)]
pub struct Conditions {
    pub when: Vec<Condition>,
    pub unless: Vec<Condition>,
}

/// Holds if some selected argument passes every test given; with no test, if one is present.
#[derive(Debug)]
pub struct Condition {
    pub argument: Selector,
    pub equals: Option<Literal>,
    pub returns: Option<Literal>,
    pub below: Option<i64>,
    pub matches: Option<LazyRegex>,
    pub contains: Option<LazyRegex>,
    pub named: Option<Role>,
    pub carries: Option<Kinds>,
    pub is: Option<Sort>,
}

/// Compiled on first use: a small review meets few of them, and compiling all would be most of
/// its time.
#[derive(Debug)]
pub struct LazyRegex {
    spelling: String,
    compiled: OnceLock<Result<Regex, regex::Error>>,
}

impl LazyRegex {
    pub fn new(spelling: &str) -> Self {
        Self {
            spelling: spelling.to_owned(),
            compiled: OnceLock::new(),
        }
    }

    pub fn compile(&self) -> &Result<Regex, regex::Error> {
        let build = || {
            RegexBuilder::new(&self.spelling)
                .size_limit(2 << 20)
                .build()
        };
        self.compiled.get_or_init(build)
    }

    pub fn is_match(&self, text: &str) -> bool {
        self.compile().as_ref().is_ok_and(|it| it.is_match(text))
    }
}

#[derive(Debug)]
pub struct Action {
    pub does: Does,
    pub target: Option<Selector>,
    /// Without one, a write stores what the call's earlier actions gave.
    pub data: Option<Selector>,
    /// The part of a request in which a token belongs.
    pub headers: Option<Selector>,
    pub conditions: Conditions,
}

#[derive(Debug)]
pub struct Sign {
    pub of: Topic,
    pub rule: Option<usize>,
    pub says: String,
    pub(super) matches: LazyRegex,
    pub(super) unless: Option<LazyRegex>,
    /// The paths of source files in which it is ordinary.
    pub(super) unless_in: Option<LazyRegex>,
    /// What a written file's content must match.
    pub content: Option<LazyRegex>,
    /// A write is let off if each of its lines matches this.
    pub harmless: Option<LazyRegex>,
}

impl Sign {
    pub fn is_in(&self, text: &str) -> bool {
        self.matches.is_match(text) && !self.unless.as_ref().is_some_and(|it| it.is_match(text))
    }

    pub fn is_expected_in(&self, path: &str) -> bool {
        self.unless_in.as_ref().is_some_and(|it| it.is_match(path))
    }
}

#[derive(Debug)]
pub struct Access {
    pub does: Operation,
    /// What stands for the table: a model, a row, or its name.
    pub table: Selector,
    /// The table, where there is only one.
    pub store: Option<String>,
    /// Whether what `table` selects is surely a table, so that its name may be believed.
    pub by_name: bool,
    pub column: Option<Selector>,
    pub values: Option<Selector>,
    /// What takes in the rows, besides the result.
    pub fills: Option<Selector>,
}

#[derive(Debug, Default)]
pub struct Storage {
    pub accesses: Vec<Access>,
    /// The source that marks rows and prepared statements. It reaches no sink.
    pub rows: u32,
    /// The source of a column's value, where it is not known who saved it.
    pub unknown_value: u32,
    /// The source of what a form saves.
    pub form_value: u32,
    /// The sink that stands for saving a value.
    pub sink: usize,
}
