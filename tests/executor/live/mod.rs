//! Live sessions, and the calls on files and snapshots that every session has.

mod cpu;
mod files;
mod lifetime;
mod ports;
mod processes;
mod runs;
mod snapshots;

mod prelude {
    pub use crate::{live_session::*, prelude::*};

    /// `outcome` must be a failure with this reason, and a message that holds `words`.
    #[track_caller]
    pub fn expect_reason<T: std::fmt::Debug>(
        outcome: Result<T, tonic::Status>,
        reason: &str,
        words: &str,
    ) {
        let status = outcome.unwrap_err();
        let found = glovebox_client::reason(&status).unwrap_or_default();
        assert!(
            found == reason && status.message().contains(words),
            "{found}: {}",
            status.message()
        );
    }

    /// The arguments of the session's `sleep` processes, sorted.
    pub async fn sleepers(session: &Session) -> String {
        session
            .sh("ps -C sleep -o stat=,args= | awk '!/^Z/ { print $3 }' | sort | xargs")
            .await
            .trim()
            .into()
    }

    pub async fn sleepers_become(session: &Session, expected: &str) {
        eventually(&format!("the sleepers are {expected:?}"), async || {
            sleepers(session).await == expected
        })
        .await;
    }
}
