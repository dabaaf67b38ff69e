//! Knowledge that does not depend on the reviewed project: lists of well-known names, encodings,
//! and what a regular expression or a set of characters proves.

pub mod alphabets;
pub mod backtracking;
pub mod codecs;
pub mod patterns;
pub mod regex_dialects;
pub mod vocabulary;

/// Stands for text that is not known.
pub const HOLE: char = '\u{fffc}';
