//! JavaScript: imports and exports. CommonJS and ES modules both fill the variable `exports`.

use rustc_hash::FxHashSet;
use tree_sitter::Node as Syntax;

use super::chains::arguments_of;
use super::expressions::member_name;
use super::state::JavaScript;
use super::syntax::is_function;
use crate::ir::{DEFAULT_EXPORT, FunctionId, Lookup, NodeId, Op};
use crate::lower::walk::{Lowering, child_of_kind, children, field_children, first_child};

pub const EXPORTS: &str = "exports";
const EXTENSIONS: [&str; 8] = [".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"];
/// The usual aliases for a project's source directory.
const ROOT_ALIASES: [&str; 5] = ["@/", "~/", "#/", "#", "$"];

impl<'a> JavaScript<'a> {
    pub(super) fn begin_module(&mut self, root: Syntax) -> NodeId {
        self.builder.file.module = without_index(&self.builder.file.module).to_owned();
        self.builder.file.exports = Some(self.builder.declare_top_level(EXPORTS));
        let empty = self.builder.add(root, Op::Map(Box::default()));
        self.builder.bind(root, EXPORTS, empty)
    }

    pub(super) fn end_module(&mut self, root: Syntax) -> Vec<NodeId> {
        let mut statements = Vec::new();
        if let Some(alias) = self.exports.alias.take() {
            let value = self.builder.name(root, alias);
            statements.push(self.builder.bind(root, EXPORTS, value));
        }
        let mut exported = FxHashSet::default();
        for (outer, inner) in std::mem::take(&mut self.exports.names) {
            let value = self.builder.name(root, inner);
            statements.push(self.export_value(root, outer, value));
            exported.insert(inner);
        }
        // Under `"use server"`, clients call what the file exports.
        let are_server_actions = self.has_server_directive(root);
        for (name, id) in self.named_functions.clone() {
            if are_server_actions && exported.contains(name) {
                let decorator = self.builder.global(root, "<server-action>");
                self.builder.file.functions[id.index()]
                    .decorators
                    .push(decorator);
            }
        }
        statements
    }

    /// The module that a specifier means.
    pub(super) fn module(&mut self, at: Syntax, specifier: &str) -> NodeId {
        let specifier = specifier.strip_prefix("node:").unwrap_or(specifier);
        if specifier.starts_with('.') {
            let path = joined(self.builder.directory(), specifier);
            let key = module_key(&path);
            return self
                .builder
                .import(at, &format!("./{key}"), key, Lookup::Exact);
        }
        let key = module_key(specifier);
        match ROOT_ALIASES
            .iter()
            .find_map(|alias| key.strip_prefix(alias))
        {
            Some(key) => (self.builder).import(at, &format!("./{key}"), key, Lookup::UnderAnyRoot),
            None if key.contains('/') => self.builder.import(at, key, key, Lookup::Aliased),
            None => self.builder.import(at, specifier, key, Lookup::Aliased),
        }
    }

    /// What `require` is given: a literal, or a path that is built from `__dirname` and literals.
    pub(super) fn specifier(&self, written: Syntax) -> Option<String> {
        let is_path_call = |it: Syntax| {
            matches!(
                self.builder.field_text(it, "function"),
                "path.join" | "path.resolve"
            )
        };
        let (mut parts, mut separator) = (vec![written], "/");
        if is_path_call(written) {
            parts = arguments_of(written);
        }
        if let [sum] = parts[..]
            && self.builder.field_text(sum, "operator") == "+"
        {
            (parts, separator) = (children(sum), "");
        }
        match parts.split_first()? {
            (start, rest) if self.builder.text(*start) == "__dirname" => {
                let texts = rest.iter().map(|it| self.literal_text(*it));
                Some(format!(
                    "./{}",
                    texts.collect::<Option<Vec<_>>>()?.join(separator)
                ))
            }
            _ => self.literal_text(written),
        }
    }

