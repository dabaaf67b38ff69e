//! Java: the members that Lombok writes for a bean.

use rustc_hash::FxHashSet;
use tree_sitter::Node as Syntax;

use super::accessors::accessor;
use super::state::Java;
use crate::ir::{Collects, FunctionKind, Op};
use crate::lower::builder::RECEIVER;
use crate::lower::walk::field_children;

const BUILDERS: [&str; 2] = ["Builder", "SuperBuilder"];

impl Java<'_> {
    /// `written` holds the names of the members that the class declares itself.
    pub(super) fn lombok_members(
        &mut self,
        class: Syntax,
        members: &[Syntax],
        written: &FxHashSet<&str>,
    ) {
        if !self.is_annotated(class, &["Data", "Value", "Getter", "Setter"]) {
            return;
        }
        let declarations = members.iter().filter(|it| it.kind() == "field_declaration");
        let declarations = declarations.filter(|it| !self.has_modifier(**it, "static"));
        let fields: Vec<_> = declarations
            .flat_map(|it| field_children(*it, "declarator"))
            .collect();
        let has_builder = self.is_annotated(class, &BUILDERS) && !written.contains("builder");
        for &declarator in &fields {
            let field = self.builder.field_text(declarator, "name");
            let [getter, setter] = ["get", "set"].map(|it| accessor(it, field));
            if !written.contains(&*getter) {
                self.builder
                    .getter(declarator, FunctionKind::Function, &getter, field);
            }
            if !written.contains(&*setter) {
                self.builder.setter(declarator, &setter, field);
            }
            if has_builder && !written.contains(field) {
                self.builder.setter(declarator, field, field);
            }
        }
        if has_builder {
            self.builder_methods(class);
        }
        if self.is_annotated(class, &["AllArgsConstructor", "Value"]) {
            self.constructor(class, &fields);
            self.constructor(class, &[]);
        }
    }

    /// The object serves as its own builder.
    fn builder_methods(&mut self, class: Syntax) {
        let (builder, name) = (
            &mut self.builder,
            class.child_by_field_name("name").unwrap_or(class),
        );
        builder.begin_method(name, FunctionKind::Function, "builder");
        let own = builder.name(name, builder.text(name));
        let made = builder.call(name, own, &[]);
        let body = builder.add(name, Op::Return(made));
        builder.end_function(name, Some(body));
        builder.begin_method(name, FunctionKind::Function, "build");
        let receiver = builder.name(name, RECEIVER);
        let body = builder.add(name, Op::Return(receiver));
        builder.end_function(name, Some(body));
    }

    fn constructor(&mut self, class: Syntax, fields: &[Syntax]) {
        let (builder, at) = (
            &mut self.builder,
            class.child_by_field_name("name").unwrap_or(class),
        );
        builder.begin_method(at, FunctionKind::Constructor, "");
        let steps = fields.iter().map(|declarator| {
            let name = builder.field_text(*declarator, "name");
            builder.parameter(*declarator, name, Collects::One);
            builder.store_parameter(*declarator, name)
        });
        let steps = steps.collect();
        let body = builder.block(at, steps);
        builder.end_function(at, Some(body));
    }
}
