//! Analysing files as they arrive: from the cache, or in batches on the workers.

use std::sync::Arc;

use bytes::Bytes;
use glovebox_source::{MAX_FILE_BYTES, Unreadable, is_binary};
use tokio::task::JoinSet;

use super::context::Context;
use super::error::ReviewError;
use super::jobs;
use super::tree::{File, Side, Tree};
use crate::worker::{Analysed, Coverage, Depth, Digest, Failure, digest};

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
        for (batch, ahead) in jobs::batches(files, |file| file.1.len()) {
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
    let mut pending = Vec::new();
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
            None => pending.push((path, key, content)),
        }
    }

    let files = pending
        .iter()
        .map(|(path, _, content)| (path.clone(), content.clone()));
    let results = jobs::analyse(&context, Depth::Whole, files.collect()).await?;
    for ((path, key, content), result) in pending.into_iter().zip(results) {
        let kept = result.map(Arc::new).inspect(|it| cache.keep_file(key, it));
        batch.push(path, key, &content, kept.unwrap_or_else(Arc::new));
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
    if is_binary(path, content) {
        return Some(Analysed::not_analysed(
            Coverage::Skipped,
            Unreadable::Binary,
        ));
    }
    (content.len() > MAX_FILE_BYTES).then(|| {
        Analysed::not_analysed(
            Coverage::Failed,
            format!(
                "cut off after {} MiB; send a larger file whole, or as excerpts",
                MAX_FILE_BYTES >> 20
            ),
        )
    })
}

impl Batch {
    fn push(&mut self, path: String, key: Digest, content: &[u8], analysed: Arc<Analysed>) {
        let analysis = &analysed.analysis;
        let key = match analysis.hides_code {
            true => digest([content]),
            false => key,
        };
        let is_plain = analysis.alerts.is_empty() && analysis.suppressions.is_empty();
        // A copy, since the original is a slice that keeps its whole message in memory.
        let content = match is_plain && analysed.lowered.is_empty() {
            true => Bytes::new(),
            false => Bytes::copy_from_slice(content),
        };
        self.files.push((path, File::new(key, content, analysed)));
    }
}
