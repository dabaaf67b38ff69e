//! Kotlin: the state that is kept while one file is lowered.

use rustc_hash::FxHashSet;

use crate::lower::builder::Builder;
use crate::lower::java::handlers::Handler;

pub struct Kotlin<'a> {
    pub builder: Builder<'a>,
    /// The implicit receivers in scope, innermost last.
    pub receivers: Vec<Receiver<'a>>,
    /// The lambdas that are being inlined into the current function, innermost last.
    pub inlined: Vec<Inlined<'a>>,
    /// The top-level functions that the file declares or imports.
    pub free_functions: FxHashSet<&'a str>,
    /// The packages that are among the file's wildcard imports.
    pub opened_packages: FxHashSet<String>,
    /// Whether the class being lowered is a `@RestController` or has `@ResponseBody`.
    pub is_controller: bool,
    pub handler: Handler,
}

pub enum Receiver<'a> {
    Class {
        methods: FxHashSet<&'a str>,
        /// The member extensions, which take the extended value as their first argument.
        extensions: FxHashSet<&'a str>,
    },
    /// What an extension function or a scope function such as `apply` acts on.
    Variable { name: String, label: &'a str },
    /// The unknown receiver of a trailing lambda. It is named after the function that is called.
    Block(&'a str),
}

/// A lambda that is being inlined.
pub struct Inlined<'a> {
    pub label: &'a str,
    /// The variable that holds the value of `return@label`. `None` for the body of a loop.
    pub result: Option<String>,
    pub is_left_early: bool,
}
