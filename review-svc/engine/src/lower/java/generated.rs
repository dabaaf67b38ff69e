//! Java: the members that the compiler writes for a record, and Lombok for a bean.

use rustc_hash::FxHashSet;
use tree_sitter::Node as Syntax;

use super::Java;
use crate::ir::{Collects, FunctionKind, NodeId, Op};
use crate::lower::builder::RECEIVER;
use crate::lower::walk::{children, field_children};

impl Java<'_> {
    pub(super) fn generated_members(&mut self, class: Syntax, body: Option<Syntax>) {
        let components = class.child_by_field_name("parameters");
        let is_bean = self.is_annotated(class, &["Data", "Value", "Getter", "Setter"]);
        if components.is_none() && !is_bean {
            return;
        }
        let members = body.map(children).unwrap_or_default();
        let names = members
            .iter()
            .map(|it| self.builder.field_text(*it, "name"));
        let written: FxHashSet<_> = names.collect();
        if let Some(components) = components {
            self.record_constructor(components);
        }
        for component in components.map(children).unwrap_or_default() {
            let field = self.builder.field_text(component, "name");
            self.declare(component, field);
            if !written.contains(field) {
                self.getter(component, field, field);
            }
        }
        let fields = members
            .iter()
            .filter(|it| is_bean && it.kind() == "field_declaration");
        for declarator in fields.flat_map(|it| field_children(*it, "declarator")) {
            let field = self.builder.field_text(declarator, "name");
            let (first, rest) = field.split_at(field.ceil_char_boundary(1));
            let [getter, setter] =
                ["get", "set"].map(|it| [it, &first.to_uppercase(), rest].concat());
            if !written.contains(&*getter) {
                self.getter(declarator, &getter, field);
            }
            if !written.contains(&*setter) {
                self.setter(declarator, &setter, field);
            }
        }
    }

    fn record_constructor(&mut self, components: Syntax) {
        self.begin_method(components, FunctionKind::Constructor, "");
        let mut steps = Vec::new();
        for component in children(components) {
            let name = self.parameter(component);
            steps.push(self.store_parameter(component, &name));
        }
        let body = self.builder.block(components, steps);
        self.builder.end_function(components, Some(body));
    }

    fn getter(&mut self, at: Syntax, name: &str, field: &str) {
        self.begin_method(at, FunctionKind::Function, name);
        let value = self.own_field(at, field);
        let body = self.builder.add(at, Op::Return(value));
        self.builder.end_function(at, Some(body));
    }

    /// It returns its receiver, as a chained setter does.
    fn setter(&mut self, at: Syntax, name: &str, field: &str) {
        self.begin_method(at, FunctionKind::Function, name);
        self.builder.parameter(at, field, Collects::One);
        let store = self.store_parameter(at, field);
        let receiver = self.builder.name(at, RECEIVER);
        let leave = self.builder.add(at, Op::Return(receiver));
        let body = self.builder.block(at, vec![store, leave]);
        self.builder.end_function(at, Some(body));
    }

    fn begin_method(&mut self, at: Syntax, kind: FunctionKind, name: &str) {
        self.builder.begin_function(at, kind, name);
        self.builder.receiver(at);
    }

    fn store_parameter(&mut self, at: Syntax, name: &str) -> NodeId {
        let (field, value) = (self.own_field(at, name), self.builder.name(at, name));
        self.builder.assign(at, field, value)
    }

    fn own_field(&mut self, at: Syntax, name: &str) -> NodeId {
        let receiver = self.builder.name(at, RECEIVER);
        self.builder.field(at, receiver, name)
    }
}
