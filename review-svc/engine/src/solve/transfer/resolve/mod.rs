//! What a name, an import, a method or a field refers to.

mod callees;
mod classes;
mod extensions;
mod fields;
mod modules;
mod overloads;

use std::rc::Rc;

use rustc_hash::FxHashMap;

pub use self::callees::Callee;
use crate::ir::{Identifier, NodeId, Slot};
use crate::solve::domain::{Lineage, Routine, Symbol, Value};

/// What one analysis has looked up already.
#[derive(Default)]
pub struct Resolved {
    lineages: FxHashMap<Routine, Rc<Lineage>>,
    fields: FxHashMap<(Routine, Symbol), fields::Field>,
    imports: FxHashMap<(u32, Identifier, Identifier), Value>,
    /// `None` while a definition is being followed, so that a circle of them ends.
    pub definitions: FxHashMap<(Routine, Slot), Option<Value>>,
    /// Declared types, by file.
    pub types: FxHashMap<(u32, NodeId), Value>,
    /// The summaries that are being applied, each with the function that applies it.
    pub applying: Vec<(Routine, Routine)>,
}
