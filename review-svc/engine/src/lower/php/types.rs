//! PHP: the types that declarations and their comments give.

use tree_sitter::Node as Syntax;

use super::state::Php;
use crate::ir::NodeId;
use crate::lower::walk::first_child;

/// A longer comment is not read.
pub const MAXIMUM_COMMENT_BYTES: usize = 4000;

impl<'a> Php<'a> {
    pub(super) fn declared_type(&mut self, declaration: Syntax) -> Option<NodeId> {
        let field = |name| declaration.child_by_field_name(name);
        let mut written = field("type").or(field("return_type"))?;
        if written.kind() == "optional_type" {
            written = first_child(written)?;
        }
        match (written.kind(), self.builder.text(written)) {
            ("named_type", _) => Some(self.class_reference(written)),
            (_, spelling) if spelling.split('|').all(is_scalar) => {
                Some(self.builder.global(written, "intval"))
            }
            (_, spelling) => self.only_class(written, spelling),
        }
    }

    /// The class in a tag such as `@var` or `@param` of a declaration's doc comment. Nothing
    /// enforces a comment, so `int` there is ignored.
    pub(super) fn commented_type(&mut self, at: Syntax, tag: &str, name: &str) -> Option<NodeId> {
        let tagged = self.comment_before(at).split(tag).skip(1);
        let mut entries = tagged.map(str::split_whitespace);
        let spelling = entries.find_map(|mut words| {
            let spelling = words.next()?;
            (name.is_empty() || words.next() == Some(name)).then_some(spelling)
        })?;
        self.only_class(at, spelling)
    }

    /// The class in a type such as `Post|null`.
    fn only_class(&mut self, at: Syntax, spelling: &str) -> Option<NodeId> {
        let choices = spelling.trim_start_matches('?').split('|').map(str::trim);
        let mut others = choices.filter(|it| !matches!(*it, "null" | "false"));
        let class = others.next().filter(|_| others.next().is_none())?;
        let is_name = |it: char| it.is_alphanumeric() || it == '_' || it == '\\';
        let is_class = class.starts_with(|it: char| it.is_uppercase() || it == '\\')
            && class.chars().all(is_name)
            && !matches!(class, "String" | "Array" | "Object" | "Mixed");
        is_class.then(|| self.builder.name(at, &self.class_name(class)))
    }

    pub(super) fn comment_before(&self, declaration: Syntax) -> &'a str {
        let before = self.builder.source_between(0, declaration.start_byte());
        let start = before.ceil_char_boundary(before.len().saturating_sub(MAXIMUM_COMMENT_BYTES));
        let inside = before[start..].trim_end().strip_suffix("*/");
        inside
            .and_then(|it| it.rsplit_once("/*"))
            .map_or("", |it| it.1)
    }
}

fn is_scalar(spelling: &str) -> bool {
    matches!(
        spelling.trim(),
        "int" | "float" | "bool" | "true" | "false" | "null"
    )
}
