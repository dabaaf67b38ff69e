//! Counts where the containers that jobs take come from.

use std::sync::LazyLock;

use glovebox_runtime::telemetry::metrics::Counter;

static SANDBOXES: LazyLock<Counter<1>> = LazyLock::new(|| {
    Counter::new(
        "sandboxes",
        "Containers taken, by where they came from",
        ["source"],
    )
});

pub fn count_sandbox(source: &'static str) {
    SANDBOXES.increment([source]);
}
