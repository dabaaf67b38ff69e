//! JavaScript: functions, classes and type annotations.

use rustc_hash::FxHashMap;
use tree_sitter::Node as Syntax;

use super::{Declares, Script};
use crate::ir::{Collects, FunctionId, FunctionKind, NodeId, Op};
use crate::lower::builder::RECEIVER;
use crate::lower::walk::{Lowering, child_of_kind, children, field_children, first_child};

/// The names that come before `.prototype.`: functions that serve as classes.
pub fn prototype_owners(source: &str) -> FxHashMap<&str, Option<FunctionId>> {
    let owners = source.match_indices(".prototype.").map(|(at, _)| {
        let before = &source[..at];
        let start = before.trim_end_matches(|it: char| it.is_alphanumeric() || "_$".contains(it));
        (&before[start.len()..], None)
    });
    owners.collect()
}

fn is_function(syntax: Syntax) -> bool {
    matches!(
        syntax.kind(),
        "arrow_function" | "function_expression" | "generator_function"
    )
}

impl<'a> Script<'a> {
    pub(super) fn named_definition(&mut self, syntax: Syntax) -> NodeId {
        let name = self.builder.field_text(syntax, "name");
        let value = match syntax.kind().contains("class") {
            true => self.class(syntax, name),
            false => self.function_or_constructor(syntax, name),
        };
        self.builder.bind(syntax, name, value)
    }

    /// A value that is given a name, which a function takes as its own.
    pub(super) fn named_value(&mut self, value: Syntax, name: &'a str) -> NodeId {
        match is_function(value) {
            true => self.nested(value, |this| this.function_or_constructor(value, name)),
            false => self.lower(value),
        }
    }

    fn function_or_constructor(&mut self, syntax: Syntax, name: &'a str) -> NodeId {
        if !self.prototypes.contains_key(name) || syntax.kind() == "arrow_function" {
            return self.function(syntax, FunctionKind::Function, name, &[]);
        }
        let class = self
            .builder
            .begin_function(syntax, FunctionKind::Class, name);
        self.prototypes.insert(name, Some(class));
        self.function(syntax, FunctionKind::Constructor, name, &[]);
        self.builder.end_function(syntax, None)
    }

    /// `Owner.prototype.name = function ...`, as a method of `Owner`.
    pub(super) fn prototype_method(&mut self, target: Syntax, value: Syntax) -> Option<NodeId> {
        let owner = self
            .builder
            .field_text(target, "object")
            .strip_suffix(".prototype")?;
        let class = (*self.prototypes.get(owner)?)?;
        if !is_function(value)
            || self.builder.file.functions[class.index()].parent
                != Some(self.builder.scopes.function())
        {
            return None;
        }
        self.builder.scopes.enter_function(class);
        self.function(
            value,
            FunctionKind::Function,
            self.builder.field_text(target, "property"),
            &[],
        );
        self.builder.scopes.leave();
        Some(self.builder.nothing(target))
    }

    pub(super) fn function(
        &mut self,
        syntax: Syntax,
        kind: FunctionKind,
        name: &str,
        decorators: &[Syntax],
    ) -> NodeId {
        let is_method = self.builder.function().kind == FunctionKind::Class;
        self.builder.begin_function(syntax, kind, name);
        if is_method || syntax.kind() != "arrow_function" {
            self.builder.receiver(syntax);
        }
        let modifier =
            child_of_kind(syntax, "accessibility_modifier").map(|it| self.builder.text(it));
        let decorators = decorators.iter().map(|it| self.lower_first(*it)).collect();
        let function = self.builder.function();
        function.decorators = decorators;
        function.private =
            !is_method || name.starts_with(['#', '_']) || modifier == Some("private");
        let listed = syntax.child_by_field_name("parameters").map(children);
        let mut steps = Vec::new();
        for parameter in listed
            .unwrap_or_default()
            .into_iter()
            .chain(syntax.child_by_field_name("parameter"))
        {
            self.parameter(parameter, &mut steps);
        }
        let body = syntax.child_by_field_name("body").map(|body| {
            match body.kind() {
                "statement_block" => steps.extend(self.statements(children(body))),
                _ => {
                    let value = self.lower(body);
                    steps.push(self.builder.add(body, Op::Return(value)));
                }
            }
            self.builder.block(body, steps)
        });
        self.builder.end_function(syntax, body)
    }

