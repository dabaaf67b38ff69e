//! Java: the state that is kept while one file is lowered.

use rustc_hash::FxHashSet;

use super::handlers::Handler;
use crate::lower::builder::Builder;

pub struct Java<'a> {
    pub builder: Builder<'a>,
    /// The names that imports bind.
    pub imported: FxHashSet<&'a str>,
    /// Whether the class being lowered is a `@RestController` or has `@ResponseBody`.
    pub is_controller: bool,
    pub handler: Handler,
}
