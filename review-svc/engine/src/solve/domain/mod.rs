//! The abstract domain: constants, names, taints, facts, and the summaries made of them.
//!
//! These types refer to the tables of one thread ([`Names`] and [`Traces`]). Their numbers depend
//! on what that thread did before, so they are compared for equality and never ordered.

mod abridge;
mod conditions;
mod constant;
mod environment;
mod facts;
mod ids;
mod names;
mod remarks;
mod summary;
pub mod taint;
mod trace;
mod value;

pub use conditions::{affirm, negate, order, outcome};
pub use constant::{Constant, HOLE, KEPT_BYTES, abridge};
pub use environment::{Alias, Environment};
pub use facts::{Fact, Facts, Tests};
pub(super) use ids::{Hash64, ModuleId, Place, Routine, Trace, hash_text, mix};
pub(super) use names::{Meaning, Name, Names, Symbol};
pub use remarks::{Bound, Note, Remarks, Report, Script};
pub use summary::{Deed, Hit, Lineage, Site, Summaries, Summary};
pub use taint::{Origin, Taint};
pub(super) use trace::{Event, Traces};
pub use value::{Data, Shape, Target, Value, join_optional};
