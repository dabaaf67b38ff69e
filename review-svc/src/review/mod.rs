//! One review, from its files to its verdict.
//!
//! Files are analysed one by one as they arrive ([`intake`]), and text that is too large or too old
//! for that is searched for secrets ([`search`]). Then data is followed across the files
//! ([`solve`]), the findings are gathered ([`gather`]) and given places and identities
//! ([`locate`]), those that are old or accepted are taken away ([`sift`]), and the gates decide
//! ([`verdict`]).

mod accepted;
mod baseline;
mod cache;
mod causes;
mod gather;
mod history;
mod identity;
mod intake;
mod jobs;
mod locate;
mod locator;
mod outcome;
mod pairing;
mod pieces;
mod search;
mod sift;
mod solve;
mod suppressions;
mod verdict;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use accepted::Entry;
pub use baseline::Change;
use bytes::Bytes;
pub use cache::Cache;
use glovebox_common::identity::Caller;
use glovebox_common::units::ByteSize;
use glovebox_scan::settings::Settings;
use intake::Intake;
pub use intake::Side;
pub(crate) use outcome::{Coverage, FileReport, Finding, Flow, Outcome, Place};
pub use search::Excerpt;
use search::Search;
pub use sift::Accepting;
use tokio::task::{JoinHandle, spawn_blocking};

use crate::config::Limits;
use crate::rules::{RuleFiles, RuleInfo};
use crate::worker::{Analysed, Digest, Failure, Pool};

/// What every part of one review needs.
pub struct Context {
    pub pool: Pool,
    pub cache: Cache,
    pub limits: Limits,
    pub caller: Caller,
    pub settings: Settings,
    pub rules: RuleFiles,
    pub custom_rules: Vec<RuleInfo>,
    pub include_metrics: bool,
    /// Not for a clearance, whose gate the code under review must not loosen.
    pub honours_suppressions: bool,
}

/// Why a whole review ended without a result. A file that cannot be analysed is not such a case.
#[derive(Debug, thiserror::Error)]
pub enum ReviewError {
    #[error(
        "the review needs more than {0} for its source code; exclude generated or vendored paths, or raise `limits.review_size`"
    )]
    TooLarge(ByteSize),
    #[error(transparent)]
    Worker(#[from] Failure),
    #[error("the review failed inside the service")]
    Panicked(#[from] tokio::task::JoinError),
}

#[derive(Clone)]
pub struct File {
    /// For a file that is too large to analyse, a digest of its content alone.
    key: Digest,
    /// Empty if no finding can come to lie in this file.
    pub content: Bytes,
    analysed: Arc<Analysed>,
    /// The findings of a file that came as excerpts, whose text is gone.
    located: Arc<[Finding]>,
}

impl File {
    fn new(key: Digest, content: Bytes, analysed: Arc<Analysed>) -> Self {
        Self {
            key,
            content,
            analysed,
            located: Arc::default(),
        }
    }
}

/// The files of a project at one moment, by path.
pub type Tree = BTreeMap<String, File>;

pub struct Review {
    context: Arc<Context>,
    intake: Intake,
    search: Search,
}

impl Review {
    pub fn new(context: Context) -> Self {
        let context = Arc::new(context);
        Self {
            intake: Intake::new(context.clone()),
            search: Search::new(context.clone()),
            context,
        }
    }

    /// Starts on these files. It returns once the workers are close behind, which is what keeps
    /// a stream from arriving faster than it is analysed.
    pub async fn add(
        &mut self,
        side: Side,
        files: Vec<(String, Bytes)>,
    ) -> Result<(), ReviewError> {
        self.intake.add(side, files).await
    }

    /// The same for text that is only searched for secrets.
    pub async fn search(&mut self, excerpts: Vec<Excerpt>) -> Result<(), ReviewError> {
        self.search.add(excerpts).await
    }

    /// With a `change`, reports only what that change introduces.
    pub async fn finish(
        mut self,
        change: Option<Change>,
        accepting: Accepting,
    ) -> Result<Outcome, ReviewError> {
        let context = self.context;
        let (mut head, mut earlier) = self.intake.drain().await?;
        let history = self.search.finish(&mut head, &mut earlier).await?;
        let head = Arc::new(head);
        // One after the other, so that the second finds a worker that has just solved nearly the
        // same code. The head comes last because the next review will be nearer to it.
        let mut before = None;
        if let Some(change) = change {
            let (mut base, moved) = change.base_tree(&head, earlier);
            self.intake.add(Side::Earlier, moved).await?;
            base.extend(self.intake.drain().await?.1);
            let base = Arc::new(base);
            before = Some((change, examine(&context, &base).await?, base));
        }
        let after = examine(&context, &head).await?;
        release_solver(&context, &head).await;
        let before = match before {
            Some((change, found, tree)) => Some(sift::Before {
                change,
                tree,
                findings: found.await?.findings,
            }),
            None => None,
        };
        let after = after.await?;
        in_background(move || sift::conclude(&context, head, after, history, before, accepting))
            .await
    }
}

/// All the findings of one state of the project. What needs no data flow is located while a
/// worker follows the data. This returns once that worker is free, and the rest goes on meanwhile.
async fn examine(
    context: &Arc<Context>,
    tree: &Arc<Tree>,
) -> Result<JoinHandle<locate::Found>, ReviewError> {
    let shared = (context.clone(), tree.clone());
    let local = in_background(move || {
        let (context, tree) = shared;
        let mut located = locate::Located::new(&tree);
        located.add(&context, &tree, gather::local(&context, &tree));
        located
    });
    let solved = async { Ok(solve::tree(context, tree).await?) };
    let (mut located, solved) = tokio::try_join!(local, solved)?;
    let (context, tree) = (context.clone(), tree.clone());
    Ok(spawn_blocking(move || {
        let flows = gather::flows(&context, solved.findings, solved.further_flows);
        located.add(&context, &tree, flows);
        locate::finish(&context, &tree, located, solved.gaps)
    }))
}

async fn release_solver(context: &Context, tree: &Tree) {
    solve::remember(context, tree).await;
    context.pool.dismiss_spares().await;
}

async fn in_background<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, ReviewError> {
    Ok(spawn_blocking(work).await?)
}
