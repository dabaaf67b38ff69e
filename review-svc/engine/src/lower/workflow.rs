//! GitHub Actions workflows: their scripts, and the `${{ ... }}` expressions that are inserted into
//! them.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};
use saphyr_parser::{Event, Parser};

use super::install_hooks::ScriptFile;
use crate::{LoweredFile, Span};

const RULE: &str = "malicious.workflow-injection";

/// The fields of an event that anyone can set, such as an issue's title, as [`normalised`] spells
/// them.
const UNTRUSTED_FIELDS: &str = r"(?x-u)
    github\.head_ref\b
  | github\.event\.(?:
        (?:issue|pull_request|discussion|comment|review|review_comment)\.(?:title|body)
      | (?:workflow_run\.pull_requests\.[*0-9]+|pull_request)\.head\.
        (?:ref|label|repo\.(?:default_branch|description|homepage))
      | (?:commits\.[*0-9]+|(?:workflow_run\.|check_suite\.)?head_commit)\.
        (?:message|(?:author|committer)\.(?:name|email))
      | (?:workflow_run|check_suite)\.(?:head_branch|display_title|head_repository\.description)
      | pages\.[*0-9]+\.(?:page_name|title)
      | changes\.(?:title|body)\.from
    )\b
  | tojson\(github(?:\.event
        (?:\.(?:issue|pull_request|discussion|comment|review|commits|head_commit|workflow_run))?
    )?\)";

/// Calls and comparisons whose result is only true or false.
const TESTS: &str = r"(?x)
    !*(?:contains|startswith|endswith)\((?:[^()]|\([^()]*\))*\)
  | (?-u:[\w.*'-]+[=!]=[\w.*'-]+ | ![\w.*-]+ | [\w.*-]+&&)";

static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    [UNTRUSTED_FIELDS, TESTS].map(|it| Regex::new(it).expect("the pattern is a valid constant"))
});

pub fn is_workflow(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    let (directory, name) = path.rsplit_once('/').unwrap_or(("", &path));
    let Some((stem, "yml" | "yaml")) = name.rsplit_once('.') else {
        return false;
    };
    stem == "action" || directory.ends_with("workflows")
}

/// A scalar that is the value of a key.
struct Entry {
    /// The key of the enclosing mapping.
    parent: String,
    key: String,
    value: String,
    at: Range<usize>,
}

pub fn lower(path: &str, text: &str) -> LoweredFile {
    let mut scripts = ScriptFile::new(path);
    let (entries, fault) = entries(text);
    let is_githubs = path.contains(".github/") || text.contains("${{");
    scripts.file.incomplete = fault.filter(|_| is_githubs);
    let mut variables = FxHashSet::default();
    for entry in entries.iter().filter(|it| it.parent == "env") {
        if expressions(&entry.value).any(|it| is_untrusted(it.1, &variables)) {
            variables.insert(entry.key.to_ascii_lowercase());
        }
    }
    let mut seen = FxHashSet::default();
    for entry in entries {
        let is_shell = entry.key == "run" && !matches!(&*entry.parent, "env" | "with" | "outputs");
        let is_script =
            entry.parent == "with" && matches!(&*entry.key, "script" | "inlineScript" | "command");
        if !(is_shell || is_script) || !seen.insert(entry.at.clone()) {
            continue;
        }
        let written = text.get(entry.at.clone()).unwrap_or_default();
        let mut spellings = expressions(written).map(|it| it.0);
        let (mut script, mut copied) = (String::new(), 0);
        for (range, expression) in expressions(&entry.value) {
            // An expression that is written with YAML escapes cannot be found in the file's text.
            let at = (spellings.next()).map_or(entry.at.clone(), |it| {
                entry.at.start + it.start..entry.at.start + it.end
            });
            if is_untrusted(expression, &variables) {
                scripts.file.matches.push((RULE.to_owned(), Span::new(at)));
            }
            script.extend([&entry.value[copied..range.start], "${expression}"]);
            copied = range.end;
        }
        if is_shell {
            let first_line = written.trim_start().lines().next().unwrap_or_default();
            let start = entry.at.start + written.len() - written.trim_start().len();
            scripts.shell(
                &(script + &entry.value[copied..]),
                start..start + first_line.len(),
            );
        }
    }
    scripts.finish()
}

