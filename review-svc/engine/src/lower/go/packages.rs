//! Go: imports, and the `go.mod` that says which of them are the project's own.

use tree_sitter::Node as Syntax;

use super::state::Go;
use crate::ir::{Function, Lookup, NodeId};
use crate::{Language, LoweredFile};

/// The standard library's top-level directories. An import such as `net/http` never means a
/// project's directory of that name.
const STANDARD_DIRECTORIES: [&str; 19] = [
    "archive",
    "compress",
    "container",
    "crypto",
    "database",
    "debug",
    "encoding",
    "go",
    "hash",
    "html",
    "io",
    "log",
    "math",
    "mime",
    "net",
    "os",
    "path",
    "sync",
    "text",
];

pub fn is_manifest(path: &str) -> bool {
    path.rsplit('/').next() == Some("go.mod")
}

/// A file with no code, which gives its directory an import path.
pub fn lower_manifest(path: &str, text: &str) -> LoweredFile {
    let declared = text.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        (words.next() == Some("module")).then(|| words.next())?
    });
    LoweredFile {
        path: path.to_owned(),
        language: Some(Language::Go),
        module: path.rsplit_once('/').map_or("", |it| it.0).to_owned(),
        imported_as: declared.map(|it| it.trim_matches('"').to_owned()),
        functions: vec![Function::default()],
        identifiers: vec!["".into()],
        ..LoweredFile::default()
    }
}

impl Go<'_> {
    pub(super) fn import(&mut self, syntax: Syntax) -> NodeId {
        let path = self
            .builder
            .field_text(syntax, "path")
            .trim_matches(['"', '`']);
        let lookup = match path.split_once('/') {
            Some((first, _)) if STANDARD_DIRECTORIES.contains(&first) => Lookup::External,
            _ => Lookup::AfterAnyPrefix,
        };
        let name = without_versions(path);
        let module = self.builder.import(syntax, &name, path, lookup);
        match self.builder.field_text(syntax, "name") {
            "_" => self.builder.nothing(syntax),
            "." => {
                self.builder.file.wildcard_imports.push(module);
                self.builder.nothing(syntax)
            }
            "" => self.builder.bind(syntax, package_name(&name), module),
            alias => self.builder.bind(syntax, alias, module),
        }
    }
}

/// Removes a major version such as `/v2`, so that rules need one name for a module.
fn without_versions(path: &str) -> String {
    let is_version = |word: &str| {
        word.strip_prefix('v')
            .is_some_and(|it| it.parse::<u8>().is_ok())
    };
    let parts = path.split('/').enumerate().filter_map(|(position, part)| {
        match part.rsplit_once('.') {
            Some((name, suffix)) if is_version(suffix) => Some(name),
            // `v1` is always a package, as in `core/v1`: no module has that suffix.
            _ if position > 0 && part != "v1" && is_version(part) => None,
            _ => Some(part),
        }
    });
    parts.collect::<Vec<_>>().join("/")
}

/// A package's conventional name: `redis` for `github.com/redis/go-redis`.
fn package_name(path: &str) -> &str {
    let last = path.rsplit('/').next().unwrap_or(path);
    let last = last.trim_end_matches("-go").trim_end_matches(".go");
    last.rsplit(['-', '.']).next().unwrap_or(last)
}
