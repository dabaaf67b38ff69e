//! Text that is only searched for secrets: large files, and files of earlier commits. An excerpt is
//! dropped once it has been searched, so there may be any amount of it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use bytes::Bytes;
use glovebox_source::MAX_FILE_BYTES;
use glovebox_source::Position;
use ring::digest;
use tokio::task::spawn_blocking;
use tokio_util::task::AbortOnDropHandle;

use super::context::Context;
use super::error::ReviewError;
use super::finding::Finding;
use super::history::History;
use super::locate::Located;
use super::tree::{File, Tree};
use super::{Side, gather, jobs};
use crate::worker::{Analysed, Analysis, Coverage, Depth, Digest};

/// About what one finding takes, towards `limits.review_size`.
const FINDING_BYTES: usize = 1 << 10;

pub struct Excerpt {
    pub path: String,
    pub text: Bytes,
    pub start: Position,
    /// Empty unless it is from history.
    pub commit: String,
    pub side: Side,
}

struct Searched {
    excerpt: Excerpt,
    analysed: Arc<Analysed>,
    findings: Vec<Finding>,
}

/// The combined results of one large file's excerpts.
struct LargeFile {
    content: digest::Context,
    analysis: Analysis,
    findings: Vec<Finding>,
}

pub(super) struct Search {
    context: Arc<Context>,
    /// In the order of arrival. Dropping these ends their jobs.
    batches: VecDeque<AbortOnDropHandle<Result<Vec<Searched>, ReviewError>>>,
    large_files: BTreeMap<(Side, String), LargeFile>,
    large_findings: usize,
    history: History,
}

impl Search {
    pub fn new(context: Arc<Context>) -> Self {
        Self {
            context,
            batches: VecDeque::new(),
            large_files: BTreeMap::new(),
            large_findings: 0,
            history: History::default(),
        }
    }

    pub async fn add(&mut self, mut excerpts: Vec<Excerpt>) -> Result<(), ReviewError> {
        excerpts.retain(|it| !self.context.settings.is_excluded(&it.path));
        let (of_head, of_history) = excerpts.into_iter().partition(|it| it.commit.is_empty());
        for (depth, excerpts) in [(Depth::Excerpt, of_head), (Depth::History, of_history)] {
            for (batch, ahead) in jobs::batches::<Excerpt>(excerpts, |it| it.text.len()) {
                self.wait_until_at_most(ahead * self.context.pool.size())
                    .await?;
                let job = tokio::spawn(search(self.context.clone(), depth, batch));
                self.batches.push_back(AbortOnDropHandle::new(job));
            }
        }
        Ok(())
    }

    /// Adds each large file to its tree, and gives what history holds.
    pub async fn finish(
        mut self,
        current: &mut Tree,
        earlier: &mut Tree,
    ) -> Result<History, ReviewError> {
        self.wait_until_at_most(0).await?;
        for ((side, path), file) in self.large_files {
            match side {
                Side::Current => current.insert(path, file.finish()),
                Side::Earlier => earlier.insert(path, file.finish()),
            };
        }
        Ok(self.history)
    }

    async fn wait_until_at_most(&mut self, batches: usize) -> Result<(), ReviewError> {
        while self.batches.len() > batches
            && let Some(batch) = self.batches.pop_front()
        {
            batch.await??.into_iter().for_each(|it| self.take(it));
            let limit = self.context.limits.review_size;
            let held = self.large_findings + self.large_files.len() + self.history.len();
            if held * FINDING_BYTES > limit.as_usize() {
                return Err(ReviewError::TooLarge(limit));
            }
        }
        Ok(())
    }

    fn take(
        &mut self,
        Searched {
            excerpt,
            analysed,
            findings,
        }: Searched,
    ) {
        let analysis = &analysed.analysis;
        if !excerpt.commit.is_empty() {
            if analysis.coverage == Coverage::Failed && excerpt.side == Side::Current {
                self.history
                    .fail(&excerpt.path, &excerpt.commit, &analysis.reason);
            }
            return self.history.add(excerpt.side, &excerpt.commit, findings);
        }
        self.large_findings += findings.len();
        let file = self.large_files.entry((excerpt.side, excerpt.path));
        let file = file.or_insert_with(LargeFile::new);
        file.content.update(&excerpt.text);
        file.analysis.hides_code |= analysis.hides_code;
        file.analysis.degrade(analysis.coverage, &analysis.reason);
        file.findings.extend(findings);
    }
}

impl LargeFile {
    fn new() -> Self {
        let mut analysis = Analysis::default();
        analysis.leave_unparsed(format_args!("larger than {} MiB", MAX_FILE_BYTES >> 20));
        Self {
            content: digest::Context::new(&digest::SHA256),
            analysis,
            findings: Vec::new(),
        }
    }

    fn finish(mut self) -> File {
        // Where excerpts overlap, both find the same secret, and one may have only its start.
        (self.findings)
            .sort_by(|a, b| (a.region.start, b.region.end).cmp(&(b.region.start, a.region.end)));
        (self.findings)
            .dedup_by(|a, b| (a.region.start, &a.rule_id) == (b.region.start, &b.rule_id));
        let mut key = Digest::default();
        key.copy_from_slice(self.content.finish().as_ref());
        File {
            key,
            content: Bytes::new(),
            analysed: Arc::new(Analysed {
                analysis: self.analysis,
                ..Analysed::default()
            }),
            located: self.findings.into(),
        }
    }
}

async fn search(
    context: Arc<Context>,
    depth: Depth,
    excerpts: Vec<Excerpt>,
) -> Result<Vec<Searched>, ReviewError> {
    let texts = excerpts.iter().map(|it| (it.path.clone(), it.text.clone()));
    let results = jobs::analyse(&context, depth, texts.collect()).await?;
    let locate = move || {
        let searched = excerpts.into_iter().zip(results).map(|(excerpt, result)| {
            locate(&context, excerpt, result.unwrap_or_else(|failed| failed))
        });
        searched.collect()
    };
    Ok(spawn_blocking(locate).await?)
}

fn locate(context: &Context, excerpt: Excerpt, analysed: Analysed) -> Searched {
    let (mut analysed, mut findings) = (Arc::new(analysed), Vec::new());
    if !analysed.analysis.alerts.is_empty() {
        let file = File::new(Digest::default(), excerpt.text.clone(), analysed.clone());
        let tree = Tree::from([(excerpt.path.clone(), file)]);
        let mut located = Located::new(&tree);
        located.add(context, &tree, gather::local(context, &tree));
        match located.into_findings() {
            Ok(found) => findings = found,
            Err(reason) => analysed = Arc::new(Analysed::not_analysed(Coverage::Failed, reason)),
        }
    }
    for Finding { region, .. } in &mut findings {
        (region.start, region.end) = (
            region.start.after(excerpt.start),
            region.end.after(excerpt.start),
        );
    }
    Searched {
        excerpt,
        analysed,
        findings,
    }
}
