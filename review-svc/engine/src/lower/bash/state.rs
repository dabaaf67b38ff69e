//! Bash: the state that is kept while one file is lowered.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::lower::builder::Builder;

/// The list of a script's or a function's arguments.
pub const ARGUMENTS: &str = "$@";

/// What a function has printed so far.
pub const OUTPUT: &str = "<output>";

pub struct Bash<'a> {
    pub builder: Builder<'a>,
    pub function: Option<Variables>,
    /// The variable that holds what is piped or redirected into the current command.
    pub input: Option<String>,
    /// Whether output goes to a pipe, a file or a substitution.
    pub is_captured: bool,
    /// Variables that were last assigned a program's name.
    pub programs: FxHashMap<&'a str, &'a str>,
    /// The variables that stand for the content of files that the script has written.
    pub written: FxHashSet<String>,
}

/// The variables that the current function assigns.
#[derive(Default)]
pub struct Variables {
    pub local: FxHashSet<String>,
    pub global: Vec<String>,
}