    /// Adds a parameter, and to `steps` what takes it apart or stores it.
    fn parameter(&mut self, syntax: Syntax, steps: &mut Vec<NodeId>) {
        let typed = syntax.child_by_field_name("pattern");
        let pattern = typed
            .or_else(|| syntax.child_by_field_name("left"))
            .unwrap_or(syntax);
        let default = ["value", "right"]
            .iter()
            .find_map(|it| syntax.child_by_field_name(it));
        let collects = if pattern.kind() == "rest_pattern" {
            Collects::Positions
        } else {
            Collects::One
        };
        let is_plain = matches!(pattern.kind(), "identifier" | "rest_pattern");
        let name = match pattern.kind() {
            "this" => return,
            _ if is_plain => self
                .builder
                .text(pattern)
                .trim_start_matches('.')
                .to_owned(),
            _ => format!("<{}>", pattern.start_byte()),
        };
        let default = default.map(|it| self.lower(it));
        let decorators = typed
            .map(|_| field_children(syntax, "decorator"))
            .unwrap_or_default();
        let annotations = decorators
            .into_iter()
            .map(|it| self.lower_first(it))
            .collect();
        let parameter = self.builder.parameter(pattern, &name, collects);
        (parameter.default, parameter.annotations) = (default, annotations);
        self.declare_type(syntax, &name);
        if !is_plain {
            let value = self.builder.name(pattern, &name);
            steps.push(self.assign_pattern(pattern, value, Declares::InBlock));
        } else if typed.is_some()
            && ["accessibility_modifier", "readonly"]
                .iter()
                .any(|it| child_of_kind(syntax, it).is_some())
        {
            let (receiver, value) = (
                self.builder.name(pattern, RECEIVER),
                self.builder.name(pattern, &name),
            );
            let field = self.builder.field(pattern, receiver, &name);
            steps.push(self.builder.assign(pattern, field, value));
        }
    }

    /// Gives a variable of the innermost scope the type that `declaration` names, if any.
    pub(super) fn declare_type(&mut self, declaration: Syntax, name: &str) {
        let mut annotation = declaration.child_by_field_name("type");
        while let Some(syntax) = annotation {
            let spelling = self.builder.text(syntax);
            let declared = match syntax.kind() {
                "type_annotation" | "generic_type" => {
                    annotation = first_child(syntax);
                    continue;
                }
                "predefined_type" if matches!(spelling, "number" | "boolean") => {
                    self.builder.global(syntax, "Number")
                }
                "type_identifier" | "nested_type_identifier" => {
                    let mut words = spelling.split('.').take(8);
                    let first = self.builder.name(syntax, words.next().unwrap_or_default());
                    words.fold(first, |object, word| {
                        self.builder.field(syntax, object, word)
                    })
                }
                _ => return,
            };
            self.builder.declare(name).declared_type = Some(declared);
            return;
        }
    }

    pub(super) fn class(&mut self, syntax: Syntax, name: &str) -> NodeId {
        self.builder
            .begin_function(syntax, FunctionKind::Class, name);
        let heritage = child_of_kind(syntax, "class_heritage").and_then(first_child);
        let base = heritage.filter(|it| it.kind() != "implements_clause");
        if let Some(base) = base.map(|it| {
            if it.kind() == "extends_clause" {
                first_child(it).unwrap_or(it)
            } else {
                it
            }
        }) {
            let base = self.lower(base);
            self.builder.function().decorators.push(base);
        }
        let mut steps: Vec<_> = field_children(syntax, "decorator")
            .into_iter()
            .map(|it| self.lower_first(it))
            .collect();
        let mut decorators = Vec::new();
        for member in syntax
            .child_by_field_name("body")
            .map(children)
            .unwrap_or_default()
        {
            if member.kind() == "decorator" {
                decorators.push(member);
                continue;
            }
            decorators.extend(field_children(member, "decorator"));
            steps.push(self.nested(member, |this| this.member(member, &decorators)));
            decorators.clear();
        }
        let body = self.builder.block(syntax, steps);
        self.builder.end_function(syntax, Some(body))
    }

    fn member(&mut self, member: Syntax, decorators: &[Syntax]) -> NodeId {
        let name = ["name", "property"]
            .iter()
            .find_map(|it| member.child_by_field_name(it));
        let name = name.map_or("", |it| self.builder.text(it));
        match (member.kind(), member.child_by_field_name("value")) {
            ("method_definition" | "abstract_method_signature", _) => {
                let kind = match name {
                    "constructor" => FunctionKind::Constructor,
                    _ if child_of_kind(member, "get").is_some() => FunctionKind::Getter,
                    _ => FunctionKind::Function,
                };
                self.function(member, kind, name, decorators)
            }
            (_, Some(value)) if is_function(value) => {
                self.function(value, FunctionKind::Function, name, decorators)
            }
            ("field_definition" | "public_field_definition", value) => {
                self.declare_type(member, name);
                let Some(value) = value else {
                    return self.builder.nothing(member);
                };
                let value = self.lower(value);
                self.builder.bind(member, name, value)
            }
            ("method_signature" | "index_signature", _) => self.builder.nothing(member),
            _ => self.lower(member),
        }
    }
}
