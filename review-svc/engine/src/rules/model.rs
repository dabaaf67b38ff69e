//! The compiled rules of one language, in the form that the analysis uses.

use std::sync::{Arc, OnceLock};

use regex::{Regex, RegexBuilder};
use rustc_hash::{FxHashMap, FxHashSet};

pub use super::action_kind::{ActionKind, Encoding, Fold};
use super::characters::Characters;
use super::code_pattern::CodePattern;
pub use super::context::{self, Contexts};
pub use super::format::{
    DataForm, Effect, Literal, Operation, Parameter, SafeWhen, SearchKind, TextKind, ValueKind,
};
use super::name_pattern::NamePattern;
pub use super::role::Role;
use super::selector::Selector;
use crate::{Category, Confidence, Language, Severity};

/// Everything that the rule files say about one language.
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
    pub actions: Vec<ActionRule>,
    pub indicators: Vec<Indicator>,
    pub storage: Storage,
    pub aliases: Vec<String>,
    pub constants: Vec<Arc<str>>,
    /// How many [`Role::Listed`] lists there are.
    pub lists: usize,
    pub code_patterns: Vec<CodePattern>,
    /// The sinks with a `stored_as`.
    pub storing_sinks: Vec<usize>,
    /// The sinks that select `<outer>`.
    pub nested_key_sinks: Vec<usize>,
    pub patterns: Vec<(NamePattern, Role)>,
    /// Indexes into `patterns`, by their last segment.
    pub by_last_segment: FxHashMap<Box<str>, Vec<usize>>,
    pub ending_in_glob: Vec<usize>,
    /// The first two segments of every anchored pattern, and also its first segment paired with "".
    pub known_starts: FxHashSet<(Box<str>, Box<str>)>,
    pub custom_names: super::custom_names::CustomNames,
    /// The code patterns that do not parse but are accepted anyway. They match nothing.
    pub text_patterns: Vec<(super::custom_names::WrittenName, Language)>,
    pub kinds: Vec<String>,
    /// The kinds that some rule treats as untrusted input. Other kinds only record how an object
    /// was configured.
    pub inputs: Kinds,
    pub contexts: Vec<String>,
    /// The characters that are dangerous in each context.
    pub syntax: Vec<(Contexts, Characters)>,
}

impl Model {
    /// Whether the role is a sanitizer or guard from a custom rule file. Those apply to the
    /// project's own functions even if their name pattern starts with `*.`.
    pub fn is_custom_sanitizer_or_guard(&self, role: Role) -> bool {
        match role {
            Role::Sanitizer(index) => self.sanitizers[index].custom,
            Role::Guard(index) => self.guards[index].custom,
            _ => false,
        }
    }

    /// Whether the rule replaces the function's body, so that the body is not followed even if it
    /// is in the project. A custom sink or sanitizer does not, because that would hide the code
    /// from other rules.
    pub fn replaces_body(&self, role: Role) -> bool {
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
    /// Empty for a rule that no sanitizer can satisfy.
    pub context: Contexts,
    pub sources: Kinds,
    pub report_at_source: bool,
}

#[derive(Debug, Default)]
pub struct Source {
    pub kind: Kinds,
    pub label: String,
    pub confidence: Confidence,
    /// Only parameters with these names are the source. Empty means all.
    pub only: Vec<String>,
    pub fills: Option<Selector>,
    pub harmless_in: Contexts,
    pub unlikely_in: Contexts,
    /// Whether a route's placeholder cannot contain a slash, unless the route allows one.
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
    /// The arguments that data must reach. Without it, any call that meets the conditions is
    /// reported.
    pub argument: Option<Selector>,
    pub conditions: Conditions,
    /// Whether a condition is about the call's result.
    pub awaits_result: bool,
    pub needs: DataForm,
    /// If set, data of unknown origin is reported too when it has this form.
    pub unknown: Option<DataForm>,
    pub command_line: bool,
    /// Whether flows that rest on a guess are ignored.
    pub certain: bool,
    pub sources: Kinds,
    pub confidence: Confidence,
    pub stored_as: Option<LazyRegex>,
    pub paths: Option<LazyRegex>,
    pub fix: Option<Fix>,
}

impl Sink {
    /// Whether an earlier statement can disable the sink by configuring an object, through an
    /// `unless` with `carries`.
    pub fn can_be_disabled(&self) -> bool {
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
    pub sought: SearchKind,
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
    pub is: Option<ValueKind>,
}

/// A regular expression that is compiled on first use. A small review uses few of them, and
/// compiling all would take most of its time.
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

/// A compiled `[[action]]`: what a library's function does, such as running a command.
#[derive(Debug)]
pub struct ActionRule {
    pub does: ActionKind,
    pub target: Option<Selector>,
    /// Selects the data. Without it, a write stores the result of the call's earlier actions.
    pub data: Option<Selector>,
    /// Selects the request's headers, where sending a token is normal authentication.
    pub headers: Option<Selector>,
    pub conditions: Conditions,
}

/// A compiled `[[sign]]`: a regular expression for text that indicates an attack.
#[derive(Debug)]
pub struct Indicator {
    pub of: TextKind,
    pub rule: Option<usize>,
    pub says: String,
    pub(super) matches: LazyRegex,
    pub(super) unless: Option<LazyRegex>,
    /// Matches the paths of source files in which the indicator is expected, and not reported.
    pub(super) unless_in: Option<LazyRegex>,
    /// What a written file's content must match.
    pub content: Option<LazyRegex>,
    /// A write is not reported if each of its lines matches this.
    pub harmless: Option<LazyRegex>,
}

impl Indicator {
    pub fn is_in(&self, text: &str) -> bool {
        self.matches.is_match(text) && !self.unless.as_ref().is_some_and(|it| it.is_match(text))
    }

    pub fn is_expected_in(&self, path: &str) -> bool {
        self.unless_in.as_ref().is_some_and(|it| it.is_match(path))
    }
}

/// A compiled `[[storage]]` table.
#[derive(Debug)]
pub struct Access {
    pub does: Operation,
    /// Selects what identifies the table: a model, a row, or its name.
    pub table: Selector,
    /// A fixed table name, such as that of the session.
    pub store: Option<String>,
    /// Whether the selected value is certainly a table, so that its name identifies the table.
    pub by_name: bool,
    pub column: Option<Selector>,
    pub values: Option<Selector>,
    /// Selects an argument that the call fills with the rows.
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
