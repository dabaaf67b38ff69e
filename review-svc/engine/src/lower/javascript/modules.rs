//! JavaScript: imports and exports.

use tree_sitter::Node as Syntax;

use super::{EXPORTS, Script};
use crate::ir::{DEFAULT_EXPORT, Lookup, NodeId, Op};
use crate::lower::walk::{Lowering, child_of_kind, children};

const EXTENSIONS: [&str; 8] = [".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"];

/// Prefixes that build tools commonly map to the project's source root.
const ROOT_ALIASES: [&str; 5] = ["@/", "~/", "#/", "$", "src/"];

/// A directory stands for its `index` file.
pub fn key_of(path: &str) -> &str {
    match path {
        "index" => "",
        _ => path.strip_suffix("/index").unwrap_or(path),
    }
}

impl Script<'_> {
    /// The module that a string literal names.
    pub(super) fn module(&mut self, literal: Syntax) -> NodeId {
        let spelling = crate::lower::literal::unescape(
            self.builder.text(literal).trim_matches(['"', '\'', '`']),
        );
        let bare = EXTENSIONS
            .iter()
            .find_map(|it| spelling.strip_suffix(it))
            .unwrap_or(&spelling);
        if let Some(rest) = ROOT_ALIASES.iter().find_map(|it| bare.strip_prefix(it)) {
            return self.builder.import(
                literal,
                &format!("./{rest}"),
                key_of(rest),
                Lookup::UnderAnyRoot,
            );
        } else if !bare.starts_with('.') {
            return self.builder.import(
                literal,
                bare.trim_start_matches("node:"),
                "",
                Lookup::External,
            );
        }
        let mut parts = Vec::new();
        for part in self.builder.directory().split('/').chain(bare.split('/')) {
            match part {
                "" | "." => {}
                ".." => drop(parts.pop()),
                _ => parts.push(part),
            }
        }
        let key = parts.join("/");
        self.builder
            .import(literal, &format!("./{key}"), key_of(&key), Lookup::Exact)
    }

    pub(super) fn import(&mut self, syntax: Syntax) -> NodeId {
        let required = child_of_kind(syntax, "import_require_clause");
        let Some(source) = required.unwrap_or(syntax).child_by_field_name("source") else {
            return self.other(syntax);
        };
        let module = self.module(source);
        let clause = required.or_else(|| child_of_kind(syntax, "import_clause"));
        let mut bindings = vec![module];
        for part in clause.map(children).unwrap_or_default() {
            match part.kind() {
                "identifier" => {
                    let value = self.builder.field(part, module, DEFAULT_EXPORT);
                    bindings.push(self.builder.bind(part, self.builder.text(part), value));
                }
                "namespace_import" => {
                    let name = children(part)
                        .first()
                        .map_or("", |it| self.builder.text(*it));
                    bindings.push(self.builder.bind(part, name, module));
                }
                "named_imports" => {
                    for specifier in children(part) {
                        let (name, alias) = self.specifier(specifier);
                        let value = self.builder.field(specifier, module, &name);
                        bindings.push(self.builder.bind(specifier, &alias, value));
                    }
                }
                _ => {}
            }
        }
        self.builder.block(syntax, bindings)
    }

    /// `name as alias`.
    fn specifier(&self, specifier: Syntax) -> (String, String) {
        let [name, alias] =
            ["name", "alias"].map(|field| match self.builder.field_text(specifier, field) {
                "default" => DEFAULT_EXPORT,
                other => other.trim_matches(['"', '\'']),
            });
        (
            name.to_owned(),
            if alias.is_empty() { name } else { alias }.to_owned(),
        )
    }

    pub(super) fn export(&mut self, syntax: Syntax) -> NodeId {
        let module = syntax
            .child_by_field_name("source")
            .map(|it| self.module(it));
        let is_default = child_of_kind(syntax, "default").is_some();
        let mut steps = Vec::new();
        if let Some(declaration) = syntax.child_by_field_name("declaration") {
            steps.push(self.lower(declaration));
            let declared = match declaration.kind() {
                "lexical_declaration" | "variable_declaration" => children(declaration),
                kind if kind.contains("function_declaration") || kind.contains("class") => {
                    vec![declaration]
                }
                _ => Vec::new(),
            };
            for name in declared
                .iter()
                .filter_map(|it| it.child_by_field_name("name"))
            {
                let text = self.builder.text(name);
                let value = self.builder.name(name, text);
                steps.push(self.export_as(
                    name,
                    if is_default { DEFAULT_EXPORT } else { text },
                    value,
                ));
            }
        } else if let Some(clause) = child_of_kind(syntax, "export_clause") {
            for specifier in children(clause) {
                let (name, alias) = self.specifier(specifier);
                let value = match module {
                    Some(module) => self.builder.field(specifier, module, &name),
                    None => self.builder.name(specifier, &name),
                };
                steps.push(self.export_as(specifier, &alias, value));
            }
        } else if let Some(module) = module {
            let namespace =
                child_of_kind(syntax, "namespace_export").and_then(|it| it.named_child(0));
            let exports = self.builder.name(syntax, EXPORTS);
            steps.push(match namespace {
                Some(name) => self.export_as(name, self.builder.text(name), module),
                None => {
                    let both = self
                        .builder
                        .add(syntax, Op::Map([(None, module), (None, exports)].into()));
                    self.builder.assign(syntax, exports, both)
                }
            });
        } else {
            let value = self.lower_optional(syntax, children(syntax).pop());
            steps.push(self.export_as(syntax, DEFAULT_EXPORT, value));
        }
        self.builder.block(syntax, steps)
    }

    fn export_as(&mut self, at: Syntax, name: &str, value: NodeId) -> NodeId {
        let exports = self.builder.name(at, EXPORTS);
        let target = self.builder.field(at, exports, name);
        self.builder.assign(at, target, value)
    }
}
