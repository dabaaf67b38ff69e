//! The members that a compiler writes for a record or a property.

use rustc_hash::FxHashSet;
use tree_sitter::Node as Syntax;

use super::Java;
use crate::ir::{Collects, FunctionKind, NodeId, Op};
use crate::lower::builder::{Builder, RECEIVER};
use crate::lower::walk::children;

/// The name with its first letter changed.
pub fn with_first(name: &str, change: fn(&str) -> String) -> String {
    let (first, rest) = name.split_at(name.ceil_char_boundary(1));
    change(first) + rest
}

/// `getName`, given `get` and `name`.
pub fn accessor(verb: &str, field: &str) -> String {
    verb.to_owned() + &with_first(field, str::to_uppercase)
}

impl Java<'_> {
    pub(super) fn generated_members(&mut self, class: Syntax, body: Option<Syntax>) {
        let components = class.child_by_field_name("parameters");
        let members = body.map(children).unwrap_or_default();
        let names = members
            .iter()
            .map(|it| self.builder.field_text(*it, "name"));
        let written: FxHashSet<_> = names.collect();
        if let Some(components) = components {
            self.record_constructor(components);
        }
        let components = components.map(children).unwrap_or_default();
        for (position, component) in components.into_iter().enumerate() {
            let field = self.builder.field_text(component, "name");
            self.declare(component, field);
            if !written.contains(field) {
                self.builder
                    .getter(component, FunctionKind::Function, field, field);
            }
            // A pattern reads it by its position.
            self.builder.getter(
                component,
                FunctionKind::Getter,
                &position.to_string(),
                field,
            );
        }
        self.lombok_members(class, &members, &written);
    }

    fn record_constructor(&mut self, components: Syntax) {
        self.builder
            .begin_method(components, FunctionKind::Constructor, "");
        let mut steps = Vec::new();
        for component in children(components) {
            let name = self.parameter(component).name;
            steps.push(self.builder.store_parameter(component, name));
        }
        let body = self.builder.block(components, steps);
        self.builder.end_function(components, Some(body));
    }
}

impl Builder<'_> {
    pub fn getter(&mut self, at: Syntax, kind: FunctionKind, name: &str, field: &str) {
        self.begin_method(at, kind, name);
        let value = self.own_field(at, field);
        let body = self.add(at, Op::Return(value));
        self.end_function(at, Some(body));
    }

    /// It returns its receiver, as a chained setter does.
    pub fn setter(&mut self, at: Syntax, name: &str, field: &str) {
        self.begin_method(at, FunctionKind::Function, name);
        self.parameter(at, field, Collects::One);
        let store = self.store_parameter(at, field);
        let receiver = self.name(at, RECEIVER);
        let leave = self.add(at, Op::Return(receiver));
        let body = self.block(at, vec![store, leave]);
        self.end_function(at, Some(body));
    }

    pub fn begin_method(&mut self, at: Syntax, kind: FunctionKind, name: &str) {
        self.begin_function(at, kind, name);
        self.receiver(at);
    }

    pub fn store_parameter(&mut self, at: Syntax, name: &str) -> NodeId {
        let (field, value) = (self.own_field(at, name), self.name(at, name));
        self.assign(at, field, value)
    }

    pub fn own_field(&mut self, at: Syntax, name: &str) -> NodeId {
        let receiver = self.name(at, RECEIVER);
        self.field(at, receiver, name)
    }

    /// Rules can ask for a method that does nothing, such as a certificate check.
    pub fn empty_body(&mut self, at: Syntax) -> NodeId {
        let empty = self.global(at, "<empty>");
        self.add(at, Op::Return(empty))
    }
}
