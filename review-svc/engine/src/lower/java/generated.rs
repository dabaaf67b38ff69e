//! The members that a compiler writes for a record or a property.

use rustc_hash::FxHashSet;
use tree_sitter::Node as Syntax;

use super::state::Java;
use crate::ir::FunctionKind;
use crate::lower::walk::children;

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
