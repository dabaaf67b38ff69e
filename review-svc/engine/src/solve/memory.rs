//! The cache of summaries that one analysis leaves for the next.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::index::Seed;
use super::schedule::Memo;
use crate::{Budget, Language};

/// The most that is cached for one language. If the latest memos alone are larger, none are kept.
const MAXIMUM_BYTES: usize = 256 << 20;

/// The summaries of earlier analyses with one rule set. It saves time, and never changes a result.
///
/// Its bytes mean something only to the build that wrote them.
#[derive(Default, Serialize, Deserialize)]
pub struct Memory {
    seed: Seed,
    budget: Option<Budget>,
    families: BTreeMap<Language, Memos>,
}

#[derive(Default, Serialize, Deserialize)]
struct Memos {
    latest: Vec<Arc<Memo>>,
    /// The memos that only the previous analysis used. A change is compared with its base, so
    /// analyses alternate between two versions of a project.
    previous: Vec<Arc<Memo>>,
}

impl Memory {
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("memos have known lengths")
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok()
    }

    /// Forgets what was worked out under another budget.
    pub(super) fn prepare(&mut self, budget: Budget) -> Seed {
        if self.budget.replace(budget) != Some(budget) {
            self.families.clear();
        }
        self.seed
    }

    pub(super) fn memos(&self, family: Language) -> impl Iterator<Item = &Arc<Memo>> {
        let memos = self.families.get(&family).into_iter();
        memos.flat_map(|it| it.latest.iter().chain(&it.previous))
    }

    pub(super) fn keep(&mut self, family: Language, mut latest: Vec<Arc<Memo>>) {
        let mut kept = FxHashSet::default();
        latest.retain(|it| kept.insert(Arc::as_ptr(it)));
        let mut previous = self.families.remove(&family).unwrap_or_default().latest;
        previous.retain(|it| !kept.contains(&Arc::as_ptr(it)));
        let size = |memos: &[Arc<Memo>]| memos.iter().map(|it| it.size()).sum::<usize>();
        if let Some(room) = MAXIMUM_BYTES.checked_sub(size(&latest)) {
            if size(&previous) > room {
                previous.clear();
            }
            self.families.insert(family, Memos { latest, previous });
        }
    }
}
