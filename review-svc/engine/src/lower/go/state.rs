//! Go: the state that is kept while one file is lowered.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{FunctionId, NodeId, Slot};
use crate::lower::builder::Builder;

pub struct Go<'a> {
    pub builder: Builder<'a>,
    /// Whether this is the package `main`, which nothing can import.
    pub is_program: bool,
    /// Those of the function that is being lowered.
    pub results: Vec<Outcome<'a>>,
    /// The variables that an enclosing `if` has found not to be nil.
    pub failed: Vec<&'a str>,
    /// The assignments, by their syntax nodes' ids, whose last target says how a call went.
    pub statuses: FxHashSet<usize>,
    /// The variables, types and functions that are or give a slice, an array, a string or an integer.
    pub sequences: FxHashSet<(FunctionId, Slot)>,
    /// The same for fields, each with the name of its struct.
    pub sequence_fields: FxHashSet<(&'a str, &'a str)>,
    /// The names of variables' types, where they belong to this package.
    pub variable_types: FxHashMap<(FunctionId, Slot), &'a str>,
    pub dialing: Dialing,
}

/// One declared result.
#[derive(Clone)]
pub struct Outcome<'a> {
    pub name: Option<&'a str>,
    pub is_error: bool,
    pub is_status: bool,
    pub declared_type: Option<NodeId>,
}

/// A request is mostly sent by a client that is made in the same file.
#[derive(Default)]
pub struct Dialing {
    /// The callees `<address>` of the file's requests.
    pub addresses: Vec<NodeId>,
    pub has_hook: bool,
}
