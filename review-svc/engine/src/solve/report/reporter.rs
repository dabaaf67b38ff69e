//! The state that the steps of reporting share.

use crate::rules::model::Model;
use crate::solve::domain::{Names, Traces};
use crate::solve::index::Index;

/// The tables into which the diagnostics of all analyses are decoded.
pub struct Reporter<'a> {
    pub model: &'a Model,
    pub index: &'a Index<'a>,
    pub names: Names<'a>,
    pub traces: Traces,
}
