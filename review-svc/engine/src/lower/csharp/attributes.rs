//! C#: attributes, each of which is lowered as a call.

use tree_sitter::Node as Syntax;

use super::state::CSharp;
use super::types;
use crate::ir::{Argument, NodeId, Op};
use crate::lower::walk::{Lowering, child_of_kind, children, first_child};

impl<'a> CSharp<'a> {
    pub(super) fn attributes(&mut self, declaration: Syntax) -> Vec<NodeId> {
        let mut calls = Vec::new();
        for (name, attribute) in self.named_attributes(declaration) {
            let callee = self.builder.global(attribute, name);
            let list = child_of_kind(attribute, "attribute_argument_list").map(children);
            let arguments = list.into_iter().flatten().map(|argument| {
                let value = self.lower_optional(argument, children(argument).pop());
                match self.builder.field_text(argument, "name") {
                    "" => Argument::positional(value),
                    keyword => self.builder.keyword_argument(keyword, value),
                }
            });
            let op = Op::Call(callee, arguments.collect());
            calls.push(self.builder.add(attribute, op));
        }
        calls
    }

    pub(super) fn attribute<'tree>(
        &self,
        declaration: Syntax<'tree>,
        name: &str,
    ) -> Option<Syntax<'tree>> {
        let mut all = self.named_attributes(declaration).into_iter();
        Some(all.find(|it| it.0 == name)?.1)
    }

    pub(super) fn has_attribute(&self, declaration: Syntax, test: impl Fn(&str) -> bool) -> bool {
        (self.named_attributes(declaration).iter()).any(|it| test(it.0))
    }

    /// Each attribute with its short name: `HttpPost` for `[Mvc.HttpPostAttribute]`.
    fn named_attributes<'tree>(&self, declaration: Syntax<'tree>) -> Vec<(&'a str, Syntax<'tree>)> {
        let lists = children(declaration).into_iter();
        let lists = lists.filter(|it| it.kind() == "attribute_list");
        let named = lists.flat_map(children).filter_map(|attribute| {
            let name = types::last_word(self.builder.text(attribute.child_by_field_name("name")?));
            Some((name.strip_suffix("Attribute").unwrap_or(name), attribute))
        });
        named.collect()
    }

    /// The body that the compiler writes for a member marked `[GeneratedRegex]`.
    pub(super) fn generated_regex(&mut self, member: Syntax) -> Option<NodeId> {
        let at = self.attribute(member, "GeneratedRegex")?;
        let arguments = children(child_of_kind(at, "attribute_argument_list")?).into_iter();
        let arguments: Vec<_> = arguments.map(|it| self.last_operand(it)).collect();
        let regex = self.builder.call_global(at, "Regex", &arguments);
        Some(self.builder.add(at, Op::Return(regex)))
    }

    /// A statement with the effect of a variable's `[RegularExpression]` or `[Bind]` attribute.
    pub(super) fn validation(&mut self, declaration: Syntax, name: &str) -> Option<NodeId> {
        if let Some(at) = self.attribute(declaration, "Bind") {
            let (value, listed) = (self.builder.name(at, name), self.builder.global(at, "Bind"));
            let value = self.builder.add(at, Op::Typed(value, listed));
            let target = self.builder.name(at, name);
            return Some(self.builder.assign(at, target, value));
        }
        let at = self.attribute(declaration, "RegularExpression")?;
        let argument = first_child(child_of_kind(at, "attribute_argument_list")?)?;
        let [start, end] = ["^(?:", r")\z"].map(|it| self.builder.string(at, it));
        let parts = vec![start, self.lower_first(argument), end];
        let arguments = [
            self.builder.name(at, name),
            self.builder.template(at, parts),
        ];
        let test = self.builder.call_global(at, "<regex>.IsMatch", &arguments);
        let nothing = self.builder.nothing(at);
        let refuse = self.builder.add(at, Op::Throw(nothing));
        Some(self.builder.add(at, Op::If(test, nothing, refuse)))
    }
}
