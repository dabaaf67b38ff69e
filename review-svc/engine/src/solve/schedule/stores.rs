//! What functions have written to shared state. It changes only between rounds.

use rustc_hash::{FxHashMap, FxHashSet};

use super::memo::Write;
use crate::solve::blob::Blob;
use crate::solve::domain::Hash64;
use crate::solve::index::Seed;

#[derive(Default)]
pub struct Stores {
    stores: FxHashMap<Hash64, Store>,
    /// Where each write is in its store, by store and signature.
    positions: FxHashMap<(Hash64, Hash64), usize>,
    /// The flows of the earlier rounds' writes, by store.
    flows: FxHashSet<(Hash64, Hash64)>,
}

#[derive(Default)]
struct Store {
    values: Vec<Blob>,
    digest: Hash64,
}

impl Stores {
    pub fn values(&self, key: Hash64) -> &[Blob] {
        self.stores.get(&key).map_or(&[], |it| &it.values)
    }

    pub fn digest(&self, key: Hash64) -> Hash64 {
        self.stores.get(&key).map_or(0, |it| it.digest)
    }

    /// Adds a round's writes, and returns the keys of the stores that changed. If `refines` is set,
    /// a write replaces an earlier one with the same signature. Otherwise only writes with a new
    /// flow are accepted, because each change makes all the store's readers run again.
    pub fn add<'w>(
        &mut self,
        writes: impl Iterator<Item = &'w Write>,
        refines: bool,
        seed: Seed,
    ) -> FxHashSet<Hash64> {
        let mut changed = FxHashSet::default();
        let mut flows = Vec::new();
        for write in writes {
            let known = flows.len();
            let brought = write.flows.iter().map(|it| (write.store, *it));
            flows.extend(brought.filter(|it| !self.flows.contains(it)));
            if !refines && flows.len() == known {
                continue;
            }
            let values = &mut self.stores.entry(write.store).or_default().values;
            match *self
                .positions
                .entry((write.store, write.signature))
                .or_insert(values.len())
            {
                at if at == values.len() => values.push(write.value.clone()),
                at if refines && !values[at].equals_ignoring_traces(&write.value) => {
                    values[at] = write.value.clone()
                }
                _ => continue,
            }
            changed.insert(write.store);
        }
        self.flows.extend(flows);
        for key in &changed {
            let store = self.stores.entry(*key).or_default();
            store.digest = seed.digest(&store.values);
        }
        changed
    }
}
