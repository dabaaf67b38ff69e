//! Fixes for command injection: a command line becomes a list of arguments, or its values are
//! quoted.

use tree_sitter::Node as Syntax;

use super::assignments::statement_of;
use super::built_string::{HOLE, Hole, Piece};
use super::code::{self, Call, Code, Edits, ancestors, is_function};
use super::library::{LIBRARIES, List, Quote, Repair, fill, is_listed};
use super::literals;
use super::origin::StringOrigin;
use super::shell::{self, Line, Word};
use crate::ir::{Candidate, Evidence, Flaw};
use crate::lower::walk::children;
use crate::lower::words::name_parts;
use crate::{Language, Span};

const SHELLS: [&str; 5] = ["sh", "bash", "/bin/sh", "/bin/bash", "/usr/bin/bash"];

/// Splits the command line into words, and says what evidence the fix needs. An unquoted value may
/// be meant as several arguments, unless it comes from a taint source.
fn read<'a>(code: Code<'a>, origin: &StringOrigin<'a>) -> Option<(Line, Evidence)> {
    let line = shell::split(&origin.built.text)?;
    let bare = line.words.iter().filter(|it| !it.is_quoted);
    let is_alone = |it: &Word| {
        origin.built.text[it.inside.clone()]
            .chars()
            .all(|it| it == HOLE)
    };
    let has_lone_value = bare.clone().any(is_alone);
    let bare: Vec<_> = bare
        .flat_map(|it| origin.built.holes_in(&it.inside))
        .collect();
    let is_several = |hole: &&Hole<'a>| {
        let last = name_parts(code.text_of(hole.value))
            .pop()
            .unwrap_or_default();
        is_listed(&LIBRARIES.words.several_arguments, last) || origin.is_composed(code, **hole)
    };
    let evidence = match (bare.is_empty(), has_lone_value) {
        (true, _) => Evidence::Any,
        (false, false) => Evidence::Followed,
        (false, true) => Evidence::Direct,
    };
    (!bare.iter().any(is_several)).then_some((line, evidence))
}

/// The position of the argument whose text is `written`, ignoring spaces.
fn argument_like(code: Code, call: &Call, written: &str) -> Option<usize> {
    let mut arguments = call.arguments.iter();
    arguments.position(|it| code.text_of(*it).replace(' ', "") == written)
}

pub fn list<'a>(
    code: Code<'a>,
    call: &Call<'a>,
    position: usize,
    list: &List,
) -> Option<Candidate> {
    let origin = StringOrigin::find(code, call, position)?;
    let (line, evidence) = read(code, &origin).filter(|it| it.0.is_plain)?;
    let (built, later) = (&origin.built, &call.arguments[position + 1..]);
    let is_harmless = |it: &Syntax<'a>| match code.keyword(*it) {
        Some((name, _)) => name != "executable",
        None => {
            let written = code.text_of(*it);
            code.is_callback(*it)
                || (matches!(it.kind(), "object" | "pair")
                    && !written.contains("shell")
                    && !written.contains("..."))
        }
    };
    if !later.iter().all(is_harmless) || (list.splits && line.words.iter().any(|it| it.is_quoted)) {
        return None;
    }
    let words: Vec<_> = line
        .words
        .iter()
        .map(|word| match &built.text[word.inside.clone()] {
            text if text.contains(HOLE) => built.part(code, &word.inside),
            text => literals::write(code.language, text, built),
        })
        .collect();
    let parts = [
        ("program", &*words[0]),
        ("arguments", &words[1..].join(", ")),
        ("all", &words.join(", ")),
    ];
    let written = fill(&list.written, &parts);

    let mut edits = match origin.statement {
        None if !list.after_shell => vec![(origin.span(), written)],
        Some(_) if code.language == Language::Python => {
            vec![(code::span(origin.expression), written)]
        }
        // The list is several arguments, so it cannot stay in the variable.
        _ => moved(code, call, &origin, list, &written)?,
    };
    if let Some(option) = &list.without {
        let at = argument_like(code, call, option)?;
        let range = call.arguments[at.checked_sub(1)?].end_byte()..call.arguments[at].end_byte();
        edits.push((Span::new(range), String::new()));
    }
    if let Some(name) = &list.rename {
        edits.push((code::span(call.name), name.clone()));
        if call.receiver.is_none() {
            edits.extend(import_beside(code, code.text_of(call.name), name)?);
        }
    }
    Some(Candidate::new(
        Flaw::CommandInjection,
        origin.span(),
        evidence,
        edits,
    ))
}

/// Writes the list into the call, replacing any `"sh", "-c"`, and removes the variable that held
/// the command.
fn moved<'a>(
    code: Code<'a>,
    call: &Call<'a>,
    origin: &StringOrigin<'a>,
    list: &List,
    written: &str,
) -> Option<Edits> {
    let mut start = origin.argument.start_byte();
    if list.after_shell {
        let [.., shell, option, _] = call.arguments[..] else {
            return None;
        };
        if !SHELLS.contains(&code.text_of(shell).trim_matches('"'))
            || code.text_of(option) != "\"-c\""
        {
            return None;
        }
        start = shell.start_byte();
    }
    let (program, arguments) = written.split_at(written.find(", ")?);
    let mut program = program.to_owned();
    let mut edits = Edits::from_iter(origin.tidy_fmt(code, arguments, &mut program));
    edits.push((
        Span::new(start..origin.argument.end_byte()),
        program + arguments,
    ));
    if origin.statement.is_some() {
        let is_unchanged_at_call = origin
            .built
            .holes
            .iter()
            .all(|it| origin.is_unchanged_at_call(code, it.value));
        edits.push(origin.removal(code).filter(|_| is_unchanged_at_call)?);
    }
    Some(edits)
}

