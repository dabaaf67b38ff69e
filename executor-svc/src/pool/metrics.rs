//! Counts where the sandboxes that jobs take come from.

use std::sync::LazyLock;

use glovebox_runtime::telemetry::metrics::Counter;

static SANDBOXES: LazyLock<Counter<1>> = LazyLock::new(|| {
    Counter::new(
        "sandboxes",
        "Sandboxes taken, by where they came from",
        ["source"],
    )
});

static CELL_FALLBACKS: LazyLock<Counter<0>> = LazyLock::new(|| {
    Counter::new(
        "cell_fallbacks",
        "New containers that were used because a cell could not be made",
        [],
    )
});

static CELL_EVICTIONS: LazyLock<Counter<0>> = LazyLock::new(|| {
    Counter::new(
        "cell_evictions",
        "Idle containers for cells that were removed to make room",
        [],
    )
});

/// Shows the counters of rare events from the start, so that their first increase can be seen.
pub fn register_cell_counters() {
    CELL_FALLBACKS.add([], 0.0);
    CELL_EVICTIONS.add([], 0.0);
}

pub fn count_cell_eviction() {
    CELL_EVICTIONS.increment([]);
}

pub fn count_cell_fallback() {
    CELL_FALLBACKS.increment([]);
}

pub fn count_sandbox(source: &'static str) {
    SANDBOXES.increment([source]);
}
