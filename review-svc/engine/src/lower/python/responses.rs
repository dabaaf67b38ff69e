//! Python: a response that is built first and given its content type afterwards.

use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node as Syntax;

use super::Python;
use crate::ir::{NodeId, Op};

/// How many of the statements that follow are looked at.
const LOOKAHEAD: usize = 8;
const LONGEST_STATEMENT: usize = 200;

/// What follows the response's name in a statement that gives it a constant type.
static SETS_TYPE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let field = r#"\.(?:mimetype|content_type)\s*="#;
    let key = r#"(?:\.headers)?\[.[Cc]ontent-[Tt]ype.\]\s*="#;
    let setter = r#"\.headers\.set\(.[Cc]ontent-[Tt]ype.,"#;
    Regex::new(&format!(
        r#"^(?:{field}|{key}|{setter})\s*["']([^"']+)["']\)?$"#
    ))
    .ok()
});

impl Python<'_> {
    /// Shows the rules that type as the keyword `content_type` of the call that builds the response.
    pub(super) fn add_later_content_type(&mut self, assignment: Syntax, value: NodeId) {
        let Op::Call(callee, _) = self.builder.file.node(value).op else {
            return;
        };
        let span = self.builder.file.node(callee).span.range();
        if !(self.builder.source_between(span.start, span.end)).ends_with("esponse") {
            return;
        }
        let name = self.builder.field_text(assignment, "left");
        let statements = std::iter::successors(assignment.parent(), Syntax::next_named_sibling);
        let later = statements.skip(1).take(LOOKAHEAD);
        // Past anything else, the response may have been returned or replaced.
        let mut later = later
            .filter(|it| !it.is_extra())
            .map_while(|it| self.builder.text(it).strip_prefix(name))
            .take_while(|rest| rest.starts_with(['.', '[']))
            .filter(|rest| rest.len() <= LONGEST_STATEMENT);
        let Some(found) = later.find_map(|rest| SETS_TYPE.as_ref()?.captures(rest)?.get(1)) else {
            return;
        };
        let content_type = self.builder.string(assignment, found.as_str());
        let keyword = self.builder.keyword_argument("content_type", content_type);
        if let Op::Call(_, arguments) = &mut self.builder.file.nodes[value.index()].op {
            *arguments = arguments.iter().copied().chain([keyword]).collect();
        }
    }
}
