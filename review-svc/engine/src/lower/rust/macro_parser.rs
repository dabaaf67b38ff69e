//! Rust: parses the arguments of a macro call as an expression.

use std::ops::ControlFlow;

use tree_sitter::{Node as Syntax, ParseOptions, ParseState, Parser, Tree};

use crate::Language;

/// How many nested macro calls are parsed again. Each level rereads everything inside it.
const MAXIMUM_NESTING: usize = 6;

#[derive(Default)]
pub struct MacroParser {
    parser: Option<Parser>,
    pub nesting: usize,
}

impl MacroParser {
    /// Parses the tokens as a statement, keeping their offsets. `source` must end where the tokens
    /// do.
    pub fn parse(&mut self, tokens: Syntax, source: &str) -> Option<Tree> {
        (self.nesting < MAXIMUM_NESTING).then_some(())?;
        let parser = self.parser.get_or_insert_with(Parser::new);
        parser
            .set_language(&crate::language::grammar(Language::Rust, ""))
            .ok()?;
        let mut range = tokens.range();
        range.end_byte += 1;
        range.end_point.column += 1;
        parser.set_included_ranges(&[range]).ok()?;
        let mut read = |offset: usize, _| match source.as_bytes().get(offset..) {
            Some([]) => b";",
            rest => rest.unwrap_or_default(),
        };
        let mut until_error = |state: &ParseState| match state.has_error() {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        };
        let options = ParseOptions::new().progress_callback(&mut until_error);
        let tree = parser.parse_with_options(&mut read, None, Some(options));
        tree.filter(|it| !it.root_node().has_error())
    }
}
