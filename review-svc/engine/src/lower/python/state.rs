//! Python: the state that is kept while one file is lowered.

use crate::lower::builder::Builder;

pub struct Python<'a> {
    pub builder: Builder<'a>,
    /// The request's type in the web framework that the file imports first.
    pub request_type: Option<&'static str>,
}
