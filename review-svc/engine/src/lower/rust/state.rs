//! Rust: the state that is kept while one file is lowered.

use rustc_hash::FxHashMap;

use super::macro_parser::MacroParser;
use crate::lower::builder::Builder;

pub struct Rust<'a> {
    pub builder: Builder<'a>,
    /// The path that each imported name stands for.
    pub imports: FxHashMap<&'a str, Vec<&'a str>>,
    /// How many `mod name { }` are open. Their items count as the file's own.
    pub inline_modules: usize,
    /// What `Self` means.
    pub own_type: &'a str,
    /// How many conditions enclose the current position in its function.
    pub conditions: usize,
    pub macros: MacroParser,
}
