//! Knowledge that the analysis consults and that needs no project: vocabulary, encodings, and what
//! a regular expression or an alphabet proves.

pub mod alphabets;
pub mod backtracking;
pub mod codecs;
pub mod dialects;
pub mod patterns;
pub mod vocabulary;

/// Stands for text that is not known.
pub const HOLE: char = '\u{fffc}';