    /// Notes where the names in `const names = require("library")` come from.
    pub(super) fn note_required(&mut self, target: Syntax, value: Syntax) {
        if self.builder.field_text(value, "function") == "require"
            && let [specifier] = arguments_of(value)[..]
        {
            let names = self.declared_names(target);
            self.note_library(names, specifier);
        }
    }

    fn note_library(&mut self, names: Vec<&'a str>, specifier: Syntax) {
        let library = self.builder.text(specifier).trim_matches(['"', '\'']);
        self.libraries
            .extend(names.into_iter().map(|it| (it, library)));
    }

    fn source_module(&mut self, statement: Syntax) -> Option<NodeId> {
        let source = statement.child_by_field_name("source")?;
        let specifier = self.literal_text(source)?;
        Some(self.module(source, &specifier))
    }

    pub(super) fn import(&mut self, syntax: Syntax) -> NodeId {
        if let Some(clause) = child_of_kind(syntax, "import_require_clause")
            && let Some(name) = first_child(clause)
            && let Some(module) = self.source_module(clause)
        {
            return self.builder.bind(clause, self.builder.text(name), module);
        }
        let Some(module) = self.source_module(syntax) else {
            return self.other(syntax);
        };
        let mut names = Vec::new();
        for part in (child_of_kind(syntax, "import_clause").map(children)).unwrap_or_default() {
            match part.kind() {
                "named_imports" => {
                    for specifier in children(part) {
                        let (name, alias) = self.name_and_alias(specifier);
                        let value = self.builder.field(specifier, module, member_name(name));
                        names.push((specifier, alias, value));
                    }
                }
                "namespace_import" => {
                    let name = first_child(part).map_or("", |it| self.builder.text(it));
                    names.push((part, name, module));
                }
                _ => {
                    let value = self.builder.field(part, module, DEFAULT_EXPORT);
                    names.push((part, self.builder.text(part), value));
                }
            }
        }
        let source = syntax.child_by_field_name("source").unwrap_or(syntax);
        self.note_library(names.iter().map(|it| it.1).collect(), source);
        let bindings = names
            .into_iter()
            .map(|it| self.builder.bind(it.0, it.1, it.2));
        let steps = std::iter::once(module).chain(bindings).collect();
        self.builder.block(syntax, steps)
    }

    fn name_and_alias(&self, specifier: Syntax) -> (&'a str, &'a str) {
        let word = |field| {
            self.builder
                .field_text(specifier, field)
                .trim_matches(['"', '\''])
        };
        match word("alias") {
            "" => (word("name"), word("name")),
            alias => (word("name"), alias),
        }
    }

    pub(super) fn export(&mut self, syntax: Syntax) -> NodeId {
        let decorators = field_children(syntax, "decorator").into_iter();
        let mut steps: Vec<_> = decorators.map(|it| self.lower(it)).collect();
        let is_default = child_of_kind(syntax, "default").is_some();
        if let Some(declaration) = syntax.child_by_field_name("declaration") {
            steps.push(self.lower(declaration));
            for name in self.declared_names(declaration) {
                self.export_variable(if is_default { "default" } else { name }, name);
            }
        } else if let Some(value) = syntax.child_by_field_name("value") {
            let value = match is_function(value) {
                true => self.function(value, "default"),
                false => self.lower(value),
            };
            steps.push(self.export_value(syntax, "default", value));
        } else if let Some(clause) = child_of_kind(syntax, "export_clause") {
            let module = self.source_module(syntax);
            for specifier in children(clause) {
                let (name, alias) = self.name_and_alias(specifier);
                match module {
                    Some(module) => {
                        let value = self.builder.field(specifier, module, member_name(name));
                        steps.push(self.export_value(specifier, alias, value));
                    }
                    None => self.export_variable(alias, name),
                }
            }
        } else if let Some(module) = self.source_module(syntax) {
            steps.push(
                match child_of_kind(syntax, "namespace_export").and_then(first_child) {
                    Some(name) => self.export_value(syntax, self.builder.text(name), module),
                    None => self.export_all(syntax, module),
                },
            );
        } else if child_of_kind(syntax, "=").is_some() {
            let value = self.lower_first(syntax);
            steps.push(self.replace_exports(syntax, first_child(syntax), value));
        } else {
            steps.push(self.other(syntax));
        }
        self.builder.block(syntax, steps)
    }

