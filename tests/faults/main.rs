//! What the executor does when things break, on real processes and containers.
//!
//! The engine is only ever stopped, hung or impersonated in a socket proxy that the test owns. The
//! images of `bash` and `python` must be there.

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

mod audit_disk;
mod cells;
mod clients;
mod engine;
mod proxy;
mod signals;
mod soak;
mod supervisor;

/// What nearly every module here uses.
mod prelude {
    pub use glovebox_client::pb::{self, Outcome};
    pub use tonic::{Code, Status};

    pub use crate::{calls::*, executor::*, site::*, support::*};

    /// Asserts that a call failed for one of `reasons`, and says that its code may have run.
    #[track_caller]
    pub fn assert_broke_off<T: std::fmt::Debug>(outcome: Result<T, Status>, reasons: &[&str]) {
        let status = outcome.unwrap_err();
        let reason = glovebox_client::reason(&status).unwrap_or_default();
        assert!(reasons.contains(&reason.as_str()), "{status:?}");
        assert_eq!(status.metadata().get("glovebox-started").unwrap(), "true");
    }

    pub async fn health_becomes(executor: &Executor, serving: bool) {
        let channel = executor.channel().await;
        let what = format!("serving is {serving}");
        eventually(&what, async || is_serving(&channel).await == serving).await;
    }
}
