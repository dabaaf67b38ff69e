//! PHP: the state that is kept while one file is lowered.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::NodeId;
use crate::lower::builder::Builder;
use crate::lower::html::HtmlTracker;

pub struct Php<'a> {
    pub builder: Builder<'a>,
    pub namespace: &'a str,
    /// Maps each imported short name, in lower case, to its qualified name. A function's key ends
    /// in `()`.
    pub imports: FxHashMap<String, String>,
    /// The class that is being lowered.
    pub class: Option<Class>,
    /// The methods that the file calls on `$this`.
    pub own_calls: FxHashSet<&'a str>,
    /// Whether a router calls the next function to be lowered.
    pub in_action: bool,
    pub body: Body,
    /// Tracks the HTML outside the PHP tags, up to the offset `page_read`.
    pub page: HtmlTracker,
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
    /// The variables that replace the request's values after the code overwrites them.
    pub copies: FxHashSet<String>,
    /// Up to this offset, a `header` call has declared that the response is not HTML.
    pub data_until: usize,
}
