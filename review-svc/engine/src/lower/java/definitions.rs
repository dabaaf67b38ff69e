//! Java: imports, classes, methods and types.

use tree_sitter::Node as Syntax;

use super::handlers::{Handler, Parameter, Signature, returns_bodies};
use super::imports;
use super::state::Java;
use crate::ir::{Collects, FunctionKind, NodeId, Op};
use crate::lower::switches::field_contents;
use crate::lower::walk::{Lowering, child_of_kind, children, first_child};

impl<'a> Java<'a> {
    pub(super) fn import(&mut self, syntax: Syntax) -> NodeId {
        let spelling = first_child(syntax).map_or("", |it| self.builder.text(it));
        let words: Vec<_> = spelling.split('.').map(str::trim).collect();
        let (Some(name), None) = (words.last(), child_of_kind(syntax, "asterisk")) else {
            imports::wildcard(&mut self.builder, syntax, &words);
            return self.builder.nothing(syntax);
        };
        self.imported.insert(name);
        let value = imports::member(&mut self.builder, syntax, &words);
        self.builder.bind(syntax, name, value)
    }

    /// The class that a type names. `None` for an array, which does not have its element's methods.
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
            _ => imports::class_name(
                &mut self.builder,
                syntax,
                spelling.split('.').map(str::trim),
            ),
        }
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
        let is_controller = returns_bodies(&self.annotated_with(syntax));
        let outer = std::mem::replace(&mut self.is_controller, is_controller);
        let handler = std::mem::take(&mut self.handler);
        let body = body.map(|body| self.members(body));
        (self.is_controller, self.handler) = (outer, handler);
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
        let name = self.builder.field_text(syntax, "name");
        self.builder.begin_method(syntax, kind, name);
        self.builder.function().decorators = self.annotations(syntax);
        let returns = syntax.child_by_field_name("type");
        self.builder.function().returns = returns.and_then(|it| self.type_name(it));
        self.builder.function().private = self.has_modifier(syntax, "private");
        let parameters = field_contents(syntax, "parameters").into_iter();
        let signature = Signature {
            at: syntax,
            name,
            annotations: self.annotated_with(syntax),
            parameters: parameters.map(|it| self.parameter(it)).collect(),
            returns: self.builder.field_text(syntax, "type"),
            is_in_controller: self.is_controller,
            overrides: self.is_annotated(syntax, &["Override"]),
        };
        let Some(written) = syntax.child_by_field_name("body") else {
            let body = signature.statement(&mut self.builder);
            let method = self.builder.end_function(syntax, body);
            return signature.declare_statement(&mut self.builder, method);
        };
        let (handler, mut steps) = Handler::begin(&mut self.builder, &signature);
        let outer = std::mem::replace(&mut self.handler, handler);
        steps.push(match first_child(written) {
            Some(_) => self.lower(written),
            None => {
                (self.builder).empty_body(syntax.child_by_field_name("name").unwrap_or(written))
            }
        });
        self.handler = outer;
        let body = self.builder.block(written, steps);
        self.builder.end_function(syntax, Some(body))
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
        let outer = std::mem::take(&mut self.handler);
        let mut body = self.lower_field(syntax, "body");
        self.handler = outer;
        if syntax
            .child_by_field_name("body")
            .is_some_and(|it| it.kind() != "block")
        {
            body = self.builder.add(syntax, Op::Return(body));
        }
        self.builder.end_function(syntax, Some(body))
    }

    pub(super) fn parameter(&mut self, syntax: Syntax) -> Parameter<'a> {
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
        let written = self.annotated_with(syntax).into_iter();
        Parameter {
            name: text,
            type_name: self.builder.field_text(syntax, "type"),
            annotations: written.map(|it| (it.0, self.builder.text(it.1))).collect(),
        }
    }
}

fn holds_only_numbers(spelling: &str) -> bool {
    let element = ["List<", "Set<", "Collection<", "Optional<"]
        .iter()
        .find_map(|start| spelling.strip_prefix(start)?.strip_suffix('>'))
        .or_else(|| spelling.strip_suffix("[]"));
    matches!(element, Some("int" | "long" | "Integer" | "Long" | "UUID"))
}
