//! Analysing files as they arrive: from the cache, or in batches on the workers.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use glovebox_scan::{MAX_FILE_BYTES, source};
use tokio::task::JoinSet;

use super::{Context, File, ReviewError, Tree};
use crate::worker::{Analysed, Coverage, Digest, Failure, Want, digest};

/// A batch is large enough to hide the cost of a job, and small enough to share out evenly.
const BATCH_BYTES: usize = 64 << 10;
const BATCH_FILES: usize = 32;
/// Batches in hand for each worker, so that none waits for the next part of a stream.
const BATCHES_AHEAD: usize = 8;

/// Which state of the project a file belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Current,
    Earlier,
}

struct Batch {
    side: Side,
    files: Vec<(String, File)>,
    from_cache: usize,
}

pub(super) struct Intake {
    context: Arc<Context>,
    /// Dropping these ends their jobs, and the workers with them.
    batches: JoinSet<Result<Batch, Failure>>,
    current: Tree,
    earlier: Tree,
    held_bytes: usize,
    from_cache: usize,
}

impl Intake {
    pub fn new(context: Arc<Context>) -> Self {
        Self {
            context,
            batches: JoinSet::new(),
            current: Tree::new(),
            earlier: Tree::new(),
            held_bytes: 0,
            from_cache: 0,
        }
    }

    pub async fn add(
        &mut self,
        side: Side,
        files: Vec<(String, Bytes)>,
    ) -> Result<(), ReviewError> {
        let mut files = files.into_iter().peekable();
        while files.peek().is_some() {
            let (mut batch, mut size) = (Vec::new(), 0);
            while size < BATCH_BYTES
                && batch.len() < BATCH_FILES
                && let Some(file) = files.next()
            {
                size += file.1.len();
                batch.push(file);
            }
            // A large file goes in only when the workers are ready for it.
            let ahead = if size > 16 * BATCH_BYTES {
                1
            } else {
                BATCHES_AHEAD
            };
            self.wait_until_at_most(ahead * self.context.pool.size())
                .await?;
            self.batches
                .spawn(analyse(self.context.clone(), side, batch));
        }
        Ok(())
    }

    /// The current and the earlier files that were added since the last call.
    pub async fn drain(&mut self) -> Result<(Tree, Tree), ReviewError> {
        self.wait_until_at_most(0).await?;
        tracing::Span::current().record("cached_files", self.from_cache);
        Ok((
            std::mem::take(&mut self.current),
            std::mem::take(&mut self.earlier),
        ))
    }

    async fn wait_until_at_most(&mut self, batches: usize) -> Result<(), ReviewError> {
        while self.batches.len() > batches
            && let Some(batch) = self.batches.join_next().await
        {
            let batch = batch??;
            let sizes = batch
                .files
                .iter()
                .map(|(_, file)| file.content.len() + file.analysed.size);
            self.held_bytes += sizes.sum::<usize>();
            self.from_cache += batch.from_cache;
            if self.held_bytes > self.context.limits.review_size.as_usize() {
                return Err(ReviewError::TooLarge(self.context.limits.review_size));
            }
            match batch.side {
                Side::Current => self.current.extend(batch.files),
                Side::Earlier => self.earlier.extend(batch.files),
            }
        }
        Ok(())
    }
}

async fn analyse(
    context: Arc<Context>,
    side: Side,
    files: Vec<(String, Bytes)>,
) -> Result<Batch, Failure> {
    let mut batch = Batch {
        side,
        files: Vec::with_capacity(files.len()),
        from_cache: 0,
    };
    let cache = &context.cache;
    let mut pending = VecDeque::new();
    for (path, content) in files {
        if let Some(unread) = not_for_workers(&context, &path, &content) {
            batch.push(path, Digest::default(), &content, Arc::new(unread));
            continue;
        }
        let rules = context.rules.digest.unwrap_or_default();
        let key = digest([
            context.caller.as_str().as_bytes(),
            &rules,
            path.as_bytes(),
            &content,
        ]);
        match cache.file(&key) {
            Some(analysed) => {
                batch.from_cache += 1;
                batch.push(path, key, &content, analysed);
            }
            None => pending.push_back((path, key, content)),
        }
    }

    // If a worker dies, a new one tries the file that it was on once more, and takes the rest.
    let mut is_retry = false;
    while !pending.is_empty() {
        let want = if is_retry { Want::New } else { Want::Any };
        let mut worker = context.pool.lease(&context.caller, want).await?;
        let jobs = pending
            .iter()
            .map(|(path, _, content)| (path.clone(), content.clone()));
        let begun = worker.begin_analyses(&context.rules, jobs.collect()).await;
        while let Some((path, key, content)) = pending.pop_front() {
            let result = match &begun {
                Ok(()) => worker.next_analysis().await,
                Err(failure) => Err(failure.clone()),
            };
            let was_retry = std::mem::take(&mut is_retry);
            match result {
                Ok(analysed) => {
                    let analysed = Arc::new(analysed);
                    cache.keep_file(key, &analysed);
                    batch.push(path, key, &content, analysed);
                }
                Err(failure) if failure.may_pass() && !was_retry => {
                    pending.push_front((path, key, content));
                    is_retry = true;
                    break;
                }
                Err(failure) => {
                    let reason = failure.with_remedy("workers.file_time", "the file");
                    let failed = Analysed::not_analysed(Coverage::Failed, reason);
                    batch.push(path, key, &content, Arc::new(failed));
                    break;
                }
            }
        }
    }
    Ok(batch)
}

fn not_for_workers(context: &Context, path: &str, content: &[u8]) -> Option<Analysed> {
    if context.settings.is_excluded(path) {
        return Some(Analysed::not_analysed(
            Coverage::Skipped,
            "excluded by the configuration",
        ));
    }
    if source::is_binary(path, content) {
        return Some(Analysed::not_analysed(
            Coverage::Skipped,
            source::Unreadable::Binary,
        ));
    }
    (content.len() > MAX_FILE_BYTES).then(|| {
        Analysed::not_analysed(
            Coverage::Failed,
            format!("larger than {} MiB", MAX_FILE_BYTES >> 20),
        )
    })
}

impl Batch {
    fn push(&mut self, path: String, key: Digest, content: &[u8], analysed: Arc<Analysed>) {
        // A copy, since the original is a slice that keeps its whole message in memory.
        let content = match analysed.lowered.is_empty() && analysed.analysis.alerts.is_empty() {
            true => Bytes::new(),
            false => Bytes::copy_from_slice(content),
        };
        self.files.push((
            path,
            File {
                key,
                content,
                analysed,
            },
        ));
    }
}
