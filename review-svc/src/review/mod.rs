//! One review, from its files to its verdict. The steps are:
//!
//! 1. [`intake`] analyses each file as it arrives, and [`search`] searches large files and earlier
//!    commits for secrets.
//! 2. [`solve`] runs the data-flow analysis across the files.
//! 3. [`gather`] collects the findings, and [`locate`] gives them lines and fingerprints.
//! 4. [`filter`] removes those that predate the change or that the project has accepted.
//! 5. [`verdict`] applies the gates.

mod accepted;
mod baseline;
mod cache;
mod causes;
mod context;
mod entry;
mod error;
mod filter;
mod finding;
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
mod solve;
mod suppressions;
mod tree;
mod verdict;

use std::sync::Arc;

use bytes::Bytes;
use tokio::task::{JoinHandle, spawn_blocking};

pub use self::baseline::Change;
pub use self::cache::Cache;
pub use self::context::Context;
pub use self::entry::Entry;
pub use self::error::ReviewError;
pub use self::filter::Accepting;
pub(crate) use self::finding::{Finding, Flow, Region};
use self::intake::Intake;
pub(crate) use self::outcome::{Coverage, FileReport, Outcome};
pub use self::search::Excerpt;
use self::search::Search;
pub use self::tree::{Side, Tree};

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

    /// Starts analysing these files. It waits while the workers are far behind, which applies
    /// backpressure to the request's stream.
    pub async fn add(
        &mut self,
        side: Side,
        files: Vec<(String, Bytes)>,
    ) -> Result<(), ReviewError> {
        self.intake.add(side, files).await
    }

    /// As [`Self::add`], for text that is only searched for secrets.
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
        // The base and the head are solved in turn, so that the second reuses a worker that has
        // just solved nearly the same code. The head comes last because the next review will be
        // closer to it.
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
            Some((change, found, tree)) => Some(filter::Before {
                change,
                tree,
                findings: found.await?.findings,
            }),
            None => None,
        };
        let after = after.await?;
        in_background(move || filter::conclude(&context, head, after, history, before, accepting))
            .await
    }
}

/// Computes all the findings of one state of the project. Findings that need no data flow are
/// located while a worker runs the solver. This returns when that worker is free, and the returned
/// task does the rest.
async fn examine(
    context: &Arc<Context>,
    tree: &Arc<Tree>,
) -> Result<JoinHandle<locate::TreeReport>, ReviewError> {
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
    context.pool.release_idle().await;
}

async fn in_background<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, ReviewError> {
    Ok(spawn_blocking(work).await?)
}
