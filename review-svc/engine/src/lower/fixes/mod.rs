//! Prepares the fixes that need the syntax tree. `docs/fixes.md` lists them.
//!
//! Lowering has a file's text but not its findings, and the solver has the findings but not the
//! text. So each call of a known shape gets [`Candidate`]s here. The report attaches one to a
//! finding if the rule, the resolved callee and the data fit.

mod assignments;
mod built_string;
mod code;
mod commands;
mod formats;
mod jdbc;
pub(crate) mod library;
mod literals;
mod markup;
mod origin;
mod queries;
mod read_string;
mod shell;
mod sql;
mod write_string;

use std::cell::Cell;

use tree_sitter::Tree;

use self::code::Code;
use self::library::{LIBRARIES, Repair};
pub(crate) use self::markup::has_tag;
pub(super) use self::markup::{escaped_output, filtered_output, unmarked_output};
pub(super) use self::queries::mapper_parameters;
use super::words::words;
use crate::ir::{Candidate, Evidence, Flaw};
use crate::{Language, LoweredFile};

/// Fixes that copy code are made only in these files. In a page's scripts the template tags have
/// been blanked, so a copy would lose them.
const SCRIPT_EXTENSIONS: [&str; 8] = ["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx"];

pub fn record(file: &mut LoweredFile, language: Language, text: &str, tree: &Tree) {
    let (language, root) = (language.family(), tree.root_node());
    if file.incomplete.is_some() || root.has_error() || !LIBRARIES.knows(language) {
        return;
    }
    let work = Cell::new(0);
    let code = Code {
        language,
        text,
        root,
        work: &work,
    };
    let extension = file.path.rsplit('.').next().unwrap_or_default();
    let is_copyable = language != Language::JavaScript || SCRIPT_EXTENSIONS.contains(&extension);
    let mut echoes = false;
    for (at, word) in words(text) {
        match (language, word) {
            (Language::JavaScript, "innerHTML") => file.fixes.extend(markup::inner_html(code, at)),
            (Language::Php, "echo" | "print") => echoes = true,
            _ if is_copyable => record_call(code, at, word, &mut file.fixes),
            _ => {}
        }
    }
    match language {
        Language::Php if echoes || text.contains("<?=") => file.fixes.extend(markup::echoes(code)),
        Language::Ruby => file.fixes.extend(commands::backticks(code)),
        Language::Java => file.fixes.extend(queries::mapper_annotations(code)),
        _ => {}
    }
}

/// Adds a candidate for each library that has a call named `word`, which is at `at`.
fn record_call(code: Code, at: usize, word: &str, found: &mut Vec<Candidate>) {
    let numbers = LIBRARIES.with_call(code.language, word);
    let is_called = || {
        code.language == Language::Ruby
            || code.text[at + word.len()..]
                .trim_start()
                .starts_with(['(', '<'])
    };
    let Some(call) = (!numbers.is_empty() && is_called())
        .then(|| code.call_named_at(at))
        .flatten()
    else {
        return;
    };
    for &number in numbers {
        let library = &LIBRARIES.all[number];
        let candidate = match &library.repair {
            Repair::Bind(binding) => queries::bind(code, &call, library.argument, binding),
            Repair::Escape(escape) => queries::escape(code, &call, library.argument, escape),
            Repair::List(list) => commands::list(code, &call, library.argument, list),
            Repair::Quote(quote) => commands::quote(code, &call, library.argument, quote),
            Repair::Append { flaw, text } => append(code, &call, library.argument, *flaw, text),
        };
        found.extend(candidate.map(|it| {
            Candidate {
                library: Some(number),
                declared: (call.receiver.and_then(|it| code.declared_type(it)))
                    .map(|it| format!("{it}.{word}").into()),
                ..it
            }
        }));
    }
}

/// Adds an option, written as `name=value`, to a call that does not have it.
fn append(code: Code, call: &code::Call, at: usize, flaw: Flaw, text: &str) -> Option<Candidate> {
    let (name, _) = text.split_once('=')?;
    let is_given = |it| {
        let written = code.text_of(it);
        written.starts_with('*') || code.keyword(it).is_some_and(|it| it.0 == name)
    };
    let positional = call.arguments.iter();
    let positional = positional.filter(|it| code.keyword(**it).is_none());
    if positional.count() > at || call.arguments.iter().copied().any(is_given) {
        return None;
    }
    let edits = vec![code::after(*call.arguments.last()?, format!(", {text}"))];
    Some(Candidate::new(
        flaw,
        code::span(call.node),
        Evidence::Any,
        edits,
    ))
}
