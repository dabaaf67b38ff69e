//! A finding as it is reported, with lines and columns in place of byte offsets.

use glovebox_engine::{Category, Confidence, Provenance, Severity};
use glovebox_source::Position;

use super::identity::Identity;

#[derive(Clone)]
pub struct Finding {
    pub rule_id: String,
    pub category: Category,
    pub severity: Severity,
    pub confidence: Confidence,
    pub message: String,
    pub region: Region,
    pub cwes: Vec<u32>,
    /// Each step's region and message.
    pub trace: Vec<(Region, String)>,
    /// Each edit's region and replacement.
    pub fix: Vec<(Region, String)>,
    pub fingerprint: String,
    pub suppression: Option<Suppression>,
    /// The fingerprint of the most important finding with the same cause.
    pub cause: String,
    pub other_flows: Vec<Flow>,
    pub unlisted_flows: usize,
    /// The commit that added a secret, if that is known.
    pub commit: String,
    pub only_in_history: bool,
    pub(super) caller: Option<Region>,
    pub(super) provenance: Provenance,
    /// A function past one of the complexity gates.
    pub(super) is_over_gate: bool,
    /// Another flow into the sink of the finding before it. They are joined last of all.
    pub(super) is_further_flow: bool,
    pub(super) identity: Identity,
}

impl Finding {
    /// Whether this is one more flow into the sink that `first` reports.
    pub(super) fn joins(&self, first: &Self) -> bool {
        self.is_further_flow && (&self.region, &self.rule_id) == (&first.region, &first.rule_id)
    }

    /// Its taint source, and the call that passes the data towards the sink.
    pub(super) fn route(&self) -> (Option<&Region>, Option<&Region>) {
        (
            self.trace.first().map(|(region, _)| region),
            self.caller.as_ref(),
        )
    }

    pub(super) fn is_silenced(&self) -> bool {
        self.suppression.as_ref().is_some_and(|it| it.is_honoured)
    }
}

#[derive(Clone)]
pub struct Flow {
    /// The call that hands the data on, or else where the data enters.
    pub region: Region,
    pub confidence: Confidence,
    pub trace: Vec<(Region, String)>,
}

#[derive(Clone)]
pub struct Suppression {
    pub reason: String,
    /// False if the change under review added it and the settings do not allow that.
    pub(super) is_honoured: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Region {
    pub path: String,
    pub start: Position,
    pub end: Position,
}
