//! Rewrites a pattern as code that the language's grammar can parse.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::Language;

/// Replaces `$` in metavariables, because most grammars do not let a name start with `$`.
pub const SIGIL: char = 'µ';

/// An ellipsis can be written as a comment or as a name. Every combination is tried for this many
/// ellipses.
const FREE_ELLIPSES: usize = 6;

/// The code to put before and after a pattern so that it parses. Most grammars accept an expression
/// only in a statement, and a method only in a class.
pub fn wrappers(language: Language) -> &'static [(&'static str, &'static str)] {
    const BARE: (&str, &str) = ("", "\n");
    const CLASS: (&str, &str) = ("class C {\n", "\n}\n");
    match language {
        Language::Java | Language::CSharp => &[("class C { void f() { ", "; } }"), BARE, CLASS],
        Language::JavaScript | Language::TypeScript => &[BARE, CLASS, ("(", ")")],
        Language::Kotlin => &[("fun f() { ", "\n}"), BARE, CLASS],
        Language::C => &[("void f() { ", "; }"), BARE],
        Language::Cpp => &[("void f() { ", "; }"), BARE, ("class C {\n", "\n};")],
        Language::Go => &[
            ("package p\nfunc f() { _ = ", "\n}"),
            ("package p\nfunc f() {\n", "\n}"),
            BARE,
        ],
        Language::Rust => &[("fn f() { ", "; }"), BARE],
        Language::Php => &[
            ("<?php ", ";"),
            ("<?php class C {\n", "\n}"),
            ("<?php [", "];"),
        ],
        Language::Python | Language::Ruby | Language::Bash => &[BARE],
    }
}

/// A pattern, cut at its ellipses.
pub struct Pieces<'a> {
    /// For each ellipsis: the code before it, and its name if it is `$$$NAME`.
    ellipses: Vec<(&'a str, &'a str)>,
    rest: &'a str,
}

impl<'a> Pieces<'a> {
    pub fn new(code: &'a str) -> Self {
        static ELLIPSIS: LazyLock<Regex> = LazyLock::new(|| {
            let string = r#""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"#;
            Regex::new(&format!(r"{string}|\.{{3}}|\${{3}}[A-Z0-9_]*")).expect("it is valid")
        });
        let (mut ellipses, mut start) = (Vec::new(), 0);
        for found in ELLIPSIS.find_iter(code) {
            let (before, after) = (&code[..found.start()], &code[found.end()..]);
            // Not the dots of `f(...list)`, `f(list...)` or `1...9`.
            let stands_alone = !before
                .ends_with(|it: char| it.is_alphanumeric() || "_)]".contains(it))
                && !after.starts_with(|it: char| !it.is_whitespace() && !",)]};:|".contains(it));
            let name = match found.as_str() {
                "..." if stands_alone => Some(""),
                other => other.strip_prefix("$$$"),
            };
            if let Some(name) = name {
                ellipses.push((&code[start..found.start()], name));
                start = found.end();
            }
        }
        let rest = &code[start..];
        Self { ellipses, rest }
    }

    /// Ways to write the pattern as code. A comment fits in most places where an ellipsis can stand,
    /// and a name in the others, such as `if (...)`.
    pub fn candidates(&self, language: Language) -> impl Iterator<Item = String> {
        let has_comments = !matches!(language, Language::Python | Language::Ruby | Language::Bash);
        let mut choices: Vec<usize> = match has_comments {
            true => (0..1 << self.ellipses.len().min(FREE_ELLIPSES)).collect(),
            false => vec![usize::MAX],
        };
        choices.sort_by_key(|it| it.count_ones());
        choices.into_iter().flat_map(move |as_names| {
            let code = self.spell(as_names);
            let plain = rewrite_metavariables(&code, language, false);
            let marked =
                Some(rewrite_metavariables(&code, language, true)).filter(|it| *it != plain);
            std::iter::once(plain).chain(marked)
        })
    }

    /// `as_names` has one bit for each ellipsis: set to write it as a name, clear for a comment.
    fn spell(&self, as_names: usize) -> String {
        let (mut code, mut owes_comma) = (String::new(), false);
        let push = |code: &mut String, piece: &str, owes_comma: bool| {
            let shorter = piece.trim_start().strip_prefix(',').filter(|_| owes_comma);
            code.push_str(shorter.unwrap_or(piece));
        };
        for (at, (before, name)) in self.ellipses.iter().enumerate() {
            push(&mut code, before, std::mem::take(&mut owes_comma));
            if as_names >> at.min(FREE_ELLIPSES) & 1 == 1 {
                code += &format!("µµµ{name}");
                continue;
            }
            match code.trim_end().strip_suffix(',') {
                Some(shorter) => code.truncate(shorter.len()),
                None => owes_comma = true,
            }
            code += &format!("/*µµµ{name}*/");
        }
        push(&mut code, self.rest, owes_comma);
        code
    }
}

/// Rewrites metavariables as identifiers. With `marked`, they also get the `$` of a PHP variable or
/// the capital of a Ruby class, where the grammar may need that. In a shell, `$NAME` already parses
/// as a node, even in a string, so it is rewritten only with `marked`.
fn rewrite_metavariables(code: &str, language: Language, marked: bool) -> String {
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
        let keyword = r"\b(?:class|module|function|new|extends)\s+|->|::|[\w$]";
        Regex::new(&format!(r"({keyword})??(\$+)([A-Z_][A-Z0-9_]*)\b")).expect("it is valid")
    });
    let replace = |found: &Captures| {
        let (before, name) = (found.get(1).map_or("", |it| it.as_str()), &found[3]);
        let is_superglobal = language == Language::Php && name.starts_with('_') && name != "_";
        let is_expansion =
            language == Language::Bash && !marked && &found[2] == "$" && !name.starts_with('_');
        if before.chars().count() == 1 || is_superglobal || is_expansion {
            return found[0].to_owned();
        }
        let follows = code[found.get_match().end()..].trim_start();
        let mark = match language {
            Language::Php if marked && before.is_empty() && !follows.starts_with('$') => "$",
            Language::Ruby if marked && before.starts_with(['c', 'm']) => "Q",
            _ => "",
        };
        let sigils = SIGIL.to_string().repeat(found[2].len());
        [before, mark, &sigils, name].concat()
    };
    VARIABLE.replace_all(code, replace).into_owned()
}
