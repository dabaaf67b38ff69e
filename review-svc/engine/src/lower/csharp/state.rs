//! C#: the state that is kept while one file is lowered.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{FunctionId, NodeId, Slot};
use crate::lower::builder::Builder;

pub struct CSharp<'a> {
    pub builder: Builder<'a>,
    pub names: Names<'a>,
    pub class: Class<'a>,
    pub method: Method<'a>,
    /// The `a` of the `a?.b` that is being lowered.
    pub conditional_receiver: Option<NodeId>,
    /// How many `out` and `ref` arguments have been lowered.
    pub references: usize,
    /// How many `if`s and `#if`s surround the code that is being lowered.
    pub branches: usize,
    /// The offsets of the `#else` branches that have been lowered.
    pub read_branches: FxHashSet<usize>,
}

/// What the file has declared and imported so far.
#[derive(Default)]
pub struct Names<'a> {
    pub namespace: &'a str,
    pub usings: FxHashSet<&'a str>,
    /// The first part of each namespace that the file declares or imports.
    pub roots: FxHashSet<&'a str>,
    pub aliases: FxHashMap<&'a str, &'a str>,
    pub has_static_using: bool,
    pub inner_types: FxHashMap<&'a str, (FunctionId, Slot)>,
    /// The spelling of each variable's class.
    pub classes: FxHashMap<(FunctionId, Slot), &'a str>,
    /// The fields that hold a service, with the spelling of its interface.
    pub services: FxHashMap<(FunctionId, Slot), &'a str>,
    pub methods: FxHashSet<&'a str>,
    /// The functions that are passed by name to `MapGet` and similar calls.
    pub endpoints: FxHashSet<&'a str>,
}

/// The class that is being lowered.
#[derive(Clone, Copy, Default)]
pub struct Class<'a> {
    pub name: &'a str,
    pub role: Role,
    /// Whether it may have members that the file does not show.
    pub inherits: bool,
    pub handles_messages: bool,
    /// Whether it has `[BindProperties]`, so that the request fills its public properties.
    pub binds_properties: bool,
    /// Whether some of its actions have their own `[ValidateAntiForgeryToken]`, which suggests that
    /// no filter checks them all.
    pub checks_each_action: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Plain,
    Controller,
    Hub,
    /// The model of a Razor page, or the code of a page or control of Web Forms.
    Page,
}

/// The method that is being lowered.
#[derive(Default)]
pub struct Method<'a> {
    pub name: &'a str,
    /// The spelling of its result's type.
    pub returns: &'a str,
    /// Its `out` and `ref` parameters.
    pub references: FxHashSet<&'a str>,
}

impl<'a> Method<'a> {
    pub fn returning(returns: &'a str) -> Self {
        Self {
            returns,
            ..Self::default()
        }
    }
}
