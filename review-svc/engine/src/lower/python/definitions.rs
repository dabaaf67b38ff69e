//! Python: imports, functions and classes.

use tree_sitter::Node as Syntax;

use super::state::Python;
use crate::ir::{Collects, FunctionKind, Lookup, NodeId, Op};
use crate::lower::walk::{Lowering, child_of_kind, children, field_children, first_child};

const COLLECTIONS: [&str; 5] = ["list", "List", "set", "Set", "Sequence"];
const SCALARS: [&str; 5] = ["int", "float", "UUID", "UUID4", "uuid.UUID"];

impl<'a> Python<'a> {
    pub(super) fn import(&mut self, syntax: Syntax) -> NodeId {
        let mut bindings = Vec::new();
        for imported in field_children(syntax, "name") {
            let (dotted, alias) = self.name_and_alias(imported);
            // `import a.b` binds `a`; `import a.b as c` binds `a.b`.
            let module = match alias {
                Some(_) => dotted,
                None => dotted.split('.').next().unwrap_or(dotted),
            };
            let value = self.module(imported, module);
            bindings.push(self.builder.bind(imported, alias.unwrap_or(module), value));
        }
        self.builder.block(syntax, bindings)
    }

    pub(super) fn import_from(&mut self, syntax: Syntax) -> NodeId {
        let dotted = self.builder.field_text(syntax, "module_name");
        let module = self.module(syntax, dotted);
        if child_of_kind(syntax, "wildcard_import").is_some() {
            self.builder.file.wildcard_imports.push(module);
        }
        let mut bindings = Vec::new();
        for imported in field_children(syntax, "name") {
            let (name, alias) = self.name_and_alias(imported);
            let value = self.builder.field(imported, module, name);
            bindings.push(self.builder.bind(imported, alias.unwrap_or(name), value));
        }
        self.builder.block(syntax, bindings)
    }

    fn name_and_alias(&self, imported: Syntax) -> (&'a str, Option<&'a str>) {
        match imported.child_by_field_name("alias") {
            Some(alias) => (
                self.builder.field_text(imported, "name"),
                Some(self.builder.text(alias)),
            ),
            None => (self.builder.text(imported), None),
        }
    }

    fn module(&mut self, at: Syntax, dotted: &str) -> NodeId {
        let dotted: String = dotted.split([' ', '\t', '\\', '\r', '\n']).collect();
        let name = dotted.trim_start_matches('.');
        let levels = dotted.len() - name.len();
        if levels == 0 {
            self.note_import(name);
            let key = name.replace('.', "/");
            return self.builder.import(at, name, &key, Lookup::UnderAnyRoot);
        }
        let mut parts: Vec<&str> = self.builder.directory().split('/').collect();
        parts.truncate(parts.len().saturating_sub(levels - 1));
        parts.extend(name.split('.'));
        parts.retain(|part| !part.is_empty());
        let key = parts.join("/");
        self.builder
            .import(at, &format!("./{key}"), &key, Lookup::Exact)
    }

    /// A function or a class, bound to its name.
    pub(super) fn definition(&mut self, syntax: Syntax, decorators: &[Syntax]) -> NodeId {
        let name = self.builder.field_text(syntax, "name");
        let value = match syntax.kind() {
            "class_definition" => self.class(syntax, name, decorators),
            _ => self.function(syntax, name, decorators),
        };
        self.builder.bind(syntax, name, value)
    }

    fn class(&mut self, syntax: Syntax, name: &str, decorators: &[Syntax]) -> NodeId {
        self.builder
            .begin_function(syntax, FunctionKind::Class, name);
        let bases = syntax.child_by_field_name("superclasses").map(children);
        let mut body: Vec<_> = decorators.iter().map(|it| self.lower_first(*it)).collect();
        for base in bases.unwrap_or_default() {
            let lowered = match base.kind() {
                "subscript" => self.lower_field(base, "value"),
                "keyword_argument" => {
                    body.push(self.lower_field(base, "value"));
                    continue;
                }
                _ => self.lower(base),
            };
            self.builder.function().decorators.push(lowered);
        }
        body.push(self.lower_field(syntax, "body"));
        body.extend(self.checked_data(syntax));
        body.extend(self.validated_fields(syntax));
        body.extend(self.generic_view(syntax));
        let body = self.builder.block(syntax, body);
        self.builder.end_function(syntax, Some(body))
    }

    fn function(&mut self, syntax: Syntax, name: &str, decorators: &[Syntax]) -> NodeId {
        let decorated = |ending: &str| {
            let mut spellings = decorators.iter().map(|it| self.builder.text(*it));
            spellings.any(|spelling| spelling.trim_end().ends_with(ending))
        };
        let (is_static, is_getter) = (decorated("staticmethod"), decorated("property"));
        let enclosing = self.builder.function().kind;
        let is_method = enclosing == FunctionKind::Class;
        let kind = match name {
            "__init__" if is_method => FunctionKind::Constructor,
            _ if is_method && is_getter => FunctionKind::Getter,
            _ => FunctionKind::Function,
        };
        self.builder.begin_function(syntax, kind, name);
        let returns = syntax.child_by_field_name("return_type");
        self.builder.function().returns = returns.map(|it| self.annotation(it));
        self.parameters(syntax);
        let decorators = self.decorators(decorators);
        let function = self.builder.function();
        function.decorators = decorators;
        function.has_receiver = is_method
            && !is_static
            && (function.parameters.first()).is_some_and(|it| it.collects == Collects::One);
        function.private = (name.starts_with('_') && !name.ends_with("__"))
            || !matches!(enclosing, FunctionKind::Class | FunctionKind::TopLevel);
        let mut steps = self.validated_parameters(syntax);
        steps.extend(self.typed_by_view(syntax, name));
        steps.push(self.lower_field(syntax, "body"));
        let statements = self.builder.block(syntax, steps);
        self.builder.end_function(syntax, Some(statements))
    }

