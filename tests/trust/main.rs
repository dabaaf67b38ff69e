//! Policy, the audit trail and clearances, on the real binaries.
//!
//! The executor's tests need the images of `bash` and `python`.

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

mod audit;
mod certificates;
mod cleared_runs;
mod clearing;
mod connections;
mod grants;
mod live_sessions;
mod policy;
mod queue;
mod reviews;
mod run_records;

/// What nearly every module here uses.
mod prelude {
    pub use crate::{calls::*, executor::*, reviews::*, site::*};
}
