//! A worker's threads. They start before it is confined, since it can start none afterwards.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon_core::{ThreadPool, ThreadPoolBuilder};

const MAX_THREADS: usize = 8;
/// The solver grows its stack where it needs more.
const STACK_BYTES: usize = 8 << 20;
/// Stacks and partly used heap pages count against a worker's address space.
const MEMORY_PER_THREAD: u64 = 128 << 20;

/// The main thread and its helpers.
pub(super) struct Threads {
    helpers: Option<ThreadPool>,
}

impl Threads {
    /// Up to `wanted` threads in all. If the system refuses them, the main thread works alone.
    pub fn start(wanted: usize, memory: u64) -> Self {
        let affordable = usize::try_from(memory / MEMORY_PER_THREAD).unwrap_or(usize::MAX);
        let helpers = wanted.min(MAX_THREADS).min(affordable).saturating_sub(1);
        let builder = ThreadPoolBuilder::new().stack_size(STACK_BYTES);
        let threads = Self {
            helpers: (helpers > 0)
                .then(|| builder.num_threads(helpers).build().ok())
                .flatten(),
        };
        // `stacker` finds a thread's stack once, with system calls that the filter denies.
        threads.each(&|| _ = stacker::remaining_stack());
        threads
    }

    /// Runs `work` on every thread at once, and returns when all have ended.
    pub fn each(&self, work: &(dyn Fn() + Sync)) {
        let Some(helpers) = &self.helpers else {
            return work();
        };
        helpers.in_place_scope(|scope| {
            scope.spawn_broadcast(|_, _| work());
            work();
        });
    }

    /// Shares the items out among the threads. The results keep their order.
    pub fn map<T: Sync, U: Send + Sync>(
        &self,
        items: &[T],
        work: impl Fn(&T) -> U + Sync,
    ) -> Vec<U> {
        let results: Vec<_> = items.iter().map(|_| OnceLock::new()).collect();
        let next = AtomicUsize::new(0);
        self.each(&|| {
            while let index = next.fetch_add(1, Ordering::Relaxed)
                && let Some(item) = items.get(index)
            {
                results[index].get_or_init(|| work(item));
            }
        });
        results
            .into_iter()
            .filter_map(OnceLock::into_inner)
            .collect()
    }
}
