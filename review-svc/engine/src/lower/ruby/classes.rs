//! Ruby: classes and modules.

use tree_sitter::Node as Syntax;

use super::state::{Class, Ruby};
use crate::ir::{FunctionKind, NodeId, Op};
use crate::lower::builder::RECEIVER;
use crate::lower::switches::field_contents;
use crate::lower::walk::Lowering;

impl<'a> Ruby<'a> {
    pub(super) fn class(&mut self, syntax: Syntax) -> NodeId {
        let written = self.builder.field_text(syntax, "name");
        let name = self.qualified(written);
        self.nesting.push(name.clone());
        let members = self.members(syntax);
        let (mut steps, members) = self.definitions(members, false);
        let methods = members.iter().filter(|it| it.kind() == "method");
        let methods: Vec<_> = methods.copied().collect();
        let names = methods
            .iter()
            .map(|it| self.builder.field_text(*it, "name"));
        let inner = Class {
            is_private: false,
            methods: names.collect(),
            controller: self.controller(&name, &members),
        };
        (self.builder).begin_function(syntax, FunctionKind::Class, &name);
        let outer = (
            std::mem::take(&mut self.method),
            std::mem::replace(&mut self.class, inner),
        );
        if let Some(base) = syntax.child_by_field_name("superclass") {
            let base = self.lower_first(base);
            self.builder.function().decorators.push(base);
        }
        let is_module = syntax.kind() == "module";
        let is_namespace = is_module && members.is_empty();
        let body = members.into_iter().map(|it| self.lower(it)).collect();
        let body = self.builder.block(syntax, body);
        self.define_filters(syntax);
        (self.method, self.class) = outer;
        self.nesting.pop();
        let class = self.builder.end_function(syntax, Some(body));
        // A module that is only a namespace here must not hide its real definition in another file.
        if !is_namespace {
            steps.push(self.define_constant(syntax, written, class));
        }
        if is_module && name.ends_with("Helper") {
            steps.extend(methods.iter().filter_map(|it| self.view_helper(&name, *it)));
        }
        self.builder.block(syntax, steps)
    }

    /// The statements of a class's body, including those in `included`, `class_methods` and
    /// `helpers` blocks and in `module ClassMethods`.
    fn members<'tree>(&self, class: Syntax<'tree>) -> Vec<Syntax<'tree>> {
        let mut members = Vec::new();
        for member in field_contents(class, "body") {
            let inner = match (member.kind(), self.builder.field_text(member, "method")) {
                ("call", "included" | "class_methods" | "helpers") => {
                    member.child_by_field_name("block")
                }
                ("module", _) if self.builder.field_text(member, "name") == "ClassMethods" => {
                    Some(member)
                }
                _ => None,
            };
            members.extend(inner.map_or_else(|| vec![member], |it| field_contents(it, "body")));
        }
        members
    }

    /// Binds a helper's method to its bare name, which is how views call it. A one-word name with
    /// no parameters is skipped, since it is more likely a model's attribute.
    fn view_helper(&mut self, module: &str, method: Syntax) -> Option<NodeId> {
        let name = self.builder.field_text(method, "name");
        (name.contains('_') || method.child_by_field_name("parameters").is_some()).then(|| {
            let module = self.builder.name(method, module);
            let value = self.builder.field(method, module, name);
            self.builder.bind(method, name, value)
        })
    }

    /// Handles a declaration in a class's body, such as `private`, `include` or `attr_reader`.
    /// Returns whether the call was one.
    pub(super) fn declaration(&mut self, call: Syntax, name: &str, arguments: &[Syntax]) -> bool {
        if self.builder.function().kind != FunctionKind::Class {
            return false;
        }
        match (name, arguments) {
            ("private" | "public" | "protected", []) => self.class.is_private = name == "private",
            ("include" | "extend" | "prepend", [first, ..]) if first.kind() != "self" => {
                for mixin in arguments {
                    let mixin = self.lower(*mixin);
                    self.builder.function().decorators.push(mixin);
                }
            }
            ("attr_reader" | "attr_accessor", _) => {
                for &at in arguments {
                    let name = self.builder.text(at).trim_start_matches(':');
                    (self.builder).begin_function(at, FunctionKind::Function, name);
                    self.builder.receiver(at);
                    let receiver = self.builder.name(at, RECEIVER);
                    let field = self.builder.field(at, receiver, &format!("@{name}"));
                    let body = self.builder.add(at, Op::Return(field));
                    self.builder.end_function(at, Some(body));
                }
            }
            _ => return self.named_block(call, name, arguments) || self.inline_filter(call, name),
        }
        true
    }
}
