//! C#: regular, verbatim, raw and interpolated strings.

use tree_sitter::Node as Syntax;

use super::state::CSharp;
use super::syntax::operands;
use crate::ir::NodeId;
use crate::lower::literal;
use crate::lower::walk::{Lowering, children};

impl CSharp<'_> {
    pub(super) fn string(&mut self, syntax: Syntax) -> NodeId {
        let spelling = self.builder.text(syntax);
        let opened = spelling.trim_start_matches(['$', '@']);
        let signs = &spelling[..spelling.len() - opened.len()];
        let is_raw = !signs.contains('@') && opened.starts_with("\"\"\"");
        let value_of = |written: &str| {
            let text = match (is_raw, signs.contains('@')) {
                (true, _) => return written.to_owned(),
                (_, true) => written.replace("\"\"", "\""),
                _ => literal::unescape(written).into_owned(),
            };
            match signs.contains('$') {
                true => text.replace("{{", "{").replace("}}", "}"),
                false => text,
            }
        };
        let (mut parts, mut written) = (Vec::new(), String::new());
        for part in children(syntax) {
            match part.kind() {
                "interpolation" => {
                    let text = value_of(&std::mem::take(&mut written));
                    parts.extend((!text.is_empty()).then(|| self.builder.string(syntax, &text)));
                    let mut inside = operands(part).into_iter();
                    let value = inside.find(|it| it.kind() != "interpolation_brace");
                    parts.push(self.lower_optional(part, value));
                }
                kind if kind.ends_with("_content") || kind == "escape_sequence" => {
                    written.push_str(self.builder.text(part));
                }
                _ if part.is_error() => parts.push(self.lower(part)),
                _ => {}
            }
        }
        // The quotes of a raw string that has several lines stand on lines of their own.
        let mut text = value_of(&written);
        if is_raw && parts.is_empty() && text.contains('\n') {
            text = text.trim().to_owned();
        }
        parts.extend((!text.is_empty()).then(|| self.builder.string(syntax, &text)));
        self.builder.template(syntax, parts)
    }
}
