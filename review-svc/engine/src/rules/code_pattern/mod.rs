//! Patterns written as code, and the patterns that narrow them.

mod goal;
mod matcher;
mod search;
mod spelling;
mod syntax;

use std::sync::LazyLock;

use regex::Regex;

use self::goal::Goal;
pub use self::search::find;
use super::text_regex::TextRegex;
use crate::Language;
use crate::ir::Mark;

/// Building and matching a pattern recurse as deep as it is long, so its size is bounded.
const MAXIMUM_PATTERN_BYTES: usize = 1000;

/// What to write in place of Semgrep's syntax.
const SEMGREP_FORMS: [(&str, &str); 2] = [
    ("$...", "; write `$$$NAME` for `$...NAME`"),
    (
        "<...",
        "; write the outer code under `inside` in place of `<... ...>`",
    ),
];

/// One table's `patterns` with its exclusions, for one grammar.
#[derive(Debug)]
pub struct CodePattern {
    pub grammar: Grammar,
    pub purpose: Purpose,
    /// The metavariable whose match counts, instead of the whole pattern's.
    pub focus: Option<String>,
    pub sought: Vec<Goal>,
    pub not: Vec<Goal>,
    pub inside: Vec<Goal>,
    pub not_inside: Vec<Goal>,
    pub tests: Vec<VariableTest>,
}

#[derive(Debug)]
pub struct VariableTest {
    pub variable: String,
    pub regex: TextRegex,
    pub must_match: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Purpose {
    Rule(usize),
    Mark(Mark),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grammar {
    language: Language,
    tsx: bool,
}

impl Grammar {
    pub fn all_of(language: Language) -> impl Iterator<Item = Self> {
        let has = move |tsx: &bool| !tsx || language == Language::TypeScript;
        let dialects = [false, true].into_iter().filter(has);
        dialects.map(move |tsx| Self { language, tsx })
    }

    /// Whether version 1 of the format loads the pattern although it is not code. Any text is
    /// valid in a PHP file, and `get$NAME` or `$Name` passes for a plain word.
    pub fn tolerates(self, code: &str) -> bool {
        static ODD_VARIABLE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\w\$+[A-Z_]|\$[A-Z_]\w*[a-z]").expect("it is valid"));
        code.len() <= MAXIMUM_PATTERN_BYTES
            && (self.language == Language::Php || ODD_VARIABLE.is_match(code))
            && self.read(code).is_err()
    }

    /// The pattern's readings. There are none if only the language's other grammar can read it.
    pub fn read(self, code: &str) -> Result<Vec<Goal>, String> {
        if code.len() > MAXIMUM_PATTERN_BYTES {
            return Err(format!(
                "a pattern can be {MAXIMUM_PATTERN_BYTES} bytes long at most"
            ));
        }
        let read = |grammar: Self| {
            let path = if grammar.tsx { "a.tsx" } else { "a" };
            Goal::readings(grammar.language, path, code)
        };
        let readings = read(self);
        if readings.is_empty()
            && Self::all_of(self.language).all(|it| it == self || read(it).is_empty())
        {
            let name = self.language.name();
            let hint = SEMGREP_FORMS.iter().find(|it| code.contains(it.0));
            let hint = hint.map_or("", |it| it.1);
            return Err(format!(
                "the pattern is not one {name} expression, definition or run of statements{hint}"
            ));
        }
        Ok(readings)
    }
}
