//! Applies the rules' code patterns to a lowered file.

use rustc_hash::FxHashMap;

use crate::ir::{Mark, NodeId, Op};
use crate::rules::code_pattern::{self, Purpose};
use crate::{Language, LoweredFile, RuleSet, Span};

/// Records each match of a rule's pattern, and wraps in `Op::Marked` each expression that a
/// source's, sink's or sanitiser's pattern matches.
pub fn apply(
    file: &mut LoweredFile,
    language: Language,
    text: &str,
    tree: &tree_sitter::Tree,
    rules: &RuleSet,
) {
    if !rules.has_code_patterns(language) || file.incomplete.is_some() {
        return;
    }
    let model = rules.model(language);
    let found = match code_pattern::find(&model.code_patterns, language, &file.path, text, tree) {
        Ok(found) => found,
        Err(reason) => return file.incomplete = Some(reason),
    };
    let mut marks: FxHashMap<Span, Vec<Mark>> = FxHashMap::default();
    for (purpose, span) in found {
        match purpose {
            Purpose::Rule(rule) => file.matches.push((model.rules[rule].id.clone(), span)),
            Purpose::Mark(mark) => marks.entry(span).or_default().push(mark),
        }
    }
    // Go backwards, to reach the outermost of the nodes that share a span first.
    for index in (0..file.nodes.len()).rev() {
        let mut own = marks.remove(&file.nodes[index].span).unwrap_or_default();
        // The first mark is innermost. A sink goes outermost, so that it sees the effect of sources
        // and sanitizers.
        own.sort_by_key(|mark| match mark {
            Mark::Source(_) => 0,
            Mark::Sanitizer(_) => 1,
            Mark::Sink(_) => 2,
        });
        for mark in own {
            let moved = NodeId::new(file.nodes.len());
            file.nodes.push(file.nodes[index].clone());
            file.nodes[index].op = Op::Marked(mark, moved);
        }
    }
}
