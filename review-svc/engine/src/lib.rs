//! Glovebox's intermediate form, data-flow analysis and rules (internal: no stable API).
//!
//! A review is three pure steps. [`parse`] and [`lower`] look at one file each, so they run in
//! parallel and their result can be cached; [`solve`] looks at all the lowered files together.
//! Text is decoded UTF-8 and every position is a byte offset into it.

mod examples;
mod finding;
mod ir;
mod language;
mod lower;
mod parse;
mod rules;
mod solve;

pub use finding::{
    Category, Confidence, Edit, Finding, Location, Provenance, Severity, Span, Step,
};
pub use ir::LoweredFile;
pub use language::{Language, grammar};
pub use lower::{LoweredTemplate, Template, is_auxiliary, lower, lower_auxiliary};
pub use parse::{ParseError, parse};
pub use rules::{ExampleFailure, ExampleOutcome, RuleError, RuleInfo, RuleSet};
pub use solve::{Budget, Memory, Solution, Threads, solve, solve_with};
pub use tree_sitter;

/// The stack that [`lower`], [`solve`] and [`RuleSet::test`] need. They recurse, but only to a
/// fixed depth, and ordinary code touches a small part of it.
pub const STACK_BYTES: usize = 64 << 20;
