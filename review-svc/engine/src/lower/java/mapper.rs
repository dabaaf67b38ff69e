//! MyBatis's XML mappers, whose `${name}` pastes a value into a statement.

use crate::ir::{Argument, Function, Identifier, Node, NodeId, Op};
use crate::{Language, LoweredFile, Span};

/// MyBatis's generator writes this one, and fills it with constants.
const GENERATED: &str = "${criterion.condition}";

pub fn is_mapper(path: &str) -> bool {
    let Some(stem) = path.strip_suffix(".xml") else {
        return false;
    };
    stem.ends_with("Mapper") || (stem.split('/')).any(|it| matches!(it, "mapper" | "mappers"))
}

/// Each placeholder becomes a call of `<mapper>` with its own text.
pub fn lower_mapper(path: &str, text: &str) -> LoweredFile {
    let mut nodes = Vec::new();
    let mut add = |op, span| {
        nodes.push(Node { op, span });
        NodeId::new(nodes.len() - 1)
    };
    let calls = placeholders(text).into_iter().map(|span| {
        let callee = add(Op::Global(Identifier(1)), span);
        let spelling = add(Op::Text(text[span.range()].into()), span);
        add(
            Op::Call(callee, [Argument::positional(spelling)].into()),
            span,
        )
    });
    let body = Op::Block(calls.collect());
    let top_level = Function {
        body: Some(add(body, Span::default())),
        ..Function::default()
    };
    LoweredFile {
        path: path.to_owned(),
        language: Some(Language::Java),
        module: path.to_owned(),
        nodes,
        functions: vec![top_level],
        identifiers: vec!["".into(), "<mapper>".into()],
        ..LoweredFile::default()
    }
}

/// Those outside comments, from the root element on.
fn placeholders(text: &str) -> Vec<Span> {
    let mut found = Vec::new();
    let mut at = text.find("<mapper").unwrap_or(text.len());
    while let Some(offset) = text[at..].find(['<', '$']) {
        at += offset;
        let rest = &text[at..];
        let end = |sign: &str| rest.find(sign).map_or(rest.len(), |it| it + sign.len());
        let length = match rest {
            _ if rest.starts_with("<!--") => end("-->"),
            _ if rest.starts_with("${") => end("}"),
            _ => 1,
        };
        if rest.starts_with("${") && !rest.starts_with(GENERATED) {
            found.push(Span::new(at..at + length));
        }
        at += length;
    }
    found
}
