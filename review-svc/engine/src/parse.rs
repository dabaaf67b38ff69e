//! Parsing with a deadline.

mod edit;
mod error;
mod finders;
mod gaps;
mod reparse;
mod workaround;

use std::ops::ControlFlow;
use std::time::Instant;

use tree_sitter::{InputEdit, ParseOptions, ParseState, Parser, Point, Tree};

pub use self::error::ParseError;
use crate::Language;

/// Parses one file. Broken source is ordinary input: it gives a tree with error nodes.
///
/// Valid syntax that a grammar lacks is rewritten for the parser, as text of the same length. So a
/// node's kind may not be what its text in the file suggests.
///
/// The grammars are C and can abort or ignore the deadline, so untrusted text must be parsed in a
/// process that can be killed.
pub fn parse(
    language: Language,
    path: &str,
    text: &str,
    deadline: Instant,
) -> Result<Tree, ParseError> {
    if u32::try_from(text.len()).is_err() {
        return Err(ParseError::TooLarge);
    }
    let mut parser = Parser::new();
    parser
        .set_language(&crate::language::grammar(language, path))
        .map_err(|error| ParseError::Grammar(error.to_string()))?;
    let mut parse = |text: &[u8]| match language == Language::Go && !text.ends_with(b"\n") {
        true => parse_with_last_line_ended(&mut parser, text, deadline),
        false => parse_bytes(&mut parser, text, deadline),
    };
    let tree = parse(text.as_bytes())?;
    reparse::repair(language, text.as_bytes(), tree, parse)
}

/// Go's grammar needs a line break after the last declaration. This adds one, and removes it from
/// the tree again.
fn parse_with_last_line_ended(
    parser: &mut Parser,
    text: &[u8],
    deadline: Instant,
) -> Result<Tree, ParseError> {
    let mut tree = parse_bytes(parser, &[text, b"\n"].concat(), deadline)?;
    let lines = text.split(|byte| *byte == b'\n').enumerate();
    let end = lines
        .last()
        .map_or(Point::default(), |(row, line)| Point::new(row, line.len()));
    tree.edit(&InputEdit {
        start_byte: text.len(),
        old_end_byte: text.len() + 1,
        new_end_byte: text.len(),
        start_position: end,
        old_end_position: Point::new(end.row + 1, 0),
        new_end_position: end,
    });
    Ok(tree)
}

fn parse_bytes(parser: &mut Parser, text: &[u8], deadline: Instant) -> Result<Tree, ParseError> {
    let mut progress = |_: &ParseState| {
        if Instant::now() < deadline {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    };
    let options = ParseOptions::new().progress_callback(&mut progress);
    let mut read = |offset: usize, _| text.get(offset..).unwrap_or_default();
    parser
        .parse_with_options(&mut read, None, Some(options))
        .ok_or(ParseError::Deadline)
}
