//! One review, from its files to its verdict.
//!
//! Files are analysed one by one as they arrive ([`intake`]). Then data is followed across them
//! ([`solve`]), the findings are gathered ([`gather`]) and given places and identities
//! ([`locate`]), those of a baseline are taken away ([`baseline`]), and the gates decide
//! ([`verdict`]).

mod baseline;
mod cache;
mod gather;
mod identity;
mod intake;
mod locate;
mod outcome;
mod pieces;
mod solve;
mod verdict;

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use glovebox_common::identity::Caller;
use glovebox_common::units::ByteSize;
use glovebox_scan::settings::Settings;
use tokio::task::{JoinHandle, spawn_blocking};

pub use baseline::Change;
pub use cache::Cache;
pub use intake::Side;
pub(crate) use outcome::{Coverage, FileReport, Finding, Outcome, Place};

use crate::config::Limits;
use crate::rules::RuleFiles;
use crate::worker::{Analysed, Digest, Failure, Pool};
use intake::Intake;

/// What every part of one review needs.
pub struct Context {
    pub pool: Pool,
    pub cache: Cache,
    pub limits: Limits,
    pub caller: Caller,
    pub settings: Settings,
    pub rules: RuleFiles,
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
    key: Digest,
    /// Empty if no finding can come to lie in this file.
    pub content: Bytes,
    analysed: Arc<Analysed>,
}

/// The files of a project at one moment, by path.
pub type Tree = BTreeMap<String, File>;

pub struct Review {
    context: Arc<Context>,
    intake: Intake,
}

impl Review {
    pub fn new(context: Context) -> Self {
        let context = Arc::new(context);
        Self {
            intake: Intake::new(context.clone()),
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

    /// With a `change`, reports only what that change introduces.
    pub async fn finish(mut self, change: Option<Change>) -> Result<Outcome, ReviewError> {
        let context = self.context;
        let (head, earlier) = self.intake.drain().await?;
        let head = Arc::new(head);
        let Some(change) = change else {
            let found = examine(&context, &head, Flows::Surest).await?;
            release_solver(&context, &head).await;
            let found = found.await?;
            return in_background(move || verdict::reach(&context, head, found, None)).await;
        };

        let (mut base, moved) = change.base_tree(&head, earlier);
        self.intake.add(Side::Earlier, moved).await?;
        base.extend(self.intake.drain().await?.1);
        let base = Arc::new(base);
        // One after the other, so that the second finds a worker that has just solved nearly the
        // same code. The head comes last because the next review will be nearer to it.
        let before = examine(&context, &base, Flows::All).await?;
        let after = examine(&context, &head, Flows::All).await?;
        release_solver(&context, &head).await;
        let (before, mut after) = (before.await?, after.await?);
        in_background(move || {
            let fixed = change.keep_new(&context.settings, &base, &before.findings, &mut after);
            verdict::reach(&context, head, after, Some(fixed))
        })
        .await
    }
}

/// Which of the flows into one sink become findings.
#[derive(PartialEq, Eq)]
enum Flows {
    Surest,
    All,
}

/// All the findings of one state of the project. What needs no data flow is located while a
/// worker follows the data. This returns once that worker is free, and the rest goes on meanwhile.
async fn examine(
    context: &Arc<Context>,
    tree: &Arc<Tree>,
    flows: Flows,
) -> Result<JoinHandle<locate::Found>, ReviewError> {
    let shared = (context.clone(), tree.clone());
    let local = in_background(move || {
        let (context, tree) = shared;
        let mut located = locate::Located::new(&tree);
        located.add(&tree, gather::local(&context, &tree));
        located
    });
    let solved = async { Ok(solve::tree(context, tree).await?) };
    let (mut located, mut solved) = tokio::try_join!(local, solved)?;
    if flows == Flows::Surest {
        solved.further_flows.clear();
    }
    let (context, tree) = (context.clone(), tree.clone());
    Ok(spawn_blocking(move || {
        let flows = gather::flows(&context, solved.findings, solved.further_flows);
        located.add(&tree, flows);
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
