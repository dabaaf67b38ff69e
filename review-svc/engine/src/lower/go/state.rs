//! Go: the state that is kept while one file is lowered.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{FunctionId, NodeId, Slot};
use crate::lower::builder::Builder;

pub struct Go<'a> {
    pub builder: Builder<'a>,
    /// Whether this is the package `main`, which nothing can import.
    pub is_program: bool,
    /// The results of the function that is being lowered.
    pub results: Vec<DeclaredResult<'a>>,
    /// The variables that an enclosing `if` has found not to be nil.
    pub failed: Vec<&'a str>,
    /// The syntax ids of the assignments whose last target is a status, as in `value, err := f()`.
    pub statuses: FxHashSet<usize>,
    /// The variables, types and function results that are a slice, an array, a string or an
    /// integer. `range` over them yields positions.
    pub sequences: FxHashSet<(FunctionId, Slot)>,
    /// Like `sequences`, for fields. Each has the name of its struct.
    pub sequence_fields: FxHashSet<(&'a str, &'a str)>,
    /// The names of variables' types, where they belong to this package.
    pub variable_types: FxHashMap<(FunctionId, Slot), &'a str>,
    pub requests: OutgoingRequests,
}

/// One declared result.
#[derive(Clone)]
pub struct DeclaredResult<'a> {
    pub name: Option<&'a str>,
    pub is_error: bool,
    pub is_status: bool,
    pub declared_type: Option<NodeId>,
}

/// The file's requests. A dial hook anywhere in the file is assumed to cover them all.
#[derive(Default)]
pub struct OutgoingRequests {
    /// The callees `<address>` of the file's requests.
    pub addresses: Vec<NodeId>,
    pub has_hook: bool,
}