/// The entries up to the first syntax error, and that error.
fn entries(text: &str) -> (Vec<Entry>, Option<String>) {
    // The parser's positions count characters and only increase, so they are converted to bytes
    // incrementally.
    let (mut characters, mut bytes) = (0, 0);
    let mut offset = |index: usize| {
        let passed = text[bytes..].chars().take(index.saturating_sub(characters));
        bytes += passed.map(char::len_utf8).sum::<usize>();
        characters = characters.max(index);
        bytes
    };
    let (mut entries, mut anchors) = (Vec::new(), FxHashMap::default());
    // For each open collection: whether it is a mapping, its own key, and the key just read.
    let mut open: Vec<(bool, String, Option<String>)> = Vec::new();
    for event in Parser::new_from_str(text) {
        let (event, span) = match event {
            Ok(event) => event,
            Err(error) => return (entries, Some(format!("it is not valid YAML: {error}"))),
        };
        let scalar = match event {
            Event::Scalar(value, _, anchor, _) => {
                let scalar = (
                    value.into_owned(),
                    offset(span.start.index())..offset(span.end.index()),
                );
                anchors.extend((anchor > 0).then(|| (anchor, scalar.clone())));
                scalar
            }
            Event::Alias(anchor) => anchors.get(&anchor).cloned().unwrap_or_default(),
            Event::MappingStart(..) | Event::SequenceStart(..) => {
                let key = open
                    .last_mut()
                    .and_then(|it| it.2.take())
                    .unwrap_or_default();
                open.push((matches!(event, Event::MappingStart(..)), key, None));
                continue;
            }
            Event::MappingEnd | Event::SequenceEnd => {
                open.pop();
                continue;
            }
            _ => continue,
        };
        if let Some((true, parent, pending)) = open.last_mut() {
            let (value, at) = scalar;
            match pending.take() {
                Some(key) => entries.push(Entry {
                    parent: parent.clone(),
                    key,
                    value,
                    at,
                }),
                None => *pending = Some(value),
            }
        }
    }
    (entries, None)
}

/// Each `${{ ... }}`, with what is inside it.
fn expressions(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    let mut from = 0;
    std::iter::from_fn(move || {
        let start = from + text[from..].find("${{")?;
        let mut is_quoted = false;
        let (end, _) = text[start..].char_indices().find(|&(at, character)| {
            is_quoted ^= character == '\'';
            !is_quoted && text[start + at..].starts_with("}}")
        })?;
        from = start + end + 2;
        Some((start..from, &text[start + 3..start + end]))
    })
}

/// Names ignore case and blanks, and `a['b']` is `a.b`.
fn normalised(expression: &str) -> String {
    let dense: String = expression.split_whitespace().collect();
    let dotted = dense.replace("['", ".").replace("']", "").replace('[', ".");
    dotted.replace(']', "").to_ascii_lowercase()
}

/// Whether an expression yields text that anyone can set. `variables` are the names in `env` that
/// hold such text.
fn is_untrusted(expression: &str, variables: &FxHashSet<String>) -> bool {
    let [untrusted_fields, tests] = &*PATTERNS;
    let expression = normalised(expression);
    let values = tests.replace_all(&expression, " ");
    let mut names = values.split(|it: char| !it.is_alphanumeric() && !"_.-".contains(it));
    untrusted_fields.is_match(&values)
        || names.any(|it| {
            it.strip_prefix("env.")
                .is_some_and(|it| variables.contains(it))
        })
}
