//! A rule file as it is written. `docs/rules.md` describes every key.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Spanned;

use super::action_kind::ActionKind;
pub use super::effect::Effect;
use crate::{Category, Confidence, Language, Severity};

/// The version of the format that this build reads.
pub const VERSION: u32 = 1;

pub type Patterns = Vec<Spanned<String>>;

/// A regular expression for each of some metavariables.
pub type VariableTests = BTreeMap<String, Spanned<String>>;

/// The keys for code patterns, which several tables have.
pub struct Code<'a> {
    pub patterns: &'a Patterns,
    pub not: &'a Patterns,
    pub inside: &'a Patterns,
    pub not_inside: &'a Patterns,
    pub r#where: &'a VariableTests,
    pub where_not: &'a VariableTests,
}

// Adds a `code()` accessor. `serde(flatten)` would lose line numbers and the errors for unknown
// keys.
macro_rules! describes_code {
    ($($table:ty),*) => {$(
        impl $table {
            pub fn code(&self) -> Code<'_> {
                let Self { patterns, not, inside, not_inside, r#where, where_not, .. } = self;
                Code { patterns, not, inside, not_inside, r#where, where_not }
            }
        }
    )*};
}
describes_code!(Rule, Source, Sink, Sanitizer);

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    pub version: Option<Spanned<u32>>,
    /// Empty in a file that holds only rules on text.
    #[serde(default = "no_languages")]
    pub languages: Spanned<Vec<Language>>,
    /// Whether a name that matches nothing in the project gets a warning, as it does by default.
    pub check_names: Option<bool>,
    #[serde(default)]
    pub aliases: BTreeMap<String, Patterns>,
    #[serde(default)]
    pub constants: BTreeMap<String, Patterns>,
    /// For each context, the characters that are dangerous in it, as a class such as `[<>]`.
    #[serde(default)]
    pub syntax: BTreeMap<String, Spanned<String>>,
    #[serde(default)]
    pub source: Vec<Spanned<Source>>,
    #[serde(default)]
    pub sanitizer: Vec<Spanned<Sanitizer>>,
    #[serde(default)]
    pub guard: Vec<Spanned<Guard>>,
    #[serde(default)]
    pub function: Vec<Spanned<Function>>,
    #[serde(default)]
    pub replacement: Vec<Replacement>,
    #[serde(default)]
    pub parameter: Vec<Spanned<Parameter>>,
    #[serde(default)]
    pub callback: Vec<Callback>,
    #[serde(default)]
    pub rule: Vec<Rule>,
    #[serde(default)]
    pub action: Vec<WrittenAction>,
    #[serde(default)]
    pub sign: Vec<WrittenSign>,
    #[serde(default)]
    pub storage: Vec<WrittenAccess>,
    /// Further sinks for rules that are defined elsewhere.
    #[serde(default)]
    pub sink: Vec<Spanned<Sink>>,
}

fn no_languages() -> Spanned<Vec<Language>> {
    Spanned::new(0..0, Vec::new())
}

