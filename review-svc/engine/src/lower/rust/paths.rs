//! Rust: modules, imports, paths and types.

use tree_sitter::Node as Syntax;

use super::state::Rust;
use crate::ir::{Lookup, NodeId};
use crate::lower::switches::field_contents;
use crate::lower::walk::{Lowering, children, first_child};

/// The most parts of a path that are read.
const MAXIMUM_PARTS: usize = 16;

/// Generic types that stand for their first argument.
const WRAPPERS: [&str; 13] = [
    "Option",
    "Box",
    "Arc",
    "Rc",
    "Mutex",
    "RwLock",
    "State",
    "Data",
    "Extension",
    "Query",
    "Path",
    "Form",
    "Json",
];

const SCALARS: [&str; 16] = [
    "u16", "u32", "u64", "u128", "usize", "i8", "i16", "i32", "i64", "i128", "isize", "f32", "f64",
    "bool", "u8", "Uuid",
];

impl<'a> Rust<'a> {
    /// The words of a path, without any generic arguments.
    pub(super) fn words(&self, mut syntax: Syntax) -> Vec<&'a str> {
        let mut words = Vec::new();
        while words.len() < MAXIMUM_PARTS {
            let inner = match syntax.kind() {
                "scoped_identifier" | "scoped_type_identifier" => {
                    words.push(self.builder.field_text(syntax, "name"));
                    syntax.child_by_field_name("path")
                }
                "generic_type"
                | "generic_type_with_turbofish"
                | "bracketed_type"
                | "qualified_type" => first_child(syntax),
                _ => {
                    words.push(self.builder.text(syntax));
                    None
                }
            };
            let Some(inner) = inner else { break };
            syntax = inner;
        }
        words.reverse();
        words
    }

    /// The path with its first word replaced by what that was imported as.
    fn expanded(&self, words: &[&'a str]) -> Vec<&'a str> {
        let imported = words.first().and_then(|it| self.imports.get(it));
        let mut words = imported.map_or(words.to_vec(), |start| [start, &words[1..]].concat());
        words.truncate(MAXIMUM_PARTS);
        words
    }

    pub(super) fn path(&mut self, syntax: Syntax) -> NodeId {
        match self.words(syntax)[..] {
            ["Self"] => self.builder.name(syntax, self.own_type),
            [name] => self.builder.name(syntax, name),
            ref words => self.absolute_path(syntax, &self.expanded(words)),
        }
    }

    fn absolute_path(&mut self, at: Syntax, words: &[&str]) -> NodeId {
        let climbed = words.iter().take_while(|it| **it == "super").count();
        let start = match words.first().copied().unwrap_or_default() {
            "Self" => self.builder.name(at, self.own_type),
            "crate" | "self" | "super" => {
                let key = self.module_key(words);
                (self.builder).import(at, &format!("./{key}"), &key, Lookup::Exact)
            }
            first if first.starts_with(char::is_uppercase) => self.builder.name(at, first),
            library => self.builder.import(at, library, library, Lookup::External),
        };
        let rest = words.iter().skip(climbed.max(1));
        rest.fold(start, |object, word| self.builder.field(at, object, word))
    }

    pub(super) fn import(&mut self, syntax: Syntax) -> NodeId {
        let written = syntax.child_by_field_name("argument").unwrap_or(syntax);
        let (mut pending, mut bindings) = (vec![(Vec::new(), written)], Vec::new());
        while let Some((mut words, part)) = pending.pop() {
            let named = match part.kind() {
                "use_list" => None,
                "use_wildcard" => first_child(part),
                "extern_crate_declaration" => part.child_by_field_name("name"),
                "scoped_use_list" | "use_as_clause" => part.child_by_field_name("path"),
                _ => Some(part),
            };
            words.extend(named.map(|it| self.words(it)).unwrap_or_default());
            words.truncate(MAXIMUM_PARTS);
            if words.len() > 1 {
                words.pop_if(|it| *it == "self");
            }
            match part.kind() {
                "use_list" => {
                    pending.extend(children(part).into_iter().map(|it| (words.clone(), it)))
                }
                "scoped_use_list" => {
                    pending.extend(part.child_by_field_name("list").map(|it| (words, it)))
                }
                "use_wildcard" => self.import_all(part, &self.expanded(&words)),
                _ => {
                    let name = match self.builder.field_text(part, "alias") {
                        "" => words.last().copied().unwrap_or_default(),
                        alias => alias,
                    };
                    let words = self.expanded(&words);
                    let value = self.absolute_path(part, &words);
                    bindings.push(self.builder.bind(part, name, value));
                    // After `use anyhow::anyhow`, `anyhow::Error` still starts from the crate.
                    if words.first() != Some(&name) {
                        self.imports.insert(name, words);
                    }
                }
            }
        }
        self.builder.block(syntax, bindings)
    }

    fn import_all(&mut self, at: Syntax, words: &[&str]) {
        let local = ["crate", "self", "super"];
        let (own, rest) = words.split_at(words.iter().take_while(|it| local.contains(it)).count());
        let module = if own.is_empty() {
            (self.builder).import(at, &rest.join("/"), "", Lookup::External)
        } else {
            let key = format!("{}/{}", self.module_key(own), rest.join("/"));
            let key = key.trim_matches('/');
            (self.builder).import(at, &format!("./{key}"), key, Lookup::Exact)
        };
        self.builder.file.wildcard_imports.push(module);
    }

    /// The module that a path means by starting with `crate`, `self` or some `super`s.
    fn module_key(&self, words: &[&str]) -> String {
        let mut key: Vec<_> = self.builder.file.module.split('/').collect();
        let climbed = words.iter().take_while(|it| **it == "super").count();
        key.truncate(match key.iter().rposition(|it| *it == "src") {
            Some(source) if words[0] == "crate" => source + 1,
            None if words[0] == "crate" => return self.builder.directory().to_owned(),
            _ => (key.len()).saturating_sub(climbed.saturating_sub(self.inline_modules)),
        });
        key.join("/")
    }

    pub(super) fn module(&mut self, syntax: Syntax) -> NodeId {
        let name = self.builder.field_text(syntax, "name");
        let Some(body) = syntax.child_by_field_name("body") else {
            self.imports.insert(name, vec!["self", name]);
            return self.builder.nothing(syntax);
        };
        self.imports.insert(name, vec!["self"]);
        self.inline_modules += 1;
        let items = self.lower(body);
        self.inline_modules -= 1;
        items
    }

    /// The type that a declaration names, through references and wrappers. Numbers are `<scalar>`.
    pub(super) fn type_name(&mut self, written: Option<Syntax>) -> Option<NodeId> {
        let mut syntax = written?;
        loop {
            let last = self.words(syntax).pop().unwrap_or_default();
            let is_scalar = |it: &Syntax| SCALARS.contains(&self.builder.text(*it));
            syntax = match syntax.kind() {
                _ if SCALARS.contains(&last) => break,
                "tuple_type" if children(syntax).iter().all(is_scalar) => break,
                "reference_type" => syntax.child_by_field_name("type")?,
                "generic_type" if WRAPPERS.contains(&last) => {
                    field_contents(syntax, "type_arguments").pop()?
                }
                "generic_type" | "type_identifier" | "scoped_type_identifier"
                    if last != "String" =>
                {
                    return Some(self.path(syntax));
                }
                _ => return None,
            };
        }
        Some(self.builder.global(syntax, "<scalar>"))
    }
}
