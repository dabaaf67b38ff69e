//! Ruby: the state that is kept while one file is lowered.

use rustc_hash::{FxHashMap, FxHashSet};
use tree_sitter::Node as Syntax;

use crate::lower::builder::Builder;

/// The keyword argument, and the parameter, that holds a block.
pub const BLOCK: &str = "<block>";

pub struct Ruby<'a> {
    pub builder: Builder<'a>,
    /// The body of each here-document, by the offset of its `<<`.
    pub heredocs: FxHashMap<usize, Syntax<'a>>,
    /// The qualified names of the open classes and modules.
    pub nesting: Vec<String>,
    /// The qualified names that this file has defined.
    pub constants: FxHashSet<String>,
    pub method: Method<'a>,
    pub class: Class<'a>,
}

/// What is known of the method, class body or script that is being lowered.
#[derive(Default)]
pub struct Method<'a> {
    pub name: &'a str,
    pub has_receiver: bool,
    /// Whether it runs before a controller's actions.
    pub is_filter: bool,
    /// The variables so far. Any other bare name is a call.
    pub locals: FxHashSet<&'a str>,
}

/// What is known of the class or module that is being lowered.
#[derive(Default)]
pub struct Class<'a> {
    /// Whether a bare `private` precedes the current position.
    pub is_private: bool,
    /// The methods that it defines here.
    pub methods: FxHashSet<&'a str>,
    pub controller: Controller<'a>,
}

#[derive(Default)]
pub struct Controller<'a> {
    /// The folder of its views, if it has any.
    pub views: Option<String>,
    pub layout: Option<&'a str>,
    pub filters: Vec<Filter<'a>>,
    pub actions: FxHashSet<&'a str>,
}

#[derive(Clone)]
pub struct Filter<'a> {
    pub method: String,
    pub only: Option<Vec<&'a str>>,
    pub except: Vec<&'a str>,
    pub is_conditional: bool,
}

impl Controller<'_> {
    pub fn has_filter(&self, method: &str) -> bool {
        self.filters.iter().any(|it| it.method == method)
    }
}
