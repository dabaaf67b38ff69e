//! Handing files to a worker, in batches.

use std::collections::VecDeque;

use bytes::Bytes;

use super::context::Context;
use crate::worker::{Analysed, Coverage, Depth, Failure, Preference};

/// A batch is large enough to hide the cost of a job, and small enough to share out evenly.
const BATCH_BYTES: usize = 64 << 10;
const BATCH_FILES: usize = 32;
/// How many batches are queued for each worker, so that none waits for the next part of a stream.
const BATCHES_AHEAD: usize = 8;

/// Splits `items` into batches. Each comes with the number of batches per worker that may still be
/// running when it starts.
pub(super) fn batches<T>(
    items: Vec<T>,
    size_of: fn(&T) -> usize,
) -> impl Iterator<Item = (Vec<T>, usize)> {
    let mut items = items.into_iter();
    std::iter::from_fn(move || {
        let (mut batch, mut size) = (Vec::new(), 0);
        while size < BATCH_BYTES
            && batch.len() < BATCH_FILES
            && let Some(item) = items.next()
        {
            size += size_of(&item);
            batch.push(item);
        }
        // A large file goes in only when the workers are ready for it.
        let ahead = if size > 16 * BATCH_BYTES {
            1
        } else {
            BATCHES_AHEAD
        };
        (!batch.is_empty()).then_some((batch, ahead))
    })
}

/// Analyses the files in order. For a file that failed, the `Err` is an analysis that gives the
/// reason.
pub(super) async fn analyse(
    context: &Context,
    depth: Depth,
    files: Vec<(String, Bytes)>,
) -> Result<Vec<Result<Analysed, Analysed>>, Failure> {
    let mut results = Vec::with_capacity(files.len());
    let mut pending = VecDeque::from(files);
    // If a worker dies, a new one tries the file that it was on once more, and takes the rest.
    let mut is_retry = false;
    while !pending.is_empty() {
        let preference = if is_retry {
            Preference::New
        } else {
            Preference::Any
        };
        let mut worker = context.pool.lease(&context.caller, preference).await?;
        let jobs = pending.iter().cloned().collect();
        let begun = worker.begin_analyses(&context.rules, depth, jobs).await;
        while let Some(file) = pending.pop_front() {
            let result = match &begun {
                Ok(()) => worker.next_analysis().await,
                Err(failure) => Err(failure.clone()),
            };
            let was_retry = std::mem::take(&mut is_retry);
            match result {
                Ok(analysed) => results.push(Ok(analysed)),
                Err(failure) if failure.is_retryable() && !was_retry => {
                    pending.push_front(file);
                    is_retry = true;
                    break;
                }
                Err(failure) => {
                    let reason = failure.with_remedy("workers.file_time", "the file");
                    results.push(Err(Analysed::not_analysed(Coverage::Failed, reason)));
                    break;
                }
            }
        }
    }
    Ok(results)
}