    pub(super) fn lambda(&mut self, syntax: Syntax) -> NodeId {
        self.builder
            .begin_function(syntax, FunctionKind::Function, "");
        self.parameters(syntax);
        let value = self.lower_field(syntax, "body");
        let body = self.builder.add(syntax, Op::Return(value));
        self.builder.end_function(syntax, Some(body))
    }

    fn parameters(&mut self, function: Syntax) {
        let parameters = function.child_by_field_name("parameters").map(children);
        for parameter in parameters.unwrap_or_default() {
            let named = match parameter.kind() {
                "typed_parameter" => first_child(parameter),
                "default_parameter" | "typed_default_parameter" => {
                    parameter.child_by_field_name("name")
                }
                "keyword_separator" | "positional_separator" => None,
                _ => Some(parameter),
            };
            let Some(named) = named else { continue };
            let collects = match named.kind() {
                "list_splat_pattern" => Collects::Positions,
                "dictionary_splat_pattern" => Collects::Keywords,
                _ => Collects::One,
            };
            let name = self.builder.text(named).trim_start_matches('*');
            let annotation = parameter.child_by_field_name("type");
            let declared_type = match annotation {
                Some(annotation) => Some(self.annotation(annotation)),
                None => self.implied_type(named, name),
            };
            let default = parameter.child_by_field_name("value");
            let default = default.map(|it| self.lower(it));
            let annotations = annotation.map_or(Vec::new(), |it| self.metadata(it));
            let lowered = self.builder.parameter(named, name, collects);
            (lowered.default, lowered.annotations) = (default, annotations);
            self.builder.declare(name).declared_type = declared_type;
        }
    }

    /// What follows the type in `Annotated[T, ...]`.
    pub(super) fn metadata(&mut self, annotation: Syntax) -> Vec<NodeId> {
        let mut parts = first_child(annotation).map_or(Vec::new(), children);
        if !(parts.first()).is_some_and(|it| self.builder.text(*it).ends_with("Annotated")) {
            return Vec::new();
        } else if let [_, listed] = parts[..] {
            parts.splice(1.., children(listed));
        }
        let rest = parts.into_iter().skip(2);
        rest.map(|it| self.annotation(it)).collect()
    }

    /// Lowers `Annotated[T, Depends(f)]` as a value that may be either part, so that an alias of it
    /// keeps both.
    pub(super) fn annotated_alias(&mut self, subscript: Syntax) -> Option<NodeId> {
        let outer = self.builder.field_text(subscript, "value");
        outer.ends_with("Annotated").then_some(())?;
        let parts = field_children(subscript, "subscript");
        let &[declared, metadata] = &parts[..] else {
            return None;
        };
        let (declared, metadata) = (self.annotation(declared), self.lower(metadata));
        let either = self.builder.nothing(subscript);
        Some(
            self.builder
                .add(subscript, Op::If(either, declared, metadata)),
        )
    }

    /// The type that an annotation names, looking through `Optional[T]` and `T | None`.
    pub(super) fn annotation(&mut self, mut syntax: Syntax) -> NodeId {
        loop {
            let inner = match syntax.kind() {
                "type" | "type_parameter" => first_child(syntax),
                // `int | str` can hold text, so it must not count as `int`.
                "union_type" | "binary_operator" => {
                    let mut types = children(syntax);
                    types.retain(|it| self.builder.text(*it) != "None");
                    let admits_text =
                        |it: &Syntax| matches!(self.builder.text(*it), "str" | "bytes" | "Any");
                    types
                        .first()
                        .copied()
                        .filter(|_| !types.iter().any(admits_text))
                }
                "generic_type" | "subscript" => {
                    let parts = children(syntax);
                    let outer = parts.first().map_or("", |it| self.builder.text(*it));
                    // A collection of numbers is as harmless as one number.
                    let inner = parts.get(1).map_or("", |it| self.builder.text(*it));
                    let wraps = outer.ends_with("Optional")
                        || outer.ends_with("Annotated")
                        || (parts.len() == 2
                            && COLLECTIONS.contains(&outer)
                            && SCALARS.contains(&inner.trim_matches(['[', ']'])));
                    parts.get(usize::from(wraps)).copied()
                }
                "identifier" | "attribute" | "call" => return self.lower(syntax),
                _ => None,
            };
            match inner {
                Some(inner) => syntax = inner,
                None => return self.builder.nothing(syntax),
            }
        }
    }
}