    fn export_variable(&mut self, outer: &'a str, inner: &'a str) {
        self.used_as_values.insert(inner);
        self.exports.names.push((outer, inner));
    }

    fn export_value(&mut self, at: Syntax, name: &str, value: NodeId) -> NodeId {
        let exports = self.read_exports(at);
        let field = self.builder.field(at, exports, member_name(name));
        self.builder.assign(at, field, value)
    }

    /// `export * from "x"`. The module's own exports win.
    pub(super) fn export_all(&mut self, at: Syntax, module: NodeId) -> NodeId {
        let own = self.read_exports(at);
        let all = self
            .builder
            .add(at, Op::Map([(None, module), (None, own)].into()));
        let target = self.read_exports(at);
        self.builder.assign(at, target, all)
    }

    /// TypeScript's `namespace`, as an object of what it exports.
    pub(super) fn namespace(&mut self, syntax: Syntax) -> NodeId {
        let Some(body) = syntax.child_by_field_name("body") else {
            return self.builder.nothing(syntax);
        };
        let outside = std::mem::take(&mut self.exports.names);
        let value = self.scoped(|this| {
            let mut steps = this.statements(body);
            let names = std::mem::replace(&mut this.exports.names, outside).into_iter();
            let entries = names.map(|(outer, inner)| {
                (
                    Some(this.builder.string(body, outer)),
                    this.builder.name(body, inner),
                )
            });
            let op = Op::Map(entries.collect());
            steps.push(this.builder.add(body, op));
            this.builder.block(body, steps)
        });
        self.builder
            .bind(syntax, self.builder.field_text(syntax, "name"), value)
    }

    pub(super) fn is_exports(&self, syntax: Syntax) -> bool {
        matches!(self.builder.text(syntax), EXPORTS | "module.exports")
    }

    fn is_at_top_level(&self) -> bool {
        self.builder.scopes.function() == FunctionId(0)
    }

    pub(super) fn read_exports(&mut self, at: Syntax) -> NodeId {
        let alias = self.exports.alias.filter(|_| self.is_at_top_level());
        self.builder.name(at, alias.unwrap_or(EXPORTS))
    }

    /// `module.exports = value`.
    pub(super) fn replace_exports(
        &mut self,
        at: Syntax,
        written: Option<Syntax>,
        value: NodeId,
    ) -> NodeId {
        if self.is_at_top_level()
            && let Some(written) = written
            && !self.is_exports(written.child_by_field_name("left").unwrap_or(written))
        {
            self.exports.alias =
                (written.kind() == "identifier").then(|| self.builder.text(written));
        }
        let target = self.builder.name(at, EXPORTS);
        self.builder.assign(at, target, value)
    }

    /// `var name = module.exports`, with or without `= value` after it.
    pub(super) fn note_exports_alias(&mut self, name: &'a str, value: Syntax) {
        let assigned = value.child_by_field_name("left");
        let assigned = assigned.filter(|_| value.kind() == "assignment_expression");
        if self.is_at_top_level() && self.is_exports(assigned.unwrap_or(value)) {
            self.exports.alias = Some(name);
        }
    }
}

/// Where a relative path leads from a directory.
pub fn joined(directory: &str, path: &str) -> String {
    let mut parts = Vec::new();
    for part in directory.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

pub fn module_key(path: &str) -> &str {
    let stem = EXTENSIONS.iter().find_map(|it| path.strip_suffix(it));
    without_index(stem.unwrap_or(path))
}

/// A directory's `index` file is imported as the directory.
fn without_index(key: &str) -> &str {
    match key {
        "index" => "",
        _ => key.strip_suffix("/index").unwrap_or(key),
    }
}
