//! Patterns written as code, such as `eval($X)`, with their `not`, `inside` and `where` filters.

mod matcher;
mod pattern_node;
mod search;
mod spelling;
mod syntax;

use std::sync::LazyLock;

use regex::Regex;

use self::pattern_node::PatternNode;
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

/// The `patterns` of one table in a rule file, with their filters, parsed for one grammar.
#[derive(Debug)]
pub struct CodePattern {
    pub grammar: Grammar,
    pub purpose: Purpose,
    /// The metavariable whose match is reported, instead of the whole pattern's.
    pub focus: Option<String>,
    pub alternatives: Vec<PatternNode>,
    pub not: Vec<PatternNode>,
    pub inside: Vec<PatternNode>,
    pub not_inside: Vec<PatternNode>,
    pub tests: Vec<VariableTest>,
}

#[derive(Debug)]
pub struct VariableTest {
    pub variable: String,
    pub regex: TextRegex,
    pub must_match: bool,
}

/// What a match is: a finding of a rule, or a source, sink or sanitizer.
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

    /// Whether the pattern is not valid code but must still load, because version 1 of the format
    /// accepts it. That is so for any text in PHP, and for words such as `get$NAME` or `$Name`.
    pub fn tolerates(self, code: &str) -> bool {
        static ODD_VARIABLE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\w\$+[A-Z_]|\$[A-Z_]\w*[a-z]").expect("it is valid"));
        code.len() <= MAXIMUM_PATTERN_BYTES
            && (self.language == Language::Php || ODD_VARIABLE.is_match(code))
            && self.read(code).is_err()
    }

    /// Every way to parse the pattern. The list is empty if only the language's other grammar
    /// (TypeScript or TSX) can parse it.
    pub fn read(self, code: &str) -> Result<Vec<PatternNode>, String> {
        if code.len() > MAXIMUM_PATTERN_BYTES {
            return Err(format!(
                "a pattern can be {MAXIMUM_PATTERN_BYTES} bytes long at most"
            ));
        }
        let read = |grammar: Self| {
            let path = if grammar.tsx { "a.tsx" } else { "a" };
            PatternNode::parses(grammar.language, path, code)
        };
        let parses = read(self);
        if parses.is_empty()
            && Self::all_of(self.language).all(|it| it == self || read(it).is_empty())
        {
            let name = self.language.name();
            let hint = SEMGREP_FORMS.iter().find(|it| code.contains(it.0));
            let hint = hint.map_or("", |it| it.1);
            return Err(format!(
                "the pattern is not one {name} expression, definition or run of statements{hint}"
            ));
        }
        Ok(parses)
    }
}
