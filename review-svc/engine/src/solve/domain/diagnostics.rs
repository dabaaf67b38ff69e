//! What the analysis of one function reports: flows, attacks, embedded code and limits reached.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{CodeLocation, Routine, SinkSite, Taint};
use crate::{Confidence, Language};

#[derive(Default)]
pub struct Diagnostics {
    pub reports: Vec<SinkReport>,
    pub attacks: Vec<AttackReport>,
    pub scripts: Vec<EmbeddedScript>,
    pub bounds: Vec<Bound>,
    /// Why the analysis failed. The file must then not count as a pass.
    pub failure: Option<String>,
}

impl Diagnostics {
    pub fn is_empty(&self) -> bool {
        self.reports.len() + self.attacks.len() + self.scripts.len() + self.bounds.len() == 0
            && self.failure.is_none()
    }
}

/// A report that data reaches a sink, or that a sink is called unsafely.
#[derive(Clone)]
pub struct SinkReport {
    pub site: SinkSite,
    pub location: CodeLocation,
    pub confidence: Confidence,
    pub taint: Option<Taint>,
    pub decoded: Option<Arc<str>>,
    /// Set if the data is a parameter of this private function. The report is dropped if the
    /// function has callers and all are known, since their arguments then decide.
    pub unless_called: Option<Routine>,
}

/// A report of malicious behaviour.
#[derive(Clone)]
pub struct AttackReport {
    pub rule: usize,
    pub location: CodeLocation,
    /// Where the action itself is. It is the same in a callee's report and in its callers'.
    pub action_location: CodeLocation,
    pub message: String,
    pub taint: Option<Taint>,
    pub decoded: Option<Arc<str>>,
}

/// Code that is run from a string.
pub struct EmbeddedScript {
    pub language: Language,
    pub text: Arc<str>,
    pub location: CodeLocation,
    pub reported_at: CodeLocation,
    /// What was decoded to make it, if anything was.
    pub decoded: Option<Arc<str>>,
}

/// A limit beyond which data is not followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Bound {
    Steps,
    LoopPasses,
    Hits,
    Actions,
    Writes,
    NestedCallbacks,
    Implementations,
    SharedState,
}

impl Bound {
    pub const LOOP_PASSES: usize = 32;
    pub const HITS: usize = 4096;
    pub const ACTIONS: usize = 512;
    pub const WRITES: usize = 512;
    pub const NESTED_CALLBACKS: usize = 12;
    pub const SHARED_STATE: usize = 32;
}

impl std::fmt::Display for Bound {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (before, limit, after) = match self {
            Self::Steps => return formatter.write_str("a function took too many steps"),
            Self::Implementations => {
                return formatter.write_str("a method has too many implementations to follow");
            }
            Self::LoopPasses => ("data is followed round a loop", Self::LOOP_PASSES, "times"),
            Self::Hits => (
                "a function's parameters are followed to",
                Self::HITS,
                "sinks",
            ),
            Self::Actions => (
                "a function's parameters are followed to",
                Self::ACTIONS,
                "actions",
            ),
            Self::Writes => (
                "a function's parameters are followed to",
                Self::WRITES,
                "shared variables",
            ),
            Self::NestedCallbacks => (
                "callbacks are followed",
                Self::NESTED_CALLBACKS,
                "levels deep",
            ),
            Self::SharedState => (
                "data is followed through",
                Self::SHARED_STATE,
                "shared variables in a row",
            ),
        };
        write!(formatter, "{before} {limit} {after}, and no further")
    }
}
