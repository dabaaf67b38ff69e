//! JSX: an element is a call with its attributes.

use tree_sitter::Node as Syntax;

use super::state::JavaScript;
use crate::ir::{NodeId, Op};
use crate::lower::walk::{Lowering, children, field_children};

impl JavaScript<'_> {
    /// JSX escapes what is put into an element, so the element's value carries none of that data.
    pub(super) fn element(&mut self, syntax: Syntax) -> NodeId {
        let tag = syntax.child_by_field_name("open_tag").unwrap_or(syntax);
        let attributes = field_children(tag, "attribute").into_iter();
        let mut properties: Vec<_> = attributes.map(|it| self.attribute(it)).collect();
        if tag != syntax {
            let is_code = |it: &Syntax| {
                matches!(
                    it.kind(),
                    "jsx_expression" | "jsx_element" | "jsx_self_closing_element" | "ERROR"
                )
            };
            let content = children(syntax).into_iter().filter(is_code);
            let content: Vec<_> = content.map(|it| self.lower(it)).collect();
            let key = self.builder.string(syntax, "children");
            properties.push((Some(key), self.builder.list(syntax, &content)));
        }
        let properties = self.builder.add(tag, Op::Map(properties.into()));
        let spelling = self.builder.field_text(tag, "name");
        let is_component = spelling.starts_with(char::is_uppercase) || spelling.contains('.');
        let callee = match tag.child_by_field_name("name") {
            Some(name) if is_component => self.lower(name),
            _ => self.builder.global(tag, &format!("<jsx>.{spelling}")),
        };
        let call = self.builder.call(tag, callee, &[properties]);
        let element = self.builder.nothing(syntax);
        self.builder.block(syntax, vec![call, element])
    }

    fn attribute(&mut self, syntax: Syntax) -> (Option<NodeId>, NodeId) {
        match children(syntax)[..] {
            [name, value] if syntax.kind() == "jsx_attribute" => {
                (Some(self.key(name)), self.lower(value))
            }
            [name] if syntax.kind() == "jsx_attribute" => {
                (Some(self.key(name)), self.builder.add(name, Op::Bool(true)))
            }
            _ => (None, self.lower(syntax)),
        }
    }
}