/// JavaScript: imports the function `new` from the module that `old` is imported from.
fn import_beside(code: Code, old: &str, new: &str) -> Option<Edits> {
    let uses: Vec<_> = code.mentions(old, code.root).take(4).collect();
    let imported = *uses.first()?;
    let statement = imported.parent().and_then(statement_of);
    if let Some(statement) = statement.filter(|it| it.parent() == Some(code.root)) {
        // `const exec = require("child_process").exec`.
        let written = code.text_of(statement);
        let is_plain = written.matches(old).count() == 2
            && written.trim_end_matches(';').ends_with(&format!(".{old}"));
        let is_free = code.mentions(new, code.root).next().is_none();
        return (is_plain && is_free).then(|| match uses.len() {
            3 => vec![(code::span(statement), written.replace(old, new))],
            _ => vec![code::after(
                statement,
                format!("\n{}", written.replace(old, new)),
            )],
        });
    }
    let entry = match imported.kind() {
        "shorthand_property_identifier_pattern" => imported,
        _ => imported
            .parent()
            .filter(|it| it.kind() == "import_specifier" && code.text_of(*it) == old)?,
    };
    let names = entry.parent()?;
    let is_global = !ancestors(names).any(is_function);
    match code.mentions(new, code.root).next() {
        _ if !is_global => None,
        Some(_) => children(names)
            .iter()
            .any(|it| code.text_of(*it) == new)
            .then(Vec::new),
        None if uses.len() == 2 => Some(vec![(code::span(entry), new.to_owned())]),
        None => Some(vec![code::after(entry, format!(", {new}"))]),
    }
}

pub fn quote<'a>(
    code: Code<'a>,
    call: &Call<'a>,
    position: usize,
    quote: &Quote,
) -> Option<Candidate> {
    if let Some(option) = &quote.with {
        argument_like(code, call, option)?;
    }
    // With more arguments, Ruby runs no shell.
    let is_option = |it: &Syntax| it.kind() == "pair";
    if code.language == Language::Ruby && !call.arguments.iter().skip(1).all(is_option) {
        return None;
    }
    quoted(code, &StringOrigin::find(code, call, position)?, quote)
}

fn quoted<'a>(code: Code<'a>, origin: &StringOrigin<'a>, quote: &Quote) -> Option<Candidate> {
    let (line, evidence) = read(code, origin)?;
    let (built, mut changes) = (&origin.built, Vec::new());
    let escaped = |range| {
        vec![Piece::Code(fill(
            &quote.written,
            &[("value", &built.part(code, range))],
        ))]
    };
    let holes = built.text.match_indices(HOLE).map(|(at, _)| at..at + 1);
    let holes: Vec<_> = holes.collect();
    for word in &line.words {
        let inside = holes.iter().filter(|it| word.inside.contains(&it.start));
        match word.is_quoted {
            true if inside.clone().next().is_none() => {}
            true => changes.push((
                word.inside.start - 1..word.inside.end + 1,
                escaped(&word.inside),
            )),
            false => changes.extend(inside.map(|it| (it.clone(), escaped(it)))),
        }
    }
    let mut text = built.rewrite(code.language, changes);
    if origin.expression.kind() == "subshell" {
        text = format!("`{}`", text.strip_prefix('"')?.strip_suffix('"')?);
    }
    let mut edits = origin.replace(code, text, str::to_owned);
    if let Some(module) = &quote.import {
        edits.extend(import(code, module)?);
    }
    Some(Candidate::new(
        Flaw::CommandInjection,
        origin.span(),
        evidence,
        edits,
    ))
}

/// Ruby's `` `ping #{host}` ``.
pub fn backticks(code: Code) -> Vec<Candidate> {
    let candidate = |at| {
        let node = code.start_at(at).filter(|it| it.kind() == "subshell")?;
        let number = *LIBRARIES.with_call(code.language, "`").first()?;
        let Repair::Quote(quote) = &LIBRARIES.all[number].repair else {
            return None;
        };
        quoted(code, &StringOrigin::of(code, node)?, quote)
    };
    code.text
        .match_indices('`')
        .filter_map(|it| candidate(it.0))
        .collect()
}

/// Python and Ruby: adds an import before the file's first statement, unless it is there already.
/// `None` if the file uses the module's name for something else.
fn import(code: Code, module: &str) -> Option<Edits> {
    let line = match code.language {
        Language::Python => format!("import {module}"),
        _ => format!("require \"{module}\""),
    };
    let statements = children(code.root);
    if statements
        .iter()
        .any(|it| code.text_of(*it).replace('\'', "\"") == line)
    {
        return Some(Vec::new());
    }
    let must_lead = |it: &&Syntax| {
        it.kind() == "future_import_statement"
            || (it.kind() == "expression_statement"
                && it.named_child(0).is_some_and(literals::is_literal))
    };
    let first = statements.iter().find(|it| !must_lead(it))?;
    let is_free =
        code.mentions(module, code.root).next().is_none() && first.start_position().column == 0;
    is_free.then(|| vec![code::before(*first, line + "\n")])
}
