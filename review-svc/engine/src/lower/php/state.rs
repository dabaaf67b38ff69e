//! PHP: the state that is kept while one file is lowered.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::NodeId;
use crate::lower::builder::Builder;
use crate::lower::html::Tracker;

pub struct Php<'a> {
    pub builder: Builder<'a>,
    pub namespace: &'a str,
    /// Qualified names by their short ones in lower case. Those of functions end in `()`.
    pub imports: FxHashMap<String, String>,
    /// The class that is being lowered.
    pub class: Option<Class>,
    /// The methods that the file calls on `$this`.
    pub own_calls: FxHashSet<&'a str>,
    /// Whether a router calls the next function to be lowered.
    pub in_action: bool,
    pub body: Body,
    /// The markup outside the tags, up to the byte `page_read`.
    pub page: Tracker,
    pub page_read: usize,
    /// Definitions, which exist before the file's first statement runs.
    pub hoisted: Vec<NodeId>,
}

/// What `self` and `parent` mean.
pub struct Class {
    pub name: String,
    pub base: String,
    /// Whether `$this` exists here.
    pub has_instance: bool,
}

/// What is known of the function or the script that is being lowered.
#[derive(Default)]
pub struct Body {
    /// Whether it is an arrow function, which sees the variables around it.
    pub captures: bool,
    /// Whether a router calls it, and sends what it returns.
    pub is_action: bool,
    /// What runs before its first statement.
    pub prologue: Vec<NodeId>,
    /// The variables that it declares `global`.
    pub globals: FxHashSet<String>,
    /// The variables that stand for the parts of the request which it overwrites.
    pub copies: FxHashSet<String>,
    /// Up to this byte, a header has said that the response is no page.
    pub data_until: usize,
}
