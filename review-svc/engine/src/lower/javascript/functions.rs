//! JavaScript: functions and their parameters.

use std::rc::Rc;

use tree_sitter::Node as Syntax;

use super::bindings::{DeclarationScope, is_plain_literal};
use super::state::{JavaScript, ObjectVariable};
use crate::ir::{Collects, FunctionKind, NodeId, Op, Operator};
use crate::lower::builder::RECEIVER;
use crate::lower::walk::{Lowering, child_of_kind, children, field_children, first_child};

impl<'a> JavaScript<'a> {
    /// Lowers a declared function, which may be a constructor with a prototype.
    pub(super) fn named_function(&mut self, syntax: Syntax, name: &'a str) -> NodeId {
        if self.is_constructor(syntax, name) {
            return self.prototype_class(syntax, name);
        }
        let value = self.function(syntax, name);
        if let Op::Define(id) = self.builder.file.node(value).op {
            self.named_functions.push((name, id));
        }
        value
    }

    /// Lowers a function expression, whose name is visible only inside it.
    pub(super) fn function_expression(&mut self, syntax: Syntax) -> NodeId {
        match self.builder.field_text(syntax, "name") {
            "" => self.function(syntax, ""),
            name => self.scoped(|this| {
                let value = this.function(syntax, name);
                this.builder.bind(syntax, name, value)
            }),
        }
    }

    pub(super) fn function(&mut self, syntax: Syntax, name: &str) -> NodeId {
        self.function_of(None, syntax, name)
    }

    pub(super) fn function_of(
        &mut self,
        object_variable: Option<Rc<ObjectVariable<'a>>>,
        syntax: Syntax,
        name: &str,
    ) -> NodeId {
        self.nested(syntax, |this| {
            this.builder
                .begin_function(syntax, FunctionKind::Function, name);
            let outside = this.object_variable.clone();
            if syntax.kind() != "arrow_function" {
                this.builder.receiver(syntax);
                this.object_variable = object_variable;
            }
            let function = this.finish_function(syntax, Vec::new());
            this.object_variable = outside;
            function
        })
    }

    /// Lowers the parameters and the body of the open function. `statements` run before the body.
    pub(super) fn finish_function(
        &mut self,
        syntax: Syntax,
        mut statements: Vec<NodeId>,
    ) -> NodeId {
        let parameters = match syntax.child_by_field_name("parameter") {
            Some(only) => vec![only],
            None => (syntax.child_by_field_name("parameters").map(children)).unwrap_or_default(),
        };
        self.builder.function().returns = self.result_type(syntax);
        for (position, parameter) in parameters.iter().enumerate() {
            self.parameter(
                *parameter,
                &format!("<argument{position}>"),
                &mut statements,
            );
        }
        let patterns = parameters.into_iter().map(pattern_of);
        let names: Vec<_> = patterns.map(|it| self.builder.text(it)).collect();
        self.type_request_pair(syntax, &names);
        if let (Some(checks), Some(request)) =
            (self.field_checks.remove(&syntax.id()), names.first())
        {
            statements.extend(self.checked_fields(syntax, request, &checks));
        }
        let Some(body) = syntax.child_by_field_name("body") else {
            return self.builder.end_function(syntax, None);
        };
        if body.kind() == "statement_block" {
            if self.has_server_directive(body) {
                let decorator = self.builder.global(syntax, "<server-action>");
                self.builder.function().decorators.push(decorator);
            }
            statements.extend(self.statements(body));
        } else {
            let value = self.lower(body);
            statements.push(self.builder.add(body, Op::Return(value)));
        }
        let body = self.builder.block(body, statements);
        self.builder.end_function(syntax, Some(body))
    }

    /// Declares a parameter. A pattern gets the name `stand_in`, and a statement that destructures
    /// it.
    fn parameter(&mut self, syntax: Syntax, stand_in: &str, statements: &mut Vec<NodeId>) {
        let mut pattern = pattern_of(syntax);
        let mut collects = Collects::One;
        if pattern.kind() == "rest_pattern" {
            (pattern, collects) = (first_child(pattern).unwrap_or(pattern), Collects::Positions);
        }
        let name = match pattern.kind() {
            "this" => return,
            "identifier" => self.builder.text(pattern),
            _ => stand_in,
        };
        let declared_type = self.parameter_type(syntax);
        let decorators = field_children(syntax, "decorator").into_iter();
        let annotations = decorators.map(|it| self.lower(it)).collect();
        let written = syntax.child_by_field_name("value");
        let default = written.or(syntax.child_by_field_name("right"));
        let is_plain =
            default.is_some_and(|it| is_plain_literal(it) || matches!(it.kind(), "true" | "false"));
        let default = default.map(|it| self.lower(it));
        let lowered = self.builder.parameter(pattern, name, collects);
        (lowered.annotations, lowered.default) = (annotations, default);
        self.builder.declare(name).declared_type = declared_type;

        if collects == Collects::Positions {
            self.note_tuple(syntax, name);
        }

        let given = self.builder.name(pattern, name);
        // Any other default may hold data or a function, so it is included for every caller.
        let value = match default.filter(|_| !is_plain) {
            Some(default) => self
                .builder
                .operation(syntax, Operator::Or, &[given, default]),
            None => given,
        };
        if pattern.kind() == "object_pattern" && syntax.next_named_sibling().is_none() {
            let value = self.typed_by_route_file(pattern, value);
            statements.push(self.assign_to(pattern, value, DeclarationScope::InBlock));
        } else if value != given || pattern.kind() != "identifier" {
            statements.push(self.assign_to(pattern, value, DeclarationScope::InBlock));
        }
        // TypeScript's `constructor(private name)` also assigns a field.
        let is_property = |kind| child_of_kind(syntax, kind).is_some();
        if self.builder.function().kind == FunctionKind::Constructor
            && (is_property("accessibility_modifier") || is_property("readonly"))
        {
            let receiver = self.builder.name(pattern, RECEIVER);
            let field = self.builder.field(pattern, receiver, name);
            statements.push(self.builder.assign(pattern, field, given));
        }
    }

    pub(super) fn has_server_directive(&self, block: Syntax) -> bool {
        let first = first_child(block).filter(|it| it.kind() == "expression_statement");
        let directive = first.and_then(first_child).map(|it| self.builder.text(it));
        matches!(directive, Some("'use server'" | "\"use server\""))
    }

    /// Marks a function as private if it is written where it is called or passed.
    pub(super) fn mark_private(&mut self, value: NodeId) {
        if let Op::Define(id) = self.builder.file.node(value).op {
            self.builder.file.functions[id.index()].private = true;
        }
    }

    /// Marks a function as private if its name is only ever called, and never used as a value.
    pub(super) fn mark_private_functions(&mut self) {
        for (name, id) in &self.named_functions {
            self.builder.file.functions[id.index()].private = !self.used_as_values.contains(name);
        }
    }
}

/// A parameter without its type, modifiers and default.
fn pattern_of(parameter: Syntax) -> Syntax {
    let field = match parameter.kind() {
        "assignment_pattern" => "left",
        _ => "pattern",
    };
    parameter.child_by_field_name(field).unwrap_or(parameter)
}
