//! Handing files to a worker, in batches.

use std::collections::VecDeque;

use bytes::Bytes;

use super::Context;
use crate::worker::{Analysed, Coverage, Depth, Failure, Want};

/// A batch is large enough to hide the cost of a job, and small enough to share out evenly.
const BATCH_BYTES: usize = 64 << 10;
const BATCH_FILES: usize = 32;
/// Batches in hand for each worker, so that none waits for the next part of a stream.
const BATCHES_AHEAD: usize = 8;

/// Each batch, with how many others may be under way for each worker when it starts.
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

/// The analysis of each file in order, or else one that says why the file failed.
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
        let want = if is_retry { Want::New } else { Want::Any };
        let mut worker = context.pool.lease(&context.caller, want).await?;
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
                Err(failure) if failure.may_pass() && !was_retry => {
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
