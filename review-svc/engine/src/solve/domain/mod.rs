//! The abstract domain: constants, names, taints, facts, and the summaries made of them.
//!
//! These types refer to the tables of one thread ([`Names`] and [`Traces`]). Their numbers depend
//! on what that thread did before, so they are compared for equality and never ordered.

mod conditions;
mod constant;
mod diagnostics;
mod environment;
mod facts;
mod ids;
mod names;
mod summary;
pub mod taint;
mod trace;
mod value;
mod widening;

pub use conditions::{affirm, negate, order, outcome};
pub use constant::{Constant, HOLE, KEPT_BYTES, elide_middle};
pub use diagnostics::{AttackReport, Bound, Diagnostics, EmbeddedScript, SinkReport};
pub use environment::{Alias, Environment};
pub use facts::{BranchFacts, Fact, Facts};
pub(super) use ids::{CodeLocation, Hash64, ModuleId, Routine, Trace, hash_text, mix};
pub(super) use names::{Meaning, Name, Names, Symbol};
pub use summary::{Action, Ancestry, SinkHit, SinkSite, Summaries, Summary};
pub use taint::{Origin, Taint};
pub(super) use trace::{Event, Traces};
pub use value::{Shape, Target, Value, ValueData, join_optional};