impl File {
    pub fn has_only_text_rules(&self) -> bool {
        let others = [
            self.aliases.len(),
            self.constants.len(),
            self.syntax.len(),
            self.source.len(),
            self.sanitizer.len(),
            self.guard.len(),
            self.function.len(),
            self.replacement.len(),
            self.parameter.len(),
            self.callback.len(),
            self.action.len(),
            self.sign.len(),
            self.storage.len(),
            self.sink.len(),
        ];
        others.iter().all(|count| *count == 0) && self.rule.iter().all(Rule::is_on_text)
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Source {
    pub kind: Option<String>,
    pub label: Option<String>,
    pub confidence: Option<Confidence>,
    pub names: Patterns,
    pub patterns: Patterns,
    pub not: Patterns,
    pub inside: Patterns,
    pub not_inside: Patterns,
    pub r#where: VariableTests,
    pub where_not: VariableTests,
    pub parameters_of: Patterns,
    pub annotated: Patterns,
    pub passed_to: Patterns,
    pub except: Patterns,
    pub only: Vec<String>,
    pub fills: Option<Spanned<String>>,
    pub harmless_in: Patterns,
    pub unlikely_in: Patterns,
    pub segments: bool,
    pub when: Vec<Condition>,
    pub unless: Vec<Condition>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Sanitizer {
    pub names: Patterns,
    pub patterns: Patterns,
    pub not: Patterns,
    pub inside: Patterns,
    pub not_inside: Patterns,
    pub r#where: VariableTests,
    pub where_not: VariableTests,
    pub contexts: Patterns,
    pub when: Vec<Condition>,
    pub unless: Vec<Condition>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Guard {
    pub names: Patterns,
    pub subject: Spanned<String>,
    pub safe_when: SafeWhen,
    pub contexts: Patterns,
    pub after: Option<Spanned<String>>,
    #[serde(default)]
    pub when: Vec<Condition>,
    #[serde(default)]
    pub unless: Vec<Condition>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SafeWhen {
    True,
    False,
    /// The function throws on bad input.
    Returns,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Function {
    pub names: Patterns,
    pub effect: Effect,
    pub subject: Option<Spanned<String>>,
    pub fold: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Replacement {
    pub names: Patterns,
    pub text: Spanned<String>,
    pub old: Spanned<String>,
    /// The replacement. Without it, matches are removed, unless `old` is a table.
    pub new: Option<Spanned<String>>,
    #[serde(default)]
    pub sought: SearchKind,
    /// Whether only the first match is replaced, unless `old` is a global regular expression.
    #[serde(default)]
    pub first: bool,
    #[serde(default)]
    pub when: Vec<Condition>,
    #[serde(default)]
    pub unless: Vec<Condition>,
}

/// How a replacing function interprets the argument that says what to search for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SearchKind {
    #[default]
    Text,
    Regex,
    /// Each character by itself.
    Characters,
    /// The inside of a class, such as `^a-z`.
    Ranges,
    /// A list in which each text is followed by its replacement.
    Pairs,
}

/// Assigns a type to each parameter that passes all of the given tests.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Parameter {
    /// The type to assign. Without it, the parameter loses its declared type.
    pub taken_for: Option<String>,
    /// The type that it must be declared with. Without it, only untyped parameters are tested.
    pub declared: Option<String>,
    /// The type of its function's first result.
    pub returns: Option<String>,
    /// The function must read one of these members of the parameter.
    pub reads: Vec<String>,
    /// The function must call one of these methods on the next parameter.
    pub next_calls: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Callback {
    pub calls: Patterns,
    pub parameters: Vec<String>,
    /// Whether the function may have more parameters than are listed.
    #[serde(default)]
    pub further_parameters: bool,
    #[serde(default)]
    pub when: Vec<Condition>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub id: Spanned<String>,
    #[serde(default)]
    pub category: Category,
    pub severity: Severity,
    #[serde(default)]
    pub cwes: Vec<u32>,
    pub summary: String,
    pub message: Option<String>,
    #[serde(default)]
    pub help: String,
    pub context: Option<Spanned<String>>,
    pub sources: Option<Patterns>,
    #[serde(default)]
    pub report_at_source: bool,
    #[serde(default)]
    pub patterns: Patterns,
    #[serde(default)]
    pub sink: Vec<Spanned<Sink>>,
    #[serde(default)]
    pub bad: Vec<Spanned<String>>,
    #[serde(default)]
    pub good: Vec<Spanned<String>>,
    #[serde(default)]
    pub regexes: Patterns,
    pub group: Option<Spanned<Group>>,
    pub entropy: Option<Spanned<f64>>,
    #[serde(default)]
    pub not: Patterns,
    #[serde(default)]
    pub inside: Patterns,
    #[serde(default)]
    pub not_inside: Patterns,
    #[serde(default)]
    pub r#where: VariableTests,
    #[serde(default)]
    pub where_not: VariableTests,
    pub focus: Option<Spanned<String>>,
    pub paths: Option<Spanned<String>>,
    pub not_paths: Option<Spanned<String>>,
}

impl Rule {
    pub fn is_on_text(&self) -> bool {
        !self.regexes.is_empty()
    }
}

#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "the number or the name of a group")]
pub enum Group {
    Number(u32),
    Name(String),
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Sink {
    pub rule: Option<Spanned<String>>,
    pub calls: Patterns,
    pub assigns: Patterns,
    pub returned_from: Patterns,
    pub stored_as: Option<Spanned<String>>,
    pub patterns: Patterns,
    pub not: Patterns,
    pub inside: Patterns,
    pub not_inside: Patterns,
    pub r#where: VariableTests,
    pub where_not: VariableTests,
    pub argument: Option<Spanned<String>>,
    pub when: Vec<Condition>,
    pub unless: Vec<Condition>,
    pub needs: Option<DataForm>,
    pub unknown: Option<DataForm>,
    pub command_line: bool,
    pub certain: bool,
    pub sources: Option<Patterns>,
    pub confidence: Option<Confidence>,
    pub paths: Option<Spanned<String>>,
    pub fix: Option<Fix>,
}

/// The form that data must have when it reaches a sink.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DataForm {
    #[default]
    Any,
    /// Part of a longer string.
    Built,
    Sql,
    Markup,
    /// Text, and not a structure that will be serialised.
    Text,
    /// Unchanged since its source, so it may be an object where text is expected.
    Raw,
    /// The argument itself, and not one of its fields.
    Whole,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Condition {
    pub argument: Spanned<String>,
    pub equals: Option<Literal>,
    pub returns: Option<Literal>,
    pub below: Option<i64>,
    pub matches: Option<Spanned<String>>,
    pub contains: Option<Spanned<String>>,
    pub named: Option<Patterns>,
    pub carries: Option<Spanned<String>>,
    pub is: Option<ValueKind>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "a boolean, an integer or a string")]
pub enum Literal {
    Bool(bool),
    Integer(i64),
    Text(String),
}

/// The values of `is` in a condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ValueKind {
    Constant,
    /// Text or bytes that the code spells out.
    Literal,
    /// A literal on some paths, and something else on others.
    Fallback,
    /// A regular expression that can take exponential time.
    SlowRegex,
    QuadraticRegex,
    Null,
    List,
    Map,
    Function,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fix {
    /// The literal argument to replace. Without it, the fix replaces the last part of the callee's
    /// name.
    pub argument: Option<Spanned<String>>,
    pub with: String,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WrittenAction {
    pub does: ActionKind,
    #[serde(default)]
    pub calls: Patterns,
    #[serde(default)]
    pub reads: Patterns,
    pub target: Option<Spanned<String>>,
    pub data: Option<Spanned<String>>,
    pub headers: Option<Spanned<String>>,
    #[serde(default)]
    pub when: Vec<Condition>,
    #[serde(default)]
    pub unless: Vec<Condition>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WrittenSign {
    pub of: TextKind,
    pub rule: Option<Spanned<String>>,
    #[serde(default)]
    pub says: String,
    pub matches: Spanned<String>,
    pub unless: Option<Spanned<String>>,
    pub unless_in: Option<Spanned<String>>,
    pub content: Option<Spanned<String>>,
    pub harmless: Option<Spanned<String>>,
}

/// The kind of text that an indicator is matched against.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TextKind {
    /// One shell command, with its words joined by spaces.
    Command,
    Address,
    /// What is sent.
    Message,
    Written,
    Removed,
    /// The path of a file that holds credentials.
    SecretFile,
    /// The name of an environment variable that holds a provider's credential.
    Token,
    /// The address of a provider that is meant to receive such a token.
    Provider,
    /// The address of a well-known vendor's install script.
    Installer,
    /// A dangerous name such as `eval`, which is suspicious if the code builds it from pieces.
    Name,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WrittenAccess {
    pub names: Patterns,
    pub does: Operation,
    pub table: Option<Spanned<String>>,
    pub store: Option<String>,
    #[serde(default)]
    pub by_name: bool,
    pub column: Option<Spanned<String>>,
    pub values: Option<Spanned<String>>,
    pub fills: Option<Spanned<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Operation {
    /// Returns rows of a table, or with `column` one value.
    Load,
    /// Reading this name gives a table's rows or the session, without a call.
    Open,
    Save,
    /// Runs or prepares the SQL in `table`, or gives values to a prepared statement.
    Sql,
    /// Declares, in a model's class, a column that holds no free text.
    Restrict,
    /// Names the base of a form, whose class variables say which columns a request may fill.
    Expose,
}
