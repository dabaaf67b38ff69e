//! JavaScript: object literals.

use std::rc::Rc;

use tree_sitter::Node as Syntax;

use super::expressions::member_name;
use super::state::{JavaScript, ObjectVariable};
use super::syntax::is_function;
use crate::ir::{NodeId, Op};
use crate::lower::walk::{Lowering, children};

impl<'a> JavaScript<'a> {
    pub(super) fn object(&mut self, syntax: Syntax, variable: Option<&'a str>) -> NodeId {
        let entries = children(syntax);
        let object_variable = variable.map(|variable| {
            let keys = entries.iter().filter_map(|it| match parts(*it) {
                (key, Some(value)) if is_method(value) => key,
                _ => None,
            });
            let methods = keys.map(|it| self.builder.text(it)).collect();
            Rc::new(ObjectVariable { variable, methods })
        });
        let entries = entries
            .iter()
            .map(|it| self.entry(*it, object_variable.as_ref()));
        let op = Op::Map(entries.collect());
        let object = self.builder.add(syntax, op);
        self.mark_resolvers(syntax, variable.unwrap_or_default(), object);
        object
    }

    fn entry(
        &mut self,
        entry: Syntax,
        object_variable: Option<&Rc<ObjectVariable<'a>>>,
    ) -> (Option<NodeId>, NodeId) {
        let (key, written) = parts(entry);
        let name = key.map_or("", |it| self.builder.text(it));
        let value = match written {
            Some(value) if key.is_some() && is_method(value) => {
                self.function_of(object_variable.cloned(), value, name)
            }
            _ => self.lower_optional(entry, written),
        };
        self.mark_resolvers(entry, name, value);
        (key.map(|key| self.key(key)), value)
    }

    /// Lowers `this.name` in an object literal that has a method `name`.
    pub(super) fn sibling_method(&mut self, callee: Syntax) -> Option<NodeId> {
        let (object_variable, name) = (
            self.object_variable.as_ref()?,
            self.builder.field_text(callee, "property"),
        );
        let is_sibling = self.builder.field_text(callee, "object") == "this"
            && object_variable.methods.contains(name);
        let object = is_sibling.then_some(object_variable.variable)?;
        let object = self.builder.name(callee, object);
        Some(self.builder.field(callee, object, name))
    }

    /// The key of a property, which is its spelling unless it is computed.
    pub(super) fn key(&mut self, key: Syntax) -> NodeId {
        if key.kind() == "computed_property_name" {
            return self.lower(key);
        }
        let name = self.literal_text(key);
        let name = name.as_deref().unwrap_or(self.builder.text(key));
        self.builder.string(key, member_name(name))
    }
}

/// An entry's key and value. One that is spread has no key.
fn parts(entry: Syntax) -> (Option<Syntax>, Option<Syntax>) {
    match entry.kind() {
        "pair" => (
            entry.child_by_field_name("key"),
            entry.child_by_field_name("value"),
        ),
        "method_definition" => (entry.child_by_field_name("name"), Some(entry)),
        "shorthand_property_identifier" => (Some(entry), Some(entry)),
        _ => (None, Some(entry)),
    }
}

fn is_method(value: Syntax) -> bool {
    is_function(value) || value.kind() == "method_definition"
}
