//! The rules of one language, in the form that the analysis consults.

use std::sync::{Arc, OnceLock};

use regex::{Regex, RegexBuilder};
use rustc_hash::{FxHashMap, FxHashSet};

use super::characters::Characters;
use super::code_pattern::CodePattern;
pub use super::format::{Effect, Form, Literal, Parameter, SafeWhen, Sort, Sought};
use super::name_pattern::NamePattern;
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
    pub actions: Vec<super::conduct::Action>,
    pub signs: Vec<super::conduct::Sign>,
    pub storage: super::storage::Storage,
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

/// What a name means to the rules. The number indexes the matching table of [`Model`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Reading or calling it gives the source's data.
    Source(usize),
    CalledSource(usize),
    ParametersOf(usize),
    Annotation(usize),
    PassedTo(usize),
    Except(usize),
    CallSink(usize),
    AssignSink(usize),
    ReturnSink(usize),
    Sanitizer(usize),
    Guard(usize),
    Function(usize),
    Replacement(usize),
    Callback(usize),
    Action(usize),
    ReadAction(usize),
    Storage(usize),
    Alias(usize),
    Constant(usize),
    Listed(usize),
}

/// A set of kinds of data, one bit for each of [`Model::kinds`].
pub type Kinds = u64;

/// A set of contexts that data can be made safe for, one bit for each of [`Model::contexts`].
pub type Contexts = u64;

/// The contexts that the analysis itself knows repairs for.
pub mod context {
    use super::Contexts;

    pub const NAMES: [&str; 30] = [
        "normalised",
        "path",
        "url",
        "redirect",
        "html",
        "sql",
        "xpath",
        "shell",
        "unquoted",
        "unrooted",
        "<no ;>",
        "<no |>",
        "<no &>",
        "<no `>",
        "<no $>",
        "<no \\>",
        "<no (>",
        "<no )>",
        "<no *>",
        "prototype",
        "upload",
        "segment",
        "tested",
        "host-tested",
        "<host examined>",
        "<pending on data>",
        "<pending on host>",
        "<pending on address>",
        "<not ..>",
        "<lacks what is given>",
    ];
    /// Not a kind of sink: the mark of a path with no `..` left in its middle.
    pub const NORMALISED: Contexts = 1;
    pub const PATH: Contexts = 1 << 1;
    pub const URL: Contexts = 1 << 2;
    pub const REDIRECT: Contexts = 1 << 3;
    pub const HTML: Contexts = 1 << 4;
    pub const SQL: Contexts = 1 << 5;
    pub const XPATH: Contexts = 1 << 6;
    pub const SHELL: Contexts = 1 << 7;
    /// Not a kind of sink: the mark of text that is escaped for SQL, but has no quotes round it.
    pub const UNQUOTED: Contexts = 1 << 8;
    /// Not a kind of sink: the mark of text that does not start with a slash.
    pub const UNROOTED: Contexts = 1 << 9;
    /// The characters whose absence has a mark, in the order of the marks. Data can lose them one
    /// at a time, in a chain of replacements.
    pub const MARKED_SIGNS: &str = ";|&`$\\()*";
    /// The first of five marks, each for the absence of one of the shell's signs.
    pub const NO_SHELL_SIGN: Contexts = 1 << 10;
    /// Together they are as good as [`SHELL`].
    pub const NO_SHELL_SIGNS: Contexts = 0b11111 * NO_SHELL_SIGN;
    pub const PROTOTYPE: Contexts = 1 << 19;
    pub const UPLOAD: Contexts = 1 << 20;
    /// The mark of one segment of a route, which may still be `..`.
    pub const SEGMENT: Contexts = 1 << 21;
    /// The mark of data that has passed a test of unknown worth.
    pub const TESTED: Contexts = 1 << 22;
    /// The mark of a URL that was tested for private addresses on some way here.
    pub const ADDRESS_TESTED: Contexts = 1 << 23;
    /// The mark of a URL whose host has passed a test of unknown worth.
    pub const HOST_TESTED: Contexts = 1 << 24;
    /// The marks of tests that count once one of their outcomes has left the function.
    pub const ON_DATA: Contexts = 1 << 25;
    pub const ON_HOST: Contexts = 1 << 26;
    pub const ON_ADDRESS: Contexts = 1 << 27;
    pub const PENDING: Contexts = ON_DATA | ON_HOST | ON_ADDRESS;
    /// The mark of a value that differs from `..`, which counts if all of a path's segments do.
    pub const NOT_DOTS: Contexts = 1 << 28;
    /// The mark of data that lacks whatever the callback which tested it was given.
    pub const LACKS_GIVEN: Contexts = 1 << 29;
    /// The marks that make data safe for nothing.
    pub const GUESSES: Contexts =
        SEGMENT | TESTED | ADDRESS_TESTED | HOST_TESTED | PENDING | NOT_DOTS | LACKS_GIVEN;
    /// What data gains on its way although nobody escapes it.
    pub const INCIDENTAL: Contexts = GUESSES | UPLOAD | UNROOTED;
    pub const ALL: Contexts = Contexts::MAX;
}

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
