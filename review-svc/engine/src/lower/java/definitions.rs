//! Java: imports, classes, methods and types.

use tree_sitter::Node as Syntax;

use super::Java;
use crate::ir::{Collects, FunctionKind, Lookup, NodeId, Op};
use crate::lower::walk::{Lowering, child_of_kind, children, first_child};

/// The most parts of a qualified name that are read.
const MAXIMUM_NAME_PARTS: usize = 24;

impl Java<'_> {
    /// By convention, a package's name ends where the first capital starts.
    pub(super) fn import(&mut self, syntax: Syntax) -> NodeId {
        let spelling = first_child(syntax).map_or("", |it| self.builder.text(it));
        let words: Vec<_> = spelling
            .split('.')
            .map(str::trim)
            .take(MAXIMUM_NAME_PARTS)
            .collect();
        let is_wildcard = child_of_kind(syntax, "asterisk").is_some();
        let class = words
            .iter()
            .position(|it| it.starts_with(char::is_uppercase));
        let (package, members) = words.split_at(if is_wildcard {
            words.len()
        } else {
            class.unwrap_or(words.len() - 1)
        });
        let key = package.join("/");
        let module = self.builder.import(syntax, &key, &key, Lookup::Exact);
        let Some(name) = members.last() else {
            self.builder.file.wildcard_imports.push(module);
            return self.builder.nothing(syntax);
        };
        self.imported.insert(name);
        let value = members.iter().fold(module, |object, word| {
            self.builder.field(syntax, object, word)
        });
        self.builder.bind(syntax, name, value)
    }

    /// The class that a type names. An array has none, since it is not its element.
    pub(super) fn type_name(&mut self, syntax: Syntax) -> Option<NodeId> {
        let spelling = self.builder.text(syntax).split('<').next()?;
        match syntax.kind() {
            _ if holds_only_numbers(self.builder.text(syntax)) => {
                Some(self.builder.global(syntax, "Number"))
            }
            "array_type" | "void_type" => None,
            _ if matches!(spelling, "var" | "Object" | "String" | "char" | "byte") => None,
            "integral_type" | "floating_point_type" | "boolean_type" => {
                Some(self.builder.global(syntax, "Number"))
            }
            _ => {
                let mut words = spelling.split('.').map(str::trim).take(MAXIMUM_NAME_PARTS);
                let first = words.next()?;
                // A package is never a variable, though one may share its name.
                let start = match first.starts_with(char::is_uppercase) {
                    true => self.builder.name(syntax, first),
                    false => self.unscoped_name(syntax, first),
                };
                Some(words.fold(start, |object, word| {
                    self.builder.field(syntax, object, word)
                }))
            }
        }
    }

    pub(super) fn unscoped_name(&mut self, at: Syntax, name: &str) -> NodeId {
        let identifier = self.builder.identifier(name);
        self.builder.add(at, Op::Free(identifier))
    }

    pub(super) fn named_class(&mut self, syntax: Syntax) -> NodeId {
        let name = self.builder.field_text(syntax, "name");
        self.builder.declare(name).fixed = true;
        let mut bases = Vec::new();
        for clause in children(syntax) {
            match clause.kind() {
                "superclass" => bases.extend(first_child(clause)),
                "super_interfaces" | "extends_interfaces" => {
                    bases.extend(first_child(clause).into_iter().flat_map(children))
                }
                _ => {}
            }
        }
        let class = self.class(syntax, name, &bases, syntax.child_by_field_name("body"));
        self.builder.bind(syntax, name, class)
    }

    pub(super) fn class(
        &mut self,
        syntax: Syntax,
        name: &str,
        bases: &[Syntax],
        body: Option<Syntax>,
    ) -> NodeId {
        self.builder
            .begin_function(syntax, FunctionKind::Class, name);
        self.builder.function().decorators =
            bases.iter().filter_map(|it| self.type_name(*it)).collect();
        if syntax.kind() == "enum_declaration" {
            let base = self.builder.global(syntax, "java.lang.Enum");
            self.builder.function().decorators.push(base);
        }
        self.generated_members(syntax, body);
        let is_controller = self.is_annotated(syntax, &["RestController", "ResponseBody"]);
        let outer = std::mem::replace(&mut self.is_controller, is_controller);
        let body = body.map(|body| self.members(body));
        self.is_controller = outer;
        self.builder.end_function(syntax, body)
    }

    /// Inner classes come first, since fields may have their types.
    pub(super) fn members(&mut self, body: Syntax) -> NodeId {
        let mut members = children(body);
        members.sort_by_key(|it| it.child_by_field_name("body").is_none());
        let members = members.into_iter().map(|it| self.lower(it)).collect();
        self.builder.block(body, members)
    }

    pub(super) fn enum_constant(&mut self, syntax: Syntax) -> NodeId {
        let mut steps = vec![self.lower_field(syntax, "arguments")];
        if let Some(body) = syntax.child_by_field_name("body") {
            steps.push(self.class(syntax, "", &[], Some(body)));
        }
        let (name, nothing) = (
            self.builder.field_text(syntax, "name"),
            self.builder.nothing(syntax),
        );
        self.builder.declare(name).fixed = true;
        steps.push(self.builder.bind(syntax, name, nothing));
        self.builder.block(syntax, steps)
    }

    /// A static method has a receiver too: its class.
    pub(super) fn method(&mut self, syntax: Syntax) -> NodeId {
        let is_constructor = syntax.kind() == "constructor_declaration";
        let kind = if is_constructor {
            FunctionKind::Constructor
        } else {
            FunctionKind::Function
        };
        self.builder
            .begin_function(syntax, kind, self.builder.field_text(syntax, "name"));
        self.builder.receiver(syntax);
        self.builder.function().decorators = self.method_annotations(syntax);
        let returns = syntax.child_by_field_name("type");
        self.builder.function().returns = returns.and_then(|it| self.type_name(it));
        let modifiers = child_of_kind(syntax, "modifiers");
        self.builder.function().private = modifiers
            .and_then(|it| child_of_kind(it, "private"))
            .is_some();
        for parameter in syntax
            .child_by_field_name("parameters")
            .map(children)
            .unwrap_or_default()
        {
            self.parameter(parameter);
        }
        let body = syntax
            .child_by_field_name("body")
            .map(|body| match first_child(body) {
                Some(_) => self.lower(body),
                // Rules can ask for a method that does nothing, such as a certificate check.
                None => {
                    let empty = self.builder.global(
                        syntax.child_by_field_name("name").unwrap_or(body),
                        "<empty>",
                    );
                    self.builder.add(body, Op::Return(empty))
                }
            });
        self.builder.end_function(syntax, body)
    }

    pub(super) fn lambda(&mut self, syntax: Syntax) -> NodeId {
        self.builder
            .begin_function(syntax, FunctionKind::Function, "");
        self.builder.function().private = true;
        let listed = syntax.child_by_field_name("parameters");
        let parameters = listed.map(|it| {
            if it.kind() == "identifier" {
                vec![it]
            } else {
                children(it)
            }
        });
        for parameter in parameters.unwrap_or_default() {
            self.parameter(parameter);
        }
        let mut body = self.lower_field(syntax, "body");
        if syntax
            .child_by_field_name("body")
            .is_some_and(|it| it.kind() != "block")
        {
            body = self.builder.add(syntax, Op::Return(body));
        }
        self.builder.end_function(syntax, Some(body))
    }

    pub(super) fn parameter(&mut self, syntax: Syntax) -> String {
        let declarator = child_of_kind(syntax, "variable_declarator");
        let name = declarator
            .unwrap_or(syntax)
            .child_by_field_name("name")
            .unwrap_or(syntax);
        let collects = if declarator.is_some() {
            Collects::Positions
        } else {
            Collects::One
        };
        let (annotations, text) = (self.annotations(syntax), self.builder.text(name));
        self.builder.parameter(name, text, collects).annotations = annotations;
        self.declare(syntax, text);
        text.to_owned()
    }
}

fn holds_only_numbers(spelling: &str) -> bool {
    let element = ["List<", "Set<", "Collection<", "Optional<"]
        .iter()
        .find_map(|start| spelling.strip_prefix(start)?.strip_suffix('>'))
        .or_else(|| spelling.strip_suffix("[]"));
    matches!(element, Some("int" | "long" | "Integer" | "Long" | "UUID"))
}
