//! The state that the steps of reporting share.

use crate::rules::model::Model;
use crate::solve::domain::{Names, Traces};
use crate::solve::index::Index;

/// The tables that the remarks of all the analyses are read into.
pub struct Reporter<'a> {
    pub model: &'a Model,
    pub index: &'a Index<'a>,
    pub names: Names<'a>,
    pub traces: Traces,
}
