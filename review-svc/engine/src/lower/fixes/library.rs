//! The schema of `libraries.toml`, which lists the calls that can be fixed.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use serde::Deserialize;

use crate::Language;
use crate::ir::Flaw;
use crate::rules::model::LazyRegex;

pub static LIBRARIES: LazyLock<Libraries> = LazyLock::new(|| {
    let mut read: Libraries =
        toml::from_str(include_str!("libraries.toml")).expect("libraries.toml is valid");
    for (number, library) in read.all.iter().enumerate() {
        let calls = read.by_call.entry(library.language).or_default();
        for call in &library.calls {
            calls.entry(call.clone()).or_default().push(number);
        }
    }
    read
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Libraries {
    pub words: Words,
    /// For each language, the modules that talk to a database.
    pub drivers: FxHashMap<Language, Vec<String>>,
    #[serde(rename = "library")]
    pub all: Vec<Library>,
    #[serde(skip)]
    by_call: FxHashMap<Language, FxHashMap<String, Vec<usize>>>,
}

impl Libraries {
    pub fn knows(&self, language: Language) -> bool {
        self.by_call.contains_key(&language)
    }

    /// The indices in `all` of the libraries that have a call of this name.
    pub fn with_call(&self, language: Language, name: &str) -> &[usize] {
        let found = self.by_call.get(&language).and_then(|it| it.get(name));
        found.map_or(&[], |it| it)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Library {
    pub language: Language,
    /// The function or method names, such as `execute`.
    pub calls: Vec<String>,
    /// The position of the query or the command line. For `append`, that of the option.
    #[serde(default)]
    pub argument: usize,
    /// A regular expression for the resolved callee names that certainly belong to this library.
    pub resolved: Option<Pattern>,
    /// A regular expression for callee names that may belong to it. They count if the project
    /// imports one of `drivers` and no other driver.
    pub unresolved: Option<Pattern>,
    #[serde(default)]
    pub drivers: Vec<String>,
    /// Whether the first of `drivers` must be imported, since it wraps the others.
    #[serde(default)]
    pub wraps: bool,
    /// If the project imports one of these modules, even a match of `resolved` gets no fix.
    #[serde(default)]
    pub unless_imported: Vec<String>,
    pub repair: Repair,
}

#[derive(Deserialize)]
#[serde(from = "String")]
pub struct Pattern(LazyRegex);

impl From<String> for Pattern {
    fn from(spelling: String) -> Self {
        Self(LazyRegex::new(&spelling))
    }
}

impl Pattern {
    pub fn is_match(&self, name: &str) -> bool {
        self.0.is_match(name)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
pub enum Repair {
    Bind(Binding),
    /// The expression that escapes each value, with `{value}` and `{connection}`. Any quotes around
    /// it are written into the query.
    Escape(String),
    List(List),
    Quote(Quote),
    Append {
        flaw: Flaw,
        text: String,
    },
}

/// How a library binds parameters. In its templates, `{n}` counts from 1 and `{i}` from 0.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Binding {
    pub placeholder: String,
    /// How each value is written in `{values}`.
    pub each: Option<String>,
    /// The separator between values, if it is not a comma. Statements get a line each.
    pub between: Option<String>,
    pub passing: Passing,
    /// The call's new name.
    pub rename: Option<String>,
    /// Whether the call takes a condition, and not a whole statement.
    #[serde(default)]
    pub fragment: bool,
    /// Whether the driver sends each value's type, so that the database may reject text for a
    /// column of another type.
    #[serde(default)]
    pub typed: bool,
    /// The prefix of expressions that name a table, such as `$wpdb->`. They may stay in the query.
    pub tables: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Passing {
    /// What replaces the query's argument, with `{sql}` and `{values}`.
    Argument(String),
    /// What follows the last argument.
    Last(String),
    /// A property of the object that follows the query.
    Option(String),
    /// What follows the call.
    Chained(String),
    /// A statement to add after the call. `{result}` is the variable that the call is assigned to.
    Statement(String),
    /// Like `Statement`, for a JDBC statement that must be prepared first.
    Prepared(String),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct List {
    /// What replaces the command line, with `{program}`, `{arguments}` and `{all}`.
    pub written: String,
    pub rename: Option<String>,
    /// An argument that asks for a shell, and is removed.
    pub without: Option<String>,
    /// Whether the two arguments before the command line are a shell and `-c`.
    #[serde(default)]
    pub after_shell: bool,
    /// Whether the call splits the line at spaces and ignores quotes.
    #[serde(default)]
    pub splits: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Quote {
    /// The expression that quotes `{value}`.
    pub written: String,
    /// The module that it needs.
    pub import: Option<String>,
    /// An argument without which the call uses no shell.
    pub with: Option<String>,
}

/// `libraries.toml` explains each list.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Words {
    pub numeric_columns: Vec<String>,
    pub other_columns: Vec<String>,
    pub escapers: Vec<String>,
    pub bytes: Vec<String>,
    pub runners: Vec<String>,
    pub option_takers: Vec<String>,
    pub builtins: Vec<String>,
    pub several_arguments: Vec<String>,
    pub markup: Vec<String>,
    pub plain: Vec<String>,
    pub getters: Vec<String>,
}

pub fn is_listed(list: &[String], word: &str) -> bool {
    list.iter().any(|it| it.eq_ignore_ascii_case(word))
}

/// Fills in a template. What is filled in is not searched again.
pub fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let mut pieces = template.split('{');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let known = piece.split_once('}').and_then(|(name, rest)| {
            let value = values.iter().find(|it| it.0 == name)?;
            Some([value.1, rest])
        });
        filled.extend(known.unwrap_or(["{", piece]));
    }
    filled
}
