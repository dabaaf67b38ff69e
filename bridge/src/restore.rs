//! Posts a verdict again without repeating the review.
//!
//! On GitLab a verdict can be lost: a new pipeline lacks our status, and an author can resolve our
//! thread. Each event that may have had that effect is handled here. If nothing was lost, nothing
//! is written.

use tokio::task::block_in_place;

use crate::{
    bridge::Bridge,
    error::Error,
    hosts::{Host, State, Status},
    queue::{Key, Task},
};

pub async fn pull_request(
    bridge: &Bridge,
    host: &dyn Host,
    key: &Key,
    number: u32,
) -> Result<(), Error> {
    let Some(mut pull) = host.open(&key.repository, number).await? else {
        return Ok(());
    };
    let state = pull.recorded_state().await?.unwrap_or(State::Pending);
    if state == State::Pending {
        // The push's own webhook may be queued, or may have been lost. A queued review keeps its
        // count of attempts. Otherwise the events that a failing review causes would reset the
        // count for ever.
        let review = key.with(Task::Review(number));
        tracing::info!(task = ?review.task, "follows");
        block_in_place(|| bridge.queue.push_unless_queued(&review, pull.head()))?;
    }
    pull.set_status(&Status::plain(state)).await
}

/// A branch's pipeline does not say which pull requests it counts for.
pub async fn branch(bridge: &Bridge, host: &dyn Host, key: &Key, name: &str) -> Result<(), Error> {
    for number in host.opened_from(&key.repository, name).await? {
        let restore = key.with(Task::Restore(number));
        tracing::info!(task = ?restore.task, "follows");
        block_in_place(|| bridge.queue.push(&restore, "", false))?;
    }
    Ok(())
}
