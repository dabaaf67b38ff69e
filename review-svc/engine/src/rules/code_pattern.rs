//! Patterns written as code, matched on the syntax tree by ast-grep.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use ast_grep_core::matcher::{MatcherExt, PatternBuilder};
use ast_grep_core::tree_sitter::{LanguageExt, StrDoc};
use ast_grep_core::{AstGrep, Matcher, Pattern, PatternError};

use crate::ir::Mark;
use crate::language::is_tsx;
use crate::lower::MAXIMUM_DEPTH;
use crate::{Language, Span};

/// Building and matching a pattern recurse as deep as it is, so its size is bounded.
const MAXIMUM_PATTERN_BYTES: usize = 1000;
const PARSE_TIME: Duration = Duration::from_secs(10);

pub struct CodePattern {
    grammar: Grammar,
    pattern: Pattern,
    purpose: Purpose,
    /// The metavariable whose match counts, instead of the whole pattern's.
    variable: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub enum Purpose {
    Rule(usize),
    Mark(Mark),
}

impl CodePattern {
    /// One pattern for each of the language's grammars.
    pub fn compile(
        language: Language,
        code: &str,
        purpose: Purpose,
        variable: Option<&str>,
    ) -> Result<Vec<Self>, String> {
        if code.len() > MAXIMUM_PATTERN_BYTES {
            return Err(format!(
                "a pattern can be {MAXIMUM_PATTERN_BYTES} bytes long at most"
            ));
        }
        let mut compiled = Vec::new();
        for tsx in [false, true] {
            let grammar = Grammar { language, tsx };
            if (!tsx || language == Language::TypeScript)
                && let Some(pattern) = grammar.pattern(code)
            {
                let name = variable.map(|it| it.trim_start_matches('$').to_owned());
                if let Some(name) = &name
                    && !pattern.defined_vars().contains(name.as_str())
                {
                    return Err(format!("the pattern has no `${name}`"));
                }
                compiled.push(Self {
                    grammar,
                    pattern,
                    purpose,
                    variable: name,
                });
            }
        }
        if compiled.is_empty() {
            let name = language.name();
            return Err(format!(
                "the pattern is not one {name} expression or statement"
            ));
        }
        Ok(compiled)
    }
}

impl std::fmt::Debug for CodePattern {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "CodePattern({:?})", self.purpose)
    }
}

/// Every match of every pattern, in one walk.
pub fn find(
    patterns: &[CodePattern],
    language: Language,
    path: &str,
    text: &str,
    tree: &tree_sitter::Tree,
) -> Result<Vec<(Purpose, Span)>, String> {
    let tsx = language == Language::TypeScript && is_tsx(path);
    let grammar = Grammar { language, tsx };
    let patterns: Vec<_> = (patterns.iter().filter(|it| it.grammar == grammar))
        .map(|it| (it, it.pattern.potential_kinds()))
        .collect();
    if patterns.is_empty() {
        return Ok(Vec::new());
    }
    let (src, tree) = (text.to_owned(), tree.clone());
    if is_too_deep(&tree) {
        return Err("the code is nested too deeply for the rules' code patterns".into());
    }
    let document = AstGrep::doc(StrDoc {
        src,
        lang: grammar,
        tree,
    });
    let mut found = Vec::new();
    for node in document.root().dfs().filter(|node| node.is_named()) {
        let kind = usize::from(node.kind_id());
        for (code, kinds) in &patterns {
            if kinds.as_ref().is_none_or(|kinds| kinds.contains(kind))
                && let Some(matched) = code.pattern.match_node(node.clone())
            {
                let bound = matched.get_env();
                let nodes = match &code.variable {
                    None => vec![node.clone()],
                    Some(name) => (bound.get_match(name).map(|it| vec![it.clone()]))
                        .unwrap_or_else(|| bound.get_multiple_matches(name)),
                };
                found.extend(nodes.iter().map(|it| (code.purpose, Span::new(it.range()))));
            }
        }
    }
    Ok(found)
}

