//! JavaScript: the state that is kept while one file is lowered.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use tree_sitter::Node as Syntax;

use crate::ir::{FunctionId, Slot};
use crate::lower::builder::Builder;

pub struct JavaScript<'a> {
    pub builder: Builder<'a>,
    pub exports: Exports<'a>,
    pub prototypes: Prototypes<'a>,
    /// The functions that a declaration names.
    pub named_functions: Vec<(&'a str, FunctionId)>,
    /// The names that are used other than by calling them.
    pub used_as_values: FxHashSet<&'a str>,
    /// The names that are assigned outside a declaration.
    pub assigned: Vec<&'a str>,
    /// The names of the enumerations that have been declared so far.
    pub enumerations: FxHashSet<&'a str>,
    /// The specifier that each imported name comes from.
    pub libraries: FxHashMap<&'a str, &'a str>,
    /// The variable that holds the object literal which `this` refers to.
    pub object_variable: Option<Rc<ObjectVariable<'a>>>,
    /// The latest method with a `@Render` decorator, and its view.
    pub view: Option<(FunctionId, String)>,
    /// The length of each rest parameter whose type is a tuple.
    pub tuples: FxHashMap<(FunctionId, Slot), usize>,
    /// What is checked before a handler runs, by the id of the handler's syntax.
    pub field_checks: FxHashMap<usize, Vec<FieldCheck<'a>>>,
}

#[derive(Default)]
pub struct Exports<'a> {
    /// The variables that are exported when the module ends: each outer name, and the inner one.
    pub names: Vec<(&'a str, &'a str)>,
    /// Another variable that holds the exported object, as in `var app = module.exports`. The
    /// solver copies values, so every change must go to the same one of the two.
    pub alias: Option<&'a str>,
}

/// The statements `Name.prototype.method = function () {}`, which are lowered with `Name`.
#[derive(Default)]
pub struct Prototypes<'a> {
    /// By the id of the constructor's syntax: each statement's id, and the name and function in it.
    pub methods: FxHashMap<usize, Vec<(usize, &'a str, Syntax<'a>)>>,
    pub taken: FxHashSet<usize>,
    /// The file's tree. Looking a node up in it again gives that node the lifetime `'a`.
    root: Option<Syntax<'a>>,
}

impl<'a> Prototypes<'a> {
    pub fn new(root: Syntax<'a>) -> Self {
        Self {
            root: Some(root),
            ..Self::default()
        }
    }

    pub fn keep(&self, syntax: Syntax) -> Option<Syntax<'a>> {
        self.root?
            .descendant_for_byte_range(syntax.start_byte(), syntax.end_byte())
    }

    pub fn is_taken(&self, statement: Syntax) -> bool {
        self.taken.contains(&statement.id())
    }
}

/// The variable that holds an object literal, through which its methods call one another.
pub struct ObjectVariable<'a> {
    pub variable: &'a str,
    pub methods: FxHashSet<&'a str>,
}

/// What a route's middleware checks in one field of the request.
pub struct FieldCheck<'a> {
    pub part: &'static str,
    pub field: String,
    pub steps: Vec<&'a str>,
}
