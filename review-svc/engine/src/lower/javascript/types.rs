//! TypeScript: types, enumerations and casts.

use tree_sitter::Node as Syntax;

use super::state::JavaScript;
use crate::ir::{Argument, NodeId, Op};
use crate::lower::walk::{Lowering, children, field_children, first_child};

/// The elements of a longer tuple are not tracked separately.
const MAXIMUM_TUPLE: usize = 16;

/// The decorators of class-validator that admit no free text.
const SCALAR_CHECKS: [&str; 14] = [
    "IsAlpha",
    "IsAlphanumeric",
    "IsBoolean",
    "IsDate",
    "IsDateString",
    "IsEnum",
    "IsHexadecimal",
    "IsIn",
    "IsInt",
    "IsMongoId",
    "IsNumber",
    "IsNumberString",
    "IsPositive",
    "IsUUID",
];

/// The decorators whose protection depends on their arguments, or on the sink.
const OTHER_CHECKS: [&str; 5] = ["IsEmail", "IsFQDN", "IsIP", "Matches", "Validate"];

impl JavaScript<'_> {
    /// The value, with the type that its declaration gives it.
    pub(super) fn annotated(&mut self, declaration: Syntax, value: NodeId) -> NodeId {
        match self.declared_type(declaration) {
            Some(declared) => self.builder.add(declaration, Op::Typed(value, declared)),
            None => value,
        }
    }

    pub(super) fn cast(&mut self, syntax: Syntax) -> NodeId {
        let (value, named) = match (syntax.kind(), &children(syntax)[..]) {
            ("as_expression", &[value, named]) | (_, &[named, value]) => (value, Some(named)),
            (_, &[value]) => (value, None),
            _ => return self.other(syntax),
        };
        let value = self.lower(value);
        match named.and_then(|it| self.named_type(it)) {
            Some(named) => self.builder.add(syntax, Op::Typed(value, named)),
            None => value,
        }
    }

    pub(super) fn field_type(&mut self, field: Syntax, decorators: &[Syntax]) -> Option<NodeId> {
        let has_any = |checks: &[&str]| {
            let mut calls = decorators.iter().filter_map(|it| first_child(*it));
            calls.any(|it| checks.contains(&self.builder.field_text(it, "function")))
        };
        match (has_any(&SCALAR_CHECKS), has_any(&OTHER_CHECKS)) {
            (true, _) => Some(self.builder.global(field, "<scalar>")),
            (_, true) => Some(self.builder.global(field, "<checked>")),
            _ => self.declared_type(field),
        }
    }

    fn declared_type(&mut self, declaration: Syntax) -> Option<NodeId> {
        self.named_type(declaration.child_by_field_name("type")?)
    }

    /// The compiler enforces a parameter's type, so a type that cannot hold free text becomes
    /// `<scalar>`. That does not apply to a variable, a cast, or a parameter that a framework fills
    /// without a converting pipe.
    pub(super) fn parameter_type(&mut self, parameter: Syntax) -> Option<NodeId> {
        let annotation = parameter.child_by_field_name("type")?;
        let is_scalar = match field_children(parameter, "decorator")[..] {
            [] => self.is_scalar(annotation),
            ref decorators => decorators.iter().any(|it| self.has_scalar_pipe(*it)),
        };
        match is_scalar {
            true => Some(self.builder.global(annotation, "<scalar>")),
            false => self.named_type(annotation),
        }
    }

    /// Notes the length of `...name: [A, B]`, so that spreading it keeps its elements apart.
    pub(super) fn note_tuple(&mut self, parameter: Syntax, name: &str) {
        let written = parameter.child_by_field_name("type").and_then(first_child);
        if let Some(tuple) = written.filter(|it| it.kind() == "tuple_type")
            && tuple.named_child_count() <= MAXIMUM_TUPLE
            && !self.builder.text(tuple).contains("...")
            && let Some(variable) = self.builder.find(name)
        {
            self.tuples.insert(variable, children(tuple).len());
        }
    }

    /// The elements of `...name`, if that is such a tuple.
    pub(super) fn spread_tuple(&mut self, spread: Syntax) -> Option<Vec<Argument>> {
        let name = self.builder.text(spread).strip_prefix("...")?;
        let length = *self.tuples.get(&self.builder.find(name)?)?;
        let elements = (0..).take(length).map(|position| {
            let tuple = self.builder.name(spread, name);
            let position = self.builder.add(spread, Op::Integer(position));
            Argument::positional(self.builder.add(spread, Op::Index(tuple, position)))
        });
        Some(elements.collect())
    }

    /// The type of what a function returns, or of what its promise gives.
    pub(super) fn result_type(&mut self, function: Syntax) -> Option<NodeId> {
        let mut written = first_child(function.child_by_field_name("return_type")?)?;
        if self.builder.field_text(written, "name") == "Promise" {
            written = first_child(written.child_by_field_name("type_arguments")?)?;
        }
        match self.is_scalar(written) {
            true => Some(self.builder.global(written, "<scalar>")),
            false => self.named_type(written),
        }
    }

    fn is_scalar(&self, annotation: Syntax) -> bool {
        let mut pending = vec![annotation];
        while let Some(part) = pending.pop() {
            match part.kind() {
                "type_annotation" | "union_type" | "array_type" => pending.extend(children(part)),
                "literal_type" => {}
                _ if matches!(
                    self.builder.text(part),
                    "number" | "boolean" | "bigint" | "Date"
                ) => {}
                _ if self.enumerations.contains(self.builder.text(part)) => {}
                _ => return false,
            }
        }
        true
    }

    /// The class or library type that a type names, looking through arguments and unions.
    fn named_type(&mut self, mut syntax: Syntax) -> Option<NodeId> {
        loop {
            syntax = match syntax.kind() {
                "type_annotation" | "type_arguments" | "generic_type" | "union_type"
                | "intersection_type" | "parenthesized_type" => first_child(syntax)?,
                "type_identifier" => {
                    return Some(self.builder.name(syntax, self.builder.text(syntax)));
                }
                "nested_type_identifier" => {
                    let module = self.lower_field(syntax, "module");
                    let name = self.builder.field_text(syntax, "name");
                    return Some(self.builder.field(syntax, module, name));
                }
                _ => return None,
            };
        }
    }

    /// An interface or a type alias only shadows any global of its name.
    pub(super) fn type_declaration(&mut self, syntax: Syntax) -> NodeId {
        let name = self.builder.field_text(syntax, "name");
        let before = self.builder.function().variables.len();
        self.builder.declare(name);
        let nothing = self.builder.nothing(syntax);
        // A value may share its name with a type.
        match self.builder.function().variables.len() > before {
            true => self.builder.bind(syntax, name, nothing),
            false => nothing,
        }
    }

    pub(super) fn enumeration(&mut self, syntax: Syntax) -> NodeId {
        self.enumerations
            .insert(self.builder.field_text(syntax, "name"));
        let members = syntax.child_by_field_name("body").map(children);
        let entries = members.unwrap_or_default().into_iter().map(|member| {
            let key = self.key(member.child_by_field_name("name").unwrap_or(member));
            (Some(key), self.lower_field(member, "value"))
        });
        let op = Op::Map(entries.collect());
        let value = self.builder.add(syntax, op);
        self.builder
            .bind(syntax, self.builder.field_text(syntax, "name"), value)
    }
}