/// ast-grep compares the uses of a repeated metavariable by recursion.
fn is_too_deep(tree: &tree_sitter::Tree) -> bool {
    let (mut cursor, mut depth) = (tree.walk(), 0);
    while depth <= 10 * MAXIMUM_DEPTH {
        if cursor.goto_first_child() {
            depth += 1;
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return false;
            }
            depth -= 1;
        }
    }
    true
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Grammar {
    language: Language,
    tsx: bool,
}

impl Grammar {
    fn path(self) -> &'static str {
        if self.tsx { "pattern.tsx" } else { "pattern" }
    }

    /// Most grammars accept an expression only inside a statement, and some only inside a
    /// function, so the code is parsed there and its own node is selected.
    fn pattern(self, code: &str) -> Option<Pattern> {
        let code = ast_grep_core::Language::pre_process_pattern(&self, code.trim());
        let (before, after) = match self.language {
            Language::Java | Language::CSharp => ("class C { void f() { ", "; } }"),
            Language::Kotlin => ("fun f() { ", "\n}"),
            Language::C | Language::Cpp => ("void f() { ", "; }"),
            Language::Go => ("package p\nfunc f() { _ = ", "\n}"),
            Language::Rust => ("fn f() { ", "; }"),
            Language::Php => ("<?php ", ";"),
            _ => ("", ""),
        };
        let in_context = || {
            let source = [before, &code, after].concat();
            let tree = self.parse(&source).ok()?.tree;
            let (start, end) = (before.len(), before.len() + code.len());
            let node = tree
                .root_node()
                .named_descendant_for_byte_range(start, end)?;
            let is_whole = node.byte_range() == (start..end) && !before.is_empty();
            is_whole.then(|| Pattern::contextual(&source, node.kind(), self).ok())?
        };
        in_context().or_else(|| Pattern::try_new(&code, self).ok())
    }

    fn parse(self, source: &str) -> Result<StrDoc<Self>, String> {
        let parsed = crate::parse(
            self.language,
            self.path(),
            source,
            Instant::now() + PARSE_TIME,
        );
        let tree = parsed.map_err(|error| error.to_string())?;
        if tree.root_node().has_error() {
            return Err("syntax error".into());
        }
        Ok(StrDoc {
            src: source.to_owned(),
            lang: self,
            tree,
        })
    }
}

impl ast_grep_core::Language for Grammar {
    /// Respells metavariables with a letter where `$` cannot start a name.
    fn pre_process_pattern<'q>(&self, query: &'q str) -> Cow<'q, str> {
        let respell = |(at, character)| {
            let name = query[at..].trim_start_matches('$');
            let is_variable = character == '$'
                && (name.starts_with(|it: char| it.is_ascii_uppercase() || it == '_')
                    || query[..query.len() - name.len()].ends_with("$$$"));
            let is_superglobal = self.language == Language::Php && name.starts_with('_');
            if is_variable && !is_superglobal {
                self.expando_char()
            } else {
                character
            }
        };
        Cow::Owned(query.char_indices().map(respell).collect())
    }

    fn expando_char(&self) -> char {
        match self.language {
            Language::JavaScript | Language::TypeScript | Language::Java | Language::Bash => '$',
            _ => 'µ',
        }
    }

    fn kind_to_id(&self, kind: &str) -> u16 {
        self.get_ts_language().id_for_node_kind(kind, true)
    }

    fn field_to_id(&self, field: &str) -> Option<u16> {
        self.get_ts_language()
            .field_id_for_name(field)
            .map(|id| id.get())
    }

    fn build_pattern(&self, builder: &PatternBuilder) -> Result<Pattern, PatternError> {
        builder.build(|source| self.parse(source))
    }
}

impl LanguageExt for Grammar {
    fn get_ts_language(&self) -> tree_sitter::Language {
        self.language.grammar(self.path())
    }
}
