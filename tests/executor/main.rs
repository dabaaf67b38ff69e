//! The executor, end to end: the real binary, mTLS and real containers.
//!
//! The languages' images must be there. `scripts/test` builds them, and so does
//! `glovebox images build`.

#[path = "../support/calls.rs"]
mod calls;
#[path = "../support/executor.rs"]
mod executor;
#[path = "../support/live.rs"]
mod live_session;
#[path = "../support/site.rs"]
mod site;
#[path = "../support/mod.rs"]
mod support;

mod batch;
mod batches;
mod cells;
mod checkers;
mod cli;
mod collect;
mod config_flag;
mod contest_programs;
mod crowd;
mod detection;
mod failures;
mod groups;
mod images;
mod in_cells;
mod interact;
mod interactors;
mod isolation;
mod languages;
mod limits;
mod live;
mod machine;
mod more_languages;
mod multi_file;
mod network;
mod notebooks;
mod packages;
mod pip;
mod pooled;
mod reuse;
mod services;
mod session_commands;
mod sessions;
mod streams;
mod suites;
mod terminal;
mod test_command;
mod test_data;
mod test_results;
mod validation;
mod warm_start;

/// What nearly every module here uses.
mod prelude {
    pub use glovebox_client::pb::{self, Outcome};
    pub use tonic::Code;

    pub use crate::{executor::*, support::*};

    /// What the runs of the modules that `in_cells` repeats are given.
    pub const ISOLATION: pb::Isolation = pb::Isolation::Container;

    pub fn python(code: &str) -> pb::ExecuteRequest {
        snippet("python", code)
    }

    pub fn bash(code: &str) -> pb::ExecuteRequest {
        snippet("bash", code)
    }

    pub fn as_seconds(time: Option<prost_types::Duration>) -> f64 {
        let time = std::time::Duration::try_from(time.unwrap());
        time.unwrap().as_secs_f64()
    }
}
