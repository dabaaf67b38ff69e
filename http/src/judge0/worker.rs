//! Takes submissions from the store, runs them, and stores their verdicts.
//!
//! A worker holds a submission by a lease that it renews. If its process dies, the lease ends and
//! any replica takes the submission again. So a submission runs at least once, and has one verdict.

use std::{sync::Arc, time::Duration};

use tokio::{sync::Semaphore, time::sleep};
use tokio_util::task::TaskTracker;

use super::{
    judge::judge,
    program,
    service::Service,
    settings::Limit,
    status::Status,
    store::{LEASE, Lease, Record, StoreError},
    submission::{Submission, Verdict},
    view::View,
};
use crate::{
    access::Account,
    json::whole,
    run::{RunError, Slot},
};

/// How often the store is asked for work that another replica took in, or left.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
const SWEEP_INTERVAL: Duration = Duration::from_secs(10);
/// After this many interruptions, a submission is taken to be their cause.
const MAX_ATTEMPTS: i64 = 5;
/// For one account. Past this, a slow receiver holds up that account's further submissions.
const MAX_CALLBACKS: usize = 64;

pub fn start(service: &Arc<Service>, accounts: Vec<Arc<Account>>, tasks: &TaskTracker) {
    let stop = &service.stop;
    for account in accounts {
        let dispatcher = dispatch(service.clone(), account, tasks.clone());
        tasks.spawn(stop.clone().run_until_cancelled_owned(dispatcher));
    }
    let (polled, swept) = (service.clone(), service.clone());
    let chores = async move {
        tokio::join!(
            repeat(POLL_INTERVAL, || polled.store.announce_due()),
            repeat(SWEEP_INTERVAL, || swept.store.remove_expired()),
        )
    };
    tasks.spawn(stop.clone().run_until_cancelled_owned(chores));
}

async fn repeat<F: Future<Output = Result<(), StoreError>>>(
    interval: Duration,
    chore: impl Fn() -> F,
) {
    loop {
        log_failure(chore().await);
        sleep(interval).await;
    }
}

/// Starts one account's submissions, oldest first, as fast as it gets slots.
async fn dispatch(service: Arc<Service>, account: Arc<Account>, tasks: TaskTracker) {
    let queue = service.store.queue_of(&account.name);
    let callbacks = Arc::new(Semaphore::new(MAX_CALLBACKS));
    loop {
        queue.due.notified().await;
        loop {
            let under_limit = callbacks.acquire().await;
            drop(under_limit);
            let slot = service.runner.slot(&account).await;
            let Some((lease, record)) =
                log_failure(service.store.claim(&account.name).await).flatten()
            else {
                break;
            };
            let worker = Worker {
                service: service.clone(),
                account: account.clone(),
                callbacks: callbacks.clone(),
                lease,
            };
            tasks.spawn(worker.work(slot, record));
        }
    }
}

struct Worker {
    service: Arc<Service>,
    account: Arc<Account>,
    callbacks: Arc<Semaphore>,
    lease: Lease,
}

impl Worker {
    async fn work(self, slot: Slot, record: Record) {
        let renew = async {
            // A failure is tried again. If the lease has gone to another worker, this one stops.
            loop {
                sleep(LEASE / 3).await;
                if log_failure(self.service.store.renew(&self.lease).await) == Some(false) {
                    break;
                }
            }
        };
        tokio::select! {
            finished = self.finish(slot, record) => drop(log_failure(finished)),
            () = renew => {}
        }
    }

    async fn finish(&self, slot: Slot, mut record: Record) -> Result<(), StoreError> {
        let (store, lease) = (&self.service.store, &self.lease);
        let submission = Arc::new(record.submission.take().ok_or_else(StoreError::damaged)?);
        // It has a verdict already if only its callback was cut short.
        if record.finished_at.is_none() {
            record.verdict = match self.run(&slot, &submission).await {
                Ok(verdict) => verdict,
                Err(RunError::NotStarted(_)) => {
                    // Keeping the slot for a while spares an executor that is away.
                    sleep(POLL_INTERVAL).await;
                    return store.put_back_unstarted(lease).await;
                }
                Err(RunError::Interrupted(_)) if lease.attempt < MAX_ATTEMPTS => {
                    return store.put_back(lease).await;
                }
                Err(error) => Verdict::internal_error(error.to_string()),
            };
            if !store
                .finish(lease, &record.verdict, submission.callback_url.is_some())
                .await?
            {
                return Ok(());
            }
        }
        drop(slot);
        let Some(url) = submission.callback_url.clone() else {
            return Ok(());
        };
        drop(submission);
        let _permit = self.callbacks.acquire().await;
        let body = View::default_fields(true)
            .show(&record, &self.service.languages)
            .unwrap_or_default();
        if let Err(cause) = self.service.callbacks.send(&url, &body).await {
            tracing::warn!(
                token = self.account.name,
                submission = record.token,
                cause,
                "a callback failed"
            );
        }
        store.callback_done(lease).await
    }

    async fn run(&self, slot: &Slot, submission: &Arc<Submission>) -> Result<Verdict, RunError> {
        if self.lease.attempt > MAX_ATTEMPTS {
            return Err(RunError::Refused(format!(
                "the run was interrupted {MAX_ATTEMPTS} times"
            )));
        }
        let (service, account, own) = (
            self.service.clone(),
            self.account.clone(),
            submission.clone(),
        );
        let prepare = move || {
            // The configuration may have changed since the submission came.
            let language = service.languages.find(own.edition, own.language_id);
            let language = language.filter(|language| account.allows(&language.mapping.language));
            let language = language.ok_or(format!(
                "language with id {} is no longer allowed",
                own.language_id
            ))?;
            let mapping = language.mapping;
            let job = program::job(&own, mapping, service.archive_limits());
            job.map(|job| (job, mapping.compiled || mapping.multi_file))
                .map_err(|(field, cause)| format!("{field} {cause}"))
        };
        let prepared = tokio::task::spawn_blocking(prepare)
            .await
            .unwrap_or_else(|cause| Err(cause.to_string()));
        let (mut job, has_compile_stage) = prepared.map_err(RunError::Refused)?;
        job.submission = Some(self.lease.token.clone());
        job.network = self
            .account
            .network
            .clone()
            .filter(|_| submission.enable_network);

        let (mut runs, mut time, mut memory) = (0u32, 0.0, 0);
        loop {
            let mut run = self.service.runner.run(slot, &self.account, &job).await?;
            if !has_compile_stage {
                run = run.without_compile_stage();
            }
            let mut verdict = judge(submission, run);
            runs += 1;
            time += verdict.time.unwrap_or_default();
            memory += verdict.memory.unwrap_or_default();
            if verdict.status != Status::Accepted
                || u64::from(runs) >= whole(submission.limit(Limit::NumberOfRuns))
            {
                verdict.time = verdict.time.map(|_| time / f64::from(runs));
                verdict.memory = verdict.memory.map(|_| memory / u64::from(runs));
                return Ok(verdict);
            }
        }
    }
}

fn log_failure<T>(result: Result<T, StoreError>) -> Option<T> {
    result
        .inspect_err(|error| tracing::error!(%error, "the store failed"))
        .ok()
}
