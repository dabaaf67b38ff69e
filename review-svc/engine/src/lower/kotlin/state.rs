//! Kotlin: the state that is kept while one file is lowered.

use rustc_hash::FxHashSet;

use crate::lower::builder::Builder;
use crate::lower::java::handlers::Handler;

pub struct Kotlin<'a> {
    pub builder: Builder<'a>,
    /// What a name with no receiver may be a member of, innermost last.
    pub receivers: Vec<Receiver<'a>>,
    /// The lambdas of the current function that are being lowered in place, innermost last.
    pub inlined: Vec<Inlined<'a>>,
    /// The top-level functions that the file declares or imports.
    pub free_functions: FxHashSet<&'a str>,
    /// The packages that are among the file's wildcard imports.
    pub opened_packages: FxHashSet<String>,
    /// Whether the handlers of the class being lowered return the bodies of responses.
    pub is_controller: bool,
    pub handler: Handler,
}

pub enum Receiver<'a> {
    Class {
        methods: FxHashSet<&'a str>,
        /// Those that take what they extend as their first argument.
        extensions: FxHashSet<&'a str>,
    },
    /// What an extension function or a scope function such as `apply` acts on.
    Variable { name: String, label: &'a str },
    /// Whatever a library gives a trailing lambda. It is named after the call.
    Block(&'a str),
}

/// A lambda that is being lowered in place.
pub struct Inlined<'a> {
    pub label: &'a str,
    /// The variable for what `return@label` gives. The body of a loop has none.
    pub result: Option<String>,
    pub is_left_early: bool,
}
