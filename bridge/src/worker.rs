//! Takes jobs from the queue, and decides what follows a failure.

use std::{sync::Arc, time::Duration};

use glovebox_runtime::telemetry::metrics::count_error;
use tokio::task::{block_in_place, spawn};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tracing::Instrument;

use crate::{
    bridge::Bridge,
    config::Limits,
    error::{Error, UNREACHABLE},
    job,
    queue::{Job, Next, Outcome, WorkerKind},
};

const MAX_RETRY_DELAY: Duration = Duration::from_secs(15 * 60);
/// Due times are on the wall clock, which may jump, so an idle worker looks again this often.
const MAX_IDLE: Duration = Duration::from_secs(60);

pub async fn run(bridge: Arc<Bridge>, kind: WorkerKind, stop: CancellationToken) {
    while !stop.is_cancelled() {
        let changed = bridge.queue.changed();
        let idle = match block_in_place(|| bridge.queue.claim(kind)) {
            Ok(Next::Ready(job)) => {
                let key = &job.key;
                let span = tracing::info_span!("job", key.host, key.repository, key.number = key.task.pull_request(), ?key.task, job.attempt);
                work(&bridge, job, &stop).instrument(span).await;
                continue;
            }
            Ok(Next::Wait(until_due)) => until_due.min(MAX_IDLE),
            Err(cause) => {
                tracing::error!(%cause, "cannot take a job");
                bridge.limits.retry_delay.0
            }
        };
        stop.run_until_cancelled(tokio::time::timeout(idle, changed))
            .await;
    }
}

async fn work(bridge: &Arc<Bridge>, job: Job, stop: &CancellationToken) {
    // In a task of its own, a panic is one failed attempt.
    let attempt = job::attempt(Arc::clone(bridge), job.clone()).in_current_span();
    let outcome = match stop
        .run_until_cancelled(AbortOnDropHandle::new(spawn(attempt)))
        .await
    {
        None => Outcome::ResumeIn(bridge.limits.retry_delay.0),
        Some(Ok(Ok(()))) => Outcome::Done,
        Some(Ok(Err(error))) => after_failure(&error, job.attempt, &bridge.limits),
        Some(Err(panic)) => after_failure(&panic.into(), job.attempt, &bridge.limits),
    };
    match block_in_place(|| bridge.queue.release(&job, &outcome)) {
        Ok(()) => tracing::info!(?outcome, "released"),
        Err(cause) => tracing::error!(%cause, "cannot record the job's outcome"),
    }
}

fn after_failure(error: &Error, attempt: u32, limits: &Limits) -> Outcome {
    tracing::warn!(%error, "the attempt failed");
    // A reviewer counts its own errors, but it cannot count a call that never reached it.
    if error.is_reviewer_unreachable() {
        count_error(UNREACHABLE);
    }
    match error {
        Error::RateLimited(wait) => Outcome::ResumeIn(*wait),
        _ if error.is_permanent() || attempt >= limits.max_attempts.get() => Outcome::Done,
        _ => {
            let factor = 2_u32.saturating_pow(attempt - 1);
            Outcome::RetryIn(
                limits
                    .retry_delay
                    .0
                    .saturating_mul(factor)
                    .min(MAX_RETRY_DELAY),
            )
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_delay_doubles_up_to_a_ceiling_until_attempts_run_out() {
        let after =
            |attempt| after_failure(&Error::Fetch(String::new()), attempt, &Limits::default());
        let retry = |seconds| Outcome::RetryIn(Duration::from_secs(seconds));
        assert_eq!(
            [1, 2, 3, 11, 12].map(after),
            [retry(5), retry(10), retry(20), retry(900), Outcome::Done]
        );
    }
}
