//! C#: `#if`. The grammar parses the first branch and keeps the others as one piece of text, so
//! those are parsed here. Any of them may be the one that is compiled.

use std::ops::{ControlFlow, Range};

use tree_sitter::{Node as Syntax, ParseOptions, ParseState, Parser, Point, Tree};

use super::state::CSharp;
use crate::Language;
use crate::ir::{FunctionKind, NodeId};
use crate::lower::walk::Lowering;

/// The parser reports its progress once in a hundred steps, and ordinary code needs a few steps
/// for each byte. A branch may use one report for each of its bytes, and this many more.
const SPARE_REPORTS: usize = 100;

impl CSharp<'_> {
    /// Lowers statements and the directives among them.
    pub(super) fn statements(&mut self, syntax: Syntax, parts: &[Syntax]) -> NodeId {
        parts.iter().for_each(|it| self.declare_function(*it));
        let mut statements = Vec::new();
        // Where the statements of each open `#if` start.
        let mut starts = Vec::new();
        for &child in parts {
            match child.kind() {
                "preproc_if" => starts.push(statements.len()),
                "preproc_else" | "preproc_endif" => {
                    let start = starts.pop().unwrap_or(statements.len());
                    let branch = self.builder.block(child, statements.split_off(start));
                    statements.push(self.builder.maybe_run(child, branch));
                    if child.kind() == "preproc_else" {
                        statements.extend(self.other_branches(child));
                        starts.push(statements.len());
                    }
                }
                _ if child.is_extra() && !child.is_error() => {}
                _ => statements.push(self.in_branch(!starts.is_empty(), |it| it.lower(child))),
            }
        }
        self.builder.block(syntax, statements)
    }

    /// Lowers each `#else` branch outside a block as a function of its own.
    pub(super) fn branches_outside_blocks(&mut self, root: Syntax) -> Vec<NodeId> {
        let mut functions = Vec::new();
        if !self.builder.text(root).contains("endif") {
            return functions;
        }
        let mut cursor = root.walk();
        loop {
            let node = cursor.node();
            if node.kind() == "preproc_else" && !self.read_branches.contains(&node.start_byte()) {
                (self.builder).begin_function(node, FunctionKind::Function, "");
                let body = self.other_branches(node);
                let body = self.builder.block(node, body);
                functions.push(self.builder.end_function(node, Some(body)));
            }
            if !cursor.goto_first_child() {
                while !cursor.goto_next_sibling() {
                    if !cursor.goto_parent() {
                        return functions;
                    }
                }
            }
        }
    }

    fn other_branches(&mut self, syntax: Syntax) -> Vec<NodeId> {
        self.read_branches.insert(syntax.start_byte());
        let source = self.builder.source_between(0, syntax.end_byte());
        let mut lowered = Vec::new();
        for range in between_directives(self.builder.text(syntax), syntax.start_byte()) {
            let Some(tree) = parse(source, range) else {
                let reason = || "a branch of an `#if` could not be parsed".to_owned();
                self.builder.file.incomplete.get_or_insert_with(reason);
                break;
            };
            let body = self.sequence(tree.root_node());
            lowered.push(self.builder.maybe_run(syntax, body));
        }
        lowered
    }
}

/// The ranges of code between the directives of `text`, which starts at `offset` in the file.
fn between_directives(text: &str, mut offset: usize) -> Vec<Range<usize>> {
    let mut ranges: Vec<Range<usize>> = Vec::new();
    for line in text.split_inclusive('\n') {
        let end = offset + line.len();
        match ranges.last_mut() {
            _ if line.trim_start().starts_with('#') => {}
            Some(last) if last.end == offset => last.end = end,
            _ => ranges.push(offset..end),
        }
        offset = end;
    }
    ranges
}

/// The tree's offsets are those of the whole source. Its rows and columns mean nothing.
fn parse(source: &str, range: Range<usize>) -> Option<Tree> {
    let mut parser = Parser::new();
    parser
        .set_language(&crate::language::grammar(Language::CSharp, ""))
        .ok()?;
    let included = tree_sitter::Range {
        start_byte: range.start,
        end_byte: range.end,
        start_point: Point::new(0, 0),
        end_point: Point::new(range.len(), 0),
    };
    parser.set_included_ranges(&[included]).ok()?;
    let mut reports = 0..range.len() + SPARE_REPORTS;
    let mut progress = |_: &ParseState| match reports.next() {
        Some(_) => ControlFlow::Continue(()),
        None => ControlFlow::Break(()),
    };
    let options = ParseOptions::new().progress_callback(&mut progress);
    let mut read = |offset: usize, _| source.as_bytes().get(offset..).unwrap_or_default();
    parser.parse_with_options(&mut read, None, Some(options))
}
