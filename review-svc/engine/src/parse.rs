//! Parsing with a deadline.

use std::ops::ControlFlow;
use std::time::Instant;

use tree_sitter::{ParseOptions, ParseState, Parser, Tree};

use crate::Language;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    #[error("parsing took longer than the time limit")]
    Deadline,
    #[error("the file is larger than 4 GiB")]
    TooLarge,
    #[error("the grammar does not fit the parser: {0}")]
    Grammar(String),
}

/// Parses one file. Broken source is ordinary input: it gives a tree with error nodes.
///
/// The grammars are C and can abort or ignore the deadline, so untrusted text must be parsed in
/// a process that can be killed.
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
        .set_language(&language.grammar(path))
        .map_err(|error| ParseError::Grammar(error.to_string()))?;
    let mut progress = |_: &ParseState| {
        if Instant::now() < deadline {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    };
    let options = ParseOptions::new().progress_callback(&mut progress);
    let mut read = |offset: usize, _| text.as_bytes().get(offset..).unwrap_or_default();
    parser
        .parse_with_options(&mut read, None, Some(options))
        .ok_or(ParseError::Deadline)
}
